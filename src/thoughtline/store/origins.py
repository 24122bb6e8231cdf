"""The `origin` and `document` columns, which recognise an item when it is imported again.

`origin` is `WORDS:FRAME`: digests of the item's text, and of the context that distinguishes it from
the same text elsewhere. Neither includes a path, so files can move. A step that repeats within a
section has its count as a third part. Two notes can each have a thought of one origin. `document`
names what the item is part of. Revising a thought changes neither column.
"""

from typing import Any

from sqlalchemy import ColumnElement, func

PLAIN = ":plain"
"""The suffix of an origin whose thought has no heading trail on its first line."""

FILE, FORMER, SLOT = "file:", "former:", "slot:"
"""The prefixes of `document`.

`FILE` precedes a note's location (see `transfer.locations`), `FORMER` that of a note that no longer
has the item, and `SLOT` the digest of the id of an item whose text may change.
"""


def words_of(origin: str) -> str:
    return origin.partition(":")[0]


def frame_of(origin: str) -> str:
    return origin.partition(":")[2].partition(":")[0]


def without_count(origin: str) -> str:
    """The origin of the first occurrence of an item that repeats within its section."""
    return origin.rpartition(":")[0] if origin.count(":") > 1 and is_headed(origin) else origin


def former(document: str) -> str:
    """What `document` becomes when the note no longer has the item."""
    return FORMER + document.removeprefix(FILE).removeprefix(FORMER)


def is_headed(origin: str | None) -> bool:
    return origin is not None and not origin.endswith(PLAIN)


def is_former(document: Any) -> ColumnElement[bool]:
    return func.coalesce(document, "").startswith(FORMER)


def is_document_part(row: Any) -> bool:
    """True if the thought was cut from an imported note or document."""
    return is_headed(row.origin) or (row.document or "").startswith((FILE, FORMER))
