"""Parses informal days and times, such as "friday", "5 March", "2 weeks" or "4:30pm".

Every word of the input must be understood. General date parsers skip or reinterpret what they do
not expect, so that "15-19 February" becomes a day in 2019.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Literal, NamedTuple, get_args

from dateutil.relativedelta import relativedelta
from dateutil.rrule import DAILY, rrule

from thoughtline import InvalidInput
from thoughtline.plugin import parse_day

YEARS = range(1800, 2201)
Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
NUMBERS = {"a": 1, "an": 1} | {
    word: number
    for number, word in enumerate(
        re.split(" ", "one two three four five six seven eight nine ten eleven twelve"), 1
    )
}
MAX_TEXT = 100

_RECENT = timedelta(31)
"""A date without a year that passed at most this long ago is that one, and not next year's."""
_DOUBTFUL = timedelta(122)
"""One that passed longer ago, up to this, may be either."""
_NEAR = timedelta(7)
"""One that misses the allowed side of a day by this little may be a slip, and not a year away."""
_SHORT_YEARS_AHEAD = 20
_LEAP_YEARS_APART = 8

_CLOCK = re.compile(r"(\d\d?)(?:[:.h](\d\d)(?::00)?)? ?(?:([ap])\.?m\.?)?")
_TIME = re.compile(
    r"(?:\bat )?(?:(?<![-+:\d])\d\d?(?::\d\d){1,2}(?: ?[ap]\.?m\b\.?)?"
    r"|\b\d\d?(?:\.\d\d)? ?[ap]\.?m\b\.?|\bnoon\b|(?<=\bat )\d\d?$)"
    r"(?: ?(?:z|utc|gmt|(?!oct|sat)[a-z]{2}t|[a-z]{2}[ds]t|[-+]\d\d:?\d\d)$)?",
    re.IGNORECASE,
)
_NEARBY = {"day before yesterday": -2, "yesterday": -1, "tomorrow": 1, "day after tomorrow": 2}
_NEARBY |= dict.fromkeys(("today", "tonight", "now"), 0)
_WHICH = {"last": -1, "this": 0, "next": 1}
_UNITS = {
    **dict.fromkeys(("d", "day"), relativedelta(days=1)),
    **dict.fromkeys(("w", "wk", "week"), relativedelta(weeks=1)),
    **dict.fromkeys(("mo", "month"), relativedelta(months=1)),
    **dict.fromkeys(("y", "yr", "year"), relativedelta(years=1)),
    "fortnight": relativedelta(weeks=2),
    "decade": relativedelta(years=10),
}
_LENGTH = re.compile(rf"(?:(\d{{1,4}}) ?|({'|'.join(NUMBERS)}) )({'|'.join(_UNITS)})s?\b")
_OFFSET = re.compile(
    rf"(?P<ahead>in |after |\+)?(?P<lengths>(?:{_LENGTH.pattern}(?: and)? ?)+)"
    r"(?:(?P<ago>ago)|(?P<later>later|time)|(?:from|after) (?P<origin>.+))?"
)
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"'?(?P<year>\d{4}|\d\d)"
_WRITTEN = [
    re.compile(form)
    for form in (
        r"(?P<year>\d{4})[-/. ](?P<month>\d\d?|[a-z]{3,9})[-/. ](?P<day>\d\d?)",
        r"--(?P<month>\d\d)-(?P<day>\d\d)",
        rf"{_DAY}(?: of |[-/ ])?{_MONTH}(?:[-/ ]?{_YEAR})?",
        rf"{_MONTH} ?{_DAY}(?: {_YEAR})?",
        rf"{_MONTH}(?: (?P<year>\d{{4}}))?",
        r"(?P<year>\d{4})[-/](?P<month>\d\d)",
        r"(?P<month>\d\d?)/(?P<year>\d{4})",
    )
]
_NUMERIC = re.compile(rf"(\d\d?)([-/]|\. ?| (?=\d\d? \d{{4}}))(\d\d?)(?:\2{_YEAR}|\.)?")


class Written(NamedTuple):
    """A calendar date, of which the text may leave out the year or the day."""

    year: int | None
    month: int
    day: int | None


