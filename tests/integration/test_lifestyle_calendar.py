"""The lifestyle plugin's dates, activities, follow-ups and opportunities, on a fixed Tuesday."""

import sys
from datetime import UTC, date, datetime, timedelta

import pytest

from thoughtline import InvalidInput

pytestmark = pytest.mark.on("sqlite")

TODAY = date(2026, 12, 29)


@pytest.fixture(autouse=True)
def module(lifestyle_operations, monkeypatch):
    """Fixes today's date, and returns a function that gets one of the plugin's modules."""
    for name, each in sys.modules.items():
        if name.startswith("thoughtline_lifestyle") and hasattr(each, "today"):
            monkeypatch.setattr(each, "today", lambda: TODAY)
    return lambda name: sys.modules[f"thoughtline_lifestyle.{name}"]


@pytest.fixture
def call(lifestyle_tool):
    return lifestyle_tool


@pytest.fixture
def change(call):
    def update(record, **changes):
        toolset = "calendar" if record.keys() & {"timezone", "birthday"} else "crm"
        return call(f"update_{toolset}_record", id=record["id"], changes=changes)

    return update


def week(call, day, *names, **options):
    found = call("get_week_schedule", week=day, **options)["activities"]
    return [tuple(map(each.get, names)) if names[1:] else each[names[0]] for each in found]


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "2 weeks": "2027-01-12",
        "in a fortnight": "2027-01-12",
        "1 week and 2 days": "2027-01-07",
        "in 2 weeks time": "2027-01-12",
        "a week from friday": "2027-01-08",
        "three days ago": "2026-12-26",
        "the day after tomorrow": "2026-12-31",
        "28 December": "2026-12-28",
        "15 August": "2027-08-15",
        "this monday": "2026-12-28",
        "next monday": "2027-01-04",
        "friday next week": "2027-01-08",
        "Thursday 7 January": "2027-01-07",
        "Thurs., Jan. 7th, 2027": "2027-01-07",
        "Thursday 5 November": "2026-11-05",
        "the 3rd of March": "2027-03-03",
        "the 15th": "2027-01-15",
        "4 business days": "2027-01-04",
        "tomorrow morning": "2026-12-30",
        "tomorrow at 5": "2026-12-30",
        "25. 3. 2027": "2027-03-25",
        "2027-03-05 10:00 CET": "2027-03-05",
        "1/15": "2027-01-15",
        "15.1.27": "2027-01-15",
        "05-Mar-2027": "2027-03-05",
        "2027/3/1": "2027-03-01",
        "5 March 2027 at 4pm": "2027-03-05",
        "end of February": "2027-02-28",
        "end of next month": "2027-01-31",
    }.items(),
)
def test_a_day_is_read(module, text, expected):
    assert str(module("days").day(text, "date")) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    {
        "3/4": "3 April or 4 March",
        "5 November": "2026-11-05 or 2027-11-05",
        "Wednesday 7 January": "Wednesday 6 January 2027 or Thursday 7 January 2027",
        "last monday": "2026-12-21 or 2026-12-28",
        "March 2027": "Which day",
        "15-19 February": "not one date",
        "30 February": "not one date",
        "2027-13-01": "not one date",
        "in 9999 years": "not one date",
    }.items(),
)
def test_an_unclear_day_is_refused(module, text, message):
    with pytest.raises(InvalidInput, match=message):
        module("days").day(text, "date")


