"""Hands the schedules to pg_cron. Its SQL only queues the jobs, and workers still do them."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import sql

from thoughtline.errors import StoreError
from thoughtline.records import JobStatus, Run
from thoughtline.store.postgres import PostgreSQL
from thoughtline.workers.tasks import Task

_ENQUEUE = """WITH present AS (SELECT (extract(epoch FROM now()) * 1000000)::bigint AS at),
noted AS (UPDATE {schema}.schedules SET last_at = present.at FROM present WHERE name = {name})
INSERT INTO {schema}.jobs (id, name, origin, status, attempts, created_at, due_at)
SELECT gen_random_uuid(), {name}, 'pg_cron', 'queued', 0, at, at FROM present
ON CONFLICT DO NOTHING"""
_OURS = "starts_with(jobname, %(prefix)s) AND job.database = %(database)s"
# Not the command, and of a message only the first line, after which the server quotes the command.
_RUNS = f"""SELECT jobname, status, coalesce(start_time, now()), end_time,
    split_part(return_message, E'\\n', 1)
FROM cron.job_run_details JOIN cron.job USING (jobid) WHERE {_OURS}
ORDER BY runid DESC LIMIT %(limit)s"""
_STATUS: dict[str, JobStatus] = {"succeeded": "succeeded", "failed": "failed"}


def schedule(database: PostgreSQL, tasks: dict[str, Task]) -> None:
    """These tasks take the place of whatever this store had in pg_cron."""
    with _cron(database) as (connection, ours), connection.transaction():
        connection.execute(f"SELECT cron.unschedule(jobid) FROM cron.job WHERE {_OURS}", ours)
        for name, task in tasks.items():
            command = sql.SQL(_ENQUEUE).format(schema=sql.Identifier(database.schema), name=name)
            connection.execute(
                "SELECT cron.schedule_in_database(%s, %s, %s, %s)",
                [ours["prefix"] + name, task.cron, command.as_string(connection), ours["database"]],
            )


def runs(database: PostgreSQL, limit: int) -> list[Run]:
    with _cron(database) as (connection, ours):
        rows = connection.execute(_RUNS, ours | {"limit": limit}).fetchall()
    return [
        Run(
            name=name.removeprefix(ours["prefix"]),
            job_id=None,
            worker="pg_cron",
            status=_STATUS.get(status, "running"),
            started_at=started_at,
            finished_at=finished_at,
            error=re.sub(r"([\"']).*\1", "…", message or "")[:300] if status == "failed" else None,
        )
        for name, status, started_at, finished_at, message in rows
    ]


@contextmanager
def _cron(database: PostgreSQL) -> Iterator[tuple[psycopg.Connection[Any], dict[str, Any]]]:
    """A server has pg_cron in one database, which need not be the store's."""
    with database.read() as own:
        name, home = own.exec_driver_sql(
            "SELECT current_database(),"
            " (SELECT setting FROM pg_settings WHERE name = 'cron.database_name')"
        ).one()
        # Only privileged roles see that setting.
        if own.exec_driver_sql("SELECT 1 FROM pg_extension WHERE extname = 'pg_cron'").first():
            home = name
    prefix = f"thoughtline-{zlib.crc32(f'{name}.{database.schema}'.encode()):08x}-"
    try:
        with database.dial(dbname=home or "postgres") as connection:
            connection.execute("SET TIME ZONE 'UTC'")
            yield connection, {"prefix": prefix, "database": name}
    except psycopg.errors.InsufficientPrivilege:
        raise StoreError(
            "This role may not use pg_cron. Grant it USAGE on the schema cron, and EXECUTE on"
            " cron.schedule_in_database."
        ) from None
    except (psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName):
        raise StoreError(
            "This server has no pg_cron. Preload it and run CREATE EXTENSION pg_cron, or keep the"
            " built-in schedule."
        ) from None
    except psycopg.Error as error:
        raise StoreError(f"Cannot reach pg_cron ({type(error).__name__}). Check it.") from error
