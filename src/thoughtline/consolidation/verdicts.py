"""Applies a review's verdict. Losing thoughts are superseded, never deleted or reworded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, insert, or_, select

from thoughtline.records import ReviewKind, ReviewStatus, Verdict
from thoughtline.session import Session
from thoughtline.store import review_edits
from thoughtline.store.journal import Writer
from thoughtline.store.origins import is_document_part
from thoughtline.store.reviews import by_recency
from thoughtline.store.rows import AnyRow, load_rows
from thoughtline.store.stages import DRAWN_FROM, MAY_UPDATE, RESTATES
from thoughtline.store.succession import follow, predecessors, replaced_from, supersede
from thoughtline.store.tables import (
    CONTRADICTS,
    derivations,
    links,
    reviews,
    sightings,
    thoughts,
    topics,
)
from thoughtline.text.times import now
from thoughtline.thoughts.capture import draft
from thoughtline.thoughts.fields import MAX_TOPICS, derived

SOURCE = "consolidation"
_OF_THE_OLD_VALUE = (CONTRADICTS, RESTATES, DRAWN_FROM)
"""The relations of links that would be untrue of a replaced thought's successor."""


@dataclass(frozen=True, slots=True)
class Plan:
    """The effect of a verdict on a pair: which thought survives, and which are superseded."""

    verdict: Verdict
    status: ReviewStatus
    winner: AnyRow | None = None
    losers: tuple[AnyRow, ...] = ()
    statement: str | None = None
    """If set, a new thought with this text supersedes both, and `winner` is None."""


def plan(a: AnyRow, b: AnyRow, kind: ReviewKind, verdict: Verdict, statement: str | None) -> Plan:
    if verdict == "keep_both":
        return Plan(verdict, "kept")
    merges = verdict == "merge" or (kind == "duplicate" and verdict != "replace")
    status: ReviewStatus = "merged" if merges else "replaced"
    if verdict == "merge":
        earliest_first = sorted([a, b], key=lambda row: row.at)
        by_time = earliest_first if kind == "duplicate" else by_recency(a, b)
        order = sorted(
            by_time, key=lambda r: (not is_document_part(r), r.outcome != "confirmed", not r.pinned)
        )
    else:
        order = [*{"keep_a": (a, b), "keep_b": (b, a)}.get(verdict, by_recency(a, b))]
    if statement is None or statement.strip() == order[0].content.strip():
        return Plan(verdict, status, order[0], (order[1],))
    if statement.strip() == order[1].content.strip():
        return Plan("keep_a" if order[1] is a else "keep_b", status, order[1], (order[0],))
    return Plan(verdict, status, None, (a, b), statement)


def needs_a_person(chosen: Plan) -> str | None:
    """The reason why this plan must not be applied automatically, or None if it may be."""
    everyone = [*chosen.losers, *filter(None, [chosen.winner])]
    confirmed = chosen.winner is not None and chosen.winner.outcome == "confirmed"
    if any(row.kind == "turn" for row in everyone):
        return "A turn is a record of what was said."
    if any(map(is_document_part, chosen.losers)):
        return "It would take a part out of its document."
    if any(row.outcome == "confirmed" for row in chosen.losers) and not confirmed:
        return "It would retire a confirmed thought."
    if chosen.status == "replaced" and any(row.pinned for row in chosen.losers):
        return "It would retire a pinned thought."
    if chosen.status == "replaced" and chosen.winner and _is_weak(chosen.winner, *chosen.losers):
        return "The replacement is doubted, expires first, or is yet to come."
    if (chosen.status == "merged" or chosen.statement) and len({r.author for r in everyone}) > 1:
        return "It would lose who said what."
    if chosen.status == "merged" and {row.kind for row in everyone} - {"note"} > {"task"}:
        return "Only one of them is a task."
    return None


