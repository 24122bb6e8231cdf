"""Lists and resolves reviews, and undoes their verdicts."""

from collections.abc import Sequence
from typing import Any, get_args

from sqlalchemy import Connection, func, select

from thoughtline.consolidation import verdicts
from thoughtline.errors import Conflict, Forbidden, InvalidInput
from thoughtline.jobs.vectors import follow_up
from thoughtline.records import ResolvedReviews, Review, ReviewKind, ReviewStatus, Verdict
from thoughtline.session import Session
from thoughtline.store import reviews as stored
from thoughtline.store.journal import Writer
from thoughtline.store.origins import is_document_part
from thoughtline.store.rows import AnyRow, AnySelect, check_page, load_rows
from thoughtline.store.tables import reviews
from thoughtline.store.undo import undo_verdict
from thoughtline.store.visibility import View
from thoughtline.text.values import check_choice, check_text
from thoughtline.thoughts.fields import MAX_CONTENT

_STATUSES = (*get_args(ReviewStatus), "all")
MAX_IDS = 1000
ADVISED = "advised"


def listed(
    session: Session, status: str | None, kind: str | None, limit: int | None, offset: int
) -> list[Review]:
    check_page(limit, offset)
    view = View(session.project)
    page = _page(view, status, kind, limit, offset)
    with session.database.read() as connection:
        return stored.load_reviews(connection, view, reviews.c.key.in_(page))


def count(session: Session, status: str | None, kind: str | None) -> int:
    keys = _page(View(session.project), status, kind, None, 0).subquery()
    with session.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(keys)) or 0


def _page(
    view: View, status: str | None, kind: str | None, limit: int | None, offset: int
) -> AnySelect:
    wanted = check_choice("all" if status is None else status, "status", _STATUSES)
    kind = None if kind is None else check_choice(kind, "kind", get_args(ReviewKind))
    return stored.page_of(view, wanted, kind, limit, offset)


def get(session: Session, review_id: str) -> Review:
    with session.database.read() as connection:
        return _load(session, connection, review_id)


def resolve(
    session: Session, review_id: str, verdict: str, content: str | None, reason: str | None
) -> Review:
    chosen: Verdict = _check_verdict(verdict, get_args(Verdict))
    if content is not None:
        check_text(content, "content", MAX_CONTENT)
        if chosen not in ("merge", "replace"):
            raise InvalidInput(f"{chosen} takes no content. Give it with merge or replace.")
    with session.write("resolve_review", reason) as writer:
        review = stored.find_review(writer.connection, session.project, review_id)
        if (review.present_status, chosen) != ("kept", "keep_both"):
            plan = _plan(writer, review, chosen, content)
            verdicts.apply(session, writer, review, plan, stored.REVIEWER, writer.change.reason)
        settled = _load(session, writer.connection, review.id)
    follow_up(session, writer.reworded)
    return settled


def resolve_many(
    session: Session,
    verdict: str,
    ids: Sequence[str] | None,
    every: str | None,
    kind: str | None,
    reason: str | None,
) -> ResolvedReviews:
    chosen = _check_verdict(verdict, (*get_args(Verdict), ADVISED))
    settled, skipped = [], {}
    with session.write("resolve_reviews", reason) as writer:
        for review_id in _select(session, writer.connection, ids, every, kind):
            # Load it only now: an earlier verdict may have retired one of its thoughts.
            review = stored.find_review(writer.connection, session.project, review_id)
            try:
                session.grant.require_changing(review.project)
                plan = _plan(writer, review, _verdict_for(review, chosen), None)
            except (Conflict, Forbidden) as error:
                skipped[review.id] = str(error)
                continue
            # Erasing a thought clears the change's reason, so no other pair may hold a copy.
            verdicts.apply(session, writer, review, plan, stored.REVIEWER, None)
            settled.append(review.id)
    follow_up(session, writer.reworded)
    return ResolvedReviews(writer.change.id if settled else None, settled, skipped)


