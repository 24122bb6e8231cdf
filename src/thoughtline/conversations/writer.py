"""Stores drawn statements, with their links to their turns and to earlier statements."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, exists, insert, or_, select

from thoughtline.consolidation.llm import LlmJudge
from thoughtline.consolidation.sentences import statement
from thoughtline.conversations.drawn import Drawn
from thoughtline.conversations.metadata import carried_from
from thoughtline.errors import InvalidInput
from thoughtline.session import Session
from thoughtline.store.erase import erased_among
from thoughtline.store.former_names import names_of
from thoughtline.store.journal import Writer
from thoughtline.store.review_edits import open_review
from thoughtline.store.rows import AnyRow, load_rows
from thoughtline.store.stages import (
    BY_LLM,
    CONFIRMED_BY,
    CORRECTED,
    DRAWN_FROM,
    MAY_UPDATE,
    REFLECTED,
    REPORTED_BY,
    UPDATES,
)
from thoughtline.store.tables import derivations, links, reviews, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.times import to_datetime
from thoughtline.thoughts.capture import Draft, draft, record_sighting, store
from thoughtline.transfer.formats.turns import ASSISTANT, USER
from thoughtline.transfer.intake import origin_of

_FIRST_PERSON = ("i", "me", "my", "mine", "myself")


def store_statement(session: Session, writer: Writer, drawn: Drawn) -> bool:
    """Store a statement, or note that it was said again. False if that is nothing new."""
    connection, thread = writer.connection, drawn.turns[0].thread
    if (made := _draft(session, drawn)) is None:
        return False
    names = names_of(connection, session.project)
    origins = [origin_of(name, made.row["content"], thread or "") for name in names]
    latest = select(thoughts).where(thoughts.c.origin.in_(origins)).order_by(thoughts.c.key.desc())
    earlier = connection.execute(latest).first()
    origins += [origin_of(name, drawn.sentence, "") for name in names]
    if erased_among(connection, [{"origin": each} for each in origins]) or (
        earlier and _has_moved_on(earlier, made.row)
    ):
        return False
    (drawn.key,) = store(session, writer, [made], sight=False)
    (row,), sources = load_rows(connection, [drawn.key]), _sources(connection, drawn.key)
    unlinked = [turn for turn in drawn.turns if turn.key not in {each.key for each in sources}]
    if row.id != made.row["id"]:
        is_elsewhere = thread not in {each.thread for each in sources}
        if is_elsewhere or (unlinked and _was_outdated(connection, row)):
            record_sighting(writer, row, made)
        elif row.stage:
            writer.update(
                thoughts, row.project, row, {"metadata": made.row["metadata"] | row.metadata}
            )
        _rescore(writer, drawn.key, made.row)
    for turn in unlinked:
        _link(writer, row, DRAWN_FROM, turn.key)
        if row.stage:  # What was captured stands by itself, and outlives its turns.
            connection.execute(insert(derivations).values(thought_key=row.key, source_key=turn.key))
    for other, relation in drawn.links.items():
        if (key := other.key if isinstance(other, Drawn) else other) and key != row.key:
            _link(writer, row, relation, key)
    for key in drawn.disputes:
        _open_review(writer, row, key, drawn.reason)
    return bool(unlinked)


def _open_review(writer: Writer, row: AnyRow, other: int, reason: str) -> None:
    """Leave it to a person. With the LLM as its judge, consolidation does not ask the LLM again."""
    both = select(thoughts).where(thoughts.c.key.in_([row.key, other])).order_by(thoughts.c.key)
    pair = writer.connection.execute(both).all()
    if len(pair) < 2:
        return
    keys = {"a_key": pair[0].key, "b_key": pair[1].key}
    if not writer.connection.scalar(select(reviews.c.key).filter_by(**keys)):
        why = f"It would retire what a user captured, pinned or corrected. {reason}".strip()
        advice = {"kind": "contradiction", "judge": LlmJudge.name, "reason": why}
        open_review(writer, None, pair[0], pair[1], advice)


def _draft(session: Session, drawn: Drawn) -> Draft | None:
    first, user = drawn.turns[0], drawn.user_turn
    reported = {REPORTED_BY: first.author or ASSISTANT} if drawn.is_report else {}
    carried = carried_from(first)
    # With no author or thread, the same words in another conversation are the same thought.
    is_personal = drawn.source != BY_LLM and statement(drawn.text).has(_FIRST_PERSON)
    fields = {
        "content": drawn.text,
        "kind": drawn.kind,
        "author": first.author if is_personal else None,
        "at": to_datetime(max(turn.at for turn in drawn.turns)),
        "source": drawn.source,
        "metadata": carried | ({CONFIRMED_BY: user.author or USER} if user else reported),
    }
    try:
        made = draft(session, fields)
    except InvalidInput:  # An LLM has written what is not text.
        return None
    made.distinct_by = carried
    origin = origin_of(session.project, made.row["content"], first.thread or "")
    made.row |= {"origin": origin, "stage": REFLECTED}
    if drawn.salience is not None:
        made.row |= {"salience": drawn.salience, "salience_reasons": [*drawn.reasons]}
    return made


def _has_moved_on(earlier: AnyRow, again: Mapping[str, Any]) -> bool:
    """True if the same conversation gave this before, and it was revised or retired since."""
    if earlier.superseded_by and earlier.superseded_at <= again["at"] > earlier.seen_at:
        return False  # It has come back.
    is_retired = any(View(earlier.project).retired(earlier).values())
    return is_retired or earlier.fingerprint != again["fingerprint"]


def _was_outdated(connection: Connection, row: AnyRow) -> bool:
    either_end = or_(links.c.other_key == row.key, links.c.thought_key == row.key)
    changed = links.c.relation.in_([UPDATES, MAY_UPDATE])
    return bool(connection.scalar(select(exists().where(either_end, changed))))


def _rescore(writer: Writer, key: int, again: Mapping[str, Any]) -> None:
    """A statement that is said again keeps the higher of its two scores."""
    (row,) = load_rows(writer.connection, [key])
    if row.stage and row.salience < again["salience"] and CORRECTED not in row.salience_reasons:
        values = {name: again[name] for name in ("salience", "salience_reasons")}
        writer.update(thoughts, row.project, row, values)


def _link(writer: Writer, row: AnyRow, relation: str, other: int) -> None:
    """Does nothing if the link exists, or if the other thought was erased meanwhile."""
    link = {"thought_key": row.key, "relation": relation, "other_key": other}
    is_new = ~exists(select(links.c.key).filter_by(**link))
    if writer.connection.scalar(select(thoughts.c.key).where(thoughts.c.key == other, is_new)):
        writer.insert(links, row.project, [link])


def _sources(connection: Connection, key: int) -> Sequence[AnyRow]:
    query = select(*thoughts.c["key", "thread"]).join(links, links.c.other_key == thoughts.c.key)
    own = links.c.thought_key == key, links.c.relation == DRAWN_FROM
    return connection.execute(query.where(*own)).all()
