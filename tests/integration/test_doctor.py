"""Damage done behind the library's back: `doctor` finds it, and repairs what is derived."""

import pytest
from support import NO_MODEL, fill, found, run, sql

from thoughtline import Memory, StoreError
from thoughtline.doctor import integrity
from thoughtline.registry import derived_data
from thoughtline.store import tables
from thoughtline.transfer.export import schema as lines

NOTES = ["We deploy on Fly.io", "Backups run every night", "Logs are kept for ninety days"]
FIRST = "(SELECT min(key) FROM thoughts)"

ANYWHERE = [
    ("passages", f"DELETE FROM passages WHERE thought_key = {FIRST}"),
    ("passages", "UPDATE passages SET stop = 3"),
    ("indexes", "UPDATE passages SET terms = 'other'"),
    ("vectors", "UPDATE embeddings SET scale = scale * 2"),
    ("vectors", "UPDATE embeddings SET vector = substr(vector, 1, 2)"),
    ("filing", "UPDATE filings SET project = 'other'"),
    ("schema", "DROP INDEX thoughts_by_origin"),
    ("schema", "DROP TABLE embeddings"),
    ("indexes", "DROP TABLE passage_terms"),
    ("filing", "UPDATE lessons SET examples = -1"),
    ("reports", "UPDATE health_snapshots SET report = '{{}}'"),
    ("reports", "UPDATE digests SET quotes = '[1]'"),
    ("feed", "DELETE FROM feed"),
    ("feed", "INSERT INTO feed_cursors (follower, position) VALUES ('survey', 99999999999)"),
]
ONLY = {
    "sqlite": [
        ("indexes", "INSERT INTO passage_terms(passage_terms) VALUES ('delete-all')"),
        ("indexes", "UPDATE passage_terms_data SET block = x'ffffffffff'"),
        ("indexes", "DROP TABLE passage_terms_config"),
        ("indexes", "DROP TRIGGER passage_added"),
    ],
    "postgresql": [
        ("indexes", "DELETE FROM passage_terms WHERE term < 0"),
        ("indexes", "ALTER TABLE passages DISABLE TRIGGER index_passage"),
        ("indexes", "DROP INDEX {vectors}_vector_idx"),
        ("indexes", "TRUNCATE {vectors}"),
        ("indexes", "DROP TABLE {vectors}"),
    ],
}


@pytest.fixture
def filled(plain, endpoint):
    with Memory.open(**endpoint.settings) as memory:
        fill(memory, NOTES)
        memory.maintain()
        yield memory


def errors(memory, **options):
    return {c.name: c.detail for c in memory.doctor(**options) if c.status == "error"}


def vectors(db, backend):
    named = "SELECT tablename FROM pg_tables WHERE tablename LIKE 'vectors%'"
    return backend != "sqlite" and sql(db, f"{named} AND schemaname = current_schema()")[0][0]


def definitions(db, backend):
    own = "SELECT indexdef FROM pg_indexes WHERE schemaname = current_schema()"
    query = "SELECT sql FROM sqlite_master WHERE type <> 'table'" if backend == "sqlite" else own
    return {"".join(str(each).split()) for (each,) in sql(db, query)}


def test_whatever_is_derived_is_found_wrong_and_rebuilt_while_the_store_is_open(
    filled, db, backend
):
    def answers():
        recall = filled.recall("where do we deploy")
        return recall.retrieval_mode, [(h.thought, h.why.signals) for h in recall.hits]

    before, history, defined = answers(), filled.history(), definitions(db, backend)
    for check, damage in ANYWHERE + ONLY[backend]:
        sql(db, damage.format(vectors=vectors(db, backend)))
        checks = filled.doctor(repair=True)
        assert check in [c.name for c in checks if c.detail.startswith("Repaired")], damage
        assert [c for c in checks if c.status == "error"] == [], damage
        assert answers() == before, damage
    assert (filled.history(), definitions(db, backend)) == (history, defined)
    filled.undo(history[0].id)
    assert errors(filled) == {}


def test_every_derived_table_that_is_lost_is_made_again(filled, db, backend):
    def answers():
        return [(hit.thought.id, hit.why.signals) for hit in filled.recall("deploy").hits]

    filled.taxonomy.define("ops:hosting")
    before, defined = answers(), definitions(db, backend)
    for kind in derived_data():
        for table in kind.tables:
            sql(db, f"DROP TABLE {table.name}{'' if backend == 'sqlite' else ' CASCADE'}")
            problem = errors(filled)["schema"]
            assert "doctor --repair" in problem and ("backup" in problem) == bool(
                kind.irreplaceable
            )
            assert errors(filled, repair=True) == {}, table.name
            assert answers() == before, table.name
    assert definitions(db, backend) == defined
    assert filled.taxonomy.get("ops:hosting").status == "canonical"
    filled.capture("Staging is deployed by hand")
    assert "Staging is deployed by hand" in found(filled, "deploy")


