"""Typed links between two thoughts."""

import re

from sqlalchemy import select

from thoughtline.errors import InvalidInput, NotFound, shown
from thoughtline.records import Link
from thoughtline.session import Session
from thoughtline.store.journal import Writer
from thoughtline.store.reading import AnyRow, find_thought
from thoughtline.store.tables import links
from thoughtline.text.values import check_name

MAX_RELATION = 64


def link(session: Session, a: str, b: str, relation: str, reason: str | None) -> Link:
    """Linking a pair again in the same way changes nothing."""
    relation = relation_name(relation)
    with session.write("link", reason) as writer:
        first, second, existing = _pair(writer, a, b, relation)
        if not existing:
            row = {"thought_key": first.key, "relation": relation, "other_key": second.key}
            writer.insert(links, first.project or second.project, [row])
    return Link(first.id, relation, second.id)


def unlink(session: Session, a: str, b: str, relation: str, reason: str | None) -> Link:
    relation = relation_name(relation)
    with session.write("unlink", reason) as writer:
        first, second, existing = _pair(writer, a, b, relation)
        if not existing:
            raise NotFound(
                f"There is no link {first.id} {relation} {second.id}. `related` lists the links."
            )
        writer.delete(links, first.project or second.project, existing)
    return Link(first.id, relation, second.id)


def relation_name(relation: object) -> str:
    """`Depends on` and `depends-on` both give `depends_on`."""
    name = re.sub(r"[\s-]+", "_", check_name(relation, "relation", MAX_RELATION).lower())
    if not re.fullmatch(r"\w+", name):
        raise InvalidInput(f"relation cannot be {shown(relation)}. Use words, like depends_on.")
    return name


def _pair(writer: Writer, a: str, b: str, relation: str) -> tuple[AnyRow, AnyRow, list[AnyRow]]:
    first, second = (find_thought(writer.connection, writer.change.project, i) for i in (a, b))
    if first.key == second.key:
        raise InvalidInput(f"Thought {first.id} cannot be linked to itself. Give two thoughts.")
    query = select(links).filter_by(thought_key=first.key, relation=relation, other_key=second.key)
    return first, second, list(writer.connection.execute(query))
