"""Thoughts, their links and their history."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal, TypeVar

Kind = Literal["note", "fact", "decision", "preference", "rule", "lesson", "task", "turn"]
Outcome = Literal["confirmed", "refuted"]
Scope = Literal["project", "global"]
Stage = Literal["observed", "reflected", "triaged", "promoted"]
When = datetime | date | str
"""A datetime, a date, or text such as `3 days ago`. Without a time zone, local time is meant."""

Band = Literal["high", "medium", "low", "unscored"]

SHORT_ID = 8
BANDS: dict[Band, float] = {"high": 0.8, "medium": 0.5, "low": 0.0}
"""The lowest confidence of each band."""


def band_of(confidence: float | None) -> Band:
    if confidence is None:
        return "unscored"
    return next(name for name, floor in BANDS.items() if confidence >= floor)


_Item = TypeVar("_Item")


class Page(list[_Item]):
    """A list that may be one part of a longer one."""

    next_cursor: str | None = None
    """Pass it as `cursor`, with the same filters, for the next part. None after the last."""


@dataclass(frozen=True, slots=True)
class Topic:
    """A topic assigned to a thought."""

    path: str
    """Levels separated by colons, such as `database:postgresql`."""
    confidence: float | None
    source: str
    """Who assigned it, such as `user`, `model` or `llm`."""


@dataclass(frozen=True, slots=True)
class Thought:
    """One stored statement, note or conversation turn."""

    id: str
    content: str
    kind: Kind
    project: str | None
    """None for the global scope."""
    author: str | None
    thread: str | None
    """The conversation or document that it belongs to."""
    at: datetime
    """When it was first said."""
    seen_at: datetime
    """When it was last said."""
    sightings: int
    """How many times it was said. Capturing a repeat adds a sighting, not a new thought."""
    source: str | None
    """Where it came from, such as a file and line or a URL."""
    confidence: float | None
    """How likely it is to be true, from 0 to 1. None means unscored, and ranks as neutral."""
    confidence_source: str | None
    """Who set the confidence: `user`, `heuristic` or `consolidation`."""
    salience: float
    """Its estimated importance, from 0 to 1, which orders the project's brief."""
    salience_reasons: tuple[str, ...]
    outcome: Outcome | None
    """Whether it later proved true or false."""
    valid_until: datetime | None
    """When it expires. Default recall leaves out expired thoughts."""
    superseded_by: str | None
    """The ID of the thought that replaced it."""
    archived: bool
    pinned: bool
    masked: tuple[str, ...]
    """The kinds of secret that were removed from it, such as `api-key`."""
    topics: tuple[Topic, ...]
    category_id: str | None
    category_confidence: float | None
    category_source: str | None
    """Who chose the category: `user`, `rule`, `model`, `llm` or `fallback`."""
    taxonomy_version: int | None
    """The version of the taxonomy under which it was classified."""
    concept_ids: tuple[str, ...]
    """The IDs of the concepts for its category and topics."""
    metadata: dict[str, Any] = field(hash=False)
    stage: Stage | None = field(default=None, kw_only=True)
    """For a thought from a conversation, the last pipeline step that it has passed."""

    @property
    def is_from_a_file(self) -> bool:
        """True if `source` names a file and a line, other than a transcript's."""
        path, _, line = (self.source or "").rpartition(":")
        return bool(path) and line.isdecimal() and not self.stage


@dataclass(frozen=True, slots=True)
class Link:
    """A directed link between two thought IDs, read as "`a` `relation` `b`"."""

    a: str
    relation: str
    b: str


@dataclass(frozen=True, slots=True)
class Edit:
    """One row before and after a change. `before` is None for an insert, `after` for a delete."""

    subject: str
    """`thought`, `topic`, `sighting`, `link`, `review`, `job`, `token`, `concept`,
    `statement`, `version`, `intent`, `capability`, or a plugin's `record`."""
    thought_id: str | None
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    """For display only: the keys are the store's column names, and may change in any release."""


@dataclass(frozen=True, slots=True)
class Change:
    """One journal entry: everything that one operation did."""

    id: str
    at: datetime
    actor: str
    """Who made the change."""
    action: str
    reason: str | None
    project: str | None
    undoes: str | None
    """If this change is an undo, the ID of the change that it reverts."""
    undone_by: str | None
    """The ID of the undo that currently reverts this change."""
    edits: list[Edit]
    """The first few edits, or the page that was asked for. `edit_count` is their total number."""
    edit_count: int
    undo_needs: Literal["read", "write", "admin"] | None = field(default=None, kw_only=True)
    """The rights that it takes to undo it. None if it is final, or only a record."""
    excerpts: dict[str, str] = field(default_factory=dict, kw_only=True, compare=False)
    """From `get_change`: how the thoughts that its edits refer to begin, by ID."""
