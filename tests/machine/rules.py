"""A rule for each operation that changes a store, with what is particular to that operation."""

import json
import re
import shutil
from functools import wraps
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule
from msgspec.structs import replace
from support import ROOT

from machine.checks import PROJECTS, TIMES, Checked
from machine.model import words
from thoughtline import NotFound
from thoughtline.records import Verdict
from thoughtline.store.tables import GLOBAL
from thoughtline.text.times import NEVER, now, parse_time

(_SOURCE,) = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/how-to/plugins.md").read_text(), re.DOTALL
)
exec(_SOURCE, _names := {})
books = SimpleNamespace(**_names)


def one_of(*values):
    return st.sampled_from(values)


STATEMENTS = (
    *(f"The zqazq fox timeout is {n} seconds." for n in (30, 60, 90)),
    *("We use zqbzq for the fox.", "we use zqbzq for the fox", "We do not use zqbzq for the fox."),
    *("We decided to use zqczq for the red fox.", "Always feed the zqdzq fox."),
)
TEXT = one_of(*STATEMENTS, "ok", "red\nhen?", "zqezq fox " * 300)
TIME, PICK = one_of(*TIMES), st.integers(0, 59)
TOPIC = one_of("a", "a:b", "c", "c:b", "d")
SCOPE = one_of(None, None, None, "global")
PHRASE, CAPABILITY = one_of("ship zqfzq", "Ship zqfzq!", "undo zqgzq"), one_of("ship", "stop")
FIELDS = st.fixed_dictionaries(
    {},
    optional={
        "kind": one_of("fact", "rule", "turn"),
        "topics": st.lists(TOPIC, max_size=2),
        "category": one_of(None, "operations"),
        "thread": one_of(None, "t"),
        "at": TIME,
        "valid_until": one_of(None, *TIMES),
        "confidence": one_of(None, 0, 0.3, 1),
        "metadata": one_of(None, {"n": 1}, {"n": True}, {"m": None}),
    },
)
VOCABULARY = """
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
<urn:x:{0}> a skos:Concept ; skos:prefLabel "{0}" ; <urn:x:note> "{1}" .
<urn:x:{1}> a skos:Concept ; skos:prefLabel "{1}"@en ; skos:broader <urn:x:{0}> .
"""
COVERED = set()
STEPS = []
"""For each operation of each rule: the rule, and the strategies of its arguments."""


def operation(*names, **strategies):
    """A rule that is given one of these methods, of one of the projects. It then reads."""
    COVERED.update(names)

    def declare(function):
        def step(self, name, project, when, **drawn):
            self.memory = self.writer.using(project=project)
            self.name, self.failed = name.rpartition(".")[2], True
            count = len(self.state.changes)
            function(self, None if "Rows" in name else attrgetter(name)(self.memory), **drawn)
            self.check_reading(when)
            self.tally[name] += len(self.state.changes) > count
            self.tally["steps"] += 1
            self.failed = False

        step = wraps(function, assigned=("__name__", "__qualname__"))(step)
        del step.__wrapped__
        project = one_of(PROJECTS[0], *PROJECTS)
        drawn = {"project": project, "when": TIME, **strategies}
        STEPS.extend((step, drawn | {"name": st.just(name)}) for name in names)
        return rule(name=one_of(*names), **drawn)(step)

    return declare


def chosen(items, pick):
    return [*items][pick % len(items)] if items else None


