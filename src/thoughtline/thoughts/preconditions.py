"""Optimistic locking for revisions: a field is written only if nobody has changed it meanwhile."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, select

from thoughtline.errors import EditConflict, InvalidInput, shown
from thoughtline.records import SHORT_ID, Thought
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import changes, edits, thoughts, topics
from thoughtline.text.times import parse_time, to_datetime
from thoughtline.thoughts.fields import THOUGHT_FIELDS

Precondition = Callable[[Thought, Thought], Sequence[str]]
"""Names the stale fields, given a thought as it is and as a revision would leave it."""

EXPECTABLE = (
    *(name for name in THOUGHT_FIELDS if name != "supersedes"),
    *("outcome", "pinned", "archived", "superseded_by"),
)


def expecting(expected: object) -> Precondition:
    """The precondition that these fields still have these values, as `get` returned them."""
    if not isinstance(expected, Mapping):
        raise InvalidInput(f"expected cannot be {shown(expected)}. Map fields to their old values.")
    if unknown := [name for name in expected if name not in EXPECTABLE]:
        raise InvalidInput(
            f"expected has no field {shown(unknown[0])}. Choose from {', '.join(EXPECTABLE)}."
        )
    wanted = {name: _comparable(name, value) for name, value in expected.items()}
    return lambda thought, _: [
        name
        for name, value in wanted.items()
        if _comparable(name, getattr(thought, _column(name))) != value
    ]


def _column(name: str) -> str:
    return "category_id" if name == "category" else name


def _comparable(name: str, value: Any) -> Any:
    if name in ("at", "valid_until") and value is not None:
        return to_datetime(parse_time(value, f"expected {name}"))
    if name == "topics" and isinstance(value, list | tuple):
        return [t.get("path") if isinstance(t, Mapping) else getattr(t, "path", t) for t in value]
    return value


def conflict(connection: Connection, key: int, stale: Sequence[str]) -> EditConflict:
    change = last_change(connection, key, stale)
    who = f", last by {change.actor} in change {change.id[:SHORT_ID]}" if change else ""
    return EditConflict(
        f"The thought no longer has the expected {' and '.join(stale)}. It was changed{who}."
        " Nothing was saved. Read it again, and repeat your revision on what it says now.",
        stale,
    )


def last_change(connection: Connection, key: int, names: Sequence[str]) -> AnyRow | None:
    """The latest change that set one of a thought's fields."""
    query = (
        select(changes, *edits.c["table_name", "after"])
        .join_from(edits, changes)
        .where(edits.c.thought_key == key)
        .order_by(edits.c.key.desc())
    )
    columns = {*map(_column, names)}
    for row in connection.execute(query).all():
        if row.table_name == topics.name and "topics" in names:
            return row
        if row.table_name == thoughts.name and not columns.isdisjoint(row.after or ()):
            return row
    return None
