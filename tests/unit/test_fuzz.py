"""Our own parsers against generated input. `FUZZ=30 pytest` tries 30 times as much, unseeded."""

import copy
import csv
import gzip
import io
import json
import os
import re
import shutil
import sys
import uuid
from contextlib import suppress
from datetime import date
from pathlib import Path

import msgspec
import pytest
from chats import chatgpt, claude_code, lines, said
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from support import AWS_KEY, ROOT, dangling

from thoughtline import InvalidInput, Memory, ThoughtlineError
from thoughtline.taxonomy.labels import MAX_TOPIC_LEVELS, slug, tidy, topic_path
from thoughtline.text.passages import passages
from thoughtline.text.periods import periods, without_periods
from thoughtline.text.secrets import mask, mask_json
from thoughtline.text.terms import terms, whole_terms
from thoughtline.transfer.formats import tables as table
from thoughtline.transfer.formats.markdown import read_markdown
from thoughtline.transfer.formats.plain_text import read_plain
from thoughtline.transfer.reader import Report

pytestmark = pytest.mark.on("sqlite")

TIMES = int(os.environ.get("FUZZ", "0"))
# Hypothesis would first spend seconds on a table of all of Unicode.
CHARACTERS = st.integers(0, 0x1FFFF).filter(lambda n: not 0xD800 <= n < 0xE000).map(chr)


def fuzz(examples, *strategies):
    options = settings(
        max_examples=examples * (TIMES or 1),
        derandomize=not TIMES,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate, Phase.shrink],
    )
    return lambda test: options(given(*strategies)(test))


def joined(pieces, most=12):
    """Random characters alone would seldom get past a parser's first step."""
    piece = st.one_of(*[st.sampled_from(pieces)] * 4, CHARACTERS)
    return st.lists(piece, max_size=most).map("".join)


def marked(text):
    """With a word of its own for each §."""
    numbers = iter(range(len(text)))
    return re.sub("§", lambda _: f"w{next(numbers)}w", text)


def words_in(*texts):
    return {*re.findall(r"w\d+w", " ".join(map(str, texts)))}


ODD = [*" \n\t\r'\"`:/-_.,#*\\İßǅﬁ²٣½記ー😀\u0301\u200b\u2028\xa0\x85\x1c"]
WORDS = [*ODD, "the", "C++", "user_id", "--force", "won't", "getURL", "AND", "NEAR(", "a" * 90]
DATES = "last |next |this |in |on |the past |may|feb |winter|friday|week|days| ago|of |31 |29|0 "
DATES = [
    *DATES.split("|"),
    "999 ",
    "years",
    "2024",
    "1900",
    "-02",
    "-",
    "/",
    " ",
    "st",
    "٣",
    "today",
]
NAMED = "password|token|api_key|PASS|--|=|: | is |Bearer |://a:|@h|curl -u a:|hunter22|[masked:"
NAMED = [*ODD, *NAMED.split("|"), " | ", "sk-", "a1B2" * 6, AWS_KEY, "<token>", "</"]
TEXT = joined(WORDS + DATES + NAMED)


@fuzz(60, TEXT)
def test_terms_can_be_indexed_and_hold_the_whole_ones(text):
    found = terms(text)
    assert all(term and not re.search(r"[\s\"']", term) for term in found)
    assert terms(f" {text}") == found
    assert bool(whole_terms(text)) == bool(found)


@fuzz(100, joined(DATES, 6), st.dates(date(1000, 1, 1), date(8999, 12, 31)))
def test_a_period_runs_forwards_and_leaves_the_text(text, today):
    found = periods(text, today)
    assert all(first <= last for first, last in found)
    assert not found or without_periods(text) != text.lower()


@fuzz(15, st.lists(st.tuples(TEXT, st.integers(1, 200)), max_size=4))
def test_passages_cover_a_text_once(runs):
    text = "".join(piece * times for piece, times in runs)
    parts = [text[start:stop] for start, stop in passages(text)]
    assert "".join(parts) == text and all(len(part) <= 1280 for part in parts)


