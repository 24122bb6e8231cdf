"""The passages and vectors of one scope in memory, kept up to date from the change feed."""

import copy
import math
import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np
from sqlalchemy import Connection, bindparam, func, select

from thoughtline.index.encoding import NAME_BYTES, NONE, Dictionary
from thoughtline.index.pool import PASSAGES, TYPES, Passages, to_passages
from thoughtline.index.resident.labels import Labels
from thoughtline.index.sqlite.index_file import Contents, IndexFile
from thoughtline.store import feed, tables
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import AnySelect
from thoughtline.store.tables import embeddings, passages, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.times import NEVER

READ_ROWS = 4096
RELOAD_AFTER = 5000
"""Reload the whole index if more thoughts changed than this, and than a quarter of all."""
SAVE_FROM = 2000
"""A scope with fewer passages is read from the store about as fast as from a file."""
SAVE_AFTER = 200
"""Write the file again once more thoughts have changed than this, and than a hundredth of all."""
EMPTY_BYTES = 8000
"""The estimated size in bytes of an index that has no rows."""
LIST_BYTES, LIST_BYTES_PER_ROW = 500_000, 48
"""The memory limit of `RowLists`. It needs its own, as the cache cannot evict part of an index."""

_VECTORS = select(*embeddings.c["passage_key", "scale", "vector"]).join_from(embeddings, passages)
# The feed also names thoughts that have moved to another project.
_OWN = among(thoughts.c.key), thoughts.c.project + "" == bindparam("project")
_PASSAGES_OF = Prepared(PASSAGES.add_columns(passages.c.terms).where(*_OWN))
_VECTORS_OF = Prepared(
    # Appending "" keeps the planner on these thoughts, and off the index of models.
    _VECTORS.join(thoughts).where(*_OWN, embeddings.c.model + "" == bindparam("model"))
)
_STATE = Prepared(
    select(
        *(select(func.max(t.c.key)).scalar_subquery() for t in (tables.feed, passages, embeddings))
    )
)


class State(NamedTuple):
    """The store's highest feed, passage and vector keys, which show whether an index is stale."""

    position: int
    passage: int = 0
    vector: int = 0
    """If this or `passage` moves while the feed does not, rows were changed with plain SQL."""


def read_state(connection: Connection) -> State:
    return State(*(key or 0 for key in _STATE.rows(connection)[0]))


@dataclass(slots=True)
class RowLists:
    """The row indices that match each recently used term or filter."""

    lists: dict[Hashable, np.ndarray] = field(default_factory=dict)
    nbytes: int = 0

    def add(self, new: Mapping[Any, np.ndarray], rows: int) -> None:
        if self.nbytes > LIST_BYTES + LIST_BYTES_PER_ROW * rows:
            self.lists, self.nbytes = {}, 0
        self.lists.update(new)
        self.nbytes += sum(indices.nbytes + NAME_BYTES for indices in new.values())

    def extended(self, start: int, names: Sequence[Iterable[Hashable]]) -> "RowLists":
        """A copy that includes new rows from `start` on, each under the names that it matches."""
        added = defaultdict(list)
        for index, own in enumerate(names, start):
            for name in self.lists.keys() & own:
                added[name].append(index)
        longer = {name: np.append(self.lists[name], rows) for name, rows in added.items()}
        return RowLists(self.lists | longer, self.nbytes + 8 * sum(map(len, added.values())))


