"""Answers a query that is a thought's id, or the start of one."""

from thoughtline.recall.words import could_be_id, with_id
from thoughtline.records import Hit, Why
from thoughtline.session import Session
from thoughtline.store.rows import THOUGHTS, to_thoughts
from thoughtline.store.tables import thoughts
from thoughtline.store.visibility import View
from thoughtline.text.passages import opening


def named_first(session: Session, view: View, query: str, hits: list[Hit]) -> list[Hit]:
    """Put the thoughts that `query` names ahead, unless it is a word of a hit, such as "8080"."""
    if not could_be_id(query) or any(query.strip().lower() in hit.why.terms for hit in hits):
        return hits
    with session.database.read() as connection:
        named = thoughts.c.key.in_(with_id(connection, view.project, query))
        rows = connection.execute(THOUGHTS.where(named, view.where())).all()
        found = to_thoughts(connection, rows)
    score, first = max([1.0, *(hit.score for hit in hits)]), []
    for thought, row in zip(found, rows, strict=True):
        hidden = view.reasons_hidden(row) if view.include_hidden else ()
        why = Why(
            score, 1.0, 1.0, 1.0, signals={"id": 1.0}, terms=(), similarity=None, hidden=hidden
        )
        first.append(Hit(thought, score, why, opening(thought.content), ()))
    return first + [hit for hit in hits if hit.thought not in found]