@fuzz(80, joined([*ODD, "db", "Query Plans", ":", " > ", "→", "：", " / ", "-", "#"], 8))
def test_a_topic_path_keeps_its_spelling_once_it_has_one(label):
    with suppress(InvalidInput):
        label = topic_path(label)
        assert topic_path(label) == label
        assert tidy(path := tidy(label)) == path
        assert all(path.split(":")) and path.count(":") < MAX_TOPIC_LEVELS
    if level := slug(label):
        assert topic_path(level) == level and ":" not in level


SECRETS = [
    ("{}", AWS_KEY),
    ("{}", "ghp_" + "a1B2" * 9),
    ("{}", "sk-proj-" + "Zx9" * 12),
    ("postgresql://app:{}@db/app", "s3cr3t!pw"),
    ("DB_PASSWORD={}", "tr0ub4dor"),
    ("the password is {}", "tr0ub4dor"),
    ('"api_key": "{}"', "9f8e7d6c5b4a"),
    ("Bearer {}", "abc123" * 5),
    ("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", "MIIE" * 16),
]


@fuzz(80, joined(NAMED, 6), st.sampled_from(SECRETS), joined(NAMED, 6), st.sampled_from(" \n"))
def test_a_secret_never_survives_whatever_stands_around_it(before, planted, after, gap):
    text, kinds = gap.join([before, planted[0].format(planted[1]), after]), set()
    safe = mask(text, kinds)
    assert kinds and safe.count(planted[1]) < text.count(planted[1])
    assert mask_json({text: [text]}, set()).keys() == {safe}


@fuzz(80, joined(NAMED))
def test_masking_says_whether_it_changed_a_text_and_changes_it_once(text):
    safe = mask(text, kinds := set())
    assert bool(kinds) == (safe != text)
    assert mask(safe, set()) == safe


@pytest.mark.on("sqlite", "postgresql")
@fuzz(15, joined([*WORDS, *DATES, "\0", "\ud800"]))
def test_any_query_is_answered_or_refused_and_finds_its_own_text(plain, text):
    memory = plain.using(project=uuid.uuid4().hex)
    try:
        thought = memory.capture(text, kind="fact")
    except InvalidInput:
        with pytest.raises(InvalidInput):
            memory.recall(text)
    else:
        hits = memory.recall(text).hits
        assert [hit.thought.id for hit in hits] == [thought.id] or not terms(text)


LINES = "§|§:|# §|## §|#|- §|-|  - §|    §|1. §|> §|>|```|---|===||<br>|- [ ] §|- [fact] § #a|\t§"
LINES = [
    *LINES.split("|"),
    "| § | § |",
    "|-|-|",
    "- needs [[§]]",
    "§ " + "long. " * 110,
    "<!-- -->",
]
LINES += ["- § " + "long " * 130 + "§", "# § " + "long " * 130 + "§", "title: §", "a: [§, §]"]
NOTES = st.lists(st.sampled_from(LINES) | joined([*ODD, "§"], 4), max_size=8).map("\n".join)


@fuzz(100, NOTES.map(marked))
def test_no_word_of_a_note_is_dropped(note):
    note = note.replace("\r", "\n").replace("\0", "")  # A file is read so.
    for items in (read_markdown(note, "Note", Report()), [*read_plain(note)]):
        assert words_in(*(item.fields for item in items)) == words_in(note)
        assert all(item.fields["content"].strip() for item in items)


@fuzz(40, st.lists(st.lists(joined([*ODD, ";", "|"], 3), min_size=2, max_size=2)), st.data())
def test_each_row_of_a_table_is_read_or_reported(rows, data):
    saved, report = io.StringIO(), Report()
    writer = csv.writer(saved, delimiter=data.draw(st.sampled_from(",;\t|")))
    header = ["text", data.draw(st.sampled_from(["tags", "confidence", "metadata", "kind", "a"]))]
    writer.writerows([header, *([f"w{n}w{a}", b] for n, (a, b) in enumerate(rows))])
    items = [*table.read(io.BytesIO(saved.getvalue().encode()), report)]
    assert len(items) + report.skipped.count == len(rows)


