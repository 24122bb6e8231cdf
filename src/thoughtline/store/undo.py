"""Undoes a change, or one verdict within it, by writing the inverse edits as a new change."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, exists, func, or_, select, tuple_

from thoughtline.errors import Conflict, UndoBlocked
from thoughtline.store import review_edits
from thoughtline.store.grants import rights_for
from thoughtline.store.history import chains, find_change
from thoughtline.store.journal import Writer
from thoughtline.store.origins import FILE, FORMER, is_former
from thoughtline.store.plugin_records import check_after_undo
from thoughtline.store.rows import AnyRow, chunks
from thoughtline.store.succession import check_no_cycle
from thoughtline.store.tables import (
    GLOBAL,
    changes,
    concepts,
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
    writer.change.grant.require(rights_for(chain[0].action))
    # If the change was undone and redone, undo the latest redo.
    target = chain[-1]
    if (len(chain) - chain.index(asked)) % 2 == 0:
        raise Conflict(
            f"Change {asked.id} is already undone by {target.id}. Undo that to bring it back."
        )
    undone: set[int] = set()
    for blocker in _later_changes(connection, target.key):
        if reverted := _verdict_undone_by(connection, blocker, target.key):
            undone |= reverted
            continue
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
        left = [edit for edit in done if edit.key not in undone]
        revert(writer, left)
        writer.flush()
        touched |= {(edit.table_name, edit.project) for edit in done if edit.thought_key is None}
        done = connection.execute(query.where(edits.c.key < done[-1].key)).all()
    if writer.change.key is None:
        raise Conflict(f"Change {asked.id} is already undone, one verdict at a time.")
    if of_records := {each for each in touched if each[0] == plugin_records.name}:
        check_after_undo(connection, target.key)
    return touched - of_records


def revert(writer: Writer, done: Sequence[AnyRow], *, is_whole: bool = True) -> None:
    """Write the opposite of each of these edits, which are listed latest first."""
    connection = writer.connection
    runs = groupby(done, lambda e: (e.table_name, e.project, e.before is None, e.after is None))
    for (name, project, inserted, deleted), run in runs:
        table = metadata.tables[name]
        if table is concepts:  # An import can bring them too.
            writer.change.grant.require("admin")
        for some in chunks(list(run)):
            if table is reviews:
                for edit in some:
                    review_edits.revert(writer, edit, with_its_run=is_whole)
            elif inserted:
                keys = [edit.row_key for edit in some]
                if table is thoughts:
                    review_edits.withdraw_about(writer, keys)
                rows = select(table).where(table.c.key.in_(keys))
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


def _later_changes(connection: Connection, change_key: int) -> list[AnyRow]:
    """The later changes that touched the same data and have not been undone, latest first."""

    def makes_or_removes_thought(edit: Any) -> ColumnElement[bool]:
        whole_row = or_(edit.c.before.is_(None), edit.c.after.is_(None))
        return and_(edit.c.table_name == thoughts.name, whole_row)

    # One row for each piece of data, however often the change touched it.
    data = (
        *edits.c["table_name", "thought_key", "other_key"],
        makes_or_removes_thought(edits).label("existence"),
        review_edits.changes_status(edits).label("decides"),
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
    # Edits to a review clash only with edits to the review of the same pair, and only if one of
    # the two gives a verdict or takes it back.
    no_review = and_(ours.c.table_name != reviews.name, theirs.c.table_name != reviews.name)
    decides = or_(ours.c.decides, review_edits.changes_status(theirs))
    overlaps = [and_(overlap, no_review) for overlap in overlaps]
    overlaps[0] |= and_(theirs.c.thought_key == ours.c.thought_key, same_pair, ~no_review, decides)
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
    return sorted(in_effect, key=lambda row: row.key, reverse=True)


def _verdict_undone_by(connection: Connection, later: AnyRow, change_key: int) -> set[int]:
    """If all that `later` did was to undo a verdict of this change, the keys of those edits."""
    root = select(changes.c.action).filter_by(key=later.root_key or later.key)
    if connection.scalar(root) != "undo":
        return set()
    theirs = connection.execute(select(edits).filter_by(change_key=later.key)).all()
    about = edits.c.thought_key.in_({edit.thought_key for edit in theirs})
    ours = connection.execute(select(edits).where(edits.c.change_key == change_key, about)).all()
    found: set[int] = set()
    for inverse in theirs:
        if inverse.table_name == reviews.name and not (inverse.before and inverse.after):
            continue  # The review of a thought that the verdict had written.
        matches = (e.key for e in reversed(ours) if e.key not in found and _cancels(inverse, e))
        if (key := next(matches, None)) is None:
            return set()
        found.add(key)
    return found


def _cancels(inverse: AnyRow, edit: AnyRow) -> bool:
    if (inverse.table_name, inverse.row_key) != (edit.table_name, edit.row_key):
        return False
    if edit.table_name == reviews.name:
        before = inverse.before.items()
        return review_edits.is_verdict(edit) and all(edit.after.get(n, v) == v for n, v in before)
    if edit.before is None or edit.after is None:
        return (inverse.after is None, inverse.before is None) == (not edit.before, not edit.after)
    return bool((inverse.before, inverse.after) == (edit.after, edit.before))


_REFERENCES = (
    thoughts.c.superseded_by,
    *(table.c.other_key for table in (links, plugin_records)),
    *(table.c.thought_key for table in (links, topics, sightings)),
)


def undo_verdict(writer: Writer, review: AnyRow) -> None:
    """Undo one review's verdict, provided that its rows are still as the verdict left them.

    The review stays, even if the same change opened it.
    """
    connection = writer.connection
    change = find_change(connection, writer.change.project, review.change_id)
    own = edits.c.change_key == change.key
    query = select(edits).where(own, edits.c.table_name == reviews.name)
    of_reviews = connection.execute(query).all()
    if len(of_reviews) == 1 and change.action != "consolidate":
        undo_change(writer, change.id)
        return
    start = max(edit.key for edit in of_reviews if edit.row_key == review.key)
    stop = min((edit.key for edit in of_reviews if edit.key > start), default=None)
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
        revert(writer, [edit], is_whole=False)


def _is_untouched(connection: Connection, edit: AnyRow) -> bool:
    table = metadata.tables[edit.table_name]
    row = connection.execute(select(table).where(table.c.key == edit.row_key)).mappings().first()
    if row is None:
        return edit.before is None
    references = _REFERENCES if table is thoughts and edit.before is None else ()
    if any(connection.scalar(select(exists().where(c == row["key"]))) for c in references):
        return False
    return all(row[name] == value for name, value in edit.after.items())
