"""Thoughtline behind the interface that the peers have, through its public API alone."""

from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.datasets import Item
from benchmarks.postgres import temporary_store
from thoughtline import Memory


class System:
    def __init__(self, folder: Path, postgres_url: str | None = None, **settings: Any) -> None:
        self._stack = ExitStack()
        db: Path | str = folder / "memory.db"
        if postgres_url:
            db = self._stack.enter_context(temporary_store(postgres_url, Path(db)))
        self._memory = self._stack.enter_context(Memory.open(db, project="benchmark", **settings))
        self._positions: dict[str, int] = {}

    def load(self, project: str, items: list[Item]) -> None:
        for position, thought in enumerate(self._memory.using(project=project).capture_many(items)):
            self._positions.setdefault(thought.id, position)
        if self._memory.settings.typesense_nodes:
            self._memory.maintain()  # Otherwise the last few thoughts would bypass Typesense.

    def add(self, project: str, item: Item) -> None:
        self._memory.using(project=project).capture(**item)

    def search(self, project: str, query: str, limit: int, options: Any = None) -> list[int]:
        """A thought that an earlier process loaded has no position, and counts as a miss."""
        recall = self._memory.using(project=project).recall(query, limit=limit, **options or {})
        if recall.notice:
            raise RuntimeError(recall.notice)
        return [self._positions.get(hit.thought.id, -1) for hit in recall.hits]

    def context(self, project: str, query: str) -> int:
        return self._memory.using(project=project).context(query).tokens

    def version(self) -> str:
        return version("thoughtline")

    def close(self) -> None:
        self._stack.close()
