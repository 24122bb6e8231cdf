"""Declares what classification stores, and the two jobs that keep it up to date."""

from collections.abc import Iterator, Sequence

import msgspec
from sqlalchemy import Column, Connection, delete, exists, select, union

from thoughtline.classification.run import classify_changed, classify_store
from thoughtline.classification.survey import survey_changed
from thoughtline.derived import Derived, Task, deleting, fault_of
from thoughtline.records import Health
from thoughtline.store import feed
from thoughtline.store.database import Database, Fault
from thoughtline.store.erase import Erased
from thoughtline.store.filings import at_or_below, drop_topics, outdate
from thoughtline.store.rows import streamed
from thoughtline.store.tables import (
    GLOBAL,
    concepts,
    digests,
    filed_topics,
    filings,
    health_snapshots,
    lessons,
    thoughts,
    topics,
)
from thoughtline.text.paths import lineage


class _Counts(msgspec.Struct):
    count: int
    trusted: int
    confidence: dict[str, int]
    category_confidence: dict[str, int] = {}


def _verify(database: Database) -> Iterator[Fault]:
    elsewhere = (
        select(table.c.thought_key).join(thoughts).where(table.c.project != thoughts.c.project)
        for table in (filings, filed_topics)
    )
    is_stated = exists().where(topics.c.thought_key == thoughts.c.key) | thoughts.c.no_topics
    overruled = select(filed_topics.c.thought_key).join(thoughts).where(is_stated)
    impossible = lessons.c.examples < 0
    with database.read() as connection:
        wrong = connection.scalars(union(*elsewhere, overruled)).all()
        counts = connection.scalars(select(lessons.c.examples).where(impossible)).all()
    what = "Thoughts whose automatic filing does not fit them"
    yield from fault_of(database, what, wrong, _unclassify)
    reset = delete(lessons).where(impossible)
    yield from fault_of(database, "Damaged training states", counts, lambda c, _: c.execute(reset))


def _unclassify(connection: Connection, keys: Sequence[int]) -> None:
    drop_topics(connection, keys)
    connection.execute(delete(filings).where(filings.c.thought_key.in_(keys)))
    owners = select(*thoughts.c["project", "key"]).where(thoughts.c.key.in_(keys))
    for project, key in connection.execute(owners):
        feed.publish(connection, project, feed.CLASSIFICATION, [key])


def _verify_reports(database: Database) -> Iterator[Fault]:
    shapes: list[tuple[str, Column[object], object]] = [
        ("Weekly summaries with unreadable counts", digests.c.counts, _Counts),
        ("Weekly summaries with unreadable quotes", digests.c.quotes, list[tuple[int, int, int]]),
        ("Unreadable health reports", health_snapshots.c.report, Health),
    ]
    for what, column, shape in shapes:
        with database.read() as connection:
            rows = streamed(connection, select(column.table.c.key, column))
            wrong = [key for key, value in rows if not _fits(value, shape)]
        yield from fault_of(database, what, wrong, deleting(column.table))


def _fits(value: object, shape: object) -> bool:
    try:
        msgspec.convert(value, shape, str_keys=True)
    except msgspec.ValidationError:
        return False
    return True


def _forget(connection: Connection, erased: Erased) -> None:
    """Remove the automatic topics that other thoughts may have learned from an erased thought.

    The LLM sees every level of a stated topic, in every project if it is global, and may have
    proposed new topics below any of them.
    """
    levels = {level for path in erased.stated_topics for level in lineage(path)}
    for path in levels | erased.automatic_topics:
        column = filed_topics.c.path
        learned = at_or_below(column, path) if path in levels else column == path
        learned &= filed_topics.c.source != "heading"
        users = select(filed_topics.c.project).where(learned).distinct()
        is_global = erased.project == GLOBAL
        for project in connection.scalars(users).all() if is_global else [erased.project]:
            if not _is_stated(connection, project, path):
                own = delete(filed_topics).where(learned).filter_by(project=project)
                keys = {*connection.scalars(own.returning(filed_topics.c.thought_key))}
                outdate(connection, keys, reworded=True)
                feed.publish(connection, project, feed.TOPICS, keys)


def _is_stated(connection: Connection, project: str, path: str) -> bool:
    """Whether a caller has stated or defined this topic, or one below it."""
    scopes = [project, GLOBAL]
    stated = select(topics.c.key).join(thoughts).where(thoughts.c.project.in_(scopes))
    defined = select(concepts.c.key).where(concepts.c.project.in_(scopes))
    either = exists(stated.where(at_or_below(topics.c.path, path))) | exists(
        defined.where(at_or_below(concepts.c.path, path))
    )
    return bool(connection.scalar(select(either)))


CLASSIFICATION = Derived(
    "filing",
    [filings, filed_topics, lessons],
    _verify,
    Task("file", classify_changed, 60, "* * * * *", at_start=True),
    rebuild=lambda session: classify_store(session, None),
    forget=_forget,
    irreplaceable="the categories and topics that an LLM gave",
)
REPORTS = Derived(
    "reports",
    [digests, health_snapshots],
    _verify_reports,
    Task("survey", survey_changed, 3600, "37 * * * *"),
    irreplaceable="old weekly summaries and health reports",
)
