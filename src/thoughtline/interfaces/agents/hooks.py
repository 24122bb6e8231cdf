"""Answers the clients' hook events with context from memory, and queues their transcripts."""

import time
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from thoughtline.errors import Forbidden, ThoughtlineError
from thoughtline.interfaces.agents import client_files
from thoughtline.interfaces.agents.activity import (
    MAX_GIVEN,
    Activity,
    Batch,
    Run,
    SessionState,
    updating_activity,
)
from thoughtline.interfaces.agents.backend import Backend, TimedOut, open_backend, prompt_backend
from thoughtline.interfaces.agents.events import COMPACT, END, PROMPT, START, Event
from thoughtline.interfaces.agents.folder_sync import PROMPT_SECONDS, BackgroundSync
from thoughtline.interfaces.agents.observer import TranscriptQueue
from thoughtline.projects import project_of
from thoughtline.records.agents import Known, SessionContext
from thoughtline.settings import Settings
from thoughtline.text.opt_out import opt_out_in
from thoughtline.text.sentences import digests

MAX_QUERY = 1000
WAITING_SHARE = 0.6
"""The share of the hook's timeout that a new session may wait for queued transcripts."""
REPEAT_SECONDS = 5
"""An equal event within this time is a second copy, from a client that loads two sets of hooks."""
OPEN_SESSION_SECONDS = 300
"""A prompt has another session observed at most this often, because that may call the LLM."""
PAUSE_SECONDS = 60
"""After the team server has timed out, prompts do not ask it for this long."""
SESSIONS_FOR_OFFER = 200

OPTED_OUT = {
    "prompt": "The user keeps this message out of Thoughtline. Store nothing from it there.",
    "session": "The user keeps the rest of this session out of Thoughtline. Store nothing there.",
}


def answer(
    event: Event,
    settings: Settings,
    started: float,
    backend_for: Callable[[Settings], Backend] = prompt_backend,
) -> dict[str, Any] | None:
    """The hook's output. `started` is when its process began, and a prompt uses `backend_for`."""
    if event.name not in (START, PROMPT, COMPACT, END) or client_files.opt_out_file(event.folder):
        return None
    if settings.project is None:
        settings = msgspec.structs.replace(settings, project=project_of(event.folder))
    run, queue = Run(started), TranscriptQueue(settings)
    with updating_activity(settings) as activity:
        state = activity.session(event.session)
        if _is_repeat(event, state):
            return None
        activity.runs.setdefault(event.client, {})[event.name] = run
        _track(event, state)
        _queue_transcripts(event, state, activity, queue)
        is_first = event.name == START and not activity.has_offered_catch_up
        is_paused = time.time() - activity.timed_out_at < PAUSE_SECONDS

    found = SessionContext()
    messages: list[str] = []
    try:
        if event.name == START:
            found, messages = _start(settings, event, state, queue, is_first)
        elif event.name == PROMPT and (opt_out := opt_out_in(event.prompt)):
            found = SessionContext(OPTED_OUT[opt_out])
        elif event.name == PROMPT and event.prompt and not is_paused:
            found = _prompt(settings, event, state, queue, backend_for)
    except TimedOut:
        with updating_activity(settings) as activity:
            activity.timed_out_at = time.time()
        raise
    except Forbidden as error:
        with updating_activity(settings) as activity:
            state = activity.session(event.session)
            was_told, state.was_refused = state.was_refused, True
        is_news = event.name == START or not was_told
        return event.reply("", f"Thoughtline is not available. {error}" if is_news else "")

    if time.time() - started > settings.hook_timeout:  # Nobody waits, so nothing is given.
        return None
    with updating_activity(settings) as activity:
        state = activity.session(event.session)
        state.given = [*state.given, *found.keys][-MAX_GIVEN:]
        state.last_event_at = time.time()
        if event.name == START:
            activity.has_offered_catch_up, activity.timed_out_at = True, 0
        if found.thought_ids:
            activity.given = Batch(time.time(), [*found.thought_ids])
        activity.runs.setdefault(event.client, {})[event.name] = Run(run.at, time.time() - run.at)
    if event.name != START:  # This comes last, so that it competes with no search.
        BackgroundSync(settings).start(unless_within=PROMPT_SECONDS * (event.name == PROMPT))
    return event.reply(found.text, "\n".join(filter(None, messages)))


def unavailable(error: Exception) -> str:
    """The line for a hook that has failed. An unexpected error's text could quote the prompt."""
    cause = error if isinstance(error, ThoughtlineError | OSError) else type(error).__name__
    return _printable(f"Thoughtline is not available. {cause}")


