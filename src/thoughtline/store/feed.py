"""The change feed: which projects have changed, and what changed in each.

Whatever is derived from the store follows this feed with a cursor: the key of the last entry that
it has read, called its position. Unlike the journal, the feed also covers derived rows and
erasures, and it holds only keys, never text.

A writer publishes during its transaction, and the entries are inserted just before the commit.
Within one project they commit in the order of their keys, so a reader never misses one. Across
projects they need not: a follower of the whole store reads up to `Database.feed_head`.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, literal_column, select

from thoughtline.store.prepared import Prepared, among, inserting, pinned
from thoughtline.store.tables import GLOBAL, VERSIONED, feed, feed_cursors

Kind = Literal[
    "thought", "topics", "vector", "classification", "taxonomy", "intents", "event", "erasure"
]

THOUGHT: Kind = "thought"
"""These thoughts were added, changed or removed, or got new passages."""
TOPICS: Kind = "topics"
"""A caller changed the topics of these thoughts, or they must be classified again."""
VECTOR: Kind = "vector"
"""These thoughts gained or lost vectors."""
CLASSIFICATION: Kind = "classification"
"""The automatic category or topics of these thoughts changed."""
TAXONOMY: Kind = "taxonomy"
"""The project's concepts changed. It has no keys."""
INTENTS: Kind = "intents"
"""The project's intents changed in another way than by new events. It has no keys."""
EVENT: Kind = "event"
"""These intent events were added."""
ERASURE: Kind = "erasure"
"""These thoughts were erased with their whole project."""
ABOUT_THOUGHTS = (THOUGHT, TOPICS, VECTOR, CLASSIFICATION, ERASURE)

ERASED_PROJECTS = "\t"
"""The `project` of `ERASURE` entries, which no real project can have. An erased project's own
entries are deleted, since they hold its name. Its readers notice that by `first_key`."""

KEYS_PER_ENTRY = 100

_READ = Prepared(
    select(feed)
    .where(feed.c.project == bindparam("project"), feed.c.key > bindparam("after"))
    .order_by(feed.c.key)
)
_LAST = select(feed.c.key).limit(literal_column("1"))


def _latest(project: object, *conditions: Any) -> Any:
    query = _LAST.where(*conditions, pinned(feed.c.project, project))
    return query.order_by(feed.c.project.desc(), feed.c.key.desc())


def _with_global(*conditions: Any) -> Prepared:
    scopes: list[object] = [bindparam("project"), GLOBAL]
    return Prepared(select(*(_latest(each, *conditions).scalar_subquery() for each in scopes)))


_HEAD = Prepared(_latest(bindparam("project")))
_HEADS = _with_global()
_FIRST = Prepared(
    _LAST.where(pinned(feed.c.project, bindparam("project"))).order_by(feed.c.project, feed.c.key)
)
_OF_KIND = VERSIONED, feed.c.kind == bindparam("kind")
_VERSION = Prepared(_latest(bindparam("project"), *_OF_KIND))
_VERSIONS = _with_global(*_OF_KIND)
_uncommitted_versions = count(-1, -1)


class Entry(NamedTuple):
    key: int
    project: str
    kind: Kind
    keys: list[int]


@dataclass(slots=True)
class Outbox:
    """What one write transaction has published so far, by project and kind."""

    keys: dict[tuple[str, Kind], dict[int, None]] = field(default_factory=dict)
    versions: dict[tuple[str, Kind], int] = field(default_factory=dict)

    def projects(self) -> set[str]:
        return {project for project, _ in self.keys}

    def send(self, connection: Connection) -> None:
        if self.keys:
            inserting(feed).run(connection, self._rows())

    def _rows(self) -> Iterator[dict[str, Any]]:
        for (project, kind), published in self.keys.items():
            keys = [*published]
            for start in range(0, len(keys) or 1, KEYS_PER_ENTRY):
                yield {
                    "project": project,
                    "kind": kind,
                    "keys": keys[start : start + KEYS_PER_ENTRY],
                }


@contextmanager
def collecting(connection: Connection) -> Iterator[Outbox]:
    """Let the write transaction on this connection publish. The caller sends the outbox."""
    info = connection.info
    outbox = info["outbox"] = Outbox()
    try:
        yield outbox
    finally:
        info.pop("outbox", None)


