"""Meetings, calls and messages, and the follow-ups that they open and settle."""

import datetime as dt
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from thoughtline import InvalidInput, Memory
from thoughtline.plugin import Record, Rows
from thoughtline_lifestyle.crm.contacts import Contact
from thoughtline_lifestyle.days import day_or_today, first_day, past_day, today
from thoughtline_lifestyle.declaration import Day, Days, Named, plugin
from thoughtline_lifestyle.entry import (
    READERS,
    REVISERS,
    parse_record,
)
from thoughtline_lifestyle.search import among, contains

Chosen = Annotated[str, Meta(description="A follow-up's id, words of its note, or all.")]


@plugin.table("interactions", parent="contact_id")
class Interaction(Record, frozen=True):
    contact_id: str
    summary: str
    date: dt.date
    type: str | None = None
    follow_up: dt.date | None = None
    follow_up_note: str | None = None
    followed_up: bool = False


READERS[Interaction, "date"] = past_day


class FollowUp(Struct):
    id: str
    """The ID of the interaction or contact that has the follow-up date."""
    contact: str
    contact_id: str
    due: dt.date
    days_overdue: int
    note: str | None


class FollowUps(Struct):
    follow_ups: list[FollowUp]
    start: dt.date
    end: dt.date


class LoggedInteraction(Interaction, frozen=True):
    settled: list[FollowUp] | None = None
    """The follow-ups that it settled, if it was asked to settle any."""


@plugin.operation("adds", "POST /interactions", toolset="crm")
def log_interaction(
    memory: Memory,
    contact: Named,
    summary: str,
    type: str | None = None,
    date: Day | None = None,
    follow_up: Day | None = None,
    follow_up_note: str | None = None,
    settles_follow_ups: bool = False,
    settles: list[Chosen] | None = None,
) -> LoggedInteraction:
    """Record a meeting, call or message.

    settles_follow_ups marks the contact's open follow-up as done; settles picks among several.
    """
    met = past_day(date, "date") if date and date.strip() else today()
    given = {"contact": contact, "summary": summary, "type": type, "date": met}
    then = {"follow_up": _follow_up(follow_up, met), "follow_up_note": follow_up_note}
    with plugin.change(memory, "log_interaction") as rows:
        interaction, settled = parse_record(rows, Interaction, given | then), None
        if settles_follow_ups or settles:
            settled = _settle(rows, rows.get(Contact, interaction.contact_id), settles or [])
        return LoggedInteraction(**asdict(rows.add(interaction)), settled=settled)


def _follow_up(given: object, met: dt.date | None) -> dt.date | None:
    return first_day(given, "follow_up", since=met) if str(given or "").strip() else None


def _settle(rows: Rows, contact: Contact, wanted: list[str]) -> list[FollowUp]:
    interactions = {each.id: each for each in rows.all(Interaction, parent=contact.id)}
    pending = _open_follow_ups([contact], [*interactions.values()], today())
    settled = _chosen(contact, pending, wanted)
    for each in settled:
        if each.id == contact.id:
            rows.update(replace(contact, follow_up=None))
        else:
            rows.update(replace(interactions[each.id], followed_up=True))
    return settled


def _chosen(contact: Contact, pending: list[FollowUp], wanted: list[str]) -> list[FollowUp]:
    """The follow-ups that `wanted` names. If it is empty, there may be only one to choose."""
    if among("all", wanted) or (not wanted and len(pending) < 2):
        return pending
    chosen = []
    for text in wanted or [""]:
        fitting = [each for each in pending if text[3:] and each.id.startswith(text)]
        fitting = fitting or [each for each in pending if contains(text, each.note)]
        if len(fitting) != 1:
            listed = "; ".join(
                f"{(each.note or 'no note')[:80]} (due {each.due}, id {each.id[:8]})"
                for each in fitting or pending
            )
            raise InvalidInput(
                f"Which follow-up does this settle? Open with {contact.name}: {listed or 'none'}."
                " Give settles: an id, words of a note, or all."
            )
        chosen += fitting
    return [each for each in pending if each in chosen]


def _open_follow_ups(
    contacts: list[Contact], interactions: list[Interaction], now: dt.date
) -> list[FollowUp]:
    """The follow-ups that are not settled, earliest first."""
    names = {each.id: each.name for each in contacts}
    wanted: list[tuple[dt.date | None, str, str, str | None]]
    wanted = [(each.follow_up, each.id, each.id, None) for each in contacts]
    wanted += [
        (each.follow_up, each.id, each.contact_id, each.follow_up_note or each.summary)
        for each in interactions
        if not each.followed_up
    ]
    found = [
        FollowUp(id, names[whose], whose, due, max(0, (now - due).days), note)
        for due, id, whose, note in wanted
        if due and whose in names
    ]
    return sorted(found, key=lambda each: each.due)


@plugin.operation("reads", "GET /follow-ups", toolset="crm")
def get_follow_ups_due(memory: Memory, days: Days = 7, start: Day | None = None) -> FollowUps:
    """The follow-ups that are overdue, or due within that many days from today or from start."""
    first = day_or_today(start, "start")
    last = first + dt.timedelta(days)
    with plugin.read(memory) as rows:
        pending = _open_follow_ups(rows.all(Contact), rows.all(Interaction), first)
    return FollowUps([each for each in pending if each.due <= last], first, last)


def _reopen(rows: Rows, interaction: Interaction, changes: dict[str, Any]) -> dict[str, Any]:
    """A new date reopens a follow-up that was settled."""
    due = _follow_up(changes.get("follow_up"), None)
    if due and due != interaction.follow_up:
        return {"followed_up": False, **changes, "follow_up": due}
    return changes


REVISERS[Interaction] = _reopen
