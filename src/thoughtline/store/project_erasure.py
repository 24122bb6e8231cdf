"""Deletes every row of one project, from the tables and from the journal.

Rows are found through indexes, so the cost follows the project's size. A new table needs no code
here if it has an indexed column `project`, or a foreign key to `thoughts`.
"""

import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Text,
    cast,
    delete,
    exists,
    insert,
    or_,
    select,
    update,
)

from thoughtline.errors import shown
from thoughtline.store import feed, request_counts, tables
from thoughtline.store.history import edited_field, edits_of
from thoughtline.store.prepared import among
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import GLOBAL, changes, edits, thoughts, tokens
from thoughtline.text.times import now

ANONYMOUS = "erased"
"""Replaces the actor of the changes that an erased project's user made to the global scope."""


class Removed(NamedTuple):
    thoughts: int
    tokens: int
    shared_changes: int
    """How many changes to the global scope lost their actor."""


def remove_project(connection: Connection, names: Sequence[str]) -> Removed | None:
    """Delete a project under all of its names. Return None if the store has no trace of it.

    The caller holds the project's write lock. `Database.scrub` later clears the deleted bytes.
    """
    live = _values(connection, thoughts.c.key, _in(thoughts.c.project, names))
    own = _values(connection, changes.c.key, _in(changes.c.project, names))
    actors = _values(connection, changes.c.actor, _in(changes.c.project, names))
    own_tokens, had_token = _remove_from_tokens(connection, names)
    emptied = _delete_moves(connection, names)
    emptied |= _delete_edits(connection, *edits_of(tokens), _in(edits.c.row_key, own_tokens))
    keys = live | _only_in_journal(connection, names, own)
    _delete_from_journal(connection, names, keys, own)
    _delete_changes(connection, own, emptied)
    # An admin may give a token anyone's name. That counts only if it could write globally.
    writers = {each.name for each in own_tokens.values() if each.write_global}
    shared = _anonymise(connection, actors, {*names, *writers})
    if not (_delete_rows(connection, names, keys) or own or emptied or had_token):
        return None
    for name in names:
        request_counts.forget(connection, name)
    _clear_job_errors(connection, names)
    feed.publish(connection, feed.ERASED_PROJECTS, feed.ERASURE, sorted(keys))
    connection.execute(insert(tables.pending_scrubs).values(at=now(), of_project=True))
    return Removed(len(live), len(own_tokens), shared)


def _in(column: Column[Any], values: Collection[Any]) -> ColumnElement[bool]:
    return among(column, f"{column.table.name}_{column.name}_list", [*values])


def _values(connection: Connection, column: Column[Any], *which: ColumnElement[bool]) -> set[Any]:
    return {*connection.scalars(select(column).where(*which))}


def _delete_edits(connection: Connection, *which: ColumnElement[bool]) -> set[int]:
    """Delete edits, and return the keys of their changes."""
    return {*connection.scalars(delete(edits).where(*which).returning(edits.c.change_key))}


def _remove_from_tokens(
    connection: Connection, names: Sequence[str]
) -> tuple[dict[int, AnyRow], bool]:
    """Take the project off every token, and delete the tokens that were for it alone.

    Returns the deleted tokens by key, and whether any token named the project.
    """
    listed = cast(tokens.c.projects, Text)
    # The two databases' drivers differ in whether they escape what is not ASCII.
    quoted = {json.dumps(name, ensure_ascii=escapes) for name in names for escapes in (True, False)}
    query = select(tokens).where(or_(*(listed.contains(each, autoescape=True) for each in quoted)))
    rows = connection.execute(query.order_by(tokens.c.key).with_for_update())
    naming = [row for row in rows if {*row.projects} & {*names}]
    doomed = {}
    for row in naming:
        if others := [each for each in row.projects if each not in names]:
            connection.execute(update(tokens).filter_by(key=row.key).values(projects=others))
        else:
            doomed[row.key] = row
    if doomed:
        connection.execute(delete(tables.tickets).where(_in(tables.tickets.c.token_key, doomed)))
        connection.execute(delete(tokens).where(_in(tokens.c.key, doomed)))
    return doomed, bool(naming)


def _delete_moves(connection: Connection, names: Sequence[str]) -> set[int]:
    """Delete the edits of the project's renames and merges, and return their changes' keys.

    A merge that was undone lies in another project's journal. It goes together with its undo, so
    that journal still replays to the same rows.
    """
    named = or_(edits.c.project.in_(names), edited_field("name").in_(names))
    moves = _values(connection, edits.c.change_key, *edits_of(tables.former_names), named)
    return _delete_edits(connection, _in(edits.c.change_key, moves)) if moves else set()