def encoded(reply: dict[str, Any] | None) -> bytes:
    return msgspec.json.encode(reply) + b"\n" if reply else b""


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def _start(
    settings: Settings, event: Event, state: SessionState, queue: TranscriptQueue, is_first: bool
) -> tuple[SessionContext, list[str]]:
    """The brief, and messages for the user."""
    until = time.monotonic() + WAITING_SHARE * settings.hook_timeout
    queue.resume()
    (folders := BackgroundSync(settings)).start()
    with closing(open_backend(settings, for_hook=True)) as backend:
        # This comes first: if the backend is away, it raises before any time is spent on waiting.
        notice = backend.earlier_project_notice(event.folder)
        offer = _catch_up_offer(event) if is_first else ""
        queue.wait(until)
        folders.wait(until)
        budget = settings.hook_brief_budget
        brief = backend.context(None, budget, _known(event, state)) if budget else SessionContext()
    return brief, [notice, queue.why_stalled(), queue.take_failures(), *folders.problems(), offer]


def _prompt(
    settings: Settings,
    event: Event,
    state: SessionState,
    queue: TranscriptQueue,
    backend_for: Callable[[Settings], Backend],
) -> SessionContext:
    from thoughtline.thoughts.salience import is_filler

    if not settings.hook_prompt_budget or is_filler(event.prompt):
        return SessionContext()
    with closing(backend_for(settings)) as backend:
        found = backend.context(
            _query(event.prompt, settings), settings.hook_prompt_budget, _known(event, state)
        )
    queue.resume_if_stalled()
    return found


def _query(prompt: str, settings: Settings) -> str:
    """The prompt's start. It is masked before it is cut, since half a secret looks like none."""
    from thoughtline.text.secrets import mask

    if settings.mask_secrets:
        prompt = mask(prompt[: 10 * MAX_QUERY], set())
    return _printable(prompt[:MAX_QUERY])


def _known(event: Event, state: SessionState) -> Known:
    loaded = digests(client_files.loaded_sentences(event.client, event.folder, event.environ))
    return Known(tuple(state.given), None if state.is_compacted else event.session, tuple(loaded))


def _is_repeat(event: Event, state: SessionState) -> bool:
    """Record the event, and say whether it has just arrived already, in whichever shape."""
    # A start after a compaction differs from the start before it.
    what = event.name, event.prompt, event.source in ("compact", "clear")
    size = _size(event.transcript) if event.name in (COMPACT, END) else 0
    checksum = zlib.crc32(ascii((*what, size)).encode())
    if checksum == state.last_event and time.time() - state.last_event_at < REPEAT_SECONDS:
        return True
    state.last_event, state.last_event_at = checksum, time.time()
    return False


def _track(event: Event, state: SessionState) -> None:
    if event.name == COMPACT or (event.name == START and event.source in ("compact", "clear")):
        state.given, state.is_compacted = [], True
    if event.transcript and event.name != START:  # Until a prompt, there is nothing to observe.
        state.transcript = str(event.transcript.absolute())


def _queue_transcripts(
    event: Event, own: SessionState, activity: Activity, queue: TranscriptQueue
) -> None:
    """Queue the session that ends or is compacted, or else those that were killed or are open."""
    if event.name in (COMPACT, END):
        due = [own]
    else:
        before = time.time() - (OPEN_SESSION_SECONDS if event.name == PROMPT else 0)
        others = (each for each in activity.sessions.values() if each is not own)
        due = [each for each in others if each.queued_at <= before]
    grown = []
    for state in due:
        size = _size(transcript := Path(state.transcript)) if state.transcript else 0
        if size and size != state.queued_size:
            state.queued_size, state.queued_at = size, time.time()
            grown.append(transcript)
    queue.add(grown)
    if grown and event.name != START:  # A start does so in any case.
        queue.start_observer()


def _size(transcript: Path | None) -> int:
    """0 if the file is missing, as it is when nothing was said in the session."""
    try:
        return transcript.stat().st_size if transcript else 0
    except OSError:
        return 0


def _catch_up_offer(event: Event) -> str:
    sessions = client_files.earlier_sessions(event.folder, SESSIONS_FOR_OFFER)
    own = event.transcript and event.transcript.name
    if all(each.name == own for each in sessions) and not client_files.memory_files(event.folder):
        return ""
    return (
        "Thoughtline can learn from this project's earlier sessions and memory files."
        " To read them, run `thoughtline catch-up` in this folder."
    )
