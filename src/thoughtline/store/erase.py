"""Removes a thought, a record or a phrase for good, from the tables and from the journal."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, insert, or_, select

from thoughtline.errors import NotFound
from thoughtline.records import EraseReason
from thoughtline.store import feed
from thoughtline.store.dependants import Past, past_of, with_dependants
from thoughtline.store.filings import outdate
from thoughtline.store.former_names import is_name_of, present_name
from thoughtline.store.history import (
    EDITED_ID,
    clear_reasons,
    edits_of,
    purge,
)
from thoughtline.store.journal import Writer
from thoughtline.store.origins import FORMER, SLOT, words_of
from thoughtline.store.plugin_records import erase_about, erase_record
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import chunks
from thoughtline.store.stages import OBSERVED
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
_TEXT = "text:"
_TOMBSTONE = Prepared(insert(erased_origins), ["origin", "project"], or_skip=True)


class Erased(NamedTuple):
    """The project, key and topics of a thought that was just erased, for cleaning up after it."""

    project: str
    key: int
    stated_topics: set[str]
    automatic_topics: set[str]


Forget = Callable[[Connection, Erased], None]


def erase_thoughts(
    writer: Writer, given: Mapping[int, EraseReason], forgetters: Sequence[Forget]
) -> None:
    """Delete thoughts and their dependants. `Database.scrub` then clears their bytes."""
    connection = writer.connection
    doomed = with_dependants(connection, given)
    connection.execute(delete(derivations).where(among(derivations.c.source_key, values=[*doomed])))
    for key, reason in doomed.items():
        if past := past_of(connection, key):
            if reason != "drawn":
                _leave_tombstones(connection, past)
            erased = _remove(writer, past.project, key, past.values("id")[0])
            writer.flush()  # If it has revived a thought that goes next, that edit must go too.
            for forget in forgetters:
                forget(connection, erased)
    connection.execute(insert(pending_scrubs).values(at=now()))


def erase_other(writer: Writer, what: str, id: str) -> None:
    """Delete a plugin's `record`, or the phrase of an intent's `event`."""
    (erase_record if what == "record" else _erase_phrase)(writer, id)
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


def _leave_tombstones(connection: Connection, past: Past) -> None:
    """Record digests by which an import recognises the erased thought. See `erased_among`."""
    origins = past.values("origin")
    if OBSERVED not in past.values("stage"):
        origins = [_TEXT + words_of(origin) for origin in origins]
    slots = (document for document in past.values("document") if document.startswith(SLOT))
    _TOMBSTONE.run(connection, [{"origin": o, "project": past.project} for o in {*origins, *slots}])


def erased_among(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> set[str]:
    """Return the import origins of those `rows` that were erased earlier.

    A turn is recognised by its place in its conversation, because anyone may say the same words
    again. Anything else is recognised by its text, wherever that stands, or by its source's id.
    """
    digests = {}
    for row in rows:
        origin, words = row["origin"], words_of(row["origin"])
        own = origin if row.get("stage") == OBSERVED else _TEXT + words
        # Release 0.1.0 recorded the bare digest of the words, for turns too.
        digests[origin] = {own, words, row.get("document") or ""}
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
        if (old.document or "").startswith(FORMER):  # Its note no longer says it.
            ended = min(old.valid_until, old.superseded_at)
            writer.update(thoughts, old.project, old, {"valid_until": ended})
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