class ScopeIndex:
    """The in-memory passages and vectors of one project, or of the global scope.

    Hold `lock` or use a `snapshot`. Rows are in key order; a removed one is not `present`.
    """

    def __init__(self, scope: str, model: str | None, file: IndexFile | None = None) -> None:
        self.lock = threading.Lock()
        self.scope, self._model, self._file = scope, model, file
        self._snapshots = WeakSet[ScopeIndex]()
        self._first_key = 0
        self._clear()

    @property
    def nbytes(self) -> int:
        parts = self.threads, self.authors, self.postings, self.filters, self.labels
        return EMPTY_BYTES + self._array_bytes + sum(part.nbytes for part in parts)

    @property
    def is_loaded(self) -> bool:
        return self._state is not None

    def _clear(self) -> None:
        self.rows = Passages(*(np.zeros(0, kind) for kind in TYPES))
        self.present = np.zeros(0, bool)
        self.links = np.zeros((0, 2), np.int32)
        """The indices of the rows before and after each row in its thread."""
        self.scales = np.zeros(0, np.float32)
        """Each quantized vector's scale, or zero for a row without a vector."""
        self.codes = np.zeros((0, 0), np.int8)
        self.threads, self.authors = Dictionary[str](), Dictionary[str]()
        self.postings, self.filters = RowLists(), RowLists()
        self.labels = Labels(self.scope)
        self.size = self.embedded = self.total_length = 0
        self._shown: dict[str, tuple[np.ndarray, int, int]] = {}
        self._state: State | None = None
        self._unsaved: float = math.inf
        """How many thoughts have changed since the file was read or written."""
        self._allocate(0)

    def _allocate(self, capacity: int) -> None:
        """Move the rows to new buffers. Pages that are never written take no memory."""
        arrays = self._arrays(self.rows)
        self._buffers = [np.zeros((capacity, *each.shape[1:]), each.dtype) for each in arrays]
        for buffer, array in zip(self._buffers, arrays, strict=True):
            buffer[: len(array)] = array
        self._array_bytes = sum(buffer.nbytes for buffer in self._buffers)
        self._expose(len(self.present))

    def _expose(self, count: int) -> None:
        views = (buffer[:count] for buffer in self._buffers)
        *columns, self.present, self.links, self.scales, self.codes = views
        self.rows = Passages(*columns)

    def snapshot(self) -> "ScopeIndex":
        """A copy that needs no lock. It shares the arrays until this index next changes."""
        snapshot = copy.copy(self)
        self._snapshots.add(snapshot)
        return snapshot

    def catch_up(self, connection: Connection, state: State) -> None:
        """Apply the store's changes up to `state`, which `connection` must be able to see."""
        if state == self._state:
            return
        try:
            last = self._state or self._restore(connection)
            if last != state and not (last and self._apply(connection, last, state)):
                self._load(connection)
        except BaseException:
            self._clear()  # Discard the partly updated index.
            raise
        self._state = state
        self._save(connection, state)

    def indices(self, keys: np.ndarray) -> np.ndarray:
        """The row of each of these passages, or NONE."""
        if not len(self.rows.key):
            return np.full(len(keys), NONE)
        indices = self.rows.key.searchsorted(keys)
        return np.where(self.rows.key.take(indices, mode="clip") == keys, indices, NONE)

    def shown(self, view: View) -> np.ndarray:
        """Return a mask of the rows that `view` does not hide, cached unless it has `as_of`."""
        if view.include_hidden:
            return self.present
        kept = self._shown.get("now") if view.as_of is None else None
        if kept and kept[1] <= view.moment < kept[2]:
            return kept[0]
        mask: np.ndarray = self.present & ~np.logical_or.reduce([*view.hidden(self.rows).values()])
        if view.as_of is None:
            self._shown["now"] = mask, view.moment, self._next_change(view.moment)
        return mask

    def _next_change(self, moment: int) -> int:
        """The first time after `moment` at which a row begins, expires or is superseded."""
        times = self.rows.at, self.rows.valid_until, self.rows.superseded_at
        return min(int(each.min(where=each > moment, initial=NEVER)) for each in times)

    def _restore(self, connection: Connection) -> State | None:
        """Read the file, and return the state that it was written at."""

        def arrays_for(contents: Contents) -> list[np.ndarray]:
            self.codes = np.zeros((0, contents.width), np.int8)
            self._allocate(_capacity_for(contents.rows))
            self._expose(contents.rows)
            return self._arrays(self.rows)

        if not (self._file and (contents := self._file.read(connection, arrays_for))):
            return None
        self.threads, self.authors = Dictionary(contents.threads), Dictionary(contents.authors)
        self._first_key, self._unsaved = contents.first_key, 0
        self._count()
        return State(*contents.state)

    def _save(self, connection: Connection, state: State) -> None:
        if not (file := self._file) or file.is_unwritable or self.size < SAVE_FROM:
            return
        if self._unsaved <= max(SAVE_AFTER, self.size // 100) and file.path.exists():
            return
        # An erased thought's thread and author may still be in the dictionaries.
        threads, thread = self.threads.compact(self.rows.thread)
        authors, author = self.authors.compact(self.rows.author)
        contents = Contents(state, self._first_key, *self.codes.shape, threads, authors)
        arrays = self._arrays(self.rows._replace(thread=thread, author=author))
        if file.write(connection, contents, arrays):
            self._unsaved = 0

    def _arrays(self, rows: Passages) -> list[np.ndarray]:
        return [*rows, self.present, self.links, self.scales, self.codes]

    def _load(self, connection: Connection) -> None:
        self._clear()
        self._first_key = feed.first_key(connection, self.scope)
        own = thoughts.c.project == self.scope
        parts = [self._columns(rows) for rows in _read(connection, PASSAGES.where(own))]
        if parts:
            found = Passages(*map(np.concatenate, zip(*parts, strict=True)))
            parts.clear()
            self._append(found.take(found.key.argsort(kind="stable")))
            del found
            self._link(np.flatnonzero(self.rows.thread != NONE))
            vectors = _VECTORS.join(thoughts).where(embeddings.c.model == self._model, own)
            for rows in _read(connection, vectors):
                self._put_vectors(rows)
            self._count()

    def _apply(self, connection: Connection, last: State, state: State) -> bool:
        """Apply the feed's new entries. Return False if a full reload is needed instead."""
        if state.position <= last.position:
            return False
        if feed.first_key(connection, self.scope) != self._first_key:  # The project was erased.
            return False
        entries = feed.read(connection, self.scope, last.position)
        if any(entry.kind in (feed.TOPICS, feed.CLASSIFICATION) for entry in entries):
            self.filters = RowLists()
        if not (keys := feed.keys_of(entries, feed.THOUGHT, feed.VECTOR)):
            return True
        if len(keys) + len(self.present) - self.size > max(RELOAD_AFTER, self.size // 4):
            return False
        if self._snapshots:
            self._snapshots = WeakSet()
            self._allocate(len(self._buffers[0]))
        stale = np.flatnonzero(np.isin(self.rows.thought_key, keys))
        self.scales[stale] = self.codes[stale] = 0
        self._unsaved += len(keys)
        if changed := feed.keys_of(entries, feed.THOUGHT):
            self._refresh(
                connection, changed, stale[np.isin(self.rows.thought_key[stale], changed)]
            )
        if self._model:
            self._put_vectors(
                _VECTORS_OF.rows(connection, keys=keys, project=self.scope, model=self._model)
            )
        self._count()
        return True

    def _refresh(self, connection: Connection, keys: list[int], stale: np.ndarray) -> None:
        """Replace the rows at `stale` with the current passages of these thoughts."""
        self._shown, self.filters = {}, RowLists()
        if len(stale):
            self.postings = RowLists()
        self.labels = self.labels.after_change(keys)
        threads = {*self.rows.thread[stale].tolist()}
        self.present[stale] = False
        for column in self.rows[2:]:  # Only the keys stay, so that no file keeps what was erased.
            column[stale] = 0
        self.rows.thread[stale] = self.rows.author[stale] = NONE
        if rows := sorted(_PASSAGES_OF.rows(connection, keys=keys, project=self.scope)):
            fresh = self._columns([row[:-1] for row in rows])
            indices = self.indices(fresh.key)
            known = indices != NONE
            for column, values in zip(self.rows, fresh, strict=True):
                column[indices[known]] = values[known]
            self.present[indices[known]] = True
            terms = [row.terms.split(" ") for row in compress(rows, ~known)]
            self.postings = self.postings.extended(len(self.present), terms)
            self._append(fresh.take(~known))
            threads.update(fresh.thread.tolist())
        self.links[stale] = NONE
        if threads := threads - {NONE}:
            self._link(np.flatnonzero(np.isin(self.rows.thread, [*threads]) & self.present))

    def _count(self) -> None:
        self.size = int(np.count_nonzero(self.present))
        self.embedded = int(np.count_nonzero(self.scales))
        self.total_length = int(self.rows.length.sum())

    def _columns(self, rows: Sequence[Any]) -> Passages:
        return to_passages([*zip(*rows, strict=True)], self.threads, self.authors)

    def _append(self, new: Passages) -> None:
        start = len(self.present)
        stop = start + len(new.key)
        if stop > len(self._buffers[0]):
            self._allocate(_capacity_for(stop))
        self._expose(stop)
        for column, values in zip(self.rows, new, strict=True):
            column[start:] = values
        self.present[start:] = True
        self.links[start:] = NONE

    def _link(self, indices: np.ndarray) -> None:
        """Set each row's previous and next row in its thread, ordered by time and then arrival."""
        rows = self.rows
        order = np.lexsort((rows.thought_key[indices], rows.at[indices], rows.thread[indices]))
        chain = indices[order]
        joined = rows.thread[chain[1:]] == rows.thread[chain[:-1]]
        self.links[chain] = NONE
        self.links[chain[1:][joined], 0] = chain[:-1][joined]
        self.links[chain[:-1][joined], 1] = chain[1:][joined]

    def _put_vectors(self, rows: Sequence[Any]) -> None:
        if rows and not self.codes.shape[1]:
            self.codes = np.zeros((0, len(rows[0][2])), np.int8)
            self._allocate(len(self._buffers[0]))
        width = self.codes.shape[1]
        # An endpoint may swap the model behind a name. Such vectors cannot be compared.
        if fitting := [row for row in rows if len(row[2]) == width]:
            keys, scales, vectors = zip(*fitting, strict=True)
            indices = self.indices(np.array(keys))
            self.scales[indices] = scales
            self.codes[indices] = np.frombuffer(b"".join(vectors), np.int8).reshape(-1, width)


def _capacity_for(rows: int) -> int:
    return rows + rows // 4 + 16


def _read(connection: Connection, query: AnySelect) -> Iterator[Sequence[Any]]:
    """Yield a query's rows in batches, as driver tuples: SQLAlchemy's cost twice as much."""
    with connection.execute(query) as result:
        while rows := result.cursor.fetchmany(READ_ROWS):
            yield rows