@pytest.mark.parametrize(
    ("text", "first", "last", "count"),
    [
        ("15-19 February", "2027-02-15", "2027-02-19", 5),
        ("Feb 15\u201319, 2028", "2028-02-15", "2028-02-19", 5),
        ("Mon 15 to Fri 19 Feb", "2027-02-15", "2027-02-19", 5),
        ("28 Dec - 3 Jan", "2026-12-28", "2027-01-03", 7),
        ("28 Dec to 3 Jan 2028", "2027-12-28", "2028-01-03", 7),
        ("2027-02-15..2027-02-16", "2027-02-15", "2027-02-16", 2),
        ("2/15-2/19", "2027-02-15", "2027-02-19", 5),
        ("friday to monday", "2027-01-01", "2027-01-04", 4),
        ("July-August", "2027-07-01", "2027-08-31", 62),
        ("2, 9 and 16 March", "2027-03-02", "2027-03-16", 3),
        ("Monday, March 1, 2027", "2027-03-01", "2027-03-01", 1),
    ],
)
def test_a_run_of_days_is_read(module, text, first, last, count):
    days = module("calendar.periods").each_day(text, "except_on")
    assert (str(days[0]), str(days[-1]), len(days)) == (first, last, count)


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ("2pm", "4:30", "14:00 16:30"),
        ("9:00", "5:30", "09:00 17:30"),
        ("4:30", "5:30pm", "16:30 17:30"),
        ("7:30", "8:30pm", "19:30 20:30"),
        ("7:30", "6pm", "07:30 18:00"),
        ("9:00", "22:00", "09:00 22:00"),
        ("2-4pm", None, "14:00 16:00"),
        ("11-1pm", None, "11:00 13:00"),
        ("22:00", "6:00", "22:00 06:00"),
        ("8pm", "midnight", "20:00 00:00"),
    ],
)
def test_a_start_and_an_end_explain_each_other(module, start, end, expected):
    assert "{:%H:%M} {:%H:%M}".format(*module("calendar.hours").hours(start, end)) == expected


@pytest.mark.parametrize(
    ("given", "when"),
    [
        ({"weekdays": ["mon-fri"]}, "Every week on Monday, Tuesday, Wednesday, Thursday, Friday,"),
        ({"weekdays": ["tuesdays and Thurs"]}, "Every week on Tuesday, Thursday,"),
        ({"date": "every weekend"}, "Every week on Saturday, Sunday,"),
        ({"repeat": "every other monday"}, "Every 2 weeks on Monday, from Monday 4 January 2027"),
        ({"repeat": "last Friday of every 3 months"}, "Every 3 months on the last Friday,"),
        ({"repeat": "monthly", "weekdays": ["1st thu", "3rd thu"]}, "the first and third Thursday"),
        ({"repeat": "daily", "until": "March 2027"}, "until Wednesday 31 March 2027"),
        ({"date": "1 Sept 2027", "repeat": "daily", "until": "June"}, "until Friday 30 June 2028"),
        ({"date": "friday", "start_time": "10pm", "end_time": "6am"}, "to 6:00am the next day"),
        ({"date": "this weekend"}, "Saturday 2 January 2027 to Sunday 3 January 2027"),
        ({"date": "12 Jan", "end_date": "the 14th"}, "to Thursday 14 January 2027"),
        ({"date": "friday to sunday", "repeat": "fortnightly"}, "to Sunday 3 January 2027"),
        ({"date": "4-8 January", "repeat": "daily"}, "until Friday 8 January 2027"),
        ({"date": "4 Jan - 26 March", "weekdays": ["mon"]}, "until Friday 26 March 2027"),
        ({"repeat": "monthly on the 25th"}, "on day 25, from Monday 25 January 2027"),
        ({"date": "last day of the month"}, "on its last day, from Thursday 31 December 2026"),
    ],
)
def test_an_activity_says_what_was_understood(call, given, when):
    assert when in call("add_activity", title="Club", **given)["when"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"date": "friday", "start_time": "4:30"}, "04:30 or 16:30"),
        ({"date": "friday", "start_time": "16:00", "end_time": "15:00"}, "next day"),
        ({"date": "friday", "start_time": "11:00", "end_time": "10:30"}, "next day or 22:30"),
        ({"date": "friday", "except_on": ["friday"]}, "happens once"),
        ({"date": "19-15 February"}, "earlier day first"),
        ({"repeat": "biweekly"}, "twice a week"),
        ({"repeat": "every second tuesday"}, "second tuesday of the month"),
        ({"repeat": "monthly", "weekdays": ["thu"]}, "first thursday of the month"),
        ({"repeat": "weekly", "weekdays": ["first thursday"]}, "weekly or monthly"),
        ({"weekdays": ["sat"], "until": "tomorrow"}, "never happen"),
    ],
)
def test_an_unclear_activity_is_refused(call, given, message):
    with pytest.raises(InvalidInput, match=message):
        call("add_activity", title="Club", **given)


