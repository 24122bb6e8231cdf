"""Runs one query, from its text to its hits. Every call that takes a query comes through here."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from thoughtline.errors import ModelError
from thoughtline.index.pool import Pool, QueryVector, Search, idf, resolved
from thoughtline.jobs.vectors import model_text
from thoughtline.models.cross_encoders import rerank
from thoughtline.recall import ranker
from thoughtline.recall import weights as tuned
from thoughtline.recall.by_id import named_first
from thoughtline.recall.current_first import Records
from thoughtline.recall.newer_first import newer_first
from thoughtline.recall.query import Query, read_query
from thoughtline.recall.refuted import place_refuted
from thoughtline.recall.relevance import Found
from thoughtline.recall.signals import signals
from thoughtline.recall.speakers import without_speakers
from thoughtline.records import Hit, Recall, RetrievalMode
from thoughtline.session import Session
from thoughtline.store.decision_records import KEY
from thoughtline.store.rows import load_topics
from thoughtline.store.visibility import View
from thoughtline.taxonomy.registry import phrase_of, registry_of
from thoughtline.telemetry import filed_under, observed
from thoughtline.text.paths import lineage
from thoughtline.text.values import check_count

MAX_LIMIT = 1000
MIN_DEPTH = 48

_TEXT_ONLY = "Searched by words alone."
_BACKFILL = "Unless an import or a worker is embedding them, run `thoughtline backfill`."


def recall(session: Session, text: str, view: View, limit: int) -> Recall:
    return search(session, text, view, check_count(limit, "limit", 1, MAX_LIMIT)).recall


def search(session: Session, text: str, view: View, limit: int) -> Found:
    with observed("recall") as attributes:
        found = _search(session, text, view, limit)
        attributes["thoughtline.retrieval_mode"] = found.recall.retrieval_mode
        attributes |= filed_under(view.category, None, None)
        return found


def _search(session: Session, text: str, view: View, limit: int) -> Found:
    query = read_query(session, text, view)
    count = max(limit, tuned.RERANKED) if session.reranker else limit
    failures: list[str] = []
    if session.embedder:
        query = without_speakers(session, query)
    vector = _query_vector(session, query, failures)
    wanted = Search(view, query.terms, vector, query.periods, max(MIN_DEPTH, 2 * count))
    records = Records(session, view, query)
    with session.index.search(wanted) as (connection, pool):
        hits = records.marked(connection, _rank(session, connection, view, query, pool, count))

    mode: RetrievalMode = (
        "text" if not pool.similarities else "hybrid" if query.terms else "semantic"
    )
    about_vectors = failures[0] if failures else _vector_notice(session, pool)
    notice = " ".join(filter(None, [view.advice, pool.notice, about_vectors])) or None
    if session.reranker and len(hits) > 1:
        try:
            hits = _reranked(session, query, hits)
        except ModelError as error:
            notice = f"{notice or ''} Not reranked. {error}".strip()
    weights = idf(pool.frequencies, pool.scope_size)
    shares = dict(zip(query.terms, (weights / (weights.sum() or 1)).tolist(), strict=True))
    known = float(weights @ (pool.frequencies > 0) / (weights.sum() or 1))
    sample = pool.similarities.background if pool.similarities else np.zeros(0)
    background = float(sample.sum()) / (len(sample) or 1)
    result = Recall(hits, mode, notice, view.category, view.topic)
    found = Found(result, query, shares, known, background, pool.scope_size, vector.result())
    hits = place_refuted(found, session.embedder.profile if session.embedder else None)
    hits = newer_first(session, view, query, records.current_first(hits)[:limit])
    hits = named_first(session, view, query.text, hits)
    return replace(found, recall=replace(result, hits=hits[:limit]))


def _query_vector(session: Session, query: Query, failures: list[str]) -> QueryVector:
    """Embed the query, in parallel with a remote keyword search. Errors are added to `failures`."""
    embedder = session.embedder
    if not embedder or not session.index.has_vectors(session.project):
        return resolved(None)

    def embed() -> np.ndarray | None:
        try:
            return embedder.embed_query(query.embedded)
        except ModelError as error:
            failures.append(f"{_TEXT_ONLY} {error}")
            return None

    # A download or an endpoint can be slow, and a search must not hold a connection meanwhile.
    if not (embedder.is_loaded and session.index.overlaps_embedding):
        return resolved(embed())
    thread = ThreadPoolExecutor(1)
    pending = thread.submit(embed)
    thread.shutdown(wait=False)
    return pending


def _vector_notice(session: Session, pool: Pool) -> str | None:
    """A notice for the caller if all or part of the scope was searched without vectors."""
    if not session.embedder or not pool.scope_size:
        return None
    if not pool.similarities:
        has_some = pool.unembedded < pool.scope_size
        problem = has_some and (pool.vector_problem or session.index.vector_problem())
        lacking = f"No thought here has a vector of {session.embedder.name}. {_BACKFILL}"
        return f"{_TEXT_ONLY} {problem or lacking}"
    if pool.unembedded:
        return f"Passages without a vector, found by words alone: {pool.unembedded:,}. {_BACKFILL}"
    return None


def _rank(
    session: Session, connection: Connection, view: View, query: Query, pool: Pool, count: int
) -> list[Hit]:
    profile = session.embedder.profile if session.embedder else None
    found = signals(query, pool, profile, tuned.WEIGHTS)
    if (named := _named_concepts(session, connection, query, pool)) is not None:
        found["concept"] = tuned.WEIGHTS.concept * named
    half_life = session.settings.half_life_days
    best = ranker.rank(connection, view, pool, found, half_life, count + ranker.RIVALS)
    spans = ranker.load_passages(connection, pool, best)
    ranker.prefer_later_versions(pool, best, spans)
    has_refuted = (pool.passages.outcome[best.indices] < 0).any()  # If so, keep extra hits.
    order = best.order().tolist()

    def to_hits(chosen: list[int]) -> list[Hit]:
        own = [spans[n] for n in chosen]
        return ranker.to_hits(connection, view, query, pool, best.take(chosen), own)

    hits = to_hits(order if has_refuted else order[:count])
    # A decision record that does not hold may have to make way for a hit below the limit.
    if len(hits) < len(order) and any(KEY in hit.thought.metadata for hit in hits):
        hits += to_hits(order[count:])
    return hits


def _named_concepts(
    session: Session, connection: Connection, query: Query, pool: Pool
) -> np.ndarray | None:
    """Each passage's confidence of being under a topic that the query names, if it names any."""
    registry = registry_of(session, connection, session.project)
    if not registry.rows or not (named := {*registry.named_in(phrase_of(query.text))}):
        return None
    keys = pool.passages.thought_key.tolist()
    filed = load_topics(connection, [*{*keys}])
    sure = (
        (topic.confidence or 0 for topic in filed[key] if not named.isdisjoint(lineage(topic.path)))
        for key in keys
    )
    return np.array([max(each, default=0.0) for each in sure])


def _reranked(session: Session, query: Query, hits: list[Hit]) -> list[Hit]:
    """Rerank the top hits. The cross-encoder only adds a signal: it ignores threads and dates."""
    assert session.reranker
    first = hits[: tuned.RERANKED]
    odds = rerank(
        session.reranker, query.text, [model_text(h.thought.author, h.passage) for h in first]
    )
    lifts = (tuned.WEIGHTS.reranker * (odds - odds.min())).tolist()
    for n, (hit, lift) in enumerate(zip(first, lifts, strict=True)):
        # A later version stays ahead of what it restates, whatever the model thinks of the two.
        lift = max(lifts[n : n + 2]) if "later version" in hit.why.signals else lift
        relevance = hit.why.relevance + lift / ranker.SCALE
        why = replace(
            hit.why, relevance=relevance, signals=hit.why.signals | {"reranker": round(lift, 3)}
        )
        first[n] = replace(
            hit, why=why, score=relevance * why.recency * why.confidence * why.outcome
        )
    return sorted([*first, *hits[tuned.RERANKED :]], key=lambda hit: -hit.score)
