"""Embeds passages: after a write, on demand, and as the job `backfill`.

No transaction is open while the model runs. What fails after a write is left to the job.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import (
    ColumnElement,
    Connection,
    and_,
    bindparam,
    case,
    delete,
    exists,
    func,
    insert,
    select,
)

from thoughtline.derived import Derived, Task, fault_of
from thoughtline.errors import InvalidInput, ModelError, StoreError
from thoughtline.jobs import queue
from thoughtline.jobs.follower import follow
from thoughtline.models.embedder import Embedder, quantize
from thoughtline.records import BATCH_SIZE, Backfill, Problem, Progress, When
from thoughtline.session import Session
from thoughtline.store import feed
from thoughtline.store.database import Database, Fault
from thoughtline.store.filters import Filter
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import AnyRow, chunks, streamed
from thoughtline.store.stages import OBSERVED
from thoughtline.store.tables import GLOBAL, embeddings, passages, thoughts
from thoughtline.text.times import parse_time
from thoughtline.text.values import check_count

ANSWER_OPENING, USER_OPENING = 160, 600
"""The length in characters of a long turn's opening, which is embedded in place of the rest."""
EMBEDDING, EMBEDDING_ANSWERS = "Embedding", "Embedding answers"
"""The steps of a long run, as its progress names them."""
QUICK_TO_INDEX = 5000
"""An index of more vectors than this is not built while a caller waits."""


def lacks_vector(model: object) -> ColumnElement[bool]:
    """Return the SQL condition for a passage that has no vector from `model`."""
    return ~exists().where(embeddings.c.passage_key == passages.c.key, embeddings.c.model == model)


