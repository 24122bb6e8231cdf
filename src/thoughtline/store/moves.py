"""Makes the rows outside the journal follow thoughts that move to another project, or back."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    delete,
    exists,
    func,
    or_,
    select,
    update,
)

from thoughtline.errors import Conflict, shown
from thoughtline.store import feed, filings, tables
from thoughtline.store.passages import rebuild_passages
from thoughtline.store.prepared import among, inserting
from thoughtline.store.rows import chunks
from thoughtline.store.tables import GLOBAL, digests, embeddings, passages, reviews, thoughts

MOVABLE = (
    tables.former_names,
    tables.concepts,
    tables.statements,
    tables.taxonomy_versions,
    tables.intent_events,
    tables.capabilities,
    thoughts,
    tables.plugin_records,
    tables.retentions,
)
"""The journalled tables whose rows name their project."""


class Move(NamedTuple):
    """One thought's move."""

    key: int
    source: str
    target: str
    old_fingerprint: str
    new_fingerprint: str


def is_used(connection: Connection, project: str) -> bool:
    return any(connection.scalar(select(exists().where(t.c.project == project))) for t in MOVABLE)


def follow(connection: Connection, moves: Sequence[Move]) -> None:
    """Move the passages, vectors, classifications and reviews of thoughts that have just moved."""
    for source, target in {(each.source, each.target) for each in moves}:
        for keys in chunks([m.key for m in moves if (m.source, m.target) == (source, target)]):
            _renew_passages(connection, keys, [source, target])
            for table in (tables.filings, tables.filed_topics):
                own = among(table.c.thought_key, values=keys)
                connection.execute(update(table).where(own).values(project=target))
            filings.outdate(connection, keys)
            feed.publish(connection, source, feed.THOUGHT, keys)
            feed.publish(connection, target, feed.VECTOR, keys)
            feed.publish(connection, target, feed.CLASSIFICATION, keys)
    for each in moves:
        about = or_(reviews.c.a_key == each.key, reviews.c.b_key == each.key)
        for row in connection.execute(select(reviews).where(about)).all():
            middle = len(row.fingerprints) // 2
            halves = [row.fingerprints[:middle], row.fingerprints[middle:]]
            if halves[side := int(row.b_key == each.key)] == each.old_fingerprint:
                halves[side] = each.new_fingerprint
            values = {"project": each.target, "fingerprints": "".join(halves)}
            connection.execute(update(reviews).filter_by(key=row.key).values(values))


def _renew_passages(connection: Connection, keys: Sequence[int], projects: list[str]) -> None:
    """Write the passages again, which files them in the text index, and keep their vectors."""
    own = among(passages.c.thought_key, values=keys)
    spans = select(*passages.c["key", "thought_key", "start", "stop"]).where(own)
    before = connection.execute(spans).all()
    stored = select(*embeddings.c["passage_key", "model", "scale", "vector"])
    vectors = connection.execute(stored.join_from(embeddings, passages).where(own)).all()
    rebuild_passages(connection, keys)
    after = {row[1:]: row.key for row in connection.execute(spans)}
    renewed = {row.key: after[row[1:]] for row in before if row[1:] in after}
    kept = (row for row in vectors if row.passage_key in renewed)
    inserting(embeddings).run(
        connection, [row._asdict() | {"passage_key": renewed[row.passage_key]} for row in kept]
    )
    for row in connection.execute(select(digests).where(digests.c.project.in_(projects))).all():
        quotes = [[renewed.get(key, key), *span] for key, *span in row.quotes]
        if quotes != row.quotes:
            connection.execute(update(digests).filter_by(key=row.key).values(quotes=quotes))


def finish(connection: Connection, projects: Collection[str]) -> None:
    """Check that no stated row ties two projects together, and drop the derived rows that do."""
    _check_apart(connection)
    names = tables.former_names.c.name
    for table in MOVABLE:
        left = select(table.c.project).where(table.c.project.in_(select(names).correlate(None)))
        if name := connection.scalar(left.limit(1)):
            raise Conflict(f"{shown(name)} has been used since. Merge it anew instead.")
    a, b = thoughts.alias(), thoughts.alias()
    pair = a.c.key == reviews.c.a_key, b.c.key == reviews.c.b_key
    connection.execute(delete(reviews).where(exists().where(*pair, *_apart(a, b))))
    for project in projects:
        for row in connection.execute(select(digests).filter_by(project=project)).all():
            quoted = among(passages.c.key, values=[key for key, *_ in row.quotes])
            visible = thoughts.c.project.in_([project, GLOBAL])
            own = {
                *connection.scalars(select(passages.c.key).join(thoughts).where(quoted, visible))
            }
            quotes = [quote for quote in row.quotes if quote[0] in own]
            connection.execute(update(digests).filter_by(key=row.key).values(quotes=quotes))
        # These are made again when they are needed.
        for table in (tables.phrase_vectors, tables.lessons):
            connection.execute(delete(table).filter_by(project=project))


def _check_apart(connection: Connection) -> None:
    a, b = thoughts.alias(), thoughts.alias()
    links, records = tables.links, tables.plugin_records
    parent = records.alias()
    has_parent = exists().where(
        parent.c.id == records.c.parent_id, parent.c.project == records.c.project
    )
    ties = [
        (a.c.superseded_by == b.c.key, *_apart(a, b)),
        (links.c.thought_key == a.c.key, links.c.other_key == b.c.key, *_apart(a, b)),
        (records.c.other_key == b.c.key, *_apart(records, b)),
        (records.c.parent_id.is_not(None), ~has_parent),
    ]
    if any(connection.scalar(select(func.count()).where(*each)) for each in ties):
        raise Conflict(
            "A later link, replacement or record ties the two projects together. Undo that first."
        )


def _apart(a: FromClause, b: FromClause) -> tuple[ColumnElement[bool], ...]:
    return a.c.project != b.c.project, a.c.project != GLOBAL, b.c.project != GLOBAL
