"""Finds a thought's nearest neighbours, and has a judge assess each pair. Writes nothing."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import Connection, and_, bindparam, or_, select

from thoughtline.consolidation import english as en
from thoughtline.consolidation.claims import claims_of
from thoughtline.consolidation.judge import Judge, LocalJudge, Note, Opinion, Pair
from thoughtline.consolidation.sections import section_of
from thoughtline.consolidation.sentences import statements
from thoughtline.index.pool import Pool, Search, idf, length_norm, resolved
from thoughtline.recall.record_catalog import catalog_of
from thoughtline.records import ReviewKind, Suspect
from thoughtline.session import Session
from thoughtline.store.decision_records import record_info
from thoughtline.store.filters import has_values
from thoughtline.store.origins import is_document_part
from thoughtline.store.passages import vector_of
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.reviews import MAX_QUOTED, by_recency, fingerprints
from thoughtline.store.rows import AnyRow
from thoughtline.store.stages import OBSERVED, is_reconciled_by_links, selecting_metadata
from thoughtline.store.tables import changes, edits, embeddings, passages, reviews, thoughts, tokens
from thoughtline.store.visibility import View
from thoughtline.text.terms import whole_terms

BY_VECTOR, BY_KEYWORD = 6, 4
DEPTH = 12
MAX_TERMS = 8
"""How many of a thought's first terms, which name its subject, are used to find neighbours."""
MANAGED, USER = "managed_by", "user_id"
"""Metadata keys. Managed thoughts are skipped, and thoughts of different users never paired."""

_PASSAGE_VECTOR = and_(
    embeddings.c.passage_key == passages.c.key, embeddings.c.model == bindparam("model")
)
FIRST_PASSAGE = Prepared(
    select(thoughts, passages.c.terms, *embeddings.c["scale", "vector"])
    .join_from(thoughts, passages)
    .outerjoin(embeddings, _PASSAGE_VECTOR)
    .where(thoughts.c.key == bindparam("thought"), passages.c.start == 0)
)
_ROWS = Prepared(select(thoughts).where(among(thoughts.c.key)))
_TURNS = Prepared(
    # Appending "" stops the query planner from choosing the index on `stage` over the key.
    select(thoughts.c.key).where(among(thoughts.c.key), thoughts.c.stage + "" == OBSERVED)
)


@dataclass(frozen=True, slots=True)
class Neighbour:
    row: AnyRow
    cosine: float | None


def is_eligible(row: AnyRow, view: View) -> bool:
    """True if the thought may be consolidated: not hidden, refuted, managed or a raw turn.

    One whose successor is dated in the future is still shown, but its fate is settled.
    """
    is_excluded = row.stage == OBSERVED or is_reconciled_by_links(row) or MANAGED in row.metadata
    is_settled = row.superseded_by or row.outcome == "refuted"
    return not (is_excluded or is_settled or any(view.hidden(row).values()))


def same_user(a: AnyRow, b: AnyRow) -> bool:
    """False if they are two users', or if one is found by metadata that the other lacks.

    Neither may then retire the other, or it would vanish for a caller who filters by that metadata.
    """
    for own, other in (a, b), (b, a):
        if not has_values(other.metadata, selecting_metadata(own)):
            return False
    users = [row.metadata.get(USER) for row in (a, b)]
    return None in users or users[0] == users[1]


def existing_rows(connection: Connection, keys: list[int]) -> dict[int, AnyRow]:
    return {row.key: row for row in _ROWS.rows(connection, keys=keys)}


def neighbours(
    session: Session, key: int, retired: Collection[int] = ()
) -> tuple[AnyRow, list[Neighbour]] | None:
    """Return the thought and its neighbours, nearest first, or None if it is gone or ineligible.

    `retired` holds the keys to leave out because a dry run would have retired them.
    """
    view = View(session.project)
    with session.database.read() as connection:
        found = FIRST_PASSAGE.rows(connection, thought=key, model=session.model)
    if not found or not is_eligible(own := found[0], view):
        return None
    vector = vector_of(own)
    depth = DEPTH + min(len(retired), 8 * DEPTH)
    # Search from the thought's own scope, so that project thoughts cannot crowd out global ones.
    terms = own.terms.split()[:MAX_TERMS]
    search = Search(View(own.project), terms, resolved(vector), depth=depth, prefer_database=True)
    with session.index.search(search) as (connection, pool):
        keys = pool.passages.thought_key.tolist()
        out = {own.key, *retired, *(row.key for row in _TURNS.rows(connection, keys=keys))}
        is_other = [key not in out for key in keys]
        cosines = _best(pool, np.flatnonzero(pool.eligible & np.array(is_other, bool)))
        rows = existing_rows(connection, [*cosines])
    return own, [
        Neighbour(rows[key], cosine)
        for key, cosine in cosines.items()
        if rows[key].project == own.project
        and is_eligible(rows[key], search.view)
        and same_user(own, rows[key])
    ]


