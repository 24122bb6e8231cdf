"""Scores a text against the capabilities whose phrases are nearest to it.

The nearest capabilities are often alike, and cosines barely separate them. So each text gets its
own kernel ridge regression, fitted on those capabilities' phrases and names. It discounts what they
share, and predicts about zero for a text that is far from them all. No model is kept, so there is
nothing to retrain after a `record`. The constants were chosen on CLINC150's validation split, and
`python -m benchmarks.intents` measures the result.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numkong
import numpy as np

from thoughtline.index.pool import cosines
from thoughtline.intents.graph import Graph, shares
from thoughtline.intents.phrases import name_of, words_of
from thoughtline.intents.similarity import Vectors
from thoughtline.models.embedder import quantize
from thoughtline.text.english import STOP_WORDS

CAPABILITIES = 6
PHRASES = 20
"""A text is compared with this many capabilities, and with this many phrases of each."""
EXAMPLES = 90
"""The most phrases in one regression. More were no better, and take longer to solve."""
RIDGE = 0.1
NO_SHARED_WORDS = 0.375
"""The part of its score that a capability keeps if its phrases have none of the text's words."""
STOP_WORD = 0.25
"""The weight of a stop word among the text's words."""
MIN_SHARE = 0.3
"""A phrase is ignored for a capability that has less than this share of its weight."""
BYTES_PER_PHRASE = 1000
SPARE_ROWS = 64
"""Room for new vectors, so that not every `record` makes the next search copy them all."""


@dataclass(frozen=True, slots=True)
class Match:
    capability: str
    score: float
    """The regression's prediction, lowered for `new_words`, on the scale of the model's cosines."""
    similarity: float
    """The cosine to a weighted mean of `phrases`."""
    phrases: list[tuple[str, float]]
    """Normalised phrases with their cosines, nearest first."""
    new_words: frozenset[str]
    """The text's words that are neither in `phrases` nor in the capability's name."""


