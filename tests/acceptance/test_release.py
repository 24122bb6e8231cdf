"""The two promises: what a release offered still works, and what it stored still opens."""

import gzip
import json
from pathlib import Path

import pytest
from servers import postgres_database
from support import ROOT, found, sql
from surface import offered

from thoughtline import Memory

STORES = ROOT / "tests/stores"
RELEASES = ["0.1.0", "0.2.0"]
PROJECT = "bike-shop"


@pytest.mark.on("sqlite")
def test_the_public_surface_is_pinned():
    """Lines and parts may be added to surface.txt. None that was released may leave it."""
    assert offered() == read_surface(ROOT / "tests/surface.txt")


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("release", RELEASES)
def test_nothing_that_a_release_offered_is_gone(release):
    """Compares with the release's own file, so printing surface.txt anew cannot hide a loss."""
    present = offered()
    released = read_surface(STORES / f"release-{release}.surface.txt")
    assert released.keys() - present.keys() == set()
    assert {
        name: parts - present[name] for name, parts in released.items() if parts - present[name]
    } == {}
    newly_required = {
        name: {part for part in present[name] - parts if part.endswith("!")}
        for name, parts in released.items()
    }
    assert not any(newly_required.values())


def read_surface(path):
    lines = path.read_text("utf-8").splitlines()
    return {name: {*parts.split()} for name, _, parts in (f"{x} ".partition(": ") for x in lines)}


def unpacked(release, suffix):
    path = Path(f"released.{suffix}")
    path.write_bytes(gzip.decompress((STORES / f"release-{release}.{suffix}.gz").read_bytes()))
    return path


def check_whole(memory, release):
    """It holds every line of the release's own export, and works."""
    memory.export_file("now.jsonl", history=True)
    then, now = (
        [json.loads(line) for line in path.read_bytes().splitlines()[1:-1]]
        for path in (unpacked(release, "jsonl"), Path("now.jsonl"))
    )
    by_identity = {(line["type"], str(line["keys"] or line)): line for line in now}
    for line in then:
        assert line.items() <= by_identity[line["type"], str(line["keys"] or line)].items()

    assert "Fly.io" in found(memory, "where is the shop hosted?")[0]
    assert [check for check in memory.doctor() if check.status == "error"] == []
    revision = memory.history(action="revise")[0]
    memory.undo(revision.id)
    assert "three machines" in memory.get(revision.edits[0].thought_id).content
    assert memory.capture("Keys carry on").sightings == 1


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_store_opens_whole(backend, release):
    if backend == "sqlite":
        with Memory.open(unpacked(release, "db"), project=PROJECT) as memory:
            check_whole(memory, release)
        return
    with postgres_database(extension=False) as url:
        sql(url, unpacked(release, "sql").read_text("utf-8"))
        with Memory.open(url, project=PROJECT) as memory:
            check_whole(memory, release)


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_export_restores_whole(memory, release):
    memory = memory.using(project=PROJECT)
    assert memory.import_file(unpacked(release, "jsonl")).skipped == []
    check_whole(memory, release)
