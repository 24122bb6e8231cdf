"""Removes a thought for good, from the tables and from the journal."""

from sqlalchemy import delete, insert, or_, select, update

from thoughtline.errors import NotFound
from thoughtline.store.history import find_in_journal
from thoughtline.store.journal import Writer
from thoughtline.store.succession import predecessors, revive
from thoughtline.store.tables import (
    changes,
    edits,
    erased_origins,
    links,
    pending_scrubs,
    sightings,
    thoughts,
    topics,
)
from thoughtline.text.times import now


def erase(writer: Writer, thought_id: str) -> None:
    """Delete the rows. `Database.scrub` then clears their bytes from the files."""
    connection = writer.connection
    thought = find_in_journal(connection, writer.change.project, thought_id)
    key = thought.key
    creation = select(edits.c.after).where(
        edits.c.thought_key == key, edits.c.table_name == thoughts.name, edits.c.before.is_(None)
    )
    created = connection.scalar(creation.limit(1))
    if created is None:
        raise NotFound(f"Thought {thought.id} is already erased.")
    if origin := created.get("origin"):
        connection.execute(delete(erased_origins).where(erased_origins.c.origin == origin))
        connection.execute(insert(erased_origins).values(origin=origin))

    about_it = or_(edits.c.thought_key == key, edits.c.other_key == key)
    # A reason is free text, and may quote the thought.
    touching = changes.c.key.in_(select(edits.c.change_key).where(about_it))
    connection.execute(update(changes).where(touching).values(reason=None))
    connection.execute(delete(edits).where(about_it))

    writer.record(thoughts, thought.project, key, {"id": thought.id}, None)
    for old in predecessors(connection, key):
        revive(writer, old)
    connection.execute(
        delete(links).where(or_(links.c.thought_key == key, links.c.other_key == key))
    )
    for table in (topics, sightings):
        connection.execute(delete(table).where(table.c.thought_key == key))
    connection.execute(delete(thoughts).where(thoughts.c.key == key))
    connection.execute(insert(pending_scrubs).values(at=now()))
