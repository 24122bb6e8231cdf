"""The interface that the SQLite and PostgreSQL stores both implement."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy import Connection, Engine, delete, exc, func, select

from thoughtline.errors import StoreError
from thoughtline.store import feed
from thoughtline.store.tables import pending_scrubs

BUSY_SECONDS = 30
BRIEF_MILLISECONDS = 50
LOCKED = "another process has kept it locked. Try again when that has finished."
REPAIR = "Run `thoughtline doctor --repair`."
ENGINE_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,  # Parameters hold users' text: keep it out of errors and logs.
    "json_serializer": lambda value: msgspec.json.encode(value).decode(),
    "json_deserializer": msgspec.json.decode,
}

is_slow_work = ContextVar("is_slow_work", default=False)


@contextmanager
def slow_work() -> Iterator[None]:
    """Exempt the transactions that this thread begins from a server's statement time-out.

    It is for work whose time grows with the store. It is also a decorator.
    """
    token = is_slow_work.set(True)
    try:
        yield
    finally:
        is_slow_work.reset(token)


@dataclass(frozen=True, slots=True)
class Fault:
    """Damage that a check has found."""

    problem: str
    repair: Callable[[], object] | None = None
    """The function that fixes it, if it is in derived data. Call it with no transaction open."""


class Database(ABC):
    """An open store. Safe across threads."""

    supports_cron = False
    """True if the database is a server on which pg_cron can be installed."""

    def __init__(self, engine: Engine, name: str) -> None:
        self.name = name
        """The path or URL, without a password."""
        self._engine = engine
        self.closed = threading.Event()
        self._scrub_lock = threading.Lock()
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def read(self) -> AbstractContextManager[Connection]:
        """A read transaction with a consistent snapshot."""

    @abstractmethod
    def write(self, project: str | None = None) -> AbstractContextManager[Connection]:
        """A durable write transaction that excludes all other writers.

        With a `project`, it may touch only that project, and other projects can write concurrently.
        Every kind of write is refused once a newer release has migrated the store.
        """

    @abstractmethod
    def write_derived(self) -> AbstractContextManager[Connection]:
        """A write transaction for rebuildable data. Its commit does not wait for the disk."""

    @abstractmethod
    def write_at_once(self) -> AbstractContextManager[Connection]:
        """A write transaction for counters. It raises `StoreError` rather than wait for writers.

        It takes no lock on the store and cannot publish to the feed.
        """

    @abstractmethod
    def last_keys(self, connection: Connection) -> dict[str, int]:
        """The last key that each table generated, even if that row has been deleted."""

    @abstractmethod
    def set_last_keys(self, connection: Connection, last_keys: Mapping[str, int]) -> None:
        """Make each of these tables generate keys above the given one."""

    @abstractmethod
    def object_names(self, connection: Connection) -> set[str]:
        """The names of the tables and indexes that exist."""

    @abstractmethod
    def analyze(self, connection: Connection) -> None:
        """Update the planner's statistics, after a whole store was loaded."""

    @abstractmethod
    def identity(self, connection: Connection) -> str:
        """An id that is the same under every path or URL of this store, but not for a copy."""

    @abstractmethod
    def check(self) -> list[str]:
        """Run the database's own integrity check, and return the problems."""

    @abstractmethod
    def warnings(self) -> list[str]:
        """Configuration problems, each with its remedy."""

    def exposures(self) -> list[Fault]:
        """The privileges on the store that other users of the database should not have."""
        return []

    @abstractmethod
    def _prepare(self) -> None:
        """Check that the database is usable, and create or migrate its schema."""

    @abstractmethod
    def _scrub(self) -> None:
        """Remove the remains of deleted rows from the database's files."""

    def _renew_statistics(self) -> None:  # noqa: B027
        """Replace the planner's samples of the tables, which may hold an erased project's names."""

    @abstractmethod
    def _explain(self, error: BaseException) -> str:
        """Describe a driver's error, and what to do about it."""

    def feed_head(self) -> int:
        """Wait for current writers, and return the feed's last key. Later keys will be higher."""
        with self.write() as connection:
            return feed.last_key(connection)

    def scrub(self) -> bool:
        """Clear erased data from the database's files if that is pending. True if it was.

        Threads take turns, so the erasures that commit during one scrub all share the next.
        """
        with self._scrub_lock:
            return self._scrub_pending()

    def _scrub_pending(self) -> bool:
        with self.read() as connection:
            pending = select(
                func.max(pending_scrubs.c.key), func.count(pending_scrubs.c.of_project)
            )
            latest, projects = connection.execute(pending).one()
        if latest is None:
            return False
        self._scrub()
        if projects:
            self._renew_statistics()
        with self.write_derived() as connection:
            connection.execute(delete(pending_scrubs).where(pending_scrubs.c.key <= latest))
        return True

    def close(self) -> None:
        self.closed.set()
        self._engine.dispose()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        if self.closed.is_set():
            raise StoreError(f"{self.name} is closed. Open it again with Memory.open().")
        try:
            with self._engine.connect() as connection:
                yield connection
        except exc.TimeoutError:
            raise StoreError(
                f"Every connection to {self.name} is busy. Try again, or raise pool_size."
            ) from None
        except (exc.DBAPIError, self._engine.dialect.loaded_dbapi.Error) as error:
            cause = getattr(error, "orig", None) or error
            raise StoreError(f"Cannot use {self.name}: {self._explain(cause)}") from error
