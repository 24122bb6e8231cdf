"""Compares FTS5's lists of terms, and the index files, with the passages."""

import sqlite3
import zlib
from collections.abc import Iterator
from functools import partial

import numpy as np
from sqlalchemy import Connection, exc, select

from thoughtline.index.resident.scope_index import ScopeIndex, State, read_state
from thoughtline.index.sqlite.index_file import IndexFile
from thoughtline.store import schema
from thoughtline.store.database import Database, Fault
from thoughtline.store.sqlite import SQLite
from thoughtline.store.tables import thoughts

_TRIGGERS = "passage_added", "passage_removed"
_SCOPED = "SELECT key, scope || '_' || replace(terms, ' ', ' ' || scope || '_') FROM passages"


def faults(database: Database) -> Iterator[Fault]:
    with database.read() as connection:
        present = database.object_names(connection)
        if not present >= {"passage_terms", *_TRIGGERS}:
            problem = "The text index, or one of its triggers, is missing."
        elif not _agrees(connection):
            problem = "The text index differs from the passages."
        else:
            return
    yield Fault(problem, partial(_rebuild, database))


def file_faults(database: SQLite, model: str | None) -> Iterator[Fault]:
    """A file can only be wrong if rows were changed with plain SQL after it was written."""
    if not database.index_folder.is_dir():
        return
    with database.read() as connection:
        state, scopes = read_state(connection), select(thoughts.c.project).distinct()
        files = {scope: IndexFile(database, scope, model) for scope in connection.scalars(scopes)}
        wrong = [
            scope
            for scope, file in files.items()
            if file.path.exists()
            and _digest(connection, state, ScopeIndex(scope, model, file))
            != _digest(connection, state, ScopeIndex(scope, model))
        ]
    if wrong:
        yield Fault("An index file differs from the store.", database.remove_index_files)


def _digest(connection: Connection, state: State, index: ScopeIndex) -> list[int]:
    index.catch_up(connection, state)
    *columns, thread, author = index.rows
    for names, codes in ((index.threads.names, thread), (index.authors.names, author)):
        columns.append(np.array([*map(hash, names), 0])[codes])
    columns += [index.scales, index.codes.sum(axis=1)]
    return [zlib.crc32(column[index.present].data) for column in columns]


def _agrees(connection: Connection) -> bool:
    """Compare index and passages by a sum of hashes, since they come in different orders."""
    rows = connection.connection.cursor().execute
    try:
        # It goes away when this transaction is rolled back.
        connection.exec_driver_sql(
            "CREATE VIRTUAL TABLE temp.listed USING fts5vocab(main, passage_terms, instance)"
        )
        listed = sum(map(hash, rows("SELECT doc, term FROM temp.listed")))
    except (sqlite3.DatabaseError, exc.DatabaseError) as error:
        code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF
        if code not in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT):
            raise
        return False
    return listed == sum(hash((k, term)) for k, terms in rows(_SCOPED) for term in {*terms.split()})


def _rebuild(database: Database) -> None:
    with database.write() as connection:
        run = connection.exec_driver_sql
        for trigger in _TRIGGERS:
            run(f"DROP TRIGGER IF EXISTS {trigger}")
        _drop(connection)
        schema.create_text_index(connection)
        run(f"INSERT INTO passage_terms(rowid, terms) {_SCOPED}")


def _drop(connection: Connection) -> None:
    """Drop the text index. FTS5 must open it for that, so its shadow tables are reset first."""
    run = connection.exec_driver_sql
    declared = "SELECT sql FROM sqlite_master WHERE name = ?"
    run("CREATE VIRTUAL TABLE blank USING fts5(terms, content='', detail=none, columnsize=0)")
    for part in ("data", "idx", "config"):
        run(f"DROP TABLE IF EXISTS passage_terms_{part}")
        if run(declared, ("passage_terms",)).first():
            run(run(declared, (f"blank_{part}",)).scalar_one().replace("blank", "passage_terms"))
            run(f"INSERT INTO passage_terms_{part} SELECT * FROM blank_{part}")
    run("DROP TABLE blank")
    run("DROP TABLE IF EXISTS passage_terms")
