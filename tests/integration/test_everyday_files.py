"""Quirks of the files that note-taking tools, chat products and spreadsheets write."""

import json
from pathlib import Path

import pytest
from chats import chatgpt

from thoughtline.text.times import to_local

pytestmark = pytest.mark.on("sqlite")


@pytest.fixture
def load(plain):
    def load(name, content):
        (path := Path("files", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        result = plain.import_file("files")
        return result, sorted(plain.browse(limit=None), key=lambda each: (each.at, each.source))

    return load


def day(thought):
    return str(to_local(thought.at).date())


@pytest.mark.parametrize(
    "name", ["2023-07-09.md", "2023_07_09 Sunday.txt", "log/2023/07/09.md", "20230709-trip.md"]
)
def test_a_note_is_dated_by_its_name(load, name):
    _, (thought,) = load(name, "The ferry left late.")
    assert day(thought) == "2023-07-09"


@pytest.mark.parametrize("name", ["2023-13-45.md", "plan 2099-07-09.md", "order 120230709.md"])
def test_a_name_without_a_past_date_dates_nothing(load, name):
    _, (thought,) = load(name, "The ferry left late.")
    assert abs(thought.at.timestamp() - Path("files", name).stat().st_mtime) < 1


def test_a_stated_date_wins_over_the_name(load):
    _, (thought,) = load("2023-07-09.md", "---\ndate: 2023-07-01\n---\nThe ferry left late.")
    assert day(thought) == "2023-07-01"


def test_two_blocks_of_front_matter_are_merged(load):
    text = "---\nid: 7\ntitle: x\n---\n\n---\ntitle: Keys\ndate: 2022-08-01\n---\nRotate them."
    _, (thought,) = load("keys.md", text)
    assert (thought.content, thought.source) == ("Keys\nRotate them.", "keys.md:10")
    assert (day(thought), thought.metadata) == ("2022-08-01", {"id": "7"})


def test_prose_between_rules_is_no_front_matter(load):
    _, thoughts = load("keys.md", "---\nid: 7\n---\n---\nWarning: keys expire\n\n---\nRotate them.")
    assert [each.content for each in thoughts] == [
        "keys\nWarning: keys expire",
        "keys\nRotate them.",
    ]


@pytest.mark.parametrize(
    "data", ["```compressed-json\nN4KA\n\nkARA\n```", '```json\n{"a": 1}\n```']
)
def test_a_drawing_gives_its_words_and_not_its_data(load, data):
    result, thoughts = load(
        "Network.md",
        "---\nexcalidraw-plugin: parsed\n---\n==⚠ Switch views. ⚠== Or unpack it.\n\n"
        "# Excalidraw Data\n## Text Elements\nRouter ^Zx81kPq0\n\n"
        f"## Embedded Files\n9f2c: [[photo.png]]\n\n%%\n## Drawing\n{data}\n%%",
    )
    assert [(each.content, each.source) for each in thoughts] == [
        ("Network\nRouter", "Network.md:8")
    ]
    assert result.left_out == {"drawings": 1}


def test_chatgpts_marks_leave_the_names_that_they_stand_for(load):
    answer = (
        'Read \ue200entity\ue202["book","Dune, Part \\"1\\"","novel"]\ue201 or '
        "\ue200entity\ue202Emma\ue201 at \ue200url\ue202the library\ue202turn0search2\ue201."
        "\ue200cite\ue202turn0search2\ue201\ue200entity\ue202[broken\ue201"
    )
    _, (turn,) = load("conversations.json", [chatgpt("c", "Books", [("assistant", answer)])])
    assert turn.content == 'Read Dune, Part "1" or Emma at the library.'


@pytest.mark.parametrize(("leaf", "kept"), [(None, "abef"), ("d", "abcd")])
def test_only_the_active_branch_of_a_claude_chat_is_read(load, leaf, kept):
    messages = [
        {"uuid": id, "parent_message_uuid": parent, "sender": "human", "text": f"Message {id}"}
        | {"created_at": f"2024-01-01T10:0{n}:00Z"}
        for n, (id, parent) in enumerate(zip("abcdef", ["root", *"abcbe"], strict=True))
    ]
    chat = {"uuid": "c", "chat_messages": messages, "current_leaf_message_uuid": leaf}
    result, turns = load("conversations.json", [chat])
    assert "".join(each.content[-1] for each in turns) == kept
    assert result.left_out == {"messages on abandoned branches": 2}


@pytest.mark.parametrize(
    ("dates", "days"),
    [
        (["02/01/2024", "25/01/2024"], ["2024-01-02", "2024-01-25"]),
        (["02/01/2024", "02/25/2024"], ["2024-02-01", "2024-02-25"]),
        (["02.01.2024", "2024-01-05"], ["2024-01-02", "2024-01-05"]),
        (["02/01/2024", "2024-01-05"], ["2024-01-05"]),
    ],
)
def test_json_rows_settle_the_order_of_day_and_month_together(load, dates, days):
    result, rows = load("rows.json", [{"text": f"Paid on {each}", "date": each} for each in dates])
    assert [*map(day, rows)] == days
    assert len(result.skipped) == len(dates) - len(days)


@pytest.mark.parametrize("author", ["cook \U0001f468\u200d\U0001f373", "کتاب\u200cدار"])
def test_an_author_keeps_the_joiners_in_their_name(load, author):
    _, (row,) = load("rows.json", [{"text": "Lunch is at noon", "author": author}])
    assert row.author == author
