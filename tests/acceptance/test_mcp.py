import json
import os
import socket
import subprocess

import pytest
from huggingface_hub import hf_hub_download
from mcp import MCPError
from mcp_client import connect
from support import AWS_KEY, COMMAND, fill, run
from tokenizers import Tokenizer

pytestmark = pytest.mark.anyio

READ_ONLY = {
    "search_thoughts",
    "recall_context",
    "get_project_context",
    "summarize_thoughts",
    "related_thoughts",
    "list_thoughts",
    "get_thought",
    "thought_stats",
    "list_reviews",
    "list_unsettled",
    "ask_memory",
    "read_document",
}
DESTRUCTIVE = {"update_thought", "archive_thought", "resolve_review", "settle_thoughts"}
ADDITIVE = {"capture_thought", "link_thoughts", "backfill_embeddings"}


@pytest.mark.on("sqlite")
async def test_the_tool_list_is_hinted_and_small():
    async with connect() as (client, _):
        tools = (await client.list_tools()).tools
        with pytest.raises(MCPError, match="one page"):
            await client.list_tools(cursor="2")
    assert {t.name for t in tools} == READ_ONLY | DESTRUCTIVE | ADDITIVE
    assert {t.name for t in tools if t.annotations.read_only_hint} == READ_ONLY
    assert {t.name for t in tools if t.annotations.destructive_hint} == DESTRUCTIVE
    closed = {t.name for t in tools if t.annotations.open_world_hint is False}
    assert closed == DESTRUCTIVE | ADDITIVE
    text = json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools])
    tokenizer = Tokenizer.from_file(
        hf_hub_download("openai-community/gpt2", "tokenizer.json")
    ).compile()
    assert len(tokenizer.encode(text)) < 2500


async def test_every_tool_works(memory):
    notes = fill(memory, at="2025-01-01")
    async with connect() as (_, call):
        new = await call(
            "capture_thought",
            content=f"We deploy on Render with {AWS_KEY}",
            supersedes=notes[0].id,
            kind=None,
        )
        assert new["masked"] == ["aws-access-key"]
        search = await call("search_thoughts", query="where is the app hosted?", limit=1)
        assert (search["retrieval_mode"], search["hits"][0]["thought"]["id"]) == (
            "hybrid",
            new["id"],
        )
        hidden = await call("search_thoughts", query="Fly.io", include_hidden=True)
        assert hidden["hits"][0]["why"]["hidden"] == ["superseded"]
        assert (
            "Fly.io" in (await call("recall_context", query="deploy", as_of="2025-06-01"))["text"]
        )
        updated = await call("update_thought", id=new["id"][:8], outcome="confirmed", pinned=True)
        assert updated["outcome"] == "confirmed"
        assert (await call("get_project_context"))["thought_ids"][0] == new["id"]
        assert (await call("summarize_thoughts", query="backups"))["thought_ids"] == [notes[2].id]
        await call("link_thoughts", a=notes[1].id, b=notes[2].id)
        assert (await call("related_thoughts", id=notes[1].id))["links"][0][
            "relation"
        ] == "relates_to"
        assert (await call("archive_thought", id=notes[1].id))["archived"]
        assert len((await call("list_thoughts"))["thoughts"]) == 9
        assert (await call("get_thought", id=notes[1].id))["confidence"] is None
        assert (await call("thought_stats"))["total"] == 11
        assert (await call("backfill_embeddings"))["missing"] == 0
    assert memory.history()[0].actor.startswith("mcp")


@pytest.mark.on("sqlite")
async def test_toolsets_add_tools_and_a_capture_shows_the_nearest_topics(plain):
    plain.capture("Vacuum runs nightly on the orders table.", topics=["database"])
    plain.maintain()
    variables = {"THOUGHTLINE_EMBEDDING_MODEL": "none", "THOUGHTLINE_TOOLSETS": "topics"}
    async with connect(**variables) as (client, call):
        new = await call("capture_thought", content="The orders table is large.", topics=["db"])
        assert new["nearest_topics"] == ["database"]
        assert len((await call("list_topics"))["topics"]) == 2
        assert "Vacuum" in (await call("weekly_summaries"))["summaries"][0]["text"]
        assert (await call("taxonomy_health"))["total"] == 2
        with pytest.raises(MCPError, match="Add governance"):
            await client.call_tool("merge_topics", {"label": "db", "into": "database"})
    assert "Choose from conversations, erase, gov" in run("mcp", "--set", "toolsets=all").stderr


