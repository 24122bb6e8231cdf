"""Birthdays, anniversaries and deadlines."""

import datetime as dt
import re

from msgspec import Struct

from thoughtline import InvalidInput, Memory
from thoughtline.plugin import Record
from thoughtline_lifestyle.calendar.anniversaries import (
    Anniversary,
    anniversary,
    has_year,
    occasions,
)
from thoughtline_lifestyle.calendar.family import Member
from thoughtline_lifestyle.days import day, day_or_today, today
from thoughtline_lifestyle.declaration import Day, Days, Named, plugin
from thoughtline_lifestyle.entry import READERS, add
from thoughtline_lifestyle.search import folded


@plugin.table("important_dates", parent="member_id")
class ImportantDate(Record, frozen=True):
    title: str
    date: str
    yearly: bool = True
    member_id: str | None = None
    notes: str | None = None

    def __post_init__(self) -> None:
        if not (self.yearly or has_year(self.date)):
            raise InvalidInput("A date that comes only once needs its year. Add that.")


READERS[ImportantDate, "date"] = anniversary


class Upcoming(Struct):
    id: str
    title: str
    date: dt.date
    days_until: int
    years: int | None
    """The age that is reached, or the number of the anniversary."""
    member: str | None
    notes: str | None


class UpcomingDates(Struct):
    dates: list[Upcoming]
    start: dt.date
    end: dt.date


@plugin.operation("adds", "POST /dates", toolset="calendar")
def add_important_date(
    memory: Memory,
    title: str,
    date: Anniversary,
    yearly: bool | None = None,
    member: Named | None = None,
    notes: str | None = None,
) -> ImportantDate:
    """Record an anniversary or a deadline. Unless yearly is given, one still ahead comes once."""
    if yearly is None:
        kept = anniversary(date, "date")
        yearly = not has_year(kept) or kept < today().isoformat()
    elif not yearly:
        date = day(date, "date").isoformat()
    given = {"title": title, "date": date, "yearly": yearly, "member": member, "notes": notes}
    return add(memory, "add_important_date", ImportantDate, **given)


@plugin.operation("reads", "GET /dates", toolset="calendar")
def get_upcoming_dates(memory: Memory, days: Days = 30, start: Day | None = None) -> UpcomingDates:
    """Birthdays and important dates within that many days from today, or from start."""
    first = day_or_today(start, "start")
    last = first + dt.timedelta(days)
    with plugin.read(memory) as rows:
        members, dates = rows.all(Member), rows.all(ImportantDate)
    names = {each.id: each.name for each in members}
    found = [
        Upcoming(
            id=each.id,
            title=each.title,
            date=falls_on,
            days_until=(falls_on - first).days,
            years=years or None,
            member=names.get(each.member_id or ""),
            notes=each.notes,
        )
        for each in dates + birthdays(members, dates)
        for falls_on, years in occasions(each.date, first, last)
        if each.yearly or years == 0
    ]
    return UpcomingDates(sorted(found, key=lambda each: each.date), first, last)


def birthdays(members: list[Member], dates: list[ImportantDate]) -> list[ImportantDate]:
    """The members' birthdays, except those that are among the yearly `dates` already."""
    return [
        ImportantDate(f"{each.name}'s birthday", each.birthday, member_id=each.id, id=each.id)
        for each in members
        if each.birthday and not any(_is_birthday_of(each, other) for other in dates)
    ]


def _is_birthday_of(member: Member, other: ImportantDate) -> bool:
    """True for "Emma's birthday" on that day each year, and not for "Emma's birthday party"."""
    title, name = ({*re.findall(r"\w+", folded(each))} for each in (other.title, member.name))
    return (
        other.yearly
        and other.date[-5:] == str(member.birthday)[-5:]
        and title - name - {"s"} == {"birthday"}
        and (other.member_id == member.id or (not other.member_id and bool(title & name)))
    )
