"""Reads the journal as `Change` records."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, cast, delete, func, or_, select, update

from thoughtline.errors import NotFound
from thoughtline.records import Change, Edit
from thoughtline.store.former_names import is_name_of, names_of
from thoughtline.store.grants import Grant, rights_for
from thoughtline.store.prepared import among, pinned
from thoughtline.store.rows import AnyRow, chunks, find_thought, id_starts_with, newest, only
from thoughtline.store.tables import (
    GLOBAL,
    Bytewise,
    changes,
    concepts,
    edits,
    intent_events,
    plugin_records,
    thoughts,
    tokens,
)
from thoughtline.text.times import NEVER, to_datetime

EDITS_SHOWN = 20

_SUBJECTS = {
    "thoughts": "thought",
    "thought_topics": "topic",
    "sightings": "sighting",
    "links": "link",
    "reviews": "review",
    "jobs": "job",
    "tokens": "token",
    "concepts": "concept",
    "statements": "statement",
    "taxonomy_versions": "version",
    "intent_events": "intent",
    "capabilities": "capability",
    "plugin_records": "record",
    "former_names": "former_name",
    "retentions": "retention",
}
_TIMES = {"at", "seen_at", "valid_until", "superseded_at", "opened_at"}
_REFERENCES = {"superseded_by": "superseded_by", "other_key": "other_id"}
_TABLES = {"record": plugin_records, "event": intent_events}
_INTERNAL = {"thought_key", "fingerprint", "origin", "document", "triples"}
_INTERNAL |= {"a_key", "b_key", "fingerprints", "claimed_until"}


def edited_field(name: str) -> ColumnElement[Any]:
    """A column's value in an edit: the new one if there is one, otherwise the old one."""
    return func.coalesce(edits.c.after[name].as_string(), edits.c.before[name].as_string())


EDITED_ID = cast(edited_field("id"), Bytewise)


def edits_of(table: Table) -> tuple[ColumnElement[bool], ...]:
    """Return SQL conditions for the journal's edits of `table`, whose rows have no thought."""
    # The first condition lets the index on `thought_key` narrow the journal.
    return edits.c.thought_key.is_(None), edits.c.table_name == table.name


def clear_reasons(connection: Connection, *which: ColumnElement[bool]) -> None:
    """Clear the reasons of the changes that made these edits, which may quote erased text."""
    touching = changes.c.key.in_(select(edits.c.change_key).where(*which))
    connection.execute(update(changes).where(touching).values(reason=None))


def purge(connection: Connection, *which: ColumnElement[bool]) -> None:
    """Delete edits from the journal for good, along with their changes' reasons."""
    clear_reasons(connection, *which)
    connection.execute(delete(edits).where(*which))


def list_changes(
    connection: Connection,
    project: str,
    limit: int | None,
    offset: int,
    equal: dict[str, str],
    about: str | None = None,
    count_to: int | None = None,
    before: int | None = None,
    hidden: Collection[int] = (),
) -> list[Change]:
    """A project's changes, newest first.

    `equal` filters by column values, and `about` by the id of a thought, record or intent event.
    `before` is the key of a change, and leaves out that one and all later ones. `hidden` holds the
    keys of other changes to leave out.
    """
    earlier = [] if before is None else [changes.c.key < before]
    earlier += [~among(changes.c.key, values=[*hidden])] if hidden else []
    columns = {changes.c[name]: value for name, value in equal.items()}
    seen = None
    query = select(changes).where(*earlier).order_by(changes.c.key.desc())
    if about is None and len(names := names_of(connection, project)) > 1:
        query = query.where(changes.c.project.in_([*names, GLOBAL])).filter_by(**equal)
        query = query.limit(limit).offset(offset)
    elif about is None:
        keys = select(changes.c.key).where(*earlier)
        page = newest(keys, project, columns, [changes.c.key], limit, offset)
        query = query.where(changes.c.key.in_(page))
    else:
        seen = _edits_about(connection, project, about)
        touching = select(edits.c.change_key).where(*seen)
        query = query.where(changes.c.key.in_(touching)).filter_by(**equal)
        query = query.limit(limit).offset(offset)
    return [
        change
        for rows in chunks(connection.execute(query).all())
        for change in to_changes(connection, project, rows, seen, count_to)
    ]


def foreign_tokens(connection: Connection, project: str, grant: Grant) -> set[int]:
    """The keys of a project's changes that name a token of none of the caller's projects.

    Earlier releases journalled a token in whichever project the command was run.
    """
    if grant.projects is None:
        return set()
    query = select(changes.c.key, tokens.c.projects).where(
        changes.c.project.in_(names_of(connection, project)),
        changes.c.action.in_(["create_token", "revoke_token"]),
        edits.c.change_key == changes.c.key,
        tokens.c.key == edits.c.row_key,
    )
    found = connection.execute(query)
    return {key for key, theirs in found if theirs and not any(map(grant.sees, theirs))}


def find_change(connection: Connection, project: str, prefix: str) -> AnyRow:
    query = select(changes).where(
        id_starts_with(changes.c.id, prefix, "change"),
        _visible(project, changes),
    )
    return only(connection.execute(query.limit(2)), prefix, "change", project)


