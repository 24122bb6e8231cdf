"""Searches in memory: an exact scan of int8 vectors, and BM25 over the database's posting lists.

A project and the global scope each have a `ScopeIndex`, and a search ranks them as one corpus.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, Text, cast, select

from thoughtline.index.encoding import NONE
from thoughtline.index.pool import (
    BACKGROUND,
    OFFSETS,
    Passages,
    Pool,
    Search,
    Similarities,
    cosines,
    idf,
    length_norm,
)
from thoughtline.index.resident.scope_index import ScopeIndex, State
from thoughtline.index.sqlite.index_file import IndexFile
from thoughtline.store.cache import Cache
from thoughtline.store.prepared import Joined
from thoughtline.store.tables import GLOBAL, passages, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.periods import Period
from thoughtline.text.times import day_start

BLOCK = 64
_NO_ROWS = np.zeros(0, np.int64)

ReadPostings = Callable[[Connection, str, Sequence[str]], list[np.ndarray]]


@dataclass(frozen=True, slots=True)
class ResidentIndex:
    cache: Cache
    model: str | None
    read_states: Callable[[Connection, str], tuple[State, State]]
    """Gives the state of a project, and that of the global scope."""
    read_postings: ReadPostings
    """Gives, for each of some terms, the sorted keys of a scope's passages that contain it."""
    file_of: Callable[[str], IndexFile | None] = lambda _: None

    def pool(self, connection: Connection, search: Search) -> Pool:
        """`connection` must not have read anything yet."""
        with self.current(connection, search.view.project) as scopes:
            matches = [_Matches(connection, each, search, self.read_postings) for each in scopes]
            return _pool(matches, search)

    def cached(self, scope: str) -> ScopeIndex:
        def make() -> ScopeIndex:
            return ScopeIndex(scope, self.model, self.file_of(scope))

        return self.cache.get(("index", scope), self.model, make)

    @contextmanager
    def current(self, connection: Connection, project: str) -> Iterator[list[ScopeIndex]]:
        """Yield the up-to-date indexes to search for `project`. `connection` must be unused."""
        shared = self.cached(GLOBAL)
        own = shared if project == GLOBAL else self.cached(project)
        try:
            with own.lock:
                if own is shared:
                    (state, _), others = self.read_states(connection, project), []
                else:
                    # The first read is under both locks, so neither index is ahead of it. The
                    # global lock is then released, so that projects do not wait for each other.
                    with shared.lock:
                        state, of_shared = self.read_states(connection, project)
                        shared.catch_up(connection, of_shared)
                        others = [shared.snapshot()] if shared.size else []
                own.catch_up(connection, state)
                yield [own, *others] if own.size or not others else others
        finally:
            self.cache.measure({("index", each.scope): each for each in (shared, own)})


class _Scored(NamedTuple):
    scores: np.ndarray
    indices: np.ndarray | None
    """The rows that the scores belong to. None means all rows."""


class _Matches:
    """How the rows of one scope match a search."""

    def __init__(
        self, connection: Connection, scope: ScopeIndex, search: Search, read: ReadPostings
    ) -> None:
        self.scope = scope
        self.eligible = _eligible(connection, scope, search.view)
        self.postings = _postings(connection, scope, search.terms, read)
        self.words = np.zeros(len(self.eligible), np.float32)
        """The summed idf of the query terms in each row."""
        vector = search.vector.result()
        if vector is not None and scope.embedded and len(vector) == scope.codes.shape[1]:
            self.embedded, self.scales = scope.embedded, scope.scales
            self.cosines = cosines(vector, scope.codes, scope.scales)
        else:
            self.embedded = 0
            self.scales = self.cosines = np.zeros_like(self.words)

    def by_keyword(self, weights: np.ndarray, mean_length: float) -> _Scored:
        for indices, weight in zip(self.postings, weights, strict=True):
            if len(indices):
                self.words[indices] += weight
        (found,) = ((self.words > 0) & self.eligible).nonzero()
        norms = length_norm(self.scope.rows.length.take(found), mean_length)
        return _Scored(self.words[found] * norms, found)

    def by_vector(self) -> _Scored:
        is_complete = self.embedded == self.scope.size
        usable = self.eligible if is_complete else self.eligible & (self.scales > 0)
        if np.count_nonzero(usable) == len(usable):
            return _Scored(self.cosines, None)
        found = np.flatnonzero(usable)
        return _Scored(self.cosines[found], found)

    def by_period(self, period: Period, has_vector: bool) -> _Scored:
        rows, first, last = self.scope.rows, period.first.toordinal(), period.last.toordinal()
        said = (rows.at >= day_start(first)) & (rows.at < day_start(last + 1))
        mentions = (rows.first_day <= last) & (rows.last_day >= first)
        found = np.flatnonzero((said | mentions) & self.eligible)
        return _Scored((self.cosines if has_vector else self.words)[found], found)

    def part(self, view: View, found: np.ndarray, width: int) -> "_Part":
        """Collect the rows at `found` and their live thread neighbours, for the pool."""
        scope = self.scope
        has_threads = bool(scope.threads.names)
        around = _around(scope, found).ravel() if has_threads else _NO_ROWS
        indices = np.sort(np.concatenate([[NONE], found, around]))
        indices = indices[1:][indices[1:] != indices[:-1]]
        rows = scope.rows.take(indices)
        if (around != NONE).any():
            within = indices.searchsorted(neighbours := _around(scope, indices))
            is_live = ~np.logical_or.reduce([*view.retired(rows).values()])
            is_pooled = indices.take(within, mode="clip") == neighbours
            neighbours = np.where(is_pooled & is_live.take(within, mode="clip"), within, NONE)
        else:
            neighbours = np.full((len(OFFSETS), len(indices)), NONE)
        terms = np.zeros((len(indices), len(self.postings)), bool)
        for term, listed in enumerate(self.postings):
            if len(listed):
                terms[:, term] = listed.take(listed.searchsorted(indices), mode="clip") == indices
        if self.embedded:
            codes = scope.codes.take(indices, axis=0)
        else:
            codes = np.zeros((len(indices), width), np.int8)
        columns = self.eligible[indices], terms, self.cosines[indices], self.scales[indices], codes
        return _Part(scope, rows, neighbours, columns)


