"""Retires stored turns that the user has since taken back, and the statements drawn from them."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, exists, select

from thoughtline.conversations.drawn import role_of
from thoughtline.conversations.earlier import set_aside
from thoughtline.recall.versions import is_users_own
from thoughtline.session import Session
from thoughtline.store import stages
from thoughtline.store.journal import OpenChange, Writer, writing
from thoughtline.store.prepared import among
from thoughtline.store.rows import AnyRow, load_rows
from thoughtline.store.succession import predecessors, revive
from thoughtline.store.tables import changes, edits, links, sightings, thoughts
from thoughtline.text.times import now
from thoughtline.transfer.formats.turns import USER
from thoughtline.transfer.intake import origin_of

REWIND = "rewind"
"""The action of the change."""


def retire_taken_back(session: Session, change: OpenChange, frames: Mapping[str, set[str]]) -> int:
    """Let turns expire, with the statements that rest on them. Returns the number of turns.

    `frames` is `Report.taken_back`. What a user has pinned, confirmed or corrected stays.
    """
    if not frames:
        return 0
    with writing(session.database, change, confined=True) as writer:
        if not (turns := _stored_turns(session, writer.connection, frames)):
            return 0
        for turn in turns:
            writer.update(thoughts, turn.project, turn, {"valid_until": now()})
        unfounded = []
        for row in _drawn_from(writer.connection, turns):
            if is_users_own(row) or _is_still_said(writer.connection, row):
                _forget_repeats(writer, row, {turn.at for turn in turns})
            else:
                unfounded.append(row.key)
        _retire_statements(writer, unfounded)
    return len(turns)


def _stored_turns(
    session: Session, connection: Connection, frames: Mapping[str, set[str]]
) -> list[AnyRow]:
    """A turn is retired at most once, so that a rewind that was undone stays undone.

    It is found by its frame alone, because an answer may have been stored before it was complete.
    """
    wanted = {
        (session.mask(thread), _frame_of(origin_of(name, "", session.mask(frame))))
        for thread, own in frames.items()
        for frame in own
        for name in session.names()
    }
    was_retired = exists().where(
        edits.c.thought_key == thoughts.c.key,
        changes.c.key == edits.c.change_key,
        changes.c.action == REWIND,
    )
    query = select(*thoughts.c["key", "thread", "origin"]).where(
        thoughts.c.project == session.project,
        among(thoughts.c.thread, values=[*{thread for thread, _ in wanted}]),
        thoughts.c.stage + "" == stages.OBSERVED,
        thoughts.c.valid_until > now(),
        ~was_retired,
    )
    found = connection.execute(query).all()
    keys = [row.key for row in found if (row.thread, _frame_of(row.origin or "")) in wanted]
    return [row for row in load_rows(connection, keys) if not is_users_own(row)]


def _frame_of(origin: str) -> str:
    return origin.partition(":")[2]


def _drawn_from(connection: Connection, turns: Sequence[AnyRow]) -> list[AnyRow]:
    query = select(links.c.thought_key).where(
        among(links.c.other_key, values=[turn.key for turn in turns]),
        links.c.relation == stages.DRAWN_FROM,
    )
    return [*load_rows(connection, sorted({*connection.scalars(query)}))]


def _is_still_said(connection: Connection, statement: AnyRow) -> bool:
    """True if a remaining turn bears it out. A proposal does not, once its acceptance is gone."""
    query = select(thoughts).join(links, links.c.other_key == thoughts.c.key)
    own = links.c.thought_key == statement.key, links.c.relation == stages.DRAWN_FROM
    turns = connection.execute(query.where(*own, thoughts.c.valid_until > now())).all()
    needs_user = stages.CONFIRMED_BY in statement.metadata
    return any(role_of(turn) == USER or not needs_user for turn in turns)


def _forget_repeats(writer: Writer, row: AnyRow, times: Collection[int]) -> None:
    """Remove the sightings at these times, by which it would outdate what was said in between."""
    seen = writer.connection.execute(select(sightings).filter_by(thought_key=row.key)).all()
    if gone := [each for each in seen if each.at in times]:
        writer.delete(sightings, row.project, gone)
        latest = max([row.at, *(each.at for each in seen if each.at not in times)])
        values = {"sightings": row.sightings - len(gone), "seen_at": latest}
        writer.update(thoughts, row.project, row, values)


def _retire_statements(writer: Writer, keys: Sequence[int]) -> None:
    """What they had replaced holds again, unless a remaining thought has replaced them in turn."""
    connection = writer.connection
    last = [row.key for row in load_rows(connection, keys) if row.superseded_by in (None, *keys)]
    for key in last:
        for old in predecessors(connection, key):
            revive(writer, old)
    set_aside(writer, keys)
    for row in load_rows(connection, keys):
        # With its origin, the same words could not be drawn from this conversation again.
        values = {"valid_until": min(row.valid_until, now()), "origin": None}
        writer.update(thoughts, row.project, row, values)
