"""The shared store: PostgreSQL, in the first schema of the connection's search path."""

import re
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine, text

from thoughtline.errors import InvalidInput, StoreError
from thoughtline.store import feed, pooler, privileges, schema
from thoughtline.store.database import (
    BRIEF_MILLISECONDS,
    BUSY_SECONDS,
    ENGINE_OPTIONS,
    LOCKED,
    REPAIR,
    Database,
    Fault,
    is_slow_work,
    slow_work,
)
from thoughtline.store.tables import metadata

MIN_VERSION = 14

# Defaults that the URL can override. They make a lost server fail fast instead of hanging.
_CONNECTION = {
    "connect_timeout": 5,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
    "fallback_application_name": "thoughtline",
}
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off"
# The idle timeout disconnects a frozen process, which releases its locks.
_WRITE = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{BUSY_SECONDS}s';"
    " SET LOCAL idle_in_transaction_session_timeout = '5min'; SET LOCAL jit = off"
)
_AT_ONCE = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {10 * BRIEF_MILLISECONDS};"
    " SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL synchronous_commit = off"
)
# A migration or an index build may have to wait for another server's.
_BRIEF_CHANGE = "BEGIN; SET LOCAL lock_timeout = '1s'"
# ANALYZE keeps an empty table's old sample. Giving a column its own type again drops that.
_RESET_SAMPLES = """SELECT relname, format('ALTER TABLE %s ALTER %I TYPE %s COLLATE %s',
        attrelid::regclass, a.attname, format_type(atttypid, atttypmod), attcollation::regcollation)
    FROM pg_stats s
    JOIN pg_class c ON relname = tablename AND relnamespace = quote_ident(schemaname)::regnamespace
    JOIN pg_attribute a ON attrelid = c.oid AND a.attname = s.attname
    WHERE schemaname = current_schema() AND relkind = 'r' AND reltuples = 0 AND attcollation <> 0"""
_BUILD = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = 0;"
    " SET LOCAL idle_in_transaction_session_timeout = '5min'"
)
_ADVICE = {
    "57014": "a statement was cancelled, probably by statement_timeout. Raise it for this role.",
    "55P03": LOCKED,
    "53100": "its disk is full. Free some space and try again.",
    "25006": "it is a read-only replica. Give the primary's URL.",
}
_IN_DOUBT = "It went away during a commit, so the write may have been stored. `history` tells."
_MISSING = "42P01", "42883"
"""The SQLSTATEs for an undefined table and an undefined function."""


