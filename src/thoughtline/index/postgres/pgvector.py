"""One HNSW index for each model, on a `halfvec` copy of its vectors that triggers maintain."""

import hashlib
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg import sql
from sqlalchemy import ColumnElement, Connection, TableClause, bindparam, column, table, text
from sqlalchemy.types import UserDefinedType

from thoughtline.store.database import slow_work
from thoughtline.store.postgres import PostgreSQL

MIN_VERSION = [0, 8]
"""The first version of pgvector with iterative index scans."""
MAX_INDEXED_DIMENSIONS = 4000
BUILD_MEMORY = "512MB"

_EXTENSION = "SELECT extnamespace::regnamespace::text, extversion FROM pg_extension"
_AS_HALFVEC = """ARRAY(
    SELECT (get_byte({row}.vector, n) # 128) - 128 FROM generate_series(0, {size} - 1) n
)::{schema}.halfvec"""
_FILL = f"""INSERT INTO {{table}} SELECT passage_key, {_AS_HALFVEC.replace("{row}", "e")}
    FROM embeddings e WHERE model = {{model}} AND length(vector) = {{size}}
    AND NOT EXISTS (SELECT FROM {{table}} WHERE passage_key = e.passage_key)"""
_CREATE = [
    """CREATE TABLE {table} (
        passage_key bigint PRIMARY KEY, vector {schema}.halfvec({size}) NOT NULL)""",
    "ALTER TABLE {table} ALTER vector SET STORAGE EXTERNAL, ALTER vector SET STATISTICS 0",
    _FILL,
]
_INDEX = [
    f"SET LOCAL maintenance_work_mem = '{BUILD_MEMORY}'",
    # A parallel build takes its memory from /dev/shm, of which a container has little.
    "SET LOCAL max_parallel_maintenance_workers = 0",
    "CREATE INDEX ON {table} USING hnsw (vector {schema}.halfvec_cosine_ops)",
]
# Only these statements block writes to `embeddings`. They also copy what changed during the build.
_TRIGGERS = [
    f"""CREATE OR REPLACE FUNCTION {{table}}() RETURNS trigger LANGUAGE plpgsql
    SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
    BEGIN
        IF TG_OP = 'DELETE' THEN
            DELETE FROM {{table}} WHERE passage_key = old.passage_key;
        ELSE
            INSERT INTO {{table}} VALUES (new.passage_key, {_AS_HALFVEC.replace("{row}", "new")});
        END IF;
        RETURN NULL;
    END $$""",
    """CREATE OR REPLACE TRIGGER {added} AFTER INSERT ON embeddings FOR EACH ROW
    WHEN (new.model = {model} AND length(new.vector) = {size}) EXECUTE FUNCTION {table}()""",
    """CREATE OR REPLACE TRIGGER {removed} AFTER DELETE ON embeddings FOR EACH ROW
    WHEN (old.model = {model}) EXECUTE FUNCTION {table}()""",
    _FILL,
    """DELETE FROM {table} v WHERE NOT EXISTS (
        SELECT FROM embeddings WHERE passage_key = v.passage_key AND model = {model})""",
    "ANALYZE {table}",
]


class _Untyped(UserDefinedType[str]):
    """A parameter without a cast, so that the server infers its type from the operator."""

    cache_ok = True


@dataclass(frozen=True, slots=True)
class VectorTable:
    name: str
    schema: str
    """The schema in which pgvector is installed."""

    @property
    def table(self) -> TableClause:
        return table(self.name, column("passage_key"), column("vector"))

    def distance(self, source: TableClause) -> ColumnElement[Any]:
        query = bindparam("vector", type_=_Untyped())
        return source.c.vector.op(f"OPERATOR({self.schema}.<=>)", precedence=1)(query)


def find(connection: Connection, model: str) -> VectorTable | str:
    """The model's vector table, or a message that says why there is none."""
    found = connection.exec_driver_sql(f"{_EXTENSION} WHERE extname = 'vector'").first()
    if found is None:
        return (
            "This PostgreSQL has no pgvector. Install it, run CREATE EXTENSION vector, and then"
            " `thoughtline maintain`."
        )
    if [*map(int, found[1].split(".")[:2])] < MIN_VERSION:
        return (
            f"pgvector {found[1]} is too old. Install 0.8, run ALTER EXTENSION vector UPDATE, and"
            " then `thoughtline maintain`."
        )
    query = text("SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = :n")
    if not connection.scalar(query, {"n": table_name(model)}):
        return "The vectors have no index yet. Run `thoughtline maintain`."
    return VectorTable(table_name(model), found[0])


def build(database: PostgreSQL, model: str, at_most: int | None) -> None:
    """Build the model's index if it is missing, pgvector is usable, and `at_most` allows it."""
    with slow_work(), database.read() as connection:
        if isinstance(find(connection, model), VectorTable):
            return
        query = "SELECT length(vector) FROM embeddings WHERE model = :model LIMIT :count"
        given = {"model": model, "count": (at_most or 0) + 1}
        sizes = connection.scalars(text(query), given).all()
    if not sizes or (at_most and len(sizes) > at_most):
        return
    with database.build() as connection:
        run = connection.connection.cursor().execute
        schema = _install(connection)
        if schema is None or isinstance(find(connection, model), VectorTable):
            return
        name = table_name(model)
        parts = {
            "table": sql.Identifier(name),
            "added": sql.Identifier(f"{name}_added"),
            "removed": sql.Identifier(f"{name}_removed"),
            "schema": sql.SQL(schema),
            "model": model,
            "size": sizes[0],
        }
        for statement in [*_CREATE, *_INDEX * (sizes[0] <= MAX_INDEXED_DIMENSIONS), *_TRIGGERS]:
            run(sql.SQL(statement).format(**parts))


def _install(connection: Connection) -> str | None:
    """Install pgvector if the role may. Return its schema, or None if it is absent or too old."""
    driver: Any = connection.connection.driver_connection
    try:
        with driver.transaction():
            driver.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except psycopg.Error:
        if driver.broken:
            raise
    found = driver.execute(f"{_EXTENSION} WHERE extname = 'vector'").fetchone()
    return found[0] if found and [*map(int, found[1].split(".")[:2])] >= MIN_VERSION else None


def table_name(model: str) -> str:
    return f"vectors_{hashlib.sha256(model.encode()).hexdigest()[:12]}"
