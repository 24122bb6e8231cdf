"""Writes activities and important dates as iCalendar events."""

import datetime as dt
import re
from collections.abc import Mapping
from zoneinfo import ZoneInfo

from icalendar import Calendar, Event, vRecur

from thoughtline_lifestyle.calendar.activities import Activity
from thoughtline_lifestyle.calendar.anniversaries import first_occasion
from thoughtline_lifestyle.calendar.dates import ImportantDate
from thoughtline_lifestyle.days import today

MEMBER = "X-THOUGHTLINE-MEMBER"

_ZONE_RULES_AHEAD = dt.timedelta(20 * 365)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


def write_calendar(
    activities: list[Activity], dates: list[ImportantDate], names: Mapping[str, str]
) -> str:
    """The text of an .ics file. `names` holds the members' names by id."""
    calendar = Calendar()
    calendar.add("prodid", "-//Thoughtline//Lifestyle//EN")
    calendar.add("version", "2.0")
    for each in (*activities, *map(_as_activity, dates)):
        calendar.add_component(_event(each, names))
    if starts := [each.date for each in activities if each.start_time]:
        first, last = min(starts) - dt.timedelta(366), max(*starts, today()) + _ZONE_RULES_AHEAD
        calendar.add_missing_timezones(first_date=first, last_date=last)
    return str(calendar.to_ical(), "utf-8")


def _as_activity(given: ImportantDate) -> Activity:
    return Activity(
        given.title,
        id=given.id,
        date=first_occasion(given.date),
        repeat="yearly" if given.yearly else None,
        timezone="UTC",
        member_id=given.member_id,
        notes=given.notes,
    )


def _event(activity: Activity, names: Mapping[str, str]) -> Event:
    def at(day: dt.date, time: dt.time | None = activity.start_time) -> dt.date:
        return dt.datetime.combine(day, time, ZoneInfo(activity.timezone)) if time else day

    event = Event()
    event.add("uid", activity.id)
    event.add("dtstamp", dt.datetime.now(dt.UTC))
    # iCalendar counts DTSTART as an occurrence, even on a day that the rule does not select.
    first = activity.from_first_day().date
    event.add("dtstart", at(first))
    start, end, last = activity.start_time, activity.end_time, first + activity.extra_days
    if not start:
        event.add("dtend", last + dt.timedelta(1))
    elif activity.end_date:
        event.add("dtend", at(last, end) if end else at(last + dt.timedelta(1), dt.time()))
    elif end and end != start:
        event.add("dtend", at(first + dt.timedelta(end < start), end))
    if activity.repeat:
        rule = vRecur.from_ical(activity.rrule)
        if activity.until:
            until = at(activity.until)
            rule["UNTIL"] = [until.astimezone(dt.UTC) if isinstance(until, dt.datetime) else until]
        event.add("rrule", rule)
        for day in activity.except_on:
            event.add("exdate", at(day))
    texts = [
        ("summary", activity.title),
        ("location", activity.location),
        ("description", activity.notes),
        *((MEMBER, names.get(id)) for id in activity.participants),
    ]
    for name, text in texts:
        if text:
            event.add(name, _CONTROLS.sub("", text))
    if activity.type:
        event.add("categories", [_CONTROLS.sub("", activity.type)])
    return event