class PhraseIndex:
    """A vector index with one row for each link of a graph. Thread-safe."""

    def __init__(self, graph: Graph, vectors: Vectors) -> None:
        self._graph, self._vectors = graph, vectors
        self._seen_changes = 0
        self._rows_by_link: dict[tuple[str, str], int] = {}
        self._phrases: list[str] = []
        self._capability_ids: dict[str, int] = {}
        self._codes = np.zeros((0, 0), np.int8)
        self._scales = np.zeros(0, np.float32)
        self._capabilities = np.zeros(0, np.intp)
        self._expires_at = np.zeros(0)
        self._name_codes: dict[str, np.ndarray] = {}
        self._words: dict[str, frozenset[str]] = {}
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return self._codes.nbytes + BYTES_PER_PHRASE * len(self._phrases) + self._graph.nbytes

    def nearest(self, normalized: str, moment: int) -> list[Match]:
        """The capabilities that a phrase is most likely to mean, highest score first."""
        vector, words = self._vectors.of_text(normalized), words_of(normalized)
        with self._lock:
            self._catch_up()
            found = cosines(vector, self._codes[: len(self._phrases)], self._scales)
            found[self._expires_at < moment] = -inf
            if not (near := self._nearest_rows(found)):
                return []
            predictions = self._predict(vector, near, found)
            matches = [
                self._match(capability, prediction, vector, words, rows, found[rows])
                for (capability, rows), prediction in zip(near.items(), predictions, strict=True)
            ]
        return sorted(matches, key=lambda each: (-each.score, -each.similarity, each.capability))

    def _nearest_rows(self, found: np.ndarray) -> dict[str, np.ndarray]:
        """The rows of the nearest phrases, nearest first, for each of the nearest capabilities."""
        best = np.full(len(self._capability_ids), -inf, np.float32)
        np.maximum.at(best, self._capabilities, found)
        names, near = [*self._capability_ids], {}
        for number in np.argsort(-best, kind="stable")[:CAPABILITIES]:
            if best[number] > -inf:
                own = np.flatnonzero(self._capabilities == number)
                own = own[np.argsort(-found[own], kind="stable")[:PHRASES]]
                near[names[number]] = own[found[own] > -inf]
        return near

    def _predict(
        self, vector: np.ndarray, near: dict[str, np.ndarray], found: np.ndarray
    ) -> Sequence[float]:
        """For each capability, about 1 if the text is like its phrases alone, and 0 if unlike."""
        rows = np.concatenate([*near.values()])
        labels = np.repeat(np.arange(len(near)), [len(own) for own in near.values()])
        kept = np.argsort(-found[rows], kind="stable")[:EXAMPLES]
        codes = np.vstack([*map(self._name_code, near), self._codes[rows[kept]]])
        labels = np.concatenate([np.arange(len(near)), labels[kept]])
        dots = np.asarray(numkong.cdist(codes, codes, metric="dot", out_dtype="float32"), float)
        scales, width = dots.diagonal() ** -0.5, self._vectors.scale.width
        gram = np.exp((dots * scales * scales[:, None] - 1) / width) + RIDGE * np.eye(len(codes))
        weights = np.linalg.solve(gram, np.exp((cosines(vector, codes, scales) - 1) / width))
        return [*map(float, np.bincount(labels, weights))]

    def _name_code(self, capability: str) -> np.ndarray:
        if capability not in self._name_codes:
            self._name_codes[capability] = quantize(self._vectors.of_text(name_of(capability)))[0]
        return self._name_codes[capability]

    def _match(
        self,
        capability: str,
        prediction: float,
        vector: np.ndarray,
        words: frozenset[str],
        rows: np.ndarray,
        found: np.ndarray,
    ) -> Match:
        width = self._vectors.scale.width
        blend = (np.exp((found - found[0]) / width) * self._scales[rows]) @ self._codes[rows]
        similarity = float(blend @ vector / np.linalg.norm(blend))
        texts = [self._phrases[row] for row in rows.tolist()]
        new_words = words.difference(*map(self._words_of, [name_of(capability), *texts]))
        penalty = (1 - NO_SHARED_WORDS) * _weight(new_words) / _weight(words)
        score = max(prediction, 0.0) * (1 - penalty) * width
        phrases = [*zip(texts, found.astype(float).round(4).clip(max=1).tolist(), strict=True)]
        return Match(capability, round(score, 4), round(similarity, 4), phrases, new_words)

    def _words_of(self, phrase: str) -> frozenset[str]:
        if phrase not in self._words:
            self._words[phrase] = words_of(phrase)
        return self._words[phrase]

    def _catch_up(self) -> None:
        graph, end = self._graph, len(self._graph.changed)
        until = {}
        for phrase in dict.fromkeys(graph.changed[self._seen_changes : end]):
            links = graph.links_of(phrase)
            for capability, share in shares(links.values(), graph.rules).items():
                is_relevant = share >= MIN_SHARE
                until[phrase, capability] = (
                    links[capability].fades_at(graph.rules) if is_relevant else -inf
                )
        if new := [link for link in until if link not in self._rows_by_link]:
            self._append(new)
        self._expires_at[[self._rows_by_link[link] for link in until]] = [*until.values()]
        self._seen_changes = end

    def _append(self, links: list[tuple[str, str]]) -> None:
        codes = self._vectors.of_phrases([phrase for phrase, _ in links])
        scales = 1 / np.linalg.norm(codes.astype(np.float32), axis=1)
        numbers = [
            self._capability_ids.setdefault(each, len(self._capability_ids)) for _, each in links
        ]
        start, end = len(self._phrases), len(self._phrases) + len(links)
        if end > len(self._codes):
            self._codes = np.resize(self._codes, (end + SPARE_ROWS, codes.shape[1]))
        self._codes[start:end] = codes
        self._scales = np.concatenate([self._scales, scales])
        self._capabilities = np.concatenate([self._capabilities, numbers])
        self._expires_at = np.concatenate([self._expires_at, np.zeros(len(links))])
        self._rows_by_link.update(
            {link: place for place, link in enumerate(links, len(self._phrases))}
        )
        self._phrases += [phrase for phrase, _ in links]


def _weight(words: frozenset[str]) -> float:
    return len(words) - (1 - STOP_WORD) * len(words & STOP_WORDS)
