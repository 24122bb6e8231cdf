"""The memory at work inside the real Claude Code and Codex, as `connect` sets them up."""

import json

import pytest
from real_clients import sandbox
from support import eventually

pytestmark = pytest.mark.on("sqlite")

CLAUDE, CODEX = "claude-code", "codex"


@pytest.fixture
def box(tmp_path):
    with sandbox(tmp_path / "machine") as made:
        yield made


def thoughtline(box, *words):
    done = box.run("thoughtline", *words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def first_request(box, client, prompt):
    box.model.requests.clear()
    done = box.converse(client, prompt)
    assert done.returncode == 0, done.stderr
    eventually(lambda: not box.processes())
    return json.dumps(box.model.requests[0])


@pytest.mark.parametrize(
    "clients", [[CLAUDE] * 3, [CODEX] * 3, [CLAUDE, CODEX, CLAUDE]], ids="+".join
)
def test_the_third_session_gets_only_the_changed_decision(box, clients):
    for client in {*clients}:
        box.connect(client)
    if CODEX in clients:
        box.trust_codex_hooks()
    first_request(box, clients[0], "We decided to use RabbitMQ for the job queue.")
    second = first_request(box, clients[1], "We switched the job queue from RabbitMQ to Valkey.")
    assert "We decided to use RabbitMQ" in second
    third = first_request(box, clients[2], "Add a worker to the job queue.")
    assert "Valkey" in third
    assert "use RabbitMQ" not in third
    status = thoughtline(box, "status")
    assert {*status["connected"]} == {run["client"] for run in status["runs"]} == {*clients}


def test_sessions_from_before_connecting_can_be_read(box):
    first_request(box, CLAUDE, "We decided to use Valkey for the job queue.")
    first_request(box, CODEX, "We decided to host the shop on Hetzner.")
    assert len(thoughtline(box, "catch-up")["sessions"]) == 2
    brief = thoughtline(box, "context")["text"]
    assert "Valkey" in brief and "Hetzner" in brief