def _only_in_journal(connection: Connection, names: Sequence[str], own: set[int]) -> set[int]:
    """The keys of the project's thoughts that an undo or an erase has removed."""
    edited = _in(edits.c.change_key, own), (edits.c.project + "").in_(names)
    keys = _values(connection, edits.c.thought_key, *edited) - {None}
    return keys - _values(connection, thoughts.c.key, _in(thoughts.c.key, keys))


def _delete_from_journal(
    connection: Connection, names: Sequence[str], keys: set[int], own: set[int]
) -> None:
    """Delete the edits of the project's rows, whoever made them."""
    pointing = _in(edits.c.other_key, keys), edits.c.other_key.is_not(None)
    of_pairs = (edits.c.table_name + "").in_([tables.links.name, tables.reviews.name])
    for which in [
        (_in(edits.c.thought_key, keys),),
        (edits.c.thought_key.is_(None), _in(edits.c.project, names)),
        (_in(edits.c.change_key, own), (edits.c.project + "").in_(names)),
        (*pointing, of_pairs),
    ]:
        connection.execute(delete(edits).where(*which))
    # What a global thought took over from one of these is still there, so its edit must stay.
    connection.execute(update(edits).where(*pointing).values(other_key=None))


def _delete_changes(connection: Connection, own: set[int], emptied: set[int]) -> None:
    """Delete the changes that have no edits left. The project's others become global ones."""
    candidates = own | emptied
    doomed = candidates - _values(
        connection, edits.c.change_key, _in(edits.c.change_key, candidates)
    )
    undos = select(*changes.c["key", "root_key"]).where(
        _in(changes.c.root_key, doomed), changes.c.root_key.is_not(None)
    )
    doomed -= {root for key, root in connection.execute(undos).all() if key not in doomed}
    imports = tables.unfinished_imports
    connection.execute(delete(imports).where(_in(imports.c.change_key, candidates)))
    connection.execute(delete(changes).where(_in(changes.c.key, doomed)))
    if kept := own - doomed:
        shared = update(changes).where(_in(changes.c.key, kept))
        connection.execute(shared.values(project=GLOBAL, reason=None))


def _anonymise(connection: Connection, actors: set[str], personal: set[str]) -> int:
    """Take the names of the project's own actors off the global changes, and count those.

    An actor is the project's own if it is among `personal`, or has changed no other project.
    """
    is_global, count = changes.c.project == GLOBAL, 0
    for actor in sorted((actors | personal) - {ANONYMOUS}):
        by_actor = changes.c.actor == actor
        if connection.scalar(select(exists().where(is_global, by_actor))) and (
            actor in personal or not connection.scalar(select(exists().where(~is_global, by_actor)))
        ):
            renamed = update(changes).where(is_global, by_actor)
            count += connection.execute(renamed.values(actor=ANONYMOUS, reason=None)).rowcount
    return count


def _delete_rows(connection: Connection, names: Sequence[str], keys: set[int]) -> int:
    """Delete the project's rows outside the journal, and return how many there were."""
    derivations = tables.derivations
    conditions = [_in(each, keys) for each in derivations.c["thought_key", "source_key"]]
    doomed = [(derivations, each) for each in conditions]
    # The feed comes last: until the thoughts are gone, a job may still announce their vectors.
    referrers_first = reversed(tables.metadata.sorted_tables)
    others = (table for table in referrers_first if table not in (changes, edits, tables.feed))
    for table in [*others, tables.feed]:
        references = [key for key in table.foreign_keys if key.references(thoughts)]
        owners = [key.parent for key in references if not key.parent.nullable]
        if owners:
            doomed += [(table, _in(column, keys)) for column in owners]
        elif "project" in table.c:
            doomed.append((table, _in(table.c.project, names)))
    return sum(connection.execute(delete(table).where(which)).rowcount for table, which in doomed)


def _clear_job_errors(connection: Connection, names: Sequence[str]) -> None:
    error = tables.job_runs.c.error
    quoting = or_(*(error.contains(shown(name), autoescape=True) for name in names))
    replaced = update(tables.job_runs).where(quoting)
    connection.execute(replaced.values(error="It failed on a project that has been erased."))