def _select(
    session: Session,
    connection: Connection,
    ids: Sequence[str] | None,
    every: str | None,
    kind: str | None,
) -> list[str]:
    """The whole IDs of the chosen reviews, with the earliest thoughts first.

    In that order, B replaces A before C replaces B.
    """
    if ids is not None and (not isinstance(ids, list | tuple) or len(ids) > MAX_IDS):
        raise InvalidInput(f"ids must be a list of up to {MAX_IDS:,} ids. For more, use every.")
    if bool(ids) == (every is not None):
        raise InvalidInput("Choose the reviews either by their ids or with every, such as open.")
    if ids and kind is not None:
        raise InvalidInput("kind narrows every, and cannot be given with ids.")
    if ids:
        rows: Sequence[AnyRow] = [stored.find_review(connection, session.project, i) for i in ids]
    else:
        view, wanted = View(session.project), check_choice(every, "every", ("open", "undone"))
        kind = None if kind is None else check_choice(kind, "kind", get_args(ReviewKind))
        is_chosen = reviews.c.key.in_(stored.page_of(view, wanted, kind, None, 0))
        rows = connection.execute(stored.select_reviews(view).where(is_chosen)).all()
    in_order = sorted(rows, key=lambda r: (sorted([r.a_seen_at, r.b_seen_at])[::-1], r.key))
    return [*dict.fromkeys(row.id for row in in_order)]


def _verdict_for(review: AnyRow, chosen: Any) -> Verdict:
    if chosen == ADVISED and not (review.present_status == "open" and review.verdict):
        raise Conflict(f"Review {review.id} is {review.present_status}, and has no advice.")
    verdict: Verdict = review.verdict if chosen == ADVISED else chosen
    if (review.present_status, verdict) == ("kept", "keep_both"):
        raise Conflict(f"Review {review.id} is kept already.")
    return verdict


def _check_verdict(verdict: object, choices: Sequence[str]) -> Any:
    spelled = verdict.replace("-", "_") if isinstance(verdict, str) else verdict
    return check_choice(spelled, "verdict", choices)


def _plan(writer: Writer, review: AnyRow, verdict: Verdict, content: str | None) -> verdicts.Plan:
    """Raises `Conflict` if the review cannot take this verdict."""
    a, b = load_rows(writer.connection, [review.a_key, review.b_key])
    _check_undecided(review, a, b)
    plan = verdicts.plan(a, b, review.kind, verdict, content)
    if plan.status == "merged" and any(map(is_document_part, plan.losers)):
        raise Conflict(
            f"Merging review {review.id} would leave a hole in a document. Edit the file and import"
            " it again, or choose replace or keep_both."
        )
    return plan


def undo(session: Session, review_id: str, reason: str | None) -> Review:
    with session.write("undo", reason) as writer:
        review = stored.find_review(writer.connection, session.project, review_id)
        if review.present_status not in ("merged", "replaced", "kept"):
            raise Conflict(f"Review {review.id} is {review.present_status}: no verdict stands.")
        undo_verdict(writer, review)
        undone = _load(session, writer.connection, review.id)
    follow_up(session, writer.reworded)
    return undone


def _load(session: Session, connection: Connection, review_id: str) -> Review:
    return stored.to_review(stored.find_review(connection, session.project, review_id))


def _check_undecided(review: AnyRow, a: AnyRow, b: AnyRow) -> None:
    if review.present_status in ("merged", "replaced"):
        raise Conflict(f"Review {review.id} is {review.present_status}. Undo that verdict first.")
    view = View(review.project)
    if (
        review.present_status == "obsolete"
        or review.fingerprints != stored.fingerprints(a, b)
        or any(row.superseded_by or any(view.retired(row).values()) for row in (a, b))
    ):
        raise Conflict(
            f"Review {review.id} is obsolete: one of its thoughts was reworded, refuted,"
            " superseded or archived, or has expired. Consolidate for a fresh look."
        )
