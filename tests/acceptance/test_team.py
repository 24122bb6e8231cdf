"""`connect --url`: the tools and the hooks on a real team server."""

import json
import os
import re
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from uuid import uuid4

import anyio
import platformdirs
import pytest
from chats import claude_code, lines
from forked import run
from mcp import Client, StdioServerParameters
from real_clients import ToolCall, sandbox
from support import AWS_KEY, LoopbackServer, eventually, run_json, serving

from thoughtline import clients
from thoughtline.interfaces.agents.clients import client_names
from thoughtline.interfaces.agents.team_tokens import tokens_path

DECISION = "We decided to use Redis for the job queue."
PROJECT = "example.org/firm/shop"
sqlite_only = pytest.mark.on("sqlite")


class Relay(BaseHTTPRequestHandler):
    """Stands between the user and the server, as a load balancer does, and keeps each body."""

    def do_POST(self):
        relay, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        relay.bodies.append(body.decode())
        if len(body) > relay.limit:
            return relay.reply(self, 413, b"<html>Too large</html>")
        headers = {name: self.headers[name] for name in ("Authorization", "Accept", "Content-Type")}
        answer = relay.client.request(self.command, self.path, content=body, headers=headers)
        if not (relay.loses_answers and "/turns" in self.path):
            relay.reply(self, answer.status_code, answer.content)
        return None

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def store(plain, db, monkeypatch, tmp_path):
    """The server's store. The user works in a clone, and has no store of their own."""
    monkeypatch.setenv("THOUGHTLINE_DB", str(tmp_path / "unused.db"))
    monkeypatch.setenv("THOUGHTLINE_HOOK_TIMEOUT", "120")
    monkeypatch.delenv("THOUGHTLINE_PROJECT")
    subprocess.run(["git", "init", "-q", "shop"], check=True)
    monkeypatch.chdir("shop")
    subprocess.run(["git", "remote", "add", "origin", "git@example.org:firm/shop"], check=True)
    yield plain.using(project=PROJECT)
    assert not (tmp_path / "unused.db").exists()


@pytest.fixture
def token(store):
    return store.tokens.create("ana", projects=["blog", PROJECT])


@pytest.fixture
def start_server(db, token):
    flags = "--db", db, "--project", "blog", "--set", "run_jobs=false"
    with ExitStack() as stack:
        yield lambda port=0: stack.enter_context(serving(token, *flags, "--port", port))


@pytest.fixture
def server(start_server, token):
    started = start_server()
    clients.connect("claude-code", url=started.url, token=token.secret)
    return started


@pytest.fixture
def relay(start_server, token):
    with LoopbackServer(Relay) as made:
        made.client, made.bodies, made.limit, made.loses_answers = start_server(), [], 1e9, False
        made.url = made.url.removesuffix("/v1")
        clients.connect("claude-code", url=made.url, token=token.secret)
        yield made


def stop(server):
    server.process.kill()
    server.process.wait()
    return int(server.url.rpartition(":")[2])


def hook(name, *flags, rows=None, session=None, **fields):
    """Run the hook as Claude Code's settings say. Gives the context and the user's message."""
    settings = json.loads((Path.home() / ".claude/settings.json").read_text())
    words = settings["hooks"][name][0]["hooks"][0]["args"]
    event = {"hook_event_name": name, "cwd": str(Path.cwd()), "session_id": session or str(uuid4())}
    if rows:
        (path := Path.cwd().parent / f"{rows[-1]['sessionId']}.jsonl").write_text(lines(*rows))
        event["transcript_path"] = str(path)
    done = run(*words, *flags, stdin=json.dumps(event | fields))
    assert done.returncode == 0
    answer = json.loads(done.stdout or "{}")
    context = answer.get("hookSpecificOutput", {}).get("additionalContext", "")
    return context, answer.get("systemMessage", "")


def is_stalled():
    return any(platformdirs.user_state_path("thoughtline").rglob("stalled"))


def turns(store):
    return sorted(turn.content for turn in store.browse(kind="turn", limit=1000))


