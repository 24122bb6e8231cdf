"""A durable job queue in the store. Each task has at most one queued or running job.

Delivery is at least once: a worker may die, or stall past its lease. So tasks must be idempotent,
and only the latest attempt may record the outcome.
"""

import random
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, delete, exists, func, insert, select, update

from thoughtline.store.database import Database
from thoughtline.store.prepared import Prepared
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import PENDING, job_runs, jobs
from thoughtline.text.times import CLOCK_SLACK, DAY, now

MAX_ATTEMPTS = 5
FIRST_RETRY_SECONDS = 5.0
"""The delay before the first retry. It doubles with each attempt."""
KEPT_SUCCESSES = 200
KEPT_DAYS = 30
LOST = "The worker stopped, or lost its lease."

_ADD = Prepared(insert(jobs).inline(), [c.name for c in jobs.c if c.name != "key"], or_skip=True)


@dataclass(frozen=True, slots=True)
class Lease:
    name: str
    job_key: int
    run_key: int
    attempt: int
    seconds: float


def enqueue(connection: Connection, name: str, origin: str) -> None:
    """Queue a job for the task `name`, unless one is already queued or running."""
    row = {"id": str(uuid.uuid4()), "name": name, "origin": origin, "status": "queued"}
    _ADD.run(connection, [row | {"attempts": 0, "created_at": now(), "due_at": now()}])


def pending(connection: Connection, name: str) -> AnyRow | None:
    return connection.execute(select(jobs).where(PENDING, jobs.c.name == name)).first()


def claim(database: Database, names: Collection[str], worker: str, seconds: float) -> Lease | None:
    """Lease the job that has been due longest. A running job is due when its lease has expired."""
    while True:
        due = select(jobs).where(PENDING, jobs.c.name.in_(names), _is_due())
        due = due.order_by(jobs.c.due_at).limit(1)
        with database.read() as connection:  # An idle worker takes no lock.
            if not connection.execute(due).first():
                return None
        with database.write_derived() as connection:
            if (job := connection.execute(due.with_for_update(skip_locked=True)).first()) is None:
                return None
            own = update(jobs).where(jobs.c.key == job.key)
            _end_runs(connection, job_runs.c.job_key == job.key, LOST)
            if job.attempts >= MAX_ATTEMPTS:
                connection.execute(own.values(status="failed"))
                continue
            attempt = job.attempts + 1
            connection.execute(
                own.values(status="running", attempts=attempt, due_at=_from_now(seconds))
            )
            run = {"job_key": job.key, "worker": worker, "status": "running", "started_at": now()}
            key = connection.execute(insert(job_runs).values(run).returning(job_runs.c.key)).one()
            return Lease(job.name, job.key, key[0], attempt, seconds)


def renew(database: Database, lease: Lease) -> bool:
    """Extend a lease. Return False if another worker has taken the job over."""
    with database.write_derived() as connection:
        return _update_if_leased(connection, lease, due_at=_from_now(lease.seconds))


def finish(database: Database, lease: Lease, error: str | None, backlog: int | None = None) -> None:
    if error is None or lease.attempt >= MAX_ATTEMPTS:
        _release(database, lease, error, backlog, status="succeeded" if error is None else "failed")
    else:
        wait = FIRST_RETRY_SECONDS * 2 ** (lease.attempt - 1) * random.uniform(1, 1.25)
        _release(database, lease, error, status="queued", due_at=_from_now(wait))


def requeue(database: Database, lease: Lease) -> None:
    """Put a job back when its worker shuts down, without counting the attempt."""
    reason = "The worker was shut down, and put the job back."
    _release(database, lease, reason, status="queued", due_at=now(), attempts=lease.attempt - 1)


def is_abandoned() -> ColumnElement[bool]:
    """The SQL condition for a job whose worker is gone. It is stored as running until claimed."""
    return (jobs.c.status == "running") & (jobs.c.due_at <= now())


def job_status() -> ColumnElement[Any]:
    """A job's status as it is reported: an abandoned one waits for the next worker."""
    return case((is_abandoned(), "queued"), else_=jobs.c.status)


def is_mended() -> ColumnElement[bool]:
    """The SQL condition for a failed job whose task has succeeded since its last attempt."""
    own, later, later_job = job_runs.alias("own"), job_runs.alias("later"), jobs.alias("later_job")
    last = select(func.max(own.c.key)).where(own.c.job_key == jobs.c.key).correlate(jobs)
    return (jobs.c.status == "failed") & exists().where(
        later_job.c.name == jobs.c.name,
        later.c.job_key == later_job.c.key,
        later.c.status == "succeeded",
        later.c.key > func.coalesce(last.scalar_subquery(), 0),
    )


def prune(database: Database) -> None:
    old = (jobs.c.status == "failed") & (jobs.c.created_at < now() - KEPT_DAYS * DAY)
    age = func.row_number().over(partition_by=jobs.c.name, order_by=jobs.c.key.desc())
    done = select(jobs.c.key, age.label("age")).where(jobs.c.status == "succeeded").subquery()
    surplus = jobs.c.key.in_(select(done.c.key).where(done.c.age > KEPT_SUCCESSES))
    with database.write_derived() as connection:
        connection.execute(delete(jobs).where(old | surplus))


def _is_due() -> ColumnElement[bool]:
    """Return the SQL condition for a due job. It allows for a clock that was set back."""
    ahead, run = now() + CLOCK_SLACK, job_runs.c
    began_ahead = exists().where(
        run.job_key == jobs.c.key, run.status == "running", run.started_at > ahead
    )
    is_ahead = (jobs.c.due_at > ahead) & ((jobs.c.status == "queued") | began_ahead)
    return (jobs.c.due_at <= now()) | is_ahead


def _release(
    database: Database, lease: Lease, error: str | None, backlog: int | None = None, **values: Any
) -> None:
    with database.write_derived() as connection:
        if _update_if_leased(connection, lease, **values):
            _end_runs(connection, job_runs.c.key == lease.run_key, error, backlog)


def _update_if_leased(connection: Connection, lease: Lease, **values: Any) -> bool:
    own = jobs.c.key == lease.job_key
    connection.execute(select(jobs.c.key).where(own).with_for_update())
    status = connection.scalar(select(job_runs.c.status).where(job_runs.c.key == lease.run_key))
    if status == "running":
        connection.execute(update(jobs).where(own).values(values))
    return bool(status == "running")


def _end_runs(
    connection: Connection, which: Any, error: str | None, backlog: int | None = None
) -> None:
    end = {"status": "succeeded" if error is None else "failed", "error": error}
    running = update(job_runs).where(which, job_runs.c.status == "running")
    connection.execute(running.values(finished_at=now(), backlog=backlog, **end))


def _from_now(seconds: float) -> int:
    return now() + int(seconds * 1_000_000)
