"""What every judge is given, and what it answers."""

from dataclasses import dataclass
from typing import Protocol

from thoughtline.records import ReviewKind, Verdict


@dataclass(frozen=True, slots=True)
class Said:
    """All that a judge knows of a thought."""

    text: str
    author: str | None
    at: int
    """When it was last said."""


@dataclass(frozen=True, slots=True)
class Pair:
    older: Said
    newer: Said
    closeness: float | None = None
    """Their cosine on the scale that `Profile.closeness` gives all models. None without vectors."""
    kind: ReviewKind | None = None
    """The only kind to look for, if there is one."""


@dataclass(frozen=True, slots=True)
class Opinion:
    kind: ReviewKind
    verdict: Verdict | None
    """None if the judge cannot tell."""
    reason: str
    is_sure: bool = False
    """Whether the verdict may be applied without asking anyone."""
    statement: str | None = None
    """A new text to take the place of both."""


class Judge(Protocol):
    name: str

    def judge(self, pair: Pair) -> Opinion | None:
        """None for a pair that needs no review. Raises `ModelError` if it has no answer."""
