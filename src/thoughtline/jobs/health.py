"""Finds what is wrong with the background work: no worker, a stalled queue, a growing backlog."""

from collections.abc import Iterator

from sqlalchemy import Connection, select

from thoughtline.jobs.schedule import enabled_tasks
from thoughtline.session import Session
from thoughtline.store.tables import PENDING, job_runs, jobs
from thoughtline.text.times import now

WORKER_GRACE_SECONDS = 60
"""How late the next scheduled job may be before the workers count as gone."""
OVERDUE_MINUTES = 5
RUNS_COMPARED = 3
MIN_BACKLOG = 10
"""A smaller backlog is not reported: this many thoughts can arrive during a normal run."""

NO_WORKER = "No worker is doing the jobs that are due. Start `thoughtline worker`."


def warnings(session: Session, connection: Connection) -> list[str]:
    stalled = [*_overdue(connection)] or [NO_WORKER] * lacks_worker(session, connection)
    return [*stalled, *_backlogs(session, connection)]


def lacks_worker(session: Session, connection: Connection) -> bool:
    """True if no job is running, and none has run for longer than the shortest schedule allows.

    Workers also do the scheduling. Without one, the queue stays empty and no job is ever overdue.
    """
    intervals = [task.every_seconds for task in enabled_tasks(session).values()]
    leased = select(jobs.c.key).where(PENDING, jobs.c.status == "running", jobs.c.due_at > now())
    if not intervals or connection.scalar(leased.limit(1)):
        return False
    runs = select(job_runs.c.started_at, job_runs.c.finished_at)
    latest = connection.execute(runs.order_by(job_runs.c.key.desc()).limit(1)).first()
    since = now() - (min(intervals) + WORKER_GRACE_SECONDS) * 1_000_000
    return latest is None or (latest.finished_at or latest.started_at) < since


def _overdue(connection: Connection) -> Iterator[str]:
    late = PENDING, jobs.c.due_at < now() - OVERDUE_MINUTES * 60_000_000
    if names := connection.scalars(select(jobs.c.name).where(*late).order_by(jobs.c.name)).all():
        yield (
            f"The queue has stalled: no worker has taken {', '.join(names)} for over"
            f" {OVERDUE_MINUTES} minutes. Start one with `thoughtline worker`."
        )


def _backlogs(session: Session, connection: Connection) -> Iterator[str]:
    successes = select(job_runs.c.backlog).join(jobs).where(job_runs.c.status == "succeeded")
    latest = successes.order_by(job_runs.c.key.desc()).limit(RUNS_COMPARED)
    for name in session.tasks:
        left = [count or 0 for count in connection.scalars(latest.where(jobs.c.name == name))][::-1]
        if len(left) == RUNS_COMPARED and left == sorted(left) and left[0] >= MIN_BACKLOG:
            trend = "is growing" if left[-1] > left[0] else "has stalled"
            yield (
                f"The backlog of {name} {trend} although its runs succeed: the last"
                f" {RUNS_COMPARED} left {' → '.join(f'{count:,}' for count in left)} thoughts"
                " waiting. Run `thoughtline maintain`, or add a worker."
            )