class PostgreSQL(Database):
    """Writers are serialised by advisory locks.

    A write within one project holds the store's lock shared and the project's lock exclusively, so
    projects do not block each other. Any other write holds the store's lock exclusively. A third
    lock, on a project's feed, is held from inserting entries until the commit, so that they commit
    in key order.

    Every lock and setting ends with its transaction, so that a pooler may stand in between.
    """

    supports_cron = True

    def __init__(
        self, url: str, pool_size: int, trusted_roles: Collection[str] = (), create: bool = True
    ) -> None:
        self._trusted_roles, self._may_create = trusted_roles, create
        self._options = _CONNECTION | _parse(url) | {"client_encoding": "utf8"}
        engine = create_engine(
            "postgresql+psycopg://",
            creator=self.dial,
            isolation_level="AUTOCOMMIT",  # Transactions are begun here, with their settings.
            pool_size=pool_size,
            max_overflow=0,
            pool_timeout=BUSY_SECONDS,
            pool_use_lifo=True,
            use_native_hstore=False,
            **ENGINE_OPTIONS,
        )
        super().__init__(engine, _name(self._options))

    def dial(self, **overrides: str) -> psycopg.Connection[Any]:
        """Open a connection outside the pool. The caller must close it."""
        return pooler.connect(self._options | overrides)

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction(_READ)

    def write(self, project: str | None = None) -> AbstractContextManager[Connection]:
        if project is None:
            return self._write(f"SELECT {self._lock(0)}", is_alone=True)
        own = self._lock(_number(project) | 1)
        return self._write(f"SELECT {self._lock(0, '_shared')}; SELECT {own}")

    def write_derived(self) -> AbstractContextManager[Connection]:
        return self._write(f"SET LOCAL synchronous_commit = off; SELECT {self._lock(0, '_shared')}")

    def write_at_once(self) -> AbstractContextManager[Connection]:
        return self._transaction(_AT_ONCE, checks_schema=True)

    def build(self) -> AbstractContextManager[Connection]:
        """A long transaction for building an index. It blocks other builds, but no writers."""
        return self._schema_change(2, checks_schema=True)

    def last_keys(self, connection: Connection) -> dict[str, int]:
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, 'key')::regclass)"
        keyed = (name for name, table in metadata.tables.items() if "key" in table.c)
        return {name: connection.scalar(text(query), {"table": name}) or 0 for name in keyed}

    def set_last_keys(self, connection: Connection, last_keys: Mapping[str, int]) -> None:
        query = text("SELECT setval(pg_get_serial_sequence(:table, 'key'), :key)")
        for name, key in last_keys.items():
            if key:
                connection.execute(query, {"table": name, "key": key})

    def object_names(self, connection: Connection) -> set[str]:
        here = "relnamespace = to_regnamespace(quote_ident(current_schema()))"
        return {*connection.exec_driver_sql(f"SELECT relname FROM pg_class WHERE {here}").scalars()}

    def analyze(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"ANALYZE passage_terms, {', '.join(metadata.tables)}")

    def identity(self, connection: Connection) -> str:
        """Use OIDs, which a standby shares with its primary but a restored dump does not."""
        query = (
            "SELECT oid, 'changes'::regclass::oid FROM pg_database"
            " WHERE datname = current_database()"
        )
        return "{}.{}".format(*connection.exec_driver_sql(query).one())

    def check(self) -> list[str]:
        return []

    def warnings(self) -> list[str]:
        with self.read() as connection:
            show = connection.exec_driver_sql
            unsafe = [
                n for n in ("fsync", "synchronous_commit") if show(f"SHOW {n}").scalar() == "off"
            ]
            wide = privileges.wide_roles(connection, self._trusted_roles)
        return [
            *(f"The server's {name} is off, so a crash can lose changes." for name in unsafe),
            *(
                f"The role {role} reaches every table as a member of {group}. End that"
                " membership, or list the role in trusted_roles."
                for role, group in wide
            ),
        ]

    def exposures(self) -> list[Fault]:
        with self.read() as connection:
            grants = privileges.untrusted_grants(connection, self._trusted_roles)
        return [
            Fault(privileges.describe(role, tables), partial(self._revoke, role, [*tables]))
            for role, tables in grants.items()
        ]

    def _revoke(self, role: str, tables: Collection[str]) -> None:
        with self.write() as connection:
            privileges.revoke(connection, role, tables)

    def _scrub(self) -> None:
        """Only free the space. Rewriting the tables would block every server for minutes."""
        names = "thoughts thought_topics sightings passages edits changes reviews filed_topics"
        self._vacuum("SKIP_LOCKED", names.split())

    def _renew_statistics(self) -> None:
        query = "SELECT DISTINCT tablename FROM pg_stats WHERE schemaname = current_schema()"
        with self.read() as connection:
            sampled = {*connection.exec_driver_sql(query).scalars()} & metadata.tables.keys()
        if sampled:
            self._vacuum("ANALYZE", sorted(sampled))
        with self.read() as connection:
            resets = _run(connection, _RESET_SAMPLES).fetchall()
        for reset in (statement for table, statement in resets if table in sampled):
            with suppress(StoreError), self._transaction(_BRIEF_CHANGE) as connection:
                _run(connection, reset)

    def _vacuum(self, options: str, names: list[str]) -> None:
        # VACUUM runs outside a transaction, where a pooler keeps no search path or other setting.
        # So a time-out cannot be lifted, and leaves the rest to autovacuum.
        tables = sql.SQL(", ").join(sql.Identifier(self.schema, name) for name in names)
        with self._connect() as connection, suppress(psycopg.errors.QueryCanceled):
            _run(connection, f"VACUUM ({options}) {tables.as_string()}")

    def _explain(self, error: BaseException) -> str:
        state = getattr(error, "sqlstate", None) or ""
        # The lines after the first may quote a row.
        first = " ".join(str(error).partition("\n")[0].split()).rstrip(".")
        if state in _ADVICE:
            return _ADVICE[state]
        if state in _MISSING:
            return f"part of it is missing ({first}). {REPAIR}"
        if isinstance(error, psycopg.OperationalError) and state[:2] in ("", "08", "57"):
            return f"{first}. Check the URL, and that the server is up."
        return f"{first}."

    def _lock(self, number: int, mode: str = "") -> str:
        return f"pg_advisory_xact_lock{mode}({_number(self.schema)}, {number})"

    @contextmanager
    def _write(self, locking: str, *, is_alone: bool = False) -> Iterator[Connection]:
        with (
            self._transaction(f"{_WRITE}; {locking}", checks_schema=True) as connection,
            feed.collecting(connection) as outbox,
        ):
            yield connection
            if not is_alone and (projects := outbox.projects()):
                # Lock in sorted order, to avoid deadlocks.
                locks = sorted({(_number(project) | 4) & ~1 for project in projects})
                _run(connection, "; ".join(f"SELECT {self._lock(each)}" for each in locks))
            outbox.send(connection)

    @contextmanager
    def _schema_change(self, lock: int, *, checks_schema: bool) -> Iterator[Connection]:
        begin = f"{_BUILD}; SELECT {self._lock(lock)}"
        with (
            slow_work(),
            self._transaction(begin, checks_schema=checks_schema) as connection,
            privileges.without_default_grants(connection, self._trusted_roles),
        ):
            yield connection

    @contextmanager
    def _transaction(self, begin: str, *, checks_schema: bool = False) -> Iterator[Connection]:
        with self._connect() as connection:
            is_committing = False
            try:
                if checks_schema:  # After the locks, which wait for a migration to commit.
                    results = _begin(connection, f"{begin}; {schema.VERSION_QUERY}")
                    while results.nextset():
                        pass
                    schema.refuse_newer(results.fetchone()[0], self.name)
                else:
                    _begin(connection, begin)
                yield connection
                # Commit reads too: a rollback makes psycopg drop its prepared statements.
                is_committing = True
                connection.connection.commit()
            except psycopg.Error as error:
                if connection.connection.broken:
                    connection.invalidate()
                    if is_committing and begin != _READ:
                        raise StoreError(
                            f"Cannot use {self.name}: {self._explain(error)} {_IN_DOUBT}"
                        ) from error
                raise

    def _prepare(self) -> None:
        with slow_work(), self.read() as connection:
            self.schema, encoding, version = connection.exec_driver_sql(
                "SELECT current_schema(), current_setting('server_encoding'),"
                " current_setting('server_version_num')::int / 10000"
            ).one()
            if version < MIN_VERSION:
                raise StoreError(
                    f"{self.name} is PostgreSQL {version}. Use {MIN_VERSION} or later."
                )
            if encoding != "UTF8":
                raise StoreError(f"{self.name} is in {encoding}. Create it with ENCODING 'UTF8'.")
            if self.schema is None:
                raise StoreError(f"No schema of the search path exists in {self.name}. Create it.")
            if self._is_current(connection):
                return
            if not self._may_create and schema.VERSION_TABLE not in self.object_names(connection):
                raise StoreError(
                    f"There is no store in {self.name}. Check the URL. `capture` starts a new one."
                )
        with self._schema_change(0, checks_schema=False) as connection:
            if not self._is_current(connection):  # Another server may have migrated it.
                schema.migrate(connection)

    def _is_current(self, connection: Connection) -> bool:
        query = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        present = set(connection.exec_driver_sql(query).scalars())
        if schema.VERSION_TABLE in present:
            return schema.is_current(connection, self.name)
        if taken := present & metadata.tables.keys():
            raise StoreError(
                f"{self.name} has another program's table {min(taken)}. Choose another database,"
                " or a schema with ?options=-csearch_path%3DNAME."
            )
        return False


