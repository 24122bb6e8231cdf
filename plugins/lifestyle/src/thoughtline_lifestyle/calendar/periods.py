"""Parses runs of days, such as "15-19 February", "28 Dec to 3 Jan" or "August"."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from itertools import count

from dateutil.relativedelta import relativedelta

from thoughtline import InvalidInput
from thoughtline_lifestyle.days import (
    day,
    extent,
    normalised,
    ordinal,
    question,
    spoken,
    today,
    weekday,
    written,
)

MAX_DAYS = 366

_SATURDAY = 5
_TO = re.compile(r" (?:to|until|till|through|thru|-) | ?(?:[\u2013\u2014]|\.\.) ?|(?<=-\d\d)/")
_DAY_ALONE = re.compile(r"(?:[a-z]+\.? )?\d\d?(?:st|nd|rd|th|\.)?")
_NUMBER = re.compile(r"\b\d\d?(?:st|nd|rd|th|\.)?(?!\d)")


def ends(given: object) -> tuple[str, str] | None:
    """The two ends of a range, each with the month that they share. None if it is no range."""
    text = normalised(given).removeprefix("from ")
    if parts := re.fullmatch(r"(?:(this|next|last) )?weekend", text):
        if parts[1] == "next" and today().weekday() < _SATURDAY:
            coming = today() + relativedelta(weekday=_SATURDAY)
            raise question("date", text, [f"that from {coming + timedelta(n)}" for n in (0, 7)])
        return f"saturday {parts[1] or 'this'} week", "sunday"
    sides = _TO.split(text)
    if len(sides) == 1 and not re.fullmatch(r"\d+-\w+", text):
        sides = text.split("-")
    if len(sides) != 2:
        return None
    start, end = (side.strip() for side in sides)
    if _lacks_month(start) and (number := _NUMBER.search(end)):
        start += end[number.end() :]
    elif (parts := re.fullmatch(r"(\d\d?[a-z]{0,2})( \d{4})?", end)) and _NUMBER.search(start):
        month = [word for word in start.split() if word[0].isalpha() and weekday(word) is None]
        end = f"{parts[1]} {' '.join(month)}{parts[2] or ''}"
    return start, end


def period(given: object, name: str, since: date | None = None) -> tuple[date, date]:
    """The first and last day of a range, a month or a single day."""
    if not (sides := ends(given)):
        return extent(given, name, since=since)
    start, end = sides
    opening, closing = written(_bare(start), name), written(_bare(end), name)
    if opening and closing and closing.year and not opening.year:
        start += f" {closing.year - (opening.month > closing.month)}"
    first = extent(start, name, since=since)[0]
    last = end_of(first, end, name)
    if not 0 <= (last - first).days < MAX_DAYS:
        raise InvalidInput(
            f"{name} is read as {first} to {last}. Give the earlier day first, and at most"
            f" {MAX_DAYS} days."
        )
    return first, last


def end_of(first: date, given: object, name: str) -> date:
    """Parse the last day of a run. A weekday, or a date without a year, follows `first`."""
    text = normalised(given)
    if (number := weekday(text)) is not None:
        return first + relativedelta(weekday=number)
    if (number := ordinal(text)) is not None:
        return next(each for n in count() if (each := first + timedelta(n)).day == number)
    if (parts := written(_bare(text), name)) and not parts.year and parts.month >= first.month:
        with suppress(InvalidInput):
            return extent(f"{text} {first.year}", name)[1]
    return extent(given, name, since=first)[1]


def each_day(given: object, name: str, since: date | None = None) -> list[date]:
    """Every day of a day, a range, a month, or a list of those."""
    found: set[date] = set()
    for each in given if isinstance(given, list) else [given]:
        for part in _listed(str(each)):
            first, last = period(part, name, since)
            found |= {first + timedelta(n) for n in range((last - first).days + 1)}
    return sorted(found)


def one_or_several(given: object, name: str) -> tuple[date, date | None]:
    """A day with None, or the first and last day of a range."""
    return period(given, name) if ends(given) else (day(given, name), None)


def spoken_runs(days: Iterable[date]) -> str:
    """Days for a reply, with consecutive ones as a range."""
    runs: list[list[date]] = []
    for each in sorted(set(days)):
        if runs and each - runs[-1][-1] == timedelta(1):
            runs[-1][1:] = [each]
        else:
            runs.append([each])
    return ", ".join(" to ".join(map(spoken, run)) for run in runs)


def _listed(text: str) -> list[str]:
    """Split a list of dates, but not "Monday, 1 March" or "March 1, 2027"."""
    parts: list[str] = []
    for part in filter(None, map(str.strip, re.split(r"[,;&]|\band\b", text))):
        is_year = re.match(r"\d{4}(?![-/.]?\d)", part)
        is_dated = parts and weekday(parts[-1].split()[-1]) is not None and re.search(r"\d", part)
        if parts and (is_year or is_dated):
            parts[-1] += f" {part}"
        else:
            parts.append(part)
    if parts and (number := _NUMBER.search(parts[-1])):  # "15 and 22 February"
        month = parts[-1][number.end() :]
        parts[:-1] = [each + month * _lacks_month(each.lower()) for each in parts[:-1]]
    return parts


def _lacks_month(text: str) -> bool:
    return bool(_DAY_ALONE.fullmatch(text)) and not written(text, "date")


def _bare(text: str) -> str:
    return " ".join(word for word in text.split() if weekday(word) is None)
