"""The lifestyle plugin's calendar, going out and coming in as iCalendar."""

from datetime import date, timedelta
from pathlib import Path

import click.testing
import pytest

from thoughtline import InvalidInput
from thoughtline.interfaces.cli import plugins

pytestmark = pytest.mark.on("sqlite")

START = "DTSTART;TZID=Europe/Berlin:20270302T160000"
OWN_ZONE = """BEGIN:VTIMEZONE
TZID:Office time
BEGIN:STANDARD
DTSTART:19701025T030000
TZOFFSETFROM:+0200
TZOFFSETTO:+0100
RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10
END:STANDARD
BEGIN:DAYLIGHT
DTSTART:19700329T020000
TZOFFSETFROM:+0100
TZOFFSETTO:+0200
RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3
END:DAYLIGHT
END:VTIMEZONE
"""


def calendar(*events, head=""):
    """An .ics file of events that share a UID. `|` separates an event's lines."""
    body = "".join(f"BEGIN:VEVENT|UID:u|SUMMARY:Choir|{each}|END:VEVENT|" for each in events)
    return f"BEGIN:VCALENDAR|VERSION:2.0|{head}{body}END:VCALENDAR|".replace("|", "\r\n")


def spring(call):
    """The schedule from March to May 2027, without ids."""
    weeks = (str(date(2027, 3, 1) + timedelta(weeks=n)) for n in range(14))
    found = [each for day in weeks for each in call("get_week_schedule", week=day)["activities"]]
    return [each | {"id": None} for each in found]


def starts(call):
    return " ".join((each["start"] or each["date"])[5:16] for each in spring(call))


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (["DTSTART:20270302T150000Z"], "03-02T16:00"),
        (["DTSTART;VALUE=DATE:20270302|DTEND;VALUE=DATE:20270304|RRULE:"], "03-02 03-03"),
        (["DTSTART;VALUE=DATE:20270331|RRULE:FREQ=MONTHLY"], "03-31 05-31"),
        (["DTSTART:20270301|RRULE:FREQ=MONTHLY;BYMONTHDAY=1,15;COUNT=3"], "03-01 03-15 04-01"),
        (["DTSTART:20270301|RRULE:FREQ=MONTHLY;BYDAY=-1FR;UNTIL=20270401"], "03-01 03-26"),
        (["DTSTART:20270301|RRULE:FREQ=WEEKLY;COUNT=2;BYDAY=MO, TU"], "03-01 03-02"),
        (["DTSTART:20270301|RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30"], "03-01"),
        (["DTSTART:20270301|RRULE:FREQ=DAILY;UNTIL=20270228"], ""),
        ([f"{START}|RRULE:FREQ=DAILY;UNTIL=20270304T145959Z"], "03-02T16:00 03-03T16:00"),
        ([f"{START}|RDATE:20270310T080000Z"], "03-02T16:00 03-10T09:00"),
        (
            [
                f"{START}|RRULE:FREQ=WEEKLY;COUNT=4|EXDATE:20270309T150000Z",
                "RECURRENCE-ID:20270316T150000Z|DTSTART:20270317T170000Z",
                "RECURRENCE-ID:20270323T150000Z|DTSTART:20270323T150000Z|STATUS:CANCELLED",
            ],
            "03-02T16:00 03-17T18:00",
        ),
        (
            [
                "DTSTART:20270301|RRULE:FREQ=DAILY;COUNT=2|EXDATE:20270302|SEQUENCE:2",
                "RECURRENCE-ID:20270302|DTSTART:20270305|SEQUENCE:1",
            ],
            "03-01",
        ),
    ],
)
def test_events_keep_their_days(lifestyle_tool, events, expected):
    reply = lifestyle_tool("import_calendar", ics=calendar(*events), timezone="Europe/Berlin")
    assert (reply["skipped"], starts(lifestyle_tool)) == ([], expected)


@pytest.mark.parametrize("zone", ["Office time", "W. Europe Standard Time"])
def test_a_zone_with_another_name_keeps_its_summer_time(lifestyle_tool, zone):
    event = f"DTSTART;TZID={zone}:20270323T160000|RRULE:FREQ=WEEKLY;COUNT=2"
    lifestyle_tool("import_calendar", ics=calendar(event, head=OWN_ZONE), timezone="UTC")
    times = [each["start"][11:] for each in spring(lifestyle_tool)]
    assert times == ["16:00:00+01:00", "16:00:00+02:00"]


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (f"{START}|RRULE:FREQ=HOURLY", "not supported"),
        (f"{START}|DTEND:20270301T000000Z", "ends before"),
        (f"{START}|RDATE;VALUE=TIME:083000", "other than dates"),
        ("DTSTART;TZID=Nowhere:20270302T160000", "not known"),
        ("DTSTART:soon", "damaged"),
    ],
)
def test_an_event_that_cannot_be_kept_is_named(lifestyle_tool, event, reason):
    reply = lifestyle_tool("import_calendar", ics=calendar(event))
    assert reply["added"] == 0 and reason in reply["skipped"][0] and "Choir" in reply["skipped"][0]


