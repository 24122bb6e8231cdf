"""A rewind after its turns were observed."""

import pytest
from chats import lines

RABBIT = "We decided to use RabbitMQ for the job queue."
KAFKA = "We switched the job queue from RabbitMQ to Kafka."
HOSTING = "We decided to host the shop on Hetzner."


def claude_code(steps):
    rows, path = [], [None]
    for n, step in enumerate(steps):
        if isinstance(step, int):
            del path[-2 * step :]
            continue
        for role, text in (("user", step), ("assistant", "Noted.")):
            row = {"type": role, "uuid": f"{role}{n}", "parentUuid": path[-1], "sessionId": "s"}
            rows.append(row | {"message": {"content": text}, "timestamp": at(n)})
            path.append(row["uuid"])
    return rows


def codex(steps):
    rows = [{"type": "session_meta", "payload": {"id": "s"}}]
    for n, step in enumerate(steps):
        if isinstance(step, int):
            event = {"type": "thread_rolled_back", "num_turns": step}
            rows.append({"type": "event_msg", "payload": event})
            continue
        for role, text in (("user", step), ("assistant", "Noted.")):
            item = {"role": role, "content": [{"text": text}]}
            rows.append({"type": "response_item", "payload": item, "timestamp": at(n)})
    return rows


def gemini_cli(steps):
    rows, prompts = [{"sessionId": "s", "projectHash": "0"}], []
    for n, step in enumerate(steps):
        if isinstance(step, int):
            rows.append({"$rewindTo": prompts[-step]})
            del prompts[-step:]
            continue
        prompts.append(f"user{n}")
        for role, text in (("user", step), ("gemini", "Noted.")):
            rows.append({"id": f"{role}{n}", "type": role, "content": text, "timestamp": at(n)})
    return rows


def opencode(steps):
    rows = [{"info": {"id": "ses_1"}}]
    for n, step in enumerate(steps):
        if isinstance(step, int):
            for row in [row for row in rows if not row.get("removed")][-2 * step :]:
                row["removed"] = True
            continue
        for role, text in (("user", step), ("assistant", "Noted.")):
            info = {"id": f"{role}{n}", "role": role, "time": {"created": 1772445600000 + n * 1000}}
            rows.append({"info": info, "parts": [{"type": "text", "text": text}]})
    return rows


def at(n):
    return f"2026-03-02T10:{n:02}:00Z"


@pytest.fixture
def observe(plain, tmp_path):
    """Observes a session. A step is a prompt, or the number of prompts that are taken back."""

    def observe(*steps, client=codex):
        (path := tmp_path / "session.jsonl").write_text(lines(*client(steps)), "utf-8")
        return {step.name: step for step in plain.observe_file(path).steps}

    return observe


def live(memory):
    return " ".join(thought.content for thought in memory.browse(limit=None))


@pytest.mark.parametrize("client", [claude_code, codex, gemini_cli, opencode])
def test_the_abandoned_turns_and_their_statements_are_retired(plain, observe, client):
    observe(RABBIT, KAFKA, client=client)
    assert "Kafka" in plain.context().text
    assert observe(RABBIT, KAFKA, 1, HOSTING, client=client)["rewind"].count == 2
    brief = plain.context().text
    assert "use RabbitMQ" in brief and "Hetzner" in brief and "Kafka" not in brief + live(plain)
    assert "rewind" not in observe(RABBIT, KAFKA, 1, HOSTING, client=client)


def test_it_can_be_undone_and_then_stays_undone(plain, observe):
    observe(RABBIT, KAFKA)
    before = plain.context().text, live(plain)
    plain.undo(observe(RABBIT, KAFKA, 1)["rewind"].change_id)
    assert "rewind" not in observe(RABBIT, KAFKA, 1)
    assert (plain.context().text, live(plain)) == before


def test_what_is_said_again_after_the_rewind_holds(plain, observe):
    observe(RABBIT, KAFKA)
    observe(RABBIT, KAFKA, 1, f"{KAFKA} Go on.")
    brief = plain.context().text
    assert "Kafka" in brief and "use RabbitMQ" not in brief


def test_a_repeat_that_is_taken_back_no_longer_brings_back_the_old_value(plain, observe):
    for text, day in ((RABBIT, "2026-01-01"), (KAFKA, "2026-01-02")):
        plain.observe([{"role": "user", "content": text, "at": day}], thread=day)
    before = plain.context().text
    observe(RABBIT)
    assert "use RabbitMQ" in plain.context().text and "use RabbitMQ" not in before
    observe(RABBIT, 1)
    assert plain.context().text == before


def statement(memory, word):
    return next(t for t in memory.browse(limit=None) if word in t.content and t.kind != "turn")


def test_what_an_abandoned_statement_superseded_comes_back(plain, observe):
    observe(RABBIT, KAFKA)
    old, (review,) = statement(plain, "use RabbitMQ"), plain.reviews.list()
    plain.reviews.resolve(review.id, "keep_b")
    assert plain.get(old.id).superseded_by
    observe(RABBIT, KAFKA, 1)
    assert not plain.get(old.id).superseded_by and "use RabbitMQ" in plain.context().text


def test_a_pinned_statement_stays(plain, observe):
    observe(RABBIT, HOSTING)
    plain.revise(statement(plain, "Hetzner").id, pinned=True)
    observe(RABBIT, HOSTING, 1, 1)
    assert live(plain) == HOSTING


def test_a_statement_that_another_conversation_made_too_stays(plain, observe):
    observe(RABBIT, HOSTING)
    plain.observe([("user", HOSTING)], thread="another")
    observe(RABBIT, HOSTING, 1)
    assert "Hetzner" in plain.context().text
