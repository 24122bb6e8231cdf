"""Summarises the state and problems of all jobs, from the runs of the workers and of pg_cron."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, cast

from sqlalchemy import Connection, case, func, select

from thoughtline.derived import Task
from thoughtline.errors import StoreError
from thoughtline.jobs import health, queue, schedule
from thoughtline.jobs.errors import sanitised
from thoughtline.records import CronState, Duty, JobBoard, JobStatus, Run, Schedule, When
from thoughtline.session import Session
from thoughtline.store.rows import check_page
from thoughtline.store.tables import job_runs, jobs, schedules
from thoughtline.text.times import DAY, parse_time, to_datetime
from thoughtline.text.values import check_choice

if TYPE_CHECKING:
    from thoughtline.jobs.cron import Cron
    from thoughtline.store.postgres import PostgreSQL

_ENDS: tuple[JobStatus, ...] = ("succeeded", "failed")


@dataclass(frozen=True, slots=True)
class RunFilter:
    names: Sequence[str]
    statuses: Sequence[JobStatus] = ("running", *_ENDS)
    since: int = 0
    until: int = 2_000_000 * DAY


class CronUnavailable(StoreError):
    def __init__(self, state: CronState, message: str) -> None:
        super().__init__(message)
        self.state = state


@contextmanager
def cron_of(session: Session) -> Iterator["Cron"]:
    if not session.database.supports_cron:
        raise CronUnavailable("unsupported", "pg_cron needs a PostgreSQL store.")
    from thoughtline.jobs.cron import opened  # It needs the postgres extra.

    with opened(cast("PostgreSQL", session.database)) as cron:
        yield cron


def finished(
    session: Session,
    name: str | None,
    status: str | None,
    since: When | None,
    until: When | None,
    limit: int,
    offset: int,
) -> list[Run]:
    session.grant.require("admin")
    check_page(limit, offset)
    every = RunFilter([*session.tasks])
    wanted = RunFilter(
        every.names if name is None else [check_choice(name, "The job", every.names)],
        _ENDS if status is None else [check_choice(status, "status", _ENDS)],
        every.since if since is None else parse_time(since, "since"),
        every.until if until is None else parse_time(until, "until"),
    )
    return [*map(public, of_both(session, wanted, offset + limit)[0][offset:])]


def of_both(session: Session, wanted: RunFilter, limit: int) -> tuple[list[Run], str | None]:
    """Return workers' and pg_cron's runs, newest first, and a notice if pg_cron's are missing."""
    with session.database.read() as connection:
        found = of_workers(connection, wanted, limit)
        handed_over = _is_handed_over(connection)
    if not session.grant.has("owner"):
        found = [*map(public, found)]
    notice = None
    if handed_over:
        try:
            with cron_of(session) as cron:
                found += cron.runs(wanted, limit)
        except CronUnavailable as error:
            notice = f"The runs of pg_cron are not shown. {error}"
    return sorted(found, key=lambda run: run.started_at, reverse=True)[:limit], notice


def of_workers(connection: Connection, wanted: RunFilter, limit: int) -> list[Run]:
    """Return the workers' runs that match `wanted`, newest first."""
    # A killed worker records no end. Its run has failed once the lease is over.
    is_lost = (job_runs.c.status == "running") & queue.is_abandoned()
    ends = {"status": "failed", "error": queue.LOST, "finished_at": jobs.c.due_at}
    end = {n: case((is_lost, v), else_=job_runs.c[n]).label(n) for n, v in ends.items()}
    own = job_runs.c["worker", "started_at", "backlog"]
    query = select(*own, *end.values(), *jobs.c["id", "name"]).join_from(job_runs, jobs)
    query = query.where(
        jobs.c.name.in_(wanted.names),
        end["status"].in_(wanted.statuses),
        job_runs.c.started_at.between(wanted.since, wanted.until),
    )
    return [
        Run(
            name=row.name,
            job_id=row.id,
            worker=row.worker,
            status=row.status,
            started_at=to_datetime(row.started_at),
            finished_at=to_datetime(row.finished_at) if row.finished_at else None,
            error=row.error,
            backlog=row.backlog,
        )
        for row in connection.execute(query.order_by(job_runs.c.key.desc()).limit(limit))
    ]


