"""The results of listing, renaming and merging projects."""

from dataclasses import dataclass
from datetime import datetime

MAX_RETENTION_DAYS = 36_500


@dataclass(frozen=True, slots=True)
class Project:
    """A project of the store."""

    name: str
    thoughts: int
    """How many thoughts it has, hidden ones included."""
    last_seen_at: datetime | None
    """When one of its thoughts was last said."""
    former_names: list[str]
    """The names that were renamed to it or merged into it. They still lead here."""
    current: bool
    """Whether it is the caller's project."""


@dataclass(frozen=True, slots=True)
class ProjectMove:
    """What a rename or a merge did."""

    source: str
    target: str
    thoughts: int
    """How many thoughts moved."""
    duplicates: dict[str, int]
    """By table, how many of the source's rows gave way to the target's row for the same thing."""
    tokens_left_out: list[str]
    """The tokens that are for the source and not the target. Empty if the caller has a token."""
    change_id: str
    """The change to undo, from the target project."""


@dataclass(frozen=True, slots=True)
class EarlierProject:
    """A project that probably holds the memory of a folder whose own project is new."""

    name: str
    current: str
    """The folder's project now."""
    reason: str
    notice: str
    """A message for the user, with the command that merges the two."""
