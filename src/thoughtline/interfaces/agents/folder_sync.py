"""Has a detached process sync the registered folders when a hook runs."""

import time
from contextlib import suppress

from thoughtline.errors import InvalidInput
from thoughtline.interfaces.agents.detached import given_settings, start_detached
from thoughtline.settings import Settings
from thoughtline.transfer.folders.state import FolderState

PROMPT_SECONDS = 60
"""Prompts start a sync at most this often."""
MAX_EMBEDDED = 2000


class BackgroundSync:
    """Does nothing unless this machine has registered folders with the hooks' store."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._state = settings, FolderState(settings.db)
        self._started, self._running = (self._state.folder / n for n in (".started", ".running"))
        is_off = settings.server_url or "sync" in settings.schedules_off
        self._applies = not is_off and self._state.has_folders()

    def start(self, *, unless_within: float = 0) -> None:
        """Start a sync, unless a hook has started one within that many seconds."""
        if not self._applies:
            return
        with suppress(FileNotFoundError):
            if abs(time.time() - self._started.stat().st_mtime) < unless_within:
                return
        self._started.touch()
        self._running.touch()
        start_detached("thoughtline.interfaces.agents.folder_sync", self._settings)

    def wait(self, until: float) -> None:
        """Wait for the text to be stored, but not for its vectors."""
        while self._applies and self._running.exists() and time.monotonic() < until:
            time.sleep(0.03)

    def problems(self) -> list[str]:
        """A line for each of this project's folders that the last sync left alone."""
        try:
            folders = self._state.registrations() if self._applies else []
        except InvalidInput as error:
            return [f"Thoughtline has synced no folder. {error}"]
        return [
            f"Thoughtline has not synced {each.path}. {each.problem}"
            for each in folders
            if each.problem and (each.project == self._settings.project or each.scope == "global")
        ]

    def run(self) -> None:
        """The work of the detached process."""
        from thoughtline.memory import Memory
        from thoughtline.registry import derived_data
        from thoughtline.session import open_session
        from thoughtline.transfer.folders.operations import sync_changed

        try:
            session = open_session(self._settings, derived_data).using(None, "hook:sync")
            results = sync_changed(session)
        finally:
            self._running.unlink(missing_ok=True)
        with Memory(session, owns_store=True) as memory:
            if any(each.change_id for each in results):
                memory.backfill(all_projects=True, limit=MAX_EMBEDDED, concurrency=1)


if __name__ == "__main__":
    BackgroundSync(given_settings()).run()
