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
"""If the earlier one's meaning is further ahead, the query is about their difference. That does
not hold where they differ only in numbers, of which a model knows little."""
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
    rows = pool.passages
    holds, author, length = pool.holds[places], rows.author[places], rows.length[places]
    lead = slice(LEADERS)
    close = meaning >= meaning[lead, None] - MAX_GAP
    rivals = (
        (seen_at > seen_at[lead, None])
        & (totals <= totals[lead, None])
        & (author == author[lead, None])
        & (excused >= excused[lead, None] - EDGE)
        & (close | (length == length[lead, None]))
        & (holds >= holds[lead, None]).all(axis=2)
    )
    arrival = seen_at.argsort()
    later, earlier = rivals.T[arrival].nonzero()
    pairs = [*zip(earlier.tolist(), arrival[later].tolist(), strict=True)]
    sets = {n: {*terms[n].split()} for n in {n for pair in pairs for n in pair}}
    lifted = totals.tolist()
    # In the order of time, so that each version takes the lead from all the earlier ones.
    for old, new in pairs:
        a, b = sets[old], sets[new]
        if len(a & b) < MIN_OVERLAP * max(2, min(len(a), len(b))):
            continue
        if close[old, new] or all(any(map(str.isdigit, term)) for term in a ^ b):
            lifted[new] = max(lifted[new], lifted[old] + EDGE)
    return lifted - totals