def today() -> date:
    return datetime.now().astimezone().date()


def spoken(when: date) -> str:
    """A date for a reply. Its weekday makes a misunderstanding easy to see."""
    weekday, month = WEEKDAYS[when.weekday()], MONTHS[when.month - 1]
    return f"{weekday.title()} {when.day} {month.title()} {when.year}"


def question(name: str, text: str, choices: Iterable[object]) -> InvalidInput:
    """The error for input that has several readings."""
    return InvalidInput(f"{name} {text[:80]!r} may be {' or '.join(map(str, choices))}. Which one?")


def day(given: object, name: str, way: int = 1, since: date | None = None) -> date:
    """Parse one day.

    Args:
        given: A date, or text.
        name: What to call the value in an error message.
        way: Where to look for a day that the text leaves open: 1 ahead, -1 back, 0 the nearest.
        since: A day that the result is expected not to precede. It settles a missing year.

    Raises:
        InvalidInput: The text is not a day, or it has several readings.
    """
    first, last = extent(given, name, way, since)
    if first != last:
        raise InvalidInput(f"{name} {str(given)!r} is {first} to {last}. Which day of those?")
    return first


def first_day(given: object, name: str, way: int = 1, since: date | None = None) -> date:
    """Parse a day like `day`, and take a month for its first day."""
    return extent(given, name, way, since)[0]


def last_day(given: object, name: str, since: date | None = None) -> date:
    """Parse a day like `day`, and take a week, a month or a year for its last day."""
    text = normalised(given)
    if parts := re.fullmatch(r"(?:(last|this|next) )?(week|month|year)", text):
        inside = today() + _UNITS[parts[2]] * _WHICH[parts[1] or "this"]
        if parts[2] == "week":
            return inside + relativedelta(weekday=6)
        return inside + relativedelta(month=12 if parts[2] == "year" else None, day=31)
    return extent(f"december {text}" if re.fullmatch(r"\d{4}", text) else given, name, 1, since)[1]


def past_day(given: object, name: str) -> date:
    return first_day(given, name, -1)


def day_or_today(given: str | None, name: str) -> date:
    """The day at which a listing starts, which may as well lie back as ahead."""
    return first_day(given, name, 0) if given else today()


def monday_of(week: str | None) -> date:
    inside = day_or_today(week and re.sub(r"(?i)^(?:the )?week of ", "", week), "week")
    return inside - timedelta(inside.weekday())


def extent(given: object, name: str, way: int = 1, since: date | None = None) -> tuple[date, date]:
    """The first and the last day that the text names. They differ if it names a month."""
    text = normalised(given)
    found = None
    if len(text) <= MAX_TEXT:
        one = _iso_date(str(given).strip()) or _relative(text, name, way, since)
        found = (one, one) if one else _absolute(text, name, way, since)
    if not found:
        raise InvalidInput(
            f"{name} cannot be {str(given)[:80]!r}: that is not one date."
            " Write it like 2027-03-01, 5 March, friday or 'in 2 weeks'."
        )
    if found[0].year not in YEARS:
        raise InvalidInput(
            f"{name} cannot be {found[0]}. Give a year from {YEARS[0]} to {YEARS[-1]}."
        )
    return found


def normalised(given: object) -> str:
    """Lower-case text without a time of day, commas, articles or a leading "on"."""
    text = _TIME.sub(" ", str(given)[: 2 * MAX_TEXT].lower())
    text = re.sub(r"^\s*this (?=morning|afternoon|evening)", "today ", text)
    filler = r",|\b(?:in the )?(?:morning|afternoon|evening)\b|\bthe\b|^\s*(?:on|by)\b|\.\s*$"
    return " ".join(re.sub(filler, " ", text).split())


def weekday(text: str) -> int | None:
    """The weekday's number (Monday is 0), from at least its first three letters or its plural."""
    start = text.strip().lower().rstrip(".")
    return _position(start.removesuffix("s") if start[3:] else start, WEEKDAYS)


def ordinal(text: str) -> int | None:
    """The day of a month that a word such as "15th" names."""
    parts = re.fullmatch(r"([1-9]|[12]\d|3[01])(?:st|nd|rd|th)", text)
    return int(parts[1]) if parts else None


