"""The memory as the hooks, the observer and `status` use it: a local store, or a team server."""

from pathlib import Path
from typing import Protocol

from thoughtline.errors import Forbidden, StoreError
from thoughtline.records import Import, Observation, Thought
from thoughtline.records.agents import Known, SessionContext
from thoughtline.settings import Settings

UNAVAILABLE = (StoreError, Forbidden)
"""The errors that are the backend's and no file's: any other file would fail in the same way."""


class TimedOut(StoreError):
    """The team server took too long. Asking again soon would hold the agent up again."""


class Backend(Protocol):
    def project(self) -> str:
        """The project's present name."""

    def earlier_project_notice(self, folder: Path) -> str:
        """A line for the user if the folder's memory is probably in another project, or ""."""

    def context(self, query: str | None, budget: int, known: Known) -> SessionContext:
        """What bears on a prompt, or the brief if `query` is None. The caller masks `query`."""

    def get(self, id: str) -> Thought: ...

    def observe(self, transcript: Path, actor: str | None = None) -> Observation:
        """Store the turns that are new. On a server, the token's name is the actor."""

    def import_note(self, note: Path) -> Import: ...

    def embed(self, concurrency: int | None = None) -> None:
        """Embed what was stored. It is separate because a brief need not wait for it."""

    def close(self) -> None: ...


def open_backend(settings: Settings, *, for_hook: bool = False) -> Backend:
    """With `for_hook`, nothing waits so long that the hook would run out of time."""
    # Imported late, because a hook should load only the one that it uses.
    if settings.server_url:
        from thoughtline.interfaces.agents.team_backend import TeamBackend

        return TeamBackend(settings, for_hook)
    from thoughtline.interfaces.agents.local_backend import LocalBackend

    return LocalBackend.open(settings, for_hook)


def prompt_backend(settings: Settings) -> Backend:
    """The backend for a hook that is about to search."""
    if not settings.server_url:
        from thoughtline.models.embedder import preload_embedder

        preload_embedder(settings)
    return open_backend(settings, for_hook=True)
