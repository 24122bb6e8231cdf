"""Read-only views for inspecting a memory, as the web site shows them."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from thoughtline.records.recall import Linked
from thoughtline.records.reviews import Review
from thoughtline.records.thoughts import Band, Change, Thought

Validity = Literal["lasting", "ending", "soon", "expired"]
"""Whether a thought's `valid_until` is unset, in the future, within two weeks, or in the past."""
Sort = Literal[
    "at", "confidence", "salience", "outcome", "validity", "superseded", "category", "topic"
]
Interval = Literal["day", "week", "month", "year"]


@dataclass(frozen=True, slots=True)
class Growth:
    start: date
    added: int
    """Thoughts first said in the interval that begins on `start`."""
    total: int
    """Thoughts first said up to the end of that interval."""


@dataclass(frozen=True, slots=True)
class Overview:
    """Counts for a project and the global scope. From `categories` on, only live thoughts count."""

    total: int
    live: int
    hidden: dict[str, int]
    """Hidden thoughts, each under its first reason only. With `live`, they add up to `total`."""
    interval: Interval
    growth: list[Growth]
    categories: dict[str, int]
    confidence: dict[Band, int]
    with_topic: int
    refuted: int
    ending: int
    """Thoughts that expire within two weeks."""
    open_reviews: int
    """The number of open reviews, capped at 100."""


@dataclass(frozen=True, slots=True)
class Entry:
    thought: Thought
    hidden: tuple[str, ...]
    """The reasons why default recall excludes this thought. Empty for a live thought."""


@dataclass(frozen=True, slots=True)
class Listing:
    entries: list[Entry]
    total: int
    """The number of matches on all pages."""
    notice: str | None = None
    """Explains a problem with a filter."""


@dataclass(frozen=True, slots=True)
class Sighting:
    at: datetime
    source: str | None


@dataclass(frozen=True, slots=True)
class Standing:
    """A thought, with everything that determines whether and how high recall ranks it."""

    thought: Thought
    hidden: tuple[str, ...]
    factors: dict[str, float]
    """The current multipliers of its relevance: `recency`, `confidence` and `outcome`."""
    superseded_at: datetime | None
    sightings: list[Sighting]
    """The last 100 times that it was repeated, oldest first."""
    links: list[Linked]
    conflicts: list[Thought]
    reviews: list[Review]


@dataclass(frozen=True, slots=True)
class Journal:
    changes: list[Change]
    """The journal's changes to this thought. Their `edit_count` is capped at 1,000."""
    actors: list[str]
    actions: list[str]
    """Like `actors`, the distinct values in the project's journal, for use as filters."""