@pytest.mark.parametrize("text", ["school.ics", calendar(START)[:-20]], ids=["path", "cut off"])
def test_what_is_no_whole_calendar_is_refused(lifestyle_tool, text):
    Path("school.ics").write_text(calendar(START))
    with pytest.raises(InvalidInput, match="VCALENDAR"):
        lifestyle_tool("import_calendar", ics=text)


def test_a_second_import_updates_the_first_and_can_be_undone(lifestyle_tool, plain):
    call = lifestyle_tool
    call("add_family_member", name="Emma")
    call("import_calendar", ics=calendar(START), member="emma")
    assert call("import_calendar", ics=calendar(START))["unchanged"] == 1
    assert call("import_calendar", ics=calendar(START.replace("T16", "T17")))["updated"] == 1
    cancelled = call("import_calendar", ics=calendar(f"{START}|STATUS:CANCELLED"))
    assert (cancelled["removed"], spring(call)) == (1, [])
    plain.undo(cancelled["change_id"])
    assert (starts(call), spring(call)[0]["member"]) == ("03-02T17:00", "Emma")


def test_an_export_comes_back_as_the_same_schedule(lifestyle_tool):
    call = lifestyle_tool
    call("add_family_member", name="Emma", birthday="29 February 2016")
    call("add_family_member", name="Leo")
    weekly = {"weekdays": ["tue"], "until": "2027-04-20", "except_on": ["2027-03-09"]}
    added = [
        call("add_activity", **{"date": "2027-03-01", "timezone": "America/New_York"} | given)
        for given in [
            {"title": "Swim; dive, float", "start_time": "9pm", "end_time": "1am", **weekly},
            {"title": "Rent", "date": "2027-01-31", "repeat": "monthly", "notes": "a\nb"},
            {"title": "Books", "repeat": "first Thursday of the month", "type": "club, fun"},
            {"title": "Trip", "end_date": "2027-03-04", "members": ["emma", "leo"]},
            {"title": "Camp", "end_date": "2027-03-03", "start_time": "6pm", "end_time": "9am"},
        ]
    ]
    before, exported = spring(call), call("export_calendar")["ics"]
    assert "TZID:America/New_York" in exported and "SUMMARY:Emma's birthday" in exported
    for each in added:
        call("remove_calendar_record", id=each["id"])
    assert call("import_calendar", ics=exported)["added"] == len(added)
    assert spring(call) == before


def test_the_command_reads_and_writes_files(lifestyle_operations, plain, monkeypatch):
    def run(name, *arguments):
        command = plugins._command(lifestyle_operations[name])
        return click.testing.CliRunner().invoke(command, arguments, catch_exceptions=False)

    monkeypatch.setenv("THOUGHTLINE_EMBEDDING_MODEL", "none")
    Path("school.ics").write_bytes(calendar(f"{START}|LOCATION:Café").encode("utf-8-sig"))
    assert "Choir: Tuesday 2 March 2027, 4:00pm" in run("import_calendar", "school.ics").stdout
    written = run("export_calendar").stdout_bytes
    assert written.startswith(b"BEGIN:VCALENDAR\r\n") and "Café".encode() in written


def test_a_files_own_zone_does_not_leak_into_the_next_import(lifestyle_tool):
    for head, hour in [(OWN_ZONE, "15"), (OWN_ZONE.replace(":+01", ":+05"), "11")]:
        text = calendar("DTSTART;TZID=Office time:20270302T160000", head=head)
        lifestyle_tool("import_calendar", ics=text, timezone="UTC")
        assert starts(lifestyle_tool) == f"03-02T{hour}:00"


@pytest.mark.parametrize("ending", ["\n", "\r", " \r\n"])
def test_line_endings_do_not_matter(lifestyle_tool, ending):
    text = calendar(f"{START}|LOCATION:Town | hall").replace("\r\n", ending)
    lifestyle_tool("import_calendar", ics=text)
    (found,) = spring(lifestyle_tool)
    assert (found["start"][:16], found["location"].split()) == (
        "2027-03-02T16:00",
        ["Town", "hall"],
    )
