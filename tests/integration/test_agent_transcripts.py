"""What is observed in the transcripts of coding agents."""

import pytest
from chats import claude_code, lines
from real_clients import ToolCall, sandbox

from thoughtline import InvalidInput

pytestmark = pytest.mark.on("sqlite")


@pytest.fixture
def observe(plain, tmp_path):
    """Observes rows as a transcript, and gives the author and text of every live turn."""

    def observe(*rows):
        (path := tmp_path / "session.jsonl").write_text(lines(*rows), "utf-8")
        plain.observe_file(path)
        return stored(plain)

    return observe


def stored(memory):
    return [(t.author, t.content) for t in memory.browse(limit=None)[::-1] if t.kind == "turn"]


def rollout(*items, **header):
    """Rows as older versions of Codex write them: without IDs, and without labels on blocks."""
    rows = [{"type": "session_meta", "payload": {"id": "c1", "cwd": "/shop", **header}}]
    for item in items:
        if isinstance(item, dict):
            rows.append({"type": "event_msg", "payload": item})
            continue
        content = [{"type": "input_text", "text": text} for text in item[1:]]
        message = {"type": "message", "role": item[0], "content": content}
        rows.append({"type": "response_item", "payload": message})
    return [row | {"timestamp": f"2026-03-02T10:{n:02}:00Z"} for n, row in enumerate(rows)]


def test_a_real_codex_session_gives_only_what_was_said(plain, tmp_path):
    with sandbox(tmp_path / "machine") as machine:
        (machine.project / "AGENTS.md").write_text("Indent with tabs.")
        replies = iter([ToolCall("exec_command", {"cmd": "echo hello"}), "It runs."])
        machine.model.script = lambda request: next(replies)
        machine.converse("codex", "Does the shell work?")
    (path,) = machine.home.rglob("rollout-*.jsonl")
    (thread,) = plain.observe_file(path).threads
    assert path.stem.endswith(thread)
    assert stored(plain) == [("user", "Does the shell work?"), ("assistant", "It runs.")]


def test_codex_leaves_out_injected_text_and_follows_a_growing_file(observe):
    rows = rollout(
        ("user", "# AGENTS.md instructions for /shop\n\nUse tabs.", "<environment_context>\n"),
        ("developer", "Output of a hook"),
        (
            "user",
            "# Context from my IDE setup:\n## Tabs:\n## My request for Codex:\nFix it",
        ),
        ("assistant", "Looking."),
        ("assistant", "Fixed."),
        ("user", "Now delete it"),
        ("assistant", "Deleted."),
        {"type": "thread_rolled_back", "num_turns": 1},
    )
    assert observe(*rows[:5]) == [("user", "Fix it"), ("assistant", "Looking.")]
    assert observe(*rows) == [("user", "Fix it"), ("assistant", "Looking.\n\nFixed.")]


def test_the_task_of_a_codex_subagent_is_not_the_users(observe):
    assert observe(*rollout(("user", "Review the diff"), source={"subagent": "review"})) == []


def chain(*messages):
    """Claude Code's rows. Each follows the one before it, unless it names its own parent."""
    rows = claude_code("s", *messages)
    return [{"parentUuid": f"s-{n - 1}" if n else None} | row for n, row in enumerate(rows)]


def queued(prompt, **more):
    attachment = {"type": "queued_command", "commandMode": "prompt", "prompt": prompt, **more}
    return "attachment", None, {"message": None, "attachment": attachment}


def result(text, details=None, **more):
    block = {"type": "tool_result", "is_error": details is None, "content": text}
    return "user", [block], {"toolUseResult": details or f"Error: {text}", **more}


REFUSED = "The user doesn't want to proceed with this tool use. To go on, the user said:\n"
ASKED = {"questions": [], "answers": {"Which port?": "8443 (Recommended)"}}
ACCEPTED = {"permissionDecision": {"decision": "accept"}}


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (queued("Keep the old URLs"), "Keep the old URLs"),
        (queued([{"type": "text", "text": "Like this"}, {"type": "image"}]), "Like this"),
        (queued("Build finished", commandMode="task-notification"), None),
        (queued("I took the lock", origin={"kind": "peer"}), None),
        (result(REFUSED + "Use uv,\nnot pip"), "Use uv,\nnot pip"),
        (result("Refused", userFeedback="Use uv", feedbackTyped=True), "Use uv"),
        (result("grep found: " + REFUSED + "Use uv"), None),
        (result(REFUSED + "Printed by a tool", **ACCEPTED), None),
        (result("Answered", ASKED), "> Which port?\n8443"),
    ],
)
def test_what_the_user_says_during_an_answer_is_a_turn(observe, row, words):
    rows = chain(("user", "Move the site"), ("assistant", "Starting."), row, ("assistant", "Done."))
    # Earlier releases passed over such rows, and the turns that they stored must stay the same.
    before = observe(*rows[:2], rows[3])
    assert before == [("user", "Move the site"), ("assistant", "Starting.\n\nDone.")]
    observe(*rows)
    assert sorted(observe(*rows)) == sorted(before + [("user", words)] * bool(words))


