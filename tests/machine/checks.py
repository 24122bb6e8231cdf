"""What must hold of every operation, whichever it is."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from hypothesis.stateful import RuleBasedStateMachine
from support import dangling, store_bytes

from machine.model import ALL_ROWS, Past, State, read, words
from thoughtline import Conflict, InvalidInput, Memory, NotFound, UndoBlocked
from thoughtline.store.tables import GLOBAL
from thoughtline.text.times import parse_time

PROJECTS = "shop", "blog"
TIMES = "2020-01-01", "2022-03-01", "2024-06-01", "2999-01-01"
NO_MODELS = {"embedding_model": "none", "inference_model": "none"}


class Checked(RuleBasedStateMachine):
    """One `Memory` writes. Another stays open beside it, and must keep up."""

    tally: Counter

    def __init__(self, lend):
        super().__init__()
        self.stack = ExitStack()
        self.db = self.stack.enter_context(lend())
        self.writer, self.reader = (
            self.stack.enter_context(Memory.open(self.db, **NO_MODELS)) for _ in range(2)
        )
        self.memory, self.state, self.past = self.writer, State(self.writer), Past()
        self.undoable = []
        """Since the last erase: each operation's changes, and the rows before it."""
        self.failed = False

    def do(self, call, *arguments, **options):
        """The call's result, or None if it was refused."""
        before, result = self.state, None
        try:
            result = call(*arguments, **options)
        except (Conflict, InvalidInput, NotFound) as error:
            self.refusal = error
        else:
            self.refusal = None
        self.state = after = State(self.writer)
        self.made = after.changes[len(before.changes) :]
        self.tally["refused" if self.refusal else "changes"] += len(self.made) or bool(self.refusal)
        assert not (self.refusal and self.made)
        assert after.rows == after.replayed()
        if self.made:
            after.check_references()
            self._check_isolation(before, after)
            self._check_nothing_is_lost(before, after)
            self.past.follow(before, after)
            self.undoable.append((self.made, before.rows))
        else:
            assert after.rows == before.rows
        return result

    def _check_isolation(self, before, after):
        """Only by way of the global scope can a change reach another project."""
        (other,) = {*PROJECTS} - {self.memory.project}
        is_upkeep = all(change["actor"] == "maintenance" for change in self.made)
        has_erased = self.made[0]["action"] == "erase" and any(
            edit["project"] == GLOBAL and edit["change_key"] == self.made[0]["key"]
            for edit in after.edits
        )
        if before.scope(GLOBAL) == after.scope(GLOBAL) and not (is_upkeep or has_erased):
            assert before.scope(other) == after.scope(other)

    def _check_nothing_is_lost(self, before, after):
        actions = {change["action"] for change in self.made}
        if actions.isdisjoint(["undo", "erase"]):
            for id, row in before.by_id.items():
                assert "revise" in actions or after.by_id[id]["content"] == row["content"]
        assert self.past.erased.isdisjoint(
            row["id"]
            for place, row in after.rows.items()
            if "id" in row and place not in before.rows
        )

    def check_undo(self, change_id):
        before = self.state
        if self.do(self.memory.undo, change_id):
            assert self.state.rows == before.without(change_id)
        elif isinstance(self.refusal, UndoBlocked):
            order = [change["id"] for change in before.changes]
            assert order.index(self.refusal.blocked_by) > order.index(change_id)

    def check_erase(self, id, alike=(), call=None):
        """`alike` must go too. So may a copy that only the journal held."""
        before = self.state
        if not self.do(call or self.memory.erase, id.rpartition("/")[2]):
            assert id in self.past.erased
            return
        self.tally["erasures"] += 1
        self.undoable, self.before_the_erase = [], before.changes
        named = {
            edit["before"]["id"]
            for edit in self.state.edits
            if edit["change_key"] == self.made[0]["key"] and edit["after"] is None
        }
        ids, left = (
            {row["id"] for row in state.rows.values() if "id" in row}
            for state in (before, self.state)
        )
        copies = named & _superseded_by(before, id)  # Other tests say which ones are copies.
        doomed = self.past.with_offspring({id, *alike} | copies | (named - ids)) - self.past.erased
        assert named == doomed and left == ids - doomed
        self.past.erased |= doomed
        for key, row in self.state.thoughts.items():
            successor = before.thoughts.get(before.thoughts[key].get("superseded_by"), {})
            revived = ("superseded_by", "superseded_at") if successor.get("id") in doomed else ()
            if revived and row.get("document", "").startswith("former:"):
                revived += ("valid_until",)
            assert _but(row, revived) == _but(before.thoughts[key], revived)
        self.check_erased_words()

    def check_erased_words(self):
        held = store_bytes(self.db) if isinstance(self.db, Path) else read(self.writer, *ALL_ROWS)
        assert not self.past.erased_words & words(held)

    def check_reading(self, when):
        """The reader lists and finds what held at that time in the project, and nothing else."""
        state, reader = self.state, self.reader.using(project=self.memory.project)
        held = state.held_at(reader.project, parse_time(when, "when"))
        assert {t.id for t in reader.browse(as_of=when, limit=None)} == held
        assert reader.facets(as_of=when).total == len(held)
        hits = reader.recall("fox", as_of=when, limit=100).hits
        found = {hit.thought.id for hit in hits}
        assert {id for id in held if "fox" in state.by_id[id]["content"]} <= found <= held

    def teardown(self):
        with self.stack:
            if not self.failed:
                self._compare_with_a_fresh_reader()
                self._unwind()

    def _compare_with_a_fresh_reader(self):
        def answers(memory):
            hits = memory.recall("red fox timeout", limit=100).hits
            ranking = {hit.thought.id: round(hit.why.relevance, 3) for hit in hits}
            links = [(each.phrase, each.capability, each.count) for each in memory.intents.list()]
            return ranking, memory.facets(), memory.taxonomy.tree(), sorted(links)

        with Memory.open(self.db, **NO_MODELS) as fresh:
            for project in PROJECTS:
                kept, new = (answers(each.using(project=project)) for each in (self.reader, fresh))
                assert kept == new

    def _unwind(self):
        """All since the last erase is undone exactly. Of the rest, nothing may return."""
        for changes, rows in reversed(self.undoable):
            for change in reversed(changes):
                self.writer.using(project=change["project"] or None).undo(change["id"])
            assert State(self.writer).rows == rows
        if self.past.erased:
            self.state = State(self.writer)
            for change in self.before_the_erase[::-3]:
                self.memory = self.writer.using(project=change["project"] or None)
                self.check_undo(change["id"])
            self.check_erased_words()
        assert dangling(self.db) == []


def _superseded_by(state, id):
    rows = state.thoughts
    older = [r["id"] for r in rows.values() if rows.get(r.get("superseded_by"), {}).get("id") == id]
    return {*older}.union(*(_superseded_by(state, each) for each in older))


def _but(row, names):
    return {name: value for name, value in row.items() if name not in names}
