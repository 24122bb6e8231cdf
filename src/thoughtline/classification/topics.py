"""Proposes topics without an LLM.

The sources are a model trained on stated topics, topic labels that the text mentions, the folders
and headings of imported notes, the subjects that those share, and last, clusters of similar
thoughts that share a word.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from thoughtline.classification.learner import Kernel, Learner
from thoughtline.classification.samples import Note
from thoughtline.models.profiles import Profile
from thoughtline.taxonomy.labels import slug
from thoughtline.taxonomy.registry import Registry, phrase_of
from thoughtline.text.english import COMMON_WORDS, STOP_WORDS
from thoughtline.text.paths import is_under, leaf_of
from thoughtline.text.terms import stem, terms

MIN_SIZE = 4
MAX_SHARE = 0.3
"""In a large store, a word in more than this share of the thoughts cannot name a cluster."""
MIN_COHESION = 0.06
"""How far the mean similarity within a cluster must exceed the overall mean."""
MAX_CLUSTERS = 60
MAX_NOTES = 2000

_WORD = re.compile(r"[^\W\d_]{3,30}|[A-Z]{2}\b")
_TOO_COMMON = {stem(word) for word in COMMON_WORDS} | STOP_WORDS


def name_clusters(notes: Sequence[Note], background: np.ndarray | None, limit: int) -> list[str]:
    """Find up to `limit` disjoint clusters, and return the word that names each, best first."""
    postings: dict[str, set[int]] = defaultdict(set)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for index, note in enumerate(notes):
        for word in _WORD.findall(note.row.text):
            if (term := term_of(word)) in note.terms and term not in _TOO_COMMON:
                postings[term].add(index)
                spellings[term][slug(word)] += 1
    largest = max(MAX_SHARE * len(notes), 5 * MIN_SIZE)
    groups = {term: own for term, own in postings.items() if MIN_SIZE <= len(own) <= largest}
    if not groups:
        return []
    similarity = Kernel(notes, background)(notes)
    np.fill_diagonal(similarity, 0)
    similarity -= similarity.mean()

    def quality(members: set[int]) -> float:
        indices, size = sorted(members), len(members)
        if size < MIN_SIZE:
            return 0.0
        cohesion = float(similarity[np.ix_(indices, indices)].sum()) / (size * (size - 1))
        return cohesion * size**0.5 if cohesion >= MIN_COHESION else 0.0

    names: list[str] = []
    qualities = {term: quality(own) for term, own in sorted(groups.items())}
    while len(names) < limit and qualities[best := max(qualities, key=qualities.__getitem__)]:
        names.append(spellings[best].most_common(1)[0][0])
        taken = {*groups[best]}
        for term, own in groups.items():
            if qualities[term] and own & taken:
                own -= taken
                qualities[term] = quality(own)
    return names


def term_of(name: str) -> str:
    return terms(name.lower())[0] if name.isalpha() else name


MODEL, LABEL, HEADING, SUBJECT, CLUSTER = "model", "label", "heading", "subject", "cluster"

MAX_PROPOSED = 3
MIN_SCORE = 0.1
MIN_FURTHER_SCORE = 0.4
"""The minimum score of every topic after the first."""
NAME_BOOST = 0.15
"""Added to a topic's score if the thought contains the topic's name."""
CONFIDENCES = {HEADING: 0.6, LABEL: 0.5, SUBJECT: 0.45, CLUSTER: 0.3}


class Proposal(NamedTuple):
    path: str
    confidence: float
    source: str


class TopicModel:
    """Predicts topics. It is trained on the thoughts whose topics callers stated."""

    def __init__(
        self, examples: Sequence[Note], background: np.ndarray | None, profile: Profile | None
    ) -> None:
        self._learner = Learner(examples, [each.stated for each in examples], background)
        self._names = [{*phrase_of(leaf_of(path))} for path in self._learner.labels]
        self._named_by: dict[str, list[int]] = {}
        for index, name in enumerate(self._names):
            self._named_by.setdefault(min(name, default=""), []).append(index)
        self._vectors = np.array([each.vector for each in examples if each.vector is not None])
        self._near = profile.near if profile and profile.calibrated else None

    def __call__(self, notes: Sequence[Note]) -> list[list[Proposal]]:
        return [*map(self._propose, notes, self._learner.scores(notes))]

    def _propose(self, note: Note, scores: np.ndarray) -> list[Proposal]:
        maybe = (index for term in note.terms for index in self._named_by.get(term, ()))
        named = [index for index in maybe if self._names[index] <= note.terms]
        scores[named] += NAME_BOOST
        best, *others = np.argsort(-scores, kind="stable")[:MAX_PROPOSED].tolist()
        if scores[best] < MIN_SCORE or not (best in named or self._is_familiar(note)):
            return []
        chosen = [best, *(index for index in others if scores[index] >= MIN_FURTHER_SCORE)]
        return [
            Proposal(self._learner.labels[n], round(min(float(scores[n]) ** 0.5, 0.99), 2), MODEL)
            for n in chosen
        ]

    def _is_familiar(self, note: Note) -> bool:
        """True if a training example is similar to the note. If none is, scores mean little."""
        if self._near is None or note.vector is None or not len(self._vectors):
            return True
        return bool((self._vectors @ note.vector).max() >= self._near)


class Proposer:
    def __init__(
        self,
        registry: Registry,
        model: TopicModel | None,
        from_documents: Mapping[int, Sequence[tuple[str, str]]],
        clusters: Sequence[str],
    ) -> None:
        """`from_documents` has the paths and sources that a thought's key gets by its document."""
        self._registry, self._model, self._from_documents = registry, model, from_documents
        self._clusters = {term_of(name): name for name in clusters}

    def __call__(self, notes: Sequence[Note]) -> list[list[Proposal]]:
        """The proposals for each note, best first."""
        wanting = [note for note in notes if note.wants_topics]
        learned = iter(self._model(wanting) if self._model and wanting else ())
        return [self._all(note, next(learned, [])) if note.wants_topics else [] for note in notes]

    def _all(self, note: Note, learned: list[Proposal]) -> list[Proposal]:
        registry = self._registry
        named = registry.named_in(phrase_of(note.row.text)) if registry.rows else []
        others = [(path, LABEL) for path in named[:MAX_PROPOSED]]
        others += self._from_documents.get(note.row.key, ())
        if not (learned or others) and note.row.kind != "turn":
            held = (name for term, name in self._clusters.items() if term in note.terms)
            others = [(name, CLUSTER) for name in held]
        found = [
            *learned,
            *(Proposal(path, CONFIDENCES[source], source) for path, source in others),
        ]
        kept: dict[str, Proposal] = {}
        for each in sorted(found, key=lambda each: -each.confidence):
            path = registry.canonical(each.path)
            # Skip a topic if it, or one of its descendants, is already kept.
            if not any(is_under(other, path) for other in kept):
                kept[path] = each
        return [*kept.values()][:MAX_PROPOSED]
