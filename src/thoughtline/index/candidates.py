"""Loads candidate passages from the store, and makes a pool of them.

An index only names the candidates. So one that is erased, hidden or in another project cannot get
through, however stale the index is.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from sqlalchemy import Connection, Text, and_, bindparam, cast, or_, select, tuple_

from thoughtline.index.encoding import NONE, Dictionary
from thoughtline.index.pool import (
    OFFSETS,
    PASSAGES,
    Pool,
    Search,
    Similarities,
    cosines,
    to_passages,
)
from thoughtline.index.statistics import Statistics
from thoughtline.store.prepared import Joined, Prepared, among
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import embeddings, passages, thoughts
from thoughtline.store.visibility import View


def per_shape(build: Callable[..., Any], *, replan: bool = False) -> Callable[..., Prepared]:
    """Compile `build(view, *more)` once for each `View.shape`. Run it with `View.parameters`."""
    compiled: dict[Any, Prepared] = {}

    def statement(view: View, *more: Any) -> Prepared:
        if (name := (view.shape, *more)) not in compiled:
            compiled[name] = Prepared(build(view, *more), replan=replan)
        return compiled[name]

    return statement


def _beside(earlier: bool) -> Any:
    """Build SQL for the keys of a passage's two previous or next neighbours, nearest first."""
    t, p = thoughts.alias(), passages.alias()
    theirs, ours = tuple_(t.c.at, t.c.key), tuple_(thoughts.c.at, thoughts.c.key)
    order = t.c.at, t.c.key, p.c.key
    two = (
        select(p.c.key)
        .join_from(t, p)
        .where(
            t.c.thread == thoughts.c.thread,
            t.c.project == thoughts.c.project,
            theirs <= ours if earlier else theirs >= ours,
            or_(
                t.c.key != thoughts.c.key,
                p.c.key < passages.c.key if earlier else p.c.key > passages.c.key,
            ),
        )
        .order_by(*(column.desc() if earlier else column for column in order))
        .limit(2)
        .correlate(thoughts, passages)
        .subquery()
    )
    return select(Joined(cast(two.c.key, Text))).scalar_subquery()


_AROUND = Prepared(
    select(passages.c.key, _beside(earlier=True), _beside(earlier=False))
    .join_from(passages, thoughts)
    .where(among(passages.c.key), (thoughts.c.thread + "").is_not(None))
)
_ITS_VECTOR = and_(
    embeddings.c.passage_key == passages.c.key, embeddings.c.model == bindparam("model")
)
_SOURCE = PASSAGES.add_columns(passages.c.terms, *embeddings.c["scale", "vector"]).outerjoin(
    embeddings, _ITS_VECTOR
)
_OF_THOUGHTS = Prepared(_SOURCE.where(among(thoughts.c.key)))


@per_shape
def _rows(view: View) -> Any:
    more = view.where().label("eligible"), thoughts.c.project
    return _SOURCE.add_columns(*more).where(among(passages.c.key))


