"""The scenarios of an administrator's operations: erasing, and renaming a project."""

import hashlib
import subprocess
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.kills.scenarios import BATCH, Do, nth, state
from thoughtline import Memory

SIZE = 3 * BATCH


def _secret(memory: Memory) -> str:
    return f"zq{hashlib.sha256(memory.project.encode()).hexdigest()[:12]}"


def _fill(memory: Memory) -> None:
    """The search writes the index file, which holds the thread's name."""
    secret = _secret(memory)
    memory.capture_many({"content": f"Line{n} of {secret}", "thread": secret} for n in range(SIZE))
    memory.recall(secret)


def _is_on_disk(memory: Memory) -> bool:
    """Whether a SQLite store's file, its log or its index files still hold the project's secret."""
    if "://" in memory.settings.db:
        return False
    # In another process, since closing a file here would drop this process's locks on it.
    search = subprocess.run(["grep", "-rqF", _secret(memory), Path(memory.settings.db).parent])
    return search.returncode != 1


class Erasure:
    """A thread of several batches, in one project after another."""

    def write(self, memory: Memory, do: Do) -> None:
        for number in count():
            _fill(view := nth(memory, number))
            do(self._erase, view)

    def verify(self, memory: Memory, acknowledged: list[Any]) -> Iterator[str]:
        *done, last = (nth(memory, number) for number in range(len(acknowledged) + 1))
        if any(state(each) or _is_on_disk(each) for each in done):
            yield "an acknowledged erase has left thoughts or bytes"
        if len(state(last)) % BATCH:
            yield "a batch is not whole"
        if state(last):
            self._erase(last)
        else:
            last.maintain()
        if state(last) or _is_on_disk(last):
            yield "the finished erase has left thoughts or bytes"

    def _erase(self, memory: Memory) -> str:
        preview = memory.preview_erase(thread=_secret(memory))
        return memory.erase_many(thread=_secret(memory), expect=preview.digest).id


class ProjectErasure:
    """One project after another."""

    def write(self, memory: Memory, do: Do) -> None:
        for number in count():
            _fill(view := nth(memory, number))
            do(lambda name: memory.projects.erase(name).scrubbed, view.project)

    def verify(self, memory: Memory, acknowledged: list[Any]) -> Iterator[str]:
        *done, last = (nth(memory, number) for number in range(len(acknowledged) + 1))
        if any(self._sizes(each) != (0, 0) for each in done):
            yield "an acknowledged erase has left thoughts or history"
        if any(scrubbed and _is_on_disk(e) for e, scrubbed in zip(done, acknowledged, strict=True)):
            yield "an erase said that it had cleared the files, and has left bytes"
        if self._sizes(last) not in ((0, 0), (SIZE, 1)):
            yield "a project is half erased"
        if state(last):
            memory.projects.erase(last.project)
        memory.maintain()
        if any(map(_is_on_disk, [*done, last])):
            yield "the finished erase has left bytes"

    def _sizes(self, memory: Memory) -> tuple[int, int]:
        return len(state(memory)), sum(bool(change.project) for change in memory.history())


class Rename:
    """One project, again and again."""

    def write(self, memory: Memory, do: Do) -> None:
        _fill(memory)
        name = memory.project
        for number in count():
            name = do(lambda *n: memory.projects.rename(*n).target, name, f"{name}+{number}")

    def verify(self, memory: Memory, acknowledged: list[Any]) -> Iterator[str]:
        first = memory.project.split("+")[0]
        found = [p for p in memory.projects.list() if p.name.split("+")[0] == first]
        if [project.thoughts for project in found] != [SIZE]:
            yield "the thoughts are not all in one project"
        elif len(found[0].former_names) - len(acknowledged) not in (0, 1):
            yield "an acknowledged rename is lost"
        elif len(memory.recall("of line0 line1", limit=SIZE).hits) < 2:
            yield "recall by the first name does not find the thoughts"
