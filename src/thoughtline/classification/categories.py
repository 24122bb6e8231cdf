"""Chooses a category without an LLM: the caller's, a rule's, the model's, or the fallback."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from thoughtline.classification import samples
from thoughtline.classification.learner import Learner
from thoughtline.classification.outline import heading_of
from thoughtline.classification.samples import Note, Sample
from thoughtline.session import Session
from thoughtline.taxonomy.labels import find_category
from thoughtline.taxonomy.registry import Registry
from thoughtline.text.english import STOP_WORDS
from thoughtline.text.paths import root_of
from thoughtline.text.terms import terms, whole_terms

USER, RULE, MODEL, LLM, FALLBACK = "user", "rule", "model", "llm", "fallback"

MIN_SCORE = 0.12
"""Below this score, a text resembles none of the examples and gets the fallback category."""
TEMPERATURE = 0.1
"""The softmax temperature that turns scores into confidences, set so that their mean is the
accuracy on the built-in examples, each left out in turn."""
SURE = 0.7
"""At or above this confidence, the local model's choice is not overruled by an LLM."""
SECTION = 0.4
"""The share of a score that comes from the thoughts under the same heading."""
GUIDANCE = 0.12
"""What a thought under a heading gets for `rules-conventions`. The items of a guide are fragments
such as "Large loops", which lack the "must" of a rule that stands alone."""
VOCABULARY = 0.07
"""What a word of `category_words.toml` adds to its category's score."""
SENTENCE = 12
"""In a text with more terms than this, each such word counts for less."""
ROOT_TOPIC = 0.3
"""What a stated root topic such as `ops` adds to the score of the category with that name. It does
not decide alone: `projects:atlas` can hold a preference, and `rules:chess` a hobby."""

_WORDS = Path(__file__).with_name("category_words.toml")
_WORD = re.compile(r"[a-z]+(?:'[a-z]+)?")
_AMBIGUOUS_ROOTS = {"memory"}
"""As a topic, this is far more often a computer's memory than an agent's."""

_BY_KIND = {"preference": "preferences", "rule": "rules-conventions"}
_FALLBACKS = {"decision": "system-architecture", "turn": "people-relationships"}
_LAST_RESORT = "projects"

# Embeddings capture the subject but hardly the grammatical mood: a rule about the database lies
# close to a description of it. So each of these patterns adds its weight to a category's score.
_CUES = [
    (
        "rules-conventions",
        0.2,
        r"\A(?!(?s:.*)\b(?:i|my|me|he|she)\b(?!['./-]\w+\.))(?s:.*?)"
        r"(?:\b(?:must|should|shall|never|always|do not|don't|avoid|make sure|ensure|required"
        r"|forbidden|mandatory)\b"
        r"|^[^\w\n]*(?:use|prefer|keep|write|add|follow|when|after|before|no|only|update|check)\b)",
    ),
    (
        "operations",
        0.15,
        r"```(?:ba|z)?sh|^ *\$ "
        r"|`(?:npm|pnpm|yarn|npx|pip|uv|poetry|make|docker|kubectl|cargo|sudo) ",
    ),
    (
        "preferences",
        0.15,
        r"\b(?:prefers|(?:dis)?likes|loves|hates|favou?rite|i (?:prefer|like|love|hate|enjoy))\b",
    ),
    (
        "memory-system",
        -0.1,
        r"\A(?!(?s:.*)\b(?:memor|recall|remember|forg[eo]t|consolidat|thoughts))",
    ),
]


class Choice(NamedTuple):
    category: str
    confidence: float
    source: str

    @property
    def is_uncertain(self) -> bool:
        """Whether an LLM's answer may replace this choice."""
        return self.source in (FALLBACK, LLM) or (self.source == MODEL and self.confidence < SURE)


def by_rule(note: Note, paths: Sequence[str], registry: Registry) -> Choice | None:
    """The category that the caller gave, or that the thought's topics (`paths`) or kind imply."""
    if note.row.category_id:
        return Choice(note.row.category_id, 1.0, USER)
    mapped = (registry.category_of(path) for path in paths)
    category = next(filter(None, [*mapped, _BY_KIND.get(note.row.kind)]), None)
    return Choice(category, 0.9, RULE) if category else None


