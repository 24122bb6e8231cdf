"""The queue of transcripts that hooks leave behind, and the detached process that observes them."""

import hashlib
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from thoughtline.errors import ThoughtlineError
from thoughtline.files import replacing
from thoughtline.interfaces.agents.activity import Batch, state_folder, updating_activity
from thoughtline.interfaces.agents.backend import UNAVAILABLE, Backend, open_backend
from thoughtline.interfaces.agents.detached import given_settings, start_detached
from thoughtline.settings import Settings

if TYPE_CHECKING:
    from thoughtline.records import Observation

MAX_LEARNED = 20
RETRY_SECONDS = 60
"""After a stall, a prompt starts another observer at most this often."""

_CLIENTS = {"rollout-": "codex", "session-": "gemini", "ses_": "opencode"}
"""The client that wrote a transcript, by how the file's name starts."""


class TranscriptQueue:
    """The transcripts of one project and store. Each entry is a file, and so survives a crash."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.folder = state_folder(settings)
        self._stalled = self.folder / "stalled"

    def add(self, transcripts: Sequence[Path]) -> None:
        for transcript in transcripts:
            with replacing(self.folder / f"{time.time_ns()}-{uuid.uuid4().hex}.waiting") as file:
                file.write_bytes(os.fsencode(transcript))

    def entries(self, state: str) -> Iterator[tuple[Path, Path]]:
        """Yield each entry that is `waiting` or `unread` with its transcript, oldest first."""
        for entry in sorted(self.folder.glob(f"*.{state}")):
            with suppress(FileNotFoundError):  # An observer has just finished it.
                yield entry, Path(os.fsdecode(entry.read_bytes()))

    def resume(self) -> None:
        """Start an observer if there is work."""
        if any(self.folder.glob("*.waiting")) or any(self.folder.glob("*.unread")):
            self.start_observer()
        else:
            self._stalled.unlink(missing_ok=True)

    def resume_if_stalled(self) -> None:
        with suppress(FileNotFoundError):
            if time.time() - self._stalled.stat().st_mtime > RETRY_SECONDS:
                self.resume()

    def wait(self, until: float) -> None:
        """Wait for the observer to finish all but its second tries, or to stall."""
        while any(self.folder.glob("*.waiting")) and time.monotonic() < until:
            if self._stalled.exists():
                return
            time.sleep(0.03)

    def stall(self, cause: object) -> None:
        """Record why no transcript can be observed now. They all stay queued."""
        with replacing(self._stalled) as file:
            line = " ".join(f"Thoughtline keeps transcripts for later. {cause}".splitlines())
            file.write_text(line, "utf-8", "replace")

    def why_stalled(self) -> str:
        try:
            return self._stalled.read_text("utf-8")
        except FileNotFoundError:
            return ""

    def fail(self, transcript: Path, cause: object) -> None:
        """Keep the transcript for the next try, unless it is gone. The user is told once."""
        unread = self._unread(transcript)
        if not unread.exists():
            line = " ".join(f"Thoughtline has not observed {transcript}. {cause}".splitlines())
            unread.with_suffix(".failed").write_text(line, "utf-8", "replace")
        if os.path.lexists(transcript):
            unread.write_bytes(os.fsencode(transcript))
        else:
            unread.unlink(missing_ok=True)

    def succeed(self, transcript: Path) -> None:
        for suffix in (".unread", ".failed"):
            self._unread(transcript).with_suffix(suffix).unlink(missing_ok=True)

    def _unread(self, transcript: Path) -> Path:
        return self.folder / f"{hashlib.sha256(os.fsencode(transcript)).hexdigest()[:16]}.unread"

    def report(self, result: "Observation") -> None:
        """Tell the user that the LLM fails, once, and again only after it has worked."""
        from thoughtline.conversations.reflection import STILL_DUE

        told = self.folder / "llm.told"
        if STILL_DUE not in (result.notice or ""):
            if result.llm_calls:
                told.unlink(missing_ok=True)
        elif not told.exists():
            told.with_suffix(".failed").write_text(f"Thoughtline: {result.notice}", "utf-8")
            told.touch()

    def take_failures(self) -> str:
        """Return the failure messages and delete them, so that each is shown once."""
        entries = sorted(self.folder.glob("*.failed"))
        messages = dict.fromkeys(entry.read_text("utf-8") for entry in entries)
        for entry in entries:
            entry.unlink(missing_ok=True)
        return "\n".join(messages)

    def start_observer(self) -> None:
        self._stalled.unlink(missing_ok=True)
        start_detached("thoughtline.interfaces.agents.observer", self._settings)


def note_learned(settings: Settings, result: "Observation") -> None:
    if ids := [thought.id for thought in result.thoughts if thought.kind != "turn"]:
        with updating_activity(settings) as activity:
            activity.learned = Batch(time.time(), ids[-MAX_LEARNED:])


def observe_waiting(settings: Settings) -> None:
    from filelock import FileLock  # Imported late, because every hook loads this module.

    queue = TranscriptQueue(settings)
    with FileLock(queue.folder / "lock") as lock:
        if not (waiting := [*queue.entries("waiting"), *queue.entries("unread")]):
            return
        try:
            with closing(open_backend(settings)) as backend:
                for entry, transcript in waiting:
                    _observe(backend, settings, queue, transcript)
                    if entry.suffix == ".waiting":
                        entry.unlink()
                lock.release()
                backend.embed(concurrency=1)
        except UNAVAILABLE as error:
            queue.stall(error)


def _observe(
    backend: Backend, settings: Settings, queue: TranscriptQueue, transcript: Path
) -> None:
    clients = (client for start, client in _CLIENTS.items() if transcript.name.startswith(start))
    actor = f"hook:{next(clients, 'claude-code')}"
    try:
        result = backend.observe(transcript, actor)
    except UNAVAILABLE:
        raise
    except Exception as error:
        is_ours = isinstance(error, ThoughtlineError)
        queue.fail(transcript, error if is_ours else type(error).__name__)
    else:
        queue.succeed(transcript)
        queue.report(result)
        note_learned(settings, result)


if __name__ == "__main__":
    observe_waiting(given_settings())
