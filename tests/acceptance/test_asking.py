"""`ask`, and how the calling agent settles pairs."""

import json

import pytest
from llm import ChatServer
from mcp_client import connect
from support import AWS_KEY, run, run_json

from thoughtline import AsyncMemory, InvalidInput, Judgement, Memory

pytestmark = pytest.mark.anyio
one_database = pytest.mark.on("sqlite")

CHANGES = [
    ("We deploy on Heroku.", "The backend is hosted on Railway."),
    ("We use Jest for tests.", "The test runner is Vitest now."),
    ("Errors go to Sentry.", "Crash reporting is handled by Bugsnag."),
    ("The job queue uses Redis.", "Background work runs through RabbitMQ."),
    ("Maria leads the design team.", "Tom took over as head of design."),
    ("The database is MySQL.", "We store everything in Postgres."),
]


def timeout(memory, seconds, **fields):
    return memory.capture(f"The API timeout is {seconds} seconds.", **fields)


def answer(new, verdict, old=None, **more):
    return {"id": new.id, "verdict": verdict, "other": old and old.id, **more}


def statuses(settlement):
    return [each.status for each in settlement.results]


def live(memory):
    return {thought.content for thought in memory.browse() if thought.kind != "turn"}


def relations_of(memory, thought):
    return sorted(link.relation for link in memory.related(thought.id).links)


def statement(memory, text, at):
    memory.observe([{"role": "user", "content": f"Remember that {text}", "at": at}], thread=at)
    return next(each for each in memory.browse() if each.kind != "turn")


async def test_an_agent_settles_what_its_captures_replace_in_one_undoable_call(memory):
    async with connect() as (client, call):
        assert "settle_thoughts" in client.instructions and "list_unsettled" in client.instructions
        olds = [await call("capture_thought", content=old) for old, _ in CHANGES]
        answers = []
        for old, (_, text) in zip(olds, CHANGES, strict=True):
            new = await call("capture_thought", content=text)
            assert old["id"] in [each["id"] for each in new["may_replace"]], text
            ids = {"id": new["id"][:8], "other": old["id"][:8]}
            answers.append(ids | {"verdict": "replaces", "reason": "We moved"})
        settlement = await call("settle_thoughts", answers=answers)
        wrong = await client.call_tool("settle_thoughts", {"answers": [ids | {"verdict": "x"}]})
    assert wrong.is_error and "verdict" in wrong.content[0].text
    assert [each["status"] for each in settlement["results"]] == ["applied"] * len(CHANGES)
    assert live(memory) == {new for _, new in CHANGES}
    (change,) = memory.history(action="settle")
    assert change.id == settlement["change_id"] and change.reason.count("We moved") == len(CHANGES)
    memory.undo(change.id)
    assert live(memory) == {text for pair in CHANGES for text in pair}


async def test_an_agent_settles_a_batch_of_waiting_statements_and_reviews(memory):
    old = statement(memory, "we deploy on Heroku.", "2025-01-01")
    new = statement(memory, "invoices are rendered on Railway.", "2025-02-01")
    memory.link(new.id, old.id, "may_update")
    timeout(memory, 30), timeout(memory, 60)
    memory.consolidate()
    assert relations_of(memory, new) == ["drawn_from", "may_update"]
    async with connect() as (_, call):
        review, link = (await call("list_unsettled"))["pairs"]
        assert (link["id"], link["other_text"]) == (new.id, old.content)
        answers = [
            {"id": review["id"], "verdict": "replaces", "other": review["other"]},
            {"id": link["id"], "verdict": "new", "other": None},
        ]
        theirs, kept = (await call("settle_thoughts", answers=answers))["results"]
        assert (await call("list_unsettled"))["pairs"] == []
    assert (theirs["status"], kept["status"]) == ("review", "applied")
    assert "another actor" in theirs["reason"]
    assert relations_of(memory, new) == ["drawn_from"] and len(live(memory)) == 4
    memory.reviews.resolve(theirs["review_id"], "replace")
    assert "The API timeout is 30 seconds." not in live(memory)


@pytest.mark.parametrize("verdict", ["replaces", "retracts", "finishes", "same as"])
def test_a_statement_is_retired_whoever_observed_it(plain, verdict):
    old = statement(plain, "we deploy on Heroku.", "2025-01-01")
    new = statement(plain, "invoices are rendered on Railway.", "2025-02-01")
    plain.link(new.id, old.id, "may_update")
    settlement = plain.using(actor="agent").settle([answer(new, verdict, old)])
    assert statuses(settlement) == ["applied"] and len(live(plain)) == 1
    if verdict != "same as":
        (line,) = plain.brief().lines
        assert line.thought.id == new.id and len(line.quotes) == 1
        assert "Heroku" not in plain.context("Where do we deploy on Heroku?").text
    plain.undo(settlement.change_id)
    assert len(live(plain)) == 2 and plain.unsettled() == []
    assert "may_update" in [each.relation for each in plain.related(new.id).links]


