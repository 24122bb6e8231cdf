"""The labels of one scope's thoughts in memory, so that a filter reads no rows."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, select

from thoughtline.store.filters import FIELDS, labels_of
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import chunks
from thoughtline.store.tables import thoughts

READ_ROWS = 5000

_KEYS = Prepared(select(thoughts.c.key).where(thoughts.c.project == bindparam("project")))
_LABELLED = Prepared(
    select(*thoughts.c["key", *FIELDS, "metadata"]).where(
        among(thoughts.c.key), thoughts.c.project + "" == bindparam("project")
    )
)


class _Pairs(NamedTuple):
    """One entry for each label of each thought."""

    keys: np.ndarray
    hashes: np.ndarray
    stale: frozenset[int] = frozenset()
    """The keys of the thoughts that have changed since the entries were read."""


class Labels:
    """They are read when a filter first needs them, so a scope that is never filtered pays nothing.

    An instance stands for one state of the scope, and threads may share it.
    """

    def __init__(self, scope: str, pairs: _Pairs | None = None) -> None:
        self._scope, self._pairs = scope, pairs

    @property
    def nbytes(self) -> int:
        return 2 * self._pairs.keys.nbytes if self._pairs else 0

    def after_change(self, keys: Iterable[int]) -> "Labels":
        """The labels of the state in which these thoughts have changed."""
        pairs = self._pairs
        if pairs is None or len(pairs.stale) > READ_ROWS:  # No filter has come for a long time.
            return Labels(self._scope)
        return Labels(self._scope, pairs._replace(stale=pairs.stale.union(keys)))

    def thoughts_with(self, connection: Connection, labels: Collection[str]) -> np.ndarray:
        """The keys of the thoughts that have all of these labels."""
        pairs = self._pairs = self._current(connection)
        found = pairs.keys[np.isin(pairs.hashes, [*map(hash, labels)])]
        keys, counts = np.unique(found, return_counts=True)
        return keys[counts == len(labels)]

    def _current(self, connection: Connection) -> _Pairs:
        if (pairs := self._pairs) is None:
            unread = [key for (key,) in _KEYS.rows(connection, project=self._scope)]
            parts = [np.zeros((2, 0), np.int64)]
        elif unread := [*pairs.stale]:
            kept = ~np.isin(pairs.keys, unread)
            parts = [np.array([pairs.keys[kept], pairs.hashes[kept]])]
        else:
            return pairs
        for some in chunks(unread, READ_ROWS):
            rows = _LABELLED.rows(connection, keys=some, project=self._scope)
            read = [(row.key, hash(label)) for row in rows for label in labels_of(row)]
            parts.append(np.array(read, np.int64).reshape(-1, 2).T)
        keys, hashes = np.concatenate(parts, axis=1)
        return _Pairs(np.ascontiguousarray(keys), np.ascontiguousarray(hashes))
