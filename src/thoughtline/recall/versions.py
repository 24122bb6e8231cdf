"""Lets the latest version of a statement outrank the earlier ones.

"The timeout is 30 seconds" and "… 60 seconds" match a question equally well, but for noise that is
larger than any bounded recency. So a later passage that restates a better one takes over its
relevance, and age decides. Neither is hidden.
"""

from collections.abc import KeysView, Sequence
from functools import lru_cache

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

_name_terms = lru_cache(maxsize=4096)(analyse)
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
    holds, author = pool.holds[places], pool.passages.author[places]
    lead = slice(LEADERS)
    rivals = (
        (seen_at > seen_at[lead, None])
        & (totals <= totals[lead, None])
        & (author == author[lead, None])
        & (excused >= excused[lead, None] - EDGE)
        & (holds >= holds[lead, None]).all(axis=2)
    )
    # In the order of time, so that each version takes the lead from all the earlier ones.
    arrival = seen_at.argsort()
    later, earlier = rivals.T[arrival].nonzero()
    pairs = [*zip(earlier.tolist(), arrival[later].tolist(), strict=True)]
    authors = [None if number == NONE else pool.authors[number] for number in author.tolist()]
    words = {n: _words(terms[n], authors[n]) for n in {n for pair in pairs for n in pair}}
    lifted, meanings, matched = totals.tolist(), meaning.tolist(), holds.any(axis=1).tolist()
    for old, new in pairs:
        if _restates(words[old], words[new], meanings[old] - meanings[new], matched[old]):
            lifted[new] = max(lifted[new], lifted[old] + EDGE)
    return lifted - totals


def _words(terms: str, author: str | None) -> KeysView[str]:
    """In order, and without the author's name, which two versions share for no good reason."""
    words = dict.fromkeys(terms.split())
    for term in _name_terms(author or ""):
        words.pop(term, None)
    return words.keys()


def _restates(old: KeysView[str], new: KeysView[str], gap: float, matched: bool) -> bool:
    shared = len(old & new) / max(2, min(len(old), len(new)))
    if shared < MIN_OVERLAP_OF_CHANGE:
        return False
    if matched and not _ANNOUNCES_CHANGE.isdisjoint(new - old):
        return shared >= MIN_OVERLAP or gap <= 2 * MAX_GAP
    return (
        shared >= MIN_OVERLAP
        and (gap <= MAX_GAP or all(any(map(str.isdigit, term)) for term in old ^ new))
        # The port of "the test database" is no later version of the port of "the database".
        and _qualifiers(new, old) <= _qualifiers(old, new)
    )


def _qualifiers(these: KeysView[str], those: KeysView[str]) -> int:
    """The words of its own before the last shared term. A new value or its reason comes after."""
    ordered = [*these]
    last = max(place for place, term in enumerate(ordered) if term in those)
    return sum(term.isalpha() and term not in those for term in ordered[:last])
