"""A project's thoughts without their text, in memory, so that counting and sorting cost no scan.

No database index serves every mix of filters and orders, and none gives a total cheaply.
"""

import copy
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, case, select

from thoughtline.index.encoding import Dictionary, MultiColumn
from thoughtline.index.pool import OUTCOMES
from thoughtline.store import feed
from thoughtline.store.database import Database
from thoughtline.store.filings import CATEGORY
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import chunks, load_topics
from thoughtline.store.tables import GLOBAL, filings, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.paths import depth_of, lineage

READ_ROWS = 5000


class Rows(NamedTuple):
    """The cached fields of the thoughts, with one array for each column."""

    key: np.ndarray
    at: np.ndarray
    seen_at: np.ndarray
    valid_until: np.ndarray
    superseded_at: np.ndarray
    archived: np.ndarray
    pinned: np.ndarray
    salience: np.ndarray
    confidence: np.ndarray
    """NaN where unscored."""
    outcome: np.ndarray
    """1 for confirmed, -1 for refuted, else 0."""
    kind: np.ndarray
    category: np.ndarray
    topic: np.ndarray
    """The best topic. This, `kind` and `category` are codes of `MetadataCache.names`."""


_TYPES = "i8 i8 i8 i8 i8 ? ? f8 f8 i1 i4 i4 i4".split()  # noqa: SIM905
_COMPUTED = {"outcome": case(OUTCOMES, value=thoughts.c.outcome, else_=0), "category": CATEGORY}
_ROWS = Prepared(
    select(*(_COMPUTED.get(name, thoughts.c.get(name)) for name in Rows._fields[:-1]))  # type: ignore[arg-type]
    .outerjoin_from(thoughts, filings)
    # The feed also names thoughts that have moved to another project.
    .where(among(thoughts.c.key), among(thoughts.c.project + "", "scopes"))
)
_ALL = Prepared(select(thoughts.c.key).where(among(thoughts.c.project, "scopes")))


class MetadataCache:
    """The metadata of a project's thoughts as arrays. Its methods take and return row masks.

    Call them within `current`. A changed thought gets a new row; the old one is not `present`.
    """

    def __init__(self, database: Database, project: str) -> None:
        self._database, self._project = database, project
        self._lock = threading.Lock()
        self._first_key = 0
        self._clear()

    @contextmanager
    def current(self) -> Iterator[Connection]:
        """Bring the cache up to date, and yield a read transaction that agrees with it."""
        with self._lock, self._database.read() as connection:
            try:
                self._catch_up(connection)
            except BaseException:
                self._clear()  # Discard the partly updated cache.
                raise
            yield connection

    @property
    def nbytes(self) -> int:
        parts: list[Any] = [*self.rows, self.present, self.names, self.topics, self.pairs]
        return sum(200 + part.nbytes for part in [*parts, *self.levels.values()])

    def shown(self, view: View) -> np.ndarray:
        """Return a mask of the thoughts in `view`: the in-memory form of `View.where`."""
        chosen = self.present.copy()
        if not view.include_hidden:
            chosen &= ~self.hidden(view)
        if view.category:
            chosen &= self.names.equal(self.rows.category, view.category)
        if view.topic:
            under = self.levels[depth_of(view.topic)].rows_with([view.topic], len(chosen))
            if view.also:
                under |= self.topics.rows_with(view.also, len(chosen))
            chosen &= under != view.outside
        return chosen

    def hidden(self, view: View) -> np.ndarray:
        return np.logical_or.reduce([*view.hidden(self.rows).values()])

    def hidden_by(self, view: View) -> dict[str, np.ndarray]:
        """A mask for each reason to be hidden. A row with several reasons is under the first."""
        left, masks = self.present, {}
        for reason, holds in view.hidden(self.rows).items():
            masks[reason], left = left & holds, left & ~holds
        return masks

    def renamed(self, current: Callable[[str], str]) -> "MetadataCache":
        """This metadata with each topic under its `current` path. Use it only for reading."""
        old = [path for path, _ in self.topics.commonest(self.present) if current(path) != path]
        if not old:
            return self
        moving = self.topics.rows_with(old, len(self.present))
        paths = defaultdict(set)
        for row, path in self.topics.names_of(moving):
            paths[row].add(current(path))
        other = copy.copy(self)
        other.topics, other.pairs = self.topics.without(moving), self.pairs.without(moving)
        levels = {depth: level.without(moving) for depth, level in self.levels.items()}
        other.levels = defaultdict(MultiColumn, levels)
        other._add_topics([*paths.items()])
        return other

    def _clear(self) -> None:
        self.rows = Rows(*(np.zeros(0, kind) for kind in _TYPES))
        self.present = np.zeros(0, bool)
        self.names = Dictionary[str]()
        self.topics = MultiColumn[str]()
        self.levels: defaultdict[int, MultiColumn[str]] = defaultdict(MultiColumn)
        """By depth: the paths that each thought is at or below."""
        self.pairs = MultiColumn[tuple[str, str]]()
        """Every pair of topics that occur together on a thought."""
        self._positions: dict[str, int] = {}

    def _catch_up(self, connection: Connection) -> None:
        scopes = [self._project, GLOBAL]
        if (first := feed.first_key(connection, self._project)) != self._first_key:
            self._clear()  # The project is new, or has been erased.
            self._first_key = first
        if self._positions:
            entries = [e for s in scopes for e in feed.read(connection, s, self._positions[s])]
            self._positions |= {entry.project: entry.key for entry in entries}
            keys = feed.keys_of(entries, feed.THOUGHT, feed.TOPICS, feed.CLASSIFICATION)
            if keys:
                self.present &= ~np.isin(self.rows.key, keys)
                if 2 * np.count_nonzero(self.present) < len(self.present):
                    self._clear()
        if not self._positions:
            self._positions = {scope: feed.head(connection, scope) for scope in scopes}
            keys = [key for (key,) in _ALL.rows(connection, scopes=scopes)]
        for some in chunks(sorted(keys), READ_ROWS):
            if rows := _ROWS.rows(connection, keys=some, scopes=scopes):
                filed = load_topics(connection, some)
                self._append(rows, [[topic.path for topic in filed[row.key]] for row in rows])

    def _append(self, rows: Sequence[Any], paths: Sequence[Sequence[str]]) -> None:
        start = len(self.present)
        *plain, kinds, categories = zip(*rows, strict=True)
        best = [own[0] if own else None for own in paths]
        new = map(np.array, [*plain, *map(self.names.encode, (kinds, categories, best))], _TYPES)
        self.rows = Rows(*map(np.concatenate, zip(self.rows, new, strict=True)))
        self.present = np.concatenate([self.present, np.ones(len(rows), bool)])
        self._add_topics([*enumerate(paths, start)])

    def _add_topics(self, filed: Sequence[tuple[int, Collection[str]]]) -> None:
        self.topics.add((row, path) for row, own in filed for path in own)
        self.pairs.add((row, pair) for row, own in filed for pair in combinations(sorted(own), 2))
        by_depth = defaultdict(set)
        for row, own in filed:
            for path in own:
                for depth, above in enumerate(lineage(path), 1):
                    by_depth[depth].add((row, above))
        for depth, pairs in by_depth.items():
            self.levels[depth].add(pairs)