@pytest.mark.on("sqlite")
async def test_an_agent_learns_a_shortcut():
    variables = {"THOUGHTLINE_EMBEDDING_MODEL": "none", "THOUGHTLINE_TOOLSETS": "intents"}
    async with connect(**variables) as (_, call):
        for _ in range(3):
            await call("record_intent", text="ship it", capability="deploy", state="filled")
        answer = await call("explain_intent", text="Ship it!")
    assert (answer["decision"], answer["evidence"]["phrases"][0]["count"]) == ("shortcut", 3)
    assert answer["events"][0]["actor"].startswith("mcp")


async def test_a_bad_call_is_a_tool_error_that_names_the_cause(plain):
    async with connect(THOUGHTLINE_EMBEDDING_MODEL="none") as (client, call):
        for arguments, cause in [
            ({}, "content"),
            ({"content": "x", "confidence": 7}, "from 0 to 1"),
            ({"content": "x", "kind": "idea"}, "idea"),
            ({"content": "x", "tags": []}, "takes: content"),
        ]:
            result = await client.call_tool("capture_thought", arguments)
            assert result.is_error and cause in result.content[0].text
        plain.capture("Padding sentence. " * 20_000 + "The needle is here.")
        for name, arguments in [("search_thoughts", {"query": "needle"}), ("list_thoughts", {})]:
            assert len(json.dumps(await call(name, **arguments))) < 4000


@pytest.fixture
def stalled_download(tmp_path):
    """Variables under which the model's download hangs, on a socket that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as hub:
        yield {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}",
            "HF_HOME": str(tmp_path / "hub"),
            "HF_HUB_ETAG_TIMEOUT": "600",
            "THOUGHTLINE_MODEL_CACHE": str(tmp_path / "models"),
        }


async def test_it_serves_by_words_while_the_model_downloads(stalled_download):
    async with connect(**stalled_download) as (_, call):
        await call("capture_thought", content="We deploy on Fly.io")
        search = await call("search_thoughts", query="deploy")
    assert (search["retrieval_mode"], len(search["hits"])) == ("text", 1)


@pytest.mark.parametrize("busy", ["downloading", "embedding"])
def test_it_exits_when_its_input_closes_and_leaves_no_child(plain, stalled_download, busy):
    fill(plain, [f"A note that waits for its vector, number {n}" for n in range(3000)])
    environment = os.environ | (stalled_download if busy == "downloading" else {})
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [*COMMAND, "mcp"], env=environment, start_new_session=True, **pipes
    ) as server:
        server.stdin.write(json.dumps(request).encode() + b"\n")
        server.stdin.flush()
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "thoughtline"
        server.stdin.close()
        assert server.wait(timeout=60) == 0
    with pytest.raises(ProcessLookupError):
        os.killpg(server.pid, 0)


async def test_an_agent_settles_a_conflict_on_the_spot_or_from_the_queue(memory):
    async with connect() as (_, call):
        old = await call("capture_thought", content="The API timeout is 30 seconds.")
        new = await call("capture_thought", content="The API timeout is 60 seconds.")
        assert "may_replace" not in old
        assert [each["id"] for each in new["may_replace"]] == [old["id"]]
        await call("update_thought", id=old["id"], superseded_by=new["id"])
        await call("capture_thought", content="The API timeout is 90 seconds.")
        memory.consolidate()
        (review,) = (await call("list_reviews"))["reviews"]
        assert (await call("resolve_review", id=review["id"], verdict="replace"))["b_text"]
        assert (await call("list_reviews"))["reviews"] == []
    assert [thought.content for thought in memory.browse()] == ["The API timeout is 90 seconds."]
