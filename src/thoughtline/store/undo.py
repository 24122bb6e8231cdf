"""Undoes a change, or one verdict within it, by writing the inverse edits as a new change."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, exists, func, or_, select, tuple_, update

from thoughtline.errors import Conflict, UndoBlocked
from thoughtline.store.history import chains, find_change
from thoughtline.store.journal import Writer
from thoughtline.store.origins import FILE, FORMER, is_former
from thoughtline.store.plugin_records import check_after_undo
from thoughtline.store.rows import AnyRow, chunks
from thoughtline.store.succession import check_no_cycle
from thoughtline.store.tables import (
    GLOBAL,
    changes,
    edits,
    jobs,
    links,
    metadata,
    plugin_records,
    reviews,
    sightings,
    thoughts,
    tokens,
    topics,
)

PAGE = 2000
"""The number of edits loaded at a time. An import can have millions."""


def undo_change(writer: Writer, change_id: str) -> set[tuple[str, str]]:
    """Undo a change. Return the (table, scope) pairs of intents and concepts that it touched."""
    connection = writer.connection
    asked = find_change(connection, writer.change.project, change_id)
    if asked.action == "erase":
        raise Conflict(f"Change {asked.id} is an erase, which is final. Capture the text anew.")
    root = asked.root_key or asked.key
    chain = chains(connection, [root])[root]
    # If the change was undone and redone, undo the latest redo.
    target = chain[-1]
    if (len(chain) - chain.index(asked)) % 2 == 0:
        raise Conflict(
            f"Change {asked.id} is already undone by {target.id}. Undo that to bring it back."
        )
    if blocker := _blocker(connection, target.key):
        if not writer.change.grant.sees(blocker.project):
            raise UndoBlocked(
                f"Cannot undo {asked.id}: a later change in another project touched the same data."
            )
        where = (
            "" if blocker.project in (writer.change.project, GLOBAL) else ", from its own project"
        )
        raise UndoBlocked(
            f"Cannot undo {asked.id}: the later change {blocker.id} ({blocker.action}) touched the"
            f" same data. Undo that one first{where}.",
            blocked_by=blocker.id,
        )
    own = edits.c.change_key == target.key
    query = select(edits).where(own).order_by(edits.c.key.desc()).limit(PAGE)
    done = connection.execute(query).all()
    if not done:
        raise Conflict(f"Change {asked.id} cannot be undone: what it changed was erased for good.")
    if done[0].table_name in (jobs.name, tokens.name):
        raise Conflict(
            f"Change {asked.id} ({asked.action}) is only a record, and cannot be undone."
        )

    writer.change.root_key = root
    touched = set()
    while done:
        revert(writer, done)
        writer.flush()
        touched |= {(edit.table_name, edit.project) for edit in done if edit.thought_key is None}
        done = connection.execute(query.where(edits.c.key < done[-1].key)).all()
    if of_records := {each for each in touched if each[0] == plugin_records.name}:
        check_after_undo(connection, target.key)
    return touched - of_records


def revert(writer: Writer, done: Sequence[AnyRow]) -> None:
    """Write the opposite of each of these edits, which are listed latest first."""
    connection = writer.connection
    runs = groupby(done, lambda e: (e.table_name, e.project, e.before is None, e.after is None))
    for (name, project, inserted, deleted), run in runs:
        table = metadata.tables[name]
        for some in chunks(list(run)):
            if table is reviews:
                for edit in some:
                    _revert_verdict(writer, edit)
            elif inserted:
                rows = select(table).where(table.c.key.in_([edit.row_key for edit in some]))
                writer.delete(
                    table, project, connection.execute(rows.order_by(table.c.key.desc())).all()
                )
            elif deleted:
                _check_not_imported_again(connection, some)
                writer.insert(table, project, [e.before | {"key": e.row_key} for e in some])
            else:
                for edit in some:
                    row = connection.execute(select(table).where(table.c.key == edit.row_key)).one()
                    writer.update(table, project, row, edit.before, edit.other_key)
    for edit in done:
        if edit.before and edit.before.get("superseded_by"):
            check_no_cycle(connection, edit.row_key)


def _revert_verdict(writer: Writer, verdict: AnyRow) -> None:
    """Mark a verdict as undone without reopening its review, which may no longer exist."""
    row = writer.connection.execute(select(reviews).filter_by(key=verdict.row_key)).first()
    values = verdict.before
    if values["status"] == "open":
        values = verdict.after | {"status": "undone"}
    if row and row.change_id == verdict.after["change_id"]:
        writer.connection.execute(update(reviews).filter_by(key=row.key).values(values))
    pair = verdict.thought_key, verdict.other_key
    writer.record(reviews, verdict.project, verdict.row_key, verdict.after, values, *pair)


def _item(origin: str, document: str | None) -> tuple[str, str | None]:
    """What identifies an imported item. Two notes can each have a thought of the same origin."""
    return origin, document if document and document.startswith((FILE, FORMER)) else None


def _check_not_imported_again(connection: Connection, removals: Sequence[AnyRow]) -> None:
    removed = [edit.before for edit in removals if edit.table_name == thoughts.name]
    items = {_item(row["origin"], row.get("document")) for row in removed if "origin" in row}
    same_origin = select(*thoughts.c["origin", "document"]).where(
        thoughts.c.origin.in_([origin for origin, _ in items]), ~is_former(thoughts.c.document)
    )
    same_id = thoughts.c.id.in_([row["id"] for row in removed])
    if removed and (
        any(_item(*row) in items for row in connection.execute(same_origin))
        or connection.scalar(select(exists().where(same_id)))
    ):
        raise Conflict("Those thoughts have been imported again since. Undo that import first.")
    if removals[0].table_name == plugin_records.name:
        same = plugin_records.c.id.in_([edit.before["id"] for edit in removals])
        here = plugin_records.c.project == removals[0].project
        if connection.scalar(select(exists().where(same, here))):
            raise Conflict("Those records have been imported again since. Undo that import first.")


def _blocker(connection: Connection, change_key: int) -> AnyRow | None:
    """The latest later change that touched the same data and has not been undone."""

    def makes_or_removes_thought(edit: Any) -> ColumnElement[bool]:
        whole_row = or_(edit.c.before.is_(None), edit.c.after.is_(None))
        return and_(edit.c.table_name == thoughts.name, whole_row)

    # One row for each piece of data, however often the change touched it.
    data = (
        *edits.c["table_name", "thought_key", "other_key"],
        makes_or_removes_thought(edits).label("existence"),
    )
    first = func.min(edits.c.key).label("key")
    ours = select(*data, first).where(edits.c.change_key == change_key).group_by(*data).subquery()
    theirs = edits.alias("theirs")

    # Edits to a link clash only with that same link, or with creating or removing its thoughts.
    neither_a_link = and_(ours.c.table_name != links.name, theirs.c.table_name != links.name)
    same_pair = and_(
        ours.c.table_name == theirs.c.table_name, ours.c.other_key == theirs.c.other_key
    )
    existence = or_(ours.c.existence, makes_or_removes_thought(theirs))
    overlaps = [
        and_(theirs.c.thought_key == ours.c.thought_key, or_(neither_a_link, same_pair, existence)),
        and_(theirs.c.other_key == ours.c.thought_key, ours.c.existence),
        and_(theirs.c.thought_key == ours.c.other_key, makes_or_removes_thought(theirs)),
    ]
    # Edits to a review clash only with edits to the review of the same pair.
    no_verdict = and_(ours.c.table_name != reviews.name, theirs.c.table_name != reviews.name)
    overlaps = [and_(overlap, no_verdict) for overlap in overlaps]
    overlaps[0] |= and_(theirs.c.thought_key == ours.c.thought_key, same_pair, ~no_verdict)
    queries = [
        select(theirs.c.change_key).join_from(ours, theirs, overlap & (theirs.c.key > ours.c.key))
        for overlap in overlaps
    ]
    # A row that belongs to no thought, such as a concept, clashes only with edits to itself.
    own = edits.c.change_key == change_key, edits.c.thought_key.is_(None)
    if start := connection.scalar(select(func.min(edits.c.key + 0)).where(*own)):
        rows = select(*edits.c["table_name", "row_key"]).where(*own)
        same_row = tuple_(*theirs.c["table_name", "row_key"]).in_(rows)
        queries.append(select(theirs.c.change_key).where(theirs.c.key > start, same_row))
    later: dict[int, dict[int, AnyRow]] = defaultdict(dict)
    for candidates in queries:
        touching = candidates.where(theirs.c.change_key != change_key)
        # An erase takes its thought's edits out of the journal, so it leaves nothing to clash with.
        query = select(changes).where(changes.c.key.in_(touching), changes.c.action != "erase")
        for row in connection.execute(query):
            later[row.root_key or row.key][row.key] = row
    in_effect = [chain[max(chain)] for chain in later.values() if len(chain) % 2]
    return max(in_effect, key=lambda row: row.key, default=None)


_REFERENCES = (
    thoughts.c.superseded_by,
    *(table.c.other_key for table in (links, plugin_records)),
    *(table.c.thought_key for table in (links, topics, sightings)),
)


def undo_verdict(writer: Writer, review: AnyRow) -> None:
    """Undo one review's verdict, provided that its rows are still as the verdict left them."""
    connection = writer.connection
    change = find_change(connection, writer.change.project, review.change_id)
    own = edits.c.change_key == change.key
    verdicts = connection.execute(
        select(edits).where(own, edits.c.table_name == reviews.name)
    ).all()
    if len(verdicts) == 1:
        undo_change(writer, change.id)
        return
    start = max(verdict.key for verdict in verdicts if verdict.row_key == review.key)
    stop = min((verdict.key for verdict in verdicts if verdict.key > start), default=None)
    query = select(edits).where(own, edits.c.key >= start).order_by(edits.c.key)
    if stop:
        query = query.where(edits.c.key < stop)
    following = connection.execute(query).all()
    # Erasing can remove the next verdict's review edit but leave its other edits in this range. So
    # keep only the edits that involve this pair.
    pair = {review.a_key, review.b_key}
    involved = pair | {
        e.other_key for e in following if e.table_name == thoughts.name and e.thought_key in pair
    }
    done = [e for e in following if {e.thought_key, e.other_key} & involved - {None}]
    for edit in reversed(done):
        if not _is_untouched(connection, edit):
            raise Conflict(
                f"Cannot undo review {review.id}: its thoughts have changed since, perhaps by a"
                " later verdict. Undo that first, or empty superseded_by with `revise`."
            )
        revert(writer, [edit])


def _is_untouched(connection: Connection, edit: AnyRow) -> bool:
    table = metadata.tables[edit.table_name]
    row = connection.execute(select(table).where(table.c.key == edit.row_key)).mappings().first()
    if row is None:
        return edit.before is None
    references = _REFERENCES if table is thoughts and edit.before is None else ()
    if any(connection.scalar(select(exists().where(c == row["key"]))) for c in references):
        return False
    return all(row[name] == value for name, value in edit.after.items())
