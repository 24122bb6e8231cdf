"""Stores as earlier schemas wrote them, on either database."""

import gzip
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, NullPool, create_engine

from benchmarks.postgres import temporary_store
from thoughtline.store import schema

SAMPLES = Path(__file__).parents[2] / "tests/stores"


def versions(postgres: str | None) -> list[str | None]:
    """None is a store that is yet to be created. PostgreSQL's schema begins with the second."""
    return [None, *schema.VERSIONS[1 if postgres else 0 : -1]]


def sample(version: str | None, path: Path) -> Path:
    if version:
        path.write_bytes(gzip.decompress((SAMPLES / f"{version}.db.gz").read_bytes()))
    return path


@contextmanager
def old_store(version: str | None, folder: Path, postgres: str | None) -> Iterator[str]:
    path = sample(version, folder / "memory.db")
    if postgres is None:
        yield str(path)
        return
    with temporary_store(postgres, folder / "nothing") as url:
        if version:
            engine = create_engine(url.replace(":", "+psycopg:", 1), poolclass=NullPool)
            with engine.begin() as connection, closing(sqlite3.connect(path)) as source:
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", "thoughtline.store:migrations")
                command.upgrade(config, version)
                (tables := MetaData()).reflect(connection)  # also those that were dropped later
                _copy(source, tables, connection.connection.cursor())
        yield url


def _copy(source: sqlite3.Connection, tables: MetaData, cursor: Any) -> None:
    present = {name for (name,) in source.execute("SELECT name FROM sqlite_master")}
    present -= {schema.VERSION_TABLE, "passage_terms"}
    for table in (table.name for table in tables.sorted_tables if table.name in present):
        rows = source.execute(f"SELECT * FROM {table}")
        names = ", ".join(f'"{column[0]}"' for column in rows.description)
        with cursor.copy(f"COPY {table} ({names}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    for table, key in source.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
        cursor.execute("SELECT setval(pg_get_serial_sequence(%s, 'key'), %s)", [table, key])
