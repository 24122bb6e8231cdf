"""Builds PostgreSQL stores of many users, for us and for mem0. They stay for the next run.

A few users are stored through the real API. The others are copies of those, made in SQL, with the
same texts and vectors. The rows of different users lie interleaved, as they would after real use.

The copies have no HNSW index, which is slow to build for a million vectors. We search a project of
this size exactly, and a delete does not touch that index. mem0 gets `index_on_users` in its place.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
from sqlalchemy import Table

from benchmarks.datasets import Item
from benchmarks.postgres import run
from benchmarks.systems import System
from benchmarks.worker import Worker
from thoughtline import Memory
from thoughtline.index.postgres.pgvector import table_name
from thoughtline.memory import session_of
from thoughtline.store import tables

ORIGINALS, THOUGHTS = 20, 100
"""How many users are stored through the API, and the thoughts of each."""
MIN_LEFT = 0.95
SETTINGS: dict[str, Any] = {"threads": 1, "inference_model": "none", "run_jobs": False}

_SCOPE = "left(encode(sha256(convert_to(t.project || '-' || copy, 'UTF8')), 'hex'), 8)"
_INDEXES = """SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid)
    FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE relnamespace = current_schema()::regnamespace AND NOT indisprimary"""


def ours(server: str, items: Sequence[Item], users: int) -> str:
    """The URL of our store of that many users. It is built again once many have been erased."""
    if not _is_complete(server, "originals"):
        with _building(server, "originals") as url, Memory.open(url, **SETTINGS) as memory:
            for number, item in enumerate(items):
                memory.using(project=f"user{number // THOUGHTS}").capture(**item)
            memory.maintain()
    schema = f"users_{users}"
    if not _is_complete(server, schema) or _count_users(server, schema) < MIN_LEFT * users:
        with _building(server, schema) as url:
            _copy_ours(url, users // ORIGINALS)
    return _url(server, schema)


def _count_users(server: str, schema: str) -> int:
    with psycopg.connect(server) as connection:
        return connection.execute(f"SELECT DISTINCT project FROM {schema}.thoughts").rowcount


def _copy_ours(url: str, copies: int) -> None:
    with Memory.open(url, project="first", **SETTINGS) as memory:
        memory.capture("This makes the table of vectors.")
        vectors = table_name(session_of(memory).model or "")
    filled = [t for t in tables.metadata.sorted_tables if "project" in t.c or t is tables.passages]
    filled = [t for t in [*filled, tables.embeddings] if t is not tables.feed_cursors]
    each_copy = f"CROSS JOIN LATERAL generate_series(0, {copies - 1}) copy"
    with _bulk(url) as connection:
        execute = connection.execute
        execute(f"TRUNCATE passage_terms, {vectors}, {', '.join(t.name for t in filled)} CASCADE")
        execute("ALTER TABLE passage_terms DROP CONSTRAINT passage_terms_pkey")
        with _without_indexes(connection):
            for table in filled:
                source = f"originals.{table.name} s"
                if table is tables.passages:
                    source += " JOIN originals.thoughts t ON t.key = s.thought_key"
                names = ", ".join(table.c.keys())
                values = ", ".join(_copied(table, name, copies) for name in table.c.keys())  # noqa: SIM118
                execute(
                    f"INSERT INTO {table.name} ({names}) SELECT {values} FROM {source} {each_copy}"
                )
                if "key" in table.c:
                    sequence = f"pg_get_serial_sequence('{table.name}', 'key')"
                    execute(f"SELECT setval({sequence}, max(key)) FROM {table.name}")
            key = _key("passage_key", copies)
            execute(
                f"INSERT INTO {vectors} SELECT {key}, vector FROM originals.{vectors} {each_copy}"
            )
            execute(
                "INSERT INTO passage_terms SELECT term_number(scope, term), key, length"
                " FROM passages, unnest(string_to_array(terms, ' ')) term"
            )
        execute("ALTER TABLE passage_terms ADD PRIMARY KEY (term, passage_key) INCLUDE (length)")
        execute(f"VACUUM (ANALYZE) passage_terms, {vectors}, {', '.join(t.name for t in filled)}")


def _key(original: str, copies: int) -> str:
    return f"({original} - 1) * {copies} + copy + 1"


def _copied(table: Table, name: str, copies: int) -> str:
    """A column's value in the copy with the number `copy`. The JSON of edits stays as it is."""
    if name.endswith("key") or name == "superseded_by":
        return _key(f"s.{name}", copies)
    if table is tables.feed and name == "keys":
        keys = f"SELECT json_agg({_key('k::bigint', copies)}) FROM json_array_elements_text(keys) k"
        return f"coalesce(({keys}), '[]')"
    return {
        "project": "s.project || '-' || copy",
        "scope": _SCOPE,
        "id": "md5(s.id || copy)::uuid::text",
        "fingerprint": "md5(s.fingerprint || copy)",
    }.get(name, f"s.{name}")


