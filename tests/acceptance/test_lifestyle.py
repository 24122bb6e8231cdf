"""The lifestyle plugin, installed from its own wheel and driven by a real MCP client."""

import gzip
import os
import re
import shlex
import subprocess
import sys
from contextlib import asynccontextmanager
from datetime import date
from pathlib import Path

import pytest
from forked import run
from mcp_client import connect
from support import ROOT, serving

pytestmark = pytest.mark.anyio

FOLDER = ROOT / "plugins/lifestyle"
RELEASED = "tests/stores/release-0.1.0.jsonl.gz"
README = (FOLDER / "README.md").read_text("utf-8")
TOOLSETS = {
    name: {*re.findall(r"`(\w+)`", tools), f"update_{name}_record", f"remove_{name}_record"}
    for name, tools in re.findall(r"^\| `(\w+)` \| (.*)", README, re.M)
}
one_database = pytest.mark.on("sqlite")


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lifestyle")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-twheel", "-d", folder], cwd=FOLDER
    )
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--target"]
    subprocess.run([*install, folder / "site", *folder.glob("*.whl")], check=True)
    return folder / "site"


@pytest.fixture(autouse=True)
def installed(site, isolated, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("THOUGHTLINE_EMBEDDING_MODEL", "none")


@asynccontextmanager
async def using(toolset):
    """The scenario must call every tool of the toolset, and the server list no other toolset's."""
    used = set()
    async with connect(THOUGHTLINE_TOOLSETS=toolset, TZ="Europe/Berlin") as (client, _):

        async def call(tool, /, **arguments):
            used.add(tool)
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        async def refusal(tool, /, **arguments):
            result = await client.call_tool(tool, arguments)
            assert result.is_error, result.content
            return result.content[0].text

        listed = {tool.name for tool in (await client.list_tools()).tools}
        yield call, refusal
    assert listed & set().union(*TOOLSETS.values()) == used & TOOLSETS[toolset] == TOOLSETS[toolset]


def column(records, *names):
    return [tuple(map(each.get, names)) if names[1:] else each.get(names[0]) for each in records]


async def test_calendar(plain):
    async with using("calendar") as (call, refusal):

        async def week(day, *names, **options):
            return column(
                (await call("get_week_schedule", week=day, **options))["activities"], *names
            )

        async def upcoming(start, days):
            found = await call("get_upcoming_dates", start=start, days=days)
            return column(found["dates"], "title", "date", "years")

        emma = await call("add_family_member", name="Emma Roy", birthday="29 Feb 2016")
        await call("add_family_member", name="Léo Roy", relationship="Son", birthday="January 2")
        assert "already" in await refusal("add_family_member", name="emma roy")
        assert "in full" in await refusal("add_family_member", name="Gran", birthday="5 June 2160")
        sons = await call("list_family_members", relationship="son")
        assert column(sons["members"], "name", "birthday") == [("Léo Roy", "--01-02")]
        matches = await refusal("add_activity", title="Chess", date="2027-03-01", member="roy")
        assert "Emma Roy" in matches and "Léo Roy (Son, id " in matches

        swimming = await call(
            "add_activity",
            title="Swimming",
            type="sport",
            member="emma",
            date="2027-03-01",
            weekdays=["Tue"],
            start_time="4pm",
            end_time="17:00",
            until="2027-04-06",
        )
        assert await week("2027-03-28", "start") == ["2027-03-23T16:00:00+01:00"]
        assert await week("2027-03-29", "start") == ["2027-03-30T16:00:00+02:00"]
        assert await week("2027-03-29", "start", timezone="utc") == ["2027-03-30T14:00:00+00:00"]
        assert await week("2027-04-12", "start") == []
        await call("add_activity", title="Rent", date="31 January 2027", repeat="Monthly")
        assert await week("2027-02-22", "date") == ["2027-02-28"]
        night = {"date": "2027-03-28", "start_time": "2:30am", "end_time": "1am"}
        await call("add_activity", title="Night shift", member="leo", **night)
        assert await week("2027-03-28", "start", "end", member="LEO") == [
            ("2027-03-28T03:30:00+02:00", "2027-03-29T01:00:00+02:00")
        ]
        for search in ({"query": "swim"}, {"type": "Sport"}, {"member": "Emma"}):
            assert (await call("search_activities", **search))["activities"] == [swimming]
        changes = {"except_on": ["30 March 2027"], "member": None}
        await call("update_calendar_record", id=swimming["id"][:8], changes=changes)
        assert await week("2027-03-29", "title") == ["Rent"]
        assert await week("2027-04-05", "title", member="leo") == ["Swimming"]

        await call("add_important_date", title="Wedding", date="2010-12-30")
        await call(
            "add_important_date", title="Visa", date="2027-01-05", yearly=False, member="emma"
        )
        assert await upcoming("2026-12-26", 10) == [
            ("Wedding", "2026-12-30", 16),
            ("Léo Roy's birthday", "2027-01-02", None),
            ("Visa", "2027-01-05", None),
        ]
        assert await upcoming("2027-02-28", 0) == [("Emma Roy's birthday", "2027-02-28", 11)]
        assert await upcoming("2028-01-03", 60) == [("Emma Roy's birthday", "2028-02-29", 12)]
        removal = await call("remove_calendar_record", id=emma["id"])
        assert len(removal["removed"]) == 2 and await upcoming("2027-01-03", 60) == []
        plain.undo(removal["change_id"])
        assert len(await upcoming("2027-01-03", 60)) == 2
        again = await call("import_calendar", ics=(await call("export_calendar"))["ics"])
        assert (again["added"], again["updated"], again["unchanged"]) == (0, 0, 7)

        for given, cause in [
            ({}, "date is missing"),
            ({"date": "2027-03-01T16:00"}, "as start_time"),
            ({"date": "03/04/2027"}, "either way round"),
            ({"date": "2027-03-01", "start_time": "4"}, "16:30"),
            ({"date": "2027-03-01", "timezone": "../etc"}, "Europe/Berlin"),
            ({"date": "2027-03-01", "repeat": "daily", "until": "2026-01-01"}, "before its start"),
            ({"weekdays": ["someday"]}, "Choose from"),
        ]:
            assert cause in await refusal("add_activity", title="Chess", **given)


async def test_meals(plain):
    async with using("meals") as (call, refusal):

        async def shopping():
            found = await call("generate_shopping_list", week="2027-01-03")
            return column(found["items"], "name", "quantity", "unit")

        lines = ["250g flour", "2 eggs", "½ cup milk", "Salt, to taste"]
        await call("add_recipe", name="Pancakes", servings=2, ingredients=lines, tags=["Quick"])
        lines = ["1 kg Flour", {"name": "egg", "quantity": 1}, "1 cup flour", "4 tbsp milk", "salt"]
        bread = await call(
            "add_recipe", name="Bread", servings=8, ingredients=lines, cuisine="French"
        )
        for search, names in [
            ({"query": "pan"}, ["Pancakes"]),
            ({"cuisine": "french"}, ["Bread"]),
            ({"tag": "quick"}, ["Pancakes"]),
            ({"ingredient": "Eggs"}, ["Bread", "Pancakes"]),
        ]:
            assert column((await call("search_recipes", **search))["recipes"], "name") == names

        await call("create_meal_plan", meals=[{"day": "2026-12-29", "dish": "Replaced"}])
        await call("create_meal_plan", meals=[{"day": "2027-01-04", "recipe": "bread"}])
        meals = [
            {"day": "Fri", "recipe": "bread"},
            {"day": "2027-01-01", "meal": "Breakfast", "recipe": "pancakes", "servings": 4},
            {"day": "monday", "dish": "Leftovers"},
        ]
        plan = await call("create_meal_plan", week="2026-12-31", meals=meals)
        assert column(plan["meals"], "date", "dish") == [
            ("2026-12-28", "Leftovers"),
            ("2027-01-01", "Pancakes"),
            ("2027-01-01", "Bread"),
        ]
        wrong = [{"day": "monday", "recipe": "soup"}]
        assert "no recipe" in await refusal("create_meal_plan", week="2026-12-31", meals=wrong)
        assert plan.pop("replaced") == 1
        assert await call("get_meal_plan", week="2026-12-28") == plan
        assert await shopping() == [
            ("eggs", 5, None),
            ("flour", 1, "cup"),
            ("flour", 1.5, "kg"),
            ("milk", 1.25, "cup"),
            ("Salt", None, None),
        ]

        await call("update_recipe", recipe="pancakes", changes={"ingredients": ["1 lb butter"]})
        await call("update_meals_record", id=plan["meals"][1]["id"], changes={"servings": 3})
        assert "It has: name" in await refusal("update_recipe", recipe="bread", changes={"x": 1})
        assert len((await call("remove_meals_record", id=bread["id"]))["removed"]) == 3
        assert await shopping() == [("butter", 1.5, "lb")]


async def test_household(plain):
    async with using("household") as (call, refusal):
        paint = {"name": "Wall paint", "category": "Paint", "details": {"colour": "Sea Salt"}}
        hall = await call("add_household_item", location="Hall", **paint)
        bath = await call("add_household_item", location="Bathroom", **paint)
        await call("add_household_item", name="Boiler", category="Appliance", location="Cellar")
        for search, total in [({"query": "sea wall"}, 2), ({"category": "appliance"}, 1), ({}, 3)]:
            assert (await call("search_household_items", **search))["total"] == total
        assert (await call("search_household_items", location="bath"))["items"] == [bath]
        assert "(Hall, id " in await refusal("get_household_item", item="wall paint")
        assert await call("get_household_item", item=hall["id"][:8]) == hall
        await call("remove_household_record", id=hall["id"])
        assert await call("get_household_item", item="paint") == bath

        pipes = await call("add_vendor", name="Pipes", service="Plumber", rating=3)
        await call("add_vendor", name="Taps", service="plumbing", rating=4, last_used="May 3, 2026")
        await call("add_vendor", name="Sparks", service="Electrician")
        assert "<= 5" in await refusal(
            "update_household_record", id=pipes["id"], changes={"rating": 6}
        )
        await call("update_household_record", id=pipes["id"], changes={"rating": 5})
        found = await call("list_vendors", service="plumber")
        assert column(found["vendors"], "name", "last_used") == [
            ("Pipes", None),
            ("Taps", "2026-05-03"),
        ]


async def test_contacts(plain):
    async with using("crm") as (call, refusal):

        async def due(days):
            found = await call("get_follow_ups_due", start="2027-03-10", days=days)
            return column(found["follow_ups"], "contact", "days_overdue")

        who = {"company": "Acme", "title": "Buyer", "notes": "Met in Lyon", "tags": ["Retail"]}
        ana = await call("add_professional_contact", name="Ana Diaz", **who)
        await call("add_professional_contact", name="Ana Berg", follow_up="2027-03-15")
        for query in ("diaz", "ACME", "buyer", "lyon", "retail"):
            assert (await call("search_contacts", query=query))["contacts"] == [ana]
        assert "Ana Diaz (Acme" in await refusal("log_interaction", contact="Ana", summary="Call")

        first = {"summary": "Demo", "date": "2027-02-01", "follow_up": "2027-03-01"}
        await call("log_interaction", contact="Diaz", **first)
        await call("log_interaction", contact="Diaz", summary="Fair", date="2027-01-05")
        assert (await due(4), await due(5)) == (
            [("Ana Diaz", 9)],
            [("Ana Diaz", 9), ("Ana Berg", 0)],
        )
        last = {"summary": "Quote sent", "date": "2027-03-09", "settles_follow_ups": True}
        await call("log_interaction", contact=ana["id"], **last)
        assert await due(4) == []

        deal = await call("create_opportunity", title="Pilot", contact="Diaz", value=9000)
        await call("update_crm_record", id=deal["id"], changes={"stage": "Won"})
        assert column((await call("list_opportunities"))["opportunities"], "stage") == ["won"]
        thought = plain.capture("Acme buys in spring")
        link = {"thought_id": thought.id[:8], "contact": "Ana Diaz"}
        assert await call("link_thought_to_contact", **link) == await call(
            "link_thought_to_contact", **link
        )
        history = await call("get_contact_history", contact="ana diaz")
        assert column(history["interactions"], "summary") == ["Quote sent", "Demo", "Fair"]
        assert column(history["opportunities"], "title", "stage") == [("Pilot", "won")]
        assert [each["thought"]["content"] for each in history["thoughts"]] == [thought.content]
        assert len((await call("remove_crm_record", id=ana["id"]))["removed"]) == 6
        assert plain.get(thought.id) == thought


@one_database
def test_the_readmes_commands_run_and_every_tool_has_a_route(plain):
    results = [run(*shlex.split(line)) for line in re.findall("^thoughtline (.*)", README, re.M)]
    assert [each.stderr for each in results] == [""] * 6
    assert "Swimming" in results[2].stdout and "quantity: 375.0" in results[5].stdout
    with serving(plain.tokens.create("app")) as api:
        paths = api.get("/openapi.json").json()["paths"]
        routed = {o["operationId"] for p in paths if "/plugins/" in p for o in paths[p].values()}
        assert routed == set().union(*TOOLSETS.values()) and len(routed) == 28 + 8
        found = api.get("/v1/plugins/lifestyle/dates", params={"start": "2027-02-01"}).json()
        assert column(found["dates"], "date") == ["2027-02-28"]


@one_database
def test_ingredients_are_read_as_recipes_write_them():
    from thoughtline_lifestyle.meals.ingredients import ingredients

    for line, expected in {
        "1 1/2 Cups of flour, sifted": ("flour", 1.5, "cup"),
        "1½ tsp. salt": ("salt", 1.5, "tsp"),
        "1-1/2 lbs beef": ("beef", 1.5, "lb"),
        "- 1,5 l water": ("water", 1.5, "l"),
        "2-3 cloves garlic": ("garlic", 3, "clove"),
        "1 to 2 oranges": ("oranges", 2, None),
        "4 cloves": ("cloves", 4, None),
        "2 x 400 g tins tomatoes": ("tomatoes", 800, "g"),
        "1 (14 oz) can beans": ("beans", 14, "oz"),
        "8 fl. oz. cream (cold)": ("cream", 8, "fl oz"),
        "1 pinch nutmeg": ("nutmeg", 1, "pinch"),
        "2% milk": ("2% milk", None, None),
        "Flour: 500 g": ("Flour", 500, "g"),
        "1 cup (240 ml) milk": ("milk", 1, "cup"),
        "2 boneless, skinless thighs": ("boneless skinless thighs", 2, None),
        "200g/7oz butter": ("butter", 200, "g"),
        "1 lb 4 oz beef": ("beef", 1.25, "lb"),
        "1 and 1/2 c rice": ("rice", 1.5, "cup"),
        "1-inch piece of ginger": ("1-inch piece of ginger", None, None),
        "One onion": ("onion", 1, None),
        "five spice powder": ("five spice powder", None, None),
        "about 2 heaped T cocoa": ("cocoa", 2, "tbsp"),
        "2 large eggs": ("eggs", 2, None),
    }.items():
        assert column(ingredients([line], ""), "name", "quantity", "unit") == [expected], line
    for line in ("1,500 g flour", "1.500 g flour", "1/0 cup milk", "500 g"):
        with pytest.raises(Exception, match="Write it like"):
            ingredients([line], "")


@one_database
def test_days_are_read_as_people_say_them(monkeypatch):
    from thoughtline_lifestyle import days

    monkeypatch.setattr(days, "today", lambda: date(2026, 12, 23))  # a Wednesday
    for text, coming, last in [
        ("Fri", "2026-12-25", "2026-12-18"),
        ("wednesday", "2026-12-23", "2026-12-23"),
        ("next Tuesday", "2026-12-29", "2026-12-29"),
        ("last wednesday", "2026-12-16", "2026-12-16"),
        ("Jan 5th", "2027-01-05", "2026-01-05"),
        ("29 February", "2028-02-29", "2024-02-29"),
        ("2027-01-05T00:00:00+14:00", "2027-01-05", "2027-01-05"),
    ]:
        assert (str(days.day(text, "")), str(days.past_day(text, ""))) == (coming, last)
    with pytest.raises(Exception, match="2026-12-25 or 2027-01-01"):
        days.day("next friday", "")


@one_database
def test_a_birthday_is_read_with_or_without_its_year():
    from thoughtline_lifestyle.calendar.anniversaries import anniversary, occasions

    for text in ("--02-28", "28.2.", "2/28", "Feb 28th", "28 of february"):
        assert anniversary(text, "birthday") == "--02-28", text
    for text in ("03/04", "30 February", "March 1990", "soon"):
        with pytest.raises(Exception, match="which day and month"):
            anniversary(text, "birthday")
    assert [*occasions("2028-02-29", date(2026, 1, 1), date(2027, 12, 31))] == []


@one_database
def test_the_records_of_a_release_are_read(plain):
    from thoughtline_lifestyle import crm, household
    from thoughtline_lifestyle.calendar import activities, dates
    from thoughtline_lifestyle.meals import shopping

    Path("old.jsonl").write_bytes(gzip.decompress((ROOT / RELEASED).read_bytes()))
    (memory := plain.using(project="bike-shop")).import_file("old.jsonl")
    (swimming,) = activities.get_week_schedule(memory, "2027-03-01").activities
    assert (swimming.member, swimming.start.isoformat()) == ("Child", "2027-03-02T16:00:00+01:00")
    assert len(dates.get_upcoming_dates(memory, 364).dates) == 2
    assert shopping.generate_shopping_list(memory, "2027-03-01").items[0].quantity == 1000
    assert household.get_household_item(memory, "boiler").details == {"litres": 80}
    assert household.list_vendors(memory).vendors[0].rating == 4
    history = crm.get_contact_history(memory, "wholesaler")
    assert [*map(len, (history.interactions, history.opportunities, history.thoughts))] == [1, 1, 1]


@one_database
def test_trips_rules_and_ranges_of_release_0_2_0_keep_their_meaning(plain):
    from thoughtline_lifestyle.calendar import activities
    from thoughtline_lifestyle.meals import recipes

    export = ROOT / RELEASED.replace("0.1.0", "0.2.0")
    Path("old.jsonl").write_bytes(gzip.decompress(export.read_bytes()))
    (memory := plain.using(project="bike-shop")).import_file("old.jsonl")
    week = activities.get_week_schedule(memory, "2027-04-01").activities
    days = [(each.title, each.date.day) for each in week if each.title != "Swimming"]
    assert days == [("Repair night", 1), ("Bike tour", 2), ("Bike tour", 3), ("Bike tour", 4)]
    (bake,) = recipes.search_recipes(memory, "bake").recipes
    assert (bake.servings_up_to, bake.ingredients[1].at_least) == (6, 200)
