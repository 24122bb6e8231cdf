"""Reads passages from the store as the columns that ranking works on."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sqlalchemy import case, select

from thoughtline.index.pool import NONE, Passages
from thoughtline.store.tables import passages, thoughts

TYPES = "i8 i8 i4 ? i4 i4 i8 i8 i8 i8 ? ? f8 f4 i1 i4 i4".split()  # noqa: SIM905

OUTCOMES = {"confirmed": 1, "refuted": -1}

_COMPUTED = {"outcome": case(OUTCOMES, value=thoughts.c.outcome, else_=0)}
PASSAGES = select(
    *(_COMPUTED.get(n, passages.c.get(n, thoughts.c.get(n))) for n in Passages._fields)  # type: ignore[arg-type]
).join_from(thoughts, passages)


def to_passages(
    columns: Sequence[Sequence[Any]], threads: dict[str, int], authors: dict[str, int]
) -> Passages:
    """From the columns of `PASSAGES`. New threads and authors are given the next numbers."""
    *plain, thread, author = columns
    numbered = [_number(thread, threads), _number(author, authors)]
    return Passages(*map(np.array, [*plain, *numbered], TYPES))


def _number(names: Iterable[str | None], numbers: dict[str, int]) -> list[int]:
    return [NONE if name is None else numbers.setdefault(name, len(numbers)) for name in names]
