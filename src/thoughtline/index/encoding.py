"""Dictionary encoding: names as integer codes, so that NumPy can count and compare them."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import compress
from typing import Any, Generic, TypeVar

import numpy as np

NONE = -1
"""The missing value in a column of codes or of row indices."""
NAME_BYTES = 200
"""Roughly what a name takes in a dictionary: the string, its code and two slots."""

_Name = TypeVar("_Name", bound=Hashable)


class Dictionary(Generic[_Name]):
    def __init__(self, names: Iterable[_Name] = ()) -> None:
        self.names: list[Any] = [*names]
        self.codes: dict[_Name, int] = {name: code for code, name in enumerate(self.names)}
        self._ranks = np.zeros(0)

    @property
    def nbytes(self) -> int:
        return NAME_BYTES * len(self.names)

    def encode(self, names: Iterable[_Name | None]) -> list[int]:
        """The code of each name. A new name gets the next free one."""
        return [NONE if name is None else self._code(name) for name in names]

    def recode(self, column: np.ndarray, source: "Dictionary[_Name]", size: int) -> np.ndarray:
        """Convert a column of `source`'s codes, so that it can be joined to a column of our codes.

        A name among our first `size` names gets our code. Any other gets its `source` code plus
        `size`. The new codes are thus indices into `self.names[:size] + source.names`.
        """
        if not source.names:
            return column
        codes = {NONE: NONE}
        for code in {*column.tolist()} - {NONE}:
            own = self.codes.get(source.names[code], size)
            codes[code] = own if own < size else size + code
        return np.array([*map(codes.get, column.tolist())], column.dtype)

    def compact(self, column: np.ndarray) -> tuple[list[_Name], np.ndarray]:
        """Only the names that a column uses, and the column with codes that index that list."""
        is_used = np.bincount(column[column >= 0], minlength=len(self.names)) > 0
        codes = np.append(is_used.cumsum() - 1, NONE).astype(column.dtype)
        return [*compress(self.names, is_used.tolist())], codes[column]

    def _code(self, name: _Name) -> int:
        if name not in self.codes:
            self.codes[name] = len(self.names)
            self.names.append(name)
        return self.codes[name]

    def known(self, names: Iterable[_Name]) -> list[int]:
        """The codes of those names that have one."""
        return [self.codes[name] for name in names if name in self.codes]

    def equal(self, column: np.ndarray, name: _Name) -> np.ndarray:
        return column == self.codes.get(name, len(self.names))

    def ranks(self, column: np.ndarray) -> np.ndarray:
        """Each value's position in alphabetical order, or NaN for a missing value."""
        if len(self._ranks) != len(self.names) + 1:
            order = sorted(range(len(self.names)), key=self.names.__getitem__)
            self._ranks = np.append(np.argsort(order), np.nan)
        return self._ranks[column]

    def commonest(self, column: np.ndarray, at_least: int = 1) -> Iterator[tuple[_Name, int]]:
        """The names in a column with their counts, by falling count and then alphabetically."""
        counts = np.bincount(column[column >= 0])
        found = np.flatnonzero(counts >= at_least)
        found = found[np.lexsort((self.ranks(found), -counts[found]))]
        return zip(map(self.names.__getitem__, found.tolist()), counts[found].tolist(), strict=True)


class MultiColumn(Generic[_Name]):
    """A column in which a row can have several names. It is stored as (row, code) pairs."""

    def __init__(self) -> None:
        self._dictionary = Dictionary[_Name]()
        self._rows = self._codes = np.zeros(0, np.int32)

    @property
    def nbytes(self) -> int:
        return self._dictionary.nbytes + 2 * self._rows.nbytes

    def add(self, pairs: Iterable[tuple[int, _Name]]) -> None:
        if new := [*pairs]:
            rows, names = zip(*new, strict=True)
            self._rows = np.concatenate([self._rows, rows], dtype=np.int32)
            codes = self._dictionary.encode(names)
            self._codes = np.concatenate([self._codes, codes], dtype=np.int32)

    def without(self, rows: np.ndarray) -> "MultiColumn[_Name]":
        """A copy in which the rows of the mask `rows` have no names."""
        copy, kept = MultiColumn[_Name](), ~rows[self._rows]
        copy._dictionary.encode(self._dictionary.names)
        copy._rows, copy._codes = self._rows[kept], self._codes[kept]
        return copy

    def names_of(self, rows: np.ndarray) -> Iterator[tuple[int, _Name]]:
        """Each row of the mask `rows`, with each of its names."""
        own = rows[self._rows]
        names = map(self._dictionary.names.__getitem__, self._codes[own].tolist())
        return zip(self._rows[own].tolist(), names, strict=True)

    def rows_with(self, names: Iterable[_Name], size: int) -> np.ndarray:
        """A mask over `size` rows: those that have any of the names."""
        found = np.zeros(size, bool)
        found[self._rows[np.isin(self._codes, self._dictionary.known(names))]] = True
        return found

    def commonest(self, chosen: np.ndarray, at_least: int = 1) -> Iterator[tuple[_Name, int]]:
        """The names in the rows of the mask `chosen`, with their counts, commonest first."""
        return self._dictionary.commonest(self._codes[chosen[self._rows]], at_least)

    def counts(self, chosen: np.ndarray, names: Iterable[_Name]) -> dict[_Name, int]:
        """How many rows of the mask `chosen` have each name. Counts of zero are left out."""
        known = self._dictionary
        counts = np.bincount(self._codes[chosen[self._rows]], minlength=len(known.names)).tolist()
        return {known.names[code]: counts[code] for code in known.known(names) if counts[code]}
