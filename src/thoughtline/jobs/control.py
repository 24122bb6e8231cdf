"""Operations on jobs: list them, run or retry one, and choose their scheduler."""

from contextlib import suppress

from sqlalchemy import Connection, case, select, update

from thoughtline.errors import Conflict, Forbidden, InvalidInput, StoreError
from thoughtline.jobs import health, queue, schedule, status
from thoughtline.jobs.errors import sanitised
from thoughtline.records import Job, JobReport, Schedule
from thoughtline.session import Session
from thoughtline.store.reviews import count_by_kind_and_status
from thoughtline.store.rows import AnyRow, AnySelect, id_starts_with, only
from thoughtline.store.tables import job_runs, jobs
from thoughtline.store.visibility import View
from thoughtline.text.times import now, to_datetime
from thoughtline.text.values import check_choice, check_count, check_flag

MAX_LISTED = 1000

_LAST_ERROR = (
    select(job_runs.c.error)
    .where(job_runs.c.job_key == jobs.c.key, job_runs.c.status != "running")
    .order_by(job_runs.c.key.desc())
    .limit(1)
)


def report(session: Session, limit: int) -> JobReport:
    session.grant.require("admin")
    check_count(limit, "limit", 1, MAX_LISTED)
    open_jobs = _select_jobs().where(jobs.c.status != "succeeded", ~queue.is_mended())
    with session.database.read() as connection:
        schedules = schedule.listed(session, connection)
        rows = connection.execute(open_jobs.order_by(jobs.c.key.desc()).limit(limit)).all()
        warnings = health.warnings(session, connection)
        reviews = count_by_kind_and_status(connection, View(session.project))
    latest, notice = status.of_both(session, status.RunFilter([*session.tasks]), limit)
    unfinished = [_job(session, row) for row in rows]
    return JobReport(schedules, unfinished, latest, notice, warnings, reviews)


def get(session: Session, job_id: str) -> Job:
    session.grant.require("admin")
    with session.database.read() as connection:
        return _job(session, _find(session, connection, job_id))


def run(session: Session, name: str, confirm: bool, reason: str | None) -> Job:
    """Queue a task for now. If it is waiting for a retry, that is brought forward."""
    _confirmed(session, confirm)
    name = check_choice(name, "The job", [*session.tasks])
    _check_reach(session, name)
    if name not in schedule.applicable(session):
        raise InvalidInput(
            f"{name} has nothing to do without the setting {session.tasks[name].setting}."
        )
    with session.write("run_job", reason) as writer:
        queue.enqueue(writer.connection, name, "hand")
        job = queue.pending(writer.connection, name)
        assert job
        if job.status == "queued":
            writer.connection.execute(update(jobs).filter_by(key=job.key).values(due_at=now()))
        writer.record(jobs, session.project, job.key, None, {"name": name, "job_id": job.id})
        return _job(session, _find(session, writer.connection, job.id))


def retry(session: Session, job_id: str, confirm: bool, reason: str | None) -> Job:
    _confirmed(session, confirm)
    with session.write("retry_job", reason) as writer:
        job = _find(session, writer.connection, job_id)
        _check_reach(session, job.name)
        if job.status != "failed":
            raise Conflict(f"Job {job.id} is {job.status}. Only a failed job can be retried.")
        if other := queue.pending(writer.connection, job.name):
            raise Conflict(f"Job {other.id} is {other.status}, and will do the same work.")
        again = {"status": "queued", "attempts": 0, "due_at": now()}
        writer.connection.execute(update(jobs).filter_by(key=job.key).values(again))
        writer.record(jobs, session.project, job.key, None, {"name": job.name, "job_id": job.id})
        return _job(session, _find(session, writer.connection, job.id))


def schedule_with(session: Session, driver: str) -> list[Schedule]:
    session.grant.require("owner")
    driver = check_choice(driver, "The driver", ["pg_cron", "builtin"])
    handed = schedule.enabled_tasks(session) if driver == "pg_cron" else {}
    if session.database.supports_cron:
        # Taking the schedule back must work when pg_cron is gone.
        tolerated = [StoreError] if driver == "builtin" else []
        with suppress(*tolerated), status.cron_of(session) as cron:
            cron.schedule(handed)
    elif driver == "pg_cron":
        raise InvalidInput("pg_cron needs a PostgreSQL store. This one schedules its jobs itself.")
    with session.write("schedule_jobs") as writer:
        for name in session.tasks:
            schedule.set_driver(writer.connection, name, "pg_cron" if name in handed else "builtin")
        writer.record(jobs, session.project, 0, None, {"name": driver})
        return schedule.listed(session, writer.connection)


def _confirmed(session: Session, confirm: bool) -> None:
    session.grant.require("admin")
    if not check_flag(confirm, "confirm"):
        raise InvalidInput("A job works on every project of the store. Set confirm to go ahead.")


def runnable(session: Session) -> list[str]:
    """The names of the jobs that this caller can start."""
    return [name for name in schedule.applicable(session) if _is_in_reach(session, name)]


def _is_in_reach(session: Session, name: str) -> bool:
    reaches_all = session.grant.projects is None and session.grant.write_global
    return reaches_all or not session.tasks[name].changes_thoughts


def _check_reach(session: Session, name: str) -> None:
    if not _is_in_reach(session, name):
        raise Forbidden(
            f"The job {name} changes every project and the global scope, which this token may not."
            f" Call {name} for your own project."
        )


def _select_jobs() -> AnySelect:
    error = case((queue.is_abandoned(), queue.LOST), else_=_LAST_ERROR.scalar_subquery())
    stored = jobs.c["key", "id", "name", "origin", "attempts", "created_at", "due_at"]
    return select(*stored, queue.job_status().label("status"), error.label("error"))


def _find(session: Session, connection: Connection, prefix: str) -> AnyRow:
    query = _select_jobs().where(id_starts_with(jobs.c.id, prefix, "job")).limit(2)
    return only(connection.execute(query), prefix, "job", session.project)


def _job(session: Session, row: AnyRow) -> Job:
    due_at = to_datetime(row.due_at) if row.status == "queued" else None
    created_at = to_datetime(row.created_at)
    error = row.error if session.grant.has("owner") else row.error and sanitised(row.error)
    return Job(row.id, row.name, row.origin, row.status, row.attempts, created_at, due_at, error)
