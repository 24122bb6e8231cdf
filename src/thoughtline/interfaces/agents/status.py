"""Reports what the hooks have done for a folder, and reads what was said before they existed."""

from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from thoughtline import clients
from thoughtline.errors import InvalidInput, NotFound, ThoughtlineError
from thoughtline.interfaces.agents import client_files
from thoughtline.interfaces.agents.activity import Batch, read_activity
from thoughtline.interfaces.agents.backend import UNAVAILABLE, Backend, open_backend
from thoughtline.interfaces.agents.clients import client_names, find_client
from thoughtline.interfaces.agents.observer import TranscriptQueue, note_learned
from thoughtline.interfaces.agents.team_tokens import check_url, read_logins, server_of
from thoughtline.projects import project_of, top_of
from thoughtline.records import Progress, Thought
from thoughtline.settings import Settings, load_settings


@dataclass(frozen=True, slots=True)
class HookRun:
    client: str
    event: str
    at: datetime
    seconds: float | None
    """None if the hook failed, ran out of time, or is still running."""


@dataclass(frozen=True, slots=True)
class Thoughts:
    at: datetime
    thoughts: list[Thought]
    gone: int
    """How many more there were, which have been erased or moved since."""


@dataclass(frozen=True, slots=True)
class Status:
    project: str
    opt_out_file: str | None
    connected: list[str]
    runs: list[HookRun]
    given: Thoughts | None
    learned: Thoughts | None
    waiting: list[str]
    unread: list[str]
    problems: list[str]
    server: str | None = None
    """The team server's URL, or None for a local store."""


@dataclass(frozen=True, slots=True)
class CatchUp:
    sessions: list[str]
    memory_files: list[str]
    added: int
    """The new turns and notes."""
    problems: list[str]
    dry_run: bool
    server: str | None = None


def status(given: Mapping[str, Any]) -> Status:
    connected, problems = _connected()
    try:
        settings = _settings(given, connected)
    except _Ambiguous as error:
        settings, problems = _settings(given, {}), [*problems, f"This is the local store. {error}"]
    activity, queue = read_activity(settings), TranscriptQueue(settings)
    batches = activity.given, activity.learned
    with closing(open_backend(settings)) as backend:
        try:
            project, loaded = backend.project(), [_load(backend, batch) for batch in batches]
            problems += filter(None, [queue.why_stalled()])
        except UNAVAILABLE as error:
            project, loaded = str(settings.project), [_load(None, batch) for batch in batches]
            problems.append(str(error))
    opt_out = client_files.opt_out_file(Path.cwd())
    return Status(
        project=project,
        opt_out_file=str(opt_out) if opt_out else None,
        connected=[*connected],
        runs=[
            HookRun(client, event, datetime.fromtimestamp(run.at, UTC), run.seconds)
            for client, runs in activity.runs.items()
            for event, run in runs.items()
        ],
        given=loaded[0],
        learned=loaded[1],
        waiting=[*dict.fromkeys(str(transcript) for _, transcript in queue.entries("waiting"))],
        unread=[str(transcript) for _, transcript in queue.entries("unread")],
        problems=problems,
        server=settings.server_url,
    )


class _Ambiguous(InvalidInput):
    """The connected clients do not all use one memory."""


def _settings(given: Mapping[str, Any], connected: Mapping[str, str | None]) -> Settings:
    """The hooks' settings. Unless a store or a server is named, the server is the clients'."""
    settings, urls = load_settings(given), {*connected.values()}
    url = None if given.get("db") and not given.get("server_url") else settings.server_url
    if not (url or given.get("db")):
        if len(urls) > 1:
            uses = (f"{name} uses {each or 'a local store'}" for name, each in connected.items())
            raise _Ambiguous(f"The clients differ: {', '.join(uses)}. Choose with --url or --db.")
        url = next(iter(urls), None)
    project = project_of(settings.folder) if settings.project is None else settings.project
    return replace(settings, server_url=check_url(url) if url else None, project=project)


def _connected() -> tuple[dict[str, str | None], list[str]]:
    """Each connected client with its team server, if any, and what could not be read."""
    connected, problems = {}, []
    for name in client_names():
        client = find_client(name)
        files = {False: client.file}
        if client.workspace_file:
            files[True] = top_of(Path()) / client.workspace_file
        try:
            for here, file in files.items():
                if clients.disconnect(name, here=here, dry_run=True).edits:
                    connected[name] = server_of(file)
        except ThoughtlineError as error:
            problems.append(f"{name}: {error}")
    return connected, problems


def _load(backend: Backend | None, batch: Batch | None) -> Thoughts | None:
    """Without a backend, only the time is known."""
    if batch is None:
        return None
    at, thoughts = datetime.fromtimestamp(batch.at, UTC), []
    if backend is None:
        return Thoughts(at, [], 0)
    for id in batch.ids:
        with suppress(NotFound):
            thoughts.append(backend.get(id))
    return Thoughts(at, thoughts, len(batch.ids) - len(thoughts))


def catch_up(given: Mapping[str, Any], dry_run: bool, progress: Progress | None) -> CatchUp:
    if opt_out := client_files.opt_out_file(folder := Path.cwd()):
        raise InvalidInput(f"{opt_out} keeps this folder out of the memory. Delete it first.")
    settings = _settings(given, _connected()[0] if read_logins() else {})
    sessions, notes = client_files.earlier_sessions(folder), client_files.memory_files(folder)
    added, problems = 0, []
    files = [] if dry_run else [*notes, *sessions]
    with closing(open_backend(settings)) as backend:
        for done, file in enumerate(files, 1):
            try:
                if file in notes:
                    imported = backend.import_note(file)
                    count, skipped = imported.added, imported.skipped
                else:
                    note_learned(settings, observed := backend.observe(file))
                    count, skipped = observed.steps[0].count, observed.skipped
            except UNAVAILABLE:
                raise
            except ThoughtlineError as error:
                problems.append(f"{file} was not read. {error}")
            else:
                added += count
                problems += [f"{file}: {len(skipped)} items could not be read."] * bool(skipped)
            if progress:
                progress("Reading", done, len(files))
        if added:
            backend.embed()
    found = [*map(str, sessions)], [*map(str, notes)]
    return CatchUp(*found, added, problems, dry_run, settings.server_url)