class _Part(NamedTuple):
    """The candidate passages that one scope contributes to a pool."""

    scope: ScopeIndex
    rows: Passages
    neighbours: np.ndarray
    columns: Sequence[np.ndarray]
    """The pool's `eligible` and `term_matrix`, and its rows' cosines, scales and codes."""


def _pool(matches: Sequence[_Matches], search: Search) -> Pool:
    scopes, depth = [each.scope for each in matches], search.depth
    size = sum(scope.size for scope in scopes)
    mean_length = max(1.0, sum(scope.total_length for scope in scopes) / max(1, size))
    counts = [[*map(len, each.postings)] for each in matches]
    frequencies = np.array(counts, np.int64).sum(axis=0)
    weights = idf(frequencies, size)
    width = max(each.scope.codes.shape[1] if each.embedded else 0 for each in matches)

    legs = [_best(scopes, [each.by_keyword(weights, mean_length) for each in matches], depth)]
    if width:
        legs.append(_best(scopes, [each.by_vector() for each in matches], depth))
    for period in search.periods:
        legs.append(_best(scopes, [m.by_period(period, width > 0) for m in matches], depth // 2))
    found = [*zip(matches, map(np.concatenate, zip(*legs, strict=True)), strict=True)]
    used = [(each, indices) for each, indices in found if len(indices)] or found[:1]
    parts = [each.part(search.view, indices, width) for each, indices in used]
    (_, rows, neighbours, (eligible, term_matrix, cosine, scales, codes)), authors = _merge(parts)
    similarities = None
    if width:
        vectors = codes.astype(np.float32)  # After the merge, which moves int8 four times as fast.
        vectors *= scales[:, None]
        cosine = np.where(scales > 0, cosine, np.nan)
        similarities = Similarities(cosine, vectors, _background(matches))
    return Pool(
        passages=rows,
        eligible=eligible,
        neighbours=neighbours,
        term_matrix=term_matrix,
        frequencies=frequencies,
        scope_size=size,
        mean_length=mean_length,
        authors=authors,
        similarities=similarities,
        unembedded=size - sum(each.embedded for each in (matches if width else scopes)),
    )


def _merge(parts: Sequence[_Part]) -> tuple[_Part, Sequence[str]]:
    """Merge the scopes' parts in key order. Also return the author names for its codes."""
    if len(parts) == 1:
        return parts[0], parts[0].scope.authors.names
    b, a = sorted(parts, key=lambda part: len(part.rows.key))
    threads, authors, names = a.scope.threads, a.scope.authors, a.scope.authors.names.copy()
    recoded = b.rows._replace(
        thread=threads.recode(b.rows.thread, b.scope.threads, len(threads.names)),
        author=authors.recode(b.rows.author, b.scope.authors, len(names)),
    )
    rows = Passages(*map(np.concatenate, zip(a.rows, recoded, strict=True)))
    order = rows.key.argsort(kind="stable")  # Quick on two sorted runs.
    moved_to = np.full(len(order) + 1, NONE)  # The extra last entry maps NONE (-1) to NONE.
    moved_to[order] = np.arange(len(order))
    both = moved_to[a.neighbours], moved_to[len(a.rows.key) :][b.neighbours]
    neighbours = np.concatenate(both, axis=1).take(order, axis=1)
    columns = [np.concatenate(two).take(order, 0) for two in zip(a.columns, b.columns, strict=True)]
    return _Part(a.scope, rows.take(order), neighbours, columns), names + b.scope.authors.names


def _background(matches: Sequence[_Matches]) -> np.ndarray:
    """Sample the query's cosines at every nth row, taking all scopes' rows in key order."""
    step = max(1, sum(each.embedded for each in matches) // BACKGROUND)
    if len(matches) == 1:
        return matches[0].cosines[::step][matches[0].scales[::step] > 0]
    few, many = sorted(matches, key=lambda each: len(each.words))
    positions = many.scope.rows.key.searchsorted(few.scope.rows.key) + np.arange(len(few.words))
    sample = np.arange(0, len(few.words) + len(many.words), step)
    before = positions.searchsorted(sample)
    is_few = positions.take(before, mode="clip") == sample
    chosen = (few, before[is_few]), (many, (sample - before)[~is_few])
    return np.concatenate([each.cosines[rows][each.scales[rows] > 0] for each, rows in chosen])


def _eligible(connection: Connection, scope: ScopeIndex, view: View) -> np.ndarray:
    shown = scope.shown(view)
    if only := view.only:
        shown = shown & only.in_time(scope.rows.at)
        if only.labels:
            keys = scope.labels.thoughts_with(connection, only.labels)
            shown &= np.isin(scope.rows.thought_key, keys)
    if not (view.topic or view.category):
        return shown
    name = view.topic, view.also, view.outside, view.category
    if (indices := scope.filters.lists.get(name)) is None:
        query = select(Joined(cast(passages.c.key, Text))).join_from(thoughts, passages)
        own = thoughts.c.project + "" == scope.scope
        joined = connection.scalar(query.where(own, *view.narrowing()))
        indices = _indices(scope, parse_keys(joined))
        scope.filters.add({name: indices}, scope.size)
    chosen = np.zeros_like(shown)
    chosen[indices] = True
    return chosen & shown


def _postings(
    connection: Connection, scope: ScopeIndex, terms: Sequence[str], read: ReadPostings
) -> list[np.ndarray]:
    """For each term, the sorted indices of the rows that contain it."""
    lists = scope.postings.lists
    found = {term: lists[term] for term in terms if term in lists}
    if unread := [term for term in terms if term not in found]:
        rows = zip(unread, read(connection, scope.scope, unread), strict=True)
        new = {term: _indices(scope, keys) for term, keys in rows}
        scope.postings.add(new, scope.size)
        found |= new
    return [found[term] for term in terms]


def parse_keys(keys: str | None) -> np.ndarray:
    return np.fromstring(keys or "", np.int64, sep=",")


def _indices(scope: ScopeIndex, keys: np.ndarray) -> np.ndarray:
    """The rows of these passages, without those that belong to another scope."""
    if not len(keys) or not len(own := scope.rows.key):
        return _NO_ROWS
    indices = own.searchsorted(keys)
    return indices[own.take(indices, mode="clip") == keys]


def _best(scopes: Sequence[ScopeIndex], scored: Sequence[_Scored], depth: int) -> list[np.ndarray]:
    """Return each scope's share of the `depth` best rows, or of more if few thoughts own them."""
    count = depth
    while True:
        tops = [(each, _highest(each.scores, count)) for each in scored]
        best = [top if each.indices is None else each.indices[top] for each, top in tops]
        if sum(map(len, best)) > count:
            scores = np.concatenate([each.scores[top] for each, top in tops])
            keys = np.concatenate([s.rows.key[b] for s, b in zip(scopes, best, strict=True)])
            kept, split = np.lexsort((keys, scores))[-count:], len(best[0])
            best = [best[0][kept[kept < split]], best[1][kept[kept >= split] - split]]
        owners = (s.rows.thought_key[b].tolist() for s, b in zip(scopes, best, strict=True))
        is_all = count >= sum(len(each.scores) for each in scored)
        if is_all or 2 * sum(len({*keys}) for keys in owners) >= depth:
            return best
        count *= 4


def _highest(scores: np.ndarray, count: int) -> np.ndarray:
    """The indices of the `count` highest scores. Ties go to the later row."""
    if len(scores) <= count:
        return np.arange(len(scores))
    # The maxima of blocks give a lower bound on the cut-off, without partitioning every score.
    blocks = len(scores) // BLOCK
    few = scores if blocks < 2 * count else scores[: blocks * BLOCK].reshape(BLOCK, -1).max(axis=0)
    above = np.flatnonzero(scores >= np.partition(few, -count)[-count])
    return above[scores[above].argsort(kind="stable")[-count:]]


def _around(scope: ScopeIndex, indices: np.ndarray) -> np.ndarray:
    before, after = scope.links.take(indices, axis=0).T
    around = np.array([scope.links[before, 0], before, after, scope.links[after, 1]])
    around[0, before == NONE] = around[3, after == NONE] = NONE
    return around