def test_a_capture_is_offered_statements_but_no_turns(either):
    old = statement(either, "the job queue uses Redis.", "2025-01-01")
    new = either.capture("The job queue runs through RabbitMQ.")
    assert [each.id for each in either.may_replace(new.id)] == [old.id]


@pytest.mark.parametrize("guard", ["pinned", "confirmed", "actor", "captured again", "reworded"])
def test_what_the_user_vouched_for_goes_to_review(plain, guard):
    agent = plain.using(actor="agent")
    old = timeout(plain if guard == "actor" else agent, 30)
    {
        "pinned": lambda: plain.pin(old.id),
        "confirmed": lambda: plain.set_outcome(old.id, "confirmed"),
        "captured again": lambda: timeout(plain, 30),
        "reworded": lambda: plain.revise(old.id, content="The API timeout is 35 seconds."),
    }.get(guard, lambda: None)()
    new = timeout(agent, 60)
    for verdict in ("retracts", "new"):  # A second answer cannot close the user's review.
        settlement = agent.settle([answer(new, verdict, old, reason="It was raised")])
        assert statuses(settlement) == ["review"]
        assert bool(settlement.change_id) == (verdict == "retracts")
    (review,) = plain.reviews.list(status="open")
    assert "It was raised" in review.reason and len(live(plain)) == 2


def test_the_same_keeps_the_users_wording(plain):
    agent = plain.using(actor="agent")
    mine, theirs = agent.capture("API timeout: 30 seconds."), timeout(plain, 30)
    assert statuses(agent.settle([Judgement(theirs.id, "same_as", mine.id)])) == ["applied"]
    assert plain.get(mine.id).superseded_by == theirs.id


def test_each_wrong_answer_is_refused_with_its_cause_and_the_others_apply(plain):
    far, foreign = plain.capture("Lunch is at noon."), timeout(plain.using(project="other"), 1)
    a, b, c = (timeout(plain, seconds) for seconds in (30, 60, 90))
    causes = {
        "not offered": answer(c, "replaces", far),
        "no thought": answer(c, "replaces", foreign),
        "said later": answer(a, "replaces", c),
        "needs other": answer(c, "finishes"),
        "neither waiting": answer(c, "same_as", c),
        "already answered": answer(c, "retracts", b),
    }
    results = plain.settle([answer(c, "replaces", b), answer(b, "replaces", a), *causes.values()])
    assert statuses(results) == ["applied"] * 2 + ["refused"] * len(causes)
    for cause, result in zip(causes, results.results[2:], strict=True):
        assert cause in result.reason
    assert live(plain) == {far.content, c.content}
    assert "superseded" in plain.settle([answer(c, "replaces", a)]).results[0].reason
    plain.reviews.undo(results.results[0].review_id)
    assert live(plain) == {far.content, b.content, c.content}


def test_a_reviewers_decision_and_a_tokens_rights_stand(plain):
    old, new = timeout(plain, 30), timeout(plain, 60)
    plain.reviews.resolve(plain.consolidate().reviews[0].id, "keep_both")
    assert "reviewer" in plain.settle([answer(new, "replaces", old)]).results[0].reason
    old, new = (timeout(plain, seconds, scope="global") for seconds in (1, 2))
    token = plain.tokens.create("bot", rights="write", projects=[plain.project])
    settlement = plain.sign_in(token.secret).settle([answer(new, "replaces", old)])
    assert statuses(settlement) == ["refused"]


@one_database
def test_malformed_answers_settle_nothing(plain):
    old, new = timeout(plain, 30), timeout(plain, 60)
    good = answer(new, "replaces", old)
    wrong = [{"verdict": "x"}, {"old": "a"}, {"id": 1}, {"reason": "\0"}, {"reason": "x" * 501}]
    for answers in [[], "x", [good] * 101, [good, 7], *([good, good | each] for each in wrong)]:
        with pytest.raises(InvalidInput, match=r"Answer 2|list of 1 to 100"):
            plain.settle(answers)
    assert len(live(plain)) == 2
    plain.settle([good | {"reason": f"See {AWS_KEY}"}])
    assert AWS_KEY not in f"{plain.history()} {plain.reviews.list()}"


