"""Observations that a job finishes, and each project's share of the LLM's calls."""

import json
from collections import Counter
from contextlib import suppress

import pytest
from chats import said
from llm import ChatServer
from support import eventually, fill, found

from thoughtline import Memory, ModelError, NotFound
from thoughtline.conversations import deferred

one_database = pytest.mark.on("sqlite")
RULE = [said("user", "Remember that we never deploy on Fridays.")]


@pytest.fixture
def llm():
    with ChatServer() as server:
        server.answer = {"statements": []}
        yield server


def askers(llm, projects):
    """The project whose name is in each request, in order."""
    sent = (json.dumps(each["messages"][1]) for each in llm.requests)
    return [next(name for name in projects if name in text) for text in sent]


def test_a_worker_finishes_what_a_token_for_one_project_did_not_wait_for(plain, endpoint):
    with Memory.open(**endpoint.settings) as server:
        app = server.sign_in(server.tokens.create("app", rights="write", projects=["shop"]).secret)
        stored = app.observe(RULE, metadata={"agent": "a"}, wait=False)
        assert [(step.name, step.count) for step in stored.steps] == [("observe", 1)]
        assert found(plain, "Fridays") == [RULE[0]["content"]] and endpoint.requests == []
        assert app.observation(stored.job_id).status == "pending"
        with pytest.raises(NotFound):
            server.using(project="blog").observation(stored.job_id)

        server.warm_up()
        eventually(lambda: app.observation(stored.job_id).status == "succeeded")
        (statement,) = app.observation(stored.job_id).thoughts
        assert (statement.stage, statement.metadata["agent"]) == ("promoted", "a")
        assert "never deploy on Fridays" in app.context().text
        assert server.stats().missing_embeddings == 0
        assert [change.actor for change in server.history(action="reflect")] == ["app"]


def test_a_retry_gets_the_same_job_and_maintain_finishes_it(plain):
    first, again = (plain.observe(RULE, thread="t", wait=False) for _ in range(2))
    assert (again.job_id, again.steps[0].count) == (first.job_id, 0)
    plain.maintain()
    assert len(plain.observation(first.job_id).thoughts) == 1
    assert plain.observe([], wait=False).job_id is None
    with pytest.raises(NotFound, match="no observation's job_id"):
        plain.observation(plain.history(action="reflect")[0].id)


@one_database
def test_a_job_follows_its_turns_through_an_undo_and_a_rename(plain):
    undone = plain.observe([said("user", "Remember that tabs are banned.")], wait=False)
    kept = plain.observe(RULE, wait=False)
    plain.undo(undone.job_id)
    plain.projects.rename("shop", "store")
    plain.maintain()
    store = plain.using(project="store")
    assert store.observation(undone.job_id).thoughts == []
    assert [each.project for each in store.observation(kept.job_id).thoughts] == ["store"]


@one_database
def test_one_failure_holds_up_no_other_and_can_be_retried(plain, monkeypatch):
    distil, blog = deferred.distil, plain.using(project="blog")

    def broken_for_the_shop(session, *more):
        return 1 / 0 if session.project == "shop" else distil(session, *more)

    bad, good = (each.observe(RULE, thread="t", wait=False).job_id for each in (plain, blog))
    with monkeypatch.context() as patch:
        patch.setattr(deferred, "distil", broken_for_the_shop)
        plain.maintain()
    assert (plain.observation(bad).status, blog.observation(good).status) == ("failed", "succeeded")
    assert plain.observe(RULE, thread="t", wait=False).job_id == bad
    plain.maintain()
    assert plain.observation(bad).status == "succeeded"


@one_database
def test_a_job_that_makes_way_for_others_is_queued_again(plain, monkeypatch):
    jobs = [plain.observe(RULE, thread=f"t{n}", wait=False).job_id for n in range(3)]
    monkeypatch.setattr(deferred, "RUN_SECONDS", 0)
    plain.warm_up()
    eventually(lambda: {plain.observation(each).status for each in jobs} == {"succeeded"})
    assert sum(run.name == "reflect" for run in plain.jobs.report().runs) > 1


@one_database
def test_a_busy_project_does_not_keep_a_quiet_one_waiting(plain, llm):
    for number, name in enumerate(["aardvark"] * 3 + ["zebra"]):
        message = said("user", f"The {name} has {number} legs.")
        plain.using(project=name).observe([message], wait=False)
    with Memory.open(embedding_model="none", llm_filing=False, **llm.settings) as server:
        server.maintain()
    assert askers(llm, ["aardvark", "zebra"]) == ["aardvark", "zebra", "aardvark", "aardvark"]


def wait_for_filing(memory, name, size):
    fill(memory, [f"The {name} has item {n} in its inventory." for n in range(8 * size)])


def wait_for_a_verdict(memory, name, size):
    for number in range(size):
        for port in (80, 90):
            memory.capture(f"The {name} service s{number} listens on port {port}{number}.")


def wait_for_reflection(memory, name, size):
    for number in range(size):
        memory.observe([said("user", f"The {name} has {number} legs.")])


@one_database
@pytest.mark.parametrize(
    ("job", "wait"),
    [
        ("maintain", wait_for_filing),
        ("file", wait_for_filing),
        ("consolidate", wait_for_a_verdict),
        ("reread", wait_for_reflection),
    ],
)
def test_projects_share_a_runs_calls_and_none_is_wasted(plain, llm, job, wait):
    sizes = {"aardvark": 7, "mole": 1, "zebra": 7}
    settings = llm.settings | {"embedding_model": "none", "inference_model": "none"}
    with Memory.open(**settings, llm_max_calls=0) as server:
        for name, size in sizes.items():
            wait(server.using(project=name), name, size)
    with Memory.open(**settings, llm_max_calls=7) as server:
        if job == "maintain":
            server.maintain()
        else:
            run_task(server, job)
    assert Counter(askers(llm, sizes)) == {"aardvark": 3, "mole": 1, "zebra": 3}


def run_task(memory, name):
    """Once, without the retries of a worker. The LLM's answers need not be usable."""
    with suppress(ModelError):
        memory._session.tasks[name].run(memory._session, lambda *_: None)
