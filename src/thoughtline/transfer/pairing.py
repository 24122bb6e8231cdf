"""Tells which of a note's new items are edits of which of its removed thoughts."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from thoughtline.store.origins import frame_of
from thoughtline.store.rows import AnyRow
from thoughtline.text.terms import terms
from thoughtline.transfer.notes import Entry

MIN_SIMILARITY = 0.3
"""The Jaccard similarity from which a new item counts as an edit of a removed one."""
MAX_COMPARED = 1_000_000


def pair_up(gone: Sequence[AnyRow], new: Sequence[Entry]) -> list[tuple[AnyRow, Entry]]:
    """Match removed thoughts to new items: by similarity, then by position.

    Matching by position applies where a section has as many removed thoughts as new items.
    """
    pairs = []
    rows, entries = dict(enumerate(gone)), dict(enumerate(new))
    if 0 < len(gone) * len(new) <= MAX_COMPARED:
        jaccard = _jaccard([row.content for row in gone], [entry.content for entry in new])
        best_first = np.argsort(-jaccard, axis=None, kind="stable")
        for at in best_first[: (jaccard >= MIN_SIMILARITY).sum()].tolist():
            row, entry = divmod(at, len(new))
            if row in rows and entry in entries:
                pairs.append((rows.pop(row), entries.pop(entry)))
                if not rows or not entries:
                    break
    sections: dict[str, tuple[list[AnyRow], list[Entry]]] = defaultdict(lambda: ([], []))
    for old in rows.values():
        sections[frame_of(old.origin)][0].append(old)
    for each in entries.values():
        sections[frame_of(each.origins[0])][1].append(each)
    for removed, added in sections.values():
        pairs += zip(removed, added, strict=True) if len(removed) == len(added) else ()
    return pairs


def _jaccard(old: Sequence[str], new: Sequence[str]) -> Any:
    """The matrix of Jaccard similarities between the terms of old and new texts."""
    ours, theirs = [*map(_own_terms, old)], [*map(_own_terms, new)]
    indices = defaultdict(list)
    for index, found in enumerate(theirs):
        for term in found:
            indices[term].append(index)
    postings = {term: np.array(each) for term, each in indices.items()}
    shared = np.zeros((len(old), len(new)))
    for counts, found in zip(shared, ours, strict=True):
        for term in found & postings.keys():
            counts[postings[term]] += 1
    sizes = np.add.outer([*map(len, ours)], [*map(len, theirs)])
    return shared / np.maximum(sizes - shared, 1)


def _own_terms(content: str) -> frozenset[str]:
    """The terms after the first line, which is usually the heading path."""
    return frozenset(terms(content.partition("\n")[2] or content))
