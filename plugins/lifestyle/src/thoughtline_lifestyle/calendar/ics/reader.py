"""Reads iCalendar events as activities.

An event becomes one activity, plus one for each occurrence that was moved, edited or added to its
rule. An event that cannot be kept faithfully is left out whole, with the reason.
"""

import datetime as dt
import hashlib
import re
import threading
import warnings
from collections import Counter, defaultdict
from itertools import islice, takewhile
from typing import Any, NamedTuple, get_args
from zoneinfo import ZoneInfo, available_timezones

from dateutil.rrule import rrulestr
from icalendar import Calendar, Component, use_zoneinfo
from msgspec.structs import replace

from thoughtline import InvalidInput
from thoughtline_lifestyle.calendar.activities import Activity
from thoughtline_lifestyle.calendar.ics.writer import MEMBER
from thoughtline_lifestyle.calendar.patterns import ORDINALS
from thoughtline_lifestyle.calendar.recurrence import MAX_EVERY, Repeat
from thoughtline_lifestyle.days import WEEKDAYS, YEARS

MAX_ACTIVITIES = 5_000

_DAY_CODES = {name[:2].upper(): name for name in WEEKDAYS}
_BY_DAY = {"BYDAY", "BYMONTHDAY", "BYYEARDAY", "BYWEEKNO", "BYMONTH", "BYSETPOS", "WKST"}
_NOT_EVENTS = {"VTODO": "to-do", "VJOURNAL": "journal entry", "VFREEBUSY": "free/busy list"}
_ESSENTIAL = re.compile(r"DTSTART|DTEND|DURATION|RRULE|RDATE|EXDATE|RECURRENCE-ID|STATUS|SUMMARY")
"""An event with a fault in one of these properties is left out."""
_LINE_END = re.compile(rb"\r\n?")
_TRAILING_SPACE = re.compile(rb"(?<![ \t])[ \t]+(?=\n(?![ \t]))")
"""Before a continuation line, a space belongs to the text."""
_RULE_LINE = re.compile(rb"^RRULE:.*", re.MULTILINE)
_LAST_CYCLE = 7600
"""The calendar repeats every 400 years, so this shift keeps a rule's days. See `_has_a_day`."""

_parser_lock = threading.Lock()


class ReadEvent(NamedTuple):
    uid: str
    activities: list[Activity]
    """Empty if the event is cancelled."""
    members: list[str]


def read_calendar(text: str, zone: str) -> tuple[list[ReadEvent], list[str]]:
    """The events, and a line for each thing that was left out.

    Args:
        text: The file's text.
        zone: The time zone for times that name none.

    Raises:
        InvalidInput: The text is not iCalendar, or holds too many events.
    """
    if text.upper().count("BEGIN:VEVENT") > MAX_ACTIVITIES:
        raise _too_many()
    events, skipped, total = [], [], 0
    for calendar in _calendars(text):
        named = str(calendar.get("X-WR-TIMEZONE", ""))
        home = ZoneInfo(named) if named and named in available_timezones() else None
        series: dict[str, list[Component]] = defaultdict(list)
        for event in calendar.walk("VEVENT"):
            series[_uid(event)].append(event)
        for uid, parts in series.items():
            try:
                activities = _Series(uid, ZoneInfo(zone), home).read(parts)
                events.append(ReadEvent(uid, activities, [*map(str, _all(parts[0], MEMBER))]))
                total += len(activities)
            except (InvalidInput, ValueError, OverflowError) as error:
                skipped.append(f"{_title(parts[0])[:80]}: {str(error)[:200]}")
            if total > MAX_ACTIVITIES:
                raise _too_many()
        others = Counter(each.name for each in calendar.subcomponents)
        skipped += [
            f"{others[name]} of the kind {noun}: only events are imported."
            for name, noun in _NOT_EVENTS.items()
            if others[name]
        ]
    return [*{each.uid: each for each in events}.values()], skipped


def _too_many() -> InvalidInput:
    return InvalidInput(f"ics has over {MAX_ACTIVITIES:,} events. Export a shorter period.")


