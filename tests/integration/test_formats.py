"""What each reader makes of its files, as products write them and as people save them."""

import json
import zipfile
from datetime import UTC, date, datetime

import pytest
from chats import chatgpt, claude_code, lines, said
from support import AWS_KEY, found, run_json

from thoughtline import InvalidInput
from thoughtline.transfer.formats import json_records

pytestmark = pytest.mark.on("sqlite")

TRIP = chatgpt(
    "trip-0001",
    "Trip",
    [
        ("system", "You are helpful"),
        ("user", "About me", {"metadata": {"is_visually_hidden_from_conversation": True}}),
        ("user", {"content_type": "multimodal_text", "parts": [{"content_type": "image"}, "Go?"]}),
        ("assistant", {"content_type": "thoughts", "thoughts": [{"content": "Hm"}]}),
        ("assistant", {"content_type": "code", "text": "search('x')"}, {"recipient": "web"}),
        ("tool", "Results"),
        (
            "assistant",
            "Lisbon【3†source】 in May\ue200cite\ue202turn0\ue201.",
            {"create_time": None},
        ),
        ("assistant", {"content_type": "code", "text": "print(1)"}),
    ],
)
TRIP["mapping"]["other"] = {
    "parent": "trip-0001-2",
    "message": {"author": {"role": "assistant"}, "content": {"parts": ["Abandoned"]}},
}
CLAUDE = {
    "uuid": "c-1",
    "name": "Keys",
    "created_at": "2024-01-02T10:00:00Z",
    "chat_messages": [
        {"sender": "human", "text": f"My key is {AWS_KEY}", "content": []},
        {
            "sender": "assistant",
            "text": "Let me think. Rotate it.",
            "content": [
                {"type": "thinking", "thinking": "x"},
                {"type": "text", "text": "Rotate it."},
            ],
            "created_at": "2024-01-02T10:01:00Z",
        },
    ],
}
ANA = {"type": "entity", "name": "Ana", "entityType": "person", "observations": ["Lives in Oslo"]}
ACME = {"type": "entity", "name": "Acme", "entityType": "firm", "observations": []}
WORKS = {"type": "relation", "from": "Ana", "to": "Acme", "relationType": "works_at"}
TABLE = (
    'content,date,tags,confidence\nWe use Redis,2024-03-05,db,0.5\n"Ship, then test",2024-03-25,,\n'
)


@pytest.fixture
def load(plain, tmp_path):
    """Imports a file twice. Gives the first result, and the thoughts in the order of the file."""

    def load(name, content, **options):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        rehearsal = plain.import_file(name, dry_run=True, **options)
        result = plain.import_file(name, embed=False, **options)
        assert (rehearsal.added, rehearsal.change_id) == (result.added, None)
        again = plain.import_file(name, embed=False, **options)
        assert (again.added, again.superseded, again.change_id) == (0, 0, None)
        return result, sorted(plain.browse(limit=None, include_hidden=True), key=lambda t: t.source)

    return load


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps([TRIP]),
        json.dumps(TRIP),
        "\ufeff" + json.dumps([TRIP], indent=2).replace("\n", "\r\n"),
        json.dumps({"conversations": [TRIP]}, indent=1),
        json.dumps(TRIP, indent=1),
        lines(TRIP),
    ],
    ids=["list", "alone", "windows", "wrapped", "alone and indented", "lines"],
)
def test_chatgpt_gives_what_was_seen_on_the_kept_branch(load, saved):
    result, turns = load("conversations.json", saved)
    assert sorted((t.at.timestamp() % 100, t.author, t.content) for t in turns) == [
        (2.5, "assistant", "Lisbon in May."),
        (2.5, "user", "Go?"),
        (7.5, "assistant", "print(1)"),
    ]
    assert {(t.kind, t.thread, t.stage) for t in turns} == {("turn", "Trip (rip-0001)", "observed")}
    assert (result.formats, result.skipped) == ({"chatgpt": 1}, [])
    assert sorted(result.left_out.values()) == [1, 1, 1, 2, 2]


def test_a_zip_gives_its_shards_and_names_what_it_passes_over(plain, tmp_path):
    private = chatgpt("p", "Private", [("user", "zanzibar")], is_do_not_remember=True)
    files = {
        "conversations-000.json": json.dumps([TRIP, private, 7]),
        "conversations-001.json": json.dumps([chatgpt("b", "Tea", [("user", "Green tea")] * 2)]),
        "user.json": '{"email": "a@example.com"}',
        "chat.html": "<p>",
        "../outside.md": "No",
        "__MACOSX/._user.json": "\0",
    }
    result = plain.import_file(zipped(tmp_path / "export.zip", files))
    assert (result.added, result.files, found(plain, "zanzibar")) == (5, 2, [])
    assert [each.place for each in result.skipped] == ["conversations-000.json#3"]
    assert [(each.place, each.reason[:22]) for each in result.warnings] == [
        ("export.zip", "Passed over: 1 .html."),
        ("user.json", "Passed over: its forma"),
    ]
    assert plain.context().text == ""


