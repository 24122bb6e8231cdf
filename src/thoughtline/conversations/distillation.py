"""The three steps after turns are stored: reflect, triage and promote."""

from collections.abc import Sequence

from sqlalchemy import Connection, select, true

from thoughtline.conversations.reflection import Reflection
from thoughtline.conversations.triage import promote, triage
from thoughtline.jobs.vectors import follow_up
from thoughtline.records import Observation, Progress, Review, Step
from thoughtline.session import Session
from thoughtline.store.prepared import among
from thoughtline.store.reviews import load_reviews
from thoughtline.store.rows import load_thoughts
from thoughtline.store.tables import reviews as review_rows
from thoughtline.store.tables import thoughts
from thoughtline.store.visibility import View

MAX_LISTED = 1000
USUAL_CALLS = 2
"""Observing uses what is left of these on other threads' turns that are due for the LLM."""


def distil(
    session: Session,
    threads: Sequence[str] | None,
    again: bool,
    progress: Progress | None,
    is_asked_for: bool = False,
    redraws: bool = False,
) -> Observation:
    changes = [session.change(name) for name in ("reflect", "triage", "promote")]
    reflection = Reflection(session, changes[0], again=again, redraws=redraws)
    which = true() if threads is None else among(thoughts.c.thread, values=threads)
    reflection.run(which, progress, insists=is_asked_for)
    if not is_asked_for and 0 < reflection.answers == reflection.calls < USUAL_CALLS:
        for _ in reflection.catch_up(progress):
            if reflection.calls >= USUAL_CALLS:
                break
    own = changes[1:]
    if reflection.answers:  # One undo then takes back all that the LLM did.
        changes[1:] = [changes[0]] * 2
    weighed, found = triage(session, changes[1], [*reflection.keys], progress)
    promoted = promote(session, changes[2])
    follow_up(session, weighed)
    query = select(thoughts.c.key).where(among(thoughts.c.key, values=[*weighed, *promoted]))
    with session.database.read() as connection:
        keys = connection.scalars(query.order_by(thoughts.c.key).limit(MAX_LISTED)).all()
        drawn = load_thoughts(connection, keys)
        disputes = _open_reviews(session, connection, reflection.disputing)
    steps = [
        Step("reflect", len(reflection.keys), changes[0].stored_id),
        Step("triage", len(weighed), own[0].stored_id),
        Step("promote", len(promoted), own[1].stored_id),
    ]
    notice = " ".join(filter(None, [reflection.notice, found.notice if found else None])) or None
    reviews = [*disputes, *(found.reviews if found else [])]
    return Observation(steps, drawn, reviews, [], [], {}, reflection.calls, notice)


def _open_reviews(session: Session, connection: Connection, keys: Sequence[int]) -> list[Review]:
    which = among(review_rows.c.b_key, values=keys) & (review_rows.c.status == "open")
    return load_reviews(connection, View(session.project), which) if keys else []
