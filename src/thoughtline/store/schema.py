"""Migrates a store's schema to this release's, and refuses a newer one."""

import importlib
import threading
from pathlib import Path

from sqlalchemy import Connection

from thoughtline.errors import StoreError

VERSIONS = tuple(f"{number:04}" for number in range(1, 12 + 1))
"""Every revision under migrations/. Listing them avoids importing Alembic on a normal start."""
VERSION_TABLE = "thoughtline_version"
VERSION_QUERY = f"SELECT max(version_num) FROM {VERSION_TABLE}"

_TEXT_INDEX = {"sqlite": "0001_thoughts_and_journal", "postgresql": "0002_team_server"}
"""For each dialect, the migration that last defined the full-text index."""

_alembic_lock = threading.Lock()  # Alembic keeps its context in globals.


def version(connection: Connection) -> str:
    """The revision of the store's schema."""
    return str(connection.exec_driver_sql(VERSION_QUERY).scalar())


def refuse_newer(revision: str, name: str) -> None:
    """Raise `StoreError` if this release does not know the revision of the store `name`."""
    if revision not in VERSIONS:
        raise StoreError(
            f"{name} was written by a newer Thoughtline (schema {revision}; this release reads up"
            f" to {VERSIONS[-1]}). Upgrade Thoughtline to use it."
        )


def is_current(connection: Connection, name: str) -> bool:
    """Whether a store needs no migration. Raises `StoreError` if its schema is too new."""
    refuse_newer(revision := version(connection), name)
    return revision == VERSIONS[-1]


def migrate(connection: Connection) -> None:
    """Run the missing migrations inside the caller's transaction, which holds the write lock."""
    with _alembic_lock:
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        folder = Path(__file__).with_name("migrations")
        config.set_main_option("script_location", str(folder).replace("%", "%%"))
        command.upgrade(config, "head")


def create_text_index(connection: Connection) -> None:
    """Create an empty full-text index with its triggers, exactly as in a new store."""
    with _alembic_lock:
        from alembic.migration import MigrationContext
        from alembic.operations import Operations

        name = f"{__package__}.migrations.versions.{_TEXT_INDEX[connection.dialect.name]}"
        with Operations.context(MigrationContext.configure(connection)):
            importlib.import_module(name)._text_index()
