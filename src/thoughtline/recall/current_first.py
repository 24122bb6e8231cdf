"""Marks the hits from decision records that do not hold, and ranks the current record ahead."""

import re
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection, select

from thoughtline.recall.newer_first import EDGE, lifted, unfound
from thoughtline.recall.query import Query
from thoughtline.recall.ranker import SCALE
from thoughtline.recall.record_catalog import COLUMNS, Record, Standing, catalog_of
from thoughtline.records import Hit
from thoughtline.session import Session
from thoughtline.store.decision_records import KEY
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.tables import thoughts
from thoughtline.store.visibility import View
from thoughtline.text.times import local_day

SIGNAL = "current record"
NOT_HOLDING = 0.85
"""The `outcome` factor of a hit whose record does not hold. It is mild, so the hit is found."""
CLOSE, FAR = 0.8, 0.4
"""A hit that holds passes a first one that does not if it has this share of its relevance. The
second share is enough if it matches as many of the query's terms."""
FOLLOWED = 5
"""Only this many first hits bring their successors."""

_BY_ID = Prepared(select(*COLUMNS).where(among(thoughts.c.id, "ids")))
_ABOUT_STATUS = re.compile(
    r"\b(?:reject|declin|propos|super[sc]ed|deprecat|withdr[ae]w|abandon|turned down|why not)"
    r"|\bwhy (?:do|did)(?:n['’]t| \w+ not)\b",
    re.IGNORECASE,
)


class Records:
    """The standing of the decision records among one query's hits. It reads nothing if none is."""

    def __init__(self, session: Session, view: View, query: Query) -> None:
        self._session, self._view, self._query = session, view, query
        self._found: dict[str, tuple[Record, Standing]] = {}
        self._is_about_status = bool(_ABOUT_STATUS.search(query.text))

    def marked(self, connection: Connection, hits: list[Hit]) -> list[Hit]:
        """Give hits their status. One that does not hold is no later version, and no rival."""
        ids = {hit.thought.id for hit in hits if KEY in hit.thought.metadata}
        ids |= {id for hit in hits for id in hit.conflicts_with}
        rows = [r for r in _BY_ID.rows(connection, ids=[*ids]) if KEY in r.metadata] if ids else []
        if not rows:
            return hits
        catalog = catalog_of(self._session, connection, self._view)
        for row in rows:
            if record := catalog.record_of(row):
                self._found[row.id] = record, catalog.standing(record, self._view)
        return sorted(map(self._marked, hits), key=lambda hit: -hit.score)

    def current_first(self, hits: list[Hit]) -> list[Hit]:
        """Put each superseded record's successor just ahead of it, even if the search missed it."""
        if all(self._holds(hit.thought.id) for hit in hits):
            return hits
        by_id = {hit.thought.id: hit for hit in hits}

        def put_ahead(new: Hit, old: Hit, steps: int = 1) -> None:
            if by_id.get(new.thought.id, new).score <= old.score:
                by_id[new.thought.id] = lifted(new, old.score * EDGE**steps, SIGNAL)

        for old in hits[:FOLLOWED]:
            if self._must_yield(old):
                for steps, new in enumerate(reversed(self._successors(old, hits)), 1):
                    put_ahead(new, old, steps)
        first = max(by_id.values(), key=lambda hit: hit.score)
        if self._must_yield(first) and (rivals := [h for h in hits if self._may_pass(h, first)]):
            put_ahead(rivals[0], first)
        return sorted(by_id.values(), key=lambda hit: -hit.score)

    def _holds(self, id: str) -> bool:
        return id not in self._found or self._found[id][1].holds

    def _must_yield(self, hit: Hit) -> bool:
        return not self._holds(hit.thought.id) and not self._is_asked_for(hit)

    def _marked(self, hit: Hit) -> Hit:
        id = hit.thought.id
        status = self._found[id][1].label if id in self._found else None
        if self._holds(id):
            opposed = tuple(filter(self._holds, hit.conflicts_with))
            return replace(hit, status=status, conflicts_with=opposed)
        why, signals = hit.why, dict(hit.why.signals)
        if signals.pop("later version", None):
            relevance = float(np.logaddexp(0, sum(signals.values()))) / SCALE
            why = replace(why, relevance=relevance, signals=signals)
        why = replace(why, outcome=why.outcome * (1 if self._is_asked_for(hit) else NOT_HOLDING))
        score = why.relevance * why.recency * why.confidence * why.outcome
        return replace(hit, score=score, why=why, status=status, conflicts_with=())

    def _is_asked_for(self, hit: Hit) -> bool:
        """True if the query asks what was turned down, or about a time when the record held."""
        record, standing = self._found[hit.thought.id]
        if not standing.current:
            return self._is_about_status
        first, ended = local_day(record.at), local_day(standing.current[0].at)
        return any(first <= period.last < ended for period in self._query.periods)

    def _successors(self, old: Hit, hits: list[Hit]) -> list[Hit]:
        """For each record that replaces `old`, its decision and its best hit.

        The best hit alone could mislead: it is often the context, which retells the old decision.
        """
        found = []
        for record in self._found[old.thought.id][1].current:
            own = [hit for hit in hits if self._found.get(hit.thought.id, [None])[0] is record]
            decision = [hit for hit in own if hit.thought.id == record.id]
            if not decision:
                with self._session.database.read() as connection:
                    missed = unfound(self._session, connection, self._view, record.key)
                    decision = self.marked(connection, [missed] if missed else [])
            found += [*decision, *(hit for hit in own[:1] if hit not in decision)]
        return found

    def _may_pass(self, hit: Hit, first: Hit) -> bool:
        matches_as_well = len(hit.why.terms) >= len(first.why.terms) > 0
        share = FAR if matches_as_well else CLOSE
        is_sound = self._holds(hit.thought.id) and hit.thought.outcome != "refuted"
        return is_sound and not hit.why.hidden and hit.why.relevance >= share * first.why.relevance
