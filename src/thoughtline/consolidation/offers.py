"""Finds the pairs that a caller is asked to settle: after a capture, and those that wait."""

import numpy as np
from sqlalchemy import Connection, and_, case, exists, not_, or_, select, union

from thoughtline.consolidation import findings
from thoughtline.index.pool import Pool, Search, resolved
from thoughtline.models import centres
from thoughtline.records import Suspect, Unsettled
from thoughtline.session import Session
from thoughtline.store import reviews as stored
from thoughtline.store.passages import vector_of
from thoughtline.store.reviews import MAX_QUOTED, A, B, by_recency
from thoughtline.store.rows import AnyRow, check_page, find_thought, load_rows
from thoughtline.store.stages import MAY_UPDATE, OBSERVED
from thoughtline.store.tables import links, reviews
from thoughtline.store.visibility import View
from thoughtline.text.times import to_datetime

MAX_OFFERED = 4
MAX_NEAR = 12
"""More pairs count as near than are offered, because later captures can change their order."""
DEPTH = 60
MAX_FACT = 600
"""A longer thought holds more than one fact, so it is not offered merely for being near."""
MIN_CENTRED, MIN_CLOSENESS, MIN_SHARED = 0.15, 0.3, 0.2
"""The least nearness: for the default model, for any other, and by words alone. These are low,
because a fact that names another host or tool is hardly nearer than any other fact."""

_IS_NEAR = "Perhaps the same subject."
_MAY_UPDATE = "The later statement may update the earlier one."


def may_replace(session: Session, thought_id: str) -> list[Suspect]:
    """The earlier thoughts that the rules suspect, and then the nearest ones."""
    with session.database.read() as connection:
        own = find_thought(connection, session.project, thought_id)
    return candidates(session, own)[:MAX_OFFERED]


def candidates(session: Session, own: AnyRow) -> list[Suspect]:
    found = {each.id: each for each in findings.suspects(session, own.key)}
    for row in _nearest(session, own.key):
        found.setdefault(row.id, Suspect(row.id, row.content, "near", _IS_NEAR))
    return [*found.values()]


def is_live_fact(row: AnyRow) -> bool:
    is_excluded = row.stage == OBSERVED or findings.MANAGED in row.metadata
    is_hidden = any(View(row.project).retired(row).values())
    return not (is_excluded or is_hidden or row.superseded_by or row.outcome == "refuted")


def _nearest(session: Session, key: int) -> list[AnyRow]:
    """Unlike consolidation's neighbours, these include the statements of the local reader."""
    with session.database.read() as connection:
        found = findings.FIRST_PASSAGE.rows(connection, thought=key, model=session.model)
    if not found or not is_live_fact(own := found[0]) or own.kind == "turn":
        return []
    vector, terms = vector_of(own), own.terms.split()[: findings.MAX_TERMS]
    search = Search(View(own.project), terms, resolved(vector), depth=DEPTH, prefer_database=True)
    with session.index.search(search) as (connection, pool):
        margins = _margins(session, pool, vector)
        best = [each for each in np.argsort(-margins) if pool.eligible[each] and margins[each] > 0]
        keys = [*dict.fromkeys(pool.passages.thought_key[best].tolist())]
        rows = findings.existing_rows(connection, keys)
    return [
        row
        for row in (rows[each] for each in keys if each in rows and each != key)
        if row.project == own.project and row.kind != "turn" and len(row.content) <= MAX_FACT
        if is_live_fact(row) and findings.same_user(own, row) and by_recency(own, row)[0] is own
    ][:MAX_NEAR]


def _margins(session: Session, pool: Pool, vector: np.ndarray | None) -> np.ndarray:
    """For each passage of the pool, by how much it is nearer than the least that counts."""
    matrix = pool.term_matrix
    by_words = np.asarray(matrix.sum(axis=1) / max(1, matrix.shape[1]) - MIN_SHARED)
    if vector is None or pool.similarities is None or session.embedder is None:
        return by_words
    cosines = pool.similarities.cosine
    if centres.is_known(session.model):
        centre = centres.centres().statement
        others = centres.centred(pool.similarities.vectors, centre)
        by_meaning = others @ centres.centred(vector, centre) - MIN_CENTRED
    else:
        closeness = session.embedder.profile.closeness
        by_meaning = np.array([closeness(each) for each in cosines]) - MIN_CLOSENESS
    return np.where(np.isnan(cosines), by_words, by_meaning)


def unsettled(session: Session, limit: int | None, offset: int) -> list[Unsettled]:
    check_page(limit, offset)
    with session.database.read() as connection:
        pairs = waiting(session, connection, limit=limit, offset=offset)
    return [
        Unsettled(
            id=new.id,
            text=new.content[:MAX_QUOTED],
            at=to_datetime(new.seen_at),
            other=old.id,
            other_text=old.content[:MAX_QUOTED],
            other_at=to_datetime(old.seen_at),
            reason=reason,
        )
        for new, old, reason in pairs
    ]


def waiting(
    session: Session,
    connection: Connection,
    involving: int | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[tuple[AnyRow, AnyRow, str]]:
    """The open reviews and `may_update` links that nobody has answered, latest first.

    Each is the later thought, the earlier one, and why they were paired.
    """
    view = View(session.project)
    ends = links.c["thought_key", "other_key"]
    is_in_order = ends[0] < ends[1]
    first = case((is_in_order, ends[0]), else_=ends[1]).label("a_key")
    second = case((is_in_order, ends[1]), else_=ends[0]).label("b_key")
    linked = (
        select(first, second)
        .join(A, A.c.key == ends[0])
        .where(A.c.project.in_(view.scopes), links.c.relation == MAY_UPDATE)
    )
    opened = (
        select(*reviews.c["a_key", "b_key"])
        .select_from(stored.PAIRS)
        .where(reviews.c.project.in_(view.scopes), stored.PENDING)
    )
    pairs = union(linked, opened).subquery()
    its_review = and_(
        reviews.c.a_key == A.c.key,
        reviews.c.b_key == B.c.key,
        reviews.c.fingerprints == A.c.fingerprint + B.c.fingerprint,
    )
    is_answered = or_(reviews.c.status != "open", reviews.c.judge == stored.AGENT)
    latest = case((A.c.seen_at > B.c.seen_at, A.c.seen_at), else_=B.c.seen_at)
    query = (
        select(A.c.key, B.c.key, select(reviews.c.reason).where(its_review).scalar_subquery())
        .select_from(pairs.join(A, A.c.key == pairs.c.a_key).join(B, B.c.key == pairs.c.b_key))
        .where(A.c.project == B.c.project, ~exists().where(its_review, is_answered))
        .order_by(latest.desc(), B.c.key.desc(), A.c.key.desc())
    )
    for side in (A, B):
        is_live = not_(or_(*view.retired(side.c).values())) & side.c.superseded_by.is_(None)
        is_no_turn = side.c.stage.is_distinct_from(OBSERVED)
        query = query.where(is_live, is_no_turn, side.c.outcome.is_distinct_from("refuted"))
    if involving is not None:
        query = query.where(or_(A.c.key == involving, B.c.key == involving))
    found = connection.execute(query.limit(limit).offset(offset)).all()
    return [
        (*by_recency(*load_rows(connection, [a, b])), why or _MAY_UPDATE) for a, b, why in found
    ]