class Operations(Checked):
    @initialize()
    def begin(self):
        """With something for every rule to work on."""
        shutil.rmtree("files", ignore_errors=True)
        Path("files").mkdir()
        self.marks = 0
        for text, at in zip(STATEMENTS[:6], TIMES[:3] * 2, strict=True):
            mark = self.mark()
            topics = ["c", "a:b", mark] if at == TIMES[1] else ["c", "d"]
            self.past.give(mark, self.do(self.memory.capture, text, at=at, topics=topics).id)
        self.do(self.memory.capture, STATEMENTS[-1], scope="global", topics=["a"])
        self.do(self.memory.intents.record, "ship zqfzq", "ship", state="filled")
        self.do(books.add_book, self.memory, self.mark())
        self.memory.intents.export_rdf("files/intents.ttl")
        self.memory = self.writer.using(project=PROJECTS[1])
        self.do(
            self.memory.capture_many, [{"content": t, "topics": ["c:b"]} for t in STATEMENTS[:2]]
        )

    def mark(self):
        """A word that has not been used."""
        self.marks += 1
        return f"zqm{str(self.marks).translate(str.maketrans('0123456789', 'abcdefghij'))}zq"

    def thought(self, pick):
        row = chosen(self.state.visible(self.memory.project), pick)
        return row["id"] if row else "0"

    def ever(self, table, pick):
        """The id of a row that the project sees, or once saw."""
        made = (e for e in self.state.edits if e["table_name"] == table and e["before"] is None)
        scopes = self.memory.project, GLOBAL
        return chosen([e["after"]["id"] for e in made if e["project"] in scopes], pick) or "0"

    def topic(self, pick):
        """One that is in use, and no word that is followed: a governed topic outlasts an erase."""
        paths = [node.path for node in self.memory.taxonomy.tree() if not words(node.path)]
        return chosen(sorted(paths), pick) or "a"

    def check_fields(self, id, fields):
        row = self.state.by_id[id]
        for name in {"content", "kind", "thread", "confidence", "outcome"} & {*fields}:
            assert row.get(name) == fields[name]
        for name in {"at", "valid_until"} & {*fields}:
            assert row[name] == (parse_time(fields[name], name) if fields[name] else NEVER)

    # Thoughts

    @operation("capture", text=TEXT, fields=FIELDS, old=st.none() | PICK, scope=SCOPE)
    def capture(self, call, text, fields, old, scope):
        before, mark, old = self.state, self.mark(), None if old is None else self.thought(old)
        project = GLOBAL if scope else self.memory.project
        same = [
            row["id"]
            for row in before.thoughts.values()
            if (row["project"], row["content"].strip()) == (project, text.strip())
            and (row.get("author"), row.get("thread")) == (None, fields.get("thread"))
            and not (row["archived"] or min(row["superseded_at"], row["valid_until"]) <= now())
            and not ("superseded_by" in row and row["at"] > now())
        ]
        fields = {"topics": [mark]} | fields
        thought = self.do(
            call, text, supersedes=old, scope=scope, source=mark, reason=mark, **fields
        )
        if not thought:
            assert old or "valid_until" in fields
            return
        self.past.give(mark, thought.id)
        assert {*self.state.by_id} - {*before.by_id} == (set() if same else {thought.id})
        if same:
            assert thought.id in same
            assert thought.sightings == before.by_id[thought.id]["sightings"] + 1
            return
        self.check_fields(thought.id, {"content": text} | fields)
        if old:
            assert self.memory.get(old).superseded_by == thought.id
            assert self.state.by_id[old]["superseded_at"] == self.state.by_id[thought.id]["at"]

    @operation("capture_many", items=st.lists(st.tuples(TEXT, SCOPE), max_size=4), fields=FIELDS)
    def capture_many(self, call, items, fields):
        stored = self.do(call, [{"content": text, "scope": s} | fields for text, s in items])
        if stored is not None:
            assert [t.content.strip() for t in stored] == [text.strip() for text, _ in items]
            assert len(self.made) == bool(items)

    @operation("revise", pick=PICK, fields=FIELDS | st.fixed_dictionaries({"content": TEXT}))
    def revise(self, call, pick, fields):
        id, mark = self.thought(pick), self.mark()
        if self.do(call, id, author=mark if "kind" in fields else None, reason=mark, **fields):
            self.past.give(mark, id)
            self.check_fields(id, fields)

    @operation("revise", old=PICK, new=st.none() | PICK)
    def supersede(self, call, old, new):
        new = None if new is None else self.thought(new)
        if thought := self.do(call, self.thought(old), superseded_by=new):
            assert thought.superseded_by == new

    @operation("archive", "unarchive", "pin", "unpin", pick=PICK)
    def flag(self, call, pick):
        if self.name.startswith("un"):
            self.do(getattr(self.memory, self.name[2:]), self.thought(pick))
        if thought := self.do(call, self.thought(pick)):
            flag = thought.pinned if "pin" in self.name else thought.archived
            assert flag != self.name.startswith("un")

    @operation("set_outcome", pick=PICK, outcome=one_of("confirmed", "refuted", None))
    def set_outcome(self, call, pick, outcome):
        if thought := self.do(call, self.thought(pick), outcome):
            self.check_fields(thought.id, {"outcome": outcome})

    @operation("link", "unlink", a=PICK, b=PICK, relation=one_of("relates_to", "contradicts"))
    def link(self, call, a, b, relation):
        a, b = self.thought(a), self.thought(b)
        if self.name == "unlink":
            self.do(self.memory.link, a, b, relation)
        if self.do(call, a, b, relation):
            links = [
                (*(self.state.thoughts[row[end]]["id"] for end in ("thought_key", "other_key")),)
                for row in self.state.table("links").values()
                if row["relation"] == relation
            ]
            assert links.count((a, b)) == (self.name == "link")

    @operation("get", "pin", "erase", "history", "related", "undo", pick=PICK)
    def reach_into_the_other_project(self, call, pick):
        rows = self.state.changes if self.name == "undo" else self.state.rows.values()
        foreign = [
            row["id"]
            for row in rows
            if "id" in row and row["project"] not in (self.memory.project, GLOBAL)
            if "content" in row or "action" in row
        ]
        ours = {self.ever("thoughts", n) for n in range(len(self.state.edits))}
        if id := chosen([id for id in foreign if id not in ours], pick):
            self.do(call, id)
            assert isinstance(self.refusal, NotFound)

    # Undo and erase

    @operation("undo", pick=PICK, recent=one_of(1, 3, 60))
    def undo(self, _, pick, recent):
        own = [c["id"] for c in self.state.changes if c["project"] in (self.memory.project, GLOBAL)]
        self.check_undo(chosen(own[-recent:], pick))

    @operation("undo", times=st.integers(1, 3))
    def undo_and_redo(self, _, times):
        for _ in range(times):
            self.check_undo(self.memory.history(limit=1)[0].id)

    @operation("erase", pick=PICK, table=one_of("thoughts", "thoughts", "plugin_records"))
    def erase(self, _, pick, table):
        if (id := self.ever(table, pick)) != "0":
            self.check_erase(id)

    @operation("erase_many", pick=PICK)
    def erase_what_a_preview_shows(self, call, pick):
        def erase(id):
            shown = self.memory.preview_erase([id])
            done = call([id], expect=shown.digest)
            live = {thought.id for thought in self.memory.browse(include_hidden=True, limit=None)}
            assert live.isdisjoint(each.id for each in shown.erased)
            return done

        if (id := self.ever("thoughts", pick)) != "0":
            self.check_erase(id, call=erase)

    @operation("erase", pick=PICK)
    def erase_a_phrase(self, _, pick):
        events = [
            edit["after"]
            for edit in self.state.edits
            if (edit["table_name"], edit["project"]) == ("intent_events", self.memory.project)
            and edit["before"] is None
        ]
        if event := chosen(events, pick):
            alike = [each["id"] for each in events if each["normalized"] == event["normalized"]]
            self.check_erase(event["id"], alike)

    # Consolidation

    @operation("consolidate")
    def consolidate(self, call):
        assert self.do(call, dry_run=True) and not self.made
        self.do(call)

    @operation(
        "reviews.resolve", pick=PICK, verdict=one_of(*get_args(Verdict)), writes=st.booleans()
    )
    def resolve(self, call, pick, verdict, writes):
        self.do(self.memory.consolidate)
        reviews = self.memory.reviews.list(status="open") or self.memory.reviews.list()
        if review := chosen(reviews, pick):
            writes &= verdict in ("merge", "replace")
            text, mark = f"The {self.mark()} fox is settled." if writes else None, self.mark()
            if settled := self.do(call, review.id, verdict, content=text, reason=mark):
                self.past.give(mark, review.a)
                left = [id for id in (review.a, review.b) if not self.memory.get(id).superseded_by]
                kept = {
                    "keep_a": [review.a],
                    "keep_b": [review.b],
                    "keep_both": [review.a, review.b],
                }
                assert left == kept.get(verdict, [] if writes else [settled.survivor])

    @operation("reviews.resolve_many", verdict=one_of("keep_both", "replace", "advised"))
    def resolve_many(self, call, verdict):
        self.do(self.memory.consolidate)
        if result := self.do(call, verdict, every="open"):
            assert {each.id for each in self.memory.reviews.list(status="open")} <= {
                *result.skipped
            }

    @operation("settle", pick=PICK, verdict=one_of("new", "same_as", "replaces", "finishes"))
    def settle(self, call, pick, verdict):
        self.do(self.memory.consolidate)
        if pair := chosen(self.memory.unsettled(), pick):
            answer = {"id": pair.id, "verdict": verdict, "other": pair.other}
            if settlement := self.do(call, [answer]):
                retired = [id for id in (pair.id, pair.other) if self.memory.get(id).superseded_by]
                is_applied = settlement.results[0].status == "applied"
                assert len(retired) == (is_applied and verdict != "new")

    @operation("reviews.undo", pick=PICK)
    def undo_a_verdict(self, call, pick):
        self.do(self.memory.consolidate)
        settled = [each for each in self.memory.reviews.list() if each.change_id]
        if (review := chosen(settled, pick)) and (undone := self.do(call, review.id)):
            assert undone.status != review.status or review.status == "kept"

    # The taxonomy

    @operation("taxonomy.define", label=TOPIC, alias=one_of("x", "d"), other=TOPIC, scope=SCOPE)
    def define(self, call, label, alias, other, scope):
        more = {"related": [other]} if alias == "d" else {"alt_labels": [alias]}
        if change := self.do(call, label, scope=scope, **more):
            assert change.concept.status == "canonical"

    @operation("taxonomy.promote", label=TOPIC, scope=SCOPE)
    def promote(self, call, label, scope):
        if change := self.do(call, label, scope=scope):
            assert change.concept.status == "canonical"

    @operation("taxonomy.rename", "taxonomy.merge", "taxonomy.move", a=PICK, b=PICK, scope=SCOPE)
    def restructure(self, call, a, b, scope):
        a, b = self.topic(a), chosen("def", b) if self.name == "rename" else self.topic(b)
        if change := self.do(call, a, b, scope=scope):
            assert self.memory.taxonomy.resolve(a).id == change.concept.id or scope

    @operation("taxonomy.new_version", moves=st.dictionaries(TOPIC, TOPIC, max_size=2), scope=SCOPE)
    def new_version(self, call, moves, scope):
        self.do(call, moves, scope=scope)

    @operation("taxonomy.import_skos", a=one_of(*"acd"), b=one_of(*"be"), scope=SCOPE)
    def import_skos(self, call, a, b, scope):
        (path := Path("files/words.ttl")).write_text(VOCABULARY.format(a, b))
        self.do(call, path, scope=scope)

    # Intents

    @operation("intents.record", "intents.run", text=PHRASE, to=CAPABILITY, run=one_of(None, "r"))
    def teach(self, call, text, to, run):
        def whole_run():
            with call(text, explicit=to, run_id=run) as request:
                request.validate()
                return request.fill()

        if self.name == "run":
            self.do(whole_run)
        else:
            self.do(call, text, to, state="filled", run_id=run)
            assert self.made or run

    @operation("intents.correct", text=PHRASE, wrong=CAPABILITY)
    def correct(self, call, text, wrong):
        self.do(call, text, wrong, reason=text)

    @operation("intents.register", "intents.unregister", capability=CAPABILITY)
    def offer(self, call, capability):
        if offered := self.do(call, [capability]):
            assert (capability in offered.registered) == (self.name == "register")

    @operation("intents.prune", "intents.reset", text=PHRASE)
    def forget(self, call, text):
        self.do(call, *[text] * (self.name == "prune"))
        assert self.reader.using(project=self.memory.project).intents.list(text) == []

    @operation("intents.import_rdf")
    def import_intents(self, call):
        """The file is the first project's, as it was when this rule last ran."""
        self.do(call, "files/intents.ttl")
        self.writer.intents.export_rdf("files/intents.ttl")

    # Imports and conversations

    @operation("import_file", lines=st.lists(one_of(*STATEMENTS), max_size=3), scope=SCOPE)
    def import_a_note(self, call, lines, scope):
        (path := Path("files/note.md")).write_text("".join(f"- {line}\n" for line in lines))
        self.do(call, path, scope=scope)
        self.do(call, path, scope=scope)
        assert not self.made

    @operation("import_file")
    def import_an_export(self, call):
        if (path := Path(f"files/{self.memory.project}.jsonl")).exists():
            self.do(call, path)
        self.memory.export_file(path)

    @operation("observe", "observe_file", said=st.lists(TEXT, max_size=2), thread=one_of(*"tu"))
    def observe(self, call, said, thread):
        messages = [{"role": "user", "content": text} for text in said]
        if self.name == "observe":
            self.do(call, messages, thread=thread)
        else:
            (path := Path(f"files/{thread}.json")).write_text(json.dumps(messages))
            self.do(call, path)

    @operation("reflect", again=st.booleans())
    def reflect(self, call, again):
        self.do(call, again=again)

    # Upkeep

    @operation("projects.keep_turns", days=one_of(None, 30_000, 36_500))
    def keep_turns(self, call, days):
        """For longer than any turn here is old."""
        self.do(call, self.memory.project, days)
        listed = self.reader.using(project=self.memory.project).projects.list()
        assert [each.turn_days for each in listed if each.current] == [days]

    @operation("maintain", "taxonomy.refile", "backfill", "doctor")
    def keep_up(self, call):
        before = self.state
        self.do(call, **{"repair": True} if self.name == "doctor" else {})
        assert self.state.thoughts == before.thoughts

    # A plugin's records

    @operation("Rows.add", "Rows.update", "Rows.remove", pick=PICK, other=PICK, quote=st.booleans())
    def write_records(self, _, pick, other, quote):
        def write():
            with books.plugin.change(self.memory, self.name, reason=mark) as rows:
                shelf, kind = rows.all(books.Book), books.Quote if quote else books.Book
                book, record = chosen(shelf, other), chosen(rows.all(kind), pick)
                if self.name == "add" or not record:
                    about = self.thought(pick) if pick % 3 else None
                    return rows.add(
                        kind(book.id, mark, about) if quote and book else books.Book(mark)
                    )
                if self.name == "remove":
                    rows.remove(record)
                    return record
                fields = {"book_id": book.id, "text": mark} if quote else {"title": mark}
                return rows.update(replace(record, **fields))

        mark = self.mark()
        if record := self.do(write):
            self.past.give(mark, record.id)
            stored = [row["id"] for row in self.state.table("plugin_records").values()]
            assert record.id in stored or self.name == "remove"