def _function_words(text: str) -> frozenset[str]:
    """The stop words, which search drops. "I", "is" and "should" tell the sort of statement."""
    words = _WORD.findall(text.lower().replace("’", "'"))
    return frozenset(f" {word}" for word in words if word in STOP_WORDS or "'" in word)


@cache
def _features(text: str) -> frozenset[str]:
    """The features of a built-in example."""
    return _function_words(text).union(terms(text))


def _sample(note: Note) -> Sample:
    return Sample(note.terms | _function_words(note.row.text), note.vector)


@cache
def _vocabularies() -> dict[str, frozenset[str]]:
    listed = tomllib.loads(_WORDS.read_text("utf-8"))
    return {category: frozenset(whole_terms(words)) for category, words in listed.items()}


def categorizer_of(session: Session, scope: str, model: str | None) -> "Categorizer":
    """Train on the built-in examples and the scope's stated categories. May raise `ModelError`.

    Without `model`, only words are compared. Scopes that state no category share one result.
    """
    with session.database.read() as connection:
        stated = samples.with_stated_category(connection, scope, model)

    def train() -> Categorizer:
        vectors = samples.built_in_vectors(session) if model else None
        return Categorizer(stated, samples.built_in(vectors, _features))

    if stated:
        return train()
    return session.cache.get(("categorizer", model), None, train) if model else _by_words_alone()


@cache
def _by_words_alone() -> "Categorizer":
    return Categorizer([], samples.built_in(None, _features))


class Categorizer:
    def __init__(self, stated: Sequence[Note], built_in: Sequence[tuple[Sample, str]]) -> None:
        self.is_shared = not stated
        examples = [*((_sample(note), note.row.category_id) for note in stated), *built_in]
        self._learner = Learner([each for each, _ in examples], [[name] for _, name in examples])
        self.nbytes = self._learner.nbytes
        self._cues = [(name, boost, re.compile(cue, re.I | re.M)) for name, boost, cue in _CUES]

    def _boosts(self, note: Note) -> np.ndarray:
        """What a thought's vocabulary, mood and stated topics add to each category's score."""
        labels = self._learner.labels
        words = np.array([len(note.terms & _vocabularies()[name]) for name in labels])
        dilution = max(1, words.sum()) * max(1, len(note.terms) / SENTENCE)
        boosts: np.ndarray = VOCABULARY * words / dilution**0.5
        for name, boost, cue in self._cues:
            if cue.search(note.row.text):
                boosts[labels.index(name)] += boost
        roots = {*map(root_of, note.stated)} - _AMBIGUOUS_ROOTS
        for name in filter(None, {*map(find_category, roots)}):
            boosts[labels.index(name)] += ROOT_TOPIC
        return boosts

    def __call__(self, notes: Sequence[Note]) -> list[Choice]:
        scores = self._learner.scores([*map(_sample, notes)])
        sections = defaultdict(list)
        for index, note in enumerate(notes):
            scores[index] += self._boosts(note)
            if heading := heading_of(note.row):
                sections[note.row.thread, heading].append(index)
        for indices in sections.values():
            scores[indices] = (1 - SECTION) * scores[indices] + SECTION * scores[indices].mean(
                axis=0
            )
        is_familiar = scores.max(axis=1) >= MIN_SCORE
        for indices in sections.values():
            scores[indices, self._learner.labels.index("rules-conventions")] += GUIDANCE
        odds = np.exp((scores - scores.max(axis=1, keepdims=True)) / TEMPERATURE)
        return [
            Choice(self._learner.labels[own.argmax()], round(min(1 / float(total), 0.99), 2), MODEL)
            if is_familiar[index]
            else Choice(_FALLBACKS.get(note.row.kind, _LAST_RESORT), 0.1, FALLBACK)
            for index, (note, own, total) in enumerate(zip(notes, scores, odds.sum(1), strict=True))
        ]
