"""Removes a thought, a record or a phrase for good, from the tables and from the journal."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, exists, insert, or_, select

from thoughtline.errors import NotFound
from thoughtline.store import feed
from thoughtline.store.filings import outdate
from thoughtline.store.former_names import is_name_of, names_of, present_name
from thoughtline.store.history import (
    EDITED_ID,
    clear_reasons,
    edits_of,
    find_named,
    ids_in_journal,
    purge,
)
from thoughtline.store.journal import Writer
from thoughtline.store.origins import FILE, SLOT, without_count, words_of
from thoughtline.store.plugin_records import erase_about, erase_record
from thoughtline.store.prepared import among
from thoughtline.store.rows import AnyRow, chunks
from thoughtline.store.succession import predecessors, revive
from thoughtline.store.tables import (
    changes,
    derivations,
    edits,
    erased_origins,
    filed_topics,
    intent_events,
    links,
    pending_scrubs,
    phrase_vectors,
    plugin_records,
    sightings,
    thoughts,
    topics,
)
from thoughtline.text.times import now

_NORMALIZED = edits.c.after["normalized"].as_string()
_PATH = edits.c.after["path"].as_string()


class Erased(NamedTuple):
    """The project, key and topics of a thought that was just erased, for cleaning up after it."""

    project: str
    key: int
    stated_topics: set[str]
    automatic_topics: set[str]


Forget = Callable[[Connection, Erased], None]


def erase_rows(writer: Writer, id: str, forgetters: Sequence[Forget]) -> None:
    """Delete the rows. `Database.scrub` then clears their bytes from the files."""
    what, found = find_named(writer.connection, writer.change.project, id)
    if what == "thought":
        for key, each in _with_dependants(writer, found).items():
            project = present_name(writer.connection, found.project)
            erased = _remove(writer, project, key, each)
            for forget in forgetters:
                forget(writer.connection, erased)
    else:
        (erase_record if what == "record" else _erase_phrase)(writer, found.id)
    writer.connection.execute(insert(pending_scrubs).values(at=now()))


def erase_without_dependants(
    writer: Writer, ids: Mapping[int, str], forgetters: Sequence[Forget]
) -> None:
    """Erase thoughts of the writer's project, by key and id. What was drawn from them stays."""
    connection = writer.connection
    for key, id in ids.items():
        erased = _remove(writer, writer.change.project, key, id)
        for forget in forgetters:
            forget(connection, erased)
    connection.execute(delete(derivations).where(derivations.c.source_key.in_(ids)))
    connection.execute(insert(pending_scrubs).values(at=now()))


def _with_dependants(writer: Writer, thought: AnyRow) -> dict[int, str]:
    """The keys and ids of a thought, its copies in notes or undone, and what was derived from them.

    Also records the thought's origins as erased, so that it is not imported again.
    """
    connection = writer.connection
    own = edits.c.thought_key == thought.key, edits.c.table_name == thoughts.name
    states = [*connection.scalars(select(edits.c.after).where(*own, edits.c.after.is_not(None)))]
    if not any("content" in state for state in states):
        raise NotFound(f"Thought {thought.id} is already erased.")
    origins, fingerprints, documents = (
        {s[name] for s in states if s.get(name)} for name in ("origin", "fingerprint", "document")
    )
    for origin in [*map(words_of, origins), *(d for d in documents if d.startswith(SLOT))]:
        connection.execute(delete(erased_origins).where(erased_origins.c.origin == origin))
        connection.execute(insert(erased_origins).values(origin=origin, project=thought.project))

    # The same text may have been stored and undone before. The journal still holds that copy.
    removed = edits.c.before
    copies = select(edits.c.row_key, removed["id"].as_string()).where(
        edits.c.change_key.in_(select(changes.c.key).where(changes.c.action == "undo")),
        edits.c.table_name == thoughts.name,
        edits.c.after.is_(None),
        or_(
            removed["id"].as_string().in_([thought.id]),
            removed["origin"].as_string().in_(origins),
            removed["fingerprint"].as_string().in_(fingerprints),
            # Under a former name of the project, the same text had another fingerprint.
            edits.c.project.in_(names_of(connection, thought.project)[1:])
            & removed["content"].as_string().in_({s["content"] for s in states if "content" in s}),
        ),
        ~exists().where(thoughts.c.key == edits.c.row_key),
    )
    targets = {thought.key: thought.id} | dict(connection.execute(copies).all())
    if any(each.startswith(FILE) for each in documents):
        targets |= _same_item(connection, present_name(connection, thought.project), origins)
    return targets | ids_in_journal(connection, _derived_from(connection, {*targets}))


def _same_item(connection: Connection, project: str, origins: set[str]) -> dict[int, str]:
    """The thoughts of notes with these words under the same headings, like a repeated step."""
    items = {without_count(origin) for origin in origins}
    notes = select(thoughts.c.document).where(
        thoughts.c.origin.in_(items | origins), thoughts.c.document.startswith(FILE)
    )
    names = among(thoughts.c.document, values=connection.scalars(notes).all())
    rows = connection.execute(select(*thoughts.c["key", "id", "origin", "project"]).where(names))
    own = (row for row in rows if row.project == project)  # A copied project has the same origins.
    return {row.key: row.id for row in own if without_count(row.origin or "") in items}


