"""Copies a whole store into an empty one, on either database, and checks the copy."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import closing

import msgspec
from sqlalchemy import Connection, Table, func, select

from thoughtline.errors import Conflict, InvalidInput, StoreError, shown
from thoughtline.files import OVERWRITE, replacing
from thoughtline.index.factory import open_database_index
from thoughtline.records import Copy, Progress
from thoughtline.session import Session
from thoughtline.store import tables
from thoughtline.store.database import slow_work
from thoughtline.store.factory import open_database
from thoughtline.store.prepared import inserting
from thoughtline.store.rows import AnyRow
from thoughtline.text.values import check_flag
from thoughtline.transfer.folders.state import FolderState
from thoughtline.transfer.sources import locate

PAGE = 500


def copy_to(
    session: Session, destination: str | os.PathLike[str], progress: Progress | None
) -> Copy:
    if not isinstance(destination, str | os.PathLike):
        raise InvalidInput(f"destination cannot be {shown(destination)}. Give a path or a URL.")
    copied = _copy_store(session, os.fspath(destination), progress, may_lag=False)
    FolderState(session.settings.db).copy_to(os.fspath(destination))
    return copied


def backup(session: Session, given: object, overwrite: bool, progress: Progress | None) -> Copy:
    """Write a consistent snapshot of the store, on either database, to a SQLite file."""
    path = locate(given)
    if "://" in str(given):
        raise InvalidInput("A backup is a file. Give its path, or use `copy` for a database.")
    if os.path.lexists(path) and not check_flag(overwrite, "overwrite"):
        raise Conflict(f"{path} exists. {OVERWRITE}")
    if path == locate(session.database.name) or os.path.lexists(f"{path}-wal"):
        raise Conflict(f"{path} is a store that is in use. Give another path.")
    with replacing(path) as partial:
        return Copy(str(path), _copy_store(session, str(partial), progress, may_lag=True).rows)


def _copy_store(
    session: Session, destination: str, progress: Progress | None, *, may_lag: bool
) -> Copy:
    """Copy in one transaction, so that a failure leaves the destination empty.

    Unless `may_lag`, the copy fails if the source changes meanwhile.
    """
    session.grant.require("owner")
    with session.database.read() as source:
        if not _count(source, tables.changes):
            raise Conflict(f"{session.database.name} is empty. Give the store to copy as db.")
    local = {table for each in session.registry() if each.is_local for table in each.tables}
    copied = [table for table in tables.metadata.sorted_tables if table not in local]
    trusted = session.settings.trusted_roles
    with closing(open_database(destination, 2, trusted)) as target, slow_work():
        with session.database.read() as source, target.write() as copy:
            if any(_count(copy, table) for table in copied):
                raise Conflict(
                    f"{target.name} is not empty: it has thoughts, tokens or history."
                    " Copy the store to a new database or schema."
                )
            counts = {table.name: _copy(source, copy, table, progress) for table in copied}
            last_keys = session.database.last_keys(source)
            target.set_last_keys(copy, {n: key for n, key in last_keys.items() if n in counts})
            target.analyze(copy)
            with session.database.read() as later:
                if not may_lag and _journal(later) != _journal(source):
                    raise Conflict(
                        "The store was changed meanwhile, so nothing was copied."
                        " Stop its servers and agents, and try again."
                    )
            models = source.scalars(select(tables.embeddings.c.model).distinct()).all()
        for model in models:
            open_database_index(target, session.cache, model).prepare()
        return Copy(target.name, counts)


def _copy(source: Connection, copy: Connection, table: Table, progress: Progress | None) -> int:
    total, done, written = _count(source, table), 0, 0
    for rows in _pages(source, table):
        inserting(table, keyed=True).run(copy, (row._asdict() for row in rows))
        done, written = done + len(rows), written + _checksum(rows)
        if progress:
            progress(f"Copying {table.name}", done, total)
    if sum(map(_checksum, _pages(copy, table))) != written or _count(copy, table) != total:
        raise StoreError(f"The copy of {table.name} differs from its source, so nothing was kept.")
    return total


def _pages(connection: Connection, table: Table) -> Iterator[Sequence[AnyRow]]:
    (key,) = table.primary_key
    first = query = select(table).order_by(key).limit(PAGE)
    while rows := connection.execute(query).all():
        yield rows
        query = first.where(key > getattr(rows[-1], key.name))


def _checksum(rows: Sequence[AnyRow]) -> int:
    """An order-independent checksum, because the two databases may sort text differently."""
    digests = (hashlib.sha256(msgspec.json.encode(tuple(row))).digest() for row in rows)
    return sum(map(int.from_bytes, digests))


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()


def _journal(connection: Connection) -> object:
    return connection.execute(select(func.count(), func.max(tables.edits.c.key))).one()
