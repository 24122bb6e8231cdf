"""The `Backend` for a store that is open in this process."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from thoughtline.recall.session_context import session_context
from thoughtline.records import Import, Observation, Thought
from thoughtline.records.agents import Known, SessionContext
from thoughtline.registry import derived_data
from thoughtline.session import Session, open_session
from thoughtline.settings import Settings

if TYPE_CHECKING:
    from thoughtline.memory import Memory

MAX_EMBEDDED = 2000
"""Embed at most this many of the newest thoughts. A larger backlog is left to a worker."""


class LocalBackend:
    def __init__(self, session: Session, *, owns_store: bool = False) -> None:
        self._session, self._owns_store = session, owns_store

    @cached_property
    def _memory(self) -> "Memory":
        from thoughtline.memory import Memory  # Imported late, because a prompt does not need it.

        return Memory(self._session)

    @classmethod
    def open(cls, settings: Settings, for_hook: bool) -> Self:
        if for_hook:  # If the embedding endpoint hangs, leave enough time for a keyword search.
            timeout = min(settings.embedding_timeout, settings.hook_timeout / 5)
            settings = replace(settings, embedding_timeout=timeout)
        session = open_session(settings, derived_data)
        if for_hook:
            session.leave_downloads_to_background()
        return cls(session, owns_store=True)

    def project(self) -> str:
        return self._memory.project

    def earlier_project_notice(self, folder: Path) -> str:
        earlier = self._memory.projects.earlier(folder)
        return earlier.notice if earlier else ""

    def context(self, query: str | None, budget: int, known: Known) -> SessionContext:
        return session_context(self._session, query, budget, known)

    def get(self, id: str) -> Thought:
        return self._memory.get(id)

    def observe(self, transcript: Path, actor: str | None = None) -> Observation:
        return self._memory.using(actor=actor).observe_file(transcript, embed=False)

    def import_note(self, note: Path) -> Import:
        return self._memory.import_file(note, embed=False)

    def embed(self, concurrency: int | None = None) -> None:
        self._memory.backfill(limit=MAX_EMBEDDED, concurrency=concurrency)

    def close(self) -> None:
        if self._owns_store:
            self._session.database.close()
