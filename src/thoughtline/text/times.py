"""Parses and converts times. The store represents a time as microseconds since 1970, in UTC."""

import re
import threading
import time
from datetime import UTC, date, datetime, timedelta

from thoughtline.errors import InvalidInput, shown

DAY = 86_400_000_000
NEVER = 2**62
"""Used in place of NULL for an unset time, so that comparisons need no special case."""
CLOCK_SLACK = 300_000_000
"""Tolerated clock skew. A stored time further in the future means that a clock was set back."""

_MAX_CLOCK_JUMP = 60_000_000
"""If the system clock jumps back by less than this, `now` keeps increasing until it catches up."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEARS = range(1000, 9000)
_COUNTED = re.compile(
    r"(?<!last )(?<!next )(?<!this )(?<![a-z])(?:month|mo|year|yr|y|decade)s?\b", re.IGNORECASE
)
_NUMERIC = re.compile(r"\b(\d\d?)[-/.](\d\d?)[-/.]\d\d(?:\d\d)?\b")
_YEAR_FIRST = re.compile(r"\d{4}[-/.]")

_latest = 0
_clock_lock = threading.Lock()


def now() -> int:
    """The current time. Successive calls differ, so thoughts captured in a row keep their order."""
    global _latest
    with _clock_lock:
        present = time.time_ns() // 1000
        _latest = _latest + 1 if 0 <= _latest - present < _MAX_CLOCK_JUMP else present
        return _latest


def to_datetime(moment: int) -> datetime:
    return _EPOCH + timedelta(microseconds=moment)


def to_local(when: datetime) -> datetime:
    """`when` in the local time zone, which a naive time is taken to be in already.

    Use this in place of `astimezone()`, which on Windows raises for a time before 1970 or after
    3000. Such a time gets the offset of the same day in a leap year in range.
    """
    try:
        return when.astimezone()
    except (OSError, OverflowError):
        zone = when.replace(year=1972 if when.year < 2000 else 2996).astimezone().tzinfo
        return when.astimezone(zone) if when.tzinfo else when.replace(tzinfo=zone)


def local_day(moment: int) -> date:
    return to_local(to_datetime(moment)).date()


def local_text(moment: int) -> str:
    """A time for a message, with its zone, since the reader may be in another."""
    return f"{to_local(to_datetime(moment)):%Y-%m-%d %H:%M:%S %Z}"


def week_of(moment: int) -> int:
    """The date ordinal of the Monday of the local week that contains `moment`."""
    day = local_day(moment)
    return day.toordinal() - day.weekday()


def day_start(ordinal: int) -> int:
    """The time of local midnight on the day with this date ordinal."""
    day = min(max(ordinal, _YEARS[0] * 366), _YEARS[-1] * 365)
    midnight = datetime.fromordinal(day)
    try:
        return int(midnight.timestamp()) * 1_000_000  # Right even where clocks skip midnight.
    except (OSError, OverflowError):
        return _to_moment(midnight)


def parse_time(value: object, name: str) -> int:
    """Parse a datetime, a date, or text such as `2026-03-01T09:30Z` or `3 days ago`."""
    when = _from_text(value.strip(), name) if isinstance(value, str) else value
    if not isinstance(when, date) or when.year not in _YEARS:
        raise InvalidInput(
            f"{name} cannot be {shown(value)}: that is not a date."
            " Write it like 2026-03-01, 2026-03-01T09:30Z or '3 days ago'."
        )
    if not isinstance(when, datetime):
        when = datetime.combine(when, datetime.min.time())
    return _to_moment(when)


def parse_day(value: object, name: str = "date") -> date:
    """Parse a date as people write it, and return the local day.

    Args:
        value: A date, a datetime, or text such as `2026-03-01` or `3 days ago`.
        name: What to call the value in an error message.

    Raises:
        InvalidInput: The value is not a date, or its day and month are ambiguous.
    """
    return local_day(parse_time(value, name))


def _to_moment(when: datetime) -> int:
    aware = to_local(when) if when.utcoffset() is None else when
    return (aware - _EPOCH) // timedelta(microseconds=1)


def _from_text(text: str, name: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if len(text) > 100:
            return None
    order = "YMD" if _YEAR_FIRST.match(text) else "MDY"
    if numeric := _NUMERIC.search(text):
        first, second = int(numeric[1]), int(numeric[2])
        if first != second and max(first, second) <= 12:
            raise InvalidInput(
                f"{name} cannot be {shown(text)}: day and month could be either way round."
                " Write it like 2026-03-01."
            )
        order = "DMY" if first > 12 else "MDY"

    import dateparser

    when = dateparser.parse(
        text,
        languages=["en"],
        settings={
            "DATE_ORDER": order,
            "REQUIRE_PARTS": ["month", "year"],
            # "March 2027" and "next month" begin on the 1st, but "in a month" keeps today's day.
            "PREFER_DAY_OF_MONTH": "current" if _COUNTED.search(text) else "first",
            "PARSERS": ["relative-time", "absolute-time"],
        },
    )
    # dateparser swaps day and month rather than fail: it reads 2026-13-01 as 13 January.
    if when and order == "YMD":
        month = int(re.split(r"\D+", text + " 0")[1] or 0)
        return when if month in (0, when.month) else None
    return when
