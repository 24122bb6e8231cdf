import json
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from chats import said
from markdown_it import MarkdownIt
from support import fill, found, run_json, sql

from thoughtline import Conflict, InvalidInput, Memory
from thoughtline.store import tables
from thoughtline.transfer.export import schema as lines

NO_MODELS = {"embedding_model": "none", "inference_model": "none"}
SKOS = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
<http://example.org/fruit> a skos:Concept ; skos:prefLabel "Fruit"@en, "Obst"@de ;
    skos:notation "7" .
"""


@pytest.fixture
def rich():
    """A store with something of everything."""
    with Memory.open(**NO_MODELS) as memory:
        old = memory.capture("We deploy on Heroku", topics=["ops:hosting"], at="2024-01-01")
        new = memory.capture("We deploy on Fly.io", supersedes=old.id, metadata={"n": [1, True]})
        shared = memory.capture("Ünïcode\r\n\ttext \u2028 🎉", scope="global", confidence=0)
        memory.capture(shared.content, scope="global", source="again")
        memory.link(new.id, shared.id, "depends on")
        memory.pin(new.id)
        memory.archive(memory.capture("Old", valid_until="2020-01-01", category="operations").id)
        fill(
            memory,
            ["We use pnpm.", "we use pnpm", "Timeout is 30 seconds", "Timeout is 60 seconds"],
        )
        memory.consolidate()
        memory.observe([said("user", "We decided to use Redis for queues.")], thread="talk")
        Path("fruit.ttl").write_text(SKOS)
        memory.taxonomy.import_skos("fruit.ttl")
        memory.taxonomy.rename("ops:hosting", "ops:cloud")
        memory.intents.register(["deploy"])
        for run in range(3):
            memory.intents.record("ship it", "deploy", state="filled", run_id=f"r{run}")
        Path("note.md").write_text("- zanzibar\n- A note")
        memory.import_file("note.md")
        memory.erase(memory.recall("zanzibar").hits[0].thought.id)
        memory.undo(memory.history(memory.capture("Taken back").id)[0].id)
        memory.using(project="blog").capture("The blog runs on Ghost")
        memory.maintain()
        yield memory


def state(memory):
    thoughts = memory.browse(limit=None, include_hidden=True)
    memory.taxonomy.export_skos("concepts.ttl")
    return {
        "thoughts": thoughts,
        "links": [memory.related(t.id, include_hidden=True).links for t in thoughts],
        "reviews": memory.reviews.list(),
        "concepts": (memory.taxonomy.list(), Path("concepts.ttl").read_text()),
        "summaries": (memory.taxonomy.summaries(), memory.taxonomy.snapshots()),
        "intents": (memory.intents.capabilities(), memory.intents.explain("ship it").events),
        "recall": [found(memory, "deploy", as_of=at) for at in (None, "2025-01-01")],
        "brief": memory.context().text,
    }


def other(backend):
    return "sqlite" if backend == "postgresql" else "postgresql"


@pytest.mark.on("sqlite")
def test_every_column_of_every_lasting_table_is_exported():
    exported = {kind.table: kind for kind in (*lines.STATE, *lines.HISTORY)}
    assert {table.name for table in tables.metadata.tables.values() if table not in exported} == {
        *("passages", "embeddings", "phrase_vectors", "lessons", "feed", "followers"),
        *("feed_cursors", "pending_scrubs", "unfinished_imports"),
        *("tokens", "tickets", "jobs", "job_runs", "schedules", "request_counts"),
    }
    missing = {
        f"{table.name}.{name}"
        for table, kind in exported.items()
        for name in {*table.c.keys()} - {*kind.__struct_fields__, *lines.key_columns(kind)}
    }
    assert missing == {"thoughts.fingerprint"}


def test_an_export_restores_an_equal_project_on_the_other_database(rich, new_store, backend):
    exported = rich.export_file("shop.jsonl")
    assert (exported.projects, "not in it: 1" in exported.notice) == (["shop"], True)
    assert "Ghost" not in Path("shop.jsonl").read_text()
    with Memory.open(new_store(other(backend)), **NO_MODELS) as copy:
        assert copy.import_file("shop.jsonl", dry_run=True).added == exported.counts["thought"]
        result = copy.import_file("shop.jsonl")
        assert (result.added, result.skipped, result.warnings) == (
            exported.counts["thought"],
            [],
            [],
        )
        assert state(copy) == state(rich)
        again = copy.import_file("shop.jsonl")
        assert (again.added, again.known, again.change_id) == (0, result.added, None)
        assert (copy.import_file("note.md").added, copy.reflect().thoughts) == (0, [])
        copy.undo(result.change_id)
        assert (copy.stats().total, copy.intents.list(), copy.taxonomy.resolve("Obst")) == (
            0,
            [],
            None,
        )


def test_with_its_history_the_whole_store_comes_back_and_can_be_undone(rich, new_store, backend):
    rich.export_file("all.jsonl", history=True)
    with Memory.open(new_store(other(backend)), **NO_MODELS) as copy:
        assert found(copy, "deploy") == []
        assert "blog" in copy.import_file("all.jsonl").warnings[0].reason
        assert (state(copy), copy.history()) == (state(rich), rich.history())
        copy.export_file("again.jsonl", history=True)
        assert found(copy.using(project="blog"), "blog") == ["The blog runs on Ghost"]
        copy.capture("Something new", topics=["ops"])
        copy.undo(copy.history()[1].id)
        assert found(copy, "taken") == ["Taken back"]
        again = copy.import_file("all.jsonl")
        assert (again.added, "history is left out" in again.warnings[-1].reason) == (0, True)
    first, second = (len(Path(n).read_bytes().split(b"\n")) for n in ("all.jsonl", "again.jsonl"))
    assert first == second


@pytest.mark.on("sqlite")
def test_an_export_can_be_copied_into_another_project_and_brings_nothing_erased_back(rich):
    rich.export_file("shop.jsonl")
    fork = rich.using(project="fork")
    assert fork.import_file("shop.jsonl").skipped == []
    assert fork.import_file("shop.jsonl").change_id is None
    assert [(r.status, r.a_text) for r in fork.reviews.list()] == [
        (r.status, r.a_text) for r in rich.reviews.list()
    ]
    own, copied = (m.recall("Fly").hits[0].thought for m in (rich, fork))
    assert replace(copied, id=own.id, project="shop") == own != copied
    for memory, thought in ((rich, own), (fork, copied)):
        memory.erase(thought.id)
        assert (memory.import_file("shop.jsonl").added, found(memory, "Fly")) == (0, [])


@pytest.mark.on("sqlite")
def test_a_damaged_export_is_reported(plain, new_store):
    fill(plain, ["first", "second", "third"])
    plain.export_file("a.jsonl", history=True)
    header, first, second, *rest, _ = Path("a.jsonl").read_text().splitlines()
    Path("cut.jsonl").write_text("\n".join([header, first, second.replace('"note"', "7"), *rest]))
    Path("new.jsonl").write_text(json.dumps(json.loads(header) | {"version": 2}))
    with Memory.open(new_store(), **NO_MODELS) as copy:
        with pytest.raises(InvalidInput, match="Upgrade Thoughtline"):
            copy.import_file("new.jsonl")
        with pytest.raises(InvalidInput, match=r"Line 3: .*nothing was imported"):
            copy.import_file("cut.jsonl")
        assert copy.stats().total == 0
        copy.capture("Now it has a history")
        result = copy.import_file("cut.jsonl")
    assert (result.added, [each.place for each in result.skipped]) == (
        2,
        ["cut.jsonl:3", "cut.jsonl"],
    )


@pytest.mark.on("sqlite")
def test_markdown_is_by_topic_and_a_thought_stays_text(plain):
    plain.capture("We deploy on Fly.io", topics=["ops:hosting"], kind="decision")
    plain.capture("# Big\n<script>x</script> `<b>` ![a](b)\n===\n```\n<i>", topics=["ops:<tools>"])
    plain.capture("Hello there, Ana", kind="turn", thread="talk")
    plain.archive(plain.capture("Hidden").id)
    assert run_json("export", "memory.md")["counts"] == {"thought": 3}
    html = MarkdownIt().render(Path("memory.md").read_text())
    assert [line for line in html.splitlines() if line.startswith("<h")] == [
        *("<h1>shop</h1>", "<h2>ops</h2>", "<h3>&lt;tools&gt;</h3>", "<h3>hosting</h3>"),
        *("<h2>Conversations</h2>", "<h3>talk</h3>"),
    ]
    assert ("<script" in html, "<img" in html, "<code>&lt;b&gt;</code>" in html) == (
        False,
        False,
        True,
    )
    with pytest.raises(InvalidInput, match=r"Use \.jsonl"):
        plain.export_file("memory.csv")


def test_a_backup_is_of_one_moment_while_others_write(plain, db):
    fill(plain, [f"Note {n}" for n in range(600)], topics=["a"])

    def write_meanwhile(*_):
        writer = threading.Thread(
            target=fill, args=(plain, [f"Late {len(plain.history())}"]), kwargs={"topics": ["a"]}
        )
        writer.start()
        writer.join()

    result = plain.backup("backup.db", progress=write_meanwhile)
    assert plain.stats().total > 600 == result.rows["thoughts"] == result.rows["thought_topics"]
    assert sql(Path("backup.db"), "PRAGMA foreign_key_check") == []
    with pytest.raises(Conflict, match="exists"):
        plain.backup("backup.db")
    with Memory.open("backup.db", **NO_MODELS) as copy:
        assert (found(copy, "599"), len(copy.history())) == (["Note 599"], 1)
        with pytest.raises(Conflict, match="in use"):
            plain.backup("backup.db", overwrite=True)
    assert run_json("backup", "backup.db", "--overwrite")["rows"]["thoughts"] > 600


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("name", ["notes.md", "package.json"])
def test_an_export_replaces_only_an_export_unless_told_to(plain, name):
    plain.capture("We deploy on Fly.io")
    (path := Path(name)).write_text("Mine")
    with pytest.raises(Conflict, match="is no export"):
        plain.export_file(path)
    assert path.read_text() == "Mine"
    plain.export_file(path, overwrite=True)
    plain.capture("Backups run nightly")
    plain.export_file(path)
    assert "nightly" in path.read_text()
    assert plain.using(project="other").import_file(path).skipped == []
    assert not any("Exported" in each.content for each in plain.using(project="other").browse())
