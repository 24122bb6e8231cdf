"""Finds what must be erased together with a thought. It only reads, so a preview can use it."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, or_, select

from thoughtline.records import EraseReason
from thoughtline.store.former_names import names_of, present_name
from thoughtline.store.history import ids_in_journal
from thoughtline.store.origins import FILE, without_count
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.succession import predecessors
from thoughtline.store.tables import changes, derivations, edits, reviews, thoughts
from thoughtline.text.terms import terms, wording

_STATES = Prepared(
    select(edits.c.after)
    .where(among(edits.c.thought_key), edits.c.after.is_not(None))
    .where(edits.c.table_name + "" == thoughts.name)
    .order_by(edits.c.key)
)
_DERIVED = Prepared(select(derivations.c.thought_key).where(among(derivations.c.source_key)))


class Past(NamedTuple):
    """What the journal knows of a thought, which may no longer be in the store."""

    project: str
    states: list[dict[str, Any]]
    """The columns that each edit set, oldest first."""

    def values(self, column: str) -> list[Any]:
        return [state[column] for state in self.states if state.get(column)]


def past_of(connection: Connection, key: int) -> Past | None:
    """None if the thought is erased."""
    states = [row.after for row in _STATES.rows(connection, keys=[key])]
    if not any("content" in state for state in states):
        return None
    project = next(state["project"] for state in reversed(states) if "project" in state)
    return Past(present_name(connection, project), states)


def with_dependants(
    connection: Connection, given: Mapping[int, EraseReason]
) -> dict[int, EraseReason]:
    """These thoughts, their copies, and what was derived from any of them, each with its reason.

    A thought that is given as a dependant brings no copies of its own.
    """
    found = dict(given)
    keys = (key for key, reason in given.items() if reason not in ("copy", "drawn"))
    pasts = {key: past for key in keys if (past := past_of(connection, key))}
    for key, past in [*pasts.items()]:
        for copy in _merged_copies(connection, key, past.values("content")):
            if copy not in found and (own := past_of(connection, copy)):
                found[copy], pasts[copy] = "copy", own
    for key in (*_undone_copies(connection, pasts), *_repeats_in_notes(connection, pasts.values())):
        found.setdefault(key, "copy")
    sources = {*found}
    while sources:
        sources = {row.thought_key for row in _DERIVED.rows(connection, keys=[*sources])} - {*found}
        found |= dict.fromkeys(sorted(sources), "drawn")
    return found


def _merged_copies(connection: Connection, key: int, texts: Collection[str]) -> Iterator[int]:
    """The thoughts with the same words that this one stands for. They would be live again."""
    pending = [key]
    while pending:
        successor = pending.pop()
        for old in predecessors(connection, successor):
            is_copy = wording(old.content) in map(wording, texts) or (
                _were_merged(connection, old.key, successor)
                and any(_share_their_terms(old.content, text) for text in texts)
            )
            if is_copy:
                pending.append(old.key)
                yield old.key


def _were_merged(connection: Connection, *pair: int) -> bool:
    review = select(reviews.c.key).filter_by(a_key=min(pair), b_key=max(pair), status="merged")
    return connection.scalar(review) is not None


def _share_their_terms(one: str, other: str) -> bool:
    """True if either text has all the terms of the other, in any order."""
    these, those = {*terms(one)}, {*terms(other)}
    return these <= those or those <= these


def _undone_copies(connection: Connection, pasts: dict[int, Past]) -> list[int]:
    """The same texts may have been stored and undone before. The journal still holds those."""
    removed = edits.c.before

    def has(column: str, values: Collection[str]) -> Any:
        return among(removed[column].as_string(), f"{column}s", values=[*values])

    def held(column: str) -> set[str]:
        return {value for past in pasts.values() for value in past.values(column)}

    projects = {past.project for past in pasts.values()}
    former = [name for project in projects for name in names_of(connection, project)[1:]]
    query = select(edits.c.row_key).where(
        edits.c.change_key.in_(select(changes.c.key).where(changes.c.action == "undo")),
        edits.c.table_name == thoughts.name,
        edits.c.after.is_(None),
        or_(
            has("id", [*ids_in_journal(connection, {*pasts}).values()]),
            has("origin", held("origin")),
            has("fingerprint", held("fingerprint")),
            # Under a former name of the project, the same text had another fingerprint.
            edits.c.project.in_(former) & has("content", held("content") if former else ()),
        ),
        ~exists().where(thoughts.c.key == edits.c.row_key),
    )
    return [*connection.scalars(query)]


def _repeats_in_notes(connection: Connection, pasts: Collection[Past]) -> list[int]:
    """The thoughts of notes with these words under the same headings, like a repeated step."""
    own = [past for past in pasts if any(d.startswith(FILE) for d in past.values("document"))]
    origins = {origin for past in own for origin in past.values("origin")}
    if not origins:
        return []
    # With the project, because a copied project has the same origins.
    items = {(p.project, without_count(origin)) for p in own for origin in p.values("origin")}
    notes = select(thoughts.c.document).where(
        among(thoughts.c.origin, values=[*origins, *(item for _, item in items)]),
        thoughts.c.document.startswith(FILE),
    )
    names = among(thoughts.c.document, values=connection.scalars(notes.distinct()).all())
    rows = connection.execute(select(*thoughts.c["key", "origin", "project"]).where(names))
    return [row.key for row in rows if (row.project, without_count(row.origin or "")) in items]
