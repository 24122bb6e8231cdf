"""Erases a project for good: from the store, from Typesense and from this machine's files."""

from dataclasses import replace

from sqlalchemy import func, select

from thoughtline.errors import NotFound, StoreError, ThoughtlineError, shown
from thoughtline.intents import rdf_export
from thoughtline.intents.graph import graph_of
from thoughtline.jobs.vectors import leave_to_a_worker
from thoughtline.project_admin.names import administered
from thoughtline.rdf.files import locate
from thoughtline.records import ProjectErasure
from thoughtline.session import Session
from thoughtline.store.former_names import names_of, require_present
from thoughtline.store.project_erasure import remove_project
from thoughtline.store.tables import passages
from thoughtline.transfer.folders.state import FolderState

SCRUB_AT_ONCE = 5000
"""Up to this many passages, clearing the store's files takes a moment. A larger store leaves that
to the job `tidy`, which does it once for all the erasures since its last run."""
SYNC_STEPS, THOUGHTS_PER_STEP = 8, 100

_BYTES_REMAIN = "The deleted bytes stay in the database's files until the job `tidy` or `maintain`."


def erase(session: Session, name: str) -> ProjectErasure:
    name = administered(session, name)
    with session.database.write(name) as connection:
        require_present(connection, [name])  # It may have been merged into a larger one.
        names = names_of(connection, name)
        is_small = (connection.scalar(select(func.max(passages.c.key))) or 0) <= SCRUB_AT_ONCE
        removed = remove_project(connection, names)
    if removed is None:
        raise NotFound(f"There is no project {shown(name)}. `thoughtline projects` lists them.")
    notices = [
        _clear_files(session, names),
        _sync_index(session, removed.thoughts),
        None if (scrubbed := is_small and _scrub(session)) else _BYTES_REMAIN,
        "What its user wrote to the global scope stays." if removed.shared_changes else None,
    ]
    notice = " ".join(filter(None, notices)) or None
    return ProjectErasure(name, removed.thoughts, removed.tokens, scrubbed, notice)


def _scrub(session: Session) -> bool:
    try:
        session.database.scrub()
    except StoreError:
        return False
    return True


def _sync_index(session: Session, thoughts: int) -> str | None:
    try:
        session.index.sync(steps=SYNC_STEPS + thoughts // THOUGHTS_PER_STEP)
        if not session.index.holds_erased_projects():
            return None
    except StoreError:
        pass
    leave_to_a_worker(session, "index")
    return "Typesense is down or behind, so the job `index` removes the project there."


def _clear_files(session: Session, names: list[str]) -> str | None:
    """Empty the project's `intents_file`, and unregister its folders, or a sync would refill it."""
    state, file = FolderState(session.settings.db), session.intents_file
    try:
        if file and file.project in names and file.path.exists():
            rdf_export.write(graph_of(replace(session, project=names[0])), *locate(file.path))
        if folders := [each for each in state.registrations() if each.project in names]:
            with state.locked():
                for each in folders:
                    state.remove(each)
    except ThoughtlineError as error:
        cause = f" {error}" if session.grant.has("owner") else ""
        return f"Its intents_file or its list of folders could not be cleared.{cause}"
    return None