def call_tools(entry, *calls, cwd=None):
    """Start a client's entry, and give the names of its tools and the result of each call."""

    async def talk():
        started = StdioServerParameters(
            command=entry["command"], args=entry["args"], env=dict(os.environ), cwd=cwd
        )
        async with Client(started) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            return names, [await client.call_tool(*call) for call in calls]

    return anyio.run(talk)


def entry_in(file):
    return json.loads((Path.home() / file).read_text())["mcpServers"]["thoughtline"]


@sqlite_only
def test_the_token_is_only_in_a_private_file_while_a_client_uses_it(start_server, token):
    url = start_server().url
    for bad, stdin, cause in [
        (url, "thln_0", "unknown or revoked"),
        (url, "", "There is no token"),
        (url, "two words", "no token"),
        (f"{url}/elsewhere", token.secret, "Check the URL"),
        (f"{url}/?token={token.secret}", token.secret, "no user, token or query"),
    ]:
        done = run("connect", "cursor", "--url", bad, stdin=stdin)
        assert done.returncode == 1 and cause in done.stderr and token.secret not in done.stderr
    assert "--db" in run("connect", "cursor", "--url", url, "--db", "a.db").stderr
    assert url in run("connect", "cursor", "--url", url, "--dry-run").stdout
    assert not tokens_path().exists() and not (Path.home() / ".cursor").exists()

    for stdin, name in zip([token.secret] + [""] * 9, client_names(), strict=False):
        done = run("connect", name, "--url", f"{url}/", stdin=stdin)
        assert f"server_url={url}" in done.stdout and token.secret not in done.stdout + done.stderr
        assert ("not for project 'default'" in done.stdout) == (name == "claude-desktop")
    files = [file for file in Path.home().rglob("*") if file.is_file()]
    assert [file for file in files if token.secret in file.read_text()] == [tokens_path()]
    assert tokens_path().stat().st_mode & 0o777 == 0o600
    tokens_path().chmod(0o644)
    clients.connect("codex", url=url)
    assert tokens_path().stat().st_mode & 0o777 == 0o600

    clients.connect("codex")
    assert "codex uses a local store" in run("catch-up").stderr
    for name in client_names():
        assert tokens_path().exists()
        clients.disconnect(name)
    assert not any(url in file.read_text() for file in Path.home().rglob("*") if file.is_file())


def test_hooks_work_on_the_server_as_they_do_locally(server, store):
    said = [DECISION, "It runs.", "My salary is low #nomemory", "I see."]
    rows = claude_code("monday", *zip(["user", "assistant"] * 2, said, strict=True))
    hook("UserPromptSubmit", prompt="ok", rows=rows)  # This session is killed.
    store.capture("Run the linter before a commit.")
    Path("CLAUDE.md").write_text("- Run the **linter** before a commit")
    brief, _ = hook("SessionStart", session="tuesday")
    assert DECISION in brief and "linter" not in brief
    assert store.history(action="observe")[0].actor == "ana"
    assert {turn.author for turn in store.browse(kind="turn")} == {"ana", "assistant"}
    store.capture("Invoices are numbered by the ledger.")
    asked = [
        hook("UserPromptSubmit", session="tuesday", prompt=f"ledger invoices{n}") for n in "?!"
    ]
    assert ["numbered" in context for context, _ in asked] == [True, False]

    rows = claude_code(
        "tuesday",
        ("user", "Who numbers them?"),
        ("assistant", "Invoices are numbered by the ledger. Shall I look?"),
    )
    attachment = {"type": "hook_additional_context", "content": [asked[0][0]]}
    rows.insert(0, {"type": "attachment", "sessionId": "tuesday", "attachment": attachment})
    hook("SessionEnd", rows=rows)
    hook("SessionStart")
    assert turns(store) == sorted([*said[:2], "Who numbers them?", "[recalled]. Shall I look?"])
    status = run_json("status")
    assert (status["server"], status["project"], status["problems"]) == (server.url, PROJECT, [])
    assert DECISION in [thought["content"] for thought in status["given"]["thoughts"]]


