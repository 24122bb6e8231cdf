"""The job `recheck`: withdraws the open reviews of documents that the rules do not bear out.

An earlier release opened such reviews, and so does this one for a record that is superseded later.
"""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import or_, select

from thoughtline.consolidation.findings import both_hold, existing_rows, to_pair
from thoughtline.consolidation.judge import LocalJudge, Opinion
from thoughtline.derived import Derived, Task
from thoughtline.jobs.follower import follow
from thoughtline.records import Progress
from thoughtline.session import Session
from thoughtline.store import feed, review_edits
from thoughtline.store.journal import OpenChange, writing
from thoughtline.store.origins import is_document_part
from thoughtline.store.reviews import PAIRS, A, B, fingerprints
from thoughtline.store.rows import AnyRow, chunks
from thoughtline.store.tables import reviews

EDITION = 1
"""Raise it when the rules for documents become stricter, and every project is checked again."""
BATCH = 200
JOB_ACTOR = "job:recheck"

_UNANSWERED = reviews.c.status == "open", reviews.c.judge == LocalJudge.name


def recheck(session: Session, change: OpenChange, scope: str, progress: Progress | None) -> int:
    """Judge a scope's open reviews of documents by the rules. Return how many were withdrawn."""
    is_imported = or_(A.c.origin.is_not(None), B.c.origin.is_not(None))
    query = select(reviews).select_from(PAIRS).where(reviews.c.project == scope, is_imported)
    with session.database.read() as connection:
        waiting = connection.execute(query.where(*_UNANSWERED)).all()
    withdrawn = done = 0
    for batch in chunks(waiting, BATCH):
        withdrawn += _write(session, change, scope, _judge_again(session, batch))
        if progress:
            progress("Checking reviews", done := done + len(batch), len(waiting))
    return withdrawn


def _judge_again(session: Session, batch: Sequence[AnyRow]) -> list[tuple[AnyRow, Opinion | None]]:
    """The reviews on which the judge's opinion has changed, each with the new one."""
    with session.database.read() as connection:
        rows = existing_rows(connection, [key for r in batch for key in (r.a_key, r.b_key)])
    changed = []
    for review in batch:
        a, b = rows.get(review.a_key), rows.get(review.b_key)
        if not (a and b and fingerprints(a, b) == review.fingerprints):
            continue
        if is_document_part(a) or is_document_part(b):
            opinion = LocalJudge(None).judge(to_pair(a, b)) if both_hold(session, a, b) else None
            if not opinion or opinion.reason != review.reason:
                changed.append((review, opinion))
    return changed


def _write(
    session: Session, change: OpenChange, scope: str, changed: list[tuple[AnyRow, Opinion | None]]
) -> int:
    if not changed:
        return 0
    withdrawn = 0
    with writing(session.database, change, confined=bool(scope)) as writer:
        for review, opinion in changed:
            same = reviews.c.key == review.key, reviews.c.fingerprints == review.fingerprints
            row = writer.connection.execute(select(reviews).where(*same, *_UNANSWERED)).first()
            if row and opinion:
                advice = {name: getattr(opinion, name) for name in ("kind", "verdict", "reason")}
                review_edits.amend(writer, row, advice)
            elif row:
                review_edits.withdraw(writer, row)
                withdrawn += 1
    return withdrawn


def _recheck_changed(session: Session, progress: Progress) -> None:
    def visit(scope: str, _: int | None) -> bool:
        own = replace(session, project=scope or session.project, actor=JOB_ACTOR)
        recheck(own, own.change("recheck"), scope, progress)
        return True

    follow(session, f"recheck {EDITION}", [feed.THOUGHT], visit)


OPEN_REVIEWS = Derived(
    "reviews", task=Task("recheck", _recheck_changed, 3600, "41 * * * *", at_start=True)
)
