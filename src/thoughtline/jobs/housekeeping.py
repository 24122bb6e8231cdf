"""The jobs that belong to no feature: tidying the store, and sending changes to Typesense."""

from collections.abc import Iterator

from sqlalchemy import select, update

from thoughtline.derived import Derived, Task, fault_of
from thoughtline.jobs import queue
from thoughtline.jobs.status import prune_cron
from thoughtline.records import Progress
from thoughtline.session import Session
from thoughtline.store import feed
from thoughtline.store.database import Database, Fault
from thoughtline.store.request_counts import prune as prune_request_counts
from thoughtline.store.tables import (
    followers,
    job_runs,
    jobs,
    pending_scrubs,
    request_counts,
    schedules,
    tickets,
)


def _tidy(session: Session, _: Progress) -> None:
    session.database.scrub()
    queue.prune(session.database)
    prune_request_counts(session.database)
    prune_cron(session)


def _send(session: Session, progress: Progress) -> None:
    session.index.sync(progress=progress)


def _verify_followers(database: Database) -> Iterator[Fault]:
    with database.read() as connection:
        ahead = select(followers.c.key).where(followers.c.position > feed.last_key(connection))
        wrong = connection.scalars(ahead).all()
    rewind = update(followers).values(position=0)
    return fault_of(
        database,
        "Typesense collections that are ahead of the change feed",
        wrong,
        lambda connection, keys: connection.execute(rewind.where(followers.c.key.in_(keys))),
    )


QUEUE = Derived(
    "jobs",
    [jobs, job_runs, schedules, pending_scrubs, tickets, request_counts],
    task=Task("tidy", _tidy, 3600, "7 * * * *"),
    is_local=True,
)
TYPESENSE = Derived(
    "typesense",
    [followers],
    _verify_followers,
    Task(
        "index",
        _send,
        60,
        "* * * * *",
        lambda s: s.index.needs_sync,
        "typesense_nodes",
        at_start=True,
    ),
    rebuild=lambda session: session.index.needs_sync and session.index.rebuild(None),
    is_local=True,
)