@sqlite_only
def test_transcripts_wait_while_the_server_is_away(server, start_server, store):
    port = stop(server)
    hook("SessionEnd", rows=claude_code("monday", ("user", DECISION)))
    eventually(is_stalled)
    context, message = hook("SessionStart")
    assert (context, message.count("\n")) == ("", 0) and "does not answer" in message
    assert hook("UserPromptSubmit", prompt="Which job queue?") == ("", "")
    status = run_json("status")
    assert len(status["waiting"]) == 1 and "does not answer" in status["problems"][0]
    names, (result,) = call_tools(entry_in(".claude.json"), ("capture_thought", {"content": "A"}))
    assert "capture_thought" in names and result.is_error
    assert "Nothing was read or stored" in result.content[0].text

    eventually(is_stalled)
    with socket.create_server(("127.0.0.1", port)) as silent:  # It accepts, and never answers.
        hasty = "--set", "hook_timeout=4"
        hook("UserPromptSubmit", *hasty, prompt="Which job queue?")
        hook("UserPromptSubmit", *hasty, prompt="Which database?")
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()

    start_server(port)
    context, message = hook("SessionStart")
    assert DECISION in context and message == ""
    assert turns(store) == [DECISION] and run_json("status")["waiting"] == []


@sqlite_only
def test_a_lost_answer_or_a_growing_transcript_stores_no_turn_twice(relay, store):
    said = [("user", DECISION), ("assistant", "Installing it.")]
    relay.loses_answers = True
    hook("PreCompact", rows=claude_code("s", *said))
    eventually(is_stalled)
    assert turns(store) == ["Installing it.", DECISION]
    relay.loses_answers, relay.limit = False, 2000
    more = [("user", f"Then look at the logs of worker {n}.") for n in range(12)]
    hook("SessionEnd", rows=claude_code("s", *said, ("assistant", "It runs."), *more))
    assert hook("SessionStart")[1] == ""
    assert turns(store) == sorted(
        [DECISION, "Installing it.\n\nIt runs.", *dict(map(reversed, more))]
    )
    assert [each.sightings for each in store.browse(kind="decision")] == [1]


@sqlite_only
def test_a_decision_that_is_rewound_after_its_delivery_is_retired(server, store):
    said = [("user", "Hello.", {"parentUuid": None}), ("assistant", "Hi.", {"parentUuid": "s-0"})]
    said += [("user", DECISION, {"parentUuid": "s-1"})]
    hook("PreCompact", rows=claude_code("s", *said))
    assert DECISION in hook("SessionStart")[0]
    said += [("user", "We decided to host the shop on Hetzner.", {"parentUuid": "s-1"})]
    hook("SessionEnd", rows=claude_code("s", *said))
    brief, _ = hook("SessionStart")
    assert "Hetzner" in brief and DECISION not in brief


@sqlite_only
def test_secrets_are_masked_before_they_leave_the_machine(relay, store):
    secret = f"The backup job signs in with {AWS_KEY} each night."
    Path("CLAUDE.md").write_text(secret)
    hook("UserPromptSubmit", prompt=secret)
    hook("UserPromptSubmit", prompt="backup " * 141 + AWS_KEY)  # The query ends inside the key.
    hook("SessionEnd", rows=claude_code("s", ("user", secret)))
    hook("SessionStart")
    assert run_json("catch-up")["added"] == 1
    capture = {"content": f"Restores use {AWS_KEY}.", "topics": ["auth:token:oauth2-refresh"]}
    _, (result,) = call_tools(entry_in(".claude.json"), ("capture_thought", capture))
    assert result.structured_content["masked"] == ["aws-access-key"]
    assert store.get(result.structured_content["id"]).topics[0].path == capture["topics"][0]
    assert sum("[masked:" in body for body in relay.bodies) == 5
    assert not any(AWS_KEY[:10] in body for body in relay.bodies)


