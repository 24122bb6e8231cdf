"""What follows a write that has succeeded. Whatever fails here becomes a job."""

from collections.abc import Sequence
from contextlib import suppress

from thoughtline.errors import StoreError
from thoughtline.jobs import queue
from thoughtline.jobs.embedding import BATCH_SIZE, embed_thoughts
from thoughtline.records import Progress
from thoughtline.session import Session

QUICK_TO_INDEX = 5000
"""An index of more vectors than this is not built while a caller waits."""


def follow_up(session: Session, keys: Sequence[int], progress: Progress | None = None) -> None:
    """`keys` are the thoughts that may need vectors."""
    if session.embedder and keys and not _embed(session, keys, progress):
        leave_to_a_worker(session, "backfill")
    if session.typesense and not session.typesense.keep_up(len(keys)):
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