def _calendars(text: str) -> list[Component]:
    # As bytes, because the library takes a string of one line for the path of a file to read.
    data = text.lstrip("\ufeff \t\r\n").encode(errors="replace")
    if not data.upper().startswith(b"BEGIN:VCALENDAR"):
        raise InvalidInput("ics is not an iCalendar file: it must start with BEGIN:VCALENDAR.")
    data = _TRAILING_SPACE.sub(b"", _LINE_END.sub(b"\n", data))
    data = _RULE_LINE.sub(lambda line: line[0].replace(b" ", b""), data)  # Exchange: "MO, TU".
    try:
        with _parser_lock, warnings.catch_warnings(action="ignore"):
            # Empties the library's cache of the zones that other files defined.
            use_zoneinfo()  # type: ignore[no-untyped-call]
            found = Calendar.from_ical(data, multiple=True)
    except Exception as error:  # The library raises many kinds for a damaged file.
        raise InvalidInput(f"ics cannot be read: {str(error)[:200]}. Export it again.") from None
    if len(found) < data.upper().count(b"\nBEGIN:VCALENDAR") + 1:
        raise InvalidInput("ics is cut off: END:VCALENDAR is missing. Export it again.")
    return list(found)


def _all(event: Component, name: str) -> list[Any]:
    value = event.get(name, [])
    return value if isinstance(value, list) else [value]


def _text(event: Component, name: str) -> str | None:
    return "\n".join(dict.fromkeys(map(str, _all(event, name)))).strip() or None


def _title(event: Component) -> str:
    return _text(event, "SUMMARY") or "(no title)"


def _uid(event: Component) -> str:
    """The UID; without one, a digest by which a second import recognises the event."""
    if uid := _text(event, "UID"):
        return uid
    identity = repr([_title(event), *_all(event, "DTSTART"), *_all(event, "RRULE")])
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def _is_cancelled(event: Component) -> bool:
    return (_text(event, "STATUS") or "").upper() == "CANCELLED"


def _revision(event: Component) -> int:
    return int(_text(event, "SEQUENCE") or 0)


def _moment(event: Component, name: str) -> Any:
    """The value of a property that holds one date, time or duration. None if it is absent."""
    if not (values := _all(event, name)):
        return None
    value = values[0].dt
    if values[1:] or not isinstance(value, dt.timedelta if name == "DURATION" else dt.date):
        raise InvalidInput(f"Its {name} is not valid.")
    if isinstance(value, dt.datetime) and not value.tzinfo and "TZID" in values[0].params:
        raise InvalidInput(f"Its time zone {values[0].params['TZID']!r} is not known.")
    return value


def _day(moment: dt.date, activity: Activity) -> dt.date:
    """The day in the activity's time zone. An all-day activity's days are in no zone."""
    if activity.start_time and isinstance(moment, dt.datetime):
        moment = _local(moment, ZoneInfo(activity.timezone))
    return dt.date(moment.year, moment.month, moment.day)


def _local(moment: dt.date, zone: ZoneInfo) -> dt.datetime:
    if not isinstance(moment, dt.datetime):
        return dt.datetime.combine(moment, dt.time(), zone)
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def _is_on(activity: Activity, moment: dt.date) -> bool:
    day = _day(moment, activity)
    return bool(activity.days(day, day))


