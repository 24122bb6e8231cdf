"""Recurrence rules for activities. Times are wall-clock times in the activity's time zone."""

import datetime as dt
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from dateutil import rrule
from msgspec import Meta
from msgspec.structs import force_setattr, replace
from tzlocal import get_localzone_name

from thoughtline import InvalidInput
from thoughtline.plugin import Record
from thoughtline_lifestyle.calendar.patterns import ORDINALS, SHORTEST_MONTH, UNITS, month_day_rule
from thoughtline_lifestyle.calendar.periods import MAX_DAYS, spoken_runs
from thoughtline_lifestyle.days import Weekday, spoken

Repeat = Literal["daily", "weekly", "monthly", "yearly"]
MAX_EVERY = 1000
Every = Annotated[int, Meta(ge=1, le=MAX_EVERY)]

_MONTH_DAYS = {month_day_rule(n): f"day {n}" for n in range(1, 32)}
_MONTH_DAYS[month_day_rule(-1)] = "its last day"


class Timing(Record, frozen=True, kw_only=True):
    when: str = ""
    """The other fields in words, so that a reply says what was understood."""
    date: dt.date
    """The date of a one-off activity, or the start date of a recurring one."""
    end_date: dt.date | None = None
    """The last day of one that takes several. Each repetition takes as many."""
    timezone: str
    start_time: dt.time | None = None
    end_time: dt.time | None = None
    repeat: Repeat | None = None
    every: Every = 1
    weekdays: list[Weekday] = []
    nth: list[int] = []
    """Which of the month's `weekdays`: 1 to 5, or -1 for the last."""
    rule: str | None = None
    """The BY parts of an iCalendar rule that `weekdays` and `nth` cannot express."""
    until: dt.date | None = None
    except_on: list[dt.date] = []

    def __post_init__(self) -> None:
        if self.end_time and not self.start_time:
            raise InvalidInput("An end_time needs a start_time. Add that.")
        if self.until and self.until < self.date:
            raise InvalidInput(f"until is {self.until}, before its start on {self.date}. Move one.")
        if self.end_date and not 0 < (self.end_date - self.date).days < MAX_DAYS:
            raise InvalidInput(
                f"end_date is {self.end_date}. It must follow the start on {self.date}, by less"
                f" than {MAX_DAYS} days."
            )
        if self.nth and not (
            self.repeat == "monthly" and self.weekdays and {*self.nth} <= {*ORDINALS}
        ):
            raise InvalidInput("nth is 1 to 5 or -1, and goes with repeat monthly and weekdays.")
        if self.weekdays and self.repeat != "weekly" and not self.nth:
            raise InvalidInput(
                "weekdays go with repeat weekly. Is it every week, or one week of the month? Then"
                f" write repeat like 'first {self.weekdays[0]} of the month'."
            )
        if not self.repeat and (self.until or self.every > 1 or self.rule):
            raise InvalidInput(
                "until and every go with repeat. Set that, or give end_date for an activity of"
                " several days."
            )
        force_setattr(self, "when", self._in_words())

    @property
    def extra_days(self) -> dt.timedelta:
        """From the first day of an occurrence to its `end_date`."""
        return (self.end_date or self.date) - self.date

    @property
    def rrule(self) -> str:
        """How it repeats, as an iCalendar rule without an end."""
        parts = [f"FREQ={self.repeat}", f"INTERVAL={self.every}"]
        if self.rule:
            parts.append(self.rule)
        elif self.weekdays:
            days = (f"{n or ''}{day[:2]}" for n in self.nth or [0] for day in self.weekdays)
            parts.append(f"BYDAY={','.join(days)}")
        elif self.repeat in ("monthly", "yearly") and self.date.day > SHORTEST_MONTH:
            parts += [f"BYMONTH={self.date.month}"] * (self.repeat == "yearly")
            parts.append(month_day_rule(self.date.day))
        return ";".join(parts).upper()

    def all_days(self) -> Iterator[dt.date]:
        """The day on which each occurrence starts, in order, with the skipped ones."""
        if not self.repeat:
            return iter([self.date])
        rule = rrule.rrulestr(self.rrule, dtstart=dt.datetime.combine(self.date, dt.time()))
        return takewhile(lambda day: day <= (self.until or day), (at.date() for at in rule))

    def from_first_day(self) -> Self:
        """The same occurrences, with `date` as the day of the first."""
        first = next(self.all_days(), self.date)
        return replace(self, date=first, end_date=self.end_date and first + self.extra_days)

    def days(self, first: dt.date, last: dt.date) -> list[dt.date]:
        """The days from `first` to `last` on which an occurrence starts."""
        if self.until and self.until < first:
            return []
        skipped = self.except_on if self.repeat else []
        reached = takewhile(lambda day: day <= last, self.all_days())
        return [day for day in reached if day >= first and day not in skipped]

    def span(self, day: dt.date) -> tuple[dt.datetime | None, dt.datetime | None]:
        """The start and end on `day`. An end time before the start time means the next day."""
        if not self.start_time:
            return None, None
        start = self._at(day, self.start_time)
        if not self.end_time:
            return start, None
        later = self.extra_days or dt.timedelta(self.end_time < self.start_time)
        return start, max(start, self._at(day + later, self.end_time))

    def _in_words(self) -> str:
        start, end = (_spoken_time(at) if at else "" for at in (self.start_time, self.end_time))
        overnight = bool(self.start_time and self.end_time and self.end_time < self.start_time)
        if self.end_date:
            first = f"{spoken(self.date)} {start}".strip()
            days, times = f"{first} to {spoken(self.end_date)} {end}".strip(), ""
        else:
            days = spoken(self.date)
            times = f"{start} to {end}" + " the next day" * overnight if end else start
        if not self.repeat:
            return ", ".join(filter(None, [days, times]))
        parts = [
            self._pattern_in_words(),
            times,
            f"from {days}",
            self.until and f"until {spoken(self.until)}",
            self.except_on and f"except {spoken_runs(self.except_on)}",
        ]
        return ", ".join(part for part in parts if part)

    def _pattern_in_words(self) -> str:
        unit = UNITS[self.repeat or ""]
        every = f"Every {self.every} {unit}s" if self.every > 1 else f"Every {unit}"
        if self.rule in _MONTH_DAYS and self.repeat == "monthly":
            return f"{every} on {_MONTH_DAYS[self.rule]}"
        if self.rule:
            return f"{every} ({self.rule})"
        which = f"the {' and '.join(ORDINALS[n] for n in self.nth)} " if self.nth else ""
        days = ", ".join(each.title() for each in self.weekdays)
        return f"{every} on {which}{days}" if days else every

    def _at(self, day: dt.date, time: dt.time) -> dt.datetime:
        """Localise a time. One inside a daylight-saving gap moves forward by the gap's length."""
        zone = ZoneInfo(self.timezone)
        return dt.datetime.combine(day, time, zone).astimezone(dt.UTC).astimezone(zone)


def _spoken_time(at: dt.time) -> str:
    """With am or pm, so that a "7:30" that was meant for the evening stands out."""
    return f"{at.hour % 12 or 12}:{at.minute:02}{'am' if at.hour < 12 else 'pm'}"


def zone_name(given: object, name: str) -> str:
    text = str(given).strip()
    if (found := _zones().get(text.lower().replace(" ", "_"))) is None:
        raise InvalidInput(f"{name} cannot be {text[:80]!r}. Write it like Europe/Berlin.")
    return found


def local_zone() -> str:
    return get_localzone_name() or "UTC"


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