def test_zips_within_a_zip_are_read_one_level_deep(plain, tmp_path):
    deepest = zipped(tmp_path / "c.zip", {"c.md": "Too deep."}).read_bytes()
    part = zipped(tmp_path / "b.zip", {"Desks.md": "Desks are booked weekly.", "c.zip": deepest})
    files = {"Part-1.zip": part.read_bytes(), "Part-2.zip": "cut short"}
    result = plain.import_file(zipped(tmp_path / "export.zip", files))
    assert [each.source for each in plain.browse()] == ["Part-1.zip/Desks.md:1"]
    assert [each.place for each in result.skipped] == ["Part-1.zip/c.zip", "Part-2.zip"]


def test_an_inner_zip_counts_towards_the_outer_ones_limit(plain, tmp_path, monkeypatch):
    monkeypatch.setattr("thoughtline.transfer.sources.ALWAYS_UNPACKED", 1000)
    inner = zipped(tmp_path / "inner.zip", {"a.md": " " * 9_000_000})
    with pytest.raises(InvalidInput, match="unpacks to 9,0"):
        plain.import_file(zipped(tmp_path / "outer.zip", {"inner.zip": inner.read_bytes()}))


def test_a_zip_that_is_damaged_or_expands_too_far_is_refused(plain, tmp_path, monkeypatch):
    monkeypatch.setattr("thoughtline.transfer.sources.ALWAYS_UNPACKED", 1000)
    with pytest.raises(InvalidInput, match="unpacks to 9,000,000 bytes"):
        plain.import_file(zipped(tmp_path / "a.zip", {"a.json": " " * 9_000_000}))
    (tmp_path / "b.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:100])
    with pytest.raises(InvalidInput, match="cannot be read as a zip"):
        plain.import_file("b.zip")


def test_claude_ai_prefers_the_text_blocks_and_masks_secrets(load):
    result, turns = load("conversations.json", [CLAUDE])
    assert sorted((t.at.minute, t.author, t.content[:10], t.masked) for t in turns) == [
        (0, "user", "My key is ", ("aws-access-key",)),
        (1, "assistant", "Rotate it.", ()),
    ]
    assert result.left_out == {"reasoning": 1}


@pytest.mark.parametrize("listed", [True, False])
def test_claudes_memories_are_notes(load, listed):
    memories = {
        "conversations_memory": "Works in Oslo.\n\nHas a cat.",
        "project_memories": {"p1": "Rust"},
    }
    _, thoughts = load("memories.json", [memories] if listed else memories)
    assert sorted(t.content for t in thoughts) == [
        "Claude's memory\nHas a cat.",
        "Claude's memory\nWorks in Oslo.",
        "Claude's memory of project p1\nRust",
    ]


def test_claude_code_joins_an_answer_and_follows_a_growing_file(load, plain):
    rows = claude_code(
        "s1",
        ("user", "<system-reminder>Be\nbrief</system-reminder>Fix the `<command-name>` parser"),
        ("user", "Expanded command", {"isMeta": True}),
        ("assistant", [{"type": "text", "text": "Looking."}, {"type": "tool_use", "name": "Read"}]),
        ("user", [{"type": "tool_result", "content": "file"}]),
        ("user", "Subtask", {"isSidechain": True}),
        ("assistant", [{"type": "text", "text": "Fixed."}]),
        ("assistant", "Overloaded", {"isApiErrorMessage": True}),
        ("user", "<command-name>/ship</command-name><command-args>to staging</command-args>"),
        ("user", "[Request interrupted by user]"),
    )
    result, _ = load(
        "s.jsonl", lines({"type": "summary", "leafUuid": "x"}, *rows[:5]) + '{"type":"as'
    )
    assert [(each.place, "cut short" in each.reason) for each in result.skipped] == [
        ("s.jsonl:7", True)
    ]
    result, _ = load("s.jsonl", lines(*rows))
    assert (result.added, result.superseded) == (2, 1)
    turns = plain.browse(thread="s1")[::-1]
    assert [t.content for t in turns] == [
        "Fix the `<command-name>` parser",
        "Looking.\n\nFixed.",
        "to staging",
    ]
    assert turns[1].at == datetime(2026, 3, 2, 10, 2, tzinfo=UTC)
    plain.erase(turns[1].id)
    rows[5]["message"]["content"] = "Fixed, and tested."
    assert load("resumed.jsonl", lines(*(row | {"sessionId": "s2"} for row in rows)))[0].added == 0


@pytest.mark.parametrize(
    "saved",
    [
        lines({"type": "_aim"}, ANA, ACME, WORKS),
        lines(ANA, ACME, WORKS).replace("\n", ""),
        "\ufeff\r\n" + lines(ANA, ACME, WORKS).replace("\n", "\r\n\r\n"),
        json.dumps({"entities": [ANA, ACME], "relations": [WORKS]}, indent=2),
    ],
    ids=["header", "no line breaks", "windows", "one object"],
)
def test_a_knowledge_graph_gives_sentences_with_their_subject(load, plain, saved):
    _, (ana, acme, works) = load("memory.json", saved)
    assert {ana.content, acme.content, works.content} == {
        "Ana (person)\nLives in Oslo",
        "Acme (firm)",
        "Ana works at Acme",
    }
    linked = plain.related(plain.recall("works").hits[0].thought.id).links
    assert sorted((link.relation, link.thought.thread) for link in linked) == [
        ("about", "Ana"),
        ("works_at", "Acme"),
    ]


def test_a_bad_row_is_reported_with_its_place(load):
    saved = lines(ANA, ANA, WORKS | {"to": "Nobody"}, {"type": "entity"}, [1]) + "{oops\n"
    result, thoughts = load(
        "memory.jsonl", saved.encode() + b'{"name": "\xe9"}\n' + lines(ACME).encode()
    )
    assert (len(thoughts), result.known) == (3, 1)
    assert [each.place[-1] for each in result.skipped] == ["4", "5", "6", "7"]


def test_mem0_keeps_its_users_apart(load, plain):
    def memory(id, text, user, **more):
        return {
            "id": id,
            "memory": text,
            "user_id": user,
            "created_at": "2024-03-15T10:30:00Z",
            **more,
        }

    rows = [
        memory(1, "Lives in Oslo", "ana", categories=["home"], metadata=None, run_id=None),
        memory(2, "No longer lives in Oslo", "ben", expiration_date="2099-01-01"),
        memory(3, "Lives in Oslo", "cem"),
        {"memory": None},
    ]
    result, (ana, ben, cem) = load(
        "a.json", json.dumps({"next": "page=2", "results": rows}, indent=1)
    )
    assert [each.reason[:14] for each in result.warnings] == ["It is one page", "It has the mem"]
    assert (ana.author, ana.topics[0].path, ana.at.hour, ben.valid_until.year > 2090) == (
        "ana",
        "home",
        10,
        True,
    )
    assert (len(result.skipped), cem.author, plain.consolidate().reviews) == (1, "cem", [])
    assert plain.using(project="ben").import_file("a.json", author="Ben").added == 1
    load("b.json", [memory(1, "Lives in Bergen", "ana", updated_at="2025-01-01T00:00:00Z")])
    assert [t.content for t in plain.browse(author="ana")] == ["Lives in Bergen"]
    result, _ = load("c.json", {"memories": [{"memory": f"Fact {n}"} for n in range(20)]})
    assert "may be partial" in result.warnings[0].reason


@pytest.mark.parametrize(
    "saved",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        "Notes\n\nText;Date;Tags;Confidence;;\n"
        "We use Redis;05.03.2024;db;0,5;;\n;;;\nShip, then test;25.03.2024\n",
        "sep=\t\nCONTENT\tCreated At\tTAGS\tConfidence\n"
        "We use Redis\t3/5/24\tdb\t50%\nShip, then test\t3/25/24\n",
        "note, date, tags, confidence\n"
        'We use Redis, 05/03/2024, db, .5\n"Ship, then test", 25/03/2024\n',
        "content,date,tags,confidence\n"
        'We use Redis,5 March 2024,#db,0.5\n"Ship, then test","Mar 25, 2024"\n',
        TABLE.replace("0.5", "5E-01").replace("25,,", "25,,#N/A"),
    ],
    ids=["clean", "windows", "old mac", "german", "american", "british", "spelled", "computed"],
)
def test_a_table_reads_the_same_however_it_is_saved(load, saved):
    result, thoughts = load("notes.csv", saved)
    assert (result.skipped, result.warnings) == ([], [])
    assert [
        (t.content, t.at.astimezone().date(), [each.path for each in t.topics], t.confidence)
        for t in thoughts
    ] == [
        ("We use Redis", date(2024, 3, 5), ["db"], 0.5),
        ("Ship, then test", date(2024, 3, 25), [], None),
    ]


