"""Thoughtline behind the interface that the peers have, through its public API alone."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.datasets import Item
from thoughtline import Memory


class System:
    def __init__(self, folder: Path, **settings: Any) -> None:
        self._memory = Memory.open(folder / "memory.db", project="benchmark", **settings)
        self._positions: dict[str, int] = {}

    def load(self, project: str, items: list[Item]) -> None:
        for position, thought in enumerate(self._memory.using(project=project).capture_many(items)):
            self._positions.setdefault(thought.id, position)

    def add(self, project: str, item: Item) -> None:
        self._memory.using(project=project).capture(**item)

    def search(self, project: str, query: str, limit: int, options: Any = None) -> list[int]:
        """A thought that an earlier process loaded has no position, and counts as a miss."""
        recall = self._memory.using(project=project).recall(query, limit=limit, **options or {})
        if recall.notice:
            raise RuntimeError(recall.notice)
        return [self._positions.get(hit.thought.id, -1) for hit in recall.hits]

    def version(self) -> str:
        return version("thoughtline")

    def close(self) -> None:
        self._memory.close()
