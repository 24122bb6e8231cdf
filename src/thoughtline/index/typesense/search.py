"""Asks Typesense for candidates and counts, and falls back to the database's own index."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from thoughtline.errors import IndexUnavailable, StoreError
from thoughtline.index.candidates import CandidateLoader
from thoughtline.index.pool import Pool, Search, idf, length_norm
from thoughtline.index.protocol import MAX_FACET_VALUES, Index
from thoughtline.index.statistics import CorpusStatistics
from thoughtline.index.typesense import documents
from thoughtline.index.typesense.cluster import Cluster
from thoughtline.index.typesense.sync import STEP, Reconciler, Sync
from thoughtline.records import Check, Drift, Facets, Progress
from thoughtline.settings import Settings
from thoughtline.store import feed
from thoughtline.store.cache import Cache
from thoughtline.store.database import Database, Fault
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import followers, passages
from thoughtline.store.visibility import View

MAX_PAGE = 250
"""The most hits that Typesense returns for one search."""
MAX_UNSENT = 200
"""Up to this many unsent thoughts are added from the store. With more, the database searches."""
MAX_PATHS, MAX_EXCLUDED_PATHS = 80, 37
"""Each excluded path is a condition of its own, and a filter may have 50."""
SEND_FROM = 32
"""A write syncs to Typesense once this many entries of the change feed are unsent."""
FACET_LENGTH = 100
"""Typesense cuts a facet's value to this many bytes."""

_SERVING = Prepared(select(followers).where(followers.c.serving).order_by(followers.c.key.desc()))
_PASSAGES_OF = Prepared(select(passages.c.key).where(among(passages.c.thought_key)))
_EXACT_MATCH = {"query_by": "terms", "num_typos": 0, "prefix": False, "split_join_tokens": "off"}