def load_change(connection: Connection, project: str, change_id: str) -> Change:
    return to_changes(connection, project, [find_change(connection, project, change_id)])[0]


def load_edits(
    connection: Connection, project: str, change_key: int, limit: int | None, offset: int
) -> list[Edit]:
    """A page of a change's edits, in the order in which they were made."""
    query = select(edits).where(pinned(edits.c.change_key, change_key), _visible(project))
    query = query.order_by(edits.c.change_key, edits.c.key).limit(limit).offset(offset)
    return _to_edits(connection, connection.execute(query).all())


def find_named(connection: Connection, project: str, prefix: str) -> tuple[str, AnyRow]:
    """Find a `thought`, `record` or `event` by id, even if only the journal still has it."""
    found = []
    with suppress(NotFound):
        found.append(("thought", find_in_journal(connection, project, prefix)))
    if not found or found[0][1].id != prefix:
        with suppress(NotFound):
            for noun, table in _TABLES.items():
                own = is_name_of(edits.c.project, project), id_starts_with(EDITED_ID, prefix, noun)
                ids = select(EDITED_ID.label("id")).where(*edits_of(table), *own)
                found += [(noun, row) for row in connection.execute(ids.distinct().limit(2))]
    if not found:
        find_thought(connection, project, prefix)  # Raises the right error for this id.
    only([row for _, row in found], prefix, "thought", project)
    return found[0]


def find_in_journal(connection: Connection, project: str, prefix: str) -> AnyRow:
    """The key, id and project of a thought, also one that an undo or an erase has removed."""
    try:
        return find_thought(connection, project, prefix)
    except NotFound:
        removed_id = cast(edits.c.before["id"].as_string(), Bytewise)
        query = select(edits.c.row_key.label("key"), removed_id.label("id"), edits.c.project).where(
            edits.c.change_key.in_(
                select(changes.c.key).where(changes.c.action.in_(["undo", "erase"]))
            ),
            edits.c.table_name == thoughts.name,
            _visible(project),
            id_starts_with(removed_id, prefix, "thought"),
        )
        # An export that was imported and undone twice has left one id under two keys.
        latest = {row.id: row for row in connection.execute(query.order_by(edits.c.row_key))}
        return only(latest.values(), prefix, "thought", project)


def chains(connection: Connection, roots: Collection[int]) -> dict[int, list[AnyRow]]:
    """For each root change, the list of itself, its undo, the undo of that, and so on."""
    found = defaultdict(list)
    query = select(changes).where(or_(changes.c.key.in_(roots), changes.c.root_key.in_(roots)))
    for row in connection.execute(query.order_by(changes.c.key)):
        found[row.root_key or row.key].append(row)
    return found


def to_changes(
    connection: Connection,
    project: str,
    rows: Sequence[AnyRow],
    seen: list[Any] | None = None,
    count_to: int | None = None,
) -> list[Change]:
    """Build `Change` records. `seen` filters their edits.

    `count_to` caps the count of each change's edits, since an import can have millions.
    """
    seen = seen or [_visible(project)]
    first, totals = _first_edits(connection, [row.key for row in rows], seen, count_to)
    shown = defaultdict(list)
    for stored, edit in zip(first, _to_edits(connection, first), strict=True):
        shown[stored.change_key].append(edit)

    chain_of = chains(connection, {row.root_key or row.key for row in rows})
    records, scopes = [], [*names_of(connection, project), GLOBAL]
    for row in rows:
        root, *undos = chain_of[row.root_key or row.key]
        chain = [link.id for link in (root, *undos)]
        place = chain.index(row.id)
        subjects = {edit.subject for edit in shown[row.key]}
        is_final = row.action == "erase" or subjects <= {"job", "token"}
        # Another project's change is visible only through a global thought that it touched. Hide
        # its reason and project.
        own = row.project in scopes
        records.append(
            Change(
                id=row.id,
                at=to_datetime(row.at),
                actor=row.actor,
                action=row.action,
                reason=row.reason if own else None,
                project=(row.project or None) if own else None,
                undoes=chain[place - 1] if place else None,
                undone_by=chain[-1] if (len(chain) - place) % 2 == 0 else None,
                edits=shown[row.key],
                edit_count=totals.get(row.key, len(shown[row.key])),
                undo_needs=None if is_final else rights_for(root.action),
            )
        )
    return records


def _to_edits(connection: Connection, rows: Sequence[AnyRow]) -> list[Edit]:
    keys = {key for edit in rows for key in (edit.thought_key, edit.other_key) if key}
    ids = ids_in_journal(connection, keys)
    paths = _concept_paths(connection, [each for each in rows if each.table_name == concepts.name])
    found = []
    for edit in rows:
        before, after = _public(edit.before, ids), _public(edit.after, ids)
        subject = _SUBJECTS[edit.table_name]
        for side in filter(None, (before, after)):
            if subject == "review":
                side["other_id"] = ids.get(edit.other_key)
            elif subject == "concept":
                side.setdefault("path", _path_at(paths[edit.row_key], edit))
                side |= _named_concepts(side, edit, paths)
        found.append(Edit(subject, ids.get(edit.thought_key), before, after))
    return found


