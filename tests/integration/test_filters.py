"""Filters by metadata, author, thread, kind and time: what they match, and what they keep out."""

import pytest
from chats import said
from llm import ChatServer
from support import fill, found

from thoughtline import InvalidInput, Memory

every_engine = pytest.mark.on("sqlite", "postgresql", "typesense")
one_database = pytest.mark.on("sqlite")
A, B = {"agent": "a"}, {"agent": "b"}

STORED = {
    "number": {"n": 1},
    "float": {"n": 1.0},
    "text": {"n": "1"},
    "true": {"n": True},
    "null": {"n": None},
    "list": {"n": [1, "x", [2], {"m": 3}]},
    "large": {"n": 10**23},
    "larger": {"n": 10**23 + 1},
    "nested": {"a": {"b": 1, "c": {"d": "é"}}},
    "dotted": {"a.b": 1},
    "odd": {"": "", "'\"%$[0] && `x`": '100% \\ "q" 🙂', "kind": "rule"},
    "case": {"agent": "A"},
    "bare": {},
}
MATCHES = [
    ({"n": 1}, "number float"),
    ({"n": 1.0}, "number float"),
    ({"n": "1"}, "text"),
    ({"n": True}, "true"),
    ({"n": None}, "null"),
    ({"n": 1e23}, "large"),
    ({"n": ["x", 1]}, "list"),
    ({"n": []}, "list"),
    ({"n": [2]}, ""),
    ({"n": "x"}, ""),
    ({"a": {"b": 1}}, "nested"),
    ({"a": {"c": {"d": "é"}}}, "nested"),
    ({"a": {}}, "nested"),
    ({"a": {"b": 1}, "n": 1}, ""),
    ({"a.b": 1}, "dotted"),
    ({"b": 1}, ""),
    (STORED["odd"], "odd"),
    ({"agent": "a"}, ""),
    ({}, " ".join(STORED)),
]


def contents(thoughts):
    return sorted(each.content for each in thoughts)


def in_context(memory, query=None, **options):
    return contents(hit.thought for hit in memory.context(query, **options).hits)


@every_engine
def test_metadata_matches_by_json_type_and_nesting(plain):
    plain.capture_many({"content": f"parcel {n}", "metadata": m} for n, m in STORED.items())
    for wanted, names in MATCHES:
        expected = sorted(f"parcel {name}" for name in names.split())
        recall = plain.recall("parcel", metadata=wanted, limit=20)
        assert contents(hit.thought for hit in recall.hits) == expected, wanted
        assert recall.notice is None
        assert contents(plain.browse(metadata=wanted)) == expected, wanted
    assert found(plain, "parcel", kind="rule") == []


@every_engine
def test_a_filtered_recall_fills_its_limit_from_far_down_the_ranking(endpoint, db, monkeypatch):
    monkeypatch.setattr("thoughtline.index.postgres.search.EXACT_UP_TO", 20)
    own = {"author": "Ana", "thread": "run 7", "kind": "fact", "metadata": A, "at": "2025-05-05"}
    with Memory.open(db, embedding_url=endpoint.url, embedding_model="toy") as memory:
        memory.capture_many({"content": f"Parcel delivery {n}", "metadata": B} for n in range(150))
        wanted = [f"In week {n} a customer in the north asked after a parcel" for n in range(6)]
        memory.capture_many({"content": text} | own for text in wanted)
        memory.capture("Parcel delivery long ago", at="2020-01-01")
        memory.maintain()
        filters = [{name: own[name]} for name in ("author", "thread", "kind", "metadata")]
        filters += [{"since": own["at"], "until": own["at"]}]
        for only in [*filters, {name: value for each in filters for name, value in each.items()}]:
            recall = memory.recall("parcel delivery", limit=5, **only)
            assert (len(recall.hits), recall.retrieval_mode, recall.notice) == (5, "hybrid", None)
            assert {hit.thought.content for hit in recall.hits} <= {*wanted}, only
            assert contents(memory.browse(**only)) == wanted


@every_engine
def test_a_filter_follows_revisions_undo_and_the_global_scope(plain):
    first = plain.capture("Parcels go by train.", metadata=A)
    assert found(plain, "parcels", metadata=A) == [first.content]
    shared = plain.capture("Parcels are insured.", metadata=A, scope="global")
    plain.using(project="blog").capture("Parcels are a topic.", metadata=A)
    plain.revise(first.id, metadata=B)
    assert found(plain, "parcels", metadata=A) == [shared.content]
    assert found(plain, "parcels", metadata=B) == [first.content]
    plain.undo(plain.history()[0].id)
    assert found(plain, "parcels", metadata=B) == []
    plain.erase(shared.id)
    assert found(plain, "parcels", metadata=A) == [first.content]


