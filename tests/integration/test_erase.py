"""Where an erased thought's words could stay behind, and do not."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from chats import said
from llm import ChatServer
from servers import typesense_client
from support import fill, inspected, sql, store_bytes

from thoughtline import Conflict, InvalidInput, Memory, NotFound, StoreError
from thoughtline.interfaces.agents.observer import TranscriptQueue, observe_waiting
from thoughtline.plugin import Plugin, Record

NO_MODELS = {"embedding_model": "none", "inference_model": "none"}
TWINS = "The stack is Django and React.", "The stack is React and Django."
one_database = pytest.mark.on("sqlite")

plugin = Plugin("cards", "Index cards.")


@plugin.table("cards", parent="under", thought="about")
class Card(Record):
    text: str
    under: str | None = None
    about: str | None = None


@pytest.fixture
def llm():
    with ChatServer() as server:
        yield server


@pytest.fixture
def judged(llm):
    with Memory.open(**NO_MODELS, **llm.settings) as opened:
        yield opened


def add(memory, card):
    with plugin.change(memory, "add") as rows:
        return rows.add(card)


def cards(memory):
    with plugin.read(memory) as rows:
        return rows.all(Card)


def latest(memory):
    return memory.history(limit=1)[0].id


def holds(value, word="zanzibar"):
    return word in str(value).lower()


def answers(memory, db):
    """All that a reader can be told, and all that Typesense has."""
    topics, ids = memory.taxonomy, [thought.id for thought in memory.browse()]
    serving = sql(db, "SELECT alias, key FROM followers")
    return {
        "recall": memory.recall("vault code", include_hidden=True),
        "brief": memory.context(),
        "context": memory.context("vault code"),
        "summary": memory.summarize(),
        "weeks": topics.summaries(),
        "related": [memory.related(id) for id in ids],
        "facets": memory.facets(),
        "tree": topics.tree(),
        "concepts": topics.list(),
        "listing": inspected(memory).thoughts(),
        "reviews": memory.reviews.list(),
        "history": memory.history(),
        "store": store_bytes(db),
        "health": topics.snapshots(),
        "jobs": memory.jobs.report(),
        "typesense": [
            typesense_client().collections[f"{alias}_{key}"].documents.export()
            for alias, key in serving
        ],
    }


@pytest.mark.on("typesense", "postgresql")
def test_no_answer_of_another_open_memory_has_the_words(judged, llm, db, backend):
    earlier = datetime.now(UTC) - timedelta(minutes=1)
    fill(judged, topics=["ops"])
    secret = judged.capture("The Zanzibar vault code is 30.", topics=["zanzibar"], at=earlier)
    rival = judged.capture("The Zanzibar vault code is 60.", at=earlier)
    judged.capture("The vault code is kept in the office.")
    judged.pin(secret.id, reason="Zanzibar matters")
    llm.answer = {"reason": "Zanzibar?", "conflict": True, "keep": "unsure", "statement": ""}
    judged.consolidate()
    # An endpoint's answer may quote the text, and the job that fails is recorded.
    llm.answer = b'{"error": "Cannot read Zanzibar"}'
    judged.jobs.run("file", confirm=True)
    judged.jobs.drain()
    assert [run.name for run in judged.jobs.runs(status="failed")] == ["file"]
    judged.maintain()
    with Memory.open(**NO_MODELS) as other:
        before = answers(other, db)
        never = {"health", "jobs"} | ({"typesense"} - {backend})
        assert {name for name, answer in before.items() if not holds(answer)} == never
        assert before["health"]
        judged.erase(secret.id)
        judged.erase(rival.id)
        assert [name for name, answer in answers(other, db).items() if holds(answer)] == []


def test_a_topic_that_merges_have_passed_on_leaves_with_its_thought(plain, db):
    secret = plain.capture("We use pnpm.", topics=["zanzibar", "tools"], at="2024-03-01")
    plain.capture("we use pnpm", topics=["tools"], at="2024-02-01")
    plain.consolidate()
    first = plain.capture("We use pnpm!", at="2024-01-01")
    plain.undo(plain.undo(plain.consolidate().change_id).id)
    assert holds(plain.get(first.id).topics) and holds(plain.facets())
    plain.erase(secret.id)
    assert [topic.path for topic in plain.get(first.id).topics] == ["tools"]
    assert not holds(plain.facets()) and not holds(store_bytes(db))


@one_database
def test_a_global_thoughts_topic_leaves_the_projects_that_were_filed_by_it(judged, llm, db):
    secret = judged.capture("Talks resume.", topics=["zanzibar:deal"], scope="global")
    fill(judged, ["The merger is close.", "The lawyers meet on Monday."])
    filed = enumerate([["zanzibar:deal"], ["zanzibar:lawyers"]], 1)
    llm.answer = {"notes": [{"number": n, "category": "", "topics": paths} for n, paths in filed]}
    judged.maintain()
    assert all(holds(thought.topics) for thought in judged.browse())
    judged.erase(secret.id)
    assert not holds(store_bytes(db))


@one_database
def test_erase_reaches_the_wordings_that_an_id_had_before_it_was_imported_again(plain, db):
    thought = plain.capture("The code is zanzibar")
    plain.revise(thought.id, content="The code is withheld")
    plain.export_file("all.jsonl")
    for change in plain.history():
        removal = plain.undo(change.id)
    plain.import_file("all.jsonl")
    plain.erase(thought.id)
    assert not holds(store_bytes(db))
    with pytest.raises(Conflict, match="erased"):
        plain.undo(removal.id)


@one_database
def test_a_prefix_that_fits_a_thought_and_a_record_erases_neither(plain):
    thought = plain.capture("A thought")
    card = add(plain, Card("A card", id=thought.id[:24] + "0" * 12))
    with pytest.raises(InvalidInput, match="ambiguous"):
        plain.erase(card.id[:8])
    plain.erase(card.id)
    assert (plain.browse(), cards(plain)) == ([thought], [])


@one_database
def test_an_export_brings_back_no_record_below_one_that_is_erased(plain, new_store):
    thought = plain.capture("A thought")
    plain.export_file("early.jsonl")
    child, parent = add(plain, Card("zanzibar")), add(plain, Card("Parent", about=thought.id))
    with plugin.change(plain, "move") as rows:
        rows.update(Card(child.text, under=parent.id, id=child.id))
    plain.export_file("late.jsonl")
    with Memory.open(new_store(), **NO_MODELS) as other:
        other.import_file("early.jsonl")
        other.erase(thought.id)
        other.import_file("late.jsonl")
        assert cards(other) == []


@one_database
def test_a_record_about_a_written_thought_stands_in_the_way_of_undoing_its_verdict(judged, llm):
    fill(judged, ["We use pnpm.", "we use pnpm", *TWINS])
    llm.answer = {"reason": "One fact.", "same": True, "statement": "Our stack: Django and React."}
    (review,) = (each for each in judged.consolidate().reviews if each.judge == "llm")
    add(judged, Card("A card", about=review.survivor))
    adding = latest(judged)
    with pytest.raises(Conflict, match="changed since"):
        judged.reviews.undo(review.id)
    judged.undo(adding)
    assert judged.reviews.undo(review.id).status == "open"


def teach(memory, text="ship zanzibar", capability="deploy"):
    memory.intents.record(text, capability, state="filled")
    return memory.history(limit=1)[0].edits[0].after["id"]


def test_a_phrase_is_erased_by_any_of_its_events(memory, db):
    with Memory.open(intents_file="memory.rdf") as mirrored:
        teach(mirrored, "roll back")
        event = teach(mirrored)
        teach(mirrored, "Ship Zanzibar!", "release")
        mirrored.intents.prune("ship zanzibar", capability="release", reason="Not Zanzibar")
        teach(mirrored)
        undo = mirrored.undo(latest(mirrored))
        mirrored.intents.export_rdf("old.ttl")
        mirrored.export_file("old.jsonl")
        assert holds(memory.intents.explain("ship zanzibar now").evidence.phrases)
        assert holds(Path("memory.rdf").read_text())
        assert len(mirrored.history(event)) == 1
        mirrored.erase(event[:8])
    assert not holds(Path("memory.rdf").read_text()) and not holds(store_bytes(db))
    assert len(sql(db, "SELECT key FROM phrase_vectors")) == 1
    assert not holds(memory.intents.explain("ship zanzibar now").evidence.phrases)
    memory.intents.import_rdf("old.ttl")
    memory.import_file("old.jsonl")
    with pytest.raises(Conflict, match="erased"):
        memory.undo(undo.id)
    with pytest.raises(NotFound, match="already erased"):
        memory.erase(event)
    assert [each.phrase for each in memory.intents.list()] == ["roll back"]


@one_database
def test_erase_says_so_if_the_shared_file_still_holds_the_phrase(plain):
    with Memory.open(**NO_MODELS, intents_file="memory.rdf") as mirrored:
        event = teach(mirrored)
        (teammate := plain.using(project="other")).intents.import_rdf("memory.rdf")
        teach(teammate, "roll back")
        teammate.intents.export_rdf("memory.rdf")
        with pytest.raises(StoreError, match=r"gone from the store.*intents import"):
            mirrored.erase(event)
        mirrored.intents.import_rdf()
    assert not holds(Path("memory.rdf").read_text())
    assert holds(teammate.intents.list())


@one_database
def test_a_hooks_pending_files_hold_no_word_of_a_transcript(plain, tmp_path, monkeypatch):
    monkeypatch.setattr(TranscriptQueue, "start_observer", lambda _: None)
    pending = TranscriptQueue(plain.settings)
    pending.folder.mkdir(parents=True)
    for name, text in {"good": json.dumps([said("user", "Zanzibar")]), "bad": "{Zanzibar"}.items():
        (path := tmp_path / f"{name}.json").write_text(text)
        pending.add([path])
    kept = [entry.read_text() for entry in pending.folder.iterdir()]
    observe_waiting(plain.settings)
    kept += [entry.read_text() for entry in pending.folder.iterdir()]
    assert holds(plain.browse()) and holds(kept, "has not observed") and not holds(kept)
