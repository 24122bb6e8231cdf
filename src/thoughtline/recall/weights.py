"""Every tuned constant of ranking. `python -m benchmarks.ablation` shows what each one buys."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Weights:
    """Signals are added up. One unit is about one standard deviation of the cosine."""

    meaning: float = 1.27
    words: float = 6.5
    contrast: float = 0.29
    author: float = 2.05
    period: float = 3.0
    dated: float = 1.5
    nearby_words: float = 2.4
    thread_words: float = 0.9
    neighbour: float = 0.35
    reply: float = 0.3
    question: float = 0.4
    reranker: float = 0.5


WEIGHTS = Weights()

NEIGHBOUR_SHARES = (0.55, 1.0, 0.6, 0.0)
"""How much of its lead each neighbour passes on: two before, one before, one after, two after."""
NEARBY_SHARES = (0.7, 1.0, 0.7, 0.5)
"""How much a query term counts where only that neighbour holds it."""
LATER_AUTHOR = 0.5
"""Of the authors that a query names, the first is its subject."""
TOLD_AFTER_DAYS, TOLD_BEFORE_DAYS = 7.0, 3.0
"""How fast a period's boost fades. People tell of things after they happen."""
PRIOR_SIZE = 12
"""The model's profile counts as this many passages, which steadies a small store."""
CONTRAST_SIZE = 48
RERANKED = 30

RECENCY_FLOOR = 0.95
CONFIDENCE_SWING = 0.3
CONFIRMED, REFUTED = 1.15, 0.4
