"""Delegates the schedules to pg_cron, which only queues the jobs. Workers still run them."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from typing import Any

import psycopg
from psycopg import sql

from thoughtline.derived import Task
from thoughtline.jobs.errors import sanitised
from thoughtline.jobs.status import CronUnavailable, RunFilter
from thoughtline.records import Run
from thoughtline.store.postgres import PostgreSQL
from thoughtline.text.times import to_datetime

KEPT_DAYS = 7

_ENQUEUE = """WITH present AS (SELECT (extract(epoch FROM now()) * 1000000)::bigint AS at),
noted AS (UPDATE {schema}.schedules SET last_at = present.at FROM present WHERE name = {name})
INSERT INTO {schema}.jobs (id, name, origin, status, attempts, created_at, due_at)
SELECT gen_random_uuid(), {name}, 'pg_cron', 'queued', 0, at, at FROM present
ON CONFLICT DO NOTHING"""
_OURS = "starts_with(jobname, %(prefix)s) AND job.database = %(database)s"
_JOBS = f"""SELECT jobname, schedule, active FROM cron.job WHERE {_OURS} ORDER BY jobid"""
# Read only the first line of a message: the later lines quote the SQL command.
_RUNS = f"""SELECT jobname, state, began, end_time, split_part(return_message, E'\\n', 1)
FROM cron.job_run_details JOIN cron.job USING (jobid), LATERAL (
    SELECT coalesce(start_time, now()) began,
        CASE WHEN status IN ('succeeded', 'failed') THEN status ELSE 'running' END state
) worked_out
WHERE {_OURS} AND jobname = ANY(%(names)s) AND state = ANY(%(statuses)s)
    AND began BETWEEN %(since)s AND %(until)s
ORDER BY runid DESC LIMIT %(limit)s"""
# A run that a server restart interrupted has no end time.
_PRUNE = f"""DELETE FROM cron.job_run_details
WHERE jobid IN (SELECT jobid FROM cron.job WHERE {_OURS})
    AND coalesce(start_time, end_time) < now() - make_interval(days => %(days)s)"""
_FORBIDDEN = (
    "This role may not use pg_cron. Grant it USAGE on the schema cron, and EXECUTE on"
    " cron.schedule_in_database."
)


class Cron:
    """This store's jobs and runs in pg_cron."""

    def __init__(self, connection: psycopg.Connection[Any], database: str, schema: str) -> None:
        self.connection, self.schema = connection, schema
        self.prefix = f"thoughtline-{zlib.crc32(f'{database}.{schema}'.encode()):08x}-"
        self.ours = {"prefix": self.prefix, "database": database}

    def schedule(self, tasks: dict[str, Task]) -> None:
        """Replace this store's pg_cron jobs with one for each of `tasks`."""
        run, database = self.connection.execute, self.ours["database"]
        with self.connection.transaction():
            self.prune(days=0)  # Prune first: only a run's job tells which store it belongs to.
            run(f"SELECT cron.unschedule(jobid) FROM cron.job WHERE {_OURS}", self.ours)
            for name, task in tasks.items():
                command = sql.SQL(_ENQUEUE).format(schema=sql.Identifier(self.schema), name=name)
                entry = self.prefix + name, task.cron, command.as_string(self.connection), database
                run("SELECT cron.schedule_in_database(%s, %s, %s, %s)", entry)

    def jobs(self) -> dict[str, tuple[str, bool]]:
        """Each task's schedule, and whether it is active."""
        rows = self.connection.execute(_JOBS, self.ours)
        return {name.removeprefix(self.prefix): (when, active) for name, when, active in rows}

    def prune(self, days: int = KEPT_DAYS) -> None:
        """Delete old runs, which pg_cron would keep for ever."""
        self.connection.execute(_PRUNE, self.ours | {"days": days})

    def runs(self, wanted: RunFilter, limit: int) -> list[Run]:
        """Return pg_cron's runs that match `wanted`, newest first."""
        given = {
            "names": [self.prefix + name for name in wanted.names],
            "statuses": [*wanted.statuses],
            "since": to_datetime(wanted.since),
            "until": to_datetime(wanted.until),
            "limit": limit,
        }
        return [
            Run(
                name=name.removeprefix(self.prefix),
                job_id=None,
                worker="pg_cron",
                status=status,
                started_at=started_at.astimezone(UTC),
                finished_at=finished_at and finished_at.astimezone(UTC),
                error=sanitised(message or "") if status == "failed" else None,
            )
            for name, status, started_at, finished_at, message in self.connection.execute(
                _RUNS, self.ours | given
            )
        ]


@contextmanager
def opened(database: PostgreSQL) -> Iterator[Cron]:
    """Connect to the one database of the server that has pg_cron. It may not be the store's."""
    with database.read() as own:
        name, home = own.exec_driver_sql(
            "SELECT current_database(),"
            " (SELECT setting FROM pg_settings WHERE name = 'cron.database_name')"
        ).one()
        # Only privileged roles see that setting.
        if own.exec_driver_sql("SELECT 1 FROM pg_extension WHERE extname = 'pg_cron'").first():
            home = name
    try:
        with database.dial(dbname=home or "postgres") as connection:
            yield Cron(connection, name, database.schema)
    except (psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName):
        raise CronUnavailable(
            "absent",
            "This server has no pg_cron. Preload it and run CREATE EXTENSION pg_cron, or keep the"
            " built-in schedule.",
        ) from None
    except psycopg.Error as error:
        # A refused connection has no SQLSTATE, so also check the text.
        if error.sqlstate == "42501" or "permission denied" in str(error):
            raise CronUnavailable("forbidden", _FORBIDDEN) from None
        message = f"Cannot reach pg_cron ({type(error).__name__}). Check it."
        raise CronUnavailable("unreachable", message) from error
