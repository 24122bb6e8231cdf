"""Edits a scope's topic registry as one journalled change, and moves the thoughts to match."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, get_args

from sqlalchemy import Connection, exists, func, select, update

from thoughtline.errors import Conflict, shown
from thoughtline.jobs.vectors import follow_up
from thoughtline.records import Scope, TaxonomyChange
from thoughtline.session import Session
from thoughtline.store import feed
from thoughtline.store.filings import concept_id
from thoughtline.store.journal import Writer
from thoughtline.store.prepared import among
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import (
    GLOBAL,
    concepts,
    filed_topics,
    filings,
    taxonomy_versions,
    thoughts,
    topics,
)
from thoughtline.taxonomy.catalogue import Catalogue, catalogue_of
from thoughtline.taxonomy.registry import CANDIDATE, PREFERRED, Registry, registry_of
from thoughtline.taxonomy.usage import left_behind
from thoughtline.text.paths import leaf_of
from thoughtline.text.values import check_choice


def migrate(session: Session, writer: Writer, scope: str) -> set[int]:
    """Move thoughts to their topics' current paths, and return the keys of those that moved.

    Stated topics change through the journal. Automatic ones are derived, and are updated directly.
    """
    writer.flush()
    moved: set[int] = set()
    for project, registry in _registries(session, writer.connection, scope):
        moved |= _move_stated(writer, project, registry)
        moved |= _move_automatic(writer.connection, project, registry)
    return moved


def _set_version_of_unclassified(session: Session, writer: Writer, scope: str) -> None:
    """Set `taxonomy_version` to the current version on thoughts that have no row in `filings`.

    A thought without a version is left alone. So is one that was classified automatically, because
    its version is stored in `filings`.
    """
    connection = writer.connection
    unclassified = ~exists().where(filings.c.thought_key == thoughts.c.key)
    query = select(*thoughts.c["key", "taxonomy_version"]).where(
        thoughts.c.taxonomy_version.is_not(None), unclassified
    )
    for project, registry in _registries(session, connection, scope):
        for row in connection.execute(query.where(thoughts.c.project == project)).all():
            writer.update(thoughts, project, row, {"taxonomy_version": registry.version})


def after_undo(session: Session, connection: Connection, scope: str) -> None:
    """Check that an undo left the registry consistent, and move automatic topics to match."""
    live = concepts.c.project == scope, concepts.c.successor.is_(None)
    for column in concepts.c["path", "id"]:
        twice = select(func.min(concepts.c.path)).where(*live).group_by(column)
        if path := connection.scalar(twice.having(func.count() > 1).limit(1)):
            raise Conflict(f"A later change has made another {shown(path)}. Undo that one first.")
    own = concepts.c.project == scope
    ids = select(concepts.c.id).where(concepts.c.project.in_([scope, GLOBAL]))
    if path := connection.scalar(
        select(concepts.c.path).where(own, concepts.c.successor.not_in(ids))
    ):
        raise Conflict(
            f"{shown(path)} has been merged into that topic since. Undo the merge first."
        )
    for project, registry in _registries(session, connection, scope):
        _move_automatic(connection, project, registry)


def _registries(
    session: Session, connection: Connection, scope: str
) -> Iterator[tuple[str, Registry]]:
    """The registry of each project that sees the concepts of `scope`."""
    everywhere = select(thoughts.c.project).distinct()
    for project in connection.scalars(everywhere).all() if scope == GLOBAL else [scope]:
        yield project, registry_of(session, connection, project)


def _move_stated(writer: Writer, project: str, registry: Registry) -> set[int]:
    connection = writer.connection
    own = select(topics).join(thoughts).where(thoughts.c.project == project)
    paths = connection.scalars(own.with_only_columns(topics.c.path).distinct())
    outdated = [path for path in paths if registry.canonical(path) != path]
    keys = select(topics.c.thought_key).where(among(topics.c.path, values=outdated))
    held: dict[int, set[str]] = defaultdict(set)
    duplicates: list[AnyRow] = []
    for row in connection.execute(own.where(thoughts.c.key.in_(keys)).order_by(topics.c.key)).all():
        path = registry.canonical(row.path)
        if path in held[row.thought_key]:
            duplicates.append(row)
        else:
            held[row.thought_key].add(path)
    # Delete duplicates before moving, since a thought may have each path only once.
    writer.delete(topics, project, duplicates)
    moving = own.where(among(topics.c.path, values=outdated)).order_by(topics.c.key)
    for row in connection.execute(moving).all():
        writer.update(topics, project, row, {"path": registry.canonical(row.path)})
    return {*held}


def _move_automatic(connection: Connection, project: str, registry: Registry) -> set[int]:
    moved: set[int] = set()
    pairs = select(*filed_topics.c["proposed", "path"]).filter_by(project=project).distinct()
    for proposed, path in connection.execute(pairs).all():
        if (new := registry.canonical(proposed)) != path:
            rows = update(filed_topics).filter_by(project=project, path=path, proposed=proposed)
            moved.update(
                connection.scalars(rows.values(path=new).returning(filed_topics.c.thought_key))
            )
    if moved:
        feed.publish(connection, project, feed.CLASSIFICATION, moved)
    behind = filings.c.project == project, filings.c.taxonomy_version != registry.version
    connection.execute(update(filings).where(*behind).values(taxonomy_version=registry.version))
    return moved


class Editor:
    def __init__(self, session: Session, writer: Writer, scope: str) -> None:
        self.session, self.writer, self.scope = session, writer, scope
        self._migrated: set[int] = set()

    @property
    def registry(self) -> Registry:
        """The registry, including this editor's changes so far."""
        self.writer.flush()
        return registry_of(self.session, self.writer.connection, self.scope)

    def catalogue(self) -> Catalogue:
        self.writer.flush()
        return catalogue_of(self.session, self.writer.connection, self.scope)

    def row(self, path: str) -> AnyRow:
        """The registry row of a topic, which is created if the topic has none yet."""
        registry = self.registry
        if row := registry.live.get(path):
            return row
        new = blank_row(self.scope, concept_id(path), path, registry.version)
        self.writer.insert(
            concepts, self.scope, [new | {"texts": [[PREFERRED, leaf_of(path), ""]]}]
        )
        return self.registry.live[path]

    def update(self, row: AnyRow, version: int, **values: Any) -> bool:
        """Set `values` on a concept, and return whether any of them differed."""
        if all(getattr(row, name) == value for name, value in values.items()):
            return False
        self.check_own(row)
        self.writer.update(concepts, self.scope, row, values | {"taxonomy_version": version})
        return True

    def check_own(self, row: AnyRow) -> None:
        if row.project != self.scope:
            raise Conflict(
                f"The topic {shown(row.path)} belongs to every project. Use the global scope."
            )

    def migrate(self) -> None:
        self._migrated |= migrate(self.session, self.writer, self.scope)

    def raise_version(self) -> None:
        own = select(taxonomy_versions).filter_by(project=self.scope)
        if row := self.writer.connection.execute(own).first():
            self.writer.update(taxonomy_versions, self.scope, row, {"version": row.version + 1})
        else:
            self.writer.insert(
                taxonomy_versions, self.scope, [{"project": self.scope, "version": 2}]
            )
        self.writer.flush()
        _set_version_of_unclassified(self.session, self.writer, self.scope)

    @property
    def change_id(self) -> str | None:
        self.writer.flush()
        return self.writer.change.stored_id

    def result(self, path: str | None, notice: str | None = None) -> TaxonomyChange:
        """Move the affected thoughts, and describe the change."""
        self.migrate()
        concept = None if path is None else self.catalogue().concept(path)
        registry = self.registry
        notices = notice, left_behind(self.writer.connection, registry, path)
        notice = " ".join(filter(None, notices)) or None
        return TaxonomyChange(
            self.change_id, concept, len(self._migrated), registry.version, notice
        )


@contextmanager
def editing(session: Session, action: str, scope: object, reason: str | None) -> Iterator[Editor]:
    is_global = scope is not None and check_choice(scope, "scope", get_args(Scope)) == "global"
    with session.write(action, reason) as writer:
        yield Editor(session, writer, GLOBAL if is_global else session.project)
    follow_up(session, [])


def blank_row(scope: str, id: str, path: str, version: int) -> dict[str, Any]:
    return {
        "project": scope,
        "id": id,
        "path": path,
        "status": CANDIDATE,
        "taxonomy_version": version,
        "texts": [],
        "links": [],
        "former_paths": [],
    }
