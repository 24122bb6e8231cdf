"""Puts a thought and its neighbours before a judge. Nothing here writes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlalchemy import Connection, or_, select

from thoughtline.consolidation import english as en
from thoughtline.consolidation.judging import Judge, Opinion, Pair, Said
from thoughtline.consolidation.local import LocalJudge
from thoughtline.consolidation.neighbours import Neighbour, neighbours
from thoughtline.consolidation.statements import statements
from thoughtline.records import ReviewKind, Suspect
from thoughtline.session import Session
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.reading import AnyRow, find_thought
from thoughtline.store.reviews import MAX_QUOTED, fingerprints, last_said_first
from thoughtline.store.tables import changes, edits, reviews, thoughts, tokens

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
    by_two_people: bool = False
    """Whether their "I" may be two people, though they name no two authors."""


@dataclass(slots=True)
class Rehearsal:
    """What a dry run would have written by now. In a real run it stays empty."""

    retired: set[int] = field(default_factory=set)
    seen_at: dict[int, int] = field(default_factory=dict)
    """Of the survivors of merges."""

    def apply(self, row: AnyRow) -> AnyRow:
        return row._replace(seen_at=self.seen_at[row.key]) if row.key in self.seen_at else row


def to_finding(
    session: Session, a: AnyRow, b: AnyRow, similarity: float | None, opinion: Opinion
) -> Finding:
    said = (each for row in (a, b) for each in statements(row.content[:MAX_QUOTED]))
    if opinion.is_sure and not (a.author and b.author) and any(s.has(en.PERSONAL) for s in said):
        with session.database.read() as connection:
            by_two = _token_behind(connection, a) != _token_behind(connection, b)
        return Finding(a, b, similarity, opinion, by_two)
    return Finding(a, b, similarity, opinion)


def _token_behind(connection: Connection, row: AnyRow) -> str | None:
    """Other actors tell nothing: one person captures from the command and through agents."""
    first = select(edits.c.change_key).filter_by(thought_key=row.key, table_name=thoughts.name)
    capture = first.order_by(edits.c.key).limit(1).scalar_subquery()
    by_token = changes.c.actor.in_(select(tokens.c.name))
    query = select(changes.c.actor).where(changes.c.key == capture, by_token)
    return connection.scalars(query).first()


def to_pair(
    a: AnyRow, b: AnyRow, closeness: float | None = None, kind: ReviewKind | None = None
) -> Pair:
    newer, older = (Said(row.content, row.author, row.seen_at) for row in last_said_first(a, b))
    return Pair(older, newer, closeness, kind)


def examine(
    session: Session, judge: Judge, key: int, judged: set[tuple[int, int]], rehearsal: Rehearsal
) -> list[Finding]:
    """What is new about this thought's pairs. Those in `judged` are skipped, and others added."""
    if (found := neighbours(session, key, rehearsal.retired)) is None:
        return []
    own = rehearsal.apply(found[0])
    near = [Neighbour(rehearsal.apply(other.row), other.cosine) for other in found[1]]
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
            findings.append(to_finding(session, a, b, other.cosine, opinion))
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