@one_database
def test_the_command_settles_one_answer_or_a_list(plain):
    a, b, c = (timeout(plain, seconds) for seconds in (30, 60, 90))
    plain.consolidate()
    assert b.id[:8] in run("unsettled").stdout
    assert "applied" in run("settle", b.id[:8], "replaces", a.id[:8], "--reason", "Slow").stdout
    assert run("settle", c.id, "replaces", a.id).returncode == 1
    assert "Write one answer" in run("settle", c.id).stderr
    assert run_json("settle", stdin=json.dumps([answer(c, "replaces", b)]))["change_id"]
    assert live(plain) == {c.content}


@pytest.fixture
def llm():
    with ChatServer() as server:
        yield server


def says(text="", search=()):
    return {"search": [*search], "known": bool(text), "answer": text}


def sent(llm, number):
    return json.loads(llm.requests[number]["messages"][-1]["content"])


async def test_the_llm_searches_again_and_answers_with_citations(memory, llm):
    lead = memory.capture("Maria leads the billing team.")
    leave = memory.capture("Parental leave lasts until March.")
    llm.first = [says(search=["parental leave"])]
    llm.answer = says(f"Maria [2026-01-02 {lead.id[:8]}], away until March [{leave.id[:5]}].")
    variables = {f"THOUGHTLINE_{name.upper()}": value for name, value in llm.settings.items()}
    async with connect(THOUGHTLINE_RUN_JOBS="false", **variables) as (_, call):
        result = await call("ask_memory", question=f"Who leads billing? {AWS_KEY}")
    assert result["text"] == f"Maria [{lead.id[:8]}], away until March [{leave.id[:8]}]."
    assert (result["status"], result["thought_ids"]) == ("answered", [lead.id, leave.id])
    assert (result["llm_calls"], result["searches"][1:]) == (2, ["parental leave"])
    assert AWS_KEY not in json.dumps(llm.requests) and "next" not in result


@pytest.mark.parametrize("citation", ["", "[0123abcd]", "[1]", "[{unseen}]", "[{seen}, {unseen}]"])
def test_an_answer_must_cite_what_was_shown(plain, llm, citation):
    ids = {"seen": timeout(plain, 30).id[:8], "unseen": plain.capture("Lunch at noon").id[:8]}
    llm.answer = says(f"It is 45 seconds {citation.format(**ids)}")
    with Memory.open(embedding_model="none", **llm.settings) as memory:
        result = memory.ask("What is the API timeout?")
        assert (result.status, result.llm_calls, len(llm.requests)) == ("evidence", 3, 3)
        assert "30 seconds" in result.text and "rejected" in result.notice
        assert "cites" in sent(llm, 1)["problem"]
        llm.first, llm.answer = [llm.answer], says(f"30 seconds [{ids['seen']}].")
        assert memory.ask("What is the API timeout?").status == "answered"


def test_searches_are_limited_and_later_versions_lead(plain, llm):
    old, new = timeout(plain, 30), plain.capture("Requests may take a minute now.")
    plain.link(new.id, old.id, "updates")
    llm.first = [says(search=[f"query {n} {m}" for m in range(9)]) for n in range(3)]
    with Memory.open(embedding_model="none", **llm.settings) as memory:
        result = memory.ask("What is the API timeout?")
    assert (result.status, result.text) == ("unknown", "The memory does not know.")
    assert (len(llm.requests), len(result.searches), sent(llm, 2)["may_search"]) == (3, 7, False)
    found = sent(llm, 0)["searches"][0]["found"]
    assert found.index("a minute") < found.index("earlier:") < found.index("30 seconds")


@pytest.mark.parametrize("failure", [401, "nonsense"])
async def test_a_failing_llm_leaves_the_evidence(plain, llm, failure):
    thought, llm.answer = timeout(plain, 30), failure
    async with AsyncMemory.open(embedding_model="none", **llm.settings) as memory:
        result = await memory.ask("What is the API timeout?")
    assert (result.status, result.thought_ids) == ("evidence", [thought.id])
    assert "LLM" in result.notice and "not an answer" in result.notice


async def test_without_an_llm_the_caller_gets_the_evidence(plain):
    thought = timeout(plain, 30)
    async with connect(THOUGHTLINE_EMBEDDING_MODEL="none") as (_, call):
        result = await call("ask_memory", question="What is the API timeout?")
        assert (await call("ask_memory", question="Who won the cup?"))["status"] == "unknown"
    assert thought.id[:8] in result["text"] and "yourself" in result["next"]
    done = run("ask", "What is the API timeout?", "--set", "embedding_model=none")
    assert "30 seconds" in done.stdout and "No LLM is configured" in done.stderr
    with pytest.raises(InvalidInput, match="question is empty"):
        plain.ask(" ")
