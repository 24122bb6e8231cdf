"""Lets the latest version of a statement outrank the earlier ones.

"The timeout is 30 seconds" and "… 60 seconds" match a question equally well, but for noise that is
larger than any bounded recency. So a later passage that restates a better one takes over its
relevance, and age decides. Neither is hidden.
"""

from collections.abc import Sequence

import numpy as np

from thoughtline.index.pool import NONE, Pool
from thoughtline.text.terms import terms as analyse

MIN_OVERLAP = 0.6
"""The share of the shorter passage's terms that both must hold."""
MIN_OVERLAP_OF_CHANGE = 0.5
"""The same, where the later one says that something changed."""
MAX_GAP = 1.3
"""If the earlier one's meaning is further ahead, the query is about their difference. That does
not hold where they differ only in numbers, of which a model knows little."""
LEADERS = 10
EDGE = 1e-3

_ANNOUNCES_CHANGE = frozenset(
    analyse(
        "actually anymore bump change correction currently decrease increase instead longer lower"
        " migrate move raise reduce rename replace switch update upgrade"
    )
)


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
    holds, author = pool.holds[places], rows.author[places]
    lead = slice(LEADERS)
    close = meaning >= meaning[lead, None] - MAX_GAP
    rivals = (
        (seen_at > seen_at[lead, None])
        & (totals <= totals[lead, None])
        & (author == author[lead, None])
        & (excused >= excused[lead, None] - EDGE)
        & (holds >= holds[lead, None]).all(axis=2)
    )
    arrival = seen_at.argsort()
    later, earlier = rivals.T[arrival].nonzero()
    pairs = [*zip(earlier.tolist(), arrival[later].tolist(), strict=True)]
    # A passage's terms end with its author's name, which two versions share for no good reason.
    names = {n: {*analyse(pool.authors[n])} if n != NONE else set() for n in {*author.tolist()}}
    sets = {n: {*terms[n].split()} - names[author[n]] for n in {n for pair in pairs for n in pair}}
    lifted = totals.tolist()
    # In the order of time, so that each version takes the lead from all the earlier ones.
    for old, new in pairs:
        a, b = sets[old], sets[new]
        shared = len(a & b) / max(2, min(len(a), len(b)))
        if shared < MIN_OVERLAP_OF_CHANGE:
            continue
        if not _ANNOUNCES_CHANGE.isdisjoint(b - a) and holds[old].any():
            restates = shared >= MIN_OVERLAP or meaning[old] - meaning[new] <= 2 * MAX_GAP
        else:
            restates = (
                shared >= MIN_OVERLAP
                and (close[old, new] or all(any(map(str.isdigit, term)) for term in a ^ b))
                and not _narrows(
                    *([t for t in terms[n].split() if t in sets[n]] for n in (old, new))
                )
            )
        if restates:
            lifted[new] = max(lifted[new], lifted[old] + EDGE)
    return lifted - totals


def _narrows(old: list[str], new: list[str]) -> bool:
    """ "The test database's port" is not a later version of "the database's port".

    What follows the last shared term is free, since a new value or its reason stands there.
    """

    def own_words(these: list[str], those: list[str]) -> int:
        last = max(place for place, term in enumerate(these) if term in those)
        return sum(term.isalpha() and term not in those for term in these[:last])

    return own_words(new, old) > own_words(old, new)
