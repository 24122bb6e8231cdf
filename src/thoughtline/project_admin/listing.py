"""Lists projects, and finds the one that a folder probably had before."""

import shlex
from pathlib import Path

from sqlalchemy import exists, func, select, union

from thoughtline.projects import DEFAULT_PROJECT, folder_projects, short_name
from thoughtline.records import EarlierProject, Project
from thoughtline.records.agents import FolderProjects
from thoughtline.session import Session
from thoughtline.store.former_names import present_name
from thoughtline.store.moves import MOVABLE
from thoughtline.store.rows import distinct
from thoughtline.store.tables import GLOBAL, former_names, thoughts
from thoughtline.text.times import to_datetime

MAX_COMPARED = 1000
"""The most projects whose names are compared with a new one's."""


def list_projects(session: Session) -> list[Project]:
    figures = select(thoughts.c.project, func.count(), func.max(thoughts.c.seen_at))
    with session.database.read() as connection:
        names = {*connection.scalars(union(*(select(table.c.project) for table in MOVABLE)))}
        counted = connection.execute(figures.group_by(thoughts.c.project)).all()
        former = connection.execute(select(former_names).order_by(former_names.c.key)).all()
        current = present_name(connection, session.project)
    counts = {name: count for name, count, _ in counted}
    seen = {name: to_datetime(last) for name, _, last in counted}
    return [
        Project(
            name,
            counts.get(name, 0),
            seen.get(name),
            former_names=[row.name for row in former if row.project == name],
            current=name == current,
        )
        for name in sorted({current, *names} - {GLOBAL})
        if session.grant.sees(name)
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
