"""Finds date ranges in English text: "in May 2023", "last week", "three days ago".

A general date parser takes tens of milliseconds per sentence and returns instants. Every query and
capture needs ranges, so this module parses the common forms itself.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple


class Period(NamedTuple):
    first: date
    last: date


_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_COUNTS = {"a": 1, "an": 1, "couple": 2, "few": 3, "several": 4} | {
    word: count for count, word in enumerate(_NUMBERS, 1)
}
_UNIT_DAYS = {"day": 1, "week": 7, "weekend": 7, "month": 30, "year": 365}
_STEPS = {"last": -1, "past": -1, "this past": -1, "previous": -1, "this": 0, "next": 1}
_NEAR_DAYS = {"day before yesterday": -2, "yesterday": -1, "last night": -1, "tomorrow": 1}

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_STEP = rf"(?P<step>{'|'.join(_STEPS)})"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})(?: of)?"
_UNIT = r"(?P<unit>day|weekend|week|month|year)s?"
_SEASON = rf"(?P<season>{'|'.join(_SEASONS)})"
_WEEKDAY = r"(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thurs?|fri)"

Fields = dict[str, str]


def periods(text: str, today: date) -> list[Period]:
    """The periods named in `text`, with relative ones counted from `today`."""
    text = text.lower()
    if not _ANY_HINT.search(text):
        return []
    found = []
    for pattern, read in _FORMS:
        matches = [*pattern.finditer(text)]
        for match in matches:
            with suppress(ValueError, OverflowError):  # 31 February; a year before the first
                found.append(read({k: v for k, v in match.groupdict().items() if v}, today))
        if matches:
            text = pattern.sub("|", text)  # so that "8 May 2023" is not also read as "May 2023"
    return found


def without_periods(text: str) -> str:
    text = text.lower()
    for pattern, _ in _FORMS:
        text = pattern.sub(",", text)
    return text


def _calendar(fields: Fields, today: date) -> Period:
    """A day, month or season. The default year is the latest that is at most 92 days ahead."""
    if "season" in fields:
        month, length = _SEASONS[fields["season"]], 3
    else:
        name = fields["month"]
        month, length = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1, 1

    def within(year: int) -> Period:
        if "day" in fields:
            return _around(date(year, month, int(fields["day"])), 0)
        return _months(year, month, length)

    if "year" in fields:
        return within(int(fields["year"]))
    period, step = within(today.year), _STEPS.get(fields.get("step", ""))
    if step == 1:
        return period if period.first > today else within(today.year + 1)
    too_late = period.last >= today if step == -1 else (period.first - today).days > 92
    return within(today.year - 1) if too_late else period


def _year(fields: Fields, today: date) -> Period:
    return _months(int(fields["year"]), 1, 12)


def _near_day(fields: Fields, today: date) -> Period:
    return _around(today + timedelta(_NEAR_DAYS.get(fields["name"], 0)), 0)


def _ago(fields: Fields, today: date) -> Period:
    return _around(today - timedelta(_days(fields)), _UNIT_DAYS[fields["unit"]] // 2)


def _recent(fields: Fields, today: date) -> Period:
    """A range that ends today, as in "the past two weeks"."""
    return Period(today - timedelta(_days(fields)), today)


def _stepped(fields: Fields, today: date) -> Period:
    """The last, current or next calendar unit, as in "last month"."""
    step, unit = _STEPS[fields["step"]], fields["unit"]
    if unit == "year":
        return _months(today.year + step, 1, 12)
    if unit == "month":
        return _months(today.year, today.month + step, 1)
    monday = today + timedelta(7 * step - today.weekday())
    return Period(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6))


def _weekday(fields: Fields, today: date) -> Period:
    ahead = (_WEEKDAYS.index(fields["weekday"][:3]) - today.weekday()) % 7
    step = _STEPS.get(fields.get("step", ""), -1)
    return _around(today + timedelta({-1: ahead - 7, 0: ahead, 1: ahead or 7}[step]), 0)


def _days(fields: Fields) -> int:
    count = fields.get("count", "1")
    return (_COUNTS.get(count) or int(count)) * _UNIT_DAYS[fields["unit"]]


def _around(day: date, slack: int) -> Period:
    return Period(day - timedelta(slack), day + timedelta(slack))


def _months(year: int, month: int, length: int) -> Period:
    def first_of(number: int) -> date:
        return date(year + (number - 1) // 12, (number - 1) % 12 + 1, 1)

    return Period(first_of(month), first_of(month + length) - timedelta(1))


# The more specific form comes first.
_FORMS: list[tuple[re.Pattern[str], Callable[[Fields, date], Period]]] = [
    (re.compile(rf"\b{pattern}\b"), read)
    for pattern, read in [
        (rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?:t\d\d)?", _calendar),
        (rf"{_DAY} (?:of )?{_MONTH},? ?{_YEAR}", _calendar),
        (rf"{_MONTH} {_DAY}(?:, ?| ){_YEAR}", _calendar),
        (rf"(?:{_MONTH}|{_SEASON}),? (?:of )?{_YEAR}", _calendar),
        (rf"{_DAY} (?:of )?{_MONTH}(?! be\b| have\b| not\b)", _calendar),
        (rf"{_MONTH} {_DAY}", _calendar),
        (rf"(?:in|during|early|late|mid|end of|week of|{_STEP})[ -]{_MONTH}(?! be\b)", _calendar),
        (rf"{_STEP} {_SEASON}", _calendar),
        (rf"(?:in|during|since|from|of|year) {_YEAR}", _year),
        (rf"{_COUNT} {_UNIT} (?:ago|back)", _ago),
        (
            rf"(?:the (?:last|past)|(?:last|past)(?= \w+ \w+s\b)) (?:{_COUNT} )?{_UNIT}(?! of)",
            _recent,
        ),
        (rf"{_STEP} (?P<unit>weekend|week|month|year)(?! of)", _stepped),
        (rf"(?:on|{_STEP}) {_WEEKDAY}", _weekday),
        (rf"(?P<name>{'|'.join(_NEAR_DAYS)}|today|tonight|this (?:morning|evening))", _near_day),
    ]
]
# A quick pre-filter, since most texts mention no period. Each form has one of these.
_ANY_HINT = re.compile(
    rf"{_YEAR}|day|night|week|month|year|morning|evening|tomorrow"
    rf"|\b(?:{_MONTH}|(?:{_SEASON}|{_WEEKDAY})\b)"
)
