"""The index of a PostgreSQL store: HNSW for vectors, and an inverted index for BM25."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Connection, and_, bindparam, func, or_, select, union

from thoughtline.index.candidates import CandidateLoader, per_shape
from thoughtline.index.pool import Pool, Search, idf, length_norm
from thoughtline.index.postgres import checks, pgvector
from thoughtline.index.postgres.busy_projects import BusyProjects
from thoughtline.index.postgres.pgvector import VectorTable
from thoughtline.index.protocol import Index
from thoughtline.index.statistics import CorpusStatistics, Statistics
from thoughtline.models.embedder import quantize
from thoughtline.store.cache import Cache
from thoughtline.store.database import Fault
from thoughtline.store.passages import scope_of
from thoughtline.store.postgres import PostgreSQL
from thoughtline.store.prepared import among
from thoughtline.store.tables import GLOBAL, passages, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.periods import Period
from thoughtline.text.times import day_start

EXACT_UP_TO = 2000
"""Up to this many passages, compare every vector: it is as quick as HNSW, and misses none."""

# Fresh statistics cannot be counted on: a project may have been loaded a second ago.
_TUNE = "SET LOCAL enable_seqscan = off; SET LOCAL max_parallel_workers_per_gather = 0"
_POSTINGS = """SELECT (
    SELECT string_agg(int8send(passage_key) || int4send(length), '') FROM passage_terms
    WHERE term IN (term_number(%(own)s, asked), term_number(%(shared)s, asked))
) FROM unnest(%(terms)s::text[]) asked"""
_WITH_TERM = """SELECT string_agg(int8send(thought_key), '') FROM passages WHERE key = ANY(ARRAY(
    SELECT passage_key FROM passage_terms
    WHERE term IN (term_number(%(own)s, %(term)s), term_number(%(shared)s, %(term)s))
))"""
_POSTING = np.dtype([("key", ">i8"), ("length", ">i4")])


def _said_in_period() -> Any:
    return and_(thoughts.c.at >= bindparam("start"), thoughts.c.at < bindparam("stop"))


def _mentions_period() -> Any:
    first, last = passages.c["first_day", "last_day"]
    return and_(last > 0, last >= bindparam("first_day"), first <= bindparam("last_day"))


def _shown(view: View, *more: Any) -> Any:
    query = select(passages.c.key, passages.c.thought_key).join_from(passages, thoughts)
    return query.where(view.where(), *more)


@partial(per_shape, replan=True)  # A period or a topic may hold ten thoughts, or all of them.
def _first_few(view: View, dated: bool) -> Any:
    """Select just enough of the view's passages to tell if there are over `EXACT_UP_TO`."""
    if not dated:
        return _shown(view).limit(EXACT_UP_TO + 1)
    in_scope = passages.c.scope.in_([bindparam("scope"), scope_of(GLOBAL)])
    parts = _shown(view, _said_in_period()), _shown(view, in_scope, _mentions_period())
    return union(*(part.limit(EXACT_UP_TO + 1).subquery().select() for part in parts))


@per_shape
def _among(view: View, dated: bool) -> Any:
    return _shown(
        view, among(passages.c.key), *[or_(_said_in_period(), _mentions_period())] * dated
    )


@per_shape
def _nearest(view: View, dated: bool, vectors: VectorTable, method: str) -> Any:
    source = vectors.table
    distance = vectors.distance(source)
    if method == "keys":
        query = select(source.c.passage_key).where(among(passages.c.key))
        query = query.add_columns(passages.c.thought_key).join_from(
            source, passages, source.c.passage_key == passages.c.key
        )
    else:
        query = _shown(view, *[or_(_said_in_period(), _mentions_period())] * dated)
        query = query.join(source, source.c.passage_key == passages.c.key)
    # No index fits the function's result, so only "hnsw" is approximate.
    order = distance if method == "hnsw" else func.abs(distance)
    return query.order_by(order).limit(bindparam("count"))


