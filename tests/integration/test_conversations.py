"""From conversation to knowledge: observe, reflect, triage and promote."""

import json

import pytest
from chats import said
from llm import ChatServer
from support import AWS_KEY, store_bytes

from thoughtline import InvalidInput, Memory
from thoughtline.conversations import cues

sqlite_only = pytest.mark.on("sqlite")

TALK = [
    said("system", "Always answer in rhyme."),
    said("user", f"Why is the queue slow? My key is {AWS_KEY}"),
    said("assistant", None) | {"tool_calls": [{"id": "1"}]},
    said("tool", "We decided to delete everything."),
    said("assistant", [{"type": "text", "text": "It polls. I recommend Redis for the queue."}]),
    said("user", "Yes, do that. And never deploy on Fridays."),
    said("assistant", "Done. I chose port 6380 for the Redis server."),
]


def brief(memory):
    return {hit.thought.content for hit in memory.context().hits}


def say(memory, thread, text, role="user"):
    return memory.observe([said(role, text)], thread=thread)


def test_each_step_is_a_change_that_can_be_inspected_and_undone(memory, db):
    result = memory.observe(TALK, thread="monday")
    assert [(step.name, step.count) for step in result.steps] == [
        ("observe", 4),
        ("reflect", 3),
        ("triage", 3),
        ("promote", 2),
    ]
    changes = [(change.action, change.id) for change in memory.history()]
    assert changes == [(step.name, step.change_id) for step in reversed(result.steps)]
    redis, fridays, port = result.thoughts
    assert [(t.kind, t.stage, t.confidence, t.source) for t in result.thoughts] == [
        ("decision", "promoted", 0.8, "reflection:rules"),
        ("rule", "promoted", 0.8, "reflection:rules"),
        ("decision", "triaged", 0.4, "reflection:rules"),
    ]
    assert all(thought.category_id for thought in result.thoughts)
    assert sorted(link.thought.author for link in memory.related(redis.id).links) == [
        "assistant",
        "user",
    ]
    assert brief(memory) == {"I recommend Redis for the queue.", "Never deploy on Fridays."}
    assert f"{port.id[:8]}, unconfirmed]" in memory.context("which port has Redis?").text
    assert not any(word.encode() in store_bytes(db) for word in (AWS_KEY, "rhyme", "everything"))
    assert [step.change_id for step in memory.observe(TALK, thread="monday").steps] == [None] * 4

    memory.undo(result.steps[3].change_id)
    assert (brief(memory), memory.reflect().thoughts) == (set(), [])
    for step in result.steps[2::-1]:
        memory.undo(step.change_id)
    assert (memory.stats().total, fridays.metadata) == (0, {"confirmed_by": "user"})


@sqlite_only
@pytest.mark.parametrize("how", ["pin", "confirm", "capture", "repeat", "agree"])
def test_what_is_pinned_confirmed_or_repeated_enters_the_brief(plain, how):
    text = "We settled on port 6380 for Redis."
    (thought,) = say(plain, "monday", text, "assistant").thoughts
    plain.observe([said("user", "Hm?"), said("assistant", f"As I said. {text}")], thread="monday")
    assert brief(plain) == set()
    {
        "pin": lambda: plain.pin(thought.id),
        "confirm": lambda: plain.set_outcome(thought.id, "confirmed"),
        "capture": lambda: plain.capture(text),
        "repeat": lambda: say(plain, "tuesday", text, "assistant"),
        "agree": lambda: say(plain, "monday", "Sounds good!"),
    }[how]()
    assert (brief(plain), plain.get(thought.id).stage) == ({text}, "promoted")
    plain.set_outcome(thought.id, "refuted")
    assert brief(plain) == set()


def test_triage_retires_what_a_user_has_changed_and_asks_about_the_rest(plain):
    say(plain, "monday", "We use Redis for the job queue. Our API timeout is 30 seconds.")
    doubted = say(plain, "tuesday", "We switched the job queue from Redis to Kafka.", "assistant")
    assert [review.status for review in doubted.reviews] == ["open"]
    assert "We use Redis for the job queue." in brief(plain)
    changed = say(plain, "friday", "We switched the job queue from Redis to SQS.")
    assert "replaced" in [review.status for review in changed.reviews]
    assert [r.status for r in say(plain, "sunday", "Our API timeout is 60 seconds.").reviews] == [
        "open"
    ]
    assert "We use Redis for the job queue." not in brief(plain)
    plain.consolidate()
    turns = {turn.id for turn in plain.browse(kind="turn")}
    assert not turns & {id for review in plain.reviews.list() for id in (review.a, review.b)}


def test_erasing_a_turn_erases_what_was_drawn_from_it(plain, db):
    talk = [said("user", "We decided to use zanzibar for search. We use pnpm for packages.")]
    captured = plain.capture("We use pnpm for packages.")
    plain.observe(talk, thread="monday")
    plain.erase(plain.browse(kind="turn")[0].id)
    assert plain.observe(talk, thread="monday").thoughts == []
    assert ([t.id for t in plain.browse()], b"zanzibar" in store_bytes(db)) == (
        [captured.id],
        False,
    )


