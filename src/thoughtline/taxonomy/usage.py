"""Queries for the topic paths that thoughts use, whether stated or assigned automatically."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Table, and_, bindparam, exists, func, or_, select, union

from thoughtline.store.filings import assignments, at_or_below
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import skip_scan
from thoughtline.store.tables import GLOBAL, filed_topics, thoughts, topics
from thoughtline.store.visibility import View
from thoughtline.taxonomy.labels import tidy
from thoughtline.taxonomy.registry import Registry
from thoughtline.text.paths import is_under, lineage, root_of

MAX_ROOTS = 100


def _rows(table: Table, *conditions: Any) -> Any:
    # `project + ""` stops the planner from choosing the project index over the path index.
    if table is filed_topics:
        return select(table.c.path).where(among(table.c.project + "", "scopes"), *conditions)
    in_scope = thoughts.c.key == table.c.thought_key, among(thoughts.c.project + "", "scopes")
    return select(table.c.path).where(exists().where(*in_scope), *conditions)


def _any_under(table: Table) -> Any:
    path = table.c.path
    deeper = and_(path > bindparam("after"), path < bindparam("before"))
    other = table.c.thought_key != bindparam("but")
    return or_(
        *(_rows(table, each, other).exists() for each in (path == bindparam("topic"), deeper))
    )


_IS_USED = Prepared(select(or_(_any_under(topics), _any_under(filed_topics))))


def is_used(connection: Connection, scopes: Sequence[str], topic: str, but: int = 0) -> bool:
    """Whether any thought, except the one with the key `but`, is at or below `topic`."""
    bounds = {"topic": topic, "after": f"{topic}:", "before": f"{topic};"}
    return bool(_IS_USED.rows(connection, scopes=scopes, but=but, **bounds)[0][0])


def used_paths(
    connection: Connection, scopes: Sequence[str], roots: Collection[str] = ()
) -> set[str]:
    """The paths in use, also by hidden thoughts.

    `roots` is only an optimisation: paths under other roots may or may not be returned.
    """

    def of(table: Table) -> Any:
        if not 0 < len(roots) <= MAX_ROOTS:
            each = skip_scan(table.c.path)
            return select(each.c.value).where(_rows(table, table.c.path == each.c.value).exists())
        return _rows(table, or_(*(at_or_below(table.c.path, root) for root in roots)))

    return {*connection.scalars(union(of(topics), of(filed_topics)), {"scopes": [*scopes]})}


def stored_paths(
    connection: Connection, registry: Registry, project: str, typed: Iterable[str]
) -> list[str]:
    """Map typed topics to the paths they are stored under. A spelling in use is left as is."""
    scopes = [project, GLOBAL]
    paths = (p if tidy(p) == p or is_used(connection, scopes, p) else tidy(p) for p in typed)
    return [*dict.fromkeys(map(registry.canonical, paths))]


def filing_paths(
    connection: Connection, registry: Registry, project: str, typed: Iterable[str]
) -> list[str]:
    """Map the topics given for a thought to paths. A concept's bare name starts no new root."""

    def place(path: str) -> str:
        meant = None if ":" in path or registry.holds(path) else registry.meant_by(path)
        return meant if meant and not is_used(connection, [project, GLOBAL], path) else path

    return [*dict.fromkeys(map(place, stored_paths(connection, registry, project, typed)))]


def left_behind(connection: Connection, registry: Registry, topic: str | None) -> str | None:
    """A notice if global thoughts under `topic` keep a path that only this project has changed."""
    old = sorted(
        path
        for path in used_paths(connection, [GLOBAL])
        if (new := registry.canonical(path)) != path and (not topic or is_under(new, topic))
    )
    if not old:
        return None
    filed = assignments(thoughts.c.project == GLOBAL)
    keys = select(func.count(filed.c.thought_key.distinct()))
    count = connection.scalar(keys.where(among(filed.c.path, values=old)))
    subject = "1 global thought keeps" if count == 1 else f"{count:,} global thoughts keep"
    return (
        f"{subject} the path {' or '.join(old[:3])}{' or another' * (len(old) > 3)}, which other"
        " projects see too. Here, counts and filters use the new path. To change it"
        " everywhere, undo the change and make it in the global scope."
    )


def used_under(connection: Connection, view: View, topics: set[str]) -> tuple[str, ...]:
    """The paths in use at or below any of `topics`."""
    used = used_paths(connection, view.scopes, {*map(root_of, topics)}) if topics else ()
    return tuple(sorted(path for path in used if not topics.isdisjoint(lineage(path))))
