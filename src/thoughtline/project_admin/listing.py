"""Lists projects, and finds the one that a folder probably had before."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Connection, Text, exists, func, literal, select, union

from thoughtline.projects import DEFAULT_PROJECT, folder_projects, short_name
from thoughtline.records import EarlierProject, Project
from thoughtline.records.agents import FolderProjects
from thoughtline.session import Session
from thoughtline.store.former_names import present_name
from thoughtline.store.moves import MOVABLE
from thoughtline.store.prepared import among
from thoughtline.store.rows import AnyRow, AnySelect, check_page, distinct, skip_scan
from thoughtline.store.tables import GLOBAL, former_names, retentions, thoughts
from thoughtline.text.times import to_datetime
from thoughtline.text.values import check_name

MAX_COMPARED = 1000
"""The most projects whose names are compared with a new one's."""


def list_projects(session: Session, limit: int | None, after: str | None) -> list[Project]:
    check_page(limit, 0)
    after = GLOBAL if after is None else check_name(after, "after")
    with session.database.read() as connection:
        current = GLOBAL if session.lacks_project else present_name(connection, session.project)
        names = _names(connection, session, current, limit, after)

        def of_page(query: AnySelect) -> Sequence[AnyRow]:
            project = query.selected_columns.project
            return connection.execute(query.where(among(project, values=names))).all()

        figures = select(thoughts.c.project, func.count(), func.max(thoughts.c.seen_at))
        counted = of_page(figures.group_by(thoughts.c.project))
        renamed = of_page(select(former_names).order_by(former_names.c.key))
        days = {row.project: row.turn_days for row in of_page(select(retentions))}
    counts = {name: count for name, count, _ in counted}
    seen = {name: to_datetime(last) for name, _, last in counted}
    former = defaultdict(list)
    for row in renamed:
        former[row.project].append(row.name)
    return [
        Project(
            name, counts.get(name, 0), seen.get(name), former[name], name == current, days.get(name)
        )
        for name in names
    ]


def _names(
    connection: Connection, session: Session, current: str, limit: int | None, after: str
) -> list[str]:
    """One page of the names that the session may see, in the database's order of text."""
    parts: list[AnySelect] = [select(literal(current, Text).label("value"))]
    allowed = session.grant.projects
    for table in MOVABLE:
        if allowed is None:
            parts.append(select(skip_scan(table.c.project, table.c.project > after)).limit(limit))
        else:
            own = among(table.c.project, values=allowed)
            parts.append(select(table.c.project.label("value")).where(own).distinct())
    name = union(*(part.subquery().select() for part in parts)).subquery().c.value
    visible = [] if allowed is None else [among(name, values=allowed)]
    return [
        *connection.scalars(select(name).where(name > after, *visible).order_by(name).limit(limit))
    ]


def earlier_project(session: Session, folder: Path) -> EarlierProject | None:
    if session.project == DEFAULT_PROJECT:
        return None
    return earlier_among(session, folder_projects(folder))


def earlier_among(session: Session, names: FolderProjects) -> EarlierProject | None:
    project = session.project
    if project == DEFAULT_PROJECT:
        return None
    with session.database.read() as connection:

        def has_thoughts(name: str) -> bool:
            return bool(connection.scalar(select(exists().where(thoughts.c.project == name))))

        is_new = not has_thoughts(project)
        # A project that the user has named is not the folder's.
        if not names.project.isprintable() or present_name(connection, names.project) != project:
            return None
        candidates = [
            (present_name(connection, name), "this repository had it before")
            for name in (names.ever if is_new else names.recent)[:MAX_COMPARED]
            if name.isprintable()
        ]
        if is_new:
            used = distinct(connection, thoughts.c.project, MAX_COMPARED)
            alike = (name for name in used if short_name(name) == short_name(project))
            candidates += [(name, "its repository has the same name") for name in alike]
        for name, why in candidates:
            if name not in (project, GLOBAL) and session.grant.sees(name) and has_thoughts(name):
                return EarlierProject(name, project, why, _notice(name, project, why))
    return None


def _notice(earlier: str, project: str, why: str) -> str:
    command = shlex.join(["thoughtline", "projects", "merge", earlier, project])
    return (
        f"This folder's project, {project}, is new. Its memory may be in {earlier}: {why}."
        f" If they are one project, run: {command}"
    )
