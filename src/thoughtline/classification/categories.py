"""Chooses a category without an LLM: the caller's, a rule's, the model's, or the fallback."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from thoughtline.classification.learner import Learner
from thoughtline.classification.outline import heading_of
from thoughtline.classification.samples import Note, Sample
from thoughtline.taxonomy.labels import find_category
from thoughtline.taxonomy.registry import Registry
from thoughtline.text.paths import root_of

USER, RULE, MODEL, LLM, FALLBACK = "user", "rule", "model", "llm", "fallback"

MIN_SCORE = 0.12
"""Below this score, a text resembles none of the examples and gets the fallback category."""
TEMPERATURE = 0.08
"""The softmax temperature that turns scores into confidences."""
SURE = 0.7
"""At or above this confidence, the local model's choice is not overruled by an LLM."""
SECTION = 0.4
"""The share of a score that comes from the thoughts under the same heading."""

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
    # A root topic such as `ops` names a category, but counts only if a caller stated it.
    named = (find_category(root_of(path)) for path in note.stated)
    category = next(filter(None, [*mapped, _BY_KIND.get(note.row.kind), *named]), None)
    return Choice(category, 0.9, RULE) if category else None


class Categorizer:
    def __init__(self, examples: Sequence[tuple[Sample, str]]) -> None:
        self._learner = Learner([each for each, _ in examples], [[name] for _, name in examples])
        indices = self._learner.labels.index
        self._cues = [
            (indices(name), boost, re.compile(cue, re.I | re.M)) for name, boost, cue in _CUES
        ]

    def __call__(self, notes: Sequence[Note]) -> list[Choice]:
        scores = self._learner.scores(notes)
        sections = defaultdict(list)
        for index, note in enumerate(notes):
            for category, boost, cue in self._cues:
                if cue.search(note.row.text):
                    scores[index, category] += boost
            if heading := heading_of(note.row):
                sections[note.row.thread, heading].append(index)
        for indices in sections.values():
            scores[indices] = (1 - SECTION) * scores[indices] + SECTION * scores[indices].mean(
                axis=0
            )
        odds = np.exp((scores - scores.max(axis=1, keepdims=True)) / TEMPERATURE)
        return [
            Choice(self._learner.labels[own.argmax()], round(min(1 / float(total), 0.99), 2), MODEL)
            if own.max() >= MIN_SCORE
            else Choice(_FALLBACKS.get(note.row.kind, _LAST_RESORT), 0.1, FALLBACK)
            for note, own, total in zip(notes, scores, odds.sum(axis=1), strict=True)
        ]
