"""Turns the relations that imported items state into links between thoughts."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from thoughtline.errors import InvalidInput
from thoughtline.store.journal import Writer
from thoughtline.store.origins import is_former
from thoughtline.store.prepared import among
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import links, thoughts
from thoughtline.thoughts.revision import relation_name
from thoughtline.transfer.reader import Item

_End = tuple[tuple[str, ...], str | None]
"""An item's origins, and the document of its note if it has one."""


class Relations:
    """Links each relation to the first thought of the target note or entity."""

    def __init__(self) -> None:
        self._firsts: dict[str, _End] = {}
        self.stated: list[tuple[_End, str, str]] = []
        """Triples of the source item, the relation's name and the target's title."""

    def note(self, item: Item, end: _End, file_name: str | None = None) -> None:
        for title in filter(None, (item.title, file_name)):
            self._firsts.setdefault(title.casefold(), end)
        self.stated += [(end, *relation) for relation in item.relations]

    def unread_titles(self) -> set[str]:
        """The targets, in lower case, that no item read so far belongs to."""
        return {title.casefold() for *_, title in self.stated} - self._firsts.keys()

    def link(self, writer: Writer, batch: Iterable[tuple[_End, str, str]], first_key: int) -> None:
        """Store each relation in `batch` as a link between two thoughts.

        A relation is skipped if the thought that states it is older than this import (its key is
        below `first_key`), or if this import read no note or entity with the target's title.
        """
        connection = writer.connection
        for end, relation, title in batch:
            source = _thought(connection, end)
            target = _thought(connection, self._firsts.get(title.casefold(), end))
            if not source or not target or source.key == target.key or source.key < first_key:
                continue
            row = {
                "thought_key": source.key,
                "relation": _relation_name(relation),
                "other_key": target.key,
            }
            if not connection.scalar(select(links.c.key).filter_by(**row)):
                writer.insert(links, source.project or target.project, [row])


def title_of(path: str) -> str:
    """The name by which a relation can refer to the note at this relative path."""
    return path.rpartition("/")[2].partition(".")[0]


def _thought(connection: Connection, end: _End) -> AnyRow | None:
    """The item's thought: that of its own note if there is one, and otherwise the latest."""
    origins, document = end
    query = select(*thoughts.c["key", "project", "document"]).where(
        among(thoughts.c.origin, values=origins), ~is_former(thoughts.c.document)
    )
    rows = connection.execute(query)
    return max(rows, key=lambda row: (row.document == document, row.key), default=None)


def _relation_name(relation: str) -> str:
    try:
        return relation_name(relation)
    except InvalidInput:  # The thought's text still names the relation.
        return "relates_to"
