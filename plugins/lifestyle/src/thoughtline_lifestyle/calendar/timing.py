"""Turns what a caller says about an activity's days and hours into the fields of `Timing`.

These fields explain each other, so they are parsed together: "4:30" after "2pm" is 16:30, and
"until March" is the March after the start.
"""

import datetime as dt
from collections.abc import Mapping
from typing import Any

from thoughtline import InvalidInput
from thoughtline_lifestyle.calendar.hours import after, hours, length
from thoughtline_lifestyle.calendar.patterns import is_pattern, pattern
from thoughtline_lifestyle.calendar.periods import each_day, end_of, one_or_several, spoken_runs
from thoughtline_lifestyle.calendar.recurrence import Timing
from thoughtline_lifestyle.days import WEEKDAYS, has_time, last_day, question, today, weekday
from thoughtline_lifestyle.patches import edited

_NO_REPEAT: dict[str, Any] = {"every": 1, "weekdays": [], "nth": [], "rule": None}
_FEWEST_DAYS_APART = {"daily": 1, "weekly": 7, "monthly": 28, "yearly": 365}
_ONCE = {"once", "never", "none", "no"}


def parse_timing(given: Mapping[str, Any], old: Timing | None = None) -> dict[str, Any]:
    """The given fields with days and times parsed, plus the fields that change with them.

    Args:
        given: A new activity's fields, or the changes to `old`. None empties a field.
        old: The activity that is being changed.
    """
    fields = {name: None if value in ("", []) else value for name, value in given.items()}
    if "when" in fields:
        raise InvalidInput("when only describes the other fields. Change date, start_time or so.")
    if has_time(str(fields.get("date"))) and not fields.get("start_time"):
        raise InvalidInput("date takes the day alone. Give the time as start_time.")
    if has_time(str(fields.get("end_date"))) and not fields.get("end_time"):
        raise InvalidInput("end_date takes the day alone. Give the time as end_time.")
    fields |= _recurrence(fields, old)
    if not old and fields.get("repeat") and not fields.get("date"):
        fields["date"] = today()
    fields |= _dates(fields, old)
    fields |= _run_as_until(fields, old)
    fields |= _hours(fields, old)
    if start := fields.get("date") or (old and old.date):
        if fields.get("until"):
            fields["until"] = last_day(fields["until"], "until", start)
        fields |= _exceptions(fields, old, start)
    return fields


def _recurrence(fields: Mapping[str, Any], old: Timing | None) -> dict[str, Any]:
    found: dict[str, Any] = {}
    repeat = fields.get("repeat")
    if "repeat" in fields and (not repeat or str(repeat).lower() in _ONCE):
        found, repeat = {"repeat": None}, None
        if old:
            emptied: dict[str, Any] = _NO_REPEAT | {"until": None, "except_on": []}
            return found | {name: v for name, v in emptied.items() if name not in fields}
    said = {"repeat": repeat, "weekdays": fields.get("weekdays")}
    if old and isinstance(edit := said["weekdays"], dict):
        before = old.weekdays or [WEEKDAYS[old.date.weekday()]]
        said["weekdays"] = edited(before, edit, "weekdays", _weekdays)
        if not said["weekdays"]:
            raise InvalidInput("That leaves no weekday. Give until, or remove the activity.")
    if is_pattern(fields.get("date")):
        said["date"], found["date"] = fields["date"], old and old.date
    stated = {"every": fields["every"]} if fields.get("every") not in (None, 1) else {}
    for name, text in said.items():
        for field, value in (pattern(text, name) if text else {}).items():
            if stated.setdefault(field, value) != value:
                raise question(field, str(text), [stated[field], value])
    if stated.get("weekdays") and not stated.get("repeat"):
        is_nth = fields.get("nth") or (old and old.nth and not repeat and "nth" not in fields)
        stated["repeat"] = "monthly" if is_nth else "weekly"
    if old and "repeat" in stated:
        if repeat or stated["repeat"] != old.repeat:
            # A new pattern replaces the old one, but "every 2 weeks" keeps a weekly one's days.
            kept = {"weekdays"} if stated["repeat"] == old.repeat == "weekly" else set()
            found |= {n: v for n, v in _NO_REPEAT.items() if n not in {*fields, *kept}}
        found["rule"] = None
    return found | stated


