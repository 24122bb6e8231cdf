"""Keeps a resident index of each large project that this process searches often.

A search in memory takes a third of the CPU, and is exact. Loading a project costs about as much as
one search in the database for every thousand passages, so it begins after that many searches. A
short-lived process therefore loads nothing, and an evicted project must earn its place again.
"""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import Connection

from thoughtline.errors import StoreError
from thoughtline.index.resident.scope_index import State
from thoughtline.index.resident.search import ResidentIndex
from thoughtline.index.statistics import Statistics
from thoughtline.store import feed
from thoughtline.store.cache import Cache
from thoughtline.store.database import Database, slow_work
from thoughtline.store.passages import scope_of
from thoughtline.store.tables import GLOBAL

MIN_PASSAGES = 2000
MIN_SEARCHES, PASSAGES_PER_SEARCH = 20, 1000
BYTES_PER_PASSAGE = 250
"""Beside its vector."""
MAX_SHARE = 0.25
"""A project that would take more of the cache than this stays in the database."""

_POSTINGS = """SELECT (
    SELECT string_agg(int8send(passage_key), '') FROM passage_terms
    WHERE term = term_number(%s, asked)
) FROM unnest(%s::text[]) asked"""


@dataclass(slots=True)
class _Demand:
    searches: int = 0
    loading: threading.Lock = field(default_factory=threading.Lock)
    nbytes: int = 0


class BusyProjects:
    def __init__(self, database: Database, cache: Cache, model: str | None) -> None:
        self._database, self._cache = database, cache
        self.resident = ResidentIndex(cache, model, _states, _postings)

    def holds(self, project: str) -> bool:
        scopes = (self._cache.peek(("index", scope)) for scope in (project, GLOBAL))
        return all(scope and scope.is_loaded for scope in scopes)

    def count_search(self, project: str, statistics: Statistics) -> None:
        """Note a search in the database. If loading the project is now due, begin it."""
        nbytes = statistics.size * (statistics.codes.shape[1] + BYTES_PER_PASSAGE)
        if statistics.size < MIN_PASSAGES or nbytes > MAX_SHARE * self._cache.limit:
            return
        demand = self._cache.get(("demand", project), None, _Demand)
        demand.searches += 1
        is_due = demand.searches >= max(MIN_SEARCHES, statistics.size // PASSAGES_PER_SEARCH)
        if is_due and demand.loading.acquire(blocking=False):
            threading.Thread(target=self._load, args=(project, demand), daemon=True).start()

    def _load(self, project: str, demand: _Demand) -> None:
        try:
            with (
                suppress(StoreError),  # Searches go on in the database, and report the error.
                slow_work(),
                self._database.read() as connection,
                self.resident.current(connection, project),
            ):
                pass
        finally:
            demand.searches = 0
            demand.loading.release()


def _states(connection: Connection, project: str) -> tuple[State, State]:
    """Each scope has its own position, since only one scope's entries commit in order."""
    own, shared = feed.heads(connection, project)
    return State(own), State(shared)


def _postings(connection: Connection, scope: str, terms: Sequence[str]) -> list[np.ndarray]:
    cursor = connection.connection.cursor()
    cursor.execute(_POSTINGS, [scope_of(scope), [*terms]], binary=True)  # type: ignore[call-arg]
    lists = (np.frombuffer(keys or b"", ">i8").astype(np.int64) for (keys,) in cursor.fetchall())
    return [np.sort(keys) for keys in lists]