JUNK = st.sampled_from(
    [
        *(None, True, 0, -1, 7, 1.5, 1e308, float("nan"), 2**63, 10**400, [], {}, [[]], [None]),
        *("", " ", "a", "a:b", "\0", "\ud800", "a\nb", "x" * 3000, "user", "text", AWS_KEY),
        *("0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:00", str(uuid.UUID(int=1))),
        *({"type": []}, {"\ud800": 1}, {"text": 1}, ["a", 1], {"messages": [1]}),
    ]
)


def damaged(data, value):
    """With a few of its parts dropped, or replaced by junk or by another of its parts."""

    def places(node):
        keys = [*node] if isinstance(node, dict) else range(len(node))
        for key in keys:
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    value, chance = copy.deepcopy(value), data.draw(st.randoms(use_true_random=True))
    for junk in data.draw(st.lists(JUNK, min_size=1, max_size=3)):
        if found := [*places(value)]:
            (node, key), (other, its) = chance.choices(found, k=2)
            node[key] = copy.deepcopy(chance.choice([junk, junk, other[its]]))
            if chance.random() < 0.2:
                moved = node.pop(key)
                if isinstance(node, dict) and isinstance(junk, str):
                    node[junk] = moved
    return value


def scratched(data, saved):
    """With a few bytes cut out or put in."""
    for _ in range(data.draw(st.integers(1, 3))):
        at, cut = data.draw(st.integers(0, len(saved))), data.draw(st.integers(0, 9))
        put = data.draw(st.sampled_from([b"", *(bytes([b]) for b in b'\0\xff\r\n",[{<:\\9 ')]))
        saved = saved[:at] + put + saved[at + cut :]
    return saved


TALK = [("user", f"My key is {AWS_KEY}"), ("assistant", "Rotate it")]
WHEN = "2024-01-02T10:00:00Z"
RECORDS = [
    [chatgpt("c1", "Keys", TALK)],
    claude_code("s1", *TALK, ("assistant", [{"type": "text", "text": "Now"}])),
    [{"id": "t", "messages": [said(*each) | {"name": "a", "at": WHEN} for each in TALK]}],
    [{"uuid": "c", "chat_messages": [{"sender": "human", "uuid": "m", "text": AWS_KEY}]}],
    [{"conversations_memory": f"# Keys\n- {AWS_KEY}", "project_memories": {"p": "Oslo"}}],
    [
        {"type": "entity", "name": "Ana", "entityType": "person", "observations": [AWS_KEY]},
        {"type": "relation", "from": "Ana", "to": "Ana", "relationType": "knows"},
    ],
    [
        {"id": "1", "memory": text, "created_at": WHEN, "categories": ["a"], "metadata": {"a": 1}}
        for _, text in TALK
    ],
    [
        {"text": AWS_KEY, "at": WHEN, "tags": ["a"], "kind": "fact", "confidence": 0.5, "by": "a"},
        {"text": "B", "category": "a", "scope": "project", "metadata": "{}", "url": "a"},
    ],
]
FILES = {
    "a.json": json.dumps(RECORDS[0]).encode(),
    "a.jsonl": lines(*RECORDS[1]).encode(),
    "a.csv": b'text,tags,confidence\n"Ship, then test",db,50%\nWe use Redis,"a;b",\n',
    "a.md": b"---\ntitle: A\ntags: [a, b]\nmetadata:\n  type: fact\n---\n# B\n- c #d\n- e [[A]]\n",
    "a.ttl": b"@prefix s: <http://www.w3.org/2004/02/skos/core#> . <a:a> a s:Concept;"
    b' s:prefLabel "A"@en; s:broader <a:b>; <a:p> [<a:q> (1)] . <a:b> a s:Concept .',
}


def imports_soundly(memory, name, saved):
    Path(name).write_bytes(saved)
    with suppress(InvalidInput):
        result = memory.import_file(name, embed=False)
        stored = memory.browse(limit=None, include_hidden=True)
        assert result.added == len(stored) and AWS_KEY not in str(stored)
        assert memory.import_file(name, embed=False).added == 0