class _Series(NamedTuple):
    """Reads the events that share one UID."""

    uid: str
    default_zone: ZoneInfo
    calendar_zone: ZoneInfo | None

    def read(self, parts: list[Component]) -> list[Activity]:
        for part in parts:
            if faults := [why for name, why in part.errors if _ESSENTIAL.search(name or why)]:
                raise InvalidInput(f"It is damaged: {faults[0]}")
        parts = sorted(parts, key=_revision)
        latest = {_moment(part, "RECURRENCE-ID"): part for part in parts}
        main = latest.pop(None, None)
        if any("RANGE" in part["RECURRENCE-ID"].params for part in latest.values()):
            raise InvalidInput("It changes 'this and all later' occurrences. Add it by hand.")
        if main is not None and _is_cancelled(main):
            return []
        edits = [(when, part) for when, part in latest.items() if not _is_cancelled(part)]
        if main is None:
            return [self._single(part) for _, part in edits]
        unedited = self._repeated(main, [])
        return self._repeated(main, [*latest]) + [
            self._single(part)
            for when, part in edits
            # A later revision of the series may have deleted the occurrence that was edited.
            if _revision(part) >= _revision(main) or any(_is_on(each, when) for each in unedited)
        ]

    def _repeated(self, event: Component, replaced: list[dt.date]) -> list[Activity]:
        """The event's occurrences, without those that are excluded or `replaced`."""
        rules = {each.to_ical(): each for each in _all(event, "RRULE") if each}
        if len(rules) > 1 or "EXRULE" in event:
            raise InvalidInput("It has several rules. Add an activity for each.")
        first = self._single(event, repeats=bool(rules))
        excluded, extra = (
            [each.dt for listed in _all(event, name) for each in listed.dts]
            for name in ("EXDATE", "RDATE")
        )
        if not all(isinstance(each, dt.date) for each in excluded) or not all(
            isinstance(each, dt.date | tuple) for each in extra
        ):
            raise InvalidInput("Its EXDATE or RDATE holds something other than dates.")
        skipped = {_day(each, first) for each in excluded + replaced}
        singles = [first] + [self._single(event, at=each) for each in extra[: MAX_ACTIVITIES + 1]]
        ends = [_last_day(first, end) for rule in rules.values() for end in rule.get("UNTIL", ())]
        if ends and ends[0] < first.date:  # That is how some programs delete a series.
            del singles[0]
        singles = [*{each.span(each.date)[0] or each.date: each for each in singles}.values()]
        series = _with_rule(first, *rules.values()) if rules else None
        if series:
            last = max((each.date for each in singles), default=first.date)
            covered = {*series.days(first.date, last)}
            singles = [
                each
                for each in singles
                if each.date not in covered or each.start_time != first.start_time
            ]
        found = [replace(series, except_on=sorted(skipped))] if series else []
        return found + [each for each in singles if each.date not in skipped]

    def _single(self, event: Component, at: Any = None, repeats: bool = False) -> Activity:
        """The event's first occurrence, or the one `at` a date, a time or a period."""
        start, end = _moment(event, "DTSTART"), _moment(event, "DTEND")
        if start is None:
            raise InvalidInput("It has no start.")
        zone = self._zone(start, repeats)
        if isinstance(end, dt.datetime) and not isinstance(start, dt.datetime):
            end = end.replace(tzinfo=None)
        if end is not None:
            length = _local(end, zone) - _local(start, zone)
        else:
            length = _moment(event, "DURATION") or dt.timedelta(0)
        if isinstance(at, tuple):
            start, end = at
            is_length = isinstance(end, dt.timedelta)
            length = end if is_length else _local(end, zone) - _local(start, zone)
        elif isinstance(at, dt.datetime) or (at and not isinstance(start, dt.datetime)):
            start = at
        elif at:
            start = dt.datetime.combine(at, _local(start, zone).time())
        if length < dt.timedelta(0):
            raise InvalidInput("It ends before it starts.")
        begins = _local(start, zone)
        ends = begins + length
        if begins.year not in YEARS:
            raise InvalidInput(f"Its year is outside {YEARS[0]} to {YEARS[-1]}.")
        is_timed = isinstance(start, dt.datetime)
        if is_timed:
            last = ends.date() if length >= dt.timedelta(1) else begins.date()
        else:  # The end of an all-day event is the day after its last.
            last = (ends - dt.timedelta(seconds=1)).date()
        kinds = [kind for each in _all(event, "CATEGORIES") for kind in getattr(each, "cats", ())]
        return Activity(
            _title(event),
            uid=self.uid,
            type=", ".join(map(str, kinds)) or None,
            location=_text(event, "LOCATION"),
            notes=_text(event, "DESCRIPTION"),
            timezone=zone.key,
            date=begins.date(),
            end_date=last if last > begins.date() else None,
            start_time=begins.time() if is_timed else None,
            end_time=ends.time() if is_timed and length else None,
        )

    def _zone(self, start: dt.date, repeats: bool) -> ZoneInfo:
        """The zone to store. A repeating event needs one whose clocks change when its own do."""
        if not (isinstance(start, dt.datetime) and start.tzinfo):
            return self.calendar_zone or self.default_zone
        if start.tzname() == "UTC":
            return self.calendar_zone or (ZoneInfo("UTC") if repeats else self.default_zone)
        if getattr(start.tzinfo, "key", None):
            return ZoneInfo(start.tzinfo.key)  # type: ignore[attr-defined]
        if not repeats:
            return self.default_zone
        # The file defines a zone of its own. Find a known one with the same offsets.
        samples = [start + dt.timedelta(weeks=n) for n in range(53)]
        offsets = [(each.replace(tzinfo=None), each.utcoffset()) for each in samples]
        for name in (self.default_zone.key, *sorted(available_timezones())):
            zone = ZoneInfo(name)
            if all(zone.utcoffset(when) == offset for when, offset in offsets):
                return zone
        raise InvalidInput("Its time zone matches no known one.")


