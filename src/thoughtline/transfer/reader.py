"""What a reader of one file format yields."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Item:
    line: int
    text: str
    """Its own words, without the headings and lead-in that its thought also gets."""
    frame: str
    """Those headings and lead-in."""
    fields: dict[str, Any]
    """The arguments of a capture."""
    relation: tuple[str, str] | None = None
    """A relation, and the title of the document that it points at."""


@dataclass(slots=True)
class Document:
    title: str
    items: list[Item] = field(default_factory=list)
    warnings: list[tuple[int, str]] = field(default_factory=list)
