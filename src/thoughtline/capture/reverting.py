"""Undo and erase, with the work that follows their transactions."""

from thoughtline.errors import StoreError
from thoughtline.jobs.embedding import embed_new
from thoughtline.records import Change
from thoughtline.session import Session
from thoughtline.store import erase as erasing
from thoughtline.store import undo as undoing
from thoughtline.store.history import load_change


def undo(session: Session, change_id: str, reason: str | None) -> Change:
    with session.write("undo", reason) as writer:
        undoing.undo(writer, change_id)
        writer.flush()
        change = load_change(writer.connection, session.project, writer.change.id)
    embed_new(session, writer.reworded)
    return change


def erase(session: Session, thought_id: str) -> Change:
    with session.write("erase") as writer:
        erasing.erase(writer, thought_id)
        writer.flush()
        change = load_change(writer.connection, session.project, writer.change.id)
    try:
        session.database.scrub()
    except StoreError as error:
        raise StoreError(
            f"The thought is gone, but its bytes may still be in the store's files. {error}"
            " `maintain` finishes the erase."
        ) from error
    return change
