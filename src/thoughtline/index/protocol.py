"""What the rest of the library needs from a search index, whichever it is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from sqlalchemy import Connection, func, select

from thoughtline.errors import InvalidInput
from thoughtline.index.candidates import pool_of
from thoughtline.index.pool import Pool, Search
from thoughtline.records import Check, Drift, Facets, Progress
from thoughtline.store.cache import Cache
from thoughtline.store.database import Database, Fault
from thoughtline.store.filings import CATEGORY, assignments
from thoughtline.store.tables import filings, thoughts
from thoughtline.store.visibility import View

MAX_FACET_VALUES = 100

_NO_UPKEEP = "The database's own index needs no upkeep. For Typesense, set typesense_nodes."


class Index(ABC):
    """The interface of a search index. The defaults suit one that lives inside the database."""

    overlaps_embedding = False
    """True if `search` has a server do the keyword search before it needs the query's vector, so
    that the caller gains by embedding the query in parallel."""
    needs_sync = False
    """True if the index is outside the database, and `sync` must send changes to it."""

    def __init__(self, database: Database, cache: Cache, model: str | None) -> None:
        self._database, self._cache, self._model = database, cache, model

    @abstractmethod
    def has_vectors(self, project: str) -> bool:
        """False if a search could not use a query's vector, so that embedding would be wasted."""

    @abstractmethod
    def search(self, search: Search) -> AbstractContextManager[tuple[Connection, Pool]]:
        """Find the candidates, and yield them with a read transaction that agrees with them."""

    @abstractmethod
    def thoughts_with_term(self, connection: Connection, project: str, term: str) -> np.ndarray:
        """The keys of the thoughts that contain a term. Some may belong to other projects."""

    @abstractmethod
    def faults(self) -> Iterable[Fault]:
        """Yield each mismatch between the database's indexes and its passages or vectors."""

    def search_among(self, connection: Connection, search: Search, keys: Sequence[int]) -> Pool:
        """Build a pool of these thoughts' passages (at least one), ignoring all others."""
        return pool_of(connection, search, keys, self._model)

    def facets(self, connection: Connection, view: View) -> Facets:
        """Count the thoughts of a view by kind, category and topic."""

        def by(column: Any, source: Any = thoughts) -> dict[str, int]:
            count = func.count(thoughts.c.key.distinct())
            query = select(column, count).select_from(source).group_by(column)
            query = query.where(view.where(), column.is_not(None)).order_by(count.desc(), column)
            return dict(connection.execute(query.limit(MAX_FACET_VALUES)).all())

        kinds, filed = by(thoughts.c.kind), assignments(view.in_scope())
        paths = by(filed.c.path, thoughts.join(filed, filed.c.thought_key == thoughts.c.key))
        categories = by(CATEGORY, thoughts.outerjoin(filings))
        return Facets(sum(kinds.values()), kinds, categories, paths, "database")

    def vector_problem(self) -> str | None:
        """Why stored vectors cannot be searched, with the remedy."""
        return None

    def prepare(self, at_most: int | None = None) -> None:  # noqa: B027
        """Build what a vector search needs, unless there are more than `at_most` vectors."""

    def sync(self, steps: int | None = None, progress: Progress | None = None) -> int:
        """Send changed thoughts and return how many. `steps` limits batches, and never waits."""
        return 0

    def holds_erased_projects(self) -> bool:
        """True if an external index has not yet taken in the erasure of some project."""
        return False

    def sync_after_write(self, written: int) -> bool:
        """Sync briefly after `written` thoughts were written. False if a worker must finish."""
        return True

    def health(self) -> Iterable[Check]:
        """The state of an external index, for `doctor`."""
        return ()

    def reconcile(self, dry_run: bool, progress: Progress | None) -> Drift:
        """Compare an external index with the store, and rebuild it if they differ."""
        raise InvalidInput(_NO_UPKEEP)

    def rebuild(self, progress: Progress | None) -> Drift:
        """Fill an external index again. The old contents serve until the new are complete."""
        raise InvalidInput(_NO_UPKEEP)
