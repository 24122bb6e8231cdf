"""What the hooks remember between events. It holds ids and no text, so erasing stays final."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import platformdirs

from thoughtline.files import replacing
from thoughtline.interfaces.agents.team_tokens import check_url
from thoughtline.settings import APP, Settings

MAX_SESSIONS = 100
MAX_GIVEN = 1000


class SessionState(msgspec.Struct):
    transcript: str | None = None
    queued_size: int = 0
    """The transcript's size when it was last queued."""
    queued_at: float = msgspec.field(default_factory=time.time)
    given: list[str] = []
    """A key for each passage that the agent was given since the last compaction."""
    is_compacted: bool = False
    last_event: int = 0
    """A checksum of the last event, by which its second copy is known."""
    last_event_at: float = 0
    was_refused: bool = False
    """True once the user has been told that the team server refuses the token."""


class Run(msgspec.Struct):
    at: float
    seconds: float | None = None
    """None until the hook has finished."""


class Batch(msgspec.Struct):
    at: float
    ids: list[str]


class Activity(msgspec.Struct):
    sessions: dict[str, SessionState] = {}
    """The most recently active session comes last."""
    runs: dict[str, dict[str, Run]] = {}
    """The last run, by client and event."""
    given: Batch | None = None
    learned: Batch | None = None
    has_offered_catch_up: bool = False
    timed_out_at: float = 0
    """When the team server last took too long, if it has not answered since."""

    def session(self, id: str | None) -> SessionState:
        """The session's state. Nothing is kept for an event that names no session."""
        if id is None:
            return SessionState()
        state = self.sessions[id] = self.sessions.pop(id, SessionState())
        self.sessions = dict([*self.sessions.items()][-MAX_SESSIONS:])
        return state


def state_folder(settings: Settings) -> Path:
    """The folder for this project, in this store or on this team server."""
    place = check_url(settings.server_url) if settings.server_url else settings.db
    name = hashlib.sha256(repr((place, settings.project)).encode()).hexdigest()[:16]
    return platformdirs.user_state_path(APP) / "transcripts" / name


def read_activity(settings: Settings) -> Activity:
    """A damaged file counts as empty. At worst, a thought is then given twice."""
    try:
        data = (state_folder(settings) / "activity.json").read_bytes()
        return msgspec.json.decode(data, type=Activity)
    except (FileNotFoundError, ValueError):
        return Activity()


@contextmanager
def updating_activity(settings: Settings) -> Iterator[Activity]:
    """Yield the activity and save it afterwards. Other hooks wait meanwhile, so be quick."""
    from filelock import FileLock  # Imported late, because it is slow to load.

    folder = state_folder(settings)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(folder / "activity.lock"):
        yield (activity := read_activity(settings))
        with replacing(folder / "activity.json") as file:
            file.write_bytes(msgspec.json.encode(activity))
