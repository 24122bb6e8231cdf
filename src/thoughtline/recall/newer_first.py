"""Ranks the newer of two thoughts in an open conflict just ahead of the older one.

If the query names the older thought's value, the newer one goes just behind it instead: the review
may be a false alarm, and must not bury the answer.
"""

import math
import re
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection, select

from thoughtline.index.pool import OUTCOMES
from thoughtline.recall.conflicts import conflicts, opponents
from thoughtline.recall.query import Query
from thoughtline.recall.ranker import SCALE, factors
from thoughtline.records import Hit, Why
from thoughtline.session import Session
from thoughtline.store.rows import THOUGHTS, AnyRow, to_thoughts
from thoughtline.store.tables import thoughts
from thoughtline.store.visibility import View
from thoughtline.text.english import COMMON_WORDS, ENDED
from thoughtline.text.passages import opening
from thoughtline.text.terms import terms
from thoughtline.text.times import local_day

SIGNAL = "newer in a conflict"
EDGE = 1.0001
BEHIND = 0.98
"""A newer thought gets at most this share of the score of an older one that the query names."""

_PAST = re.compile(r"\b(?:was|were|did|had|last|ago|yesterday)\b", re.IGNORECASE)
_COMMON = {*terms(" ".join(COMMON_WORDS))}
_OPEN_QUESTION = re.compile(r"\W*(?:what|which|where|when|who|how)\b", re.IGNORECASE)


def newer_first(session: Session, view: View, query: Query, hits: list[Hit]) -> list[Hit]:
    """Reorder conflicting hits. A hit's newest opponent is added if the query did not find it."""
    disputed = [hit.thought.id for hit in hits if hit.conflicts_with]
    if not disputed:
        return hits
    by_id = {hit.thought.id: hit for hit in hits}

    def said(row: AnyRow) -> tuple[int, int]:
        return row.seen_at if row.seen_at <= view.horizon else row.at, row.key

    def ceiling(new: Hit) -> float:
        """The highest score that keeps `new` behind each opponent whose value the query names."""
        named = (
            hit.score * BEHIND
            for hit in hits
            if hit.thought.id in new.conflicts_with
            and _names_value(query, hit.passage, new.passage)
        )
        return min(named, default=math.inf)

    with session.database.read() as connection:
        own = connection.execute(select(thoughts).where(thoughts.c.id.in_(disputed))).all()
        opposed = [r for r in opponents(connection, view, [r.key for r in own]) if r.in_review]
        # Oldest first, so that each version is raised above all the earlier ones.
        for row in sorted(own, key=said):
            old = by_id[row.id]
            rivals = (r for r in opposed if r.own_key == row.key and r.id in old.conflicts_with)
            later = sorted(rivals, key=said, reverse=True)
            later = [r for r in later if said(r) > said(row) and not _asks_before(query, row, r)]
            for rank, rival in enumerate(later):
                new = by_id.get(rival.id)
                if new is None and rank == 0:
                    new = unfound(session, connection, view, rival.key)
                if new is None:
                    continue
                if new.score < (score := min(old.score * EDGE, ceiling(new))):
                    by_id[rival.id] = lifted(new, score, SIGNAL)
    return sorted(by_id.values(), key=lambda hit: -hit.score)


def _names_value(query: Query, old: str, new: str) -> bool:
    """True if the query names what only `old` says, as "Do I like sushi?" does."""
    asked, was, now = {*query.terms}, terms(old), terms(new)
    own = [term for term in was if term not in now and term not in _COMMON]
    if not own or asked & {*now} - {*was}:
        return False
    # "We moved from Heroku" is about the old value too.
    if any(term in was for ended in ENDED.findall(new) for term in terms(ended)):
        return False
    # A query that repeats the whole statement looks up what has become of it.
    if query.text.strip() == old:
        return False
    if asked.issuperset(own):
        return True
    # "Where do I live?" and "timeout" ask for the value, and may share other words with `old`.
    values = [term for term in own if any(map(str.isdigit, term))] or own[-1:]
    return not _OPEN_QUESTION.match(query.text) and not asked.isdisjoint(values)


def _asks_before(query: Query, old: AnyRow, new: AnyRow) -> bool:
    """True if the query asks about a period in which `old` had been said, but `new` not yet."""
    named = [p for p in query.periods if p.first < p.last or _PAST.search(query.text)]
    return any(local_day(old.at) <= period.last < local_day(new.at) for period in named)


def lifted(hit: Hit, score: float, signal: str) -> Hit:
    """Raise a hit to `score`, and explain the gain as `signal`."""
    why = hit.why
    relevance = score / (why.recency * why.confidence * why.outcome)
    lift = why.signals.get(signal, 0.0) + (relevance - why.relevance) * SCALE
    why = replace(why, relevance=relevance, signals=why.signals | {signal: round(lift, 3)})
    return replace(hit, score=score, why=why)


def unfound(session: Session, connection: Connection, view: View, key: int) -> Hit | None:
    """Build a hit of zero relevance for a thought that the search missed. None if it is hidden."""
    row = connection.execute(THOUGHTS.where(thoughts.c.key == key, view.where())).first()
    if row is None:
        return None
    (thought,) = to_thoughts(connection, [row])
    columns = (
        row.seen_at,
        row.valid_until,
        np.array(row.confidence, float),
        OUTCOMES.get(row.outcome, 0),
    )
    recency, confidence, outcome = factors(view, session.settings.half_life_days, *columns).tolist()
    why = Why(0.0, recency, confidence, outcome, {}, (), None, view.reasons_hidden(row))
    opposed = conflicts(connection, view, [key]).get(key, ())
    return Hit(thought, 0.0, why, opening(thought.content), opposed)