def test_a_doubtful_row_names_its_cause_and_the_rest_goes_in(load):
    rows = [
        "A,01/02/2024,x",
        "B,2024-01-02,x,extra",
        '"C,2024-01-02,x',
        "D,2024-01-02,Oslo",
        ",2024-01-02,x",
    ]
    result, (kept,) = load("notes.csv", "\n".join(["content,date,city", *rows]))
    assert (kept.content, kept.metadata, kept.source) == ("D", {"city": "Oslo"}, "notes.csv:5")
    causes = ["either way round", "more cells", "quotes", "no text"]
    assert [cause in each.reason for cause, each in zip(causes, result.skipped, strict=True)] == [
        True
    ] * 4
    with pytest.raises(InvalidInput, match="Name that one of: content"):
        load("people.csv", "name,age\nAna,3")
    with pytest.raises(InvalidInput, match="Save it as UTF-8"):
        load("old.csv", "content\ncafé".encode("latin-1"))


def test_lines_of_thoughts_keep_their_fields_and_their_repeats(load):
    rows = [
        {"content": f"Timeout is {n}", "at": 1_700_000_000 + day * 86400}
        for day, n in enumerate([30, 60, 30])
    ]
    rows[1] |= {"Kind": "Decision", "topics": [{"path": "ops:api"}], "author": "Ana", "ticket": 7}
    _, (sixty, thirty) = load("thoughts.jsonl", lines(*rows))
    assert (thirty.sightings, (thirty.seen_at - thirty.at).days) == (2, 2)
    assert (sixty.kind, sixty.topics[0].path, sixty.author, sixty.metadata) == (
        "decision",
        "ops:api",
        "Ana",
        {"ticket": 7},
    )


