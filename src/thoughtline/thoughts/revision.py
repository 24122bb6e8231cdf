"""Changes stored thoughts: their fields, and the typed links between them."""

import re
from collections.abc import Mapping
from typing import Any

from sqlalchemy import select

from thoughtline.errors import InvalidInput, NotFound, shown
from thoughtline.jobs.vectors import follow_up
from thoughtline.records import Link, Thought
from thoughtline.session import Session
from thoughtline.store.journal import Writer
from thoughtline.store.reviews import auto_replaced
from thoughtline.store.rows import AnyRow, find_thought, load_thoughts
from thoughtline.store.stages import vouched_for
from thoughtline.store.succession import follow, replaced_from, revive, supersede
from thoughtline.store.tables import links, sightings, thoughts, topics
from thoughtline.taxonomy.registry import registry_of
from thoughtline.taxonomy.usage import filing_paths
from thoughtline.text.values import check_name
from thoughtline.thoughts.capture import topic_row
from thoughtline.thoughts.fields import (
    THOUGHT_FIELDS,
    check_names,
    check_period,
    derived,
    read_fields,
    scored_by_outcome,
)
from thoughtline.thoughts.preconditions import Precondition, conflict

REVISE_FIELDS = (*THOUGHT_FIELDS, "outcome", "pinned", "archived", "superseded_by")
MAX_RELATION = 64


def revise(
    session: Session,
    thought_id: str,
    given: Mapping[str, Any],
    action: str,
    reason: str | None,
    precondition: Precondition | None = None,
    *,
    checks_period: bool = True,
) -> Thought:
    """Set the given fields. If they already have these values, nothing is journalled.

    The `precondition` is checked under the write lock, so of two rivals only one can pass it.
    Without `checks_period`, a thought may end before it begins, as mem0's protocol allows.
    """
    check_names(given, REVISE_FIELDS)
    if not given:
        raise InvalidInput("There is nothing to change. Give a field, such as content.")
    fields = read_fields(session, given)
    with session.write(action, reason) as writer:
        row = find_thought(writer.connection, session.project, thought_id)
        before = load_thoughts(writer.connection, [row.key]) if precondition else []
        values: dict[str, Any] = fields.columns | {"masked": sorted({*row.masked, *fields.masked})}
        values |= vouched_for(row, values) | scored_by_outcome(row, values)
        period = values.get("at", row.at), values.get("valid_until", row.valid_until)
        if checks_period and period != (row.at, row.valid_until):
            check_period(*period)
        if values.get("at", row.at) != row.at:
            values["seen_at"] = _change_time(writer, row, values["at"])
        registry = registry_of(session, writer.connection, row.project)
        if values.get("category_id", row.category_id) != row.category_id:
            values["taxonomy_version"] = registry.version if values["category_id"] else None
        if fields.topics is not None:
            values["no_topics"] = None if fields.topics else True
        writer.update(thoughts, row.project, row, values | derived(row._asdict() | values))
        if values.get("outcome") == "refuted" and not row.superseded_by:
            for old in auto_replaced(writer.connection, row.key):
                revive(writer, old)
        if fields.topics is not None:
            _set_topics(
                writer, row, filing_paths(writer.connection, registry, row.project, fields.topics)
            )
        if given.get("supersedes") is not None:
            _replace(writer, given["supersedes"], row.id)
        if "superseded_by" in given:
            if row.superseded_by:
                revive(writer, row)
            if given["superseded_by"] is not None:
                _replace(writer, row.id, given["superseded_by"])
        (thought,) = load_thoughts(writer.connection, [row.key])
        if precondition and (stale := precondition(before[0], thought)):
            raise conflict(writer.connection, row.key, stale)
    follow_up(session, writer.reworded)
    return thought


def with_cleared(given: Mapping[str, Any], clear: object) -> dict[str, Any]:
    names = [clear] if isinstance(clear, str) else clear or []
    if not isinstance(names, list | tuple | set):
        raise InvalidInput(f"clear cannot be {shown(clear)}. Give a list of fields.")
    return dict.fromkeys(map(str, names)) | dict(given)


def _change_time(writer: Writer, row: AnyRow, at: int) -> int:
    """Adjust the thoughts that this one superseded to its new `at`. Returns its new `seen_at`."""
    follow(writer, row, at)
    again = writer.connection.scalars(
        select(sightings.c.at).where(sightings.c.thought_key == row.key)
    )
    return max([at, *again])


def _set_topics(writer: Writer, row: AnyRow, paths: list[str]) -> None:
    query = select(topics).where(topics.c.thought_key == row.key).order_by(topics.c.key)
    filed = writer.connection.execute(query).all()
    if [topic.path for topic in filed] != paths:
        writer.delete(topics, row.project, filed)
        writer.insert(topics, row.project, [topic_row(row.key, path) for path in paths])


def _replace(writer: Writer, old_id: str, new_id: str) -> None:
    old, new = (find_thought(writer.connection, writer.change.project, i) for i in (old_id, new_id))
    supersede(writer, old, new, replaced_from(writer.connection, old, new))


def link(session: Session, a: str, b: str, relation: str, reason: str | None) -> Link:
    """Link two thoughts. Does nothing if the same link exists."""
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
    """Normalize a relation: `Depends on` and `depends-on` both become `depends_on`."""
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
