"""What `connect` writes, as the real clients read it."""

import json
import time
from pathlib import Path

import pytest
from real_clients import ToolCall, sandbox, tool_names
from support import eventually

pytestmark = pytest.mark.on("sqlite")


@pytest.fixture
def box(tmp_path):
    with sandbox(tmp_path / "machine") as made:
        made.run("thoughtline", "capture", "Invoices are numbered per tenant", "--kind", "decision")
        # Claude Code waits 5 seconds for a server, which a loaded test machine can exceed.
        made.variables["MCP_CONNECT_TIMEOUT_MS"] = "30000"
        yield made


def converse(box, client, *calls):
    """Run a session in which the model makes these calls. Gives its first and last requests."""
    replies = iter(calls)
    box.model.script = lambda request: next(replies, "Done.")
    done = box.converse(client, "How are invoices numbered?")
    assert done.returncode == 0, done.stderr
    return box.model.requests[0], box.model.requests[-1]


def stored(box):
    return box.run("thoughtline", "recall", "refunds").stdout


def test_codex_has_the_tools_and_the_memory_in_its_first_turn(box):
    assert "/hooks" in box.connect("codex").stdout
    box.trust_codex_hooks()
    capture = ToolCall("capture_thought", {"content": "Refunds take a week"}, "mcp__thoughtline")
    first, _ = converse(box, "codex", capture)
    assert "mcp__thoughtline" in json.dumps(first) and "per tenant" in json.dumps(first)
    assert "Refunds take a week" in stored(box)


def test_claude_code_adds_without_asking_and_may_not_archive(box):
    assert "capture_thought" in box.connect("claude-code").stderr
    first, last = converse(
        box,
        "claude-code",
        ToolCall("mcp__thoughtline__capture_thought", {"content": "Refunds take a week"}),
        ToolCall("mcp__thoughtline__archive_thought", {"id": "abcdef12"}),
    )
    assert "mcp__thoughtline__recall_context" in tool_names(first)
    assert "per tenant" in json.dumps(first) and "Refunds take a week" in stored(box)
    assert "haven't granted" in json.dumps(last["messages"])


@pytest.mark.parametrize(
    ("client", "prefix", "name"),
    [("gemini-cli", "mcp_thoughtline_", "gemini"), ("opencode", "thoughtline_", "opencode")],
)
def test_a_client_gets_the_tools_and_the_memory_once_and_is_observed(box, client, prefix, name):
    box.connect(client)
    replies = iter([ToolCall(f"{prefix}capture_thought", {"content": "Refunds take a week"})])
    box.model.script = lambda request: next(replies, "Done.")
    prompt = "We decided to use Valkey for the invoices."
    done = box.converse(client, prompt)
    assert done.returncode == 0, done.stderr
    first = box.model.requests[0]
    assert f"{prefix}recall_context" in tool_names(first)
    assert json.dumps(first).count("per tenant") == 1
    eventually(lambda: not box.processes())
    brief = box.run("thoughtline", "context").stdout
    assert "Refunds take a week" in brief and "Valkey" in brief
    turns = json.loads(
        box.run("thoughtline", "browse", "--include-hidden", "--kind", "turn", "--json").stdout
    )
    assert [turn["content"] for turn in turns] == ["Done.", prompt]
    status = json.loads(box.run("thoughtline", "status", "--json").stdout)
    assert {run["client"] for run in status["runs"]} == {name}


def test_the_plugin_installs_from_this_repository(box):
    box.variables["THOUGHTLINE_HOOK_TIMEOUT"] = "9"  # The plugin's own limit is 10 seconds.
    repository = Path(__file__).parents[2]
    for words in (
        ["validate", repository / "claude-plugin"],
        ["marketplace", "add", repository],
        ["install", "thoughtline@thoughtline"],
    ):
        done = box.run("claude", "plugin", *words)
        assert done.returncode == 0, done.stdout + done.stderr
    first, _ = converse(box, "claude-code")
    assert "mcp__plugin_thoughtline_thoughtline__recall_context" in tool_names(first)
    assert "per tenant" in json.dumps(first)


def test_with_no_network_and_no_model_nothing_is_retried(box):
    del box.variables["THOUGHTLINE_EMBEDDING_MODEL"]
    connected = box.run("thoughtline", "connect", "cursor")
    assert connected.returncode == 0 and "works without it" in connected.stderr
    started = time.monotonic()
    done = box.run("thoughtline", "capture", "Refunds take a week")
    assert time.monotonic() - started < 20 and "Retrying" not in done.stderr + connected.stderr
    assert "Refunds take a week" in stored(box)
