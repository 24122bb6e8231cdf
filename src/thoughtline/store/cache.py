"""The one cache for what a process derives from the store and keeps in memory."""

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol, TypeVar

from cachetools import LRUCache

ENTRY_OVERHEAD = 1000
"""Bytes that are counted for each entry, beside what its value reports."""
MAX_SHARE = 0.9
"""The largest share of the cache that one value, or a group used together, is counted as. A larger
value then evicts nearly all others, which is better than reloading it for every search."""


class Measured(Protocol):
    @property
    def nbytes(self) -> int:
        """Estimate this value's size in bytes. It is called at each use, so it must be quick."""


_Value = TypeVar("_Value", bound=Measured)


class _Entry(NamedTuple):
    version: object
    value: Any
    size: int


class Cache:
    """Evicts the least recently used values once they take more than `megabytes`.

    Safe across threads. Two threads may make the same value at once, and then one is kept.
    """

    def __init__(self, megabytes: int) -> None:
        self._entries: LRUCache[Hashable, _Entry] = LRUCache(megabytes << 20, lambda e: e.size)
        self._room = int(self._entries.maxsize * MAX_SHARE)
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return int(self._entries.currsize)

    @property
    def limit(self) -> int:
        return int(self._entries.maxsize)

    def peek(self, name: Hashable) -> Any:
        """The value that is cached under `name`, of whatever version, or None."""
        with self._lock:
            entry = self._entries.get(name)
        return entry.value if entry else None

    def get(self, name: Hashable, version: object, make: Callable[[], _Value]) -> _Value:
        """The value that is cached under `name` for this `version`, or else a new one."""
        with self._lock:
            entry = self._entries.get(name)
        if entry and entry.version == version:
            return entry.value  # type: ignore[no-any-return]
        made = make()
        with self._lock:
            entry = self._entries.get(name)
            if not entry or entry.version != version:
                entry = self._entries[name] = _Entry(version, made, self._size(made))
        return entry.value  # type: ignore[no-any-return]

    @contextmanager
    def growing(
        self, name: Hashable, version: object, make: Callable[[], _Value]
    ) -> Iterator[_Value]:
        """Like `get`, for a value that grows while it is used. It is measured again afterwards."""
        value = self.get(name, version, make)
        try:
            yield value
        finally:
            self.measure({name: value})

    def measure(self, values: Mapping[Hashable, Measured]) -> None:
        """Update the sizes of values that are used together, capped so none evicts another."""
        room, resized = self._room, {}
        sizes = {name: self._size(value) for name, value in values.items()}
        with self._lock:
            for done, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
                room -= (size := min(sizes[name], room // (len(sizes) - done)))
                entry = self._entries.get(name)
                if entry and entry.value is values[name] and entry.size != size:
                    del self._entries[name]  # Or its old size would evict others for nothing.
                    resized[name] = entry._replace(size=size)
            self._entries.update(resized)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

    def _size(self, value: Measured) -> int:
        return min(value.nbytes + ENTRY_OVERHEAD, self._room)
