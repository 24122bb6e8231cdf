"""The hooks, driven with events that Claude Code 2.1 sent. Only their paths are changed."""

import json
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import platformdirs
import pytest
from chats import claude_code, lines
from forked import run
from support import COMMAND, NO_MODEL, ROOT, eventually, fill

from thoughtline import Memory, NotFound
from thoughtline.text.tokens import count_tokens

EVENTS = json.loads((ROOT / "tests/hook_events.json").read_text())
DECISION = "We decided to use Redis for the job queue."
sqlite_only = pytest.mark.on("sqlite")


def hook(name, *flags, **fields):
    event = EVENTS[name] | {"cwd": str(Path.cwd()), "session_id": str(uuid4())} | fields
    done = run("hook", *flags, stdin=json.dumps(event))
    assert done.returncode == 0
    return json.loads(done.stdout or "{}")


def context(name, *flags, **fields):
    answer = hook(name, *flags, **fields).get("hookSpecificOutput", {"hookEventName": name})
    assert answer["hookEventName"] == name
    return answer.get("additionalContext", "")


def transcript(name, rows):
    Path(name).write_text(lines(*rows))
    return {"transcript_path": str(Path(name).absolute())}


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setenv("THOUGHTLINE_HOOK_TIMEOUT", "120")


@sqlite_only
def test_a_decision_in_one_conversation_is_in_the_next_ones_brief(memory):
    assert hook("SessionStart") == {}
    monday = claude_code("monday", ("user", f"{DECISION} Set it up."), ("assistant", "It runs."))
    assert hook("SessionEnd", **transcript("monday.jsonl", monday)) == {}
    brief = context("SessionStart")
    assert (DECISION in brief, "Set it up" in brief) == (True, False)
    assert memory.history()[0].actor == "hook:claude-code"
    eventually(lambda: memory.stats().missing_embeddings == 0)
    assert DECISION in context("UserPromptSubmit", prompt="which broker do our workers use?")
    assert hook("UserPromptSubmit", prompt="ok, thanks") == {}


def test_what_a_hook_injected_is_not_stored(plain):
    (thought,) = plain.observe([("assistant", DECISION)]).thoughts
    injected = context("UserPromptSubmit", *NO_MODEL, prompt="Is the queue on Redis?")
    rows = claude_code(
        "tuesday",
        ("user", f"<user-prompt-submit-hook>{injected}</user-prompt-submit-hook>Which queue?"),
        ("assistant", f"{DECISION}\n\nShall I look at it?"),
    )
    attachment = {"type": "hook_additional_context", "content": [injected]}
    rows.insert(0, {"type": "attachment", "sessionId": "tuesday", "attachment": attachment})
    for name in ("PreCompact", "SessionEnd"):
        hook(name, *NO_MODEL, **transcript("tuesday.jsonl", rows))
    assert context("SessionStart", *NO_MODEL) == ""
    stored = [turn.content for turn in plain.browse(thread="tuesday")]
    assert stored == ["[recalled].\n\nShall I look at it?", "Which queue?"]
    assert plain.get(thought.id).sightings == 1


@sqlite_only
def test_the_project_is_that_of_the_folder_where_the_session_began(plain, monkeypatch, tmp_path):
    subprocess.run(["git", "init", "-q", "repo"], check=True)
    monkeypatch.delenv("THOUGHTLINE_PROJECT")
    monkeypatch.chdir("repo")
    with Memory.open(embedding_model="none") as own:
        own.capture(DECISION)
    monkeypatch.chdir(tmp_path)
    assert [DECISION in context("SessionStart", cwd=each) for each in ("repo", ".")] == [
        True,
        False,
    ]
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path / "repo"))
    assert DECISION in context("SessionStart")


@sqlite_only
def test_a_hook_keeps_to_its_budget_and_waits_for_no_download(plain, tmp_path):
    fill(plain, [f"Service {n} listens on port {8000 + n} of the gateway" for n in range(400)])
    assert 700 < count_tokens(context("SessionStart")) <= 800
    assert 9000 < len(context("SessionStart", "--set", "hook_brief_budget=9000")) <= 10_000
    unfetched = "--set", f"model_cache={tmp_path / 'models'}"
    assert 0 < count_tokens(context("UserPromptSubmit", *unfetched, prompt="gateway\0 port")) <= 400
    assert not (tmp_path / "models").exists()
    assert hook("UserPromptSubmit", "--set", "hook_prompt_budget=0", prompt="gateway") == {}


