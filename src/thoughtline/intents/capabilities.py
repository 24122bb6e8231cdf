"""Registers and removes the capabilities that a project's hosts offer."""

from sqlalchemy import select

from thoughtline.errors import InvalidInput, NotFound, shown
from thoughtline.intents.graph import graph_of
from thoughtline.intents.phrases import check_capabilities
from thoughtline.records import Capabilities
from thoughtline.session import Session
from thoughtline.store.tables import capabilities
from thoughtline.text.values import check_flag


def listed(session: Session, change_id: str | None = None) -> Capabilities:
    graph = graph_of(session)
    return Capabilities(sorted(graph.registered), sorted(graph.removed), change_id)


def register(session: Session, ids: object, only: object, reason: str | None) -> Capabilities:
    offered = {"registered": True, "removed": False}
    wanted = dict.fromkeys(check_capabilities(session, ids, "capabilities"), offered)
    if not wanted:
        raise InvalidInput("capabilities is empty. Give some, or unregister those that are gone.")
    return _write(session, "register_capabilities", reason, wanted, check_flag(only, "only"))


def unregister(session: Session, ids: object, reason: str | None) -> Capabilities:
    names, graph = check_capabilities(session, ids, "capabilities"), graph_of(session)
    known = graph.registered | graph.removed | {link.last.capability for link in graph.links()}
    if unknown := [name for name in names if name not in known]:
        raise NotFound(f"There is no capability {shown(unknown[0])}. Check its spelling.")
    wanted = {name: {"removed": True} for name in names}
    return _write(session, "unregister_capabilities", reason, wanted, removes_others=False)


def _write(
    session: Session,
    action: str,
    reason: str | None,
    wanted: dict[str, dict[str, bool]],
    removes_others: bool,
) -> Capabilities:
    project, new = session.project, dict(wanted)
    with session.write(action, reason) as writer:
        rows = select(capabilities).filter_by(project=project).order_by(capabilities.c.key)
        for row in writer.connection.execute(rows).all():
            values = new.pop(row.id, {"removed": row.removed or removes_others})
            writer.update(capabilities, project, row, values)
        blank = {"project": project, "registered": False}
        writer.insert(capabilities, project, [blank | {"id": id} | new[id] for id in new])
    return listed(session, writer.change.stored_id)
