"""A store on PostgreSQL that lasts for one run."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from thoughtline import Memory


@contextmanager
def temporary_store(server: str, source: Path) -> Iterator[str]:
    """The URL of a new schema. It starts as a copy of `source`, if that exists."""
    schema = f"benchmark_{uuid.uuid4().hex}"
    url = f"{server}{'&' if '?' in server else '?'}options=-csearch_path%3D{schema}"
    run(server, "CREATE EXTENSION IF NOT EXISTS vector", f"CREATE SCHEMA {schema}")
    try:
        if source.exists():
            with Memory.open(source, embedding_model="none") as memory:
                memory.copy_to(url)
            run(url, "VACUUM")  # as autovacuum would, within a minute
        yield url
    finally:
        run(server, f"DROP SCHEMA {schema} CASCADE")


@contextmanager
def temporary_database(server: str, original: str | None = None) -> Iterator[str]:
    """The URL of a new database. It starts as a copy of the one at `original`, which is unused."""
    name = f"benchmark_{uuid.uuid4().hex}"
    template = urlsplit(original).path[1:] if original else "template1"
    run(server, f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
    try:
        yield urlsplit(server)._replace(path=name).geturl()
    finally:
        run(server, f"DROP DATABASE {name} WITH (FORCE)")


def run(url: str, *statements: str) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)
