"""One-off and recurring family activities."""

import datetime as dt
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct
from msgspec.structs import replace

from thoughtline import InvalidInput, Memory, NotFound
from thoughtline.plugin import Rows
from thoughtline_lifestyle.calendar.family import Member
from thoughtline_lifestyle.calendar.patterns import is_pattern
from thoughtline_lifestyle.calendar.recurrence import Every, Timing, local_zone, zone_name
from thoughtline_lifestyle.calendar.timing import parse_timing
from thoughtline_lifestyle.days import WEEKDAYS, monday_of
from thoughtline_lifestyle.declaration import Day, Limit, Named, Week, plugin
from thoughtline_lifestyle.entry import READERS, parse_record, update_record
from thoughtline_lifestyle.patches import edited
from thoughtline_lifestyle.search import contains, find_one

Clock = Annotated[str, Meta(description="Such as 16:30.")]
Zone = Annotated[str, Meta(description="Such as Europe/Berlin.")]
DayOrRange = Annotated[str, Meta(description="Such as 2027-03-01, friday or 15-19 February.")]
Pattern = Annotated[
    str,
    Meta(description="daily, weekly, monthly, yearly, or such as 'first Thursday of the month'."),
]

_EVERYONE = "everyone", "everybody", "whole family", "the whole family"
_MAX_ZONE_SHIFT = dt.timedelta(2)


@plugin.table("activities", parent="member_id")
class Activity(Timing, frozen=True):
    title: str
    type: str | None = None
    member_id: str | None = None
    """The member whose activity it is. None if it is that of several, or of the whole family."""
    location: str | None = None
    notes: str | None = None
    member_ids: list[str] = []
    """The members, if there are several. Unlike `member_id`, none of them owns the record."""
    uid: str | None = None
    """The UID of the iCalendar event that it was imported from."""

    @property
    def participants(self) -> list[str]:
        """The ids of its members. Empty for an activity of the whole family."""
        return [self.member_id] if self.member_id else self.member_ids

    def concerns(self, member_id: str | None) -> bool:
        """True if it is that member's or the whole family's, or if no member is given."""
        return not (member_id and self.participants) or member_id in self.participants


READERS[Activity, "timezone"] = zone_name


class Activities(Struct):
    activities: list[Activity]
    total: int


class Occurrence(Struct):
    id: str
    title: str
    date: dt.date
    weekday: str
    start: dt.datetime | None
    end: dt.datetime | None
    type: str | None
    member: str | None
    """The names of its members, with commas between them."""
    location: str | None
    notes: str | None
    part: str | None = None
    """Such as "day 2 of 5". Only the first day has a start, and only the last an end."""


class WeekSchedule(Struct):
    week: dt.date
    activities: list[Occurrence]


@plugin.operation("adds", "POST /activities", toolset="calendar")
def add_activity(
    memory: Memory,
    title: str,
    date: DayOrRange | None = None,
    start_time: Clock | None = None,
    end_time: Clock | None = None,
    repeat: Pattern | None = None,
    every: Every = 1,
    weekdays: list[str] | None = None,
    until: Day | None = None,
    except_on: list[str] | None = None,
    timezone: Zone | None = None,
    member: Named | None = None,
    type: str | None = None,
    location: str | None = None,
    notes: str | None = None,
    end_date: Day | None = None,
    members: list[str] | None = None,
) -> Activity:
    """Record an activity on a date, a trip up to end_date, or one that repeats from the date.

    weekdays make it weekly. Without member or members, it is the whole family's.
    """
    days = {"date": date, "end_date": end_date, "until": until, "except_on": except_on}
    times = {"start_time": start_time, "end_time": end_time, "timezone": timezone or local_zone()}
    pattern = {"repeat": repeat, "every": every, "weekdays": weekdays}
    fields = parse_timing(days | times | pattern)
    fields |= {"title": title, "type": type, "location": location, "notes": notes}
    with plugin.change(memory, "add_activity") as rows:
        activity = parse_record(rows, Activity, fields | named_members(rows, member, members))
        if (not date or is_pattern(date)) and (activity.nth or activity.rule or activity.every > 1):
            # Count the weeks or months from the first such day, and not from today.
            activity = replace(replace(activity, every=1).from_first_day(), every=activity.every)
        return rows.add(_happening(activity))


def update_activity(rows: Rows, activity: Activity, changes: Mapping[str, Any]) -> Activity:
    if "rule" in changes:
        raise InvalidInput("rule cannot be changed directly. Give repeat.")
    fields = parse_timing(changes, activity)
    if names := sorted(fields.keys() & {"member", "member_id", "members", "member_ids"}):
        named = [fields.pop(name) for name in names]
        if isinstance(edit := named[0], dict):
            before = [each.id for each in rows.all(Member) if activity.concerns(each.id)]
            named[0] = edited(before, edit, "members", lambda who, _: _member_ids(rows, who))
        fields |= named_members(rows, *named)
    return _happening(update_record(rows, activity, fields))