def _with_rule(first: Activity, rule: Any) -> Activity | None:
    """The activity that repeats `first` by the rule. None if the rule selects no day."""
    parts = {name: [*map(str, values)] for name, values in rule.items() if values}
    repeat = parts.pop("FREQ", [""])[0].lower()
    every, count = (int(parts.pop(name, ["0"])[0]) for name in ("INTERVAL", "COUNT"))
    parts.pop("UNTIL", None)
    start = first.start_time or dt.time()
    for name, own in ("BYHOUR", start.hour), ("BYMINUTE", start.minute), ("BYSECOND", start.second):
        if parts.get(name) == [str(own)]:
            del parts[name]
    if repeat not in get_args(Repeat) or parts.keys() - _BY_DAY or not 0 <= every <= MAX_EVERY:
        raise InvalidInput(f"Its rule {rule.to_ical().decode()} is not supported.")
    if repeat != "weekly" or every <= 1 or parts.get("WKST") == ["MO"]:
        parts = {name: v for name, v in parts.items() if name != "WKST" or "BYWEEKNO" in parts}
    fields = _rule_fields(first, repeat, parts)
    series = replace(first, repeat=repeat, every=every or 1, **fields)
    if not _has_a_day(series):
        return None
    until = _last_day(first, rule["UNTIL"][0]) if rule.get("UNTIL") else None
    if count > 0:
        days = takewhile(lambda day: day.year in YEARS, series.all_days())
        *_, counted = first.date, *islice(days, count)
        until = min(until or counted, counted)
    if until and until < next(series.all_days()):
        return None
    return replace(series, until=until if until and until.year in YEARS else None)


def _rule_fields(first: Activity, repeat: str, parts: dict[str, list[str]]) -> dict[str, Any]:
    """A rule's BY parts as `weekdays` and `nth` if they fit those, or else as `rule`."""
    codes = parts.get("BYDAY", [])
    days = [*dict.fromkeys(_DAY_CODES[code[-2:].upper()] for code in codes)]
    nth = [int(code[:-2] or 0) for code in codes]
    if parts.keys() == {"BYDAY"}:
        if repeat == "weekly":
            return {"weekdays": days}
        if repeat == "monthly" and len(days) == 1 and {*nth} <= {*ORDINALS}:
            return {"weekdays": days, "nth": nth}
    text = ";".join(f"{name}={','.join(values)}" for name, values in parts.items())
    own = replace(first, repeat=repeat).rrule.split(";")[2:]
    if {*own} == {*filter(None, text.split(";"))}:
        return {}
    # Without BY parts, iCalendar skips the months that lack the day, where activities do not.
    month = f"BYMONTH={first.date.month};" * (repeat == "yearly")
    return {"rule": text or f"{month}BYMONTHDAY={first.date.day}"}


def _has_a_day(series: Activity) -> bool:
    """dateutil searches up to the year 9999 for a day such as 30 February, so start near that."""
    start = dt.datetime.combine(series.date, dt.time())
    late = start.replace(year=start.year + _LAST_CYCLE)
    return next(iter(rrulestr(series.rrule, dtstart=late)), None) is not None


def _last_day(first: Activity, until: dt.date) -> dt.date:
    """The last day on which an occurrence can start, at or before `until`."""
    if until.year not in YEARS or not (first.start_time and isinstance(until, dt.datetime)):
        return dt.date(*until.timetuple()[:3])
    end = _local(until, ZoneInfo(first.timezone))
    return end.date() - dt.timedelta(end.time() < first.start_time)
