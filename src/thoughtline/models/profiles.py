"""Per-model calibration of embeddings: text prefixes and cosine thresholds."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

ALIASES = {"multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}
CALIBRATION_SIZE = 1000
NEAR, DUPLICATE = 0.45, 0.92
"""The cosines (on all-MiniLM's scale) above which thoughts may share a subject or be duplicates."""


class PhraseScale(NamedTuple):
    """Thresholds for suggesting an intent. Measured by `benchmarks.intents --calibrate`."""

    similarity: float
    margin: float
    width: float
    """The kernel's width: a phrase counts e times less for each such step down in cosine."""


_CAUTIOUS_PHRASES = PhraseScale(0.8, 0.15, 0.75)
_E5_PHRASES = PhraseScale(0.89, 0.025, 0.115)


@dataclass(frozen=True, slots=True)
class Profile:
    """One model's calibration, measured by `python -m benchmarks.calibrate`."""

    unrelated: float
    """The mean cosine of a query and a text on another subject."""
    spread: float
    """The standard deviation of that cosine."""
    related: float
    """For 99% of queries, the nearest of `CALIBRATION_SIZE` unrelated texts stays below this."""
    near: float = NEAR
    duplicate: float = DUPLICATE
    """This model's cosines for `NEAR` and `DUPLICATE`."""
    query_prefix: str = ""
    passage_prefix: str = ""
    calibrated: bool = True
    phrases: PhraseScale = _CAUTIOUS_PHRASES

    def closeness(self, cosine: float) -> float:
        """Map this model's cosine linearly onto all-MiniLM's scale."""
        return NEAR + (cosine - self.near) * (DUPLICATE - NEAR) / (self.duplicate - self.near)

    def with_duplicate(self, cosine: float) -> "Profile":
        """Override the duplicate threshold, and scale `near`'s distance from 1 to match."""
        near = 1 - (1 - cosine) * (1 - self.near) / (1 - self.duplicate)
        return replace(self, near=near, duplicate=cosine)


# Keyed by a regex on the name, since a folder or an endpoint may serve the same model.
_PROFILES = {
    r"\be5-(small|base|large)": Profile(
        0.701, 0.022, 0.8, 0.81, 0.977, "query: ", "passage: ", phrases=_E5_PHRASES
    ),
    r"\ball-minilm": Profile(0.01, 0.058, 0.344, phrases=PhraseScale(0.53, 0.192, 0.7)),
    r"\bparaphrase-multilingual": Profile(
        0.005, 0.078, 0.415, 0.517, 0.95, phrases=PhraseScale(0.61, 0.146, 0.78)
    ),
}
_UNKNOWN = Profile(0.1, 0.1, 0.35, calibrated=False)


def profile_of(model: str) -> Profile:
    matching = (each for pattern, each in _PROFILES.items() if re.search(pattern, model.lower()))
    return next(matching, _UNKNOWN)
