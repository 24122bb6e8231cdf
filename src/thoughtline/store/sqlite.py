"""The embedded store: one SQLite file that many processes share."""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, QueuePool, create_engine, exc

from thoughtline.errors import StoreError
from thoughtline.store import feed, schema
from thoughtline.store.database import (
    BRIEF_MILLISECONDS,
    BUSY_SECONDS,
    ENGINE_OPTIONS,
    LOCKED,
    REPAIR,
    Database,
)
from thoughtline.store.filters import metadata_contains

APPLICATION_ID = int.from_bytes(b"ThLn")
CACHE_KILOBYTES = 16_000

_ADVICE = {
    sqlite3.SQLITE_BUSY: LOCKED,
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Check that it and its folder are writable.",
    sqlite3.SQLITE_READONLY: "it, its folder or its -wal and -shm files are read-only. Fix that.",
    sqlite3.SQLITE_FULL: "the disk is full. Free some space and try again.",
    sqlite3.SQLITE_IOERR: "the disk refused to read or write. Check its free space and any quota.",
    sqlite3.SQLITE_CORRUPT: "the file is damaged. Restore it from a backup.",
    sqlite3.SQLITE_NOTADB: "it is not a Thoughtline store. Choose another path.",
}
_MISSING = re.compile("no such table|vtable constructor|fts5")


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        self._path = path
        self.index_folder = Path(f"{path.resolve()}-index")
        """Holds the files of `index/sqlite/index_file.py`."""
        # Threads wait on this lock, which wakes them at once. SQLite's busy handler would poll.
        self._write_lock = threading.Lock()
        engine = create_engine(
            "sqlite://",
            creator=self._open,
            poolclass=QueuePool,
            max_overflow=-1,
            pool_use_lifo=True,
            **ENGINE_OPTIONS,
        )
        super().__init__(engine, str(path))

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._connect() as connection:
            _run(connection, "BEGIN")
            yield connection

    def write(self, project: str | None = None) -> AbstractContextManager[Connection]:
        return self._write("FULL")

    def write_derived(self) -> AbstractContextManager[Connection]:
        return self._write("NORMAL")

    @contextmanager
    def write_at_once(self) -> Iterator[Connection]:
        with self._connect() as connection:
            _run(connection, f"PRAGMA busy_timeout = {BRIEF_MILLISECONDS}")
            try:
                self._begin_write(connection, "NORMAL")
            finally:
                _run(connection, f"PRAGMA busy_timeout = {int(BUSY_SECONDS * 1000)}")
            yield connection
            connection.connection.commit()

    def last_keys(self, connection: Connection) -> dict[str, int]:
        return dict(connection.exec_driver_sql("SELECT name, seq FROM sqlite_sequence").all())

    def set_last_keys(self, connection: Connection, last_keys: Mapping[str, int]) -> None:
        for name, key in last_keys.items():
            connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (name,))
            connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (name, key))

    def object_names(self, connection: Connection) -> set[str]:
        return {*connection.exec_driver_sql("SELECT name FROM sqlite_master").scalars()}

    def analyze(self, connection: Connection) -> None:
        """Do nothing: the SQLite queries are written to need no planner statistics."""

    def identity(self, connection: Connection) -> str:
        return str(self._path.stat().st_ino)

    def check(self) -> list[str]:
        with self.read() as connection:
            found = connection.exec_driver_sql("PRAGMA integrity_check(5)").scalars()
            # The text index has a check of its own, and can be rebuilt.
            return [line for line in found if line != "ok" and "passage_terms" not in line]

    def remove_index_files(self) -> None:
        try:
            for pattern in ("*.partial", "*.index"):  # In this order, none escapes by a rename.
                for file in self.index_folder.glob(pattern):
                    file.unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"Cannot delete {error.filename}: {error.strerror}.") from None

    def warnings(self) -> list[str]:
        if os.name == "posix" and self._path.stat().st_mode & 0o077:
            return [f"Other users can open {self.name}. Run chmod 600 on it."]
        return []

    @contextmanager
    def _write(self, synchronous: str, *, is_migration: bool = False) -> Iterator[Connection]:
        with self._writer_lock(), self._connect() as connection:
            self._begin_write(connection, synchronous, is_migration=is_migration)
            with feed.collecting(connection) as outbox:
                yield connection
                outbox.send(connection)
            connection.connection.commit()

    def _begin_write(
        self, connection: Connection, synchronous: str, *, is_migration: bool = False
    ) -> None:
        _run(connection, f"PRAGMA synchronous = {synchronous}")
        _run(connection, "BEGIN IMMEDIATE")
        if not is_migration:
            schema.refuse_newer(_run(connection, schema.VERSION_QUERY).fetchall()[0][0], self.name)

    @contextmanager
    def _writer_lock(self) -> Iterator[None]:
        """Hold this process's write lock. It times out, or queued threads' waits would add up."""
        if not self._write_lock.acquire(timeout=BUSY_SECONDS):
            raise StoreError(f"Cannot use {self.name}: {LOCKED}")
        try:
            yield
        finally:
            self._write_lock.release()

    def _scrub(self) -> None:
        """Clear deleted text from the full-text index, unused page space and write-ahead log."""
        self.remove_index_files()
        with self._writer_lock(), self._connect() as connection:
            run = connection.exec_driver_sql
            run("PRAGMA synchronous = FULL")
            run("INSERT INTO passage_terms(passage_terms) VALUES ('optimize')")
            run("VACUUM")
            deadline = time.monotonic() + BUSY_SECONDS
            while run("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                if time.monotonic() > deadline:
                    raise StoreError(f"Another process is in the middle of reading {self.name}.")
                time.sleep(0.02)

    def _explain(self, error: BaseException) -> str:
        code = getattr(error, "sqlite_errorcode", 0)
        if code == sqlite3.SQLITE_CORRUPT_VTAB or _MISSING.search(str(error)):
            return f"part of it is missing or damaged ({error}). {REPAIR}"
        return _ADVICE.get(code & 0xFF, f"{error}.")

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA foreign_keys = ON")
        connection.create_function("metadata_contains", 2, metadata_contains, deterministic=True)
        with suppress(sqlite3.DatabaseError):  # What is wrong with the file is reported later.
            connection.execute(f"PRAGMA cache_size = -{CACHE_KILOBYTES}")
        return connection

    def _prepare(self) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                self._path.touch(mode=0o600, exist_ok=False)
        except OSError as error:
            raise StoreError(
                f"Cannot create {self.name}: {error.strerror}. Choose a folder that is writable."
            ) from None
        with self.read() as connection:
            current = self._is_current(connection)
        if not current:
            with self._write("FULL", is_migration=True) as connection:
                if not self._is_current(connection):  # Another process may have migrated it.
                    with suppress(PermissionError):  # a file that another user made for us
                        self._path.chmod(0o600)
                    connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
                    schema.migrate(connection)
        self._use_write_ahead_log()

    def _is_current(self, connection: Connection) -> bool:
        application = connection.exec_driver_sql("PRAGMA application_id").scalar()
        if application == APPLICATION_ID:
            return schema.is_current(connection, self.name)
        if application or connection.exec_driver_sql("SELECT 1 FROM sqlite_master").first():
            raise StoreError(
                f"{self.name} is another program's database, not a Thoughtline store."
                " Choose another path."
            )
        return False

    def _use_write_ahead_log(self) -> None:
        """Switch to WAL mode, with retries: the busy timeout does not apply to this switch."""
        deadline = time.monotonic() + BUSY_SECONDS
        with self._connect() as connection:
            while True:
                try:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()
                    return
                except exc.OperationalError as error:
                    if "locked" not in str(error.orig) or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)


def _run(connection: Connection, statement: str) -> Any:
    """Execute directly on the driver, for speed. The pool rolls back any open transaction."""
    return connection.connection.cursor().execute(statement)