_THOUGHTS = Prepared(
    select(*thoughts.c["key", "id", "project", "author", "content", "stage", "metadata"]).where(
        among(thoughts.c.key)
    )
)
_WAITING = Prepared(
    select(*passages.c["key", "thought_key", "start", "stop"]).where(
        among(passages.c.thought_key), lacks_vector(bindparam("model"))
    )
)
_IS_ANSWER = and_(
    thoughts.c.stage == OBSERVED, *Filter(metadata={"role": "assistant"}).conditions()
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
    """The running totals of an embedding run. Counts are of thoughts."""

    done: int = 0
    failed: list[Problem] = field(default_factory=list)
    stopped: str | None = None


def model_text(author: str | None, passage: str) -> str:
    """Return the text to embed or rerank: the passage, after its author's name if it has one.

    Without the name, Ana's "I moved" would not match a question about Ana.
    """
    return f"{author}: {passage}" if author else passage


def embed_thoughts(
    session: Session,
    keys: Sequence[int],
    batch_size: int,
    concurrency: int,
    progress: Progress | None,
) -> Embedded:
    total = Embedded()
    steps = _steps(session, keys) if len(keys) > batch_size else {EMBEDDING: keys}
    for step, own in steps.items():
        if own and total.done:  # In a new PostgreSQL store, the vectors so far have no index.
            session.index.prepare(at_most=QUICK_TO_INDEX + len(keys))
        tried = 0
        for part in _batches(session, own, batch_size, concurrency):
            total.done += part.done
            total.failed += part.failed
            total.stopped = part.stopped
            tried += part.done + len(part.failed)
            if progress:
                progress(step, tried, len(own))
            if part.stopped:
                return total
    return total


def _steps(session: Session, keys: Sequence[int]) -> dict[str, Sequence[int]]:
    """Split a long run into steps, each with its latest thoughts first.

    The assistant's answers come last, since their many words find most of them without a vector.
    """
    query = select(thoughts.c.key, case((_IS_ANSWER, EMBEDDING_ANSWERS), else_=EMBEDDING))
    query = query.where(among(thoughts.c.key, values=keys))
    with session.database.read() as connection:
        rows = connection.execute(query.order_by(thoughts.c.at.desc(), thoughts.c.key.desc())).all()
    return {
        step: [key for key, own in rows if own == step] for step in (EMBEDDING, EMBEDDING_ANSWERS)
    }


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
        # Always write in the same order, so that two processes cannot deadlock.
        waiting = sorted(_WAITING.rows(connection, keys=keys, model=embedder.name))
    failures = {}
    for rows in chunks(waiting, size):
        owned = [(row, owners[row.thought_key]) for row in rows]
        texts = [model_text(owner.author, _embedded_part(owner, row)) for row, owner in owned]
        if embedder.is_remote:  # A thought may have been stored while masking was off.
            texts = [session.mask(text) for text in texts]
        try:
            distinct = [*dict.fromkeys(texts)]
            by_text = dict(zip(distinct, _vectors(embedder, distinct), strict=True))
        except ModelError as error:
            return Embedded(stopped=str(error))
        values, embedded = [], []
        for (row, owner), text in zip(owned, texts, strict=True):
            result = by_text[text]
            if isinstance(result, ModelError):
                failures[owner.id] = str(result)
                continue
            codes, scale = quantize(result)
            embedded.append(owner)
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
                if _STORE.run(connection, values) < len(values):
                    # An entry for an erased project would bring its name back.
                    theirs = among(thoughts.c.key, values=[owner.key for owner in embedded])
                    left = {*connection.scalars(select(thoughts.c.key).where(theirs))}
                    embedded = [owner for owner in embedded if owner.key in left]
                for owner in embedded:
                    feed.publish(connection, owner.project, feed.VECTOR, [owner.key])
    return Embedded(len(keys) - len(failures), [Problem(*pair) for pair in failures.items()])


def _embedded_part(thought: AnyRow, passage: AnyRow) -> str:
    """The text whose vector a passage gets, which is its own unless it is part of a long turn.

    Long answers, code and pasted documents are most of a conversation, and hold little that lasts.
    So all passages of a long turn share the vector of its opening. Their words tell them apart.
    """
    content: str = thought.content
    text = content[passage.start : passage.stop]
    if thought.stage != OBSERVED:
        return text
    is_answer = thought.metadata.get("role") == "assistant"
    opening = text if text == content else content[: ANSWER_OPENING if is_answer else USER_OPENING]
    return opening.partition("```")[0].strip() or opening


def _vectors(embedder: Embedder, texts: Sequence[str]) -> Sequence[np.ndarray | ModelError]:
    """Embed texts, returning an error for each that fails. Raises if the model is down."""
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


MAX_BATCH_SIZE = 500
MAX_CONCURRENCY = 16


def unembedded(model: str) -> ColumnElement[bool]:
    """Return the SQL condition for a thought with a passage that has no vector from `model`."""
    return exists().where(passages.c.thought_key == thoughts.c.key, lacks_vector(model))


def count_unembedded(session: Session, keys: Sequence[int]) -> int:
    """How many of the thoughts `keys` wait for a vector. Without a model, none does."""
    if not (session.embedder and keys):
        return 0
    waiting = among(thoughts.c.key, values=keys), unembedded(session.embedder.name)
    with session.database.read() as connection:
        return connection.execute(select(func.count()).where(*waiting)).scalar_one()


def backfill(
    session: Session,
    *,
    all_projects: bool = False,
    since: When | None = None,
    until: When | None = None,
    include_archived: bool = True,
    limit: int | None = None,
    batch_size: int = BATCH_SIZE,
    concurrency: int | None = None,
    prune: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Backfill:
    session.grant.require("owner" if all_projects or prune else "write")
    check_count(batch_size, "batch_size", 1, MAX_BATCH_SIZE)
    if concurrency is not None:
        check_count(concurrency, "concurrency", 1, MAX_CONCURRENCY)
    if limit is not None:
        check_count(limit, "limit", 1, 10**9)
    chosen: list[Any] = [] if all_projects else [thoughts.c.project.in_([session.project, GLOBAL])]
    if since is not None:
        chosen.append(thoughts.c.at >= parse_time(since, "since"))
    if until is not None:
        chosen.append(thoughts.c.at <= parse_time(until, "until"))
    if not include_archived:
        chosen.append(~thoughts.c.archived)
    embedder = session.embedder
    if embedder is None:
        if prune:
            raise InvalidInput("prune needs a model to keep. Set embedding_model.")
        return Backfill(None, 0, 0, [], dry_run)

    query = select(thoughts.c.key).where(*chosen, unembedded(embedder.name))
    with session.database.read() as connection:
        keys = connection.scalars(query.order_by(thoughts.c.key.desc())).all()
    if dry_run:
        return Backfill(embedder.name, len(keys), 0, [], dry_run=True)
    embedder.wake()
    if keys:
        session.index.prepare()  # The triggers of a dropped index would refuse every vector.
    threads = concurrency or session.settings.threads
    run = embed_thoughts(session, keys[:limit], batch_size, threads, progress)
    session.index.prepare()
    if prune:
        _prune(session, embedder.name, chosen)
    return Backfill(embedder.name, len(keys), run.done, run.failed, False, run.stopped)


def _prune(session: Session, model: str, chosen: list[Any]) -> None:
    """Drop other models' vectors, but only where this model's has taken their place."""
    other = embeddings.alias("other")
    query = (
        select(other.c.key)
        .join_from(other, passages)
        .join(thoughts)
        .where(*chosen, other.c.model != model, ~lacks_vector(model))
    )
    with session.database.read() as connection:
        outdated = connection.scalars(query).all()
    for keys in chunks(outdated):
        with session.database.write_derived() as connection:
            _drop(connection, keys)


def _drop(connection: Connection, keys: Sequence[int]) -> None:
    doomed = embeddings.c.key.in_(keys)
    owners = select(*thoughts.c["project", "key"]).join_from(embeddings, passages).join(thoughts)
    for project, key in connection.execute(owners.where(doomed)).all():
        feed.publish(connection, project, feed.VECTOR, [key])
    connection.execute(delete(embeddings).where(doomed))


def follow_up(session: Session, keys: Sequence[int], progress: Progress | None = None) -> None:
    """After a write, embed the thoughts `keys` and sync the index, or queue jobs to do so."""
    if session.embedder and keys and not _embed(session, keys, progress):
        leave_to_a_worker(session, "backfill")
    if not session.index.sync_after_write(len(keys)):
        leave_to_a_worker(session, "index")


def leave_to_a_worker(session: Session, task: str) -> None:
    # If this fails too, the task's schedule makes up for it.
    with suppress(StoreError), session.database.write_derived() as connection:
        queue.enqueue(connection, task, "write")


def _embed(session: Session, keys: Sequence[int], progress: Progress | None) -> bool:
    try:
        run = embed_thoughts(session, keys, BATCH_SIZE, session.settings.threads, progress)
        session.index.prepare(at_most=QUICK_TO_INDEX + len(keys))
    except StoreError:
        return False
    return not run.stopped and not run.failed


def _embed_changed(session: Session, progress: Progress) -> int:
    """Run the job `backfill`. Return how many thoughts arrived meanwhile and lack a vector."""
    embedder, database = session.embedder, session.database
    assert embedder
    failed: list[Problem] = []
    arrived: list[int] = []

    def lacking(scope: str, after: int | None) -> tuple[Sequence[int], int]:
        query = select(thoughts.c.key).where(unembedded(embedder.name))
        with database.read() as connection:
            if after is None:
                query = query.where(thoughts.c.project == scope)
            else:
                keys = feed.keys_of(feed.read(connection, scope, after), feed.THOUGHT, feed.VECTOR)
                query = query.where(among(thoughts.c.key, values=keys))
            newest_first = query.order_by(thoughts.c.key.desc())
            return connection.scalars(newest_first).all(), feed.head(connection, scope)

    def embed(scope: str, after: int | None) -> bool:
        keys, position = lacking(scope, after)
        if not keys:
            return True
        embedder.wake()
        session.index.prepare()  # The triggers of a dropped index would refuse every vector.
        # One call at a time leaves the other cores to those who are waiting for an answer.
        run = embed_thoughts(session, keys, BATCH_SIZE, 1, progress)
        if run.stopped:
            raise ModelError(run.stopped)
        failed.extend(run.failed)
        arrived.extend(lacking(scope, position)[0])
        return not run.failed

    follow(session, f"backfill {embedder.name}", [feed.THOUGHT, feed.VECTOR], embed)
    session.index.prepare()
    if failed:  # Without the ids: an admin of one project may read this, and they may be another's.
        raise ModelError(f"{failed[0].reason} `thoughtline maintain` names the thoughts.")
    return len(arrived)


def _verify(database: Database) -> Iterator[Fault]:
    """Find damaged vectors: those whose length, multiplied by their scale, is not one."""
    with database.read() as connection:
        rows = streamed(connection, select(*embeddings.c["key", "scale", "vector"]))
        wrong = [key for key, scale, vector in rows if not abs(scale * _norm(vector) - 1) < 1e-4]
    return fault_of(database, "Damaged vectors", wrong, _drop)


def _norm(vector: object) -> float:
    codes = np.frombuffer(vector if isinstance(vector, bytes) else b"", np.int8).astype(np.float32)
    return float(codes @ codes) ** 0.5  # type: ignore[no-any-return]


_TASK = Task(
    "backfill",
    _embed_changed,
    900,
    "*/15 * * * *",
    applies=lambda session: session.embedder,
    setting="embedding_model",
    at_start=True,
)
VECTORS = Derived("vectors", [embeddings], _verify, _TASK)