_Paths = defaultdict[int | str, list[tuple[int, str]]]
"""By a concept's key and by its id: the key of each edit that set its path, with that path."""


def _concept_paths(connection: Connection, shown: Sequence[AnyRow]) -> _Paths:
    """The paths of the concepts that these edits change or mention, from the journal.

    An edit holds only the columns that changed, and the concept may be renamed or gone.
    """
    paths: _Paths = defaultdict(list)
    if not shown:
        return paths
    sides = [side for edit in shown for side in (edit.before, edit.after) if side]
    ids = {side.get("successor") for side in sides} - {None}
    ids |= {id for side in sides for _, id in side.get("links", ())}
    keys: dict[int, str | None] = dict.fromkeys(edit.row_key for edit in shown)
    scopes = edits.c.project.in_({GLOBAL, *(edit.project for edit in shown)})
    for some in chunks([*ids]):
        mentioned = select(edits.c.row_key, EDITED_ID).where(*edits_of(concepts), scopes)
        keys |= dict(connection.execute(mentioned.where(EDITED_ID.in_(some))).all())
    path = edited_field("path")
    query = select(edits.c.row_key, edits.c.key, path).where(
        *edits_of(concepts), among(edits.c.row_key, values=[*keys]), path.is_not(None)
    )
    for row_key, edit_key, value in connection.execute(query.order_by(edits.c.key)):
        for name in filter(None, (row_key, keys[row_key])):
            paths[name].append((edit_key, value))
    return paths


def _path_at(paths: list[tuple[int, str]], edit: AnyRow) -> str | None:
    """The path that a concept had when `edit` was made, or else its first."""
    known = [path for key, path in paths if key <= edit.key] or [path for _, path in paths[:1]]
    return known[-1] if known else None


def _named_concepts(values: dict[str, Any], edit: AnyRow, paths: _Paths) -> dict[str, Any]:
    """A concept's successor, links and labels as a reader knows them: by path and by text."""
    named: dict[str, Any] = {}
    if successor := values.get("successor"):
        named["successor"] = _path_at(paths[successor], edit) or successor
    if "links" in values:
        named["links"] = [f"{how} {_path_at(paths[id], edit) or id}" for how, id in values["links"]]
    if "texts" in values:
        named["texts"] = [text for _, text, _ in values["texts"]]
    return named


def _first_edits(
    connection: Connection, keys: list[int], seen: list[Any], count_to: int | None
) -> tuple[list[AnyRow], dict[int, int]]:
    """The first `EDITS_SHOWN` edits of each change, and the totals of those that have more."""
    own = select(edits.c.key).where(edits.c.change_key == changes.c.key, *seen)
    has_more = own.offset(EDITS_SHOWN).limit(1).scalar_subquery().is_not(None)
    large = connection.scalars(select(changes.c.key).where(changes.c.key.in_(keys), has_more)).all()
    query = select(edits).where(*seen).order_by(edits.c.change_key, edits.c.key)
    first = [*connection.execute(query.where(edits.c.change_key.in_({*keys} - {*large})))]
    totals = {}
    for key in large:
        of_one = query.where(pinned(edits.c.change_key, key))
        first += connection.execute(of_one.limit(EDITS_SHOWN))
        counted = of_one.with_only_columns(edits.c.key).limit(count_to).subquery()
        totals[key] = connection.scalar(select(func.count()).select_from(counted)) or 0
    return first, totals


def _visible(project: str, table: Table = edits) -> Any:
    return or_(table.c.project + "" == GLOBAL, is_name_of(table.c.project, project))


def _edits_about(connection: Connection, project: str, prefix: str) -> list[Any]:
    what, found = find_named(connection, project, prefix)
    if what == "thought":
        about = or_(edits.c.thought_key == found.key, edits.c.other_key == found.key)
        return [_visible(project), about]
    own = [*edits_of(_TABLES[what]), is_name_of(edits.c.project, project)]
    keys = select(edits.c.row_key).where(*own, EDITED_ID.in_([found.id])).correlate(None)
    return [*own, edits.c.row_key.in_(keys)]


def ids_in_journal(connection: Connection, keys: set[int]) -> dict[int, str]:
    """Map thought keys to ids, including thoughts that no longer exist."""
    thought_id = edited_field("id")
    is_named = edits.c.table_name + "" == thoughts.name, thought_id.is_not(None)
    query = select(edits.c.thought_key, thought_id).where(*is_named)
    return {
        key: found
        for some in chunks(list(keys))
        for key, found in connection.execute(query.where(edits.c.thought_key.in_(some)))
    }


def _public(values: dict[str, Any] | None, ids: dict[int, str]) -> dict[str, Any] | None:
    if values is None:
        return None
    public: dict[str, Any] = {}
    for name, value in values.items():
        if name in _TIMES:
            public[name] = None if value == NEVER else to_datetime(value)
        elif name in _REFERENCES:
            public[_REFERENCES[name]] = ids.get(value)
        elif name not in _INTERNAL:
            public[name] = (value or None) if name == "project" else value
    return public