def _is_weak(new: AnyRow, old: AnyRow) -> bool:
    is_doubted = new.confidence is not None and new.confidence < min(0.5, old.confidence or 0.5)
    return bool(is_doubted or new.valid_until < old.valid_until or new.at > now())


def apply(
    session: Session,
    writer: Writer,
    review: AnyRow,
    chosen: Plan,
    judge: str,
    reason: str | None,
    kind: ReviewKind | None = None,
) -> None:
    """Settle the review and apply the plan. The review is journalled first, to guide undo."""
    settled = {"status": chosen.status, "judge": judge, "verdict": chosen.verdict}
    settled |= {"change_id": writer.change.id, "kind": kind or review.kind}
    review_edits.amend(writer, review, settled | {"reason": reason}, always=[*settled, "reason"])
    doubts = doubtful_links(writer.connection, review.a_key, review.b_key)
    writer.delete(links, review.project, doubts)
    if not chosen.losers:
        return
    key = chosen.winner.key if chosen.winner else _insert_statement(session, writer, chosen)
    for loser in chosen.losers:
        (winner,) = load_rows(writer.connection, [key])
        _copy_topics(writer, loser, winner)
        _copy_links(writer, loser, winner, chosen)
        if chosen.status == "replaced":
            since = replaced_from(writer.connection, loser, winner)
            writer.update(
                thoughts, winner.project, winner, {"pinned": winner.pinned or loser.pinned}
            )
        else:
            since = min(winner.at, loser.at)
            if chosen.winner:
                _absorb(writer, loser, winner)
        supersede(writer, loser, winner, since)
    if chosen.status == "replaced":
        _backdate_ends(writer, key)


def doubtful_links(connection: Connection, a: int, b: int) -> Sequence[AnyRow]:
    """The `may_update` links between two thoughts, which any verdict on them answers."""
    ends = (end.in_([a, b]) for end in links.c["thought_key", "other_key"])
    return connection.execute(select(links).where(*ends, links.c.relation == MAY_UPDATE)).all()


def _backdate_ends(writer: Writer, successor: int) -> None:
    """End each replaced thought when the next one in the series was stated.

    If "timeout is 90" replaces both "is 30" and "is 60", then "is 30" ended when "is 60" was said.
    """
    replaced = {row.key: row for row in predecessors(writer.connection, successor)}
    rivals = select(*reviews.c["a_key", "b_key"]).where(
        reviews.c.kind == "contradiction",
        reviews.c.status == "open",
        *(key.in_([*replaced]) for key in reviews.c["a_key", "b_key"]),
    )
    ends = {key: row.superseded_at for key, row in replaced.items()}
    for pair in writer.connection.execute(rivals).all():
        newer, older = by_recency(*(replaced[key] for key in pair))
        if older.seen_at < newer.at:
            ends[older.key] = min(ends[older.key], newer.at)
    for key, row in replaced.items():
        writer.update(thoughts, row.project, row, {"superseded_at": ends[key]}, other=successor)


def _insert_statement(session: Session, writer: Writer, chosen: Plan) -> int:
    """Insert the plan's statement as a thought that inherits from both losers. Returns its key."""
    newer, older = by_recency(*chosen.losers)
    shared = {
        name: getattr(newer, name)
        for name in ("author", "thread")
        if getattr(newer, name) == getattr(older, name)
    }
    scope = "project" if newer.project else "global"
    row = draft(session, {"content": chosen.statement, "scope": scope, **shared}).row
    kind = older.kind if newer.kind == "note" else newer.kind
    row |= {"kind": "note" if kind == "turn" else kind, "source": SOURCE}
    row["masked"] = sorted({*row["masked"], *newer.masked, *older.masked})
    if chosen.status == "merged":
        row |= _merged_fields(newer, older)
        if row["confidence"] is not None:
            row["confidence_source"] = SOURCE
    else:
        row |= {"at": newer.seen_at, "seen_at": newer.seen_at, "valid_until": newer.valid_until}
        row |= _category(newer, older)
    (key,) = writer.insert(thoughts, newer.project, [row | derived(row)])
    if chosen.status == "merged":
        _copy_sightings(writer, key, [newer, older], chosen.losers)
    sources = [{"thought_key": key, "source_key": each.key} for each in chosen.losers]
    writer.connection.execute(insert(derivations), sources)
    return key


