"""Tells the hits that are about a query from those that are merely the nearest."""

from thoughtline.models.profiles import Profile
from thoughtline.recall.searching import Found
from thoughtline.recall.weights import WEIGHTS
from thoughtline.records import Hit

# `python -m benchmarks.abstention` measures what these let through.
SPREADS_PER_COVERAGE = 3.0
"""Holding all of a query's terms makes up for this many of the model's spreads of cosine."""
COVERAGE_ALONE = 0.75
"""This share of a query's information is enough, whatever the model says."""
COVERAGE_WITHOUT_MODEL = 0.25
COMPANION_SPREADS = 1.5
"""Once one hit is on the subject, others may fall short of the bar by this much."""
COMPANION_SHARE = 0.35
"""But each must have this share of the best one's relevance."""
ANCHORS = 10


def on_subject(found: Found, profile: Profile | None) -> list[Hit]:
    """Nothing, unless one of the first hits clears the bar by itself.

    The bar is absolute. Standing out among the others means little in a store of ten thoughts.
    """
    hits = found.recall.hits
    margins = [_margin(hit, found, profile) for hit in hits]
    if not any(margin >= 0 for margin in margins[:ANCHORS]):
        return []
    floor = COMPANION_SHARE * max(hit.why.relevance for hit in hits)
    return [
        hit
        for hit, margin in zip(hits, margins, strict=True)
        if margin >= 0
        or (hit.why.relevance >= floor and (margin >= -COMPANION_SPREADS or hit.thought.thread))
    ]


def _margin(hit: Hit, found: Found, profile: Profile | None) -> float:
    """How far a hit is above the bar, in the model's spreads."""
    coverage = sum(found.term_shares[term] for term in hit.why.terms)
    if found.query.periods and hit.why.signals.get("period", 0) >= WEIGHTS.period * 0.9:
        # Being from the period answers the words that name it, and "what happened" with them.
        coverage += sum(
            share
            for term, share in found.term_shares.items()
            if term not in hit.why.terms and term not in found.query.subject
        )
    if profile is None or hit.why.similarity is None:
        return (coverage / COVERAGE_WITHOUT_MODEL - 1) * 2 * COMPANION_SPREADS
    margin = (
        hit.why.similarity - profile.related
    ) / profile.spread + SPREADS_PER_COVERAGE * coverage
    return max(margin, 0.0) if coverage >= COVERAGE_ALONE else margin
