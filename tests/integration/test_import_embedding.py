"""In which order an import embeds a long chat, and what it says of turns that still wait."""

import json

import pytest

from thoughtline import Memory
from thoughtline.interfaces.cli.output.transfer import imported

EXCHANGES = 70


@pytest.fixture
def chat(tmp_path):
    """Its exchanges are not in the order of their times."""
    messages = [
        {"role": role, "content": f"{word} {number}", "timestamp": 1_700_000_000 + 60 * number}
        for number in sorted(range(EXCHANGES), key=str)
        for role, word in (("user", "question"), ("assistant", "answer"))
    ]
    path = tmp_path / "chat.json"
    path.write_text(json.dumps(messages))
    return path


@pytest.fixture
def remote(db, endpoint):
    with Memory.open(db, project="chats", threads=1, **endpoint.settings) as memory:
        yield memory


def test_the_latest_turns_are_embedded_first_and_answers_last(remote, endpoint, chat):
    batches = {}

    def progress(step, done, total):
        if step.startswith("Embedding"):
            batches[step, done, total] = {*endpoint.requests[-1]}

    assert remote.import_file(chat, progress=progress).unembedded == 0
    assert [*batches.items()] == [
        (("Embedding", 64, 70), {f"user: question {n}" for n in range(6, 70)}),
        (("Embedding", 70, 70), {f"user: question {n}" for n in range(6)}),
        (("Embedding answers", 64, 70), {f"assistant: answer {n}" for n in range(6, 70)}),
        (("Embedding answers", 70, 70), {f"assistant: answer {n}" for n in range(6)}),
    ]


def test_an_import_that_is_stopped_among_the_answers_leaves_the_rest_to_a_worker(remote, chat):
    def stop(step, done, total):
        if step == "Embedding answers":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        remote.import_file(chat, progress=stop)
    recall = remote.recall("answer 3")
    assert "answer 3" in [hit.thought.content for hit in recall.hits]
    assert "found by words alone: 6." in recall.notice
    remote.maintain()
    assert remote.recall("answer 3").notice is None


@pytest.mark.parametrize(("embed", "status"), [(False, 200), (True, 400)], ids=["later", "failed"])
def test_an_import_says_how_many_turns_wait_for_a_vector(
    remote, endpoint, chat, capsys, embed, status
):
    endpoint.status = status
    imported(remote.import_file(chat, embed=embed))
    assert f"found by words alone: {2 * EXCHANGES}." in capsys.readouterr().out
    endpoint.status = 200
    imported(remote.import_file(chat))
    assert "vector" not in capsys.readouterr().out


def test_without_a_model_nothing_waits_for_a_vector(plain, chat):
    assert plain.import_file(chat).unembedded == 0
