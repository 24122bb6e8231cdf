"""Read-only suggestions: how to tidy a project's topics, and which ones fit a thought."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from thoughtline.classification.samples import load_notes
from thoughtline.consolidation.findings import neighbours
from thoughtline.records import FarApart, Problem, Refinement, SuggestedMerge
from thoughtline.session import Session
from thoughtline.store.rows import find_thought, load_topics
from thoughtline.store.visibility import View
from thoughtline.taxonomy import reports
from thoughtline.taxonomy.catalogue import catalogue_of
from thoughtline.taxonomy.registry import Registry, phrase_of, registry_of
from thoughtline.taxonomy.skos import parents_first
from thoughtline.taxonomy.usage import is_used
from thoughtline.text.passages import opening
from thoughtline.text.paths import depth_of, is_under, leaf_of, parent_of, root_of, tree_order
from thoughtline.text.values import check_count

MAX_SIBLINGS = 200
"""Only this many children of one parent, the largest, are compared by spelling."""
MIN_SPELLING = 0.85
MIN_OVERLAP, MIN_SHARED = 0.8, 3

_LETTERS = re.compile(r"[^\W\d_]+|-")

Shared = Iterable[tuple[tuple[str, str], int]]
_Found = Iterator[tuple[str, str, str]]


class _Name(NamedTuple):
    phrase: tuple[str, ...]
    signs: str
    """The digits and symbols, which distinguish python2 from python3, and c from c++."""
    spelling: str


def suggested_merges(
    registry: Registry, totals: Mapping[str, int], counts: Mapping[str, int], shared: Shared
) -> list[SuggestedMerge]:
    """Suggest merging topics with similar names or mostly the same thoughts, minor into major."""

    def rank(path: str) -> tuple[bool, bool, int, int, str]:
        standing = registry.is_shared(path), registry.is_canonical(path)
        return *standing, totals[path], depth_of(path), path

    found: dict[tuple[str, str], SuggestedMerge] = {}
    largest_first = sorted(totals, key=totals.__getitem__, reverse=True)
    for a, b, reason in chain(_by_name(largest_first), _by_thoughts(counts, shared)):
        if not (is_under(a, b) or is_under(b, a)):
            lesser, greater = sorted((a, b), key=rank)
            reason += " Merge them in the global scope." * registry.is_shared(lesser)
            found.setdefault((lesser, greater), SuggestedMerge(lesser, greater, reason))
    return [*found.values()]


def _by_name(paths: Iterable[str]) -> _Found:
    siblings, namesakes = defaultdict(list), defaultdict(list)
    for path in paths:
        parent, _, leaf = path.rpartition(":")
        name = _name(leaf)
        siblings[parent, name.signs].append(path)
        namesakes[name.phrase].append(path)
    for group in siblings.values():
        if len(group) > 1:
            yield from _spelled_alike(group[:MAX_SIBLINGS])
    for group in namesakes.values():
        # `python:testing` and `go:testing` differ on purpose, but a bare `testing` may be a
        # duplicate.
        if len(group) == 2 and not all(":" in path for path in group):
            yield group[0], group[1], "They have the same name."


@lru_cache(maxsize=20_000)
def _name(leaf: str) -> _Name:
    return _Name(phrase_of(leaf) or (leaf,), _LETTERS.sub("", leaf), leaf.replace("-", ""))


def _spelled_alike(paths: Sequence[str]) -> _Found:
    names = [_name(leaf_of(path)) for path in paths]
    words = [sorted(name.phrase) for name in names]
    matcher = difflib.SequenceMatcher()
    ratios = matcher.real_quick_ratio, matcher.quick_ratio, matcher.ratio
    for b, name in enumerate(names):
        matcher.set_seq2(name.spelling)
        for a in range(b):
            matcher.set_seq1(names[a].spelling)
            if words[a] == words[b] or all(ratio() >= MIN_SPELLING for ratio in ratios):
                yield paths[a], paths[b], "They are spelled alike."


def _by_thoughts(counts: Mapping[str, int], shared: Shared) -> _Found:
    for (a, b), both in shared:
        either = counts[a] + counts[b] - both
        if both >= MIN_OVERLAP * either:
            yield a, b, f"{both} of their {either} thoughts have both."


MAX_LISTED = 1000
MIN_CLOSENESS = 0.7
"""Two thoughts count as similar from this cosine on, converted to the scale of all-MiniLM."""
MAX_COMPARED = 3000
"""Only this many thoughts with topics, the newest, are compared."""


def refine(session: Session, limit: int) -> Refinement:
    check_count(limit, "limit", 1, MAX_LISTED)
    with reports.topic_metadata(session) as (registry, metadata):
        chosen = metadata.shown(View(session.project))
        totals = reports.totals(metadata, chosen)
        counts = metadata.topics.counts(chosen, totals)
        pairs = [*metadata.pairs.commonest(chosen, MIN_SHARED)]
        filed = metadata.rows.key[chosen & (metadata.rows.topic >= 0)]
    merges = suggested_merges(registry, totals, counts, pairs)
    single = {path for path, total in totals.items() if total == 1}
    leaves = single - {*map(parent_of, single)}
    orphans = tree_order(path for path in leaves if not registry.is_canonical(path))
    faults = chain(_path_problems(totals), _link_problems(registry))
    far_apart = _far_apart(session, filed, limit)
    return Refinement(merges[:limit], orphans[:limit], [*islice(faults, limit)], far_apart)


def _path_problems(paths: Iterable[str]) -> Iterator[Problem]:
    levels = {path: path.split(":") for path in paths}
    steps = {(each[-2], each[-1]): path for path, each in levels.items() if len(each) > 1}
    for path, (*above, leaf) in levels.items():
        if leaf in above:
            yield Problem(path, f"The level {leaf} occurs twice.")
        elif above and (other := steps.get((leaf, above[-1]))) and other < path:
            yield Problem(path, f"{other} has the same two levels the other way round.")


def _link_problems(registry: Registry) -> Iterator[Problem]:
    for cycle in parents_first({path: registry.broader(path) for path in registry.live})[1]:
        yield Problem(cycle[0], f"It is below itself: {' < '.join([*cycle, cycle[0]])}.")
    for path, row in registry.live.items():
        for other in {*registry.linked(path, "related")} & {*registry.broader(path)}:
            yield Problem(path, f"{other} is both its parent and related to it.")
        for relation, target in row.links:
            if not registry.find(target):
                yield Problem(
                    path, f"Its {relation} link leads to {target}, which is not described."
                )


def _far_apart(session: Session, with_topics: np.ndarray, limit: int) -> list[FarApart]:
    if not (embedder := session.embedder):
        return []
    keys = np.sort(with_topics)[::-1][:MAX_COMPARED].tolist()
    with session.database.read() as connection:
        loaded, filed = load_notes(connection, keys, embedder.name), load_topics(connection, keys)
        notes = [note for note in loaded if note.vector is not None]
    if not notes:
        return []
    paths = [[topic.path for topic in filed[note.row.key]] for note in notes]
    vectors = np.array([note.vector for note in notes])
    cosines = np.triu(vectors @ vectors.T, 1)
    under = defaultdict(list)
    for index, each in enumerate(paths):
        for root in {*map(root_of, each)}:
            under[root].append(index)
    for indices in under.values():
        cosines[np.ix_(indices, indices)] = 0
    nearest = cosines.argmax(axis=1)
    found = [
        FarApart(
            a=notes[a].row.id,
            b=notes[b].row.id,
            a_topic=paths[a][0],
            b_topic=paths[b][0],
            a_text=notes[a].row.text,
            b_text=notes[b].row.text,
            similarity=min(round(cosine, 4), 1.0),
        )
        for a, b in enumerate(nearest.tolist())
        if (cosine := float(cosines[a, b])) and embedder.profile.closeness(cosine) >= MIN_CLOSENESS
    ]
    return sorted(found, key=lambda pair: -pair.similarity)[:limit]


MAX_SUGGESTED = 5


def suggest(session: Session, thought_id: str) -> list[str]:
    """Existing topics that may fit a thought, best first.

    These are topics spelled like a new one that the thought introduces, topics that its text
    mentions, and the topics of its nearest neighbours.
    """
    scopes = View(session.project).scopes
    with session.database.read() as connection:
        row = find_thought(connection, session.project, thought_id)
        own = [topic.path for topic in load_topics(connection, [row.key])[row.key]]
        registry = registry_of(session, connection, session.project)
        new = [
            p for p in own if p not in registry.live and not is_used(connection, scopes, p, row.key)
        ]
        found = []
        if new:
            catalogue = catalogue_of(session, connection, session.project)
            found = [near for path in new for near in catalogue.nearest(leaf_of(path), 3)]
    if registry.rows:
        found += registry.named_in(phrase_of(opening(row.content)))
    floor = session.embedder.profile.near if session.embedder else 0.0
    _, near = neighbours(session, row.key) or (row, [])
    keys = [each.row.key for each in near if each.cosine is None or each.cosine >= floor]
    with session.database.read() as connection:
        filed = load_topics(connection, keys)
    votes = Counter(topic.path for key in keys for topic in filed[key])
    found += [path for path, _ in votes.most_common()]
    current = dict.fromkeys(map(registry.canonical, found))
    return [p for p in current if not any(is_under(o, p) for o in own)][:MAX_SUGGESTED]
