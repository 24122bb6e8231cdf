"""Turns queries and passages into unit vectors, with a local model or a remote one."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from thoughtline.errors import ModelError
from thoughtline.models.local import LocalModel
from thoughtline.models.profiles import ALIASES, profile_of
from thoughtline.models.remote import Endpoint
from thoughtline.settings import Settings

# A circuit breaker. After a slow failure, calls fail at once for a multiple of the time that the
# failure took, so a hanging server does not delay every call. Fast failures do not trigger it.
COOLDOWN_FACTOR = 10
SLOW_FAILURE_SECONDS = 2
MAX_COOLDOWN = 120


class Embedder:
    """Embeds text with the configured model. Thread-safe. Every failure raises `ModelError`."""

    def __init__(self, settings: Settings) -> None:
        source = ALIASES.get(settings.embedding_model, settings.embedding_model)
        if source.startswith((".", "~")):
            source = str(Path(source).expanduser().resolve())
        self.profile = profile_of(source)
        if settings.min_similarity is not None:
            self.profile = replace(self.profile, related=settings.min_similarity, calibrated=True)
        if settings.duplicate_similarity is not None:
            self.profile = self.profile.with_duplicate(settings.duplicate_similarity)
        self.model = Endpoint(settings) if settings.embedding_url else LocalModel(source, settings)
        self.name = f"api:{source}" if settings.embedding_url else source
        """The model's name, stored with each vector so that different models are never compared."""
        self.is_failing = False
        """Whether the last call to the model failed."""
        self._failure = ""
        self._cooldown_until = 0.0

    @property
    def is_remote(self) -> bool:
        return isinstance(self.model, Endpoint)

    @property
    def is_loaded(self) -> bool:
        return isinstance(self.model, LocalModel) and self.model.is_loaded

    def embed_query(self, query: str) -> np.ndarray:
        vector: np.ndarray = self.embed_queries([query])[0]
        return vector

    def embed_queries(self, queries: Sequence[str]) -> np.ndarray:
        return self._embed([self.profile.query_prefix + query for query in queries])

    def embed_passages(self, passages: Sequence[str]) -> np.ndarray:
        return self._embed([self.profile.passage_prefix + passage for passage in passages])

    def wake(self) -> None:
        """End the cooldown after a failure, so that the next call tries the model again."""
        self._cooldown_until = 0.0

    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        started = time.monotonic()
        if started < self._cooldown_until:
            raise ModelError(self._failure)
        try:
            model = self.model.encoder() if isinstance(self.model, LocalModel) else self.model
            vectors = model.embed(texts)
        except ModelError as error:
            self.is_failing = True
            took = time.monotonic() - started
            if took > SLOW_FAILURE_SECONDS:
                self._failure = str(error)
                self._cooldown_until = time.monotonic() + min(COOLDOWN_FACTOR * took, MAX_COOLDOWN)
            raise
        self.is_failing = False
        lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
        if lengths.shape != (len(texts), 1) or not (np.isfinite(lengths) & (lengths > 0)).all():
            raise ModelError(f"The model {self.name} did not give one usable vector for each text.")
        unit: np.ndarray = vectors / lengths
        return unit


def preload_embedder(settings: Settings) -> None:
    """Begin to load the local model, in a new process that is about to embed a text."""
    if not settings.embedding_url and isinstance(model := Embedder(settings).model, LocalModel):
        model.preload()


def quantize(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quantise to int8. Also returns each row's scale, which restores its unit length."""
    codes = np.rint(vectors * (127 / np.abs(vectors).max(axis=-1, keepdims=True)))
    return codes.astype(np.int8), 1 / np.linalg.norm(codes, axis=-1)