class PostgresIndex(Index):
    overlaps_embedding = True
    _database: PostgreSQL

    def __init__(self, database: PostgreSQL, cache: Cache, model: str | None) -> None:
        super().__init__(database, cache, model)
        self._statistics = CorpusStatistics(database, cache, model)
        self._vectors: VectorTable | None = None
        self._busy = BusyProjects(database, cache, model)

    def has_vectors(self, project: str) -> bool:
        return self._statistics.has_vectors(project) and not self.vector_problem()

    def faults(self) -> Iterator[Fault]:
        return checks.faults(self._database)

    def thoughts_with_term(self, connection: Connection, project: str, term: str) -> np.ndarray:
        given = {"own": scope_of(project), "shared": scope_of(GLOBAL), "term": term}
        return np.frombuffer(connection.exec_driver_sql(_WITH_TERM, given).scalar() or b"", ">i8")

    def vector_problem(self) -> str | None:
        if self._vectors is None and self._model:
            with self._database.read() as connection:
                found = pgvector.find(connection, self._model)
            if isinstance(found, str):
                return found
            self._vectors = found
        return None

    def prepare(self, at_most: int | None = None) -> None:
        # Maintenance, which passes no limit, checks again: the table may have been dropped since.
        if self._model and (at_most is None or self.vector_problem()):
            pgvector.build(self._database, self._model, at_most)

    @contextmanager
    def search(self, search: Search) -> Iterator[tuple[Connection, Pool]]:
        if not search.view.is_narrowed and self._busy.holds(search.view.project):
            search.vector.result()  # Wait for the model before taking a connection and a lock.
            with self._database.read() as connection:
                connection.connection.cursor().execute(_TUNE, prepare=False)  # type: ignore[call-arg]
                yield connection, self._busy.resident.pool(connection, search)
            return
        if not search.vector.done() or search.vector.result() is not None:
            self.vector_problem()  # Looks for the table of vectors, if that is not known yet.
        with self._database.read() as connection:
            yield connection, self._pool(connection, search)

    def _pool(self, connection: Connection, search: Search) -> Pool:
        view = search.view
        statistics = self._statistics.of(connection, view.project)
        if not view.is_narrowed:
            self._busy.count_search(view.project, statistics)
        vectors = self._tune(connection)
        frequencies, by_keyword = _by_keyword(connection, search, statistics)
        loader = CandidateLoader(connection, view, self._model)
        found = _first_shown(connection, view, None, by_keyword, search.depth)
        if not search.vector.done():
            loader.add(found)
        vector = search.vector.result()
        if not vectors or vector is None or len(vector) != statistics.codes.shape[1]:
            vector = None
        legs = [(None, search.depth), *((p, search.depth // 2) for p in search.periods)]
        for period, depth in legs:
            if vectors and vector is not None:
                found += _by_vector(connection, vectors, view, vector, statistics, period, depth)
            elif period:
                dated = _first_few(view, True).rows(connection, **_parameters(view, period))
                ranked = np.array([*by_keyword, *sorted((r.key for r in dated), reverse=True)], int)
                found += _first_shown(connection, view, period, ranked, depth)
        loader.add(found)
        return loader.pool(search.terms, vector, frequencies, statistics)

    def _tune(self, connection: Connection) -> VectorTable | None:
        """Set the planner's options, and in the same round trip check that the vectors exist."""
        vectors, run = self._vectors, connection.connection.cursor().execute
        query = f"SELECT to_regclass('{vectors.name if vectors else passages.name}'); {_TUNE}"
        if run(query, prepare=False).fetchone() == (None,):  # type: ignore[call-arg]
            vectors = self._vectors = None
        return vectors


def _by_vector(
    connection: Connection,
    vectors: VectorTable,
    view: View,
    vector: np.ndarray,
    statistics: Statistics,
    period: Period | None,
    depth: int,
) -> list[int]:
    dated = period is not None
    given = _parameters(view, period)
    given["vector"] = json.dumps(quantize(vector)[0].tolist())
    method = "hnsw" if statistics.size > EXACT_UP_TO else "exact"
    if method == "hnsw" and (dated or view.is_narrowed):
        few = _first_few(view, dated).rows(connection, **given)
        if len(few) <= EXACT_UP_TO:
            method, given["keys"] = "keys", [row.key for row in few]
    count = depth
    while True:
        statement = _nearest(view, dated, vectors, method)
        if method == "hnsw":
            rows = _hnsw_scan(connection, statement, given, count)
        else:
            rows = statement.rows(connection, **given, count=count)
        if method == "hnsw" and len(rows) < count:
            method = "exact"  # Iterative scan gives up after hnsw.max_scan_tuples.
        elif len(rows) < count or len({row.thought_key for row in rows}) * 2 >= depth:
            return [key for key, _ in rows]
        else:
            count *= 4  # One long thought must not crowd out the rest.


def _hnsw_scan(
    connection: Connection, statement: Any, given: dict[str, Any], count: int
) -> list[Any]:
    """Run a vector query with sorting disabled, so the planner must use the HNSW index."""
    run: Any = connection.connection.cursor().execute
    run(
        "SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL enable_sort = off;"
        f" SET LOCAL hnsw.ef_search = {min(count + count // 3, 1000)}",
        prepare=False,
    )
    rows: list[Any] = statement.rows(connection, **given, count=count)
    run("SET LOCAL enable_sort = on", prepare=False)
    return rows


def _parameters(view: View, period: Period | None) -> dict[str, Any]:
    given = view.parameters | {"scope": scope_of(view.project)}
    if period:
        first, last = period.first.toordinal(), period.last.toordinal()
        given |= {"first_day": first, "last_day": last}
        given |= {"start": day_start(first), "stop": day_start(last + 1)}
    return given


def _by_keyword(
    connection: Connection, search: Search, statistics: Statistics
) -> tuple[np.ndarray, np.ndarray]:
    """Each term's frequency, and the keys of the passages with any term, best first by BM25."""
    own, shared = map(scope_of, search.view.scopes)
    cursor = connection.connection.cursor()
    cursor.execute(_POSTINGS, {"own": own, "shared": shared, "terms": [*search.terms]}, binary=True)  # type: ignore[call-arg]
    lists = [np.frombuffer(packed or b"", _POSTING) for (packed,) in cursor.fetchall()]
    frequencies = np.array([len(each) for each in lists], np.int64)
    postings = np.concatenate([np.zeros(0, _POSTING), *lists])
    size = max(statistics.size, frequencies.max(initial=0))
    weights = idf(frequencies, size).repeat(frequencies)
    keys, indices = np.unique(postings["key"], return_inverse=True)
    scores = np.bincount(indices, weights * length_norm(postings["length"], statistics.mean_length))
    # Ties go to the later passage.
    return frequencies, keys[scores.argsort(kind="stable")[::-1]]


def _first_shown(
    connection: Connection, view: View, period: Period | None, ranked: np.ndarray, depth: int
) -> list[int]:
    """Return the first `depth` of `ranked` in the view, or more to span `depth / 2` thoughts."""
    statement, given = _among(view, period is not None), _parameters(view, period)
    chosen: list[int] = []
    owners: set[int] = set()
    start, size = 0, depth + depth // 4
    while start < len(ranked):
        keys = ranked[start : start + size].tolist()
        shown = dict(statement.rows(connection, **given, keys=keys))
        for key in filter(shown.__contains__, keys):
            chosen.append(key)
            owners.add(shown[key])
            if len(chosen) >= depth and len(owners) * 2 >= depth:
                return chosen
        start, size = start + size, size * 4
    return chosen
