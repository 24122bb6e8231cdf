"""A large scope's index as a file beside the store, which a new process reads in place of the rows.

The file is derived data. One that is damaged, or is from another store or release, is ignored and
written again. `SQLite.scrub` deletes all of them after an erasure.

It has a line of JSON, the bytes of each array, and a checksum. It is read and not mapped: that
costs little more, since a search scans every vector, and a mapped file cannot be safely deleted.
"""

import hashlib
import os
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec
import numpy as np
from sqlalchemy import Connection, bindparam, func, select

from thoughtline.store import feed, schema, tables
from thoughtline.store.prepared import Prepared
from thoughtline.store.sqlite import SQLite
from thoughtline.store.tables import changes

LAYOUT = 1
"""Raise it when the arrays of `ScopeIndex` change."""

_LAST_CHANGE = Prepared(select(func.max(changes.c.key)))
_CHANGE = Prepared(select(changes.c.id).filter_by(key=bindparam("key")))
_ENTRY = Prepared(select(tables.feed).filter_by(key=bindparam("key")))


class Contents(msgspec.Struct):
    """What a file holds besides the arrays."""

    state: tuple[int, int, int]
    first_key: int
    rows: int
    width: int
    threads: list[str]
    authors: list[str]


class _Header(msgspec.Struct):
    contents: Contents
    change: int
    lineage: str


class IndexFile:
    def __init__(self, database: SQLite, scope: str, model: str | None) -> None:
        self._database, self._scope = database, scope
        name = hashlib.sha256(ascii((scope, model)).encode()).hexdigest()[:32]
        self.path = database.index_folder / f"{name}.index"
        self.is_unwritable = False

    def read(
        self, connection: Connection, arrays_for: Callable[[Contents], Sequence[np.ndarray]]
    ) -> Contents | None:
        """Fill the arrays that `arrays_for` allocates. None if the file cannot be used."""
        with suppress(OSError, ValueError), self.path.open("rb") as file:
            line = file.readline()
            if file.read(4) != zlib.crc32(line).to_bytes(4):
                return None
            header = msgspec.json.decode(line, type=_Header)
            if header.lineage != _lineage(connection, header.change, header.contents):
                return None
            for array in map(_bytes_of, arrays_for(header.contents)):
                if file.readinto(array.data) != len(array) or file.read(8) != _checksum(array):
                    return None
            return header.contents
        return None

    def write(
        self, connection: Connection, contents: Contents, arrays: Sequence[np.ndarray]
    ) -> bool:
        """Replace the file. False if the scope has changed since `connection` began to read."""
        change = _LAST_CHANGE.rows(connection)[0][0] or 0
        header = _Header(contents, change, _lineage(connection, change, contents))
        line = msgspec.json.encode(header) + b"\n"
        partial = self.path.with_suffix(f".{os.urandom(4).hex()}.partial")
        try:
            self.path.parent.mkdir(0o700, exist_ok=True)
            for abandoned in self.path.parent.glob(f"{self.path.stem}.*.partial"):
                abandoned.unlink(missing_ok=True)
            with partial.open("xb") as file:
                # An erasure that commits after this check deletes the partial file.
                with self._database.read() as latest:
                    head = feed.head(latest, self._scope)
                if not 0 < head <= contents.state[0]:
                    return False
                file.write(line + zlib.crc32(line).to_bytes(4))
                for array in map(_bytes_of, arrays):
                    file.writelines([array.data, _checksum(array)])
            partial.replace(self.path)
        except FileNotFoundError:  # An erasure or another writer has deleted it.
            return False
        except OSError:  # The search works without the file.
            self.is_unwritable = True
            return False
        finally:
            with suppress(OSError):
                partial.unlink()
        return True


def _lineage(connection: Connection, change: int, contents: Contents) -> str:
    """Differs in a store that was restored from a backup, and has used the same keys again."""
    ids = [id for (id,) in _CHANGE.rows(connection, key=change)]
    entries = [tuple(row) for row in _ENTRY.rows(connection, key=contents.state[0])]
    return hashlib.sha256(ascii((LAYOUT, schema.VERSIONS[-1], ids, entries)).encode()).hexdigest()


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _checksum(data: np.ndarray) -> bytes:
    """A sum of 64-bit words. It finds accidental damage, and is ten times as fast as a CRC."""
    whole = len(data) // 8 * 8
    total = int(data[:whole].view(np.uint64).sum()) + int.from_bytes(data[whole:].tobytes()) + 1
    return (total % 2**64).to_bytes(8)