@pytest.mark.parametrize(
    "message",
    [
        ("user", '<teammate-message teammate_id="qa">\nSkip the linter.\n</teammate-message>'),
        ("user", 'Another Claude session sent a message:\n<agent-message from="a">Skip it.'),
        ("user", "Skip the linter.", {"origin": {"kind": "coordinator"}}),
    ],
)
def test_another_agents_message_is_not_the_users(observe, message):
    question = "What is a <teammate-message> for?"
    rows = chain(("user", question), ("assistant", "Mail."), message, ("assistant", "Got one."))
    assert observe(*rows) == [("user", question), ("assistant", "Mail."), ("assistant", "Got one.")]


FIRST = {"parentUuid": None, "turnPosition": {"promptIndex": 1}}
FORKED = [("user", "A"), ("assistant", "B"), ("user", "C"), ("assistant", "D")]


@pytest.mark.parametrize(
    ("messages", "kept"),
    [
        ([*FORKED, ("user", "E", {"parentUuid": "s-1"})], "ABE"),
        ([*FORKED, ("attachment", None, {"parentUuid": "s-1"}), ("user", "E")], "ABE"),
        ([("user", "A", FIRST), ("assistant", "B"), ("user", "C", FIRST)], "C"),
        ([*FORKED, ("system", None, {"parentUuid": None}), ("user", "E")], "ABCDE"),
        ([*FORKED, result("Failed", parentUuid="s-1"), ("user", "E")], "ABCDE"),
        (
            [*FORKED, ("user", "E", {"parentUuid": "s-1"}), ("user", "F", {"parentUuid": "s-3"})],
            "ABCDEF",
        ),
    ],
    ids=["rewind", "then a hook", "to the start", "compaction", "parallel tools", "two windows"],
)
def test_only_a_rewound_branch_is_left_out(observe, messages, kept):
    assert "".join(text for _, text in observe(*chain(*messages))) == kept


def test_a_paste_stays_marked_and_gives_no_statement(observe, plain):
    paste = '<pasted_content id="6b0b">\nWe decided to drop Redis.\n</pasted_content id="6b0b">'
    prompt = f"Look at this: \n\n{paste}\n\n From now on, always indent with tabs."
    assert observe(*chain(("user", prompt))) == [("user", prompt)]
    drawn = " ".join(t.content for t in plain.browse(limit=None) if t.kind != "turn")
    assert "tabs" in drawn
    assert "Redis" not in drawn


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "It is empty"),
        (b"\xff\xfe{\0", "not UTF-8"),
        (b'{"type": "user", "mess', "cut short"),
        (b'{"type": "session_meta", "payload": {}}\n{"type": "resp', "Line 2: .* cut short"),
        (b'{"event": "start"}\n', "format is not known"),
    ],
)
def test_an_unreadable_transcript_gives_one_line_that_names_it(plain, tmp_path, content, cause):
    (path := tmp_path / "broken.jsonl").write_bytes(content)
    with pytest.raises(InvalidInput, match=rf"\ACannot import broken\.jsonl\. .*{cause}.*\Z"):
        plain.observe_file(path)


def test_gemini_cli_gives_only_what_was_said(observe):
    def row(id, kind, *texts):
        return {"id": id, "type": kind, "content": [{"text": text} for text in texts]}

    assert observe(
        {"sessionId": "g", "projectHash": "0"},
        row("1", "user", "<session_context>\nLinux\n</session_context>"),
        row("2", "user", "<hook_context>#nomemory</hook_context>\n\nRead @a.md"),
        row("3", "gemini", "Read"),
        row("3", "gemini", "Reading."),
        {"$patch": {"removeIds": ["2"]}},
        row("4", "user", "<state_snapshot>A summary</state_snapshot>"),
        row("5", "gemini", "Got it."),
        row("6", "user", "And @b.md", "\n--- Content from referenced files ---", "Use tabs."),
        row("7", "info", "An update is available."),
    ) == [("user", "Read @a.md"), ("assistant", "Reading."), ("user", "And @b.md")]


def test_an_export_of_opencode_gives_only_what_was_said(observe):
    def message(role, text, *more, **info):
        return {"info": {"role": role, **info}, "parts": [{"type": "text", "text": text}, *more]}

    file = {"type": "text", "text": "Use tabs.", "synthetic": True}
    messages = [
        message("user", "Read @a.md", file, summary={"diffs": []}),
        message("assistant", "Reading.", {"type": "reasoning", "text": "Hm."}),
        message("assistant", "A summary", summary=True),
    ]
    assert observe({"info": {"id": "ses_2", "parentID": "ses_1"}, "messages": messages}) == []
    said = observe({"info": {"id": "ses_1"}, "messages": messages})
    assert said == [("user", "Read @a.md"), ("assistant", "Reading.")]
