"""What an erase would do, and what it did."""

from dataclasses import dataclass
from typing import Literal

from thoughtline.records.thoughts import Change

EraseReason = Literal[
    "selected",
    "earlier wording",
    "copy",
    "drawn",
    "record",
    "earlier version",
    "turn",
    "same words",
]
"""Why an erase concerns something.

It always takes what was `selected`, what matched by an `earlier wording`, a merged or undone
`copy`, what was `drawn` from any of those, and a plugin's `record` about them. It takes an `earlier
version`, the `turn` that said it, and a thought with the `same words` only if asked to.
"""


@dataclass(frozen=True, slots=True)
class Affected:
    """A thought, a plugin's record or an intent's phrase that an erase concerns."""

    id: str
    reason: EraseReason
    text: str
    """A line of its text, with the words that were searched for."""
    project: str | None
    thread: str | None = None
    source: str | None = None
    is_undone: bool = False
    """True if an undo has removed it, so that only the journal holds it."""


@dataclass(frozen=True, slots=True)
class ErasePreview:
    """What an erase would do. A limit may cut the lists, but not the counts."""

    erased: list[Affected]
    erased_count: int
    related: list[Affected]
    """What else holds the words, and stays."""
    related_count: int
    revived: list[Affected]
    """What the erased thoughts had superseded, and is live again without them."""
    revived_count: int
    digest: str
    """Identifies what would be erased. Pass it as `expect` to erase exactly that."""
    notice: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Erasure(Change):
    """The journal's entry for an erase, and what the erase left behind."""

    erased: list[str]
    """The ids of what is gone."""
    related: list[Affected]
    """What else holds the words, and is still stored."""
    revived: list[Affected]
    """What is live again."""
