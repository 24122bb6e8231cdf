"""Stores the outcomes of runs and corrections as intent events, and prunes or resets them."""

import uuid
from typing import Any, get_args

from sqlalchemy import Connection, bindparam, delete, func, select

from thoughtline.errors import Conflict, InvalidInput, NotFound, shown
from thoughtline.intents.graph import graph_in, graph_of
from thoughtline.intents.phrases import MAX_PHRASE, check_capability, check_phrase
from thoughtline.intents.rdf_export import sync_file
from thoughtline.intents.resolver import matching, unavailable
from thoughtline.intents.similarity import prepare
from thoughtline.records import EndState, EventKind, Learned, Pruned, When
from thoughtline.session import Session
from thoughtline.store.journal import writing
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.tables import capabilities, intent_events, phrase_vectors
from thoughtline.text.times import DAY, now, parse_time
from thoughtline.text.values import check_choice, check_confidence, check_flag, check_name

MIN_CONFIDENCE = 0.7
MAX_RUN_ID = 200

_OF_RUN = Prepared(
    select(intent_events.c.kind).filter_by(run_id=bindparam("run"), project=bindparam("project"))
)


def record(
    session: Session,
    text: str,
    capability: str,
    *,
    state: object,
    run_id: object,
    followed: object,
    instead_of: object,
    confidence: object,
    at: When | None,
) -> Learned:
    session.grant.require("write")
    spelled = "_".join(state.replace("-", " ").split()) if isinstance(state, str) else state
    state = check_choice(spelled, "state", get_args(EndState))
    common, confidence = _event_fields(session, text, run_id, at), check_confidence(confidence)
    if state != "filled":
        return Learned(None, None, f"Only a filled run teaches, and this one is {state}.")
    capability = check_capability(session, capability)
    events: dict[EventKind, str] = {}
    if instead_of is not None:
        events["correction"] = check_capability(session, instead_of, "instead_of")
        if followed or events["correction"] == capability:
            raise InvalidInput(
                "instead_of is the capability that the user turned down for another one."
                " Leave it out of a run that did as was proposed."
            )
    events["followed" if check_flag(followed, "followed") else "success"] = capability
    if confidence is not None and confidence < MIN_CONFIDENCE:
        return Learned(
            None, None, f"A run with a confidence under {MIN_CONFIDENCE} teaches nothing."
        )
    return _learn(session, "record_intent", None, common, events)


def correct(session: Session, text: str, wrong: str, run_id: object, reason: str | None) -> Learned:
    common, wrong = (
        _event_fields(session, text, run_id, None),
        check_capability(session, wrong, "wrong"),
    )
    graph, notice = graph_of(session), None
    # Report a mismatch: a typo in either argument would leave the wrong shortcut active.
    if wrong not in graph.links_of(common["normalized"]):
        if not (others := [each for each in graph.intents(now()) if each.capability == wrong]):
            raise NotFound(f"No phrase leads to {shown(wrong)}. Give the one that was proposed.")
        notice = (
            f"Only similar phrases lead to {wrong}, such as {shown(others[0].phrase)}."
            " They stay as they are."
        )
    return _learn(session, "correct_intent", reason, common, {"correction": wrong}, notice)


def check_moment(value: When, name: str) -> int:
    """Refuse a future time, whose event would never decay. One day is allowed for clock skew."""
    if (moment := parse_time(value, name)) > now() + DAY:
        raise InvalidInput(f"{name} cannot be {shown(str(value))}: that is in the future.")
    return moment


def check_run_id(session: Session, run_id: object) -> str | None:
    if run_id is None:
        return None
    spelled = str(run_id) if isinstance(run_id, int | uuid.UUID) else run_id
    name = check_name(spelled, "run_id", MAX_RUN_ID)
    if session.mask(name, by_name=False) != name:
        raise InvalidInput("run_id looks like a secret. Give an id that may be stored.")
    return name