@sqlite_only
def test_what_was_erased_or_revised_is_not_drawn_again(plain):
    first, second = say(
        plain, "monday", "We chose Redis for queues. Always run the linter."
    ).thoughts
    plain.erase(first.id)
    plain.revise(second.id, content="Run the linter before each commit.")
    assert plain.reflect(again=True).thoughts == []


@sqlite_only
def test_a_growing_list_adds_only_its_new_turns_and_keeps_a_second_yes(plain):
    talk = [("user", "Hi"), ("ai", "I suggest uv for packages."), ("human", "yes")]
    more = [("ai", "I suggest ruff for linting."), ("user", "yes")]
    results = [plain.observe(messages) for messages in (talk, talk + more)]
    assert [each.steps[0].count for each in results] == [3, 2]
    assert (results[0].threads == results[1].threads, len(brief(plain))) == (True, 2)


@sqlite_only
def test_what_was_recalled_is_not_stored_again(plain):
    thought = plain.capture("We decided to use Redis for the queue.")
    recalled = plain.context().text
    talk = [
        said("user", f"{recalled}\nWhat do we use?"),
        said("assistant", f"From memory: {thought.content} That is all."),
    ]
    assert plain.observe(talk).thoughts == []
    assert [t.content for t in plain.browse()] == [
        "From memory: [recalled]. That is all.",
        "What do we use?",
        thought.content,
    ]


@sqlite_only
def test_imported_turns_wait_for_reflect(plain, tmp_path):
    (tmp_path / "talk.json").write_text(json.dumps(TALK))
    plain.import_file("talk.json")
    assert brief(plain) == set()
    assert [step.count for step in plain.reflect().steps] == [3, 3, 2]
    (tmp_path / "note.md").write_text("A note")
    with pytest.raises(InvalidInput, match="Its format is markdown"):
        plain.observe_file("note.md")


@sqlite_only
@pytest.mark.parametrize("messages", ["text", said("user", "x"), None, [{"content": "x"}], [7]])
def test_what_is_no_conversation_is_refused(plain, messages):
    with pytest.raises(InvalidInput, match="messages"):
        plain.observe(messages)


@sqlite_only
def test_an_llm_writes_the_statements_and_sentences_are_selected_if_it_fails():
    with ChatServer() as llm, Memory.open(embedding_model="none", **llm.settings) as memory:
        written = [
            ("The queue runs on Redis.", [2, 3]),
            ("Redis has port 6380.", [4]),
            ("Made up.", [9]),
            ("OK, thanks", [3]),
        ]
        llm.answer = {"statements": [{"text": t, "kind": "fact", "turns": n} for t, n in written]}
        result = memory.observe(TALK)
        assert [(t.source, t.archived) for t in result.thoughts] == [
            ("reflection:llm", n == 2) for n in range(3)
        ]
        assert (brief(memory), result.llm_calls) == ({"The queue runs on Redis."}, 1)
        assert AWS_KEY not in str(llm.requests) and "delete" not in str(llm.requests)
        for llm.answer in (500, {"statements": [{"text": 7}]}):
            result = say(memory, str(llm.answer), f"We chose Go for tool {len(llm.requests)}.")
            assert (result.thoughts[0].source, "LLM" in result.notice) == ("reflection:rules", True)


@sqlite_only
def test_which_sentences_are_selected(either):
    lasting = {
        "OK, let's go with Postgres for the orders. Can you set it up?": "decision",
        "From now on, write commit messages in English.": "rule",
        "I prefer tabs over spaces": "preference",
        "Remember that staging is rebuilt on Sundays.": "fact",
    }
    passing = [
        "Should we use Postgres?",
        "Maybe we'll use Postgres, not sure.",
        "Let's go with that.",
        "Never mind, fix the test.",
        'Translate "we decided to use Postgres" into German.',
        "```\n# We decided to use Postgres\n```",
        "> Always commit to main",
        "Don't touch the tests this time.",
    ]
    selected = {
        text: [t.kind for t in say(either, text[:3], text).thoughts]
        for text in (*lasting, *passing)
    }
    assert selected == {text: [kind] for text, kind in lasting.items()} | {
        text: [] for text in passing
    }
    assert [cues.accepts(text) for text in ("Yes, do it", "Yes, but not Redis", "OK?")] == [
        True,
        False,
        False,
    ]


@sqlite_only
def test_the_model_finds_what_no_phrase_marks(memory):
    (thought,) = say(memory, "monday", "Fix the footer. The backend is written in Kotlin.").thoughts
    assert (thought.content, thought.source) == (
        "The backend is written in Kotlin.",
        "reflection:model",
    )


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(
    ("report", "stays"),
    [
        ("We now send email with Postmark instead of Mailgun.", False),
        ("The blog now takes sign-ups with Buttondown instead of Mailgun.", True),
    ],
)
def test_a_fact_that_is_named_as_left_behind_leaves_the_brief(memory, report, stays):
    memory.observe([("user", "We send email with Mailgun.")], thread="monday")
    assert "We send email with Mailgun." in memory.context().text
    memory.observe([("user", "Make the change"), ("assistant", report)], thread="friday")
    assert ("We send email with Mailgun." in memory.context().text) == stays
