"""The scenarios of an agent's session: observing, settling, syncing a folder and searching."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.kills.scenarios import BATCH, LINES, NOTES, PAIRS, Do, nth, state
from thoughtline import Memory

CHOICES = {
    "hosting": "Railway",
    "billing": "Stripe",
    "mail": "Postmark",
    "search": "Typesense",
    "alerts": "Grafana",
    "backups": "Restic",
    "queues": "RabbitMQ",
}


class Observation:
    """A conversation of decisions, of which the last replaces the first."""

    def __init__(self, undisturbed: Memory) -> None:
        assert self._observe(undisturbed) > 1
        self._expected = self._outcome(undisturbed)

    def write(self, memory: Memory, do: Do) -> None:
        for number in count():
            do(self._observe, nth(memory, number))

    def verify(self, memory: Memory, acknowledged: list[Any]) -> Iterator[str]:
        *done, last = (nth(memory, number) for number in range(len(acknowledged) + 1))
        if any(self._outcome(each) != self._expected for each in done):
            yield "an acknowledged observation is not whole"
        self._observe(last)
        if self._outcome(last) != self._expected:
            yield "the repeated observation differs from an undisturbed one"

    def _observe(self, memory: Memory) -> int:
        said = [f"We decided to use {tool} for {job}." for job, tool in CHOICES.items()]
        said.append("We switched from Railway to Render for hosting.")
        messages = [each for text in said for each in (("user", text), ("assistant", "Noted."))]
        return len(memory.observe(messages, thread="talk").thoughts)

    def _outcome(self, memory: Memory) -> tuple[Any, ...]:
        thoughts = memory.browse(limit=None, include_hidden=True)
        return state(memory), sorted((t.content, t.stage or "") for t in thoughts if t.project)


class Settlement:
    """Several replacements in one call, in one project after another."""

    def write(self, memory: Memory, do: Do) -> None:
        def settle(view: Memory, answers: list[dict[str, str]]) -> None:
            results = view.settle(answers).results
            assert {each.status for each in results} == {"applied"}, results

        for number in count():
            view = nth(memory, number)
            texts = (f"The port of service{n} is {p}" for n in range(PAIRS) for p in (30, 60))
            ids = [each.id for each in view.capture_many({"content": text} for text in texts)]
            pairs = zip(ids[::2], ids[1::2], strict=True)
            do(settle, view, [{"id": b, "verdict": "replaces", "other": a} for a, b in pairs])

    def verify(self, memory: Memory, acknowledged: list[Any]) -> Iterator[str]:
        *done, last = (self._sizes(nth(memory, n)) for n in range(len(acknowledged) + 1))
        if any(each != (PAIRS, PAIRS) for each in done):
            yield "an acknowledged settlement is not whole"
        if last not in ((0, 0), (PAIRS, PAIRS)):
            yield "a settlement is half applied"

    def _sizes(self, memory: Memory) -> tuple[int, int]:
        replaced = sum(bool(successor) for _, _, successor, _ in state(memory))
        return replaced, sum(bool(review.project) for review in memory.reviews.list())


class Sync:
    """A folder in which each edition rewords some lines, adds a note and deletes another."""

    def __init__(self, work: Path) -> None:
        self._work = work

    def write(self, memory: Memory, do: Do) -> None:
        for edition in count():
            self._edit(memory, edition)
            do(self._sync, memory)

    def verify(self, memory: Memory, acknowledged: list[Any]) -> Iterator[str]:
        stored = {content for content, *_ in state(memory)}
        if any(not self._lines(edition) <= stored for edition in range(len(acknowledged))):
            yield "an acknowledged sync is not whole"
        self._edit(memory, len(acknowledged))
        self._sync(memory)
        live = sorted(thought.content for thought in memory.browse(limit=None) if thought.project)
        if live != sorted(self._lines(len(acknowledged))):
            yield "after the next sync, the live thoughts are not the folder's lines"
        memory.folders.remove(self._work / memory.project)

    def _sync(self, memory: Memory) -> None:
        if memory.folders.list():
            memory.folders.sync()
        else:
            memory.folders.add(self._work / memory.project)

    def _notes(self, edition: int) -> dict[str, list[str]]:
        return {
            f"shelf{note}": [
                f"Shelf {note} holds box{n} of {n % 2 * edition + 1} kilos" for n in range(LINES)
            ]
            for note in range(edition, edition + NOTES)
        }

    def _lines(self, edition: int) -> set[str]:
        """As thoughts, which begin with their note's title."""
        notes = self._notes(edition).items()
        return {f"{title}\n{line}" for title, lines in notes for line in lines}

    def _edit(self, memory: Memory, edition: int) -> None:
        (folder := self._work / memory.project).mkdir(exist_ok=True)
        for path in folder.iterdir():
            path.unlink()
        for title, lines in self._notes(edition).items():
            (folder / f"{title}.md").write_text("".join(f"- {line}\n" for line in lines))


class Search:
    """A recall after each batch of captures. On SQLite it writes the index file again."""

    def write(self, memory: Memory, do: Do) -> None:
        for step in count():
            memory.capture_many({"content": f"Crate {step} has part{n}"} for n in range(BATCH))
            do(lambda: len(memory.recall("crate").hits))

    def verify(self, memory: Memory, acknowledged: list[Any]) -> Iterator[str]:
        hits = memory.recall("crate", limit=1000).hits
        found = sorted(hit.thought.content for hit in hits if hit.thought.project)
        if found != [content for content, *_ in state(memory)]:
            yield "recall does not find exactly the stored thoughts"
