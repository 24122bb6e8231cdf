"""Exports and imports the calendar as iCalendar (`.ics`, RFC 5545)."""

import uuid
from collections import Counter, defaultdict
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from thoughtline import InvalidInput, Memory
from thoughtline.plugin import Rows
from thoughtline_lifestyle.calendar.activities import Activity, Zone, member_fields, named_members
from thoughtline_lifestyle.calendar.dates import ImportantDate, birthdays
from thoughtline_lifestyle.calendar.family import Member
from thoughtline_lifestyle.calendar.recurrence import local_zone, zone_name
from thoughtline_lifestyle.declaration import Named, plugin
from thoughtline_lifestyle.search import find_one, folded

MAX_CHARACTERS = 4_000_000
ACTIVITIES_LISTED = 20

Ics = Annotated[
    str,
    Meta(
        description="An iCalendar file's text.",
        extra_json_schema={"contentMediaType": "text/calendar"},
    ),
]


class ExportedCalendar(Struct):
    ics: Ics
    events: int


class ImportedCalendar(Struct):
    added: int
    updated: int
    unchanged: int
    removed: int
    activities: list[str]
    """The first of those that were added or updated, each with when it happens."""
    skipped: list[str]
    """What was left out, and why."""
    change_id: str | None


@plugin.operation("reads", "GET /ics", toolset="calendar")
def export_calendar(memory: Memory, member: Named | None = None) -> ExportedCalendar:
    """Activities, birthdays and important dates as .ics. A member's include the whole family's."""
    from thoughtline_lifestyle.calendar.ics.writer import write_calendar

    with plugin.read(memory) as rows:
        whose = find_one(rows, Member, member).id if member else None
        members, dates = rows.all(Member), rows.all(ImportantDate)
        activities = [each for each in rows.all(Activity) if each.concerns(whose)]
    dates += birthdays(members, dates)
    dates = [each for each in dates if not whose or each.member_id in (whose, None)]
    names = {each.id: each.name for each in members}
    return ExportedCalendar(write_calendar(activities, dates, names), len(activities) + len(dates))


@plugin.operation("alters", "POST /ics", toolset="calendar")
def import_calendar(
    memory: Memory, ics: Ics, member: Named | None = None, timezone: Zone | None = None
) -> ImportedCalendar:
    """Add the events of an .ics file as activities, or update those that were imported before."""
    from thoughtline_lifestyle.calendar.ics.reader import read_calendar

    if len(ics) > MAX_CHARACTERS:
        raise InvalidInput(f"ics is too long: over {MAX_CHARACTERS:,} characters. Split it.")
    events, skipped = read_calendar(ics, zone_name(timezone or local_zone(), "timezone"))
    counts: Counter[str] = Counter()
    listed = []
    with plugin.change(memory, "import_calendar") as rows:
        members, chosen = rows.all(Member), named_members(rows, member) if member else None
        ids = {folded(each.name): each.id for each in members}
        own_dates = {each.id for each in (*members, *rows.all(ImportantDate))}
        stored: dict[str, list[Activity]] = defaultdict(list)
        for each in rows.all(Activity):
            stored[each.uid or each.id].append(each)
        for event in events:
            if event.uid in own_dates:  # This project exported it, and it is no activity here.
                counts["unchanged"] += 1
                continue
            known = [ids[name] for name in map(folded, event.members) if name in ids]
            whose = chosen or member_fields(known)
            fresh = [replace(each, **whose) for each in event.activities]
            for outcome, activity in _store(rows, fresh, stored[event.uid]):
                counts[outcome] += 1
                if outcome in ("added", "updated"):
                    listed.append(f"{activity.title}: {activity.when}")
        return ImportedCalendar(
            added=counts["added"],
            updated=counts["updated"],
            unchanged=counts["unchanged"],
            removed=counts["removed"],
            activities=listed[:ACTIVITIES_LISTED],
            skipped=skipped,
            change_id=rows.change_id if counts.keys() - {"unchanged"} else None,
        )


def _store(rows: Rows, fresh: list[Activity], stored: list[Activity]) -> list[tuple[str, Activity]]:
    """Replace one event's stored activities. They keep the members and type given to them here."""
    outcomes = []
    for index, new in enumerate(fresh):
        if stored:
            like = stored[min(index, len(stored) - 1)]
            whose = member_fields(new.participants or like.participants)
            new = replace(new, type=new.type or like.type, **whose)
        if index >= len(stored):
            outcomes.append(("added", rows.add(replace(new, id=str(uuid.uuid4())))))
            continue
        old = stored[index]
        new = replace(new, id=old.id, uid=old.uid)
        is_same = new == old.from_first_day() or rows.update(new) == old  # Secrets get masked.
        outcomes.append(("unchanged" if is_same else "updated", new))
    for gone in stored[len(fresh) :]:
        rows.remove(gone)
        outcomes.append(("removed", gone))
    return outcomes