@sqlite_only
def test_a_hook_never_fails_the_agent(plain, tmp_path):
    (tmp_path / "other.db").write_text("Not a store" * 50)
    assert "not a Thoughtline store" in hook("SessionStart", "--db", "other.db")["systemMessage"]
    assert hook("UserPromptSubmit", "--db", "other.db") == hook("SessionEnd") == {}
    assert (
        hook("UserPromptSubmit", "--no-such-flag") == hook("SessionEnd", hook_event_name="X") == {}
    )
    assert [run("hook", stdin=text).returncode for text in ("", "[", "{}")] == [0] * 3
    hook("SessionEnd", *NO_MODEL, **transcript("odd.jsonl", [{"not": "a transcript"}]))
    assert "odd.jsonl" in hook("SessionStart", *NO_MODEL)["systemMessage"]
    assert hook("SessionStart", *NO_MODEL) == {}


@sqlite_only
def test_a_hook_that_cannot_finish_in_time_gives_up(plain):
    plain.capture(DECISION)
    command = [*COMMAND, "hook", "--set", "hook_timeout=0.01"]
    event = json.dumps(EVENTS["SessionStart"]).encode()
    done = subprocess.run(command, input=event, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setenv("THOUGHTLINE_EMBEDDING_MODEL", "none")


@sqlite_only
def test_a_session_is_given_a_thought_once_until_it_is_compacted(plain, no_model):
    thought = plain.capture(DECISION)

    def ask(prompt, session="a"):
        return context("UserPromptSubmit", session_id=session, prompt=prompt)

    assert DECISION in ask("Is the job queue on Redis?")
    assert ask("Redis job queue") == ""
    assert DECISION in ask("Redis job queue", session="b")
    assert DECISION in context("SessionStart", session_id="a", source="compact")
    assert ask("the job queue in Redis") == ""
    plain.revise(thought.id, content="We decided to use Redis 8 for the job queue.")
    assert "Redis 8" in ask("Which Redis has the job queue?")


@sqlite_only
def test_a_prompt_that_no_person_typed_gets_nothing(plain, no_model):
    plain.capture(DECISION)
    for tag in ("task-notification", 'teammate-message from="qa"', "agent-message"):
        assert hook("UserPromptSubmit", prompt=f"<{tag}>Redis job queue</{tag.split()[0]}>") == {}
    typed = "<system-reminder>Be brief.</system-reminder>Redis job queue"
    assert DECISION in context("UserPromptSubmit", prompt=typed)


@sqlite_only
def test_the_brief_leaves_out_what_this_client_loads_by_itself(plain, no_model):
    fill(plain, ["Run the linter before a commit.", "Indent with tabs.", DECISION])
    Path("CLAUDE.md").write_text("- Run the **linter** before a commit\n- Never indent with tabs.")
    Path("AGENTS.md").write_text(DECISION)
    for name, expected in (("a.jsonl", [0, 1, 1]), ("rollout-a.jsonl", [1, 1, 0])):
        brief = context("SessionStart", transcript_path=name)
        assert [word in brief for word in ("linter", "tabs", "Redis")] == expected


@sqlite_only
def test_a_session_that_never_ended_is_observed_when_the_next_starts(plain, no_model):
    rows = claude_code("killed", ("user", DECISION))
    hook("UserPromptSubmit", session_id="killed", prompt=DECISION, **transcript("k.jsonl", rows))
    assert DECISION in context("SessionStart")


@sqlite_only
def test_a_transcript_that_cannot_be_read_stays_for_the_next_try(plain, no_model):
    hook("SessionEnd", session_id=None, **transcript("late.jsonl", [{"not": "yet"}]))
    (line,) = hook("SessionStart")["systemMessage"].splitlines()
    assert "late.jsonl" in line
    transcript("late.jsonl", claude_code("late", ("user", DECISION)))
    eventually(lambda: DECISION in context("SessionStart"))


@sqlite_only
def test_an_event_in_another_shape_is_handled_once_in_its_project(no_model, monkeypatch, tmp_path):
    subprocess.run(["git", "init", "-q", "repo"], check=True)
    monkeypatch.delenv("THOUGHTLINE_PROJECT")
    monkeypatch.chdir("repo")
    with Memory.open() as own:
        fill(own, [f"Service {n} listens on port {8000 + n}" for n in range(200)])
    monkeypatch.chdir(tmp_path)
    repo = str(tmp_path / "repo")

    def send(**event):
        return json.loads(run("hook", stdin=json.dumps(event)).stdout or "{}")

    cursor = send(hook_event_name="sessionStart", conversation_id="c", workspace_roots=[repo])
    assert "Service" in cursor["additional_context"]
    assert hook("SessionStart", session_id="c", cwd=repo) == {}
    gemini = send(hook_event_name="BeforeAgent", session_id="g", cwd=repo, prompt="port 8007")
    assert gemini["hookSpecificOutput"]["hookEventName"] == "BeforeAgent"
    vscode = send(hookEventName="SessionStart", sessionId="v", cwd=repo)
    assert "Service" in vscode["hookSpecificOutput"]["additionalContext"]


@sqlite_only
def test_a_prompt_a_session_and_a_folder_can_be_kept_out(plain, no_model):
    said = ["My salary is low #nomemory", "That salary is low.", DECISION, "It runs."]
    said += ["#nomemory-session Now my health.", "Go on.", "I have asthma.", "I see."]
    rows = claude_code("s", *zip(["user", "assistant"] * 4, said, strict=True))
    assert "Store nothing" in context("UserPromptSubmit", prompt=said[0])
    hook("SessionEnd", **transcript("s.jsonl", rows))
    assert DECISION in context("SessionStart")
    assert [turn.content for turn in plain.browse(thread="s", kind="turn")] == said[3:1:-1]
    Path("diary/2026").mkdir(parents=True)
    Path("diary/.nomemory").touch()
    rows = claude_code("t", ("user", "We decided to sell the house."))
    hook("SessionEnd", cwd="diary/2026", **transcript("t.jsonl", rows))
    assert hook("SessionStart", cwd="diary/2026") == {}
    assert "house" not in context("SessionStart")


@sqlite_only
def test_status_shows_what_the_hooks_did_and_keeps_no_erased_word(plain, no_model):
    assert "No hook has run" in run("status").stdout
    hook("SessionEnd", **transcript("s.jsonl", claude_code("s", ("user", DECISION))))
    context("SessionStart")
    context("UserPromptSubmit", prompt="Is the job queue on Redis?")
    shown = run("status").stdout
    assert shown.count(DECISION) == 2 and "SessionEnd" in shown
    for thought in plain.browse(include_hidden=True):
        with suppress(NotFound):
            plain.erase(thought.id)
    assert "Redis" not in run("status").stdout
    (state,) = platformdirs.user_state_path("thoughtline").rglob("activity.json")
    assert "Redis" not in state.read_text()


@sqlite_only
def test_the_first_session_offers_to_read_what_came_before(plain, no_model, monkeypatch, tmp_path):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    folder = tmp_path / "claude/projects" / re.sub(r"[\W_]", "-", str(Path.cwd()))
    (folder / "memory").mkdir(parents=True)
    (folder / "memory/MEMORY.md").write_text("Invoices are numbered by the ledger service.")
    transcript(folder / "a.jsonl", claude_code("a", ("user", DECISION, {"cwd": str(Path.cwd())})))
    transcript(folder / "b.jsonl", claude_code("b", ("user", "We decided to go elsewhere.")))
    assert "thoughtline catch-up" in hook("SessionStart")["systemMessage"]
    assert "a.jsonl" in run("catch-up", "--dry-run").stdout
    assert hook("SessionStart") == {}
    assert "Sessions: 1. Memory files: 1. New turns and notes: 2." in run("catch-up").stdout
    assert "notes: 0." in run("catch-up").stdout
    brief = context("SessionStart")
    assert [word in brief for word in ("Redis", "ledger", "elsewhere")] == [True, True, False]


@pytest.mark.on("sqlite")
def test_a_session_starts_with_a_notice_when_the_remote_has_changed(monkeypatch):
    monkeypatch.delenv("THOUGHTLINE_PROJECT")
    monkeypatch.setenv("THOUGHTLINE_EMBEDDING_MODEL", "none")
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "remote", "add", "origin", "git@example.org:kim/till"], check=True)
    with Memory.open() as memory:
        memory.capture("Receipts are kept for a year")
    subprocess.run(["git", "remote", "set-url", "origin", "git@example.org:firm/pos"], check=True)
    assert (
        "merge example.org/kim/till example.org/firm/pos" in hook("SessionStart")["systemMessage"]
    )


@sqlite_only
def test_hooks_keep_a_registered_folder_current(plain):
    def stored():
        return [each.content for each in plain.browse()]

    (note := Path("docs/deploy.txt")).parent.mkdir()
    note.write_text("Releases go out on Tuesday")
    plain.folders.add("docs")
    note.write_text("Releases go out on Thursday")
    hook("UserPromptSubmit", *NO_MODEL, prompt="When do releases go out?")
    eventually(lambda: stored() == ["Releases go out on Thursday"])
    assert plain.history()[0].actor == "hook:sync"
    plain.folders.sync()  # Waits for that process to end its sync.
    note.write_text("Releases go out on Friday")
    assert "Friday" in context("SessionStart", *NO_MODEL)
    Path("docs").rename("away")
    assert "Nothing was retired" in hook("SessionStart", *NO_MODEL)["systemMessage"]
    assert stored() == ["Releases go out on Friday"]