def _absorb(writer: Writer, loser: AnyRow, winner: AnyRow) -> None:
    values = _merged_fields(winner, loser)
    if values["confidence"] != winner.confidence:
        values["confidence_source"] = SOURCE
    if winner.kind == "note" and loser.kind != "turn":
        values["kind"] = loser.kind
    if values["at"] != winner.at:
        follow(writer, winner, values["at"], came_back=True)
    writer.update(thoughts, winner.project, winner, values | derived(winner._asdict() | values))
    _copy_sightings(writer, winner.key, [winner, loser], (loser,))


def _merged_fields(first: AnyRow, second: AnyRow) -> dict[str, Any]:
    """The columns of two merged thoughts. `first` wins where values cannot be combined."""
    scores = [row.confidence for row in (first, second) if row.confidence is not None]
    return _category(first, second) | {
        "at": min(first.at, second.at),
        "seen_at": max(first.seen_at, second.seen_at),
        "sightings": first.sightings + second.sightings,
        "valid_until": max(first.valid_until, second.valid_until),
        "pinned": first.pinned or second.pinned,
        "outcome": first.outcome or second.outcome,
        "confidence": max(scores, default=None),
    }


def _category(first: AnyRow, second: AnyRow) -> dict[str, Any]:
    names = "category_id", "category_confidence", "category_source", "taxonomy_version"
    return {name: getattr(first if first.category_id else second, name) for name in names}


def _copy_sightings(
    writer: Writer, key: int, both: list[AnyRow], losers: tuple[AnyRow, ...]
) -> None:
    """Give the survivor the losers' sightings, and one at the later of the pair's times."""
    query = select(sightings.c.at).where(sightings.c.thought_key.in_([row.key for row in losers]))
    times = [max(row.at for row in both), *writer.connection.scalars(query)]
    writer.insert(sightings, both[0].project, [{"thought_key": key, "at": at} for at in times])


def _copy_topics(writer: Writer, loser: AnyRow, winner: AnyRow) -> None:
    query = select(topics).where(topics.c.thought_key.in_([loser.key, winner.key]))
    filed = writer.connection.execute(query.order_by(topics.c.key)).all()
    held = {topic.path for topic in filed if topic.thought_key == winner.key}
    new = [
        {"thought_key": winner.key, "path": t.path, "confidence": t.confidence, "source": t.source}
        for t in filed
        if t.path not in held
    ]
    writer.insert(topics, winner.project, new[: max(0, MAX_TOPICS - len(held))], loser.key)


def _copy_links(writer: Writer, loser: AnyRow, winner: AnyRow, chosen: Plan) -> None:
    """Copy the loser's links to the winner, except those that concern only a replaced value."""
    connection, inside = writer.connection, {winner.key, *(row.key for row in chosen.losers)}
    own = or_(links.c.thought_key == loser.key, links.c.other_key == loser.key)
    for link in connection.execute(select(links).where(own).order_by(links.c.key)).all():
        ends = {"thought_key": link.thought_key, "other_key": link.other_key}
        is_obsolete = chosen.status == "replaced" and link.relation in _OF_THE_OLD_VALUE
        if is_obsolete or {*ends.values()} <= inside:
            continue
        first, second = load_rows(connection, [*ends.values()])
        project = first.project or second.project
        moved: dict[str, Any] = {n: winner.key if k == loser.key else k for n, k in ends.items()}
        moved["relation"] = link.relation
        exists = connection.scalar(select(links.c.key).filter_by(**moved))
        if not exists and writer.change.grant.sees(project):
            writer.insert(links, project, [moved])
