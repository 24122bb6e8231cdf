"""Reads without ranking: one thought, a filtered and sorted page of them, or the journal."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from sqlalchemy import Connection, func, not_, or_, select

from thoughtline.errors import Forbidden
from thoughtline.index.metadata_cache import MetadataCache, Rows
from thoughtline.index.pool import OUTCOMES
from thoughtline.recall import cursors
from thoughtline.recall.query import read_view
from thoughtline.recall.words import Words, with_id
from thoughtline.records import (
    BANDS,
    Band,
    Change,
    Entry,
    Journal,
    Kind,
    Listing,
    Page,
    Sort,
    Thought,
    Validity,
)
from thoughtline.session import Session
from thoughtline.store.history import (
    find_change,
    foreign_tokens,
    list_changes,
    load_edits,
    to_changes,
)
from thoughtline.store.prepared import among
from thoughtline.store.rows import (
    THOUGHTS,
    AnyRow,
    AnySelect,
    check_page,
    distinct,
    find_thought,
    load_rows,
    to_thoughts,
)
from thoughtline.store.tables import GLOBAL, changes, edits, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.times import DAY, NEVER
from thoughtline.text.values import check_choice, check_flag, check_name


def get(session: Session, thought_id: str) -> Thought:
    with session.database.read() as connection:
        return to_thoughts(connection, [find_thought(connection, session.project, thought_id)])[0]


def browse(
    session: Session,
    view: View,
    pinned: bool | None,
    limit: int | None,
    offset: int,
    cursor: str | None,
) -> Page[Thought]:
    """A cursor holds the last thought's time and key, and the journal's end at the first page."""
    check_page(limit, offset)
    query = THOUGHTS.where(view.where()).order_by(thoughts.c.at.desc(), thoughts.c.key.desc())
    if pinned is not None:
        query = query.where(thoughts.c.pinned == check_flag(pinned, "pinned"))
    one_more = None if limit is None else limit + 1
    with session.database.read() as connection:
        if cursor is None:
            start = connection.scalar(select(func.max(edits.c.key))) or 0
            rows = connection.execute(query.limit(one_more).offset(offset))
            placed = {(row.at, row.key): row for row in rows}
        else:
            at, key, start = cursors.decode(cursors.THOUGHTS, cursor, offset)
            placed = _after(connection, view, query, (at, key), start, one_more)
        places = sorted(placed, reverse=True)[:limit]
        page = Page(to_thoughts(connection, [placed[each] for each in places]))
    if 0 < len(places) < len(placed):
        page.next_cursor = cursors.encode(cursors.THOUGHTS, *places[-1], start)
    return page


def _after(
    connection: Connection,
    view: View,
    query: AnySelect,
    last: tuple[int, int],
    start: int,
    limit: int | None,
) -> dict[tuple[int, int], AnyRow]:
    """At least the next `limit` rows after the place `last`, by their places.

    A thought whose time was changed after the edit `start` keeps the place that it had then.
    Otherwise it could cross the cursor, and be listed twice or never.
    """
    old, new = (state["at"].as_string() for state in edits.c["before", "after"])
    redated = select(edits.c.row_key, old).order_by(edits.c.key.desc())
    own = (edits.c.project + "").in_(view.scopes), edits.c.table_name == thoughts.name
    found = connection.execute(redated.where(edits.c.key > start, *own, old != new))
    first_at = {key: int(at) for key, at in found}
    has_moved = among(thoughts.c.key, values=[*first_at])
    follows = thoughts.c.at <= last[0], or_(thoughts.c.at < last[0], thoughts.c.key < last[1])
    rows = [*connection.execute(query.where(*follows, not_(has_moved)).limit(limit))]
    rows += connection.execute(query.where(has_moved)) if first_at else ()
    placed = {(first_at.get(row.key, row.at), row.key): row for row in rows}
    return {place: row for place, row in placed.items() if place < last}


def history(
    session: Session,
    thought_id: str | None,
    actor: str | None,
    action: str | None,
    limit: int | None,
    offset: int,
    cursor: str | None = None,
    count_to: int | None = None,
) -> Page[Change]:
    check_page(limit, offset)
    given = {"actor": actor, "action": action}
    equal = {name: check_name(value, name) for name, value in given.items() if value is not None}
    before = None if cursor is None else cursors.decode(cursors.CHANGES, cursor, offset)[0]
    one_more = None if limit is None else limit + 1
    with session.database.read() as connection:
        project = session.project
        hidden = foreign_tokens(connection, project, session.grant)
        found = list_changes(
            connection, project, one_more, offset, equal, thought_id, count_to, before, hidden
        )
        page = Page(found[:limit])
        if 0 < len(page) < len(found):
            last = connection.execute(select(changes.c.key).filter_by(id=page[-1].id)).one()
            page.next_cursor = cursors.encode(cursors.CHANGES, last.key)
    return page


MAX_COUNTED = 1000
MAX_NAMES = 200
OPENING = 200


def journal(
    session: Session, actor: str | None, action: str | None, limit: int, offset: int
) -> Journal:
    page = history(session, None, actor, action, limit, offset, count_to=MAX_COUNTED)
    scopes = [changes.c.project == scope for scope in (session.project, GLOBAL)]
    with session.database.read() as connection:
        actors, actions = (
            sorted(
                {name for own in scopes for name in distinct(connection, column, MAX_NAMES, own)}
            )
            for column in changes.c["actor", "action"]
        )
    return Journal(page, actors, actions)


def change(session: Session, change_id: str, limit: int | None, offset: int) -> Change:
    check_page(limit, offset)
    with session.database.read() as connection:
        row = find_change(connection, session.project, change_id)
        if row.key in foreign_tokens(connection, session.project, session.grant):
            raise Forbidden("That change concerns a project that this token is not for.")
        (found,) = to_changes(connection, session.project, [row])
        found = replace(
            found, edits=load_edits(connection, session.project, row.key, limit, offset)
        )
    return replace(found, excerpts=excerpts_for(session, [found]))


def excerpts_for(session: Session, found: Iterable[Change]) -> dict[str, str]:
    """The openings of the thoughts that these changes refer to, by id."""
    ids = set()
    for edit in (edit for change in found for edit in change.edits):
        rows = edit.before or {}, edit.after or {}
        ids.add(edit.thought_id)
        ids.update(row.get(name) for row in rows for name in ("other_id", "superseded_by"))
    return openings(session, filter(None, ids))


def openings(session: Session, ids: Iterable[str]) -> dict[str, str]:
    query = select(thoughts.c.id, func.substr(thoughts.c.content, 1, OPENING)).where(
        among(thoughts.c.id, values=[*map(str, ids)]),
        (thoughts.c.project + "").in_([session.project, GLOBAL]),
    )
    with session.database.read() as connection:
        return dict(connection.execute(query).all())


SOON_DAYS = 14
NONE = "none"
"""The filter value that selects the thoughts with no outcome, or with no category."""


@dataclass(frozen=True, slots=True)
class Filters:
    words: str | None
    confidence: str | None
    outcome: str | None
    validity: str | None
    superseded: bool | None
    hidden: bool | str | None
    """A reason, such as `archived`, selects the thoughts that the overview counts under it."""
    kind: str | None
    category: str | None
    topic: str | None


def listing(
    session: Session, wanted: Filters, sort: str, descending: bool, limit: int, offset: int
) -> Listing:
    check_page(limit, offset)
    by, sign = (
        check_choice(sort, "sort", get_args(Sort)),
        1 - 2 * check_flag(descending, "descending"),
    )
    category = None if wanted.category == NONE else wanted.category
    view = read_view(session, wanted.topic, category, include_hidden=True)
    words = None if wanted.words is None else Words.read(session, wanted.words)
    with session.metadata() as (connection, metadata):
        chosen = metadata.shown(view).copy()
        for condition in _conditions(metadata, view, wanted):
            chosen &= condition
        if words and wanted.words:
            keys = words.thoughts(session, connection).tolist()
            keys += with_id(connection, session.project, wanted.words)
            chosen &= np.isin(metadata.rows.key, keys)
        # Missing values come last in both directions, and ties are listed newest first.
        values = np.nan_to_num(sign * _values(metadata, by), nan=np.inf)
        order = values, -metadata.rows.at, -metadata.rows.key
        indices = _first(np.flatnonzero(chosen), order, offset + limit)[offset:]
        rows = load_rows(connection, metadata.rows.key[indices].tolist())
        found = zip(to_thoughts(connection, rows), rows, strict=True)
        entries = [Entry(thought, view.reasons_hidden(row)) for thought, row in found]
    return Listing(entries, int(np.count_nonzero(chosen)), view.advice)


def in_band(rows: Rows, band: Band) -> np.ndarray:
    if band == "unscored":
        return np.isnan(rows.confidence)
    ceiling = min((floor for floor in BANDS.values() if floor > BANDS[band]), default=np.inf)
    return (rows.confidence >= BANDS[band]) & (rows.confidence < ceiling)


def with_validity(rows: Rows, view: View, validity: Validity) -> np.ndarray:
    lasting, expired = rows.valid_until == NEVER, view.retired(rows)["expired"]
    return {
        "lasting": lasting,
        "ending": ~lasting & ~expired,
        "soon": ~expired & (rows.valid_until <= view.moment + SOON_DAYS * DAY),
        "expired": expired,
    }[validity]


def _conditions(metadata: MetadataCache, view: View, wanted: Filters) -> Iterator[np.ndarray]:
    rows = metadata.rows
    if wanted.confidence is not None:
        yield in_band(rows, check_choice(wanted.confidence, "confidence", get_args(Band)))
    if wanted.outcome is not None:
        outcome = check_choice(wanted.outcome, "outcome", [*OUTCOMES, NONE])
        yield rows.outcome == OUTCOMES.get(outcome, 0)
    if wanted.validity is not None:
        validity = check_choice(wanted.validity, "validity", get_args(Validity))
        yield with_validity(rows, view, validity)
    if wanted.superseded is not None:
        yield view.retired(rows)["superseded"] == check_flag(wanted.superseded, "superseded")
    if isinstance(wanted.hidden, str):
        by_reason = metadata.hidden_by(view)
        yield by_reason[check_choice(wanted.hidden, "hidden", [*by_reason])]
    elif wanted.hidden is not None:
        yield metadata.hidden(view) == check_flag(wanted.hidden, "hidden")
    if wanted.kind is not None:
        yield metadata.names.equal(rows.kind, check_choice(wanted.kind, "kind", get_args(Kind)))
    if wanted.category == NONE:
        yield rows.category < 0


def _values(metadata: MetadataCache, by: Sort) -> np.ndarray:
    """The sort key of each row, or NaN where the thought has no such value."""
    rows = metadata.rows
    match by:
        case "category" | "topic":
            return metadata.names.ranks(getattr(rows, by))
        case "validity" | "superseded":
            times = rows.valid_until if by == "validity" else rows.superseded_at
            return np.where(times == NEVER, np.nan, times)
        case "outcome":
            return np.where(rows.outcome == 0, np.nan, rows.outcome)
    return getattr(rows, by)


def _first(indices: np.ndarray, order: Sequence[np.ndarray], count: int) -> np.ndarray:
    """The first `count` indices by the columns `order`, by partial sort. The last has no ties."""
    if len(indices) > count:
        values = order[0][indices]
        cut = np.partition(values, count - 1)[count - 1]
        ahead, level = indices[values < cut], indices[values == cut]
        if len(ahead) + len(level) > count:
            level = _first(level, order[1:], count - len(ahead))
        indices = np.concatenate([ahead, level])
    return indices[np.lexsort([column[indices] for column in reversed(order)])]