def prune_cron(session: Session) -> None:
    with session.database.read() as connection:
        if not _is_handed_over(connection):
            return
    with suppress(CronUnavailable), cron_of(session) as cron:  # `jobs` reports that.
        cron.prune()


def _is_handed_over(connection: Connection) -> bool:
    return bool(connection.execute(select(schedules).filter_by(driver="pg_cron")).first())


def public(run: Run) -> Run:
    return replace(run, error=sanitised(run.error)) if run.error else run


MAX_RUNNING = 100

_STATES: dict[str, Any] = {"builtin": "enabled", "off": "disabled", "pg_cron": "standby"}


def board(session: Session) -> JobBoard:
    session.grant.require("admin")
    tasks = session.tasks
    under_way = RunFilter([*tasks], ["running"])
    with session.database.read() as connection:
        schedules = schedule.listed(session, connection)
        duties = [_duty(connection, tasks[each.name], each) for each in schedules]
        running = of_workers(connection, under_way, MAX_RUNNING)
        counts, warnings = _counts(connection), health.warnings(session, connection)
        failing, last_success = _failing(connection, [*tasks]), _last_success(connection)
    handed_over = {each.name for each in schedules if each.driver == "pg_cron"}
    state: CronState = "available"
    try:
        with cron_of(session) as cron:
            for name, (when, is_active) in cron.jobs().items():
                last = _first(cron.runs(RunFilter([name]), 1))
                duties.append(
                    Duty(name, "pg_cron", when, _STATES["builtin" if is_active else "off"], last)
                )
                handed_over.discard(name)
            running += cron.runs(under_way, MAX_RUNNING)
    except CronUnavailable as error:
        state = error.state
    if handed_over and state in ("available", "absent"):
        warnings.append(
            f"pg_cron should schedule {', '.join(sorted(handed_over))}, but lists no such job for"
            " this role. Run `thoughtline jobs schedule` with pg_cron or builtin."
        )
    duties.sort(key=lambda duty: duty.name)
    return JobBoard(duties, running, counts, warnings, state, failing, last_success)


def _counts(connection: Connection) -> dict[str, dict[JobStatus, int]]:
    current = select(jobs.c.name, queue.job_status().label("status")).where(~queue.is_mended())
    groups = current.subquery().c
    counted = select(groups.name, groups.status, func.count()).group_by(*groups).order_by(*groups)
    counts: defaultdict[str, dict[JobStatus, int]] = defaultdict(dict)
    for name, status, count in connection.execute(counted):
        counts[name][status] = count
    return dict(counts)


def _failing(connection: Connection, names: Sequence[str]) -> list[Run]:
    last = (_first(of_workers(connection, RunFilter([name]), 1)) for name in names)
    return [run for run in last if run and run.status == "failed"]


def _last_success(connection: Connection) -> dict[str, datetime]:
    latest = select(jobs.c.name, func.max(job_runs.c.started_at)).join_from(job_runs, jobs)
    query = latest.where(job_runs.c.status == "succeeded").group_by(jobs.c.name)
    return {name: to_datetime(at) for name, at in connection.execute(query)}


def _duty(connection: Connection, task: Task, own: Schedule) -> Duty:
    minutes = task.every_seconds // 60
    when = {1: "every minute", 60: "every hour"}.get(minutes, f"every {minutes} minutes")
    when = when if task.hour is None else f"daily at {task.hour:02}:00"
    last = _first(of_workers(connection, RunFilter([own.name]), 1))
    return Duty(own.name, "builtin", when, _STATES[own.driver], last)


def _first(runs: list[Run]) -> Run | None:
    return public(runs[0]) if runs else None