def _begin(connection: Connection, statements: str) -> Any:
    try:
        return _run(connection, _with_settings(connection, statements))
    except psycopg.Error:
        if not connection.connection.broken:
            raise
        # The server has restarted since this connection was last used.
        connection.invalidate()
        return _run(connection, _with_settings(connection, statements))


def _with_settings(connection: Connection, statements: str) -> str:
    """Insert, right after BEGIN, the settings that a pooler lost and those for slow work."""
    driver: Any = connection.connection.driver_connection
    settings = driver.local_settings
    if is_slow_work.get():
        settings += "SET LOCAL statement_timeout = 0; "
        if driver.info.server_version >= 170_000:
            settings += "SET LOCAL transaction_timeout = 0; "
    return statements.replace("; ", f"; {settings}", 1) if settings else statements


def _run(connection: Connection, statements: str) -> Any:
    return connection.connection.cursor().execute(statements, prepare=False)  # type: ignore[call-arg]


def _number(name: str) -> int:
    return zlib.crc32(name.encode()) >> 1


def _parse(url: str) -> dict[str, Any]:
    try:
        options = conninfo_to_dict(re.sub(r"^[^:]+", "postgresql", url))
    except (psycopg.Error, ValueError):  # Its message would repeat the password.
        options = None
    # With a bare @ or / in it, part of the password is taken for the host, port or database.
    if (
        options is None
        or "@" in f"{options.get('host')}{options.get('dbname')}"
        or not re.fullmatch(r"[\d,]*", str(options.get("port", "")))
    ):
        raise InvalidInput(
            "The PostgreSQL URL cannot be read. Write it like postgresql://user:password@host/name,"
            " with special characters percent-encoded."
        )
    return dict(options)


def _name(options: Mapping[str, Any]) -> str:
    user = f"{options['user']}@" if "user" in options else ""
    port = f":{options['port']}" if "port" in options else ""
    return f"postgresql://{user}{options.get('host', '')}{port}/{options.get('dbname', '')}"
