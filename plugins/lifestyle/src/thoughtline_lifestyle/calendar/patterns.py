"""Parses how an activity repeats: "mon-fri", "every other week", "first Thursday of the month"."""

import re
from typing import Any

from thoughtline import InvalidInput
from thoughtline_lifestyle.days import NUMBERS, WEEKDAYS, ordinal, question, weekday

ORDINALS = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", -1: "last"}
SHORTEST_MONTH = 28
UNITS = {"daily": "day", "weekly": "week", "monthly": "month", "yearly": "year"}

_NTH = {word: n for n, word in ORDINALS.items()} | {
    word: n for n, word in enumerate(("1st", "2nd", "3rd", "4th", "5th"), 1)
}
_PERIODS = {
    **{word: (repeat, 1) for repeat, unit in UNITS.items() for word in (repeat, unit, f"{unit}s")},
    **dict.fromkeys(("fortnight", "fortnightly"), ("weekly", 2)),
    **dict.fromkeys(("quarter", "quarterly"), ("monthly", 3)),
    **dict.fromkeys(("annual", "annually"), ("yearly", 1)),
}
_TWO_WAYS = {"biweekly": "week", "bimonthly": "month"}
_GROUPS = {"weekday": range(5), "workday": range(5), "weekend": range(5, 7)}
_FILLERS = {"every", "each", "on", "the", "of", "a", "and", "in", "from"}
_WORDS = re.compile(r"[^\s,;/&+.\u2013-]+|[\u2013-]")
_TO = {"-", "\u2013", "to", "through", "thru"}


def is_pattern(text: object) -> bool:
    """True if the text, given as a date, says how something repeats."""
    signs = r"\b(?:every|each)\b|days\s*$(?<![\d ]days)|(?<!end) of (?:the|a) month"
    return bool(re.search(signs, str(text).lower()))


def pattern(given: object, name: str) -> dict[str, Any]:
    """Those of the fields `repeat`, `every`, `weekdays`, `nth` and `rule` that the text states."""
    text = ", ".join(map(str, given)) if isinstance(given, list) else str(given)
    words = _WORDS.findall(text.lower().replace("bi-", "bi"))
    if rule := _day_of_month([word for word in words if word not in _FILLERS]):
        return {"repeat": "monthly", "rule": rule}
    found: dict[str, Any] = {}
    days: list[int] = []
    nth: list[int] = []
    count = 1
    for before, word, following in zip(["", *words], words, [*words[1:], ""], strict=False):
        if word in _TWO_WAYS:
            unit = _TWO_WAYS[word]
            raise question(name, text, [f"'every 2 {unit}s'", f"twice a {unit}"])
        if (number := weekday(word)) is not None:
            start = days[-1] + 1 if before in _TO else number
            days += [(start + n) % 7 for n in range((number - start) % 7 + 1)]
        elif word.removesuffix("s") in _GROUPS and not nth:
            days += _GROUPS[word.removesuffix("s")]
        elif word in _NTH and not (days and len(set(days)) > 1):
            nth.append(_NTH[word])
        elif word in _PERIODS and "repeat" not in found:
            found["repeat"], times = _PERIODS[word]
            count *= times
        elif before == "every" and (word == "other" or re.fullmatch(r"[1-9]\d{0,3}", word)):
            count *= 2 if word == "other" else int(word)
        elif before == "every" and word in NUMBERS:
            count *= NUMBERS[word]
        elif word not in _FILLERS and not (word in _TO and days and weekday(following) is not None):
            raise _unclear(name, text)
    if nth and "repeat" not in found and words[0] == "every" and nth in ([2], [3], [4]):
        day = WEEKDAYS[days[0]] if days else "day"
        choices = [f"'every {nth[0]} weeks on {day}'", f"'{ORDINALS[nth[0]]} {day} of the month'"]
        raise question(name, text, choices)
    if nth:
        if len(set(days)) != 1 or found.setdefault("repeat", "monthly") != "monthly":
            raise _unclear(name, text)
        found["nth"] = sorted(set(nth), key=[*ORDINALS].index)
    if days:
        found["weekdays"] = [WEEKDAYS[each] for each in dict.fromkeys(days)]
    if count > 1:
        found["every"] = count
    if not (days or "repeat" in found):
        raise _unclear(name, text)
    return found


def month_day_rule(number: int) -> str:
    """The iCalendar rule for that day of each month, or for the last day of a shorter month."""
    if number <= SHORTEST_MONTH:
        return f"BYMONTHDAY={number}"
    return f"BYMONTHDAY={','.join(map(str, range(SHORTEST_MONTH, number + 1)))};BYSETPOS=-1"


def _day_of_month(words: list[str]) -> str | None:
    """The rule for "25th of the month" or "last day of each month"."""
    rest = [word for word in words if word not in ("month", "monthly", "day")]
    if len(rest) != 1 or not {"month", "monthly"} & {*words}:
        return None
    number = {"first": 1, "last": -1, "end": -1}.get(rest[0]) or ordinal(rest[0])
    return month_day_rule(number) if number else None


def _unclear(name: str, text: str) -> InvalidInput:
    return InvalidInput(
        f"{name} cannot be {text[:80]!r}. Choose from daily, weekly, monthly and yearly, or write"
        " it like 'every 2 weeks', 'mon-fri', 'tue, thu' or 'first Thursday of the month'."
    )
