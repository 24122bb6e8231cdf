"""Splits a thought into passages, the units that keyword and vector search index."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from sqlalchemy import Connection, delete, select

from thoughtline.store import feed
from thoughtline.store.prepared import inserting
from thoughtline.store.tables import passages, thoughts
from thoughtline.text.passages import passages as spans
from thoughtline.text.periods import periods
from thoughtline.text.terms import terms
from thoughtline.text.times import local_day

SOURCE_COLUMNS = frozenset({"content", "author", "at"})
"""A change to one of these outdates a thought's passages, and with them its vectors."""


@lru_cache(maxsize=1024)
def scope_of(project: str) -> str:
    """A project's short digest for the index. Collisions are safe: reads also check the project."""
    return hashlib.sha256(project.encode()).hexdigest()[:8]


def add_passages(connection: Connection, rows: Sequence[Mapping[Any, Any]]) -> None:
    inserting(passages).run(connection, (passage for row in rows for passage in derive(row)))
    for row in rows:
        feed.publish(connection, row["project"], feed.THOUGHT, [row["key"]])


def rebuild_passages(connection: Connection, keys: Sequence[int]) -> None:
    connection.execute(delete(passages).where(passages.c.thought_key.in_(keys)))
    rows = connection.execute(select(thoughts).where(thoughts.c.key.in_(keys))).mappings().all()
    if rows:
        add_passages(connection, rows)


def derive(thought: Mapping[Any, Any]) -> Iterator[dict[str, Any]]:
    author = terms(thought.get("author") or "")
    said_on = local_day(thought["at"])
    for start, stop in spans(thought["content"]):
        text = thought["content"][start:stop]
        found = terms(text)
        named = periods(text, said_on)
        yield {
            "thought_key": thought["key"],
            "scope": scope_of(thought["project"]),
            "start": start,
            "stop": stop,
            "length": len(found),
            "asks": "?" in text or "？" in text,
            "first_day": named[0].first.toordinal() if named else 0,
            "last_day": named[0].last.toordinal() if named else 0,
            "terms": " ".join(dict.fromkeys(found + author)),
        }


def decode_vector(row: Any) -> np.ndarray:
    """The vector of a row that has the columns `vector` and `scale` of `embeddings`."""
    return np.frombuffer(row.vector, np.int8) * np.float32(row.scale)


def vector_of(row: Any) -> np.ndarray | None:
    """Like `decode_vector`, for a passage that may have no vector."""
    return None if row.vector is None else decode_vector(row)