def test_plain_text_gives_paragraphs_and_the_lines_of_lists(load):
    saved = "We ship twice\na day.\n\n----\nlikes tea\nlives in Oslo\n- Buy milk\n- Call Ana\n"
    _, thoughts = load("notes.txt", saved.replace("\n", "\r\n"))
    assert [t.content for t in thoughts] == [
        "We ship twice\na day.",
        "likes tea",
        "lives in Oslo",
        "Buy milk",
        "Call Ana",
    ]


def test_no_break_spaces_are_spaces(load):
    _, thoughts = load("pasted.md", "# Ops\n- Use ruff\n- Ship daily\n".replace(" ", "\xa0"))
    assert [each.content for each in thoughts] == ["Ops\nUse ruff", "Ops\nShip daily"]


def test_message_lists_are_conversations(load):
    saved = lines(*({"messages": [said("system", "Be kind"), said("user", text)]} for text in "AB"))
    _, turns = load("chats.jsonl", saved)
    assert ([t.content for t in turns], len({t.thread for t in turns})) == (["A", "B"], 2)


@pytest.mark.parametrize("as_lines", [True, False])
def test_a_record_past_a_limit_is_skipped(load, monkeypatch, as_lines):
    monkeypatch.setattr(json_records, "MAX_RECORD_VALUES", 20_000)
    bad = ['{"content": ' + "[" * 9000 + "]" * 9000 + "}", json.dumps({"content": [0] * 50_000})]
    rows = ['{"content": "first"}', *bad, '{"content": "last"}']
    result, thoughts = load("a.json", "\n".join(rows) if as_lines else f"[{','.join(rows)}]")
    assert [t.content for t in thoughts] == ["first", "last"]
    assert [each.reason[:12] for each in result.skipped] == ["It is nested", "It has over "]


@pytest.mark.parametrize("end", ['{"tit', "oops]"])
def test_a_damaged_list_gives_what_comes_before_the_damage(load, end):
    result, turns = load("conversations.json", f"[{json.dumps(TRIP)},{end}")
    assert (len(turns), result.skipped[0].place) == (3, "conversations.json#2")
    assert "Nothing after it was read" in result.skipped[0].reason


def test_a_format_can_be_named(load, plain, tmp_path):
    with pytest.raises(InvalidInput, match="known formats are"):
        load("notes.dat", "We use Redis")
    assert load("notes.dat", "We use Redis", format="text")[0].added == 1
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text(TABLE)
    (tmp_path / "in/b.md").write_text("A note")
    result = run_json("import", "in", "--format", "markdown", "--dry-run")
    assert (result["added"], result["formats"], plain.stats().total) == (1, {"markdown": 1}, 1)


def test_text_is_searchable_before_its_vectors_are_made(memory, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([TRIP]))
    memory.import_file("a.json", embed=False)
    assert (found(memory, "Lisbon")[0], memory.stats().missing_embeddings) == ("Lisbon in May.", 3)
    memory.import_file("a.json")
    assert memory.stats().missing_embeddings == 0