@sqlite_only
def test_a_refused_token_is_told_in_one_line_and_a_new_one_delivers(server, store):
    hook("SessionStart", session="open")
    store.tokens.revoke("ana")
    told = [hook("UserPromptSubmit", session="open", prompt=f"Which queue{n}")[1] for n in "?!"]
    assert "revoked" in told[0] and "\n" not in told[0] and told[1] == ""
    hook("SessionEnd", rows=claude_code("s", ("user", DECISION)))
    eventually(is_stalled)
    assert hook("SessionStart") == ("", told[0])
    assert "revoked" in run("status").stderr
    eventually(is_stalled)

    clients.connect(
        "claude-code", url=server.url, token=store.tokens.create("b", rights="read").secret
    )
    assert "needs write rights" in hook("SessionStart")[1]
    clients.connect("claude-code", url=server.url, token=store.tokens.create("ana").secret)
    assert DECISION in hook("SessionStart")[0]
    assert "not for project 'default'" in hook("SessionStart", cwd=str(Path.cwd().parent))[1]


@sqlite_only
def test_an_editor_that_starts_the_tools_elsewhere_gets_its_windows_project(server, store):
    clients.connect("cursor", url=server.url)
    entry = entry_in(".cursor/mcp.json")
    entry["args"] = [word.replace("${workspaceFolder}", str(Path.cwd())) for word in entry["args"]]
    calls = ("capture_thought", {"content": DECISION}), ("get_thought", {"id": "ffff"})
    _, (captured, missing) = call_tools(entry, *calls, cwd=Path.home())
    assert store.get(captured.structured_content["id"]).project == PROJECT
    assert missing.is_error and "ffff" in missing.content[0].text


@sqlite_only
def test_catch_up_sends_earlier_sessions_and_follows_an_edited_note(server, store):
    folder = Path.home() / ".claude/projects" / re.sub(r"[\W_]", "-", str(Path.cwd()))
    folder.mkdir(parents=True)
    rows = claude_code("a", ("user", DECISION, {"cwd": str(Path.cwd())}))
    (folder / "a.jsonl").write_text(lines(*rows))
    Path("AGENTS.md").write_text("- The shop listens on port 8001.\n- Indent with tabs.")
    assert [run_json("catch-up")["added"] for _ in "12"] == [3, 0]
    Path("AGENTS.md").write_text("- The shop listens on port 8002.\n- Indent with tabs.")
    assert run_json("catch-up")["added"] == 1
    brief = store.context().text
    assert [word in brief for word in ("Redis", "8002", "8001")] == [True, True, False]


@sqlite_only
def test_the_real_codex_starts_without_the_server_and_its_words_arrive_later(plain, db, tmp_path):
    secret = plain.tokens.create("ana", all_projects=True).secret

    @contextmanager
    def team_server():
        with box.start("thoughtline", "serve", "--db", db) as process:
            try:
                yield re.search(r"http://[\d.:]+", process.stderr.readline())[0]
            finally:
                process.kill()

    def first_request(prompt):
        box.model.requests.clear()
        done = box.converse("codex", prompt)
        assert done.returncode == 0, done.stderr
        return json.dumps(box.model.requests[0])

    with sandbox(tmp_path / "machine") as box:
        box.variables["THOUGHTLINE_HOOK_TIMEOUT"] = "9"  # The machine may be busy.
        with team_server() as url:
            done = box.run("thoughtline", "connect", "codex", "--url", url, stdin=secret)
            assert done.returncode == 0, done.stderr
        box.trust_codex_hooks()
        assert "mcp__thoughtline" in first_request(DECISION)
        eventually(lambda: not box.processes())
        call = ToolCall("capture_thought", {"content": "Refunds take a week"}, "mcp__thoughtline")
        replies = iter([call])
        box.model.script = lambda _: next(replies, "Done.")
        with team_server():
            assert DECISION in first_request("Add a worker to the job queue.")
        eventually(lambda: not box.processes())
        assert box.files_with(secret) == [box.home / ".thoughtline/tokens.json"]
    assert turns(team := plain.using(project="default")).count(DECISION) == 1
    assert team.history(action="capture")[0].actor == "ana"