def _weekdays(given: object, name: str) -> list[str]:
    return [*pattern(given, name).get("weekdays", ())] if given else []


def _dates(fields: Mapping[str, Any], old: Timing | None) -> dict[str, Any]:
    found: dict[str, Any] = {}
    start = old.date if old else None
    if fields.get("date"):
        start, last = one_or_several(fields["date"], "date")
        found["date"] = start
        kept = fields.get("weekdays", old and old.weekdays)
        if old and kept and weekday(str(fields["date"])) not in (None, *map(weekday, kept)):
            raise InvalidInput(
                f"It repeats on {', '.join(kept)}. Should it move to that weekday? Then change"
                f" weekdays. Or should it start on {start}? Then give that date."
            )
        if last and fields.get("end_date"):
            raise InvalidInput("date is a range, and end_date is given too. Leave one out.")
        if last:
            found["end_date"] = last
        elif old and old.end_date and "end_date" not in fields:
            found["end_date"] = start + (old.end_date - old.date)
    if start and fields.get("end_date"):
        found["end_date"] = end_of(start, fields["end_date"], "end_date")
    if found.get("end_date") == start and start:
        found["end_date"] = None
    return found


def _run_as_until(fields: Mapping[str, Any], old: Timing | None) -> dict[str, Any]:
    """A run of days in which the activity repeats is its season, and not one long occurrence."""
    names = "date", "end_date", "repeat", "every", "weekdays", "until"
    first, last, repeat, every, weekdays, until = (
        fields.get(name, getattr(old, name, None)) for name in names
    )
    if not (first and last and repeat and fields.keys() & {*names}):
        return {}
    apart = _FEWEST_DAYS_APART[repeat] * (every if isinstance(every, int) else 1)
    if len(weekdays or ()) < 2 and (last - first).days < apart:
        return {}
    if until:
        raise InvalidInput(f"It repeats before its end on {last}. Give that or until, not both.")
    return {"end_date": None, "until": last}


def _hours(fields: Mapping[str, Any], old: Timing | None) -> dict[str, Any]:
    if not fields.keys() & {"start_time", "end_time"}:
        return {}
    same_day = not fields.get("end_date", old and old.end_date)
    start, end = hours(
        fields.get("start_time", old and old.start_time), fields.get("end_time"), same_day
    )
    if old and start and old.start_time and old.end_time and not end and "end_time" not in fields:
        end = old.end_time
        if same_day and old.start_time <= end <= start != old.start_time:
            end = after(start, length(old.start_time, end))  # Moved past its end: keep its length.
    return {"start_time": start, "end_time": end}


def _exceptions(fields: Mapping[str, Any], old: Timing | None, start: dt.date) -> dict[str, Any]:
    """Days join those that are skipped already. `{"remove": days}` takes days out."""
    if not (given := fields.get("except_on")):
        return {}
    if not fields.get("repeat", old and old.repeat):
        raise InvalidInput("except_on goes with repeat. This activity happens once.")
    edit = given if isinstance(given, dict) else {"add": given}
    if edit.keys() - {"add", "remove"}:
        raise InvalidInput('except_on takes days, or {"add": days, "remove": days}.')
    added, removed = (
        {*each_day(edit.get(key) or [], "except_on", start)} for key in ("add", "remove")
    )
    skipped = {*old.except_on} if old else set()
    if removed and not removed & skipped:
        raise InvalidInput(f"{spoken_runs(removed)} is not skipped, so it cannot be removed.")
    if edit is not given and added < skipped:
        raise InvalidInput(
            f"That is skipped already. Should {spoken_runs(skipped - added)} take place again?"
            ' Then give except_on as {"remove": days}.'
        )
    return {"except_on": sorted((skipped | added) - removed)}