def publish(connection: Connection, project: str, kind: Kind, keys: Iterable[int] = ()) -> None:
    """Announce a change that the write transaction on `connection` has made."""
    outbox: Outbox = connection.info["outbox"]
    published = outbox.keys.setdefault((project, kind), {})
    for key in keys:
        published.pop(key, None)  # Keys stay in the order of their latest change.
        published[key] = None
    outbox.versions[project, kind] = next(_uncommitted_versions)


def read(connection: Connection, project: str, after: int) -> list[Entry]:
    """A project's entries after a position, oldest first."""
    return _READ.rows(connection, project=project, after=after)


def read_store(
    connection: Connection, after: int, until: int, limit: int | None = None
) -> list[Entry]:
    """The entries of all projects between two positions, oldest first."""
    query = select(feed).where(feed.c.key.between(after + 1, until)).order_by(feed.c.key)
    return [*map(Entry._make, connection.execute(query.limit(limit)))]


def keys_of(entries: Iterable[Entry], *kinds: Kind) -> list[int]:
    """The distinct keys in the entries of these kinds."""
    return [*{key: None for entry in entries if entry.kind in kinds for key in entry.keys}]


def head(connection: Connection, project: str) -> int:
    """The position of a follower that has read all of a project's entries."""
    return next((row.key for row in _HEAD.rows(connection, project=project)), 0)


def heads(connection: Connection, project: str) -> tuple[int, int]:
    """The `head` of a project and that of the global scope, in one round trip."""
    ((own, shared),) = _HEADS.rows(connection, project=project)
    return own or 0, shared or 0


def first_key(connection: Connection, project: str) -> int:
    """The key of a project's first entry, or 0. When it changes, a reader must start afresh."""
    return next((row.key for row in _FIRST.rows(connection, project=project)), 0)


def is_erased(connection: Connection, project: str) -> bool:
    """True if a project has no entries. A job that was working on it must then store nothing."""
    return project != GLOBAL and not first_key(connection, project)


def version(connection: Connection, project: str, kind: Kind) -> int:
    """A number that changes with each `TAXONOMY` or `INTENTS` change, and is 0 before the first.

    A transaction's own uncommitted change has a negative number that is never used again, so
    nothing that was cached under it is found after a rollback.
    """
    outbox: Outbox | None = connection.info.get("outbox")
    if outbox and (project, kind) in outbox.versions:
        return outbox.versions[project, kind]
    return next((row.key for row in _VERSION.rows(connection, project=project, kind=kind)), 0)


def versions(connection: Connection, project: str, kind: Kind) -> dict[str, int]:
    """The `version` of a project and that of the global scope, in one round trip."""
    outbox: Outbox = connection.info.get("outbox") or Outbox()
    (stored,) = _VERSIONS.rows(connection, project=project, kind=kind)
    pairs = zip((project, GLOBAL), stored, strict=True)
    return {scope: outbox.versions.get((scope, kind), key or 0) for scope, key in pairs}


def last_key(connection: Connection) -> int:
    """The highest key of any project. An entry with a lower one may be yet to commit."""
    return connection.scalar(select(func.max(feed.c.key))) or 0


def changed_projects(
    connection: Connection, after: int, until: int, kinds: Sequence[Kind]
) -> Collection[tuple[str, Kind]]:
    """Which projects had which of these kinds of change between two positions."""
    wanted = feed.c.key.between(after + 1, until), among(feed.c.kind, values=kinds)
    query = select(*feed.c["project", "kind"]).where(*wanted).distinct()
    return {(project, kind) for project, kind in connection.execute(query)}


def cursors(connection: Connection, follower: str) -> dict[str | None, int]:
    """A follower's stored positions by project. That of None is for the whole store."""
    query = select(*feed_cursors.c["project", "position"]).filter_by(follower=follower)
    return dict(connection.execute(query).all())


def cursor(connection: Connection, follower: str, project: str) -> int:
    query = select(feed_cursors.c.position).filter_by(follower=follower, project=project)
    return connection.scalar(query) or 0


def set_cursor(
    connection: Connection, follower: str, project: str | None, position: int | None
) -> None:
    """Store a follower's position, or with None remove it."""
    own = {"follower": follower, "project": project}
    connection.execute(delete(feed_cursors).filter_by(**own))
    if position is not None and not (project and is_erased(connection, project)):
        connection.execute(insert(feed_cursors).values(position=position, **own))
