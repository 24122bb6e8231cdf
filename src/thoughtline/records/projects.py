"""The results of listing, renaming, merging, exporting and erasing projects."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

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
    turn_days: float | None = None
    """The age in days at which its turns are erased. None if they are kept."""


@dataclass(frozen=True, slots=True)
class ProjectExport:
    """Everything that a project holds now, without the journal and the global scope."""

    name: str
    counts: dict[str, int]
    """How many lines there are of each type, such as `thought`."""
    lines: list[dict[str, Any]]
    """The lines of the export format. Written as JSON Lines, they can be imported again."""


@dataclass(frozen=True, slots=True)
class ProjectErasure:
    """What erasing a project removed. The store keeps no record of it."""

    name: str
    thoughts: int
    tokens: int
    """How many tokens were deleted, because they were for this project alone."""
    scrubbed: bool
    """Whether the database's files are cleared already. If not, the job `tidy` clears them."""
    notice: str | None
    """What is left to a job, or stays."""


@dataclass(frozen=True, slots=True)
class Retention:
    """How long a project keeps its turns."""

    name: str
    turn_days: float | None
    """The age in days at which a turn is erased. None if turns are kept."""
    change_id: str | None
    """The change to undo, from that project. None if nothing changed."""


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
