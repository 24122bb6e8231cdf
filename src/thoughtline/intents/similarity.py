"""Embeds phrases, and keeps their vectors in the store.

Vectors come from the local model, or else from hashed words; a remote embedder is never used.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Protocol

import numpy as np
from sqlalchemy import bindparam, insert, select

from thoughtline.derived import Derived, deleting, fault_of
from thoughtline.errors import ModelError, StoreError
from thoughtline.models.embedder import Embedder, quantize
from thoughtline.models.profiles import PhraseScale
from thoughtline.records import Progress
from thoughtline.session import Session
from thoughtline.store.database import Database, Fault
from thoughtline.store.erase import phrase_digest
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import chunks, streamed
from thoughtline.store.tables import phrase_vectors
from thoughtline.text.english import STOP_WORDS
from thoughtline.text.terms import terms

BATCH = 256
DIMENSIONS = 512
STOP_WORD = 0.5

_STORED = Prepared(
    select(*phrase_vectors.c["digest", "vector"])
    .filter_by(project=bindparam("project"), model=bindparam("model"))
    .where(among(phrase_vectors.c.digest, "digests"))
)
_INSERT = Prepared(
    insert(phrase_vectors).inline(), ["project", "model", "digest", "vector"], or_skip=True
)


class Vectors(Protocol):
    name: str
    scale: PhraseScale

    def of_text(self, normalized: str) -> np.ndarray:
        """Return the unit vector of a normalised text."""

    def of_phrases(self, phrases: Sequence[str], progress: Progress | None = None) -> np.ndarray:
        """Return a matrix with one int8 vector for each phrase."""


class WordVectors:
    name = "words"
    scale = PhraseScale(similarity=0.32, margin=0.372, width=0.89)

    def of_text(self, normalized: str) -> np.ndarray:
        weights = dict.fromkeys(STOP_WORDS.intersection(normalized.split()), STOP_WORD)
        weights |= dict.fromkeys(terms(normalized) or [normalized], 1.0)
        vector = np.zeros(DIMENSIONS, np.float32)
        for word, weight in sorted(weights.items()):
            # Hash each word to several dimensions, so that one collision does not equate two words.
            digest = hashlib.blake2b(word.encode(), digest_size=16).digest()
            places = np.frombuffer(digest, "<u2")
            vector[places % DIMENSIONS] += np.where(places >> 15, weight, -weight)
        return vector / np.linalg.norm(vector)

    def of_phrases(self, phrases: Sequence[str], progress: Progress | None = None) -> np.ndarray:
        return quantize(np.array([*map(self.of_text, phrases)]))[0]


class ModelVectors:
    """The local model's vectors, cached in the store. Its methods may raise `ModelError`."""

    def __init__(self, session: Session, embedder: Embedder) -> None:
        self.name, self.scale = embedder.name, embedder.profile.phrases
        self._database, self._embedder = session.database, embedder
        self._own = {"project": session.project, "model": embedder.name}

    def of_text(self, normalized: str) -> np.ndarray:
        return self._embedder.embed_query(normalized)

    def of_phrases(self, phrases: Sequence[str], progress: Progress | None = None) -> np.ndarray:
        digests = {each: phrase_digest(each) for each in phrases}
        with self._database.read() as connection:
            stored = dict(_STORED.rows(connection, digests=[*digests.values()], **self._own))
        missing, done = [each for each, digest in digests.items() if digest not in stored], 0
        for some in chunks(missing, BATCH):
            codes, _ = quantize(self._embedder.embed_queries(some))
            new = {digests[each]: row.tobytes() for each, row in zip(some, codes, strict=True)}
            with suppress(StoreError), self._database.write_derived() as connection:
                _INSERT.run(connection, (self._own | {"digest": d, "vector": new[d]} for d in new))
            stored |= new
            if progress:
                progress("Embedding", done := done + len(some), len(missing))
        joined = b"".join(stored[digests[each]] for each in phrases)
        return np.frombuffer(joined, np.int8).reshape(len(phrases), -1)


def vectors_of(session: Session) -> Vectors:
    embedder = session.embedder
    return ModelVectors(session, embedder) if embedder and not embedder.is_remote else WordVectors()


def prepare(session: Session, phrases: Sequence[str], progress: Progress | None = None) -> None:
    """Embed phrases ahead of time. Failures are ignored, since `resolve` embeds what is missing."""
    vectors = vectors_of(session)
    if phrases and session.settings.similar_intents and isinstance(vectors, ModelVectors):
        with suppress(ModelError, StoreError):
            vectors.of_phrases(phrases, progress)


def _verify(database: Database) -> Iterator[Fault]:
    """Find damaged phrase vectors: of the wrong length, or whose largest code is not 127."""
    with database.read() as connection:
        rows = streamed(connection, select(*phrase_vectors.c["key", "model", "vector"]))
        shapes = [(key, model, len(codes), _is_quantized(codes)) for key, model, codes in rows]
    lengths = Counter((model, length) for _, model, length, _ in shapes)
    usual = dict(pair for pair, _ in reversed(lengths.most_common()))
    wrong = [
        key for key, model, length, is_sound in shapes if length != usual[model] or not is_sound
    ]
    return fault_of(database, "Damaged vectors of phrases", wrong, deleting(phrase_vectors))


def _is_quantized(codes: object) -> bool:
    return isinstance(codes, bytes) and (b"\x7f" in codes or b"\x81" in codes)


PHRASE_VECTORS = Derived("intents", [phrase_vectors], _verify)
