"""What differs between embedding models: their prefixes and the scale of their cosines."""

import re
from dataclasses import dataclass

ALIASES = {"multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}


@dataclass(frozen=True, slots=True)
class Profile:
    """`python -m benchmarks.calibrate` measures the three figures."""

    unrelated: float
    """The mean cosine of a query and a text on another subject."""
    spread: float
    """The standard deviation of that cosine."""
    related: float
    """From this cosine on, a text is taken to be about the query although they share no word."""
    query_prefix: str = ""
    passage_prefix: str = ""
    calibrated: bool = True


# By a pattern in the name, since a folder or an endpoint may serve the same model.
_PROFILES = {
    r"\be5-(small|base|large)": Profile(0.73, 0.022, 0.81, "query: ", "passage: "),
    r"\ball-minilm": Profile(0.05, 0.08, 0.35),
    r"\bparaphrase-multilingual": Profile(0.08, 0.11, 0.45),
}
_UNKNOWN = Profile(0.1, 0.1, 0.35, calibrated=False)


def profile_of(model: str) -> Profile:
    fitting = (
        profile for pattern, profile in _PROFILES.items() if re.search(pattern, model.lower())
    )
    return next(fitting, _UNKNOWN)
