"""The index of a SQLite store: a resident index, with FTS5's posting lists."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from sqlalchemy import Connection

from thoughtline.index.pool import Pool, Search
from thoughtline.index.protocol import Index
from thoughtline.index.resident.scope_index import State, read_state
from thoughtline.index.resident.search import ResidentIndex, parse_keys
from thoughtline.index.sqlite import checks
from thoughtline.index.sqlite.index_file import IndexFile
from thoughtline.store.cache import Cache
from thoughtline.store.database import Fault
from thoughtline.store.passages import scope_of
from thoughtline.store.sqlite import SQLite
from thoughtline.store.tables import GLOBAL

# FTS5 only lists the passages. Its own BM25 counts over all projects, and is ten times slower.
_POSTINGS = """SELECT
    (SELECT group_concat(rowid) FROM passage_terms WHERE passage_terms MATCH value)
    FROM json_each(?)"""
_WITH_TERM = """SELECT group_concat(thought_key) FROM passages
    WHERE key IN (SELECT rowid FROM passage_terms WHERE passage_terms MATCH ?)"""


class SQLiteIndex(Index):
    _database: SQLite

    def __init__(self, database: SQLite, cache: Cache, model: str | None) -> None:
        super().__init__(database, cache, model)
        self._resident = ResidentIndex(
            cache, model, _states, _postings, lambda scope: IndexFile(database, scope, model)
        )

    def has_vectors(self, project: str) -> bool:
        resident = self._resident
        if resident.cached(project).embedded or resident.cached(GLOBAL).embedded:
            return True
        with self._database.read() as connection, resident.current(connection, project) as scopes:
            return any(scope.embedded for scope in scopes)

    def thoughts_with_term(self, connection: Connection, project: str, term: str) -> np.ndarray:
        either = f"{_token(project, term)} OR {_token(GLOBAL, term)}"
        return parse_keys(connection.exec_driver_sql(_WITH_TERM, (either,)).scalar())

    def faults(self) -> Iterator[Fault]:
        yield from checks.faults(self._database)
        yield from checks.file_faults(self._database, self._model)

    @contextmanager
    def search(self, search: Search) -> Iterator[tuple[Connection, Pool]]:
        with self._database.read() as connection:
            yield connection, self._resident.pool(connection, search)


def _states(connection: Connection, _project: str) -> tuple[State, State]:
    state = read_state(connection)
    return state, state


def _postings(connection: Connection, scope: str, terms: Sequence[str]) -> list[np.ndarray]:
    cursor = connection.connection.cursor()
    cursor.execute(_POSTINGS, [json.dumps([_token(scope, term) for term in terms])])
    return [parse_keys(keys) for (keys,) in cursor.fetchall()]


def _token(project: str, term: str) -> str:
    return f'"{scope_of(project)}_{term}"'
