"""Finds the date that a note gives itself, in a field of its header or in its file's name."""

import re
from datetime import date, datetime

from thoughtline.text.times import now, parse_time, to_datetime

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE = re.compile(
    r"(?<![\w/.-])(?:(?P<year>\d{4})[-/.](?P<month>\d\d?)(?:[-/.](?P<day>\d\d?)|(?![-/.]\w))"
    r"|(?P<dotted>\d\d?\.\d\d?\.\d{4})|\d\d?[-/]\d\d?[-/]\d{4}"
    rf"|(?:{_DAY}(?: of)?[ -])?{_MONTH},?[ -](?:{_DAY},? )?\d{{4}})(?!\d)",
    re.IGNORECASE,
)
_IN_NAME = re.compile(r"(?<![^\W_])((?:19|20)\d\d)([-_./ ]?)(\d\d)\2(\d\d)(?!\d)(?![^/]*/)")


def date_in(text: str) -> datetime | None:
    """The first date in a field's value, or None if it has none.

    Raises:
        InvalidInput: The date does not exist, or its day and month could be either way round.
    """
    if not (found := DATE.search(text)):
        return None
    written = found[0]
    if found["year"]:
        written = f"{found['year']}-{found['month']:0>2}-{found['day'] or 1:0>2}"
    elif found["dotted"]:
        written = "-".join(f"{part:0>2}" for part in reversed(written.split(".")))
    return to_datetime(parse_time(written, "The date"))


def date_in_name(path: str) -> datetime | None:
    """The date in a name such as `2024-03-01.md`, `20240301-queue.md` or `2024/03/01.md`.

    A date still to come says what the note is about, and not when it was written.
    """
    if not (found := _IN_NAME.search(path)):
        return None
    try:
        moment = parse_time(date(int(found[1]), int(found[3]), int(found[4])), "The date")
    except ValueError:
        return None
    return to_datetime(moment) if moment <= now() else None
