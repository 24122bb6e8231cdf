"""The operations that an agent's hooks call on a team server. They take no file of the server's."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from thoughtline.memory import Memory, session_of
from thoughtline.records import EarlierProject, Import, Observation, When
from thoughtline.records.agents import FolderProjects, Known, SessionContext, Turn

MAX_TURNS = 1000


@dataclass(frozen=True, slots=True)
class Access:
    name: str
    rights: str
    project: str


@dataclass(frozen=True, slots=True)
class Earlier:
    earlier: EarlierProject | None


Turns = Annotated[list[Turn], Meta(max_length=MAX_TURNS)]


def access(memory: Memory) -> Access:
    """The token's name and rights, and the project's present name."""
    return Access(memory.actor, session_of(memory).grant.level, memory.project)


def session_context(
    memory: Memory, query: str | None = None, *, budget: int = 800, known: Known | None = None
) -> SessionContext:
    """What an agent should be given now, without what it has already.

    Args:
        query: The user's prompt. Without one, the text is the project's brief.
        budget: The most tokens that the text may take.
        known: What the agent has already.
    """
    from thoughtline.recall.session_context import session_context

    return session_context(session_of(memory), query, budget, known or Known())


def earlier_project(memory: Memory, names: FolderProjects) -> Earlier:
    """If a repository's project is new, find the one that probably has its memory.

    Args:
        names: The repository's project, and those that it may have had.
    """
    from thoughtline.project_admin.listing import earlier_among

    return Earlier(earlier_among(session_of(memory), names))


def observe_turns(
    memory: Memory, turns: list[Turn], taken_back: dict[str, list[str]] | None = None
) -> Observation:
    """Observe turns that were read from a transcript. A turn that is sent again is stored once.

    Args:
        turns: In the transcript's order. The author `user` becomes the token's name.
        taken_back: For each thread, the frames of the turns that the user has rewound.
    """
    from thoughtline.conversations import pipeline

    return pipeline.observe_turns(session_of(memory), turns, taken_back or {})


def import_note(memory: Memory, name: str, text: str, at: When | None = None) -> Import:
    """Import a Markdown note. Sending it again retires the thoughts that it no longer has.

    Args:
        name: What identifies the note among this token's, such as its path on the sender's machine.
        text: The note.
        at: When it was written. Default: now.
    """
    from thoughtline.transfer import sent_notes

    return sent_notes.import_note(session_of(memory), name, text, at)
