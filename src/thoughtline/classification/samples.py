"""Loads thoughts as classifier input, and training examples: built-in or labelled by callers."""

import hashlib
import tempfile
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Connection, and_, bindparam, func, select

from thoughtline.models.embedder import Embedder
from thoughtline.session import Session
from thoughtline.store.passages import vector_of
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import AnyRow, chunks
from thoughtline.store.tables import embeddings, passages, thoughts, topics

_INPUTS = thoughts.c["key", "fingerprint", "kind", "category_id", "no_topics"]
_VECTOR_JOIN = and_(
    embeddings.c.passage_key == passages.c.key, embeddings.c.model == bindparam("model")
)
_NOTES = Prepared(
    select(*_INPUTS, *thoughts.c["id", "thread", "origin"], passages.c.terms)
    .add_columns(func.substr(thoughts.c.content, 1, passages.c.stop).label("text"))
    .add_columns(*embeddings.c["scale", "vector"])
    .join_from(thoughts, passages)
    .outerjoin(embeddings, _VECTOR_JOIN)
    .where(among(thoughts.c.key), passages.c.start == 0)
)
_STATES = Prepared(select(*_INPUTS).where(among(thoughts.c.key)))
_STATED = Prepared(
    select(*topics.c["thought_key", "path"])
    .where(among(topics.c.thought_key))
    .order_by(topics.c.key)
)


@dataclass(frozen=True, slots=True)
class Sample:
    """The features of a text."""

    terms: frozenset[str]
    vector: np.ndarray | None


@dataclass(frozen=True, slots=True)
class Note(Sample):
    """A stored thought's first passage, as a sample."""

    row: AnyRow
    stated: tuple[str, ...]
    """The topics that a caller gave."""

    @property
    def wants_topics(self) -> bool:
        return not (self.stated or self.row.no_topics)


def load_notes(connection: Connection, keys: Sequence[int], model: str | None) -> list[Note]:
    """Load thoughts in key order, skipping those that no longer exist."""
    stated = _stated(connection, keys)
    return [
        Note(frozenset(row.terms.split()), vector_of(row), row, tuple(stated[row.key]))
        for row in sorted(_NOTES.rows(connection, keys=keys, model=model), key=lambda row: row.key)
    ]


def unchanged(connection: Connection, notes: Sequence[Note]) -> set[int]:
    """The keys of the notes that have not been revised or erased since they were loaded."""
    keys = [note.row.key for note in notes]
    stated = _stated(connection, keys)
    states = {(*row, *stated[row.key]) for row in _STATES.rows(connection, keys=keys)}
    return {n.row.key for n in notes if (*n.row[: len(_INPUTS)], *n.stated) in states}


def _stated(connection: Connection, keys: Sequence[int]) -> dict[int, list[str]]:
    stated = defaultdict(list)
    for key, path in _STATED.rows(connection, keys=keys):
        stated[key].append(path)
    return stated


MAX_EXAMPLES = 1200
"""The most labelled thoughts to train on. Memory use grows with the square of this number."""
MAX_CATEGORY_EXAMPLES = 700
BATCH = 64

_CATEGORIES = Path(__file__).with_name("category_examples.toml")


@cache
def _read_examples() -> list[tuple[str, str]]:
    listed = tomllib.loads(_CATEGORIES.read_text("utf-8"))
    return [(text, label) for label, texts in listed.items() for text in texts]


def built_in_vectors(session: Session) -> np.ndarray | None:
    """The built-in examples' vectors, or None without an embedder. May raise `ModelError`."""
    if not (embedder := session.embedder):
        return None
    texts = [text for text, _ in _read_examples()]
    return session.cache.get("examples", None, lambda: _vectors(session, embedder, texts))


def built_in(
    vectors: np.ndarray | None, features: Callable[[str], Iterable[str]]
) -> list[tuple[Sample, str]]:
    """Load the built-in examples of categories, with their `built_in_vectors` if given."""
    return [
        (Sample(frozenset(features(text)), None if vectors is None else vectors[index]), label)
        for index, (text, label) in enumerate(_read_examples())
    ]


def with_stated_category(connection: Connection, scope: str, model: str | None) -> list[Note]:
    stated = select(thoughts.c.key, thoughts.c.category_id.label("label")).where(
        thoughts.c.project == scope, thoughts.c.category_id.is_not(None)
    )
    return load_notes(connection, _latest_of_each(connection, stated, MAX_CATEGORY_EXAMPLES), model)


def with_stated_topics(connection: Connection, scope: str, model: str | None) -> list[Note]:
    stated = select(thoughts.c.key, topics.c.path.label("label")).join(topics)
    own = stated.where(thoughts.c.project == scope)
    return load_notes(connection, _latest_of_each(connection, own, MAX_EXAMPLES), model)


def _latest_of_each(connection: Connection, labelled: Any, count: int) -> list[int]:
    """The newest examples, round-robin by label, so that small labels are not crowded out."""
    rows = labelled.subquery()
    turn = func.row_number().over(partition_by=rows.c.label, order_by=rows.c.key.desc())
    query = select(rows.c.key).order_by(turn, rows.c.key.desc()).limit(count)
    return [*{*connection.scalars(query)}]


def _vectors(session: Session, embedder: Embedder, texts: Sequence[str]) -> np.ndarray:
    """Embed the examples. That takes seconds, so a local model's vectors are cached on disk."""
    digest = hashlib.sha256("\0".join([embedder.name, *texts]).encode()).hexdigest()[:16]
    path = Path(session.settings.model_cache).expanduser() / f"examples-{digest}.npy"
    with suppress(OSError, ValueError, EOFError):
        kept: np.ndarray = np.load(path)
        return kept
    vectors = np.concatenate([embedder.embed_passages(some) for some in chunks(texts, BATCH)])
    if not embedder.is_remote:
        with suppress(OSError), tempfile.TemporaryDirectory(dir=path.parent) as folder:
            np.save(partial := Path(folder, path.name), vectors)
            partial.replace(path)
    return vectors
