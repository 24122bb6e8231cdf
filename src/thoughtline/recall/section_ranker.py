"""Ranks the sections of notes in which a search has found paragraphs.

A section that is about the query as a whole gains on one with a single lucky paragraph.
`python -m benchmarks.documents --tuning` measures what the constants here were chosen for.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from statistics import fmean

from sqlalchemy import Connection, bindparam, select

from thoughtline.models.embedder import Embedder
from thoughtline.recall import current_first, newer_first
from thoughtline.recall.outline import Outline
from thoughtline.recall.relevance import Found
from thoughtline.records import Hit
from thoughtline.store.passages import decode_vector
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.tables import embeddings, passages
from thoughtline.text.english import asks_for_a_fact

MEANING = 0.15
"""What a section gains on its best hit's score, for each spread of its paragraphs' mean cosine.
Adding the section's BM25 or its length gained nothing."""
INSTRUCTIONS = 0.2
"""What a section with steps or a block of code gains, unless the query asks for a fact."""
REACH = 30
"""Only this many paragraphs on each side of a section's best hit are scored."""

_PLACED = {newer_first.SIGNAL, current_first.SIGNAL}
_VECTORS = Prepared(
    select(passages.c.thought_key, *embeddings.c["vector", "scale"])
    .join_from(passages, embeddings)
    .where(among(passages.c.thought_key), embeddings.c.model == bindparam("model"))
)


@dataclass(eq=False, slots=True)
class Section:
    outline: Outline
    span: range
    found: dict[int, Hit] = field(default_factory=dict)
    """Its hits, best first, by their paragraphs' indices in the outline."""
    score: float = 0.0
    keeps_its_place: bool = False
    """True if the search has placed it by what holds, and not by relevance alone."""

    @property
    def best(self) -> int:
        return next(iter(self.found))

    @property
    def keys(self) -> list[int]:
        near = range(self.best - REACH, self.best + REACH + 1)
        return [self.outline.paragraphs[index].key for index in near if index in self.span]


def rank_sections(
    connection: Connection, sections: Sequence[Section], found: Found, embedder: Embedder | None
) -> list[Section]:
    """Score sections that are in the order of their best hits, and sort them."""
    spreads = _nearness(connection, [key for s in sections for key in s.keys], found, embedder)
    usual = fmean(spreads.values()) if spreads else 0.0
    is_task = not asks_for_a_fact(found.query.text)
    oldest = min(section.found[section.best].thought.seen_at for section in sections)
    for section in sections:
        hit = section.found[section.best]
        section.keeps_its_place = _is_placed(hit, oldest)
        section.score = hit.score + MEANING * fmean(spreads.get(k, usual) for k in section.keys)
        if is_task and any(p.is_step or p.has_code for p in section.outline.of(section.span)):
            section.score += INSTRUCTIONS
    runs = groupby(sections, lambda section: section.keeps_its_place and section)
    return [section for _, run in runs for section in sorted(run, key=lambda each: -each.score)]


def _is_placed(hit: Hit, oldest: datetime) -> bool:
    """Files that were written on one day are no versions of each other."""
    signals, thought = hit.why.signals, hit.thought
    is_later = "later version" in signals and (thought.seen_at - oldest).days > 0
    is_lifted = is_later or not _PLACED.isdisjoint(signals)
    return bool(is_lifted or hit.status or hit.conflicts_with or thought.outcome)


def _nearness(
    connection: Connection, keys: Sequence[int], found: Found, embedder: Embedder | None
) -> dict[int, float]:
    """Each thought's best cosine to the query, in the model's spreads, if it has a vector."""
    spreads: dict[int, float] = {}
    if embedder and found.vector is not None:
        for row in _VECTORS.rows(connection, keys=keys, model=embedder.name):
            if len(row.vector) == len(found.vector):
                own = float(decode_vector(row) @ found.vector) / embedder.profile.spread
                spreads[row.thought_key] = max(own, spreads.get(row.thought_key, own))
    return spreads