def written(text: str, name: str, way: int = 1) -> Written | None:
    """Split a normalised calendar date into its parts. `way` settles a two-digit year."""
    if parts := _NUMERIC.fullmatch(text):
        month, number = sorted((int(parts[1]), int(parts[3])))
        if 0 < month < number <= len(MONTHS):
            raise InvalidInput(
                f"{name} cannot be {text!r}: day and month could be either way round. Is it"
                f" {month} {MONTHS[number - 1].title()} or {number} {MONTHS[month - 1].title()}?"
            )
        return Written(_year(parts["year"], way), month, number)
    for form in _WRITTEN:
        if parts := form.fullmatch(text):
            fields = parts.groupdict()
            word, index = fields["month"], _position(fields["month"], MONTHS)
            if index is not None or word.isdigit():
                month = int(word) if index is None else index + 1
                year = _year(fields.get("year"), way)
                return Written(year, month, int(fields["day"]) if "day" in fields else None)
    return None


def has_time(text: str | None) -> bool:
    """True if a date comes with a time of day other than 00:00."""
    return any(not each[0].startswith("00:00") for each in _TIME.finditer(text or ""))


def clock(given: object, name: str) -> time:
    text = str(given).strip().lower().removeprefix("at ")
    named = {"noon": "12:00", "midday": "12:00", "midnight": "0:00", "24:00": "0:00"}
    parts = _CLOCK.fullmatch(named.get(text, text))
    if parts and (parts[2] or parts[3]):
        hour, minute, half = int(parts[1]), int(parts[2] or 0), parts[3]
        if minute < 60 and hour in (range(1, 13) if half else range(24)):
            return time(hour % 12 + 12 * (half == "p") if half else hour, minute)
    raise InvalidInput(f"{name} cannot be {text[:80]!r}. Write it like 16:30 or 4:30pm.")


def _position(start: str, names: tuple[str, ...]) -> int | None:
    return next((n for n, name in enumerate(names) if start[2:] and name.startswith(start)), None)


def _year(digits: str | None, way: int) -> int | None:
    if not digits or len(digits) > 2:
        return int(digits) if digits else None
    latest = today().year + (0 if way < 0 else _SHORT_YEARS_AHEAD)
    return latest - (latest - int(digits)) % 100


def _iso_date(text: str) -> date | None:
    """The date part of an ISO timestamp, without converting its time zone."""
    with suppress(ValueError):
        return datetime.fromisoformat(text).date()
    return None


def _relative(text: str, name: str, way: int, since: date | None) -> date | None:
    """A day that is given by its distance from today."""
    if text in _NEARBY:
        return today() + timedelta(_NEARBY[text])
    if text.startswith("end of "):
        return last_day(text.removeprefix("end of "), name, since)
    if parts := re.fullmatch(r"(?:([a-z.]+) )?(last|this|next) ([a-z]+)(?: ([a-z.]+))?", text):
        before, which, unit, after = parts.groups()
        if unit in _UNITS and not (before or after):
            return today() + _UNITS[unit] * _WHICH[which]
        if unit == "week" and (number := weekday((before or "") + (after or ""))) is not None:
            return today() + timedelta(7 * _WHICH[which] + number - today().weekday())
    if parts := re.fullmatch(r"(?:in )?(\d{1,3}) (?:business|working) days?", text):
        start = datetime.combine(today() + timedelta(1), time())
        return rrule(DAILY, start, byweekday=range(5))[max(int(parts[1]) - 1, 0)].date()
    if (number := ordinal(text)) is not None:
        return _by_day_of_month(number, way, since)
    if found := _by_offset(text, name, way, since) or _by_weekday(text, name, way):
        return found
    length = r"[\w.]+ (?:minute|hour|day|week)s?"  # Such as "1.5 weeks" or "twenty days".
    return parse_day(text, name) if re.fullmatch(f"in {length}|{length} ago", text) else None


def _by_day_of_month(number: int, way: int, since: date | None) -> date:
    """The next day with that number, or the last if `way` is -1."""
    found = max(today(), since or date.min)
    while found.day != number:
        found += timedelta(way or 1)
    return found


