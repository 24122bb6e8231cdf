"""A store as each released schema wrote it must open, whole, in every later release."""

import gzip

import pytest
from support import ROOT, found

from thoughtline import Memory
from thoughtline.store.schema import VERSIONS

pytestmark = pytest.mark.on("sqlite")


def released(folder, version):
    path = folder / "released.db"
    path.write_bytes(gzip.decompress((ROOT / f"tests/stores/{version}.db.gz").read_bytes()))
    return path


@pytest.mark.parametrize("version", VERSIONS)
def test_thoughts_vectors_links_and_journal_survive(tmp_path, version):
    with Memory.open(released(tmp_path, version)) as memory:
        recall = memory.recall("where is the app hosted?")
        current = recall.hits[0].thought
        assert (recall.retrieval_mode, current.content) == (
            "hybrid",
            "We deploy on Fly.io in Frankfurt",
        )
        shared, old = (link.thought for link in memory.related(current.id).links)
        assert (shared.project, shared.pinned, shared.sightings) == (None, True, 2)
        assert (old.topics[0].path, old.confidence, old.metadata) == (
            "ops:hosting",
            0.8,
            {"ticket": 7},
        )
        assert found(memory, "deploy", as_of="2024-06-01") == ["We deploy on Heroku"]
        assert memory.capture(shared.content, scope="global").id == shared.id
        memory.undo(memory.history(current.id)[0].id)
        assert memory.get(current.id).content == "We deploy on Fly.io"


@pytest.mark.parametrize("version", VERSIONS[2:])
def test_reviews_and_their_verdicts_survive(tmp_path, version):
    with Memory.open(released(tmp_path, version), project="reviewed") as memory:
        pending, merged = memory.reviews.list()
        assert memory.reviews.undo(merged.id).status == "open"
        assert memory.reviews.resolve(pending.id, "replace").status == "replaced"
        assert memory.stats().live == 3


@pytest.mark.parametrize("version", VERSIONS[3:])
def test_concepts_filing_and_summaries_survive(tmp_path, version):
    with Memory.open(released(tmp_path, version), project="filed") as memory:
        learned, stated = memory.browse(topic="PG")
        assert [(each.topics[0].path, each.topics[0].source) for each in (learned, stated)] == [
            ("db:postgresql", "model"),
            ("db:postgresql", "user"),
        ]
        assert (learned.category_id, learned.taxonomy_version) == ("operations", 2)
        assert memory.taxonomy.get("Obst").uri == "http://example.org/fruit"
        assert "Vacuum" in memory.taxonomy.summaries()[0].text
        assert memory.taxonomy.snapshots()[0].coverage == 1
        memory.undo(memory.history()[0].id)
        assert memory.get(learned.id).topics[0].path == "db:postgres"


@pytest.mark.parametrize("version", VERSIONS[4:])
def test_intents_and_their_file_survive(tmp_path, version):
    with Memory.open(released(tmp_path, version), project="routed") as memory:
        answers = [
            memory.intents.resolve(t, as_of="2026-03-05") for t in ("ship it", "ship it now")
        ]
        assert [each.decision for each in answers] == ["shortcut", "suggest"]
        assert memory.intents.capabilities().registered == ["deploy", "logs"]
        assert memory.intents.import_rdf(ROOT / "tests/stores/memory.rdf").known == 4
        memory.undo(memory.history()[0].id)
        assert [each.capability for each in memory.intents.list()] == ["deploy", "logs"]


@pytest.mark.parametrize("version", VERSIONS[5:])
def test_imported_notes_and_conversations_survive(tmp_path, version):
    (tmp_path / "CLAUDE.md").write_text("# Shop\n- The timeout is 60 seconds\n- We use pnpm\n")
    with Memory.open(released(tmp_path, version), project="observed") as memory:
        assert memory.import_file("CLAUDE.md").superseded == 1
        assert memory.reflect().thoughts == []
        assert ("Redis for" in memory.context().text, "6380" in memory.context().text) == (
            True,
            False,
        )


def test_an_export_of_version_1_restores_its_store(tmp_path, plain):
    export = gzip.decompress((ROOT / "tests/stores/export-1.jsonl.gz").read_bytes())
    (tmp_path / "export.jsonl").write_bytes(export)
    plain.import_file("export.jsonl")
    with Memory.open(released(tmp_path, "0006")) as source:
        for project in ("shop", "reviewed", "filed", "routed", "observed"):
            ours, theirs = (each.using(project=project) for each in (plain, source))
            assert ours.browse(include_hidden=True) == theirs.browse(include_hidden=True)
            assert ours.history() == theirs.history() != []


def test_the_undo_of_a_released_run_leaves_no_review_open_that_it_had_settled(tmp_path):
    with Memory.open(released(tmp_path, "0008"), project="reviewed") as memory:
        pending, merged = memory.reviews.list()
        memory.undo(merged.change_id)
        assert [each.status for each in memory.reviews.list()] == [pending.status, "undone"]