class TypesenseIndex(Index):
    needs_sync = True

    def __init__(
        self,
        database: Database,
        cache: Cache,
        model: str | None,
        settings: Settings,
        fallback: Index,
    ) -> None:
        """`fallback` is the database's own index, which answers whatever Typesense cannot."""
        super().__init__(database, cache, model)
        self._fallback = fallback
        self._statistics = CorpusStatistics(database, cache, model)
        self._cluster = Cluster(settings)
        self._sync = Sync(database, self._cluster, model)
        self._reconciler = Reconciler(database, self._cluster, self._sync, model)

    def has_vectors(self, project: str) -> bool:
        return self._statistics.has_vectors(project)

    @contextmanager
    def search(self, search: Search) -> Iterator[tuple[Connection, Pool]]:
        notice = None
        if not search.prefer_database or self._fallback.vector_problem():
            with self._database.read() as connection:
                try:
                    pool = self._pool(connection, search)
                except IndexUnavailable as error:
                    notice = f"Searched in the database. {error}"
                else:
                    yield connection, pool
                    return
        problem = self._fallback.vector_problem()
        with self._fallback.search(search) as (connection, pool):
            yield connection, replace(pool, notice=notice, vector_problem=problem)

    def facets(self, connection: Connection, view: View) -> Facets:
        with suppress(IndexUnavailable):
            return self._facets(connection, view)
        return self._fallback.facets(connection, view)

    def thoughts_with_term(self, connection: Connection, project: str, term: str) -> np.ndarray:
        return self._fallback.thoughts_with_term(connection, project, term)

    def faults(self) -> Iterable[Fault]:
        return self._fallback.faults()

    def prepare(self, at_most: int | None = None) -> None:
        self._fallback.prepare(at_most)

    def health(self) -> Iterator[Check]:
        try:
            name, count = self._reconciler.size()
            yield Check("typesense", "ok", f"{name}, {count:,} documents")
        except StoreError as error:
            yield Check("typesense", "warning", f"{error} Until then, the database is searched.")

    def reconcile(self, dry_run: bool, progress: Progress | None) -> Drift:
        return self._reconciler.reconcile(dry_run, progress)

    def rebuild(self, progress: Progress | None) -> Drift:
        return self._reconciler.rebuild(progress)

    def sync(self, steps: int | None = None, progress: Progress | None = None) -> int:
        return self._sync.catch_up(steps, progress)

    def holds_erased_projects(self) -> bool:
        positions = [follower.position for follower in self._sync.followers()]
        with self._database.read() as connection:
            return any(each < feed.head(connection, feed.ERASED_PROJECTS) for each in positions)

    def sync_after_write(self, written: int) -> bool:
        with suppress(StoreError):
            with self._database.read() as connection:
                serving = self._serving(connection)
                behind = feed.last_key(connection) - serving[0].position if serving else SEND_FROM
            if behind + written >= SEND_FROM:
                self._sync.catch_up(steps=2 + 4 * written // STEP)
            return True
        return False

    def _pool(self, connection: Connection, search: Search) -> Pool:
        view, vector = search.view, search.vector.result()
        follower, unsent = self._state(connection, view)
        if vector is not None and follower.model != self._model:
            raise IndexUnavailable(
                "Typesense holds another model's vectors. Run `thoughtline index reconcile`."
            )
        if search.depth > 2 * MAX_PAGE:
            raise IndexUnavailable(f"Typesense gives no more than {MAX_PAGE} results.")
        statistics = self._statistics.of(connection, view.project)
        wanted = [documents.digest(term) for term in search.terms]
        counting = [
            {"q": term, "filter_by": documents.in_scope(view), "per_page": 1} for term in wanted
        ]
        by_keyword, by_vector = _searches(search, wanted, follower.dimensions)
        answers = iter(self._multi_search(follower, [*counting, *by_keyword, *by_vector]))
        frequencies = np.array([next(answers)["found"] for _ in counting], np.int64)
        matching = {d["key"]: d for _ in by_keyword for d in _documents(next(answers))}
        near = [document for answer in answers for document in _documents(answer)]

        # Typesense's own text score has no idf, so BM25 is computed here.
        size = max(statistics.size, frequencies.max(initial=0))
        weights = dict(zip(wanted, idf(frequencies, size).tolist(), strict=True))

        def bm25(document: documents.Document) -> tuple[float, int]:
            weight = sum(weights.get(term, 0) for term in document["terms"].split())
            return weight * length_norm(document["length"], statistics.mean_length), document["key"]

        best = sorted(matching.values(), key=bm25, reverse=True)[: search.depth]
        for some in (best, near):
            if len(some) >= search.depth and len({d["thought_key"] for d in some}) * 4 < len(some):
                raise IndexUnavailable("A few long thoughts filled Typesense's results.")
        found = {document["key"] for document in [*best, *near]}
        found |= {row.key for row in _PASSAGES_OF.rows(connection, keys=unsent)}
        loader = CandidateLoader(connection, view, self._model)
        loader.add(found)
        return loader.pool(search.terms, vector, frequencies, statistics)

    def _facets(self, connection: Connection, view: View) -> Facets:
        follower, unsent = self._state(connection, view)
        if unsent:  # A count could reveal the topic of an erased thought.
            raise IndexUnavailable("Typesense is catching up.")
        request = {
            "q": "*",
            "filter_by": f"{documents.view_filter(view)} && opening:true",
            "facet_by": "kind,categories,topics",
            "max_facet_values": MAX_FACET_VALUES,
            # Newer servers may otherwise count only the values that are common in all projects.
            "facet_strategy": "exhaustive",
            "per_page": 1,
        }
        (answer,) = self._multi_search(follower, [request])
        counts = {
            facet["field_name"]: {each["value"]: each["count"] for each in facet["counts"]}
            for facet in answer["facet_counts"]
        }
        kinds, categories, topics = (counts.get(n, {}) for n in ("kind", "categories", "topics"))
        if any(len(path.encode()) >= FACET_LENGTH - 4 for path in topics):
            raise IndexUnavailable("A topic is too long for Typesense.")
        return Facets(answer["found"], kinds, categories, topics, "typesense")

    def _serving(self, connection: Connection) -> list[AnyRow]:
        suffix = self._sync.suffix(connection)
        return [row for row in _SERVING.rows(connection) if row.alias.endswith(suffix)]

    def _state(self, connection: Connection, view: View) -> tuple[AnyRow, list[int]]:
        """Return the row of the collection in use, and the view's thoughts with unsent changes."""
        if len(view.also) > (MAX_EXCLUDED_PATHS if view.outside else MAX_PATHS):
            raise IndexUnavailable("The topic has too many branches for Typesense's filter.")
        if not (serving := self._serving(connection)):
            raise IndexUnavailable("Typesense has no collection yet. Run `thoughtline maintain`.")
        scopes = [*view.scopes, feed.ERASED_PROJECTS]
        entries = [e for s in scopes for e in feed.read(connection, s, serving[0].position)]
        unsent = feed.keys_of(entries, *feed.ABOUT_THOUGHTS)
        if len(unsent) > MAX_UNSENT:
            raise IndexUnavailable("Typesense is catching up.")
        return serving[0], unsent

    def _multi_search(
        self, follower: AnyRow, searches: list[dict[str, Any]]
    ) -> list[dict[str, Any]]:
        shared = _EXACT_MATCH | {
            "collection": follower.alias,
            "include_fields": "key,thought_key,length,terms",
            "highlight_fields": "none",
        }
        if not searches:
            return []
        with self._cluster.client(wait=False) as client:
            asked = {"searches": [shared | request for request in searches]}
            limits = {"limit_multi_searches": len(searches)}
            answers = [*client.multi_search.perform(asked, limits)["results"]]
        for answer in answers:
            if "error" in answer:
                raise IndexUnavailable(
                    f"Typesense refused the search (HTTP {answer.get('code')})."
                    " Run `thoughtline index reconcile`."
                )
        return answers


def _searches(
    search: Search, terms: list[str], dimensions: int | None
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The keyword searches, and the searches by vector or by period."""
    shown, depth = documents.view_filter(search.view), min(search.depth, MAX_PAGE)
    # Typesense ANDs a query's words. So search for each word alone, and then for all together.
    queries = [*terms, *[" ".join(terms)] * (len(terms) > 1)]
    order = "_text_match:desc,length:asc,key:desc"
    page = {"filter_by": shown, "per_page": depth, "drop_tokens_threshold": depth, "sort_by": order}
    by_keyword = [page | {"q": query} for query in queries]
    dated = [f"{shown} && {part}" for p in search.periods for part in documents.in_period(p)]
    filters = [(each, depth // 2) for each in dated]
    if (embedded := search.vector.result()) is None or len(embedded) != dimensions:
        return by_keyword, [{"q": "*", "filter_by": f, "per_page": count} for f, count in filters]
    vector = json.dumps(embedded.astype(float).round(4).tolist())
    return by_keyword, [
        {
            "q": "*",
            "filter_by": each,
            "per_page": count,
            "vector_query": f"vector:({vector}, k:{count}, flat_search_cutoff:2000)",
        }
        for each, count in [(shown, depth), *filters]
    ]


def _documents(answer: dict[str, Any]) -> list[documents.Document]:
    return [hit["document"] for hit in answer["hits"]]
