"""Writes reviews through the journal, and reverts those edits.

A review has up to three kinds of edit: its opening, new advice while it is open, and a verdict.
Unlike other journalled rows, it can also change outside the journal: it moves with its thoughts,
and an import restores it. So an edit is reverted only if the review still shows it.
"""

import uuid
from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import ColumnElement, and_, delete, func, insert, or_, select, update

from thoughtline.store import feed
from thoughtline.store.journal import Values, Writer
from thoughtline.store.reviews import REVIEWER, fingerprints
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import edits, reviews, thoughts
from thoughtline.text.times import now

SETTLED = "merged", "replaced", "kept"

IS_UNSETTLED = and_(
    edits.c.table_name == reviews.name,
    or_(
        edits.c.before.is_(None),
        func.coalesce(edits.c.after["status"].as_string(), "").not_in(SETTLED),
    ),
)
"""The SQL condition for an edit of a review that gives no verdict, and so decides nothing."""


def is_verdict(edit: AnyRow) -> bool:
    is_update = edit.table_name == reviews.name and edit.before and edit.after
    return bool(is_update and edit.after.get("status") in SETTLED)


def changes_status(edit: Any) -> ColumnElement[bool]:
    """The SQL condition, on an edit of a review, that it gives a verdict or takes one back."""
    return and_(edit.c.before.is_not(None), edit.c.after["status"].as_string().is_not(None))


def open_review(
    writer: Writer, known: AnyRow | None, a: AnyRow, b: AnyRow, advice: Mapping[str, Any]
) -> AnyRow:
    """Open the review of two thoughts, given in key order. `known` is the pair's earlier review."""
    values = {**advice, "status": "open", "fingerprints": fingerprints(a, b), "opened_at": now()}
    values |= {"change_id": None, "claimed_until": 0}
    if known:
        return amend(writer, known, values)
    values |= {"id": str(uuid.uuid4()), "project": a.project, "a_key": a.key, "b_key": b.key}
    row = writer.connection.execute(insert(reviews).values(values).returning(reviews)).one()
    writer.record(reviews, row.project, row.key, None, _columns(row), a.key, b.key)
    return row


def amend(writer: Writer, review: AnyRow, values: Values, always: Collection[str] = ()) -> AnyRow:
    """Set the `values` that differ. The journal also gets those named in `always`."""
    after = {n: new for n, new in values.items() if n in always or getattr(review, n) != new}
    if not after:
        return review
    before = {name: getattr(review, name) for name in after}
    writer.record(reviews, review.project, review.key, before, after, review.a_key, review.b_key)
    statement = update(reviews).filter_by(key=review.key).values(after).returning(reviews)
    return writer.connection.execute(statement).one()


def withdraw(writer: Writer, review: AnyRow) -> None:
    writer.connection.execute(delete(reviews).filter_by(key=review.key))
    pair = review.a_key, review.b_key
    writer.record(reviews, review.project, review.key, _columns(review), None, *pair)


def withdraw_about(writer: Writer, keys: Collection[int]) -> None:
    """Remove the reviews of thoughts that an undo is about to remove, so that a redo has them."""
    about = or_(reviews.c.a_key.in_(keys), reviews.c.b_key.in_(keys))
    for review in writer.connection.execute(select(reviews).where(about)).all():
        withdraw(writer, review)


def revert(writer: Writer, edit: AnyRow, *, with_its_run: bool) -> None:
    """Write the opposite of an edit of a review. `with_its_run` is false for a verdict alone."""
    review = writer.connection.execute(select(reviews).filter_by(key=edit.row_key)).first()
    if review and edit.after and _shows(review, edit.after):
        _take_back(writer, review, edit, with_its_run)
    elif edit.after or not _restore(writer, edit):
        # The undo must still be stored, even if this is all that it had to do.
        pair = edit.thought_key, edit.other_key
        writer.record(reviews, edit.project, edit.row_key, edit.after, edit.before, *pair)


def _shows(review: AnyRow, after: Values) -> bool:
    names = {"opened_at"} & {*after} or {*after} - {"reason", "fingerprints"}
    return all(getattr(review, name) == after[name] for name in names)


def _take_back(writer: Writer, review: AnyRow, edit: AnyRow, with_its_run: bool) -> None:
    """Restore the review, but so that no later run gives an undone verdict again."""
    if is_verdict(edit):
        values = {"reason": None} | edit.before  # Earlier releases journalled no reason.
        if values["status"] == "open" and review.judge != REVIEWER:
            values["change_id"] = review.change_id
            # Nor did they journal the opening, whose undo would close the review.
            if with_its_run and "reason" not in edit.before:
                values |= {"status": "undone", "reason": review.reason}
        amend(writer, review, values, always=values)
    elif "opened_at" in edit.after and review.change_id and review.status == "open":
        amend(writer, review, {"status": "undone"})
    elif edit.before is None:
        withdraw(writer, review)
        # The next run examines the pair again, or the conflict would never be reported.
        feed.publish(writer.connection, review.project, feed.THOUGHT, [review.b_key])
    else:
        amend(writer, review, edit.before, always=edit.before)


def _restore(writer: Writer, edit: AnyRow) -> bool:
    """Insert a removed review again, unless its thoughts are gone, apart or under review."""
    connection, pair = writer.connection, (edit.thought_key, edit.other_key)
    projects = connection.scalars(select(thoughts.c.project).where(thoughts.c.key.in_(pair))).all()
    taken = or_(
        and_(reviews.c.a_key == pair[0], reviews.c.b_key == pair[1]),
        reviews.c.id == edit.before["id"],
    )
    if len(projects) < 2 or len({*projects}) > 1 or connection.scalar(select(reviews).where(taken)):
        return False
    values = edit.before | {"project": projects[0]}
    connection.execute(insert(reviews).values(key=edit.row_key, **values))
    writer.record(reviews, projects[0], edit.row_key, None, values, *pair)
    return True


def _columns(review: AnyRow) -> Values:
    return {
        column.name: getattr(review, column.name) for column in reviews.c if column.name != "key"
    }
