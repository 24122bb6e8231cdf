"""Registered folders, and the results of syncing them."""

from dataclasses import dataclass, field
from typing import Literal

from thoughtline.records.problems import Problem
from thoughtline.records.thoughts import Scope

FileStatus = Literal["new", "changed", "moved", "deleted"]


@dataclass(frozen=True, slots=True)
class FileChange:
    """What a sync did to the thoughts of one file. The counts are as in `Import`."""

    path: str
    """Relative to the folder."""
    status: FileStatus
    moved_from: str | None = None
    added: int = 0
    superseded: int = 0
    expired: int = 0
    updated: int = 0


@dataclass(frozen=True, slots=True)
class Sync:
    """The result of syncing one folder. The counts are as in `Import`."""

    folder: str
    files: list[FileChange] = field(default_factory=list)
    """The files whose thoughts have changed."""
    added: int = 0
    superseded: int = 0
    expired: int = 0
    updated: int = 0
    change_id: str | None = None
    """None when nothing was changed."""
    skipped: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    problem: str | None = None
    """Why the folder was not synced, such as that it is missing."""
    dry_run: bool = False


@dataclass(frozen=True, slots=True)
class Folder:
    """A folder that this machine keeps in sync."""

    path: str
    scope: Scope
    files: int
    """How many notes it had at the last sync."""
    change_id: str | None
    """The last change that a sync of it made."""
    is_undone: bool
    """True if that change has been undone."""
    problem: str | None
    """Why the last sync did nothing, such as that the folder is missing."""
    skipped: list[str]
    """The files that the last sync could not read, in whole or in part."""
