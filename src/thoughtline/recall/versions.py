"""Lets the latest version of a statement outrank the earlier ones.

"The timeout is 30 seconds" and "… 60 seconds" match a question equally well, but for noise that is
larger than any bounded recency. So a later passage that restates a better one takes over its
relevance, and age decides. Neither is hidden.
"""

from collections.abc import Sequence

import numpy as np

from thoughtline.index.pool import Pool

MIN_OVERLAP = 0.6
"""The share of the shorter passage's terms that both must hold."""
MAX_GAP = 1.3
"""If the earlier one's meaning is ahead by more than this, the query is about their difference."""
LEADERS = 10
EDGE = 1e-3


def lifts(
    pool: Pool,
    places: np.ndarray,
    terms: Sequence[str],
    seen_at: np.ndarray,
    totals: np.ndarray,
    meaning: np.ndarray,
    excused: np.ndarray,
) -> np.ndarray:
    """What to add to the totals of the passages at `places`, which are listed best first.

    `excused` is what the query's period adds: asking about May must keep May's version first.
    """
    lift = np.zeros(len(places))
    holds, author = pool.holds[places], pool.passages.author[places]
    lead = slice(LEADERS)
    rivals = (
        (seen_at > seen_at[lead, None])
        & (totals <= totals[lead, None])
        & (author == author[lead, None])
        & (excused >= excused[lead, None] - EDGE)
        & (holds >= holds[lead, None]).all(axis=2)
    )
    sets: dict[int, set[str]] = {}
    pairs = np.argwhere(rivals).tolist()
    # Later versions first, so that each takes the lead from all the earlier ones.
    for old, new in sorted(pairs, key=lambda pair: seen_at[pair[1]]):
        earlier, later = (
            sets.get(i) or sets.setdefault(i, {*terms[i].split()}) for i in (old, new)
        )
        if len(earlier & later) < MIN_OVERLAP * max(2, min(len(earlier), len(later))):
            continue
        only_numbers = all(any(c.isdigit() for c in term) for term in earlier ^ later)
        if only_numbers or meaning[old] - meaning[new] <= MAX_GAP:
            lift[new] = max(lift[new], totals[old] + lift[old] + EDGE - totals[new])
    return lift
