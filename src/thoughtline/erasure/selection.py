"""Finds what a caller wants to erase: by ids, or by words, a thread and a source."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from sqlalchemy import ColumnElement, Connection, func, or_, select

from thoughtline.errors import InvalidInput, NotFound, shown
from thoughtline.recall.words import Words
from thoughtline.records import EraseReason
from thoughtline.session import Session
from thoughtline.store.dependants import past_of
from thoughtline.store.former_names import is_name_of
from thoughtline.store.history import find_named
from thoughtline.store.origins import former
from thoughtline.store.prepared import among
from thoughtline.store.rows import streamed
from thoughtline.store.tables import GLOBAL, edits, thoughts
from thoughtline.text.values import check_name
from thoughtline.thoughts.fields import MAX_SOURCE
from thoughtline.transfer.locations import Root, by_path

_WITHIN = ":#/"
"""What follows a source in the source of one of its lines, records or files."""


@dataclass(frozen=True, slots=True)
class Selection:
    """A caller's arguments. Either `ids` or any of the others, which must then all match."""

    ids: Sequence[str] | None = None
    words: str | None = None
    thread: str | None = None
    source: str | None = None


@dataclass(slots=True)
class Selected:
    thoughts: dict[int, EraseReason] = field(default_factory=dict)
    others: dict[str, str] = field(default_factory=dict)
    """Whether each of these ids is of a `record` or of an intent's `event`."""
    wordings: dict[int, str] = field(default_factory=dict)
    """The text that matched, of the thoughts that have been revised since."""
    notice: str | None = None


def find(session: Session, connection: Connection, wanted: Selection) -> Selected:
    is_filtered = any(each is not None for each in (wanted.words, wanted.thread, wanted.source))
    if is_filtered == bool(wanted.ids):
        raise InvalidInput("Say what to erase: either ids, or any of words, thread and source.")
    if is_filtered:
        return _matching(session, connection, wanted)
    if not isinstance(wanted.ids, list | tuple | set | frozenset):
        raise InvalidInput(f"ids cannot be {shown(wanted.ids)}. Give a list, like ['3f2a9c1e'].")
    selected = Selected()
    for id in wanted.ids:
        what, found = find_named(connection, session.project, id)
        if what != "thought":
            selected.others[found.id] = what
        elif past_of(connection, found.key):
            selected.thoughts[found.key] = "selected"
        else:
            raise NotFound(f"Thought {found.id} is already erased.")
    return selected


@dataclass(frozen=True, slots=True)
class _Source:
    """Matches by `source`, which is relative to what was imported, or by the note's location."""

    starts: dict[str, list[str]]
    """For each of the two columns, how its value may start. A slash is appended to the value."""

    @classmethod
    def read(cls, session: Session, given: object) -> Self:
        source = session.mask(check_name(given, "source", MAX_SOURCE)).rstrip("/") or "/"
        documents = []
        if session.grant.has("owner"):  # Only the owner's paths are on this machine.
            path = Path(os.path.realpath(os.path.expanduser(source)))  # noqa: PTH111 (never raises)
            documents = [Root(path).prefix, by_path(path / "x")[:-1]]
        sources = [source + separator for separator in _WITHIN]
        return cls({"source": sources, "document": [*documents, *map(former, documents)]})

    def admits(self, values: Mapping[str, Any]) -> bool:
        return any(
            values.get(name) and f"{values[name]}/".startswith((*starts,))
            for name, starts in self.starts.items()
        )

    def condition(self) -> ColumnElement[bool]:
        """The SQL form of `admits`. LIKE would ignore case on SQLite."""
        return or_(
            *(
                func.substr(thoughts.c[name] + "/", 1, len(start)) == start
                for name, starts in self.starts.items()
                for start in starts
            )
        )


@dataclass(frozen=True, slots=True)
class _Filter:
    words: Words | None
    thread: str | None
    source: _Source | None

    def admits(self, values: Mapping[str, Any]) -> bool:
        return (
            self.thread in (None, values.get("thread"))
            and (self.source is None or self.source.admits(values))
            and (self.words is None or self.words.are_in(values["content"]))
        )


def _matching(session: Session, connection: Connection, wanted: Selection) -> Selected:
    """Hidden thoughts match too, and so do those whose words only the journal still holds."""
    words = None if wanted.words is None else Words.read(session, wanted.words)
    thread = None if wanted.thread is None else session.mask(check_name(wanted.thread, "thread"))
    source = None if wanted.source is None else _Source.read(session, wanted.source)
    only, selected = _Filter(words, thread, source), Selected()
    for key, project in _in_the_store(session, connection, only):
        if project == GLOBAL and not session.grant.write_global:
            selected.notice = "Global thoughts match too. They stay: this token may not erase them."
        else:
            selected.thoughts[key] = "selected"
    for key, text, is_undone in _in_the_journal(session, connection, only):
        if key not in selected.thoughts:
            selected.thoughts[key] = "selected" if is_undone else "earlier wording"
            selected.wordings[key] = text
    return selected


def _in_the_store(
    session: Session, connection: Connection, only: _Filter
) -> Iterator[tuple[int, str]]:
    query = select(*thoughts.c["key", "project"]).order_by(thoughts.c.key)
    query = query.where(thoughts.c.project.in_([session.project, GLOBAL]))
    if only.thread is not None:
        query = query.where(thoughts.c.thread == only.thread)
    if only.source is not None:
        query = query.where(only.source.condition())
    if only.words is not None:
        keys = only.words.thoughts(session, connection).tolist()
        query = query.where(among(thoughts.c.key, values=keys))
    yield from connection.execute(query)


def _in_the_journal(
    session: Session, connection: Connection, only: _Filter
) -> Iterator[tuple[int, str, bool]]:
    """The key and text of each undone thought and replaced wording that matches, and if undone."""
    in_scope = is_name_of(edits.c.project, session.project)
    if session.grant.write_global:
        in_scope = or_(in_scope, edits.c.project == GLOBAL)
    query = (
        select(
            *edits.c["row_key", "before"], *thoughts.c["project", "thread", "source", "document"]
        )
        .outerjoin_from(edits, thoughts, thoughts.c.key == edits.c.row_key)
        .where(edits.c.table_name == thoughts.name, edits.c.before.is_not(None), in_scope)
    )
    for row in streamed(connection, query):
        is_undone = row.project is None
        if "content" in row.before and (is_undone or only.words):
            now = {} if is_undone else row._asdict()
            if only.admits(row.before | now):
                yield row.row_key, row.before["content"], is_undone
