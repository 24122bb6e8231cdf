"""Puts a thought and its neighbours before a judge. Nothing here writes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from sqlalchemy import or_, select

from thoughtline.consolidation.judging import Judge, Opinion, Pair, Said
from thoughtline.consolidation.local import LocalJudge
from thoughtline.consolidation.neighbours import Neighbour, neighbours
from thoughtline.records import ReviewKind, Suspect
from thoughtline.session import Session
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.reading import AnyRow, find_thought
from thoughtline.store.reviews import MAX_QUOTED, fingerprints, last_said_first
from thoughtline.store.tables import reviews

MAX_DOUBTS = 3
"""Reviews that one thought can open in a run. Its nearest neighbours come first."""

_REVIEWED = Prepared(
    select(*reviews.c["a_key", "b_key", "fingerprints", "status"]).where(
        or_(among(reviews.c.a_key), among(reviews.c.b_key))
    )
)


@dataclass(frozen=True, slots=True)
class Finding:
    """`a` was stored before `b`. Both are as the judge saw them."""

    a: AnyRow
    b: AnyRow
    similarity: float | None
    opinion: Opinion


def to_pair(
    a: AnyRow, b: AnyRow, closeness: float | None = None, kind: ReviewKind | None = None
) -> Pair:
    newer, older = (Said(row.content, row.author, row.seen_at) for row in last_said_first(a, b))
    return Pair(older, newer, closeness, kind)


def examine(
    session: Session,
    judge: Judge,
    key: int,
    judged: set[tuple[int, int]],
    gone: Collection[int] = (),
) -> list[Finding]:
    """What is new about this thought's pairs. Those in `judged` are skipped, and others added."""
    if (found := neighbours(session, key, gone)) is None:
        return []
    own, near = found
    with session.database.read() as connection:
        earlier = _REVIEWED.rows(connection, keys=[key, *(other.row.key for other in near)])
    reviewed = {row[:3] for row in earlier}
    restored = {each for row in earlier if row.status == "undone" for each in row[:2]}
    findings, doubts = [], 0
    for other in near:
        a, b = sorted([own, other.row], key=lambda row: row.key)
        pair = a.key, b.key
        if pair in judged or (*pair, fingerprints(a, b)) in reviewed:
            continue
        opinion = _opinion(session, judge, own, other)
        # Three copies were merged in two pairs. When that is undone, the third pair is settled too.
        if opinion and not (opinion.is_sure and restored.issuperset(pair)):
            doubts += not opinion.is_sure
            if doubts > MAX_DOUBTS and not opinion.is_sure:
                continue
            findings.append(Finding(a, b, other.cosine, opinion))
        judged.add(pair)
    return findings


def may_replace(session: Session, thought_id: str) -> list[Suspect]:
    """By the rules alone, so that a caller does not wait for the inference model."""
    with session.database.read() as connection:
        key = find_thought(connection, session.project, thought_id).key
    found = neighbours(session, key)
    return [*_suspects(session, *found)][:MAX_DOUBTS] if found else []


def _suspects(session: Session, own: AnyRow, near: list[Neighbour]) -> Iterator[Suspect]:
    for other in near:
        row = other.row
        if row.kind == "turn" or last_said_first(own, row)[0] is row:
            continue
        if opinion := _opinion(session, LocalJudge(None), own, other):
            yield Suspect(row.id, row.content[:MAX_QUOTED], opinion.kind, opinion.reason)


def _opinion(session: Session, judge: Judge, own: AnyRow, other: Neighbour) -> Opinion | None:
    closeness = None
    if session.embedder and other.cosine is not None:
        closeness = session.embedder.profile.closeness(other.cosine)
    # Saying a thing twice is part of the record of a conversation.
    kind: ReviewKind | None = "contradiction" if "turn" in (own.kind, other.row.kind) else None
    return judge.judge(to_pair(own, other.row, closeness, kind))
