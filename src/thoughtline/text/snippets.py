"""Shortens a text to one line, for lists."""

import re
from collections.abc import Collection
from itertools import pairwise

from thoughtline.text.terms import terms

WRAPPED_FROM = 60
"""A line of this length that goes on in lower case was wrapped, and did not end."""
LEAD = 0.25
"""The share of a snippet that comes before the first matching word."""


def snippet(text: str, size: int, matched: Collection[str] = ()) -> str:
    """About `size` characters of `text`: its start, or where most `matched` terms are."""
    start = _best_start(text, size, matched) if len(text) > size else 0
    line = _one_line(text[start : start + 2 * size])
    is_whole = len(line) <= size and len(text) <= start + 2 * size
    return "…" * bool(start) + (line if is_whole else f"{line[:size].rstrip()}…")


def _one_line(text: str) -> str:
    """A line that ends without punctuation, such as a heading, is set off from the next."""
    lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
    parts = lines[:1]
    for above, line in pairwise(lines):
        is_wrapped = len(above) >= WRAPPED_FROM and line[0].islower()
        parts += [" " if is_wrapped or above[-1] in ".,:;!?。！？" else " / ", line]
    return "".join(parts)


def _best_start(text: str, size: int, matched: Collection[str]) -> int:
    missing, firsts = {*matched}, list[tuple[int, int]]()
    for word in re.finditer(r"\S{1,40}", text):
        if not missing:
            break
        if found := missing.intersection(terms(word[0])):
            missing -= found
            firsts.append(word.span())
    starts = [0, *(max(0, start - int(LEAD * size)) for start, _ in firsts)]
    best = max(starts, key=lambda at: sum(at <= a and b <= at + int(0.9 * size) for a, b in firsts))
    return best and (text.find(" ", best, best + int(LEAD * size)) + 1 or best)