def remove_member(rows: Rows, member: Member) -> list[str]:
    """Remove a member with their own records. A shared activity stays with the others."""
    known = {each.id for each in rows.all(Member)}
    for activity in rows.all(Activity):
        if member.id in activity.member_ids:
            others = [id for id in activity.member_ids if id != member.id and id in known]
            rows.update(replace(activity, **member_fields(others or [member.id])))
    return rows.remove(member)


def member_fields(ids: list[str]) -> dict[str, Any]:
    """The fields of an activity that has these members."""
    if len(ids := [*dict.fromkeys(ids)]) == 1:
        return {"member_id": ids[0], "member_ids": []}
    return {"member_id": None, "member_ids": ids}


def named_members(rows: Rows, *given: object) -> dict[str, Any]:
    return member_fields(_member_ids(rows, *given))


def _member_ids(rows: Rows, *given: object) -> list[str]:
    """The members for names, lists of names, and texts such as "Emma and Leo"."""
    texts = [each for one in given for each in (one if isinstance(one, list) else [one]) if each]
    if len(texts) == 1 and str(texts[0]).strip().lower() in _EVERYONE:
        return []
    ids = []
    for text in filter(str.strip, map(str, texts)):
        try:
            ids.append(find_one(rows, Member, text).id)
        except NotFound:
            names = filter(None, map(str.strip, re.split(r"[,&+]|\band\b", text)))
            ids += [find_one(rows, Member, name).id for name in [*names] or [text]]
    return ids


def _happening(activity: Activity) -> Activity:
    if next(activity.all_days(), None) is None:
        raise InvalidInput(f"That would never happen: {activity.when}. Is until too early?")
    return activity


@plugin.operation("reads", "GET /schedule", toolset="calendar")
def get_week_schedule(
    memory: Memory,
    week: Week | None = None,
    member: Named | None = None,
    timezone: Zone | None = None,
) -> WeekSchedule:
    """A week's activities, in order. A member's include those of the whole family."""
    monday = monday_of(week)
    zone = ZoneInfo(zone_name(timezone, "timezone")) if timezone else None
    with plugin.read(memory) as rows:
        names = {each.id: each.name for each in rows.all(Member)}
        whose = find_one(rows, Member, member).id if member else None
        activities = [each for each in rows.all(Activity) if each.concerns(whose)]
    found = [each for one in activities for each in _occurrences(one, monday, zone, names)]
    found.sort(key=lambda each: (each.date, bool(each.start), each.start or 0))
    return WeekSchedule(monday, found)


def _occurrences(
    activity: Activity, monday: dt.date, zone: ZoneInfo | None, names: dict[str, str]
) -> Iterator[Occurrence]:
    sunday = monday + dt.timedelta(6)
    earliest = monday - activity.extra_days - _MAX_ZONE_SHIFT
    members = ", ".join(names[id] for id in activity.participants if id in names)
    for begins in activity.days(earliest, sunday + _MAX_ZONE_SHIFT):
        start, end = (at.astimezone(zone) if at and zone else at for at in activity.span(begins))
        first = last = start.date() if start else begins
        if activity.end_date:
            last = end.date() if end else begins + activity.extra_days
        for day in (monday + dt.timedelta(n) for n in range(7)):
            if first <= day <= last:
                part = f"day {(day - first).days + 1} of {(last - first).days + 1}"
                yield Occurrence(
                    id=activity.id,
                    title=activity.title,
                    date=day,
                    weekday=WEEKDAYS[day.weekday()],
                    start=start if day == first else None,
                    end=end if day == last else None,
                    type=activity.type,
                    member=members or None,
                    location=activity.location,
                    notes=activity.notes,
                    part=part if first < last else None,
                )


@plugin.operation("reads", "GET /activities", toolset="calendar")
def search_activities(
    memory: Memory,
    query: str | None = None,
    type: str | None = None,
    member: Named | None = None,
    limit: Limit = 50,
) -> Activities:
    """Find activities by words of their title, by type or by member, latest first."""
    with plugin.read(memory) as rows:
        whose = find_one(rows, Member, member).id if member else None
        found = [
            each
            for each in rows.all(Activity)
            if contains(query, each.title, each.type, each.location, each.notes)
            and contains(type, each.type)
            and whose in (None, *each.participants)
        ]
    return Activities(sorted(found, key=lambda each: each.date, reverse=True)[:limit], len(found))
