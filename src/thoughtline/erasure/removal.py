"""Carries out an erase, then clears the store's files and the search index once for all of it."""

from dataclasses import fields

from thoughtline.erasure.plan import plan
from thoughtline.erasure.selection import Selection
from thoughtline.errors import Conflict, IndexUnavailable, InvalidInput, NotFound, StoreError
from thoughtline.intents.rdf_export import sync_file
from thoughtline.jobs.vectors import leave_to_a_worker
from thoughtline.records import Erasure
from thoughtline.session import Session
from thoughtline.store.erase import erase_other, erase_thoughts
from thoughtline.store.history import load_change
from thoughtline.store.journal import writing
from thoughtline.store.rows import chunks

BATCH = 200
"""How many thoughts one transaction erases. Other writers get their turn between two."""
SYNC_STEPS, THOUGHTS_PER_STEP = 8, 100

NOTHING = "Nothing matches, so nothing was erased."


def erase(session: Session, wanted: Selection, related: bool, expect: str | None) -> Erasure:
    planned = plan(session, wanted, related)
    preview = planned.preview
    if not preview.erased:
        raise NotFound(f"{NOTHING} {preview.notice or ''}".strip())
    if expect is None and not wanted.ids:
        raise InvalidInput(
            f"That would erase {preview.erased_count:,} for good. Preview the erase first, and pass"
            " the preview's digest as expect."
        )
    if expect not in (None, preview.digest):
        raise Conflict(
            "Nothing was erased, because the erase would not take what the preview showed."
            " Look at a new preview."
        )
    change = session.change("erase")
    if planned.others:
        with writing(session.database, change) as writer:
            for id, what in planned.others.items():
                erase_other(writer, what, id)
    for batch in chunks(planned.thoughts, BATCH):
        with writing(session.database, change) as writer:
            erase_thoughts(writer, dict(batch), session.forgetters)
    stale = sync_file(session) if "event" in planned.others.values() else None
    _clear_remains(session, preview.erased_count)
    if stale:
        raise StoreError(f"The phrase is gone from the store, but {stale}")
    if change.key is None:
        raise NotFound("It is already erased: someone else did that meanwhile.")
    with session.database.read() as connection:
        entry = load_change(connection, session.project, change.id)
    return Erasure(
        **{field.name: getattr(entry, field.name) for field in fields(entry)},
        erased=[each.id for each in preview.erased],
        related=preview.related,
        revived=preview.revived,
    )


def _clear_remains(session: Session, count: int) -> None:
    try:
        session.database.scrub()
        session.index.sync(steps=SYNC_STEPS + count // THOUGHTS_PER_STEP)
    except IndexUnavailable:
        leave_to_a_worker(session, "index")
    except StoreError as error:
        raise StoreError(
            f"It is gone, but its bytes may still be in the store's files. {error}"
            " `maintain` finishes the erase."
        ) from error
