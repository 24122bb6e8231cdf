"""The results of consolidation, which finds and resolves duplicates and contradictions."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import msgspec

from thoughtline.records.thoughts import Thought

ReviewKind = Literal["duplicate", "contradiction"]
ReviewStatus = Literal["open", "merged", "replaced", "kept", "undone", "obsolete"]
Verdict = Literal["merge", "replace", "keep_a", "keep_b", "keep_both"]
"""`replace` keeps the newer thought; `keep_a` and `keep_b` name the one to keep."""


@dataclass(frozen=True, slots=True)
class Review:
    """Two thoughts that may be duplicates or may contradict each other."""

    id: str
    """The review's ID. Empty in a dry run."""
    project: str | None
    kind: ReviewKind
    status: ReviewStatus
    a: str
    """The ID of the thought that was stored first. `b` is the other's."""
    b: str
    newer: Literal["a", "b"]
    """Which of the two was said most recently."""
    a_text: str
    """The first 2,000 characters of thought `a`."""
    b_text: str
    similarity: float | None
    judge: str
    """Who judged the pair last: `local` (the local models), `llm`, `agent` or `reviewer`."""
    verdict: Verdict | None
    """The verdict applied or, while the review is open, the one recommended."""
    reason: str | None
    survivor: str | None
    """After a merge or replacement, the ID of the thought that was kept or newly written."""
    opened_at: datetime
    change_id: str | None
    """The change that applied the verdict."""


@dataclass(frozen=True, slots=True)
class Consolidation:
    """The result of consolidation. `examined` counts thoughts, and the next four count reviews."""

    change_id: str | None
    """None if no review was opened, settled or withdrawn."""
    examined: int
    merged: int
    replaced: int
    kept: int
    opened: int
    llm_calls: int
    reviews: list[Review]
    """Up to 1,000 of the reviews that the run opened or judged, settled ones first."""
    dry_run: bool
    notice: str | None = None
    """Which model failed, if one did."""
    withdrawn: int = 0
    """How many open reviews of documents were removed, because they proved not to be conflicts."""


@dataclass(frozen=True, slots=True)
class Suspect:
    """An earlier thought that a new one may replace."""

    id: str
    content: str
    """The first 2,000 characters of the thought."""
    kind: Literal["duplicate", "contradiction", "near"]
    """`near` says only that it is among the nearest. Most such thoughts still hold."""
    reason: str


@dataclass(frozen=True, slots=True)
class Captured(Thought):
    """A stored thought, with suggestions for the agent that captured it."""

    may_replace: list[Suspect] = field(hash=False)
    """Earlier thoughts. If this one repeats or outdates one of them, say so with `settle`."""
    nearest_topics: list[str] = field(hash=False)
    """Existing topics that the thought may belong under, and does not have."""


@dataclass(frozen=True, slots=True)
class Unsettled:
    """A later thought that may repeat or outdate an earlier one, the `other`."""

    id: str
    text: str
    """The first 2,000 characters of the thought."""
    at: datetime
    """When it was last said."""
    other: str
    other_text: str
    other_at: datetime
    reason: str
    """Why the two were paired."""


class Judgement(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a later thought is to an earlier one."""

    id: str
    verdict: Literal["new", "same_as", "replaces", "retracts", "finishes"]
    other: str | None = None
    """The earlier thought. Without it, `new` answers for all that were offered with this one."""
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Settled:
    """What became of a judgement on one pair."""

    id: str
    verdict: str
    other: str | None
    status: Literal["applied", "review", "refused"]
    """`review` means that it was left for the user to decide."""
    reason: str
    """What was done, or why not."""
    review_id: str | None = None


@dataclass(frozen=True, slots=True)
class Settlement:
    results: list[Settled]
    """In the order of the answers."""
    change_id: str | None
    """None if nothing was applied or left for the user."""


@dataclass(frozen=True, slots=True)
class ResolvedReviews:
    """The result of settling many reviews in one change."""

    change_id: str | None
    """None if no review was settled."""
    settled: list[str]
    """The IDs of the reviews that were settled."""
    skipped: dict[str, str] = field(hash=False)
    """Why each of the others was left as it was, by its ID."""
