"""For each kind of operation: what a writer does until it dies, and what must be true then."""

from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from thoughtline import Memory
from thoughtline.consolidation import run as running
from thoughtline.erasure import removal
from thoughtline.index.resident import scope_index
from thoughtline.store import undo
from thoughtline.transfer import intake, note_intake

Do = Callable[..., Any]
BATCH = 12
NOTES, LINES, PAIRS = 8, 6, 8


def shrink_batches() -> None:
    """So that a few dozen thoughts cross as many boundaries as thousands would."""
    intake.BATCH = note_intake.BATCH = running.BATCH = removal.BATCH = undo.PAGE = BATCH
    scope_index.SAVE_FROM, scope_index.SAVE_AFTER = BATCH, 1


class Scenario(Protocol):
    def write(self, memory: Memory, do: Do) -> None:
        """Never returns. Each operation goes through `do`."""

    def verify(self, memory: Memory, acknowledged: list[Any]) -> Iterator[str]:
        """What is wrong."""


def state(memory: Memory) -> list[Any]:
    """A project without its ids and times."""
    thoughts = memory.browse(limit=None, include_hidden=True)
    texts = {thought.id: thought.content for thought in thoughts}
    return sorted(
        (
            t.content,
            t.sightings,
            texts.get(t.superseded_by or "", ""),
            [topic.path for topic in t.topics if topic.source == "user"],
        )
        for t in thoughts
        if t.project
    )


def _items(step: int) -> list[dict[str, Any]]:
    size = BATCH if step % 4 == 3 else 1
    return [{"content": f"Step {step} gave part{n}", "topics": [f"a:n{n}"]} for n in range(size)]


def nth(memory: Memory, number: int) -> Memory:
    return memory.using(project=f"{memory.project}-{number}")


class Capture:
    """Single thoughts, of which some replace the one before, and batches."""

    def write(self, memory: Memory, do: Do) -> None:
        def capture(step: int) -> list[str]:
            if len(items := _items(step)) > 1:
                return [thought.id for thought in memory.capture_many(items)]
            return [memory.capture(**items[0], supersedes=ids[0] if step % 4 == 1 else None).id]

        ids: list[str] = []
        for step in count():
            ids = do(capture, step)

    def verify(self, memory: Memory, acknowledged: list[Any]) -> Iterator[str]:
        stored = {thought.id for thought in memory.browse(limit=None, include_hidden=True)}
        if lost := {id for ids in acknowledged for id in ids} - stored:
            yield f"{len(lost)} acknowledged thoughts are lost"
        if state(memory) not in [self._after(len(acknowledged) + more) for more in (0, 1)]:
            yield "the thoughts are not those of a whole number of captures"
        if acknowledged:
            step = len(acknowledged) - 1
            hits = memory.recall(_items(step)[0]["content"], limit=100, include_hidden=True).hits
            if acknowledged[-1][0] not in [hit.thought.id for hit in hits]:
                yield "recall does not find the last acknowledged thought"

    def _after(self, steps: int) -> list[Any]:
        def successor(step: int) -> str:
            return _items(step + 1)[0]["content"] if step % 4 == 0 and step + 1 < steps else ""

        items = ((step, item) for step in range(steps) for item in _items(step))
        return sorted((i["content"], 1, successor(step), i["topics"]) for step, i in items)


class Import:
    """A folder of notes that link to each other, into one project after another."""

    def __init__(self, folder: Path, undisturbed: Memory) -> None:
        self._folder = folder
        folder.mkdir()
        for note in range(NOTES):
            lines = [f"- Shelf {note} holds box{n}" for n in range(LINES - 1)]
            lines.append(f"- adjoins [[shelf{(note + 1) % NOTES}]]")
            (folder / f"shelf{note}.md").write_text("\n".join(lines))
        undisturbed.import_file(folder)
        self._expected = self._outcome(undisturbed)
        assert self._expected[1] == [NOTES * LINES + NOTES]

    def write(self, memory: Memory, do: Do) -> None:
        for number in count():
            do(lambda view: view.import_file(self._folder).added, nth(memory, number))

    def verify(self, memory: Memory, acknowledged: list[Any]) -> Iterator[str]:
        *done, last = (nth(memory, number) for number in range(len(acknowledged) + 1))
        if any(self._outcome(each) != self._expected for each in done):
            yield "an acknowledged import is not whole"
        if len(state(last)) % BATCH:
            yield "a batch is not whole"
        last.import_file(self._folder)
        if self._outcome(last) != self._expected:
            yield "the resumed import differs from an undisturbed one"

    def _outcome(self, memory: Memory) -> tuple[Any, ...]:
        """With the size of each change. There must be one, which also holds the links."""
        return state(memory), [c.edit_count for c in memory.history(action="import") if c.project]


class Consolidation:
    """Facts that are restated and then replaced, in one project after another."""

    def __init__(self, undisturbed: Memory) -> None:
        self._fill(undisturbed)
        run = undisturbed.consolidate()
        assert run.merged == run.replaced == PAIRS, run
        self._expected = state(undisturbed)

    def write(self, memory: Memory, do: Do) -> None:
        for number in count():
            self._fill(view := nth(memory, number))
            do(lambda view: view.consolidate().change_id, view)

    def verify(self, memory: Memory, acknowledged: list[Any]) -> Iterator[str]:
        *done, last = (nth(memory, number) for number in range(len(acknowledged) + 1))
        if any(state(each) != self._expected for each in done):
            yield "an acknowledged consolidation is not whole"
        settled = [r for r in last.reviews.list() if r.status not in ("open", "obsolete")]
        if len(settled) != sum(bool(successor) for _, _, successor, _ in state(last)):
            yield "a verdict is half applied"
        last.consolidate()
        if state(last) not in ([], self._expected):
            yield "the resumed consolidation differs from an undisturbed one"

    def _fill(self, memory: Memory) -> None:
        forms = (
            "The port of {} is 30",
            "the port of {} is 30.",
            "The port of {} changed from 30 to 60",
        )
        names = [f"service{letter}" for letter in "abcdefghijklmnop"[:PAIRS]]
        memory.capture_many({"content": form.format(name)} for name in names for form in forms)


class Undo:
    """Undoes a batch of captures, undoes that undo, and so on."""

    def write(self, memory: Memory, do: Do) -> None:
        memory.capture_many([*_items(3), *_items(7)])
        change = memory.history(limit=1)[0].id
        while True:
            change = do(lambda id: memory.undo(id).id, change)

    def verify(self, memory: Memory, acknowledged: list[Any]) -> Iterator[str]:
        undos = [change.id for change in memory.history(action="undo") if change.project][::-1]
        if acknowledged not in (undos, undos[:-1]):
            yield "an acknowledged undo is lost"
        whole = sorted((i["content"], 1, "", i["topics"]) for i in [*_items(3), *_items(7)])
        if state(memory) != ([] if len(undos) % 2 else whole):
            yield "an undo is half applied"
