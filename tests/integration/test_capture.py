from dataclasses import FrozenInstanceError
from datetime import UTC, date, datetime

import pytest
from support import fill, found

from thoughtline import Conflict, InvalidInput, Memory, NotFound, ThoughtlineError


def test_every_field_comes_back_after_reopening(plain):
    thought = plain.capture(
        "We deploy on Fly.io",
        kind="Decision",
        topics=["Ops: Hosting", "cloud"],
        category="ops-team:Operations",
        author="Ana",
        thread="standup",
        at="2026-03-01T09:30+02:00",
        source="meeting",
        confidence=0,
        valid_until=datetime(2999, 1, 1, tzinfo=UTC),
        metadata={"ticket": [7, None]},
    )
    with Memory.open() as again:
        assert again.get(thought.id[:8].upper()) == thought
    assert (thought.kind, thought.project, thought.author) == ("decision", "shop", "Ana")
    assert [topic.path for topic in thought.topics] == ["ops:hosting", "cloud"]
    assert (thought.category_id, thought.category_source) == ("operations", "user")
    assert thought.at == datetime(2026, 3, 1, 7, 30, tzinfo=UTC)
    assert (thought.confidence, thought.confidence_source) == (0, "user")
    assert thought.metadata == {"ticket": [7, None]}
    with pytest.raises(FrozenInstanceError):
        thought.content = "other"


def test_an_unscored_thought_stays_unscored(plain):
    thought = plain.capture("Port 8080")
    assert (thought.confidence, thought.confidence_source, thought.kind) == (None, None, "note")


def test_saying_it_again_records_a_sighting_and_merges_fields(plain):
    first = plain.capture("Café opens at 8", at="2026-02-01", topics=["a"], metadata={"x": 1})
    plain.capture(" Cafe\u0301 opens at 8\n", at="2026-03-01", topics=["b"], kind="fact")
    last = plain.capture("Café opens at 8", at="2026-01-01", metadata={"y": 2})
    assert (last.id, last.sightings, last.kind) == (first.id, 3, "fact")
    assert last.at.astimezone().date() == date(2026, 1, 1)
    assert last.seen_at.astimezone().date() == date(2026, 3, 1)
    assert ([t.path for t in last.topics], last.metadata) == (["a", "b"], {"x": 1, "y": 2})


@pytest.mark.parametrize("other", [{"author": "Ben"}, {"thread": "t"}, {"scope": "global"}])
def test_the_same_text_from_elsewhere_is_another_thought(plain, other):
    assert plain.capture("I live in Bern").id != plain.capture("I live in Bern", **other).id


@pytest.mark.parametrize(
    "retire",
    [
        lambda memory, old: memory.archive(old),
        lambda memory, old: memory.revise(old, valid_until=datetime.now(UTC)),
        lambda memory, old: memory.capture("The timeout is 60", supersedes=old),
    ],
)
def test_a_retired_fact_can_come_back(plain, retire):
    old = plain.capture("The timeout is 30")
    retire(plain, old.id)
    assert plain.capture("The timeout is 30").id != old.id


def test_capture_many_keeps_order_and_is_one_change(plain):
    old = plain.capture("zero")
    items = [
        {"content": "one"},
        {"content": "two", "scope": "global"},
        {"content": "one"},
        {"content": "three", "supersedes": old.id},
        {"content": "zero"},
    ]
    stored = plain.capture_many(iter(items))
    assert [thought.content for thought in stored] == [item["content"] for item in items]
    assert stored[0].id == stored[2].id and stored[4].id != old.id
    plain.undo(plain.history()[0].id)
    assert plain.browse(include_hidden=True) == [old]
    assert plain.capture_many([]) == []


