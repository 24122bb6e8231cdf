"""The write path: each edit is recorded, with old and new values, in the same transaction."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, update

from thoughtline.errors import Conflict
from thoughtline.store import feed, filings, moves
from thoughtline.store.database import Database
from thoughtline.store.former_names import require_present
from thoughtline.store.grants import Grant
from thoughtline.store.passages import SOURCE_COLUMNS, add_passages, rebuild_passages
from thoughtline.store.prepared import inserting
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import (
    GLOBAL,
    capabilities,
    changes,
    concepts,
    edits,
    intent_events,
    jobs,
    plugin_records,
    taxonomy_versions,
    thoughts,
    tokens,
    topics,
)
from thoughtline.text.times import now

Values = dict[str, Any]

_FEED_KINDS = {
    thoughts.name: feed.THOUGHT,
    topics.name: feed.TOPICS,
    concepts.name: feed.TAXONOMY,
    taxonomy_versions.name: feed.TAXONOMY,
    capabilities.name: feed.INTENTS,
    intent_events.name: feed.INTENTS,
}
_IDENTIFYING = {
    intent_events: ("phrase", "capability"),
    capabilities: ("id",),
    plugin_records: ("id", "collection", "parent_id"),
}
"""Columns that every edit includes even if unchanged, so that a reader can identify the row."""
_NOTED = jobs.name, tokens.name
"""Tables that belong to no project. The journal only notes what is done to them."""

_writing_to: ContextVar[Database | None] = ContextVar("writing_to", default=None)


@dataclass(slots=True)
class OpenChange:
    """A journal entry in progress. It may span transactions, and is stored with its first edit."""

    project: str
    actor: str
    grant: Grant
    action: str
    reason: str | None = None
    root_key: int | None = None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    key: int | None = None
    is_global: bool = False
    """True while it has touched only the global scope, which makes every project list it."""

    @property
    def stored_id(self) -> str | None:
        """Its id, or None if it has made no edit and so is not in the journal."""
        return self.id if self.key else None


class Writer:
    """Writes to journalled tables within one transaction.

    In each method, `project` is the scope that the edited row belongs to.
    """

    def __init__(self, connection: Connection, change: OpenChange) -> None:
        self.connection = connection
        self.change = change
        self.reworded: list[int] = []
        """The thoughts that got new passages, and so need vectors."""
        self._edits: list[Values] = []
        self.exchanged: set[str] = set()
        """The projects that rows have moved from or to."""
        self._inserted: set[int] = set()
        self._moves: list[moves.Move] = []

    def insert(
        self, table: Table, project: str, rows: Sequence[Values], other: int | None = None
    ) -> list[int]:
        """Insert rows and return their keys. A row may supply its key, and omit NULL columns.

        `other` is the key of the thought that the rows were copied from, if any.
        """
        if not rows:
            return []
        statement = inserting(table, keyed="key" in rows[0], returning=True)
        keys = [statement.rows(self.connection, **row)[0].key for row in rows]
        for key, row in zip(keys, rows, strict=True):
            self.record(table, project, key, None, _without_nulls(row), other=other)
        if table is thoughts:
            add_passages(self.connection, [r | {"key": k} for k, r in zip(keys, rows, strict=True)])
            self.reworded += keys
            self._inserted.update(keys)
        if table is topics:
            self._drop_automatic_topics({row["thought_key"] for row in rows} - self._inserted)
        return keys

    def update(
        self,
        table: Table,
        project: str,
        row: AnyRow,
        values: Mapping[str, Any],
        other: int | None = None,
    ) -> None:
        """Set the `values` that differ from `row`. `other` is a thought that they depend on."""
        old = row._asdict()
        # Compare reprs: Python treats True and 1 as equal, even nested, but JSON does not.
        after = {name: new for name, new in values.items() if repr(old[name]) != repr(new)}
        if not after:
            return
        self.connection.execute(update(table).where(table.c.key == row.key).values(after))
        after |= {name: old[name] for name in _IDENTIFYING.get(table, ()) if name not in after}
        before = {name: old[name] for name in after}
        self.record(table, project, row.key, before, after, old.get("thought_key"), other)
        if "project" in after:
            self._note_move(table, row, after)
        if table is thoughts and not SOURCE_COLUMNS.isdisjoint(after):
            rebuild_passages(self.connection, [row.key])
            self.reworded.append(row.key)
        if table is thoughts and not filings.CLASSIFIER_INPUTS.isdisjoint(after):
            filings.outdate(self.connection, [row.key], reworded="content" in after)
        if after.get("no_topics"):
            self._drop_automatic_topics({row.key})

    def delete(self, table: Table, project: str, rows: Sequence[AnyRow]) -> None:
        if rows:
            statement = delete(table).where(table.c.key == bindparam("doomed"))
            self.connection.execute(statement, [{"doomed": row.key} for row in rows])
        for row in rows:
            self.record(table, project, row.key, _without_nulls(row._asdict()), None)
        if table is topics:
            self._drop_automatic_topics({row.thought_key for row in rows})

    def record(
        self,
        table: Table,
        project: str,
        key: int,
        before: Values | None,
        after: Values | None,
        owner: int | None = None,
        other: int | None = None,
    ) -> None:
        """Journal an edit without touching its table. Every write's grant is checked here."""
        self.change.grant.require_changing(project)
        values = _without_nulls(before or {}) | _without_nulls(after or {})
        self._edits.append(
            {
                "project": project,
                "table_name": table.name,
                "row_key": key,
                "thought_key": key if table is thoughts else values.get("thought_key", owner),
                "other_key": values.get("other_key") or values.get("superseded_by", other),
                "before": before,
                "after": after,
            }
        )

    def flush(self) -> None:
        """Write the buffered edits. This also happens when the transaction ends."""
        if not self._edits:
            return
        added = (e for e in self._edits if e["before"] is None and e["table_name"] not in _NOTED)
        if added_to := {edit["project"] for edit in added} - {GLOBAL}:
            require_present(self.connection, added_to)
        moves.follow(self.connection, self._moves)
        self._moves.clear()
        change = self.change
        only_global = all(edit["project"] == GLOBAL for edit in self._edits)
        if change.key is None:
            change.is_global = only_global
            (row,) = inserting(changes, returning=True).rows(
                self.connection,
                id=change.id,
                project=GLOBAL if only_global else change.project,
                at=now(),
                actor=change.actor,
                action=change.action,
                reason=change.reason,
                root_key=change.root_key,
            )
            change.key = row.key
        elif change.is_global and not only_global:
            change.is_global = False
            own = changes.c.key == change.key
            self.connection.execute(update(changes).where(own).values(project=change.project))
        inserting(edits).run(self.connection, (e | {"change_key": change.key} for e in self._edits))
        self._publish()
        self._edits.clear()

    def _note_move(self, table: Table, row: AnyRow, after: Values) -> None:
        ends = row.project, after["project"]
        self.exchanged.update(ends)
        for project in ends:
            self.change.grant.require_changing(project)
            if table is not thoughts and (kind := _FEED_KINDS.get(table.name)):
                feed.publish(self.connection, project, kind)
        if table is thoughts:
            self._moves.append(moves.Move(row.key, *ends, row.fingerprint, after["fingerprint"]))
            self.reworded.append(row.key)

    def _publish(self) -> None:
        for edit in self._edits:
            kind, project = _FEED_KINDS.get(edit["table_name"]), edit["project"]
            is_new = edit["before"] is None and self.change.root_key is None
            if is_new and edit["table_name"] == intent_events.name:
                feed.publish(self.connection, project, feed.EVENT, [edit["row_key"]])
            elif kind:
                feed.publish(self.connection, project, kind, filter(None, [edit["thought_key"]]))

    def _drop_automatic_topics(self, keys: set[int]) -> None:
        """Delete these thoughts' automatic topics, because a caller has set their topics."""
        if keys:
            filings.drop_topics(self.connection, keys)
            filings.outdate(self.connection, keys, reworded=True)


@contextmanager
def writing(database: Database, change: OpenChange, *, confined: bool = False) -> Iterator[Writer]:
    """Write one atomic batch of `change`. Make no model or network calls inside it.

    A `confined` batch touches only its own project, so it does not block other projects.
    """
    if _writing_to.get() is database:  # It would wait for its own lock.
        raise Conflict("A change cannot begin inside another. Finish that one first.")
    outer = _writing_to.set(database)
    try:
        with database.write(change.project if confined else None) as connection:
            writer = Writer(connection, change)
            yield writer
            writer.flush()
    finally:
        _writing_to.reset(outer)


def _without_nulls(row: Values) -> Values:
    return {name: value for name, value in row.items() if value is not None and name != "key"}
