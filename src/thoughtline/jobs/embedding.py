"""Gives passages their vectors. No transaction is open while the model runs."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import ColumnElement, bindparam, exists, insert, select

from thoughtline.errors import ModelError
from thoughtline.models.embedder import Embedder, quantize
from thoughtline.records import Problem, Progress
from thoughtline.session import Session
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.reading import chunks
from thoughtline.store.tables import embeddings, passages, thoughts

BATCH_SIZE = 64


def lacks_vector(model: object) -> ColumnElement[bool]:
    """A condition on `passages`."""
    return ~exists().where(embeddings.c.passage_key == passages.c.key, embeddings.c.model == model)


_THOUGHTS = Prepared(
    select(*thoughts.c["key", "id", "author", "content"]).where(among(thoughts.c.key))
)
_WAITING = Prepared(
    select(*passages.c["key", "thought_key", "start", "stop"]).where(
        among(passages.c.thought_key), lacks_vector(bindparam("model"))
    )
)
_NEW = {
    name: bindparam(f"new_{name}", type_=embeddings.c[name].type)
    for name in ("model", "scale", "vector")
}
# Meanwhile the passage may have been rewritten, or embedded by another process.
_STORE = Prepared(
    insert(embeddings).from_select(
        ["passage_key", *_NEW],
        select(passages.c.key, *_NEW.values())
        .where(passages.c.key == bindparam("passage"))
        .with_for_update(read=True, key_share=True),
    ),
    or_skip=True,
)


@dataclass(slots=True)
class Embedded:
    """What a run has done so far. Counts are of thoughts."""

    done: int = 0
    failed: list[Problem] = field(default_factory=list)
    stopped: str | None = None


def model_text(author: str | None, passage: str) -> str:
    """What the models read. "I moved" answers a question about Ana only if it says who spoke."""
    return f"{author}: {passage}" if author else passage


def embed_thoughts(
    session: Session,
    keys: Sequence[int],
    batch_size: int,
    concurrency: int,
    progress: Progress | None,
) -> Embedded:
    total = Embedded()
    for part in _batches(session, keys, batch_size, concurrency):
        total.done += part.done
        total.failed += part.failed
        total.stopped = part.stopped
        if progress:
            progress("Embedding", total.done + len(total.failed), len(keys))
        if part.stopped:
            break
    return total


def _batches(
    session: Session, keys: Sequence[int], size: int, concurrency: int
) -> Iterator[Embedded]:
    batches = chunks(keys, size)
    # The first batch runs alone: it loads the model, or finds out that there is none.
    for batch in batches:
        yield _embed_batch(session, batch, size)
        if concurrency > 1 and len(keys) > size:
            break
    else:
        return
    with ThreadPoolExecutor(concurrency) as pool:
        running: deque[Future[Embedded]] = deque()
        for batch in batches:
            running.append(pool.submit(_embed_batch, session, batch, size))
            if len(running) == concurrency:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def _embed_batch(session: Session, keys: Sequence[int], size: int) -> Embedded:
    embedder = session.embedder
    assert embedder
    with session.database.read() as connection:
        owners = {row.key: row for row in _THOUGHTS.rows(connection, keys=keys)}
        # In one order everywhere, so that two processes cannot wait for each other's rows.
        waiting = sorted(_WAITING.rows(connection, keys=keys, model=embedder.name))
    failures = {}
    for rows in chunks(waiting, size):
        owned = [(row, owners[row.thought_key]) for row in rows]
        # A thought may have been stored while masking was off.
        texts = [model_text(owner.author, owner.content[r.start : r.stop]) for r, owner in owned]
        if embedder.is_remote:
            texts = [session.mask(text) for text in texts]
        try:
            results = _vectors(embedder, texts)
        except ModelError as error:
            return Embedded(stopped=str(error))
        values = []
        for (row, owner), result in zip(owned, results, strict=True):
            if isinstance(result, ModelError):
                failures[owner.id] = str(result)
                continue
            codes, scale = quantize(result)
            values.append(
                {
                    "passage": row.key,
                    "new_model": embedder.name,
                    "new_scale": float(scale),
                    "new_vector": codes.tobytes(),
                }
            )
        if values:
            with session.database.write_derived() as connection:
                _STORE.run(connection, values)
    return Embedded(len(keys) - len(failures), [Problem(*pair) for pair in failures.items()])


def _vectors(embedder: Embedder, texts: Sequence[str]) -> Sequence[np.ndarray | ModelError]:
    """Raises if the model is down. If it only chokes on some texts, the others get vectors."""
    try:
        return list(embedder.embed_passages(texts))
    except ModelError as error:
        if not embedder.is_remote and not embedder.is_loaded:
            raise
        embedder.embed_passages(["Is the model answering?"])
        if len(texts) == 1:
            return [error]
    middle = len(texts) // 2
    return [*_vectors(embedder, texts[:middle]), *_vectors(embedder, texts[middle:])]
