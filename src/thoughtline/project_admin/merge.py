"""Moves all that a project holds to another name, as one change in the journal.

A rename is a merge into a project that has nothing yet. Origins stay as they are, since the text
that they digest is not kept: an import tries each of the project's names instead.
"""

from collections import Counter
from dataclasses import replace

from sqlalchemy import Connection, Table, insert, select

from thoughtline.errors import Conflict, InvalidInput, NotFound, shown
from thoughtline.intents.rdf_export import sync_file
from thoughtline.jobs.vectors import follow_up
from thoughtline.projects import DEFAULT_PROJECT
from thoughtline.records import ProjectMove
from thoughtline.session import Session
from thoughtline.store import moves, tables
from thoughtline.store.former_names import present_name
from thoughtline.store.journal import Writer
from thoughtline.store.rows import AnyRow, chunks
from thoughtline.store.tables import former_names, thoughts
from thoughtline.taxonomy import editor
from thoughtline.text.values import check_project
from thoughtline.thoughts.fields import derived


def move(
    session: Session, source: str, target: str, reason: str | None, *, merging: bool
) -> ProjectMove:
    session.grant.require("admin")
    source, target = check_project(source), check_project(target)
    for name in (source, target):
        session.grant.require_project(name)
    if source == target:
        raise InvalidInput(f"Both names are {shown(source)}. Give two different ones.")
    if source == DEFAULT_PROJECT:
        raise InvalidInput(
            f"{shown(source)} is the project of every folder outside a repository, so it keeps its"
            " name. Export it, and import the file into the other project."
        )
    file = session.intents_file
    if file and file.project == source:
        file = file._replace(project=target)
    session = replace(session, project=target, intents_file=file)
    with session.write("merge_project" if merging else "rename_project", reason) as writer:
        connection = writer.connection
        _check(connection, source, target, merging)
        # A project may take back a name that it had before.
        taken_back = connection.execute(select(former_names).filter_by(name=target)).all()
        writer.delete(former_names, source, taken_back)
        _copy_reports(connection, source, target)
        moved, dropped = Counter[Table](), Counter[str]()
        for table in moves.MOVABLE:
            dropped[table.name] = _drop_duplicates(writer, table, source, target)
            moved[table] = _move_rows(writer, table, source, target)
        writer.insert(former_names, target, [{"project": target, "name": source}])
        editor.migrate(session, writer, target)
        writer.flush()
        editor.after_undo(session, connection, target)
        moves.finish(connection, [source, target])
        left_out = (
            _tokens_left_out(connection, source, target) if session.grant.has("owner") else []
        )
    follow_up(session, writer.reworded)
    sync_file(session)
    return ProjectMove(source, target, moved[thoughts], dict(+dropped), left_out, writer.change.id)


def _check(connection: Connection, source: str, target: str, merging: bool) -> None:
    for name in (source, target):
        if (present := present_name(connection, name)) not in (name, source):
            raise Conflict(f"The project {shown(name)} is now {shown(present)}. Use that name.")
    if not moves.is_used(connection, source):
        raise NotFound(f"There is no project {shown(source)}. `thoughtline projects` lists them.")
    if moves.is_used(connection, target) and not merging:
        raise Conflict(
            f"The project {shown(target)} exists. To join the two, use `projects merge`."
        )
    records = tables.plugin_records
    ids = select(records.c.id).filter_by(project=target).correlate(None)
    if id := connection.scalar(
        select(records.c.id).filter_by(project=source).where(records.c.id.in_(ids)).limit(1)
    ):
        raise Conflict(f"Both projects have the plugin record {id}. Delete one of the two first.")


def _identities(table: Table, row: AnyRow) -> set[object]:
    """The values that no two rows of one project may share."""
    if table is tables.concepts:
        return {("id", row.id), ("path", row.path)}
    if table is tables.intent_events and row.run_id:
        return {row.id, (row.run_id, row.kind == "correction")}
    if table is tables.statements:
        return {row.subject}
    return {"the one row"} if table in (tables.taxonomy_versions, tables.retentions) else {row.id}


def _drop_duplicates(writer: Writer, table: Table, source: str, target: str) -> int:
    """Where both projects define one thing, keep the target's row. Return how many were dropped."""
    if table in (thoughts, tables.plugin_records, former_names):
        return 0
    connection = writer.connection
    theirs = connection.execute(select(table).filter_by(project=target)).all()
    taken = {each for row in theirs for each in _identities(table, row)}
    own = connection.execute(select(table).filter_by(project=source)).all()
    twice = [row for row in own if _identities(table, row) & taken]
    writer.delete(table, source, twice)
    if table is tables.taxonomy_versions and twice:
        writer.update(table, target, theirs[0], {"version": max(theirs[0].version, own[0].version)})
        return 0
    return len(twice)


def _move_rows(writer: Writer, table: Table, source: str, target: str) -> int:
    connection = writer.connection
    keys = connection.scalars(select(table.c.key).filter_by(project=source)).all()
    for some in chunks(sorted(keys)):
        query = select(table).where(table.c.key.in_(some)).order_by(table.c.key)
        for row in connection.execute(query).all():
            values = {"project": target}
            if table is thoughts:
                values["fingerprint"] = derived(row._asdict() | values)["fingerprint"]
            writer.update(table, target, row, values, row._asdict().get("other_key"))
        writer.flush()
    return len(keys)


def _copy_reports(connection: Connection, source: str, target: str) -> None:
    """Copy the reports of the periods that the target has none for. An undo needs the originals."""
    for table, period in (tables.digests, "week"), (tables.health_snapshots, "day"):
        known = {*connection.scalars(select(table.c[period]).filter_by(project=target))}
        columns = (column for column in table.c if column.name != "key")
        for row in connection.execute(select(*columns).filter_by(project=source)).mappings().all():
            if row[period] not in known:
                connection.execute(insert(table).values({**row, "project": target}))


def _tokens_left_out(connection: Connection, source: str, target: str) -> list[str]:
    """The valid tokens that are for the source alone. A move never widens a token's rights."""
    tokens = tables.tokens
    valid = select(*tokens.c["name", "projects"]).where(tokens.c.revoked_at.is_(None))
    return [
        name
        for name, projects in connection.execute(valid.order_by(tokens.c.key))
        if projects and source in projects and target not in projects
    ]
