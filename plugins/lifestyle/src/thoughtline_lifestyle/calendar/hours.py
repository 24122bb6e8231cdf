"""Parses an activity's start and end together, since "4:30" takes its am or pm from the other."""

import re
from datetime import date, datetime, time, timedelta

from thoughtline import InvalidInput
from thoughtline_lifestyle.days import clock, question

_HALF_DAY = timedelta(hours=12)
_LONGEST_GUESS = timedelta(hours=11)
"""An end is moved to the afternoon only if the activity then lasts at most this long."""
_MORNING = time(7)
"""An earlier start needs am, pm or a leading zero."""
_NOON = time(12)
_TWELVE_HOUR = re.compile(r"(?:[1-9]|1[01])(?:[:.]\d\d)?")
_TO = re.compile(r" ?[-\u2013\u2014] ?| (?:to|until|till) ")


def hours(start: object, end: object, same_day: bool = True) -> tuple[time | None, time | None]:
    """Parse a start, which may be a range such as "2-4pm", and an end.

    Args:
        start: Text, a time, or None.
        end: Text, a time, or None.
        same_day: False if the end has a date of its own, so that neither time explains the other.
    """
    first, second = (str(each or "").strip().lower() for each in (start, end))
    if not second and len(sides := _TO.split(first.removeprefix("from "))) == 2:
        first, second = sides
    if not (first and second and same_day):
        return _alone(first, "start_time"), _alone(second, "end_time")
    starts, ends = _readings(first, "start_time"), _readings(second, "end_time")
    if len(starts) > 1 and len(ends) == 1:
        begin = min(starts, key=lambda each: length(each, ends[0]) or _HALF_DAY * 2)
        if _MORNING <= starts[0] < ends[0] and "p" not in second:  # A 24-hour clock.
            begin = starts[0]
    elif (begin := starts[0]) < _MORNING and len(starts) > 1:
        raise question("start_time", first, [f"{each:%H:%M}" for each in starts])
    finish = min(ends, key=lambda each: length(begin, each))
    if len(ends) > 1 and length(begin, finish) > _LONGEST_GUESS:
        raise question("end_time", second, [_with_day(begin, each) for each in ends])
    if _NOON <= finish < begin:
        raise InvalidInput(
            f"end_time {finish:%H:%M} is before start_time {begin:%H:%M}. Is one of them wrong, or"
            " does it end on the next day? Then give end_date."
        )
    return begin, finish


def length(start: time, end: time) -> timedelta:
    """How long it is from `start` to the next `end`."""
    return (datetime.combine(date.min, end) - datetime.combine(date.min, start)) % timedelta(1)


def after(start: time, duration: timedelta) -> time:
    return (datetime.combine(date.min, start) + duration).time()


def _readings(text: str, name: str) -> list[time]:
    """The time; or the morning's and the afternoon's, if the text fits both."""
    if not _TWELVE_HOUR.fullmatch(text):
        return [clock("12:00" if text == "12" else text, name)]
    morning = clock(f"{text}am", name)
    return [morning, after(morning, _HALF_DAY)]


def _alone(text: str, name: str) -> time | None:
    if not text:
        return None
    found = clock(text, name)
    if found < _MORNING and len(both := _readings(text, name)) > 1:
        raise question(name, text, [f"{each:%H:%M}" for each in both])
    return found


def _with_day(start: time, end: time) -> str:
    return f"{end:%H:%M}" + " on the next day" * (end < start)
