"""Undoes a change, and starts the follow-up work after its transaction."""

from itertools import product

from thoughtline.intents import feedback
from thoughtline.intents.rdf_export import sync_file
from thoughtline.jobs.vectors import follow_up
from thoughtline.records import Change
from thoughtline.session import Session
from thoughtline.store import moves
from thoughtline.store.history import load_change
from thoughtline.store.tables import capabilities, concepts, intent_events
from thoughtline.store.undo import undo_change
from thoughtline.taxonomy import editor

_OF_INTENTS = intent_events.name, capabilities.name


def undo(session: Session, change_id: str, reason: str | None) -> Change:
    session = session.using(None, None)  # The change may have renamed the project.
    with session.write("undo", reason) as writer:
        touched = undo_change(writer, change_id)
        writer.flush()
        if writer.exchanged:
            moves.finish(writer.connection, writer.exchanged)
            touched |= set(product([concepts.name, intent_events.name], writer.exchanged))
        for scope in {scope for table, scope in touched if table not in _OF_INTENTS}:
            editor.after_undo(session, writer.connection, scope)
        for scope in (of_intents := {scope for table, scope in touched if table in _OF_INTENTS}):
            feedback.after_undo(writer.connection, scope)
        change = load_change(writer.connection, session.project, writer.change.id)
    follow_up(session, writer.reworded)
    if of_intents:
        sync_file(session)
    return change
