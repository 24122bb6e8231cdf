"""Checks that the schema, rows, journal and derived data agree, and repairs derived data."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Index, Table, TextClause, delete, exists, func, select, text
from sqlalchemy.dialects import sqlite
from sqlalchemy.schema import CreateIndex, CreateTable, DropTable

from thoughtline.derived import Derived
from thoughtline.errors import StoreError
from thoughtline.jobs.vectors import backfill
from thoughtline.records import Check
from thoughtline.session import Session
from thoughtline.store import tables
from thoughtline.store.database import REPAIR, Database, Fault
from thoughtline.store.journal import Values
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import pages, streamed
from thoughtline.store.tables import edits, metadata
from thoughtline.text.times import now

_Verify = Callable[[Database], Iterable[Fault]]
_FINAL = "That is not derived, so it cannot be rebuilt. Restore the store from a backup."
_WHEN_SOUND = {
    "indexes": "agree with the passages and vectors",
    "journal": "its replay gives the rows",
    "passages": "agree with the thoughts",
}


def checks(session: Session, repair: bool) -> list[Check]:
    database, registry = session.database, session.registry()
    found = [*_check(database, "schema", partial(missing, registry), repair)]
    if any(check.status == "error" for check in found):
        return found
    has_repaired = bool(found)
    parts: list[tuple[str, _Verify]] = [
        # The indexes come first, since repairing anything else fires their triggers.
        ("indexes", lambda _: session.index.faults()),
        ("references", dangling),
        ("journal", faults),
        *((each.name, each.verify) for each in registry),
    ]
    for name, verify in parts:
        own = [*_check(database, name, verify, repair)]
        has_repaired |= any(check.status == "ok" for check in own)
        found += own or ([Check(name, "ok", _WHEN_SOUND[name])] if name in _WHEN_SOUND else [])
    if repair:
        found += _rebuild(session, has_repaired)
    return found


def _check(database: Database, name: str, verify: _Verify, repair: bool) -> Iterator[Check]:
    """Report each fault. After a repair, verify again and report what is left."""
    faults = [*verify(database)]
    if repair and (repairs := [fault.repair for fault in faults if fault.repair]):
        for each in repairs:
            each()
        before, faults = faults, [*verify(database)]
        left = {fault.problem for fault in faults}
        yield from (
            Check(name, "ok", f"Repaired. {f.problem}") for f in before if f.problem not in left
        )
    for fault in faults:
        yield Check(name, "error", f"{fault.problem} {REPAIR if fault.repair else _FINAL}")


def _rebuild(session: Session, has_repaired: bool) -> Iterator[Check]:
    if embedded := backfill(session, all_projects=True).embedded:
        yield Check("vectors", "ok", f"Repaired. Thoughts without vectors: {embedded:,}.")
    if not has_repaired:
        return
    session.cache.clear()
    if embedded:  # The index may have been built for the size of damaged vectors.
        yield from _check(
            session.database, "indexes", lambda _: session.index.faults(), repair=True
        )
    for each in session.registry():
        try:
            if each.rebuild:
                each.rebuild(session)
        except StoreError as error:
            yield Check(each.name, "warning", f"{error} Then run `thoughtline index rebuild`.")


def missing(registry: Sequence[Derived], database: Database) -> Iterator[Fault]:
    owners = {table: each for each in registry for table in each.tables}
    with database.read() as connection:
        present = database.object_names(connection)
    for table in metadata.sorted_tables:
        if table.name not in present:
            problem, owner = f"The table {table.name} is missing.", owners.get(table)
            if owner and owner.irreplaceable:
                problem += f" Only a backup can bring back {owner.irreplaceable}."
            yield Fault(problem, partial(_create, database, table) if owner else None)
        else:
            for index in table.indexes:
                if index.name not in present:
                    repair = partial(_run, database, _definition(index))
                    yield Fault(f"The index {index.name} is missing.", repair)


def _definition(index: Index) -> TextClause:
    """Return an index's CREATE statement, in SQLite's dialect. PostgreSQL accepts it too."""
    return text(str(CreateIndex(index, if_not_exists=True).compile(dialect=sqlite.dialect())))


def _create(database: Database, table: Table) -> None:
    """Create a missing table, and recreate those that refer to it, whose rows are now invalid."""
    referring = [
        t for t in metadata.sorted_tables if any(k.references(table) for k in t.foreign_keys)
    ]
    with database.write() as connection:
        if table.name in database.object_names(connection):
            return
        for each in referring:
            connection.execute(DropTable(each, if_exists=True))
        for each in (table, *referring):
            connection.execute(CreateTable(each))
            for index in each.indexes:
                connection.execute(_definition(index))
            # Cursors and quotes may hold old keys. The time in milliseconds is above them all.
            if "key" in each.c:
                database.set_last_keys(connection, {each.name: now() // 1000})


def dangling(database: Database) -> Iterator[Fault]:
    """Find broken foreign keys, as left by tools such as `sqlite3` that do not enforce them."""
    with database.read() as connection:
        for table in metadata.sorted_tables:
            for key in table.foreign_keys:
                target = key.column.table.alias("target").c[key.column.name]
                lost = key.parent.is_not(None), ~exists().where(target == key.parent)
                if count := connection.scalar(select(func.count()).select_from(table).where(*lost)):
                    repair = partial(_run, database, delete(table).where(*lost))
                    yield Fault(
                        f"Rows of {table.name} whose {key.parent.name} leads nowhere: {count:,}.",
                        repair if key.ondelete == "CASCADE" else None,
                    )


def _run(database: Database, *statements: Any) -> None:
    with database.write() as connection:
        for statement in statements:
            connection.execute(statement)


JOURNALLED = (
    tables.thoughts,
    tables.topics,
    tables.sightings,
    tables.links,
    tables.concepts,
    tables.statements,
    tables.taxonomy_versions,
    tables.intent_events,
    tables.capabilities,
    tables.plugin_records,
    tables.former_names,
    tables.retentions,
)

_EDITS = Prepared(
    select(*edits.c["key", "after"], edits.c.before.is_(None)).where(among(edits.c.key))
)


def faults(database: Database) -> Iterator[Fault]:
    with database.read() as connection:
        for table in JOURNALLED:
            differing = _differences(connection, table)
            if first := next(differing, None):
                count = 1 + sum(1 for _ in differing)
                yield Fault(f"Rows of {table.name} that differ from the journal: {count:,}{first}.")


def _differences(connection: Connection, table: Table) -> Iterator[str]:
    names = [column.name for column in table.c if column.name != "key"]
    rows = streamed(connection, select(table).order_by(table.c.key))
    stored = ((row.key, "stored", row._asdict()) for row in rows)
    both = heapq.merge(_replayed(connection, table), stored, key=itemgetter(0))
    for key, sides in groupby(both, itemgetter(0)):
        match {side: values for _, side, values in sides}:
            case {"stored": row, "replayed": expected}:
                if wrong := [name for name in names if row[name] != expected.get(name)]:
                    yield f" (key {key} has another {wrong[0]})"
            case {"stored": _}:
                yield f" (key {key} should not be there)"
            case _:
                yield f" (key {key} is missing)"


def _replayed(connection: Connection, table: Table) -> Iterator[tuple[int, str, Values]]:
    """Replay a table's journal, and yield the rows that should exist, in key order."""
    for key, own in groupby(_edits(connection, table), itemgetter(0)):
        row = None
        for _, after, is_insert in own:
            if after is None or is_insert:
                row = after
            elif row is not None:
                row |= after
        if row is not None:
            yield key, "replayed", row


def _edits(connection: Connection, table: Table) -> Iterator[tuple[int, Any, bool]]:
    """A table's edits by row, oldest first. Only the keys are sorted, which is much cheaper."""
    order = edits.c["row_key", "key"]
    query = select(*order).filter_by(table_name=table.name).order_by(*order)
    for page in pages(connection, query):
        found = {row.key: row for row in _EDITS.rows(connection, keys=[key for _, key in page])}
        yield from ((row_key, *found[key][1:]) for row_key, key in page)
