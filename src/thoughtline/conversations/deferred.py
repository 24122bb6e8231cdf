"""The job `reflect`, which finishes the observations whose callers did not wait.

An observation's job id is that of the change that stored its turns. While the rest is still to be
done, that change is marked as unfinished, like an import's.
"""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection, delete, func, insert, select

from thoughtline.conversations.distillation import MAX_LISTED, distil
from thoughtline.conversations.reflection import STILL_DUE
from thoughtline.derived import Derived, Task
from thoughtline.errors import NotFound, StoreError, shown
from thoughtline.jobs.errors import describe
from thoughtline.jobs.vectors import follow_up, leave_to_a_worker
from thoughtline.records import ObservationJob, Progress
from thoughtline.session import Session
from thoughtline.store.grants import Grant
from thoughtline.store.history import find_change
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import AnyRow, load_thoughts
from thoughtline.store.stages import DRAWN_FROM, OBSERVED
from thoughtline.store.tables import (
    changes,
    edits,
    links,
    reflected_turns,
    thoughts,
    unfinished_imports,
)
from thoughtline.store.visibility import View

ACTION, JOB = "observe", "reflect"
RUN_SECONDS = 30
"""After this long, a run makes way for the worker's other jobs, and is queued again."""
FAILED = "The turns are stored, but were not read. Call reflect, or observe them again."

log = logging.getLogger("thoughtline")

_PREFIX = "deferred "
_MARK = Prepared(insert(unfinished_imports), ["digest", "change_key"], or_skip=True)
_WAITING = select(unfinished_imports.c.change_key).where(
    unfinished_imports.c.digest.startswith(_PREFIX)
)
_IS_INSERT = edits.c.table_name == thoughts.name, edits.c.before.is_(None)


def defer(session: Session, change_key: int | None, threads: Sequence[str]) -> str | None:
    """Leave the rest of an observation to a worker, and return its job id.

    A retry stores nothing and has no change. It gets the job of the threads' latest turn, or None
    if `observe` did not store that.
    """
    with session.database.write(session.project) as connection:
        key = change_key or _latest_change(connection, session.project, threads)
        id = connection.scalar(select(changes.c.id).filter_by(key=key, action=ACTION))
        if id is None:
            return None
        _MARK.run(connection, [{"digest": f"{_PREFIX}{id}", "change_key": key}])
    leave_to_a_worker(session, JOB)
    return str(id)


def status(session: Session, job_id: str) -> ObservationJob:
    with session.database.read() as connection:
        change = find_change(connection, session.project, job_id)
        if change.action != ACTION:
            raise NotFound(f"{shown(job_id)} is no observation's job_id. Give what observe gave.")
        if connection.scalar(_WAITING.filter_by(digest=f"{_PREFIX}{change.id}")):
            return ObservationJob(change.id, "pending", [], None)
        own = [turn.key for turn in _turns(connection, change.key)]
        live = among(thoughts.c.key, values=own), View(session.project).live()
        query = select(*reflected_turns.c["key", "llm_attempts"]).outerjoin_from(
            thoughts, reflected_turns
        )
        states = connection.execute(query.where(*live, thoughts.c.kind == "turn")).all()
        drawn = select(links.c.thought_key).distinct().order_by(links.c.thought_key)
        drawn = drawn.where(among(links.c.other_key, values=own), links.c.relation == DRAWN_FROM)
        statements = load_thoughts(connection, connection.scalars(drawn.limit(MAX_LISTED)).all())
    if any(each.key is None for each in states):
        return ObservationJob(change.id, "failed", statements, FAILED)
    due = sum(each.llm_attempts is not None for each in states)
    notice = f"{STILL_DUE}: {due:,}." if due else None
    return ObservationJob(change.id, "succeeded", statements, notice)


def _run(session: Session, progress: Progress) -> None:
    """Finish each project's oldest observation, round after round, so that none can hog the job."""
    oldest = select(func.min(changes.c.key)).where(changes.c.key.in_(_WAITING))
    due = select(changes).where(changes.c.key.in_(oldest.group_by(changes.c.project)))
    deadline = time.monotonic() + RUN_SECONDS
    while True:
        with session.database.read() as connection:
            if not (waiting := connection.execute(due.order_by(changes.c.key)).all()):
                return
        for done, change in enumerate(waiting):
            progress("Reflecting", done, len(waiting))
            try:
                _finish(session, change, progress)
            except StoreError:
                raise
            except Exception as error:  # One bad conversation must not hold up everyone else's.
                log.warning("Observation %s: %s", change.id, describe(error))
            with session.database.write_derived() as connection:
                mark = unfinished_imports.c.digest == f"{_PREFIX}{change.id}"
                connection.execute(delete(unfinished_imports).where(mark))
            if time.monotonic() > deadline:
                return


def _finish(session: Session, change: AnyRow, progress: Progress) -> None:
    """Do what `observe` would have done, in its caller's name and within its project."""
    with session.database.read() as connection:
        turns = _turns(connection, change.key)
    if turns:  # They may have been undone or erased, or have moved with their project.
        project = turns[0].project
        grant = Grant("write", (project,), write_global=False)
        own = replace(session, project=project, actor=change.actor, grant=grant)
        distil(own, [*{turn.thread for turn in turns if turn.thread}], False, progress)
        follow_up(own, [turn.key for turn in turns], progress)


def _has_more(session: Session) -> bool:
    with session.database.read() as connection:
        query = select(changes.c.key).where(changes.c.key.in_(_WAITING)).limit(1)
        return bool(connection.scalar(query))


def _turns(connection: Connection, change_key: int) -> Sequence[AnyRow]:
    stored = select(edits.c.row_key).where(edits.c.change_key == change_key, *_IS_INSERT)
    query = select(*thoughts.c["key", "project", "thread"]).where(thoughts.c.key.in_(stored))
    return connection.execute(query).all()


def _latest_change(connection: Connection, project: str, threads: Sequence[str]) -> int | None:
    latest = select(func.max(thoughts.c.key + 0)).where(
        among(thoughts.c.thread, values=threads),
        thoughts.c.project == project,
        thoughts.c.stage + "" == OBSERVED,
    )
    query = select(func.min(edits.c.change_key)).where(
        edits.c.thought_key == latest.scalar_subquery(), *_IS_INSERT
    )
    key: int | None = connection.scalar(query)
    return key


OBSERVATIONS = Derived(
    "observations",
    task=Task(
        JOB, _run, 900, "*/15 * * * *", at_start=True, changes_thoughts=True, has_more=_has_more
    ),
)