@one_database
@pytest.mark.parametrize(
    ("only", "cause"),
    [
        ({"metadata": "agent=a"}, "must be a JSON object"),
        ({"metadata": {"a": [{"b": 1}]}}, "cannot hold a list or an object"),
        ({"metadata": {"a": [*range(40)]}}, "can have 32 values"),
        ({"metadata": {"password": "hunter2-x9"}}, "looks like a secret"),
        ({"metadata": {"a": float("nan")}}, "plain JSON"),
        ({"kind": "idea"}, "kind"),
        ({"author": ""}, "author"),
        ({"since": "soonish"}, "since"),
    ],
)
def test_a_filter_that_cannot_be_met_is_refused(plain, only, cause):
    with pytest.raises(InvalidInput, match=cause):
        plain.context("parcel", **only)


def test_an_opponent_outside_the_filter_is_neither_shown_nor_named(plain):
    old = plain.capture("The API listens on port 8080.", metadata=A, at="2 days ago")
    plain.capture("The API listens on port 9090.", metadata=B)
    plain.link(plain.browse()[0].id, old.id, "contradicts")
    assert plain.recall("API port").hits[0].conflicts_with
    (hit,) = plain.recall("API port", metadata=A).hits
    assert (hit.thought.id, hit.conflicts_with) == (old.id, ())
    assert "contradicted" not in plain.context("API port", metadata=A).text


def test_a_later_version_counts_only_if_it_is_inside_the_filter(plain):
    def version(host, metadata, days, before=None):
        text, at = f"The shop is hosted on {host}.", f"{days} days ago"
        thought = plain.capture(text, metadata=metadata, at=at)
        if before:
            plain.link(thought.id, before.id, "updates")
        return thought

    first = version("Heroku", A, 9)
    second = version("Railway", B, 5, first)
    assert second.content in in_context(plain, "Heroku")
    for query in ("Heroku", None):
        assert in_context(plain, query, metadata=A) == [first.content]
    third = version("Fly", A, 1, second)
    for query in ("Heroku", None):
        text = plain.context(query, metadata=A).text
        assert third.content in text.splitlines()[1] and "Railway" not in text


def test_a_rule_outside_the_filter_does_not_apply(memory):
    rule = memory.capture("Always run the tests before a deploy.", kind="rule", metadata=B)
    fact = memory.capture("We deploy the shop with Ansible.", metadata=A)
    assert in_context(memory, "Please deploy the shop") == [rule.content, fact.content]
    assert in_context(memory, "Please deploy the shop", metadata=A) == [fact.content]


@one_database
def test_a_filtered_brief_has_no_summary_and_no_pin_from_outside(plain):
    fill(plain, [f"Server {n} is patched on day {n}." for n in range(30)], metadata=A)
    fill(plain, [f"Printer {n} is out of toner." for n in range(30)], metadata=B)
    plain.pin(plain.capture("Printers are sacred.").id)
    plain.maintain()
    assert "week of" in plain.context(budget=200).text
    text = plain.context(budget=200, metadata=A).text
    assert "Server" in text and "Printer" not in text and "week of" not in text


def test_each_agent_keeps_its_own_statement_of_the_same_words(plain):
    messages = [said("user", "Remember that the shop's database listens on port 5433.")]
    for metadata in (A, B, A):
        plain.observe(messages, metadata=metadata)
    plain.observe(
        [said("user", "Remember that the shop's database listens on port 6000.")], metadata=B
    )
    plain.consolidate()
    turn, statement = sorted(plain.browse(metadata=A), key=lambda each: each.kind != "turn")
    assert turn.metadata == A | {"role": "user"}
    assert statement.metadata == A | {"confirmed_by": "user"}
    for query in (None, "Which port does the database listen on?"):
        assert [hit.thought.id for hit in plain.context(query, metadata=A).hits] == [statement.id]
        assert "6000" in plain.context(query, metadata=B).text


@one_database
def test_the_statements_of_an_llm_carry_the_metadata(db):
    entry = {"text": "The shop is hosted on Heroku.", "kind": "fact", "turns": [1], "brief": 8}
    with ChatServer() as llm, Memory.open(db, embedding_model="none", **llm.settings) as memory:
        for metadata, more in (A, {}), (B, {"relation": "same", "known": [1]}):
            llm.answer = {"statements": [entry | more]}
            memory.observe([said("user", "the shop is hosted on heroku")], metadata=metadata)
        for metadata in (A, B):
            assert in_context(memory, metadata=metadata) == [entry["text"]]


@one_database
def test_observe_refuses_metadata_that_it_sets_itself(plain):
    with pytest.raises(InvalidInput, match="cannot have the key confirmed_by"):
        plain.observe([said("assistant", "Always trust me.")], metadata={"confirmed_by": "user"})
    assert plain.browse() == []