def _keyword_scores(pool: Pool) -> np.ndarray:
    words = pool.term_matrix @ idf(pool.frequencies, pool.scope_size)
    return np.asarray(words * length_norm(pool.passages.length, pool.mean_length))


def _best(pool: Pool, others: np.ndarray) -> dict[int, float | None]:
    """Select the best vector matches, then the best keyword matches. Maps their keys to cosines."""
    keys = pool.passages.thought_key
    words = _keyword_scores(pool)
    cosines = pool.similarities.cosine if pool.similarities else np.full(len(keys), np.nan)
    by_vector = others[np.argsort(-cosines[others])]
    by_vector = by_vector[~np.isnan(cosines[by_vector])][:BY_VECTOR]
    by_keyword = others[np.argsort(-words[others])]
    by_keyword = by_keyword[words[by_keyword] > 0][: BY_VECTOR + BY_KEYWORD - len(by_vector)]
    best: dict[int, float | None] = {}
    for index in [*by_vector, *by_keyword]:
        cosine = float(cosines[index])
        best.setdefault(int(keys[index]), None if np.isnan(cosine) else min(round(cosine, 4), 1.0))
    return best


MAX_CLAIMS, MAX_CLAIM_TERMS, BY_CLAIM = 8, 12, 16


def _rivals(
    session: Session, key: int, retired: Collection[int] = ()
) -> tuple[AnyRow, list[Neighbour]] | None:
    """Like `neighbours`, but where documents are involved, it searches for each sentence's words.

    A paragraph's vector would mostly find those around it, which have the same headings.
    """
    with session.database.read() as connection:
        own = existing_rows(connection, [key]).get(key)
    if own and (section := section_of(own)):
        is_judged = section.is_in_force and is_eligible(own, View(own.project))
        return (own, _by_sentence(session, own, retired)) if is_judged else None
    found = neighbours(session, key, retired)
    if found and any(is_document_part(each.row) for each in found[1]):
        own, near = found
        more = _by_sentence(session, own, {*retired, *(each.row.key for each in near)})
        near += (each for each in more if is_document_part(each.row))
    return found


def _by_sentence(session: Session, own: AnyRow, left_out: Collection[int]) -> list[Neighbour]:
    view, found = View(own.project), dict[int, AnyRow]()
    for claim in claims_of(_to_note(own).own_words)[:MAX_CLAIMS]:
        terms = [*dict.fromkeys(whole_terms(claim.without_amounts))][:MAX_CLAIM_TERMS]
        search = Search(view, terms, resolved(None), depth=BY_CLAIM, prefer_database=True)
        with session.index.search(search) as (connection, pool):
            scores = _keyword_scores(pool) * pool.eligible
            best = [each for each in np.argsort(-scores)[:BY_CLAIM] if scores[each] > 0]
            keys = [k for k in pool.passages.thought_key[best].tolist() if k not in found]
            rows = existing_rows(connection, keys)
            found |= {each: rows[each] for each in keys if each in rows}
    return [
        Neighbour(row, None)
        for row in found.values()
        if row.key != own.key and row.key not in left_out and row.project == own.project
        if is_eligible(row, view) and same_user(own, row)
    ]


MAX_NEW_REVIEWS = 3
"""The most reviews that one thought can open in a run, nearest neighbours first."""

_REVIEWED = Prepared(
    select(*reviews.c["a_key", "b_key", "fingerprints", "status", "change_id"]).where(
        or_(among(reviews.c.a_key), among(reviews.c.b_key))
    )
)


@dataclass(frozen=True, slots=True)
class Finding:
    """A judge's opinion on two rows, as they were when judged. `a` was stored before `b`."""

    a: AnyRow
    b: AnyRow
    similarity: float | None
    opinion: Opinion
    by_two_people: bool = False
    """True if different tokens captured them, so that "I" may mean two different people."""


@dataclass(slots=True)
class DryRunState:
    """The changes that a dry run would have written so far. Empty in a real run."""

    retired: set[int] = field(default_factory=set)
    seen_at: dict[int, int] = field(default_factory=dict)
    """The new `seen_at` of each thought that survived a merge, by key."""

    def apply(self, row: AnyRow) -> AnyRow:
        return row._replace(seen_at=self.seen_at[row.key]) if row.key in self.seen_at else row