@pytest.mark.parametrize("text", ["28 December", "this monday", "week of 3 January"])
def test_a_week_is_the_nearest(call, text):
    assert call("get_week_schedule", week=text)["week"] == "2026-12-28"


def test_the_first_thursday_of_the_month(call, change):
    club = call("add_activity", title="Books", repeat="first Thursday of the month")
    days = [week(call, day, "date") for day in ("today", "7 Jan", "14 Jan", "1 Feb", "1 April")]
    assert days == [[], ["2027-01-07"], [], ["2027-02-04"], ["2027-04-01"]]
    assert "the first Friday" in change(club, weekdays="friday")["when"]
    assert change(club, repeat="tuesdays")["when"].startswith("Every week on Tuesday")


def test_exceptions_accumulate_and_can_be_removed(call, change):
    swim = call("add_activity", title="Swim", weekdays=["tue"], except_on=["15-19 February"])
    assert change(swim, except_on=["2 March"])["when"].endswith(
        "except Monday 15 February 2027 to Friday 19 February 2027, Tuesday 2 March 2027"
    )
    assert week(call, "16 Feb", "title") == week(call, "2 March", "title") == []
    with pytest.raises(InvalidInput, match="skipped already"):
        change(swim, except_on=["2 March"])
    assert change(swim, except_on={"remove": "February"})["except_on"] == ["2027-03-02"]
    with pytest.raises(InvalidInput, match="move to that weekday"):
        change(swim, date="sunday")
    assert change(swim, weekdays={"add": "thursdays"})["weekdays"] == ["tuesday", "thursday"]


def test_moving_a_start_past_the_end_keeps_the_length(call, change):
    lesson = call("add_activity", title="Piano", date="friday", start_time="4pm", end_time="4:45")
    assert change(lesson, start_time="5:30pm")["when"].endswith("5:30pm to 6:15pm")
    assert change(lesson, end_time="6:30")["when"].endswith("5:30pm to 6:30pm")


def test_a_trip_shows_on_each_day_and_moves_whole(call, change):
    times = {"start_time": "18:00", "end_time": "15:00", "timezone": "UTC"}
    trip = call("add_activity", title="Ski", date="2-5 January", **times)
    assert week(call, "today", "part", "start", "end") + week(call, "4 Jan", "part", "end") == [
        ("day 1 of 4", "2027-01-02T18:00:00Z", None),
        ("day 2 of 4", None, None),
        ("day 3 of 4", None),
        ("day 4 of 4", "2027-01-05T15:00:00Z"),
    ]
    assert change(trip, date="9 January")["end_date"] == "2027-01-12"


def test_a_shared_activity_outlives_one_of_its_members(call, change, plain):
    emma, leo, _ = (call("add_family_member", name=name) for name in ("Emma", "Leo", "Sam"))
    judo = call("add_activity", title="Judo", date="friday", member="emma and leo")
    assert week(call, "today", "member", member="leo") == ["Emma, Leo"]
    assert week(call, "today", "member", member="sam") == []
    assert call("search_activities", member="emma")["activities"] == [judo]
    change(judo, members={"add": "sam", "remove": "emma"})
    assert week(call, "today", "member") == ["Leo, Sam"]
    change(judo, members=["leo", "emma"])
    call("remove_calendar_record", id=emma["id"])
    assert week(call, "today", "member") == ["Leo"]
    removal = call("remove_calendar_record", id=leo["id"])
    assert week(call, "today", "member") == []
    plain.undo(removal["change_id"])
    assert week(call, "today", "member") == ["Leo"]


def test_a_birthday_party_does_not_hide_the_birthday(call):
    call("add_family_member", name="Emma", birthday="16 January 2018")
    call("add_important_date", title="Emma's birthday party", date="2027-01-16", member="emma")
    assert [(d["title"], d["years"]) for d in call("get_upcoming_dates", days=400)["dates"]] == [
        ("Emma's birthday party", None),
        ("Emma's birthday", 9),
        ("Emma's birthday", 10),
    ]
    call("add_important_date", title="Emma's Birthday", date="16 January")
    assert len(call("get_upcoming_dates")["dates"]) == 2