@pytest.mark.on("sqlite")
def test_every_derived_table_is_declared_and_exported_if_it_cannot_be_made_again():
    declared = {table for kind in derived_data() for table in kind.tables}
    exported = {kind.table for kind in (*lines.STATE, *lines.HISTORY)}
    neither = {tables.tokens, tables.unfinished_imports}
    assert {*tables.metadata.sorted_tables} - exported - neither <= declared
    assert all(exported.intersection(k.tables) for k in derived_data() if k.irreplaceable)


def test_a_damaged_vector_of_a_phrase_is_dropped(memory, db):
    memory.intents.record("ship it", "deploy", state="filled")
    assert "intents" not in errors(memory)
    sql(db, "UPDATE phrase_vectors SET vector = substr(vector, 1, 0)")
    assert "Damaged vectors of phrases: 1" in errors(memory)["intents"]
    assert errors(memory, repair=True) == {}


def test_rows_that_differ_from_the_journal_are_named_and_left_alone(plain, db):
    first, second, _ = fill(plain, NOTES, topics=["ops"])
    plain.link(first.id, second.id)
    sql(db, f"UPDATE thoughts SET pinned = true WHERE key = {FIRST}")
    sql(db, "DELETE FROM links")
    sql(db, "INSERT INTO sightings (thought_key, at) SELECT key, at FROM thoughts")
    details = [c.detail for c in plain.doctor(repair=True) if c.status == "error"]
    expected = [
        ("thoughts", "1 (", "has another pinned"),
        ("sightings", "3 (", "should not be there"),
        ("links", "1 (", "is missing"),
    ]
    for detail, parts in zip(details, expected, strict=True):
        assert all(part in detail for part in (*parts, "backup"))
    assert plain.get(first.id).pinned


def test_the_journal_still_replays_after_merges_undo_and_erase(plain, monkeypatch):
    monkeypatch.setattr("thoughtline.store.rows.PAGE", 2)
    old = plain.capture("The port is 30", topics=["net"], metadata={"a": [1, None]})
    new = plain.capture("The port is 60", supersedes=old.id)
    plain.link(old.id, new.id)
    fill(plain, ["We use pnpm", "we use pnpm.", "We use pnpm", "日本語 C++ =>", "…"])
    with Memory.open(embedding_model="none", inference_model="none") as rules:
        plain.undo(plain.undo(rules.consolidate().change_id).id)
    plain.revise(old.id, content="The port is 31", topics=["web"])
    plain.intents.record("ship it", "deploy", state="filled")
    plain.erase(new.id)
    assert errors(plain) == {}


@pytest.mark.on("sqlite")
def test_every_table_that_an_export_restores_through_the_journal_is_replayed():
    assert {kind.table for kind in lines.STATE if kind.is_journalled} == {*integrity.JOURNALLED}


@pytest.mark.on("sqlite")
def test_what_a_deleted_row_left_behind_is_swept_up(filled, db):
    sql(db, "DELETE FROM passages")
    assert "leads nowhere: 3" in errors(filled)["references"]
    assert errors(filled, repair=True) == {}
    assert filled.recall("deploy").retrieval_mode == "hybrid"


def test_without_the_text_index_an_error_names_the_repair(plain, db, backend):
    fill(plain, NOTES)
    sql(db, "DROP TABLE passage_terms")
    for call in (plain.capture, plain.recall):
        with pytest.raises(StoreError, match="doctor --repair"):
            call("deploy")
    assert "doctor --repair" in errors(plain)["indexes"]
    if backend == "sqlite":
        assert "Repaired" in run("doctor", "--repair", *NO_MODEL).stdout
    else:
        plain.doctor(repair=True)
    assert found(plain, "deploy") == NOTES[:1]


def test_without_vectors_recall_goes_by_words_until_maintain(filled, db, backend):
    table = vectors(db, backend)
    assert filled.recall("deploy").retrieval_mode == "hybrid"
    sql(db, f"DROP TABLE {table}" if table else "DELETE FROM embeddings")
    recall = filled.recall("deploy")
    assert (recall.retrieval_mode, recall.hits[0].thought.content) == ("text", NOTES[0])
    assert "run `thoughtline" in recall.notice.lower()
    filled.capture("Stored meanwhile")
    assert filled.maintain().backfill.stopped is None
    assert filled.recall("deploy").retrieval_mode == "hybrid"
    assert (filled.stats().missing_embeddings, errors(filled)) == (0, {})