def mem0(server: str, items: Sequence[Item], users: int, work: Path) -> Worker:
    """Start mem0 on a pgvector table of the same users."""
    # In `public`, since the adapter sets the connection's options.
    folder = work / "stores" / f"mem0-users-{users}"
    worker = System("mem0", "mem0", {"postgres_url": server}).start(work, folder)
    table, _ = worker.call("table")
    with _bulk(server) as connection:
        execute = connection.execute
        if execute("SELECT obj_description(to_regclass(%s))", [table]).fetchone() == ("complete",):
            return worker
        print(f"Building mem0's table of {users:,} users", file=sys.stderr, flush=True)
        for number in range(ORIGINALS):
            worker.call("load", f"user{number}", items[number * THOUGHTS : (number + 1) * THOUGHTS])
        execute(f"CREATE TEMPORARY TABLE originals AS SELECT * FROM {table}")
        execute(f"TRUNCATE {table}")
        last = users // ORIGINALS - 1
        with _without_indexes(connection, table):
            execute(
                f"""INSERT INTO {table} SELECT gen_random_uuid(), vector,
                payload || jsonb_build_object('user_id', (payload->>'user_id') || '-' || copy)
                FROM originals CROSS JOIN LATERAL generate_series(0, {last}) copy"""
            )
        execute(f"VACUUM (ANALYZE) {table}")
        execute(f"COMMENT ON TABLE {table} IS 'complete'")
    return worker


@contextmanager
def index_on_users(server: str, mem0: Worker) -> Iterator[None]:
    """Give mem0's table the index that it lacks, and that a team would add."""
    table, _ = mem0.call("table")
    index = f"CREATE INDEX IF NOT EXISTS mem0_by_user ON {table} ((payload->>'user_id'))"
    run(server, index, f"ANALYZE {table}")
    try:
        yield
    finally:
        run(server, "DROP INDEX mem0_by_user")


@contextmanager
def _bulk(url: str) -> Iterator[psycopg.Connection[Any]]:
    """A superuser's connection that fires no triggers and checks no foreign keys."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(
            "SET session_replication_role = replica; SET maintenance_work_mem = '1GB';"
            " SET max_parallel_maintenance_workers = 0; SET jit = off"
        )
        yield connection


@contextmanager
def _without_indexes(connection: psycopg.Connection[Any], prefix: str = "") -> Iterator[None]:
    """Drop the schema's secondary indexes for a load, and then build all but HNSW again."""
    indexes = [row for row in connection.execute(_INDEXES) if row[0].startswith(prefix)]
    for name, _ in indexes:
        connection.execute(f"DROP INDEX {name}")
    yield
    for _, definition in indexes:
        if "USING hnsw" not in definition:
            connection.execute(definition)


def _url(server: str, schema: str) -> str:
    return f"{server}{'&' if '?' in server else '?'}options=-csearch_path%3D{schema}"


def _is_complete(server: str, schema: str) -> bool:
    with psycopg.connect(server) as connection:
        comment = connection.execute("SELECT obj_description(to_regnamespace(%s))", [schema])
        return comment.fetchone() == ("complete",)


@contextmanager
def _building(server: str, schema: str) -> Iterator[str]:
    print(f"Building {schema}", file=sys.stderr, flush=True)
    run(server, "CREATE EXTENSION IF NOT EXISTS vector", f"DROP SCHEMA IF EXISTS {schema} CASCADE")
    run(server, f"CREATE SCHEMA {schema}")
    yield _url(server, schema)
    run(server, f"COMMENT ON SCHEMA {schema} IS 'complete'")
