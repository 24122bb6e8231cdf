"""What an agent's hooks exchange with the memory, in this process or on a team server."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True, slots=True)
class Known:
    """What an agent has in its context already, and need not be given."""

    passages: tuple[str, ...] = ()
    """The `keys` of the contexts that it was given."""
    thread: str | None = None
    """The conversation that it is in."""
    sentences: tuple[str, ...] = ()
    """The digests of the sentences in its instruction files."""


@dataclass(frozen=True, slots=True)
class SessionContext:
    text: str = ""
    thought_ids: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    """One for each passage. A revised thought, or another passage of a long one, has a new key."""


@dataclass(frozen=True, slots=True)
class Turn:
    """A turn that has been read from a transcript."""

    content: str
    frame: str
    """With the content, this identifies the turn, so that it is stored once."""
    author: str
    thread: str
    at: datetime
    source: str
    metadata: dict[str, Any]
    slot: str | None = None
    """The ID of an answer that may still grow. A later turn with this slot supersedes it."""


@dataclass(frozen=True, slots=True)
class FolderProjects:
    """The project that a folder gives, and those that it may have had before, likeliest first."""

    project: str
    recent: tuple[str, ...] = ()
    ever: tuple[str, ...] = ()