@fuzz(25, st.sampled_from(RECORDS), st.booleans(), st.data())
def test_damaged_records_are_imported_once_or_refused(plain, records, as_lines, data):
    records = damaged(data, records)
    name, saved = ("a.jsonl", lines(*records)) if as_lines else ("a.json", json.dumps(records))
    imports_soundly(plain.using(project=uuid.uuid4().hex), name, saved.encode())


@fuzz(25, st.sampled_from([*FILES, "a.zip"]), st.data())
def test_damaged_bytes_are_imported_once_or_refused(plain, name, data):
    memory = plain.using(project=uuid.uuid4().hex)
    if name == "a.zip":
        Path("in.md").write_text("A note")
        os.utime("in.md", (1e9, 1e9))
        whole = Path(shutil.make_archive("whole", "zip", ".", "in.md")).read_bytes()
    saved = scratched(data, FILES.get(name) or whole)
    if name != "a.ttl":
        return imports_soundly(memory, name, saved)
    Path(name).write_bytes(saved)
    with suppress(InvalidInput):
        memory.taxonomy.import_skos(name)
        assert memory.taxonomy.import_skos(name).added == 0
        memory.taxonomy.export_skos("out.ttl")
    return None


EXPORT = gzip.decompress((ROOT / "tests/stores/export-1.jsonl.gz").read_bytes()).splitlines()


@fuzz(4, st.booleans(), st.data())
def test_a_damaged_export_leaves_a_store_that_works(migrated_file, with_history, data):
    rows = [*map(json.loads, EXPORT)]
    if not with_history:
        del rows[0]["last_keys"]
    kinds = [row["type"] for row in rows]
    for _ in range(1 if with_history else 6):  # A history is refused at its first fault.
        kind = data.draw(st.sampled_from(sorted({*kinds})))
        at = data.draw(st.sampled_from([n for n, each in enumerate(kinds) if each == kind]))
        rows[at] = damaged(data, rows[at])
    Path("a.jsonl").write_text(lines(*rows))
    db = Path(shutil.copy(migrated_file, f"{uuid.uuid4().hex}.db"))
    with Memory.open(db, embedding_model="none") as memory:
        with suppress(ThoughtlineError):
            memory.import_file("a.jsonl", embed=False)
        for each in (memory.using(project=name) for name in ("shop", "filed")):
            each.browse(include_hidden=True), each.context("we"), each.history()
        memory.export_file("out.jsonl")
        for change in [] if with_history else memory.history(limit=1):
            memory.undo(change.id)
            assert memory.stats().total == 0
    assert dangling(db) == []
    db.unlink()


@pytest.fixture(scope="module")
def lifestyle():
    """From its source, and only here: other tests install it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "plugins/lifestyle/src")
        from thoughtline_lifestyle.calendar import anniversaries
        from thoughtline_lifestyle.meals import ingredients
    yield ingredients, anniversaries
    for name in [name for name in sys.modules if name.startswith("thoughtline_lifestyle")]:
        del sys.modules[name]


AMOUNTS = "1|0|12|9999999999|½|/|.|,|-| to | x |(|)|g |kg|cups |of |flour| |: |%|٣|²"


@fuzz(80, joined(AMOUNTS.split("|"), 8))
def test_an_ingredient_that_is_read_is_valid_and_stays_as_it_is(lifestyle, line):
    module, _ = lifestyle
    try:
        read = module.ingredients([line], "ingredients")
    except InvalidInput:
        return
    lines = [each for each in line.splitlines() if each.strip()]
    assert len(msgspec.convert(read, list[module.Ingredient])) == len(lines)
    assert module.ingredients(read, "ingredients") == read


@fuzz(25, joined([*DATES, "--", "1990", "."], 5))
def test_an_anniversary_that_is_read_stays_as_it_is_and_comes_each_year(lifestyle, text):
    _, module = lifestyle
    try:
        kept = module.anniversary(text, "birthday")
    except InvalidInput:
        return
    assert module.anniversary(kept, "birthday") == kept
    assert len([*module.occasions(kept, date(2301, 1, 1), date(2304, 12, 31))]) == 4
