"""Exports one project as data, for an app that hands its user their memory."""

import io

import msgspec
from sqlalchemy import func, select

from thoughtline.errors import InvalidInput, NotFound, shown
from thoughtline.project_admin.names import administered
from thoughtline.records import ProjectExport
from thoughtline.session import Session
from thoughtline.store.former_names import present_name
from thoughtline.store.moves import is_used
from thoughtline.store.tables import thoughts
from thoughtline.transfer.export.writer import write_project

MAX_THOUGHTS = 50_000
"""The export is held in memory, so a larger project must be written to a file."""


def export(session: Session, name: str) -> ProjectExport:
    name, buffer = administered(session, name), io.BytesIO()
    with session.database.read() as connection:
        session.grant.require_project(name := present_name(connection, name))
        if not is_used(connection, name):
            raise NotFound(f"There is no project {shown(name)}. `thoughtline projects` lists them.")
        own = select(thoughts.c.key).filter_by(project=name).limit(MAX_THOUGHTS + 1).subquery()
        if connection.execute(select(func.count()).select_from(own)).scalar_one() > MAX_THOUGHTS:
            raise InvalidInput(
                f"{shown(name)} has over {MAX_THOUGHTS:,} thoughts. Write it to a file with"
                " `thoughtline export`."
            )
        counts = write_project(connection, buffer, name)
    return ProjectExport(name, counts, msgspec.json.Decoder().decode_lines(buffer.getvalue()))
