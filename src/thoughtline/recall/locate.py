"""Finds the project of a thought, for callers that know only its id."""

from sqlalchemy import select

from thoughtline.session import Session
from thoughtline.store.tables import thoughts


def project_of(session: Session, id: str) -> str | None:
    """The project of the thought with this whole id.

    None if there is no such thought, if it is global, or if the session may not see its project.
    """
    with session.database.read() as connection:
        project = connection.scalar(select(thoughts.c.project).where(thoughts.c.id == id))
    return project if project and session.grant.sees(project) else None
