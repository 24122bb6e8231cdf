"""How long a project keeps its turns, and the job that erases the older ones."""

from dataclasses import replace
from numbers import Real

from sqlalchemy import BigInteger, ColumnElement, Connection, cast, exists, select, union

from thoughtline.derived import Derived, Task
from thoughtline.errors import InvalidInput, shown
from thoughtline.jobs.vectors import follow_up, leave_to_a_worker
from thoughtline.project_admin.names import administered
from thoughtline.records import MAX_RETENTION_DAYS, Progress, Retention
from thoughtline.session import Session
from thoughtline.store.erase import erase_without_dependants
from thoughtline.store.former_names import names_of
from thoughtline.store.journal import writing
from thoughtline.store.tables import IS_TURN, changes, edits, retentions, thoughts
from thoughtline.text.times import DAY, now

ACTOR = "retention"
BATCH = 100
"""Turns for each transaction. The project's other writers can take the lock in between."""


def keep_turns(session: Session, name: str, days: float | None, reason: str | None) -> Retention:
    session = session.using(administered(session, name), None)
    if days is not None and (
        isinstance(days, bool) or not isinstance(days, Real) or not 0 < days <= MAX_RETENTION_DAYS
    ):
        raise InvalidInput(
            f"days cannot be {shown(days)}. Give a number above 0, up to {MAX_RETENTION_DAYS:,}."
        )
    project, change = session.project, session.change("keep_turns", reason)
    with writing(session.database, change, confined=True) as writer:
        rows = writer.connection.execute(select(retentions).filter_by(project=project)).all()
        if days is None:
            writer.delete(retentions, project, rows)
        elif rows:
            writer.update(retentions, project, rows[0], {"turn_days": float(days)})
        else:
            writer.insert(retentions, project, [{"project": project, "turn_days": float(days)}])
    return Retention(project, days, change.stored_id)


def _erase_old_turns(session: Session, progress: Progress) -> None:
    with session.database.read() as connection:
        due = _due_projects(connection)
    for done, project in enumerate(due):
        own = replace(session, project=project, actor=ACTOR)
        while _erase_batch(own):
            progress("Erasing turns", done, len(due))
    if due:
        leave_to_a_worker(session, "tidy")  # It clears the bytes, once for all projects.


def _cutoff() -> ColumnElement[int]:
    """The time before which the turns of a row of `retentions` are too old."""
    return now() - cast(retentions.c.turn_days * DAY, BigInteger)


def _due_projects(connection: Connection) -> list[str]:
    """The projects that have an old turn, or an undo that may have left one in the journal."""
    project = retentions.c.project
    old = exists().where(thoughts.c.project == project, IS_TURN, thoughts.c.seen_at < _cutoff())
    undone = exists().where(changes.c.project == project, changes.c.action == "undo")
    candidates = connection.scalars(
        union(select(project).where(old), select(project).where(undone))
    )
    return [each for each in candidates.all() if _old_turns(connection, each)]


def _old_turns(connection: Connection, project: str) -> dict[int, str]:
    """The keys and ids of a batch of old turns, including those that only the journal has."""
    cutoff = connection.scalar(select(_cutoff()).where(retentions.c.project == project))
    if cutoff is None:
        return {}
    stored = select(*thoughts.c["key", "id"]).filter_by(project=project).limit(BATCH)
    if turns := connection.execute(stored.where(IS_TURN, thoughts.c.seen_at < cutoff)).all():
        return dict(turns)
    undos = select(changes.c.key).where(
        changes.c.project.in_(names_of(connection, project)), changes.c.action == "undo"
    )
    before = edits.c.before
    removed = select(edits.c.row_key, before["id"].as_string()).where(
        edits.c.change_key.in_(undos),
        edits.c.table_name == thoughts.name,
        edits.c.after.is_(None),
        before["kind"].as_string() == "turn",
        before["project"].as_string().in_(names_of(connection, project)),
        cast(before["seen_at"].as_string(), BigInteger) < cutoff,
        ~exists().where(thoughts.c.key == edits.c.row_key),
    )
    return dict(connection.execute(removed.limit(BATCH)).all())


def _erase_batch(session: Session) -> int:
    with writing(session.database, session.change("erase"), confined=True) as writer:
        if turns := _old_turns(writer.connection, session.project):
            erase_without_dependants(writer, turns, session.forgetters)
    if turns:
        follow_up(session, [])
    return len(turns)


RETENTION = Derived("retention", task=Task("expire", _erase_old_turns, 3600, "2 * * * *"))