@pytest.mark.parametrize(
    ("bad", "message"), [({"confidence": 7}, r"items\[1500\]"), ({"supersedes": "f" * 12}, "ffff")]
)
def test_one_bad_item_refuses_the_whole_batch(plain, bad, message):
    items = [{"content": f"note {n}"} for n in range(1500)] + [{"content": "last", **bad}]
    with pytest.raises(ThoughtlineError, match=message):
        plain.capture_many(items)
    assert plain.stats().total == 0


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"content": " \n"}, "content is empty"),
        ({"content": None}, "content is missing"),
        ({"content": b"x"}, "must be text"),
        ({"content": "a\0b"}, "NUL"),
        ({"content": "\ud800"}, "not UTF-8"),
        ({"content": "x" * 1_000_001}, "limit is 1,000,000"),
        ({"confidence": 7}, "from 0 to 1"),
        ({"confidence": float("nan")}, "from 0 to 1"),
        ({"confidence": True}, "from 0 to 1"),
        ({"kind": "idea"}, "Choose from note"),
        ({"scope": "all"}, "project, global"),
        ({"at": "soonish"}, "not a date"),
        ({"at": "2026-13-01"}, "not a date"),
        ({"at": "03/04/2026"}, "either way round"),
        ({"valid_until": 5}, "not a date"),
        ({"author": "a\nb"}, "one line"),
        ({"topics": ["a::b"]}, "levels"),
        ({"topics": 5}, "Give a list"),
        ({"category": "opertions"}, "Did you mean operations"),
        ({"metadata": [1]}, "JSON object"),
        ({"metadata": {"a": {1}}}, "plain JSON"),
        ({"metadata": {"a": "\0"}}, "NUL"),
        ({"metadata": nested(40)}, "nested deeper"),
        ({"supersedes": "0000"}, "no thought"),
        ({"supersedes": 7}, "id as text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause_and_changes_nothing(plain, fields, message):
    with pytest.raises(ThoughtlineError, match=message) as raised:
        plain.capture(**{"content": "fine"} | fields)
    assert "\n" not in str(raised.value)
    assert (plain.stats().total, plain.history()) == (0, [])


def test_an_ambiguous_or_foreign_id_is_refused(plain):
    starts = [thought.id[0] for thought in fill(plain, map(str, range(17)))]
    with pytest.raises(InvalidInput, match="ambiguous"):
        plain.get(max(starts, key=starts.count))
    foreign = plain.using(project="other").capture("theirs")
    for call in (plain.get, plain.archive, plain.erase, plain.history, plain.related):
        with pytest.raises(NotFound):
            call(foreign.id)


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(
    "text", ["ok thanks", "Got it, thank you!", "👍", "hahaha", "好的，谢谢", "Merci !"]
)
def test_filler_is_stored_but_not_recalled(plain, text):
    thought = plain.capture(text)
    assert thought.salience_reasons == ("filler",)
    assert found(plain, text) == []
    assert plain.recall(text, include_hidden=True).hits[0].why.hidden == ("low salience",)
    plain.pin(thought.id)
    assert found(plain, text) == [text]


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(
    "text", ["Port 8080", "Use Go", "No meat", "我住在北京", "Ich bin Veganer", "Vim"]
)
def test_a_short_fact_is_not_filler(plain, text):
    plain.capture(text)
    assert found(plain, text) == [text]


def test_salience_gives_its_reasons(plain):
    rich = plain.capture("We decided to use `uv sync`", kind="decision")
    assert rich.salience_reasons == ("kind: decision", "code", "decision words")
    assert rich.salience > plain.capture("The sky was grey").salience


def test_revise_corrects_text_search_and_salience(memory):
    thought = memory.capture("ok", confidence=0.5, topics=["a"])
    revised = memory.revise(thought.id, content="We host on Hetzner", confidence=None, topics=["b"])
    assert (revised.confidence, revised.confidence_source) == (None, None)
    assert [topic.path for topic in revised.topics] == ["b"]
    assert memory.recall("Hetzner").hits[0].why.similarity > 0.8
    assert memory.capture("We host on Hetzner").id == thought.id
    with pytest.raises(InvalidInput, match="Did you mean content"):
        memory.revise(thought.id, contents="x")


def test_setting_what_is_already_set_is_no_change(plain):
    thought = plain.capture("x", topics=["a"])
    plain.revise(thought.id, content="x", topics=["a"])
    plain.unpin(thought.id)
    assert len(plain.history()) == 1


def test_succession_cannot_hide_everything_or_reach_other_projects(plain):
    old = plain.capture("old")
    new = plain.capture("new", supersedes=old.id)
    with pytest.raises(Conflict, match="circle"):
        plain.revise(new.id, superseded_by=old.id)
    with pytest.raises(Conflict, match="itself"):
        plain.capture("new", supersedes=new.id)
    with pytest.raises(Conflict, match="global"):
        plain.capture("mine", supersedes=plain.capture("everyone's", scope="global").id)
    assert plain.revise(old.id, clear=["superseded_by"]).superseded_by is None


@pytest.mark.on("sqlite")
def test_a_thoughts_topics_can_be_given_back(plain):
    first = plain.capture("We deploy on Fly.io", topics=["ops:hosting"])
    revised = plain.revise(first.id, topics=[*first.topics, "money"])
    assert [topic.path for topic in revised.topics] == ["ops:hosting", "money"]


@pytest.mark.on("sqlite")
def test_no_project_is_called_global(plain):
    with pytest.raises(InvalidInput, match="global scope"):
        plain.using(project="Global")


def test_an_outcome_scores_a_thought_that_nothing_else_has_scored(plain):
    def scored(thought, outcome):
        after = plain.set_outcome(thought.id, outcome)
        return after.confidence, after.confidence_source

    unscored, stated = plain.capture("Tests pass."), plain.capture("Builds pass.", confidence=0.6)
    assert scored(unscored, "confirmed") == (0.9, "outcome")
    assert scored(unscored, "refuted") == (0.1, "outcome")
    assert scored(unscored, None) == (None, None)
    assert scored(stated, "refuted") == (0.6, "user")
    assert plain.revise(unscored.id, outcome="confirmed", confidence=0.7).confidence == 0.7
