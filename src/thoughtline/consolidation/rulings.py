"""Records a judge's finding as a review, and applies its verdict where that is safe.

Judges work outside any transaction. So each write first checks that the two thoughts are still as
the judge saw them, and that no other process has settled the pair.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from thoughtline.consolidation import verdicts
from thoughtline.consolidation.findings import DryRunState, Finding, is_eligible
from thoughtline.records import Review
from thoughtline.session import Session
from thoughtline.store import review_edits
from thoughtline.store.journal import Writer
from thoughtline.store.reviews import MAX_QUOTED, by_recency, find_review, fingerprints, to_review
from thoughtline.store.rows import THOUGHTS, AnyRow
from thoughtline.store.tables import reviews, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.times import now, to_datetime


@dataclass(frozen=True, slots=True)
class Ruling:
    plan: verdicts.Plan | None
    """The change to apply, or None to leave the review open."""
    reason: str


def rule(finding: Finding, a: AnyRow, b: AnyRow) -> Ruling:
    opinion = finding.opinion
    if not (opinion.is_sure and opinion.verdict):
        return Ruling(None, opinion.reason)
    chosen = verdicts.plan(a, b, opinion.kind, opinion.verdict, opinion.statement)
    objection = verdicts.needs_a_person(chosen)
    if finding.by_two_people and chosen.losers:
        objection = "They came with different tokens, and may be about two people."
    if objection:
        return Ruling(None, f"{opinion.reason} Left open: {objection[0].lower()}{objection[1:]}")
    return Ruling(chosen, opinion.reason)


def record(
    session: Session, writer: Writer, finding: Finding, judge: str, *, is_queued: bool = False
) -> Review | None:
    """Store a finding and apply its ruling. Return None if the finding is out of date.

    `is_queued` means that the pair already has an open review, which this finding answers.
    """
    if (current := _unchanged(writer, finding)) is None:
        return None
    a, b = current
    connection, pair = writer.connection, {"a_key": a.key, "b_key": b.key}
    row = connection.execute(select(reviews).filter_by(**pair)).first()
    is_known = row is not None and row.fingerprints == fingerprints(a, b)
    if is_known != is_queued or (row and is_known and row.status != "open"):
        return None
    ruling, opinion = rule(finding, a, b), finding.opinion
    verdict = opinion.verdict
    if verdict and opinion.statement:
        verdict = verdicts.plan(a, b, opinion.kind, verdict, opinion.statement).verdict
    values: dict[str, Any] = {"judge": judge, "verdict": verdict, "reason": ruling.reason}
    if row and is_queued:
        row = review_edits.amend(writer, row, values)
    else:
        values |= {"kind": opinion.kind, "similarity": finding.similarity}
        row = review_edits.open_review(writer, row, a, b, values)
    if ruling.plan:
        verdicts.apply(session, writer, row, ruling.plan, judge, ruling.reason)
    return to_review(find_review(connection, session.project, row.id))


def preview(finding: Finding, judge: str, state: DryRunState) -> Review | None:
    """For a dry run, the review that `record` would produce. Its effects go into `state`."""
    a, b, opinion = state.apply(finding.a), state.apply(finding.b), finding.opinion
    if state.retired & {a.key, b.key} or _order_flipped(finding, a, b):
        return None
    ruling = rule(finding, a, b)
    if chosen := ruling.plan:
        state.retired.update(row.key for row in chosen.losers)
        if chosen.winner and chosen.status == "merged":
            state.seen_at[chosen.winner.key] = max(a.seen_at, b.seen_at)
    return Review(
        id="",
        project=a.project or None,
        kind=opinion.kind,
        status=ruling.plan.status if ruling.plan else "open",
        a=a.id,
        b=b.id,
        newer="a" if by_recency(a, b)[0] is a else "b",
        a_text=a.content[:MAX_QUOTED],
        b_text=b.content[:MAX_QUOTED],
        similarity=finding.similarity,
        judge=judge,
        verdict=opinion.verdict,
        reason=ruling.reason,
        survivor=ruling.plan.winner.id if ruling.plan and ruling.plan.winner else None,
        opened_at=to_datetime(now()),
        change_id=None,
    )


def _unchanged(writer: Writer, finding: Finding) -> tuple[AnyRow, AnyRow] | None:
    query = THOUGHTS.where(thoughts.c.key.in_([finding.a.key, finding.b.key]))
    view = View(writer.change.project)
    rows = writer.connection.execute(query.order_by(thoughts.c.key)).all()
    if len(rows) < 2 or not all(is_eligible(row, view) for row in rows):
        return None
    a, b = rows
    is_reworded = fingerprints(a, b) != fingerprints(finding.a, finding.b)
    return None if is_reworded or _order_flipped(finding, a, b) else (a, b)


def _order_flipped(finding: Finding, a: AnyRow, b: AnyRow) -> bool:
    """Whether a sighting or a merge has since made the older side of a conflict the newer."""
    then, present = by_recency(finding.a, finding.b), by_recency(a, b)
    return finding.opinion.kind == "contradiction" and then[0].key != present[0].key
