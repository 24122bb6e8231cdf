"""What differs between embedding models: their prefixes and the scale of their cosines."""

import re
from dataclasses import dataclass

ALIASES = {"multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}
CALIBRATION_SIZE = 1000


@dataclass(frozen=True, slots=True)
class Profile:
    """`python -m benchmarks.calibrate` measures the three figures."""

    unrelated: float
    """The mean cosine of a query and a text on another subject."""
    spread: float
    """The standard deviation of that cosine."""
    related: float
    """For 99% of queries, the nearest of `CALIBRATION_SIZE` unrelated texts stays below this."""
    query_prefix: str = ""
    passage_prefix: str = ""
    calibrated: bool = True


# By a pattern in the name, since a folder or an endpoint may serve the same model.
_PROFILES = {
    r"\be5-(small|base|large)": Profile(0.701, 0.022, 0.8, "query: ", "passage: "),
    r"\ball-minilm": Profile(0.01, 0.058, 0.344),
    r"\bparaphrase-multilingual": Profile(0.005, 0.078, 0.415),
}
_UNKNOWN = Profile(0.1, 0.1, 0.35, calibrated=False)


def profile_of(model: str) -> Profile:
    fitting = (
        profile for pattern, profile in _PROFILES.items() if re.search(pattern, model.lower())
    )
    return next(fitting, _UNKNOWN)