def test_a_birthday_is_past_when_added_and_when_updated(call, change):
    gran = call("add_family_member", name="Gran", birthday="20/1/38")
    assert gran["birthday"] == "1938-01-20"
    assert change(gran, birthday="20/1/58")["birthday"] == "1958-01-20"
    with pytest.raises(InvalidInput, match="ahead"):
        change(gran, birthday="20/1/2058")


@pytest.fixture
def log(call):
    call("add_professional_contact", name="Ana")
    return lambda summary="Call", **more: call(
        "log_interaction", contact="ana", summary=summary, **more
    )


def due(call):
    return [each["note"] for each in call("get_follow_ups_due", days=100)["follow_ups"]]


def test_a_follow_up_comes_after_its_interaction(log):
    assert log(follow_up="2 weeks")["follow_up"] == "2027-01-12"
    met = log(date="21 December", follow_up="28 December")
    assert (met["date"], met["follow_up"]) == ("2026-12-21", "2026-12-28")
    with pytest.raises(InvalidInput, match="2027-01-04 or 2027-01-12"):
        log(date="21 December", follow_up="2 weeks")
    with pytest.raises(InvalidInput, match="2026-12-28 or 2027-12-28"):
        log(follow_up="28 December")


def test_settling_one_follow_up_leaves_the_others(call, change, log):
    invoice = log("Sent the invoice", follow_up="friday")
    log("Renewal", follow_up="March")
    with pytest.raises(InvalidInput, match=r"Which follow-up.*invoice.*Renewal"):
        log(settles_follow_ups=True)
    assert [each["id"] for each in log(settles=["invoice"])["settled"]] == [invoice["id"]]
    assert due(call) == ["Renewal"]
    change(invoice, follow_up="15 January")
    assert due(call) == ["Sent the invoice", "Renewal"]
    assert len(log(settles=["all"])["settled"]) == 2 and due(call) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "5,000": (5000, None),
        "$1,250,000.50": (1250000.5, "$"),
        "€1.200,50": (1200.5, "EUR"),
        "12,5": (12.5, None),
        "1.5k gbp": (1500, "GBP"),
        "CHF 12'000": (12000, "CHF"),
        "500 MXN": (500, "MXN"),
    }.items(),
)
def test_a_sum_of_money_is_read(module, text, expected):
    assert module("crm.amounts").money(text, "value") == expected


def test_opportunities_are_listed_with_their_open_value(call, change, log):
    won = call("create_opportunity", title="Audit", value=700, currency="EUR", stage="won")
    call("create_opportunity", title="Fair", value="5,000", currency="eur")
    call("create_opportunity", title="Pilot", value="€2k", contact="ana", expected_close="March")
    listed = call("list_opportunities")
    assert [(o["title"], o["contact"], o["expected_close"]) for o in listed["opportunities"]] == [
        ("Pilot", "Ana", "2027-03-31"),
        ("Fair", None, None),
        ("Audit", None, None),
    ]
    assert listed["open_value"] == {"EUR": 7000}
    for options, total in [({"stage": "open"}, 2), ({"contact": "ana"}, 1), ({"query": "aud"}, 1)]:
        assert call("list_opportunities", **options)["total"] == total
    assert change(won, value="1,400")["value"] == 1400
    with pytest.raises(InvalidInput, match="5000 or 5"):
        change(won, value="5.000")


def test_a_history_follows_a_superseded_thought(call, log, plain):
    first = latest = plain.capture("Ana works at Acme")
    call("link_thought_to_contact", thought_id=first.id, contact="ana")
    for text in ("Ana works at Globex", "Ana works at Initech"):
        latest = plain.capture(text, supersedes=latest.id)
    later = datetime.now(UTC) + timedelta(30)
    plain.capture("Ana is retired", supersedes=latest.id, at=later)
    (shown,) = call("get_contact_history", contact="ana")["thoughts"]
    assert (shown["thought"]["content"], shown["replaces"]) == ("Ana works at Initech", first.id)
