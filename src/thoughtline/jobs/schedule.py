"""Queues each task when its interval has passed. Missed intervals result in a single run."""

from sqlalchemy import Connection, insert, select, update

from thoughtline.derived import Task
from thoughtline.jobs import queue
from thoughtline.records import Schedule
from thoughtline.session import Session
from thoughtline.store.prepared import Prepared
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import schedules
from thoughtline.text.times import DAY, local_day, now, to_datetime
from thoughtline.text.values import check_choice

CRON_GRACE = 3
"""When pg_cron has missed this many intervals, the workers step in."""

_ALL = Prepared(select(schedules))
_ADD = Prepared(insert(schedules), [column.name for column in schedules.c], or_skip=True)


def applicable(session: Session) -> dict[str, Task]:
    """The tasks that a process with these settings can do."""
    return {name: task for name, task in session.tasks.items() if task.applies(session)}


def enabled_tasks(session: Session) -> dict[str, Task]:
    names = [*session.tasks, *session.machine_tasks]
    off = {check_choice(name, "schedules_off", names) for name in session.settings.schedules_off}
    return {name: task for name, task in applicable(session).items() if name not in off}


def tick(session: Session, *, starting: bool = False) -> None:
    with session.database.read() as connection:
        known = {row.name: row for row in _ALL.rows(connection)}
    for name, task in enabled_tasks(session).items():
        row = known.get(name)
        if row and not _is_due(row, task) and not (starting and task.at_start):
            continue
        with session.database.write_derived() as connection:
            _ensure(connection, name)
            # Compare-and-set: of several processes that saw the task due, only one queues it.
            unchanged = schedules.c.name == name, schedules.c.last_at == (row.last_at if row else 0)
            if connection.execute(
                update(schedules).where(*unchanged).values(last_at=now())
            ).rowcount and (row or task.hour is None):  # A nightly task waits for its first night.
                queue.enqueue(connection, name, "schedule")


def set_driver(connection: Connection, name: str, driver: str) -> None:
    _ensure(connection, name)
    connection.execute(update(schedules).where(schedules.c.name == name).values(driver=driver))


def listed(session: Session, connection: Connection) -> list[Schedule]:
    known, on = {row.name: row for row in _ALL.rows(connection)}, enabled_tasks(session)
    found = []
    for name, task in session.tasks.items():
        row = known.get(name)
        last_at = to_datetime(row.last_at) if row and row.last_at else None
        if row and row.driver == "pg_cron":
            found.append(Schedule(name, task.every_seconds, "pg_cron", last_at))
        elif task.applies(session):
            found.append(
                Schedule(name, task.every_seconds, "builtin" if name in on else "off", last_at)
            )
    return found


def _ensure(connection: Connection, name: str) -> None:
    _ADD.run(connection, [{"name": name, "driver": "builtin", "last_at": 0}])


def _is_due(row: AnyRow, task: Task) -> bool:
    """Whether a task should be queued now, including after the clock was set back."""
    if task.hour is not None and row.driver != "pg_cron":
        shift = task.hour * DAY // 24
        return local_day(now() - shift) != local_day(row.last_at - shift)
    intervals = CRON_GRACE if row.driver == "pg_cron" else 1
    return bool(abs(now() - row.last_at) >= intervals * task.every_seconds * 1_000_000)