class CandidateLoader:
    """Loads candidate passages in batches, so that loading can overlap with the search."""

    def __init__(self, connection: Connection, view: View, model: str | None) -> None:
        self._connection, self._view, self._model = connection, view, model
        self._found: set[int] = set()
        self._read: dict[int, AnyRow] = {}
        self._before: dict[int, int] = {}
        """Each passage's predecessor in its thread, up to two steps from a candidate."""
        self._after: dict[int, int] = {}

    def add(self, candidates: Iterable[int]) -> None:
        connection, view = self._connection, self._view
        if not (new := {*candidates} - self._found):
            return
        self._found |= new
        for key, *sides in _AROUND.rows(connection, keys=[*new]):
            earlier, later = ([*map(int, side.split(","))] if side else [] for side in sides)
            for first, second in pairwise([*earlier[::-1], key, *later]):
                self._before[second], self._after[first] = first, second
        unread = {*new, *self._before, *self._after} - self._read.keys()
        rows = _rows(view).rows(connection, keys=[*unread], model=self._model, **view.parameters)
        self._read |= {row.key: row for row in rows}

    def pool(
        self,
        terms: Sequence[str],
        vector: np.ndarray | None,
        frequencies: np.ndarray,
        statistics: Statistics,
    ) -> Pool:
        """Build the pool from the loaded passages. Stale counts are raised to the pool's own."""
        view, before, after = self._view, self._before, self._after
        scopes = view.scopes
        rows = sorted(row for row in self._read.values() if row.project in scopes)
        columns = [*zip(*rows, strict=True)] or [()] * (len(_SOURCE.selected_columns) + 2)
        *ranked, texts, scales, vectors, eligible, _ = columns
        authors = Dictionary[str]()
        pooled = to_passages(ranked, Dictionary(), authors)

        retired = np.logical_or.reduce([*view.retired(pooled).values()]).tolist()
        live = {row.key: index for index, row in enumerate(rows) if not retired[index]}
        near = [[step.get(row.key) for row in rows] for step in (before, after)]
        around = [map(before.get, near[0]), *near, map(after.get, near[1])]  # type: ignore[arg-type]
        neighbours = [[live.get(key, NONE) for key in each] for each in around]

        matches = term_matrix(texts, terms)
        size = max(statistics.size, len(rows))
        similarities = None
        if vector is not None and len(vector) == statistics.codes.shape[1]:
            background = cosines(vector, statistics.codes, statistics.scales)
            similarities = Similarities(*_compare(vector, scales, vectors), background)
        without = np.isnan(similarities.cosine).sum() if similarities else 0
        return Pool(
            passages=pooled,
            eligible=np.array(eligible, bool),
            neighbours=np.array(neighbours, int).reshape(len(OFFSETS), len(rows)),
            term_matrix=matches,
            frequencies=np.clip(frequencies, matches.sum(axis=0), size),
            scope_size=size,
            mean_length=statistics.mean_length,
            authors=authors.names,
            similarities=similarities,
            unembedded=max(statistics.size - statistics.embedded, int(without)),
        )


def pool_of(connection: Connection, search: Search, keys: Sequence[int], model: str | None) -> Pool:
    """Build a pool of these thoughts' passages, with its own statistics and no neighbours."""
    rows = sorted(_OF_THOUGHTS.rows(connection, keys=keys, model=model))
    *ranked, texts, scales, vectors = zip(*rows, strict=True)
    authors = Dictionary[str]()
    pooled = to_passages(ranked, Dictionary(), authors)
    matches = term_matrix(texts, search.terms)
    similarities = None
    if (vector := search.vector.result()) is not None:
        cosine, units = _compare(vector, scales, vectors)
        if len(background := cosine[~np.isnan(cosine)].astype(float)):
            similarities = Similarities(cosine.astype(float), units, background)
    return Pool(
        passages=pooled,
        eligible=np.ones(len(rows), bool),
        neighbours=np.full((len(OFFSETS), len(rows)), NONE),
        term_matrix=matches,
        frequencies=matches.sum(axis=0),
        scope_size=len(rows),
        mean_length=max(1.0, float(pooled.length.mean())),
        authors=authors.names,
        similarities=similarities,
        unembedded=len(rows) - (len(similarities.background) if similarities else 0),
    )


def term_matrix(texts: Sequence[str], terms: Sequence[str]) -> np.ndarray:
    """Passages by terms: True where the passage's stored terms, in `texts`, include the term."""
    padded = [f" {each} " for each in texts]
    found = [[spaced in text for text in padded] for spaced in (f" {term} " for term in terms)]
    return np.array(found, bool).reshape(len(terms), len(texts)).T.copy()


def _compare(
    query: np.ndarray, scales: Sequence[float | None], vectors: Sequence[bytes | None]
) -> tuple[np.ndarray, np.ndarray]:
    """Each stored vector's cosine and unit vector: NaN and zeros if it is absent or ill-sized."""
    usable = [vector is not None and len(vector) == len(query) for vector in vectors]
    codes = np.zeros((len(vectors), len(query)), np.int8)
    joined = b"".join(v for v, fits in zip(vectors, usable, strict=True) if v and fits)
    codes[usable] = np.frombuffer(joined, np.int8).reshape(-1, len(query))
    factors = np.where(usable, np.array(scales, np.float32), np.float32(0))
    return np.where(usable, cosines(query, codes, factors), np.nan), codes * factors[:, None]