def _by_offset(text: str, name: str, way: int, since: date | None) -> date | None:
    if not (parts := _OFFSET.fullmatch(text)):
        return None
    length = relativedelta()
    for digits, word, unit in _LENGTH.findall(parts["lengths"]):
        length += _UNITS[unit] * (NUMBERS.get(word) or int(digits))
    start = day(parts["origin"], name, way) if parts["origin"] else today()
    is_ahead = parts["ahead"] or parts["later"] or parts["origin"]
    with suppress(ValueError, OverflowError):
        if parts["ago"] or (way < 0 and not is_ahead):
            return start - length
        if since and since != start and not (parts["ahead"] == "in " or parts["origin"]):
            raise question(name, text, sorted([since + length, start + length]))
        return start + length
    return None


def _by_weekday(text: str, name: str, way: int) -> date | None:
    which, _, word = text.rpartition(" ")
    if (number := weekday(word)) is None or which not in ("", "coming", "this coming", *_WHICH):
        return None
    now = today()
    of_this_week = now + timedelta(number - now.weekday())
    if which == "this":
        # Well after Monday, "this monday" is as likely to be the coming one.
        passed = (now - of_this_week).days
        if passed > (1 if way > 0 else 3) and way >= 0:
            raise question(name, text, [of_this_week, of_this_week + timedelta(7)])
        if passed < 0 and way < 0:
            raise question(name, text, [of_this_week - timedelta(7), of_this_week])
        return of_this_week
    way = _WHICH.get(which, 1) if which else way or 1
    found = now + timedelta(way * ((number - now.weekday()) * way % 7 or 7 * bool(which)))
    if which == "next" and found == of_this_week:
        raise question(name, text, [found, found + timedelta(7)])
    if which == "last" and found == now - timedelta(1):
        raise question(name, text, [found - timedelta(7), found])
    return found


def _absolute(text: str, name: str, way: int, since: date | None) -> tuple[date, date] | None:
    """A calendar date or a month. A weekday before or after the date must agree with it."""
    words = text.removeprefix("in ").split() or [""]
    stated = None
    for end in (0, -1):
        if stated is None and (stated := weekday(words[end].strip("()"))) is not None:
            del words[end]
    if not (parts := written(" ".join(words), name, way)):
        return None
    if parts.year is None:
        choices = _likely_years(parts, way, since)
    else:
        choices = _in_years(parts, [parts.year])
    if stated is not None and choices:
        likely = choices[-1][0]
        choices = [each for each in choices if each[0].weekday() == stated]
        if not choices:
            nearest = likely + timedelta((stated - likely.weekday() + 3) % 7 - 3)
            raise question(name, text, map(spoken, sorted([likely, nearest])))
    if len(choices) > 1:
        raise question(name, text, [a if a == b else f"{a:%B %Y}" for a, b in choices])
    return choices[0] if choices else None


def _in_years(parts: Written, years: Iterable[int]) -> list[tuple[date, date]]:
    """The first and last day of the date or month, in each of the years that has it."""
    found = []
    for year in years:
        with suppress(ValueError):
            first = date(year, parts.month, 1 if parts.day is None else parts.day)
            found.append((first, first if parts.day else first + relativedelta(day=31)))
    return found


def _likely_years(parts: Written, way: int, since: date | None) -> list[tuple[date, date]]:
    """The readings of a date without a year: its last occurrence, its next, or both."""
    now = max(today(), since or date.min)
    each = _in_years(parts, range(now.year - _LEAP_YEARS_APART, now.year + _LEAP_YEARS_APART + 1))
    if not each:
        return []
    last = max(one for one in each if one[0] <= now)
    coming = min(one for one in each if one[0] > now)
    passed, ahead = now - last[1], coming[0] - now
    if passed <= timedelta(0):
        return [last]
    if way == 0:
        return [last if passed < ahead else coming]
    if way < 0:
        return [last, coming] if ahead <= _NEAR and parts.day else [last]
    if since and last[1] < since:
        return [last, coming] if since - last[1] <= _NEAR and parts.day else [coming]
    return [last] if passed <= _RECENT else [last, coming] if passed <= _DOUBTFUL else [coming]