def _event_fields(session: Session, text: str, run_id: object, at: When | None) -> dict[str, Any]:
    phrase, normalized = check_phrase(session, text)
    # Sort after the phrase's last event, even if a teammate's clock put that in the future.
    present = max(
        [now(), *(e.last.at + 1 for e in graph_of(session).links_of(normalized).values())]
    )
    return {
        "project": session.project,
        "phrase": phrase,
        "normalized": normalized,
        "actor": session.actor,
        "at": present if at is None else check_moment(at, "at"),
        "run_id": check_run_id(session, run_id),
        "pruned": False,
    }


def _learn(
    session: Session,
    action: str,
    reason: str | None,
    common: dict[str, Any],
    events: dict[EventKind, str],
    notice: str | None = None,
) -> Learned:
    """Store an event for each kind in `events`. The result describes the last one's link."""
    if len(common["phrase"]) > MAX_PHRASE:
        return Learned(None, None, f"A text of over {MAX_PHRASE} characters teaches nothing.")
    normalized, capability = common["normalized"], [*events.values()][-1]
    with writing(session.database, session.change(action, reason), confined=True) as writer:
        recorded = _recorded_kinds(writer.connection, session.project, common["run_id"])
        rows = [
            common | {"id": str(uuid.uuid4()), "kind": kind, "capability": each}
            for kind, each in events.items()
            if kind not in recorded
        ]
        writer.insert(intent_events, session.project, rows)
    if not rows:
        return Learned(None, None, f"The run {shown(common['run_id'])} is counted already.")
    prepare(session, [normalized])
    graph = graph_of(session)
    intents = (i for i in graph.intents_of(normalized, now()) if i.capability == capability)
    notices = notice, unavailable(graph, capability), sync_file(session)
    return Learned(next(intents, None), writer.change.id, " ".join(filter(None, notices)) or None)


def _recorded_kinds(connection: Connection, project: str, run_id: str | None) -> set[str]:
    """Return the event kinds that a run may not add again (one outcome, one correction)."""
    kinds = {row.kind for row in _OF_RUN.rows(connection, run=run_id, project=project)}
    return kinds | {"success", "followed"} if kinds - {"correction"} else kinds


def prune(
    session: Session,
    text: str | None,
    capability: str | None,
    status: str | None,
    dry_run: bool,
    reason: str | None,
) -> Pruned:
    """Remove links. Their events are only marked, so that an import cannot bring them back."""
    if (text, capability, status) == (None, None, None):
        status = "faded"
    if check_flag(dry_run, "dry_run"):
        return Pruned(matching(session, graph_of(session), text, capability, status), None)
    with session.write("prune_intents", reason) as writer:
        graph = graph_in(session, writer.connection)
        removed = matching(session, graph, text, capability, status)
        ids = [e.id for i in removed for e in graph.links_of(i.normalized)[i.capability].events]
        rows = select(intent_events).where(among(intent_events.c.id, values=ids)).order_by("key")
        for row in writer.connection.execute(rows.filter_by(project=session.project)).all():
            writer.update(intent_events, session.project, row, {"pruned": True})
    return Pruned(removed, writer.change.id if removed else None, sync_file(session))


def reset(session: Session, reason: str | None) -> Pruned:
    with session.write("reset_intents", reason) as writer:
        connection, project = writer.connection, session.project
        removed = graph_in(session, connection).intents(now())
        rows = select(intent_events).filter_by(project=project).order_by("key")
        writer.delete(intent_events, project, connection.execute(rows).all())
        connection.execute(delete(phrase_vectors).filter_by(project=project))
    return Pruned(removed, writer.change.stored_id, sync_file(session))


def after_undo(connection: Connection, project: str) -> None:
    """Refuse an undo that restored events or capabilities that have been stored again since."""
    events = intent_events.c
    has_run = events.project == project, events.run_id.is_not(None)
    for groups in (
        select(events.id).filter_by(project=project).group_by(events.id),
        select(events.run_id).where(*has_run).group_by(events.run_id, events.kind == "correction"),
        select(capabilities.c.id).filter_by(project=project).group_by(capabilities.c.id),
    ):
        if connection.execute(groups.having(func.count() > 1).limit(1)).first():
            raise Conflict(
                "Some of that has been recorded, registered or imported again since."
                " Undo that change first."
            )