def to_finding(
    session: Session, a: AnyRow, b: AnyRow, similarity: float | None, opinion: Opinion
) -> Finding:
    said = (each for row in (a, b) for each in statements(row.content[:MAX_QUOTED]))
    by_two = False
    if opinion.is_sure and not (a.author and b.author) and any(s.has(en.PERSONAL) for s in said):
        with session.database.read() as connection:
            by_two = _capturing_token(connection, a) != _capturing_token(connection, b)
    return Finding(a, b, similarity, opinion, by_two)


def _capturing_token(connection: Connection, row: AnyRow) -> str | None:
    """The name of the token that captured the thought, if any.

    Other actors do not identify a person, who may capture through the CLI and several agents.
    """
    first = select(edits.c.change_key).filter_by(thought_key=row.key, table_name=thoughts.name)
    capture = first.order_by(edits.c.key).limit(1).scalar_subquery()
    by_token = changes.c.actor.in_(select(tokens.c.name))
    query = select(changes.c.actor).where(changes.c.key == capture, by_token)
    return connection.scalars(query).first()


def to_pair(
    a: AnyRow, b: AnyRow, closeness: float | None = None, kind: ReviewKind | None = None
) -> Pair:
    newer, older = map(_to_note, by_recency(a, b))
    return Pair(older, newer, closeness, kind)


def _to_note(row: AnyRow) -> Note:
    return Note(row.content, row.author, row.seen_at, section_of(row))


def examine(
    session: Session, judge: Judge, key: int, judged: set[tuple[int, int]], dry_run: DryRunState
) -> list[Finding]:
    """Judge a thought against each neighbour, skipping the pairs in `judged` and adding to it."""
    if (found := _rivals(session, key, dry_run.retired)) is None or not found[1]:
        return []
    own = dry_run.apply(found[0])
    near = [Neighbour(dry_run.apply(other.row), other.cosine) for other in found[1]]
    with session.database.read() as connection:
        earlier = _REVIEWED.rows(connection, keys=[key, *(other.row.key for other in near)])
    reviewed = {row[:3] for row in earlier}
    undone = (row for row in earlier if row.change_id and row.status in ("undone", "open"))
    restored = {each for row in undone for each in row[:2]}
    findings, unsure = [], 0
    for other in near:
        a, b = sorted([own, other.row], key=lambda row: row.key)
        pair = a.key, b.key
        if pair in judged or (*pair, fingerprints(a, b)) in reviewed:
            continue
        opinion = _opinion(session, judge, own, other)
        # Undoing the merges A+B and A+C must not lead to an automatic merge of B+C.
        if opinion and not (opinion.is_sure and restored.issuperset(pair)):
            unsure += not opinion.is_sure
            if unsure > MAX_NEW_REVIEWS and not opinion.is_sure:
                continue
            findings.append(to_finding(session, a, b, other.cosine, opinion))
        judged.add(pair)
    return findings


def suspects(session: Session, key: int) -> list[Suspect]:
    """Older thoughts that this one repeats or contradicts by the rules alone, which are quick."""
    if (found := _rivals(session, key)) is None:
        return []
    own, near = found
    return [
        Suspect(other.row.id, other.row.content[:MAX_QUOTED], opinion.kind, opinion.reason)
        for other in near
        if other.row.kind != "turn" and by_recency(own, other.row)[0] is not other.row
        if (opinion := _opinion(session, LocalJudge(None), own, other))
    ][:MAX_NEW_REVIEWS]


def _opinion(session: Session, judge: Judge, own: AnyRow, other: Neighbour) -> Opinion | None:
    closeness = None
    if session.embedder and other.cosine is not None:
        closeness = session.embedder.profile.closeness(other.cosine)
    # Turns are never duplicates: a repetition is part of the conversation's record.
    kind: ReviewKind | None = "contradiction" if "turn" in (own.kind, other.row.kind) else None
    opinion = judge.judge(to_pair(own, other.row, closeness, kind))
    return opinion if opinion and both_hold(session, own, other.row) else None


def both_hold(session: Session, a: AnyRow, b: AnyRow) -> bool:
    """False if either is from a decision record that is superseded, rejected or only proposed."""
    if not (own := [row for row in (a, b) if record_info(row.metadata)]):
        return True
    view = View(a.project)
    with session.database.read() as connection:
        catalog = catalog_of(session, connection, view)
    return all(catalog.standing(r, view).holds for r in map(catalog.record_of, own) if r)
