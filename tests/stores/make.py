"""Writes a release's fixtures: `python tests/stores/make.py`, with the test servers running.

They hold the demo's data and something of everything else. Never write a released one again.
"""

import gzip
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).parent.resolve()
sys.path[:0] = [str(HERE.parent), str(HERE.parent.parent / "plugins/lifestyle/src")]

from servers import postgres_database  # noqa: E402
from thoughtline_lifestyle import crm  # noqa: E402
from thoughtline_lifestyle.calendar import activities, dates, family, ics  # noqa: E402
from thoughtline_lifestyle.household import add_household_item, add_vendor  # noqa: E402
from thoughtline_lifestyle.meals import plans, recipes  # noqa: E402

from thoughtline.interfaces.demo import sample_store  # noqa: E402

VERSION = tomllib.loads((HERE.parent.parent / "pyproject.toml").read_text())["project"]["version"]
SKOS = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
<http://example.org/bikes> a skos:Concept ; skos:prefLabel "Bikes"@en, "Räder"@de ;
    skos:notation "7" .
"""
ICS = """BEGIN:VCALENDAR
VERSION:2.0
BEGIN:VEVENT
UID:market@example.org
SUMMARY:Market
DTSTART;TZID=Europe/Berlin:20270306T090000
RRULE:FREQ=MONTHLY;BYMONTHDAY=6,20
END:VEVENT
END:VCALENDAR
"""


def add_the_rest(memory):
    Path("bikes.ttl").write_text(SKOS, "utf-8")
    memory.taxonomy.import_skos("bikes.ttl")
    memory.taxonomy.new_version()
    Path("notes.md").write_text("# Workshop\n- Tyres are stored upstairs\n- This line is erased\n")
    memory.import_file("notes.md")
    memory.erase(memory.recall("line erased").hits[0].thought.id)
    memory.observe([{"role": "user", "content": "We decided to sell cargo bikes."}], thread="talk")
    memory.undo(memory.history(memory.capture("This capture is undone").id)[0].id)
    memory.reviews.resolve(memory.reviews.list(status="open")[0].id, "replace")
    for source in ("mail", "chat"):
        thought = memory.capture("Der Großhändler liefert montags 🚲", source=source)
    memory.using(project="blog").capture("The blog runs on Ghost")
    memory.tokens.create("reader", rights="read")

    family.add_family_member(memory, "Child", birthday="29 February")
    swimming = {"weekdays": ["tue"], "start_time": "16:00", "timezone": "Europe/Berlin"}
    activities.add_activity(memory, "Swimming", "2027-03-01", member="child", **swimming)
    dates.add_important_date(memory, "Shop opened", "2020-05-01")
    recipes.add_recipe(memory, "Pancakes", 2, ["250 g flour"])
    plans.create_meal_plan(memory, [plans.Wish("2027-03-01", recipe="pancakes", servings=8)])
    add_household_item(memory, "Boiler", details={"litres": 80})
    add_vendor(memory, "Plumber", rating=4)
    crm.add_professional_contact(memory, "Wholesaler")
    crm.log_interaction(memory, "wholesaler", "Prices", follow_up="2027-03-01")
    crm.create_opportunity(memory, "Discount", "wholesaler")
    crm.link_thought_to_contact(memory, thought.id, "wholesaler")


def add_conversations_and_projects(memory):
    said = [("user", "Never ship on Fridays."), ("user", "We decided to lease a van.")]
    memory.observe(said, thread="planning", metadata={"user": "ana"}, wait=False)
    old, new = (memory.capture(f"The workshop opens at {hour}") for hour in (8, 9))
    answer = {"id": new.id, "verdict": "replaces", "other": old.id, "reason": "winter hours"}
    assert memory.settle([answer]).results[0].status == "applied"
    memory.capture_many({"content": f"Private line {n}", "thread": "private"} for n in range(2))
    memory.erase_many(thread="private", expect=memory.preview_erase(thread="private").digest)

    Path("adr").mkdir()
    record = (
        "# 1. Brake pads\n\nStatus: accepted\nDate: 2026-02-01\n\n## Decision\n\nWe stock {}.\n"
    )
    Path("adr/0001-brake-pads.md").write_text(record.format("resin pads"))
    memory.folders.add("adr")
    Path("adr/0001-brake-pads.md").write_text(record.format("sintered pads"))
    memory.folders.sync()

    for name in ("rentals", "gone"):
        memory.using(project=name).capture("A rental costs 15 euros a day")
    memory.projects.rename("rentals", "hire")
    memory.projects.keep_turns("hire", 30)
    memory.projects.erase("gone")


def add_richer_records(memory):
    family.add_family_member(memory, "Parent")
    both = {"members": ["child", "parent"], "timezone": "Europe/Berlin"}
    activities.add_activity(memory, "Bike tour", "2027-04-02", end_date="2027-04-04", **both)
    monthly = {"repeat": "first Thursday of the month", "start_time": "19:00"}
    activities.add_activity(memory, "Repair night", "2027-04-01", **monthly, **both)
    assert ics.import_calendar(memory, ICS).added == 1
    lines = ["2 (14 oz) cans tomatoes", "200g-250g pasta", "2 eggs plus 1 yolk"]
    recipes.add_recipe(memory, "Pasta bake", "4-6", lines)


def keep(suffix, data):
    assert os.fsencode(Path.cwd()) not in data and os.fsencode(HERE.parent.parent) not in data
    with (HERE / f"release-{VERSION}.{suffix}.gz").open("xb") as file:
        file.write(gzip.compress(data, mtime=0))


def main(pg_dump="pg_dump"):
    os.chdir(tempfile.mkdtemp())
    os.environ["XDG_STATE_HOME"] = tempfile.mkdtemp()  # for the list of synced folders
    # In a repository, a note is not stored by its path on this machine.
    subprocess.run(["git", "init", "-q", "."], check=True)
    subprocess.run(["git", "remote", "add", "origin", "https://example.org/shop.git"], check=True)
    with sample_store({"actor": "tech-lead"}) as memory, postgres_database(extension=True) as url:
        add_the_rest(memory)
        add_conversations_and_projects(memory)
        add_richer_records(memory)
        memory.maintain()
        keep("jsonl", Path(memory.export_file("all.jsonl", history=True).path).read_bytes())
        keep("db", Path(memory.backup("all.db").destination).read_bytes())
        memory.copy_to(url)
        dump = subprocess.check_output([pg_dump, "--rows-per-insert=100", "-O", "-x", url])
        keep("sql", re.sub(rb"(?m)^\\(un)?restrict .*", b"", dump))
    shutil.copy(HERE.parent / "surface.txt", HERE / f"release-{VERSION}.surface.txt")


if __name__ == "__main__":
    main(*sys.argv[1:])