def erased_among(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> set[str]:
    """Return the import origins of those `rows` whose text or source id was erased earlier."""
    digests = {row["origin"]: {words_of(row["origin"]), row.get("document") or ""} for row in rows}
    named = among(erased_origins.c.origin, values=[m for each in digests.values() for m in each])
    erased = set(connection.scalars(select(erased_origins.c.origin).where(named)))
    return {origin for origin, own in digests.items() if own & erased}


def erased_ids(connection: Connection) -> set[str]:
    """The ids of all thoughts, records and events that were ever erased."""
    query = select(edits.c.before["id"].as_string()).where(
        edits.c.change_key.in_(select(changes.c.key).where(changes.c.action == "erase")),
        edits.c.table_name.in_([thoughts.name, plugin_records.name, intent_events.name]),
        edits.c.after.is_(None),
    )
    return set(connection.scalars(query))


def _derived_from(connection: Connection, sources: set[int]) -> set[int]:
    """Delete the derivations that start at `sources`, transitively, and return their targets."""
    found: set[int] = set()
    while sources:
        taken = delete(derivations).where(derivations.c.source_key.in_(sources))
        sources = {*connection.scalars(taken.returning(derivations.c.thought_key))}
        found |= sources
    return found


def _remove(writer: Writer, project: str, key: int, thought_id: str) -> Erased:
    connection = writer.connection
    about_it = or_(edits.c.thought_key == key, edits.c.other_key == key)
    for reached in connection.scalars(select(edits.c.project).where(about_it).distinct()):
        writer.change.grant.require_changing(present_name(connection, reached))
    erase_about(writer, key)
    clear_reasons(connection, about_it)
    automatic = {*connection.scalars(select(filed_topics.c.path).filter_by(thought_key=key))}
    stated = _paths(connection, edits.c.thought_key == key)
    _remove_inherited_topics(writer, key, stated)
    connection.execute(delete(edits).where(about_it))
    connection.execute(delete(derivations).where(derivations.c.thought_key == key))

    writer.record(thoughts, project, key, {"id": thought_id}, None)
    for old in predecessors(connection, key):
        revive(writer, old)
    connection.execute(
        delete(links).where(or_(links.c.thought_key == key, links.c.other_key == key))
    )
    for table in (topics, sightings):
        connection.execute(delete(table).where(table.c.thought_key == key))
    connection.execute(delete(thoughts).where(thoughts.c.key == key))
    return Erased(project, key, stated, automatic)


def _paths(connection: Connection, *which: ColumnElement[bool]) -> set[str]:
    """Return every topic path that the journal edits matching `which` have set."""
    query = select(_PATH).where(*which, edits.c.table_name == topics.name, _PATH.is_not(None))
    return {*connection.scalars(query)}


def _remove_inherited_topics(writer: Writer, source: int, paths: set[str]) -> None:
    """Remove the topics that merges copied from `source` to other thoughts, transitively."""
    connection = writer.connection
    given = select(*edits.c["project", "thought_key", "row_key"]).where(
        edits.c.other_key == source, edits.c.table_name == topics.name, _PATH.in_(paths)
    )
    for project, survivor, key in connection.execute(given).all():
        own = (
            edits.c.thought_key == survivor,
            edits.c.table_name == topics.name,
            edits.c.row_key == key,
        )
        names = _paths(connection, *own)
        connection.execute(delete(edits).where(*own))
        connection.execute(delete(topics).filter_by(key=key))
        outdate(connection, [survivor], reworded=True)
        feed.publish(connection, project, feed.TOPICS, [survivor])
        writer.record(thoughts, project, survivor, {}, {})
        _remove_inherited_topics(writer, survivor, names)


def phrase_digest(normalized: str) -> str:
    """The key under which a phrase's vector is stored."""
    return hashlib.sha256(normalized.encode()).hexdigest()[:32]


def _erase_phrase(writer: Writer, event_id: str) -> None:
    """Erase an event's phrase with all of its events, also those left only in the journal."""
    connection, project = writer.connection, writer.change.project
    made = *edits_of(intent_events), is_name_of(edits.c.project, project), edits.c.before.is_(None)
    normalized = connection.scalar(select(_NORMALIZED).where(*made, EDITED_ID.in_([event_id])))
    if normalized is None:
        raise NotFound(f"The phrase of event {event_id} is already erased.")
    alike = select(edits.c.row_key, EDITED_ID).where(*made, _NORMALIZED.in_([normalized]))
    targets = dict(connection.execute(alike.order_by(edits.c.key)).all())
    for keys in chunks([*targets]):
        purge(connection, *edits_of(intent_events), edits.c.row_key.in_(keys))
        connection.execute(delete(intent_events).where(intent_events.c.key.in_(keys)))
    vector = {"project": project, "digest": phrase_digest(normalized)}
    connection.execute(delete(phrase_vectors).filter_by(**vector))
    for key, id in targets.items():
        writer.record(intent_events, project, key, {"id": id, "phrase": "", "capability": ""}, None)
