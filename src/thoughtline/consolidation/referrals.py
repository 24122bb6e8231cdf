"""Takes open reviews to the LLM, each under a claim, so that two workers do not pay for one."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import func, or_, select, update

from thoughtline.consolidation.findings import Finding, to_finding, to_pair
from thoughtline.consolidation.llm import LlmJudge
from thoughtline.errors import ModelError
from thoughtline.models.chat import BadAnswer, Overloaded
from thoughtline.session import Session
from thoughtline.store import reviews as stored
from thoughtline.store.reading import AnyRow, load_rows
from thoughtline.store.tables import reviews
from thoughtline.store.visibility import View
from thoughtline.text.times import DAY, now

MAX_FAILURES = 3
"""After this many in a row, the endpoint is taken to be down."""
CLAIM_MARGIN_SECONDS = 5


@dataclass(slots=True)
class Allowance:
    """What a run may still ask of the LLM, in all of its projects."""

    calls: int
    failures: int = 0
    problem: str | None = None


def refer(session: Session, scope: str, allowance: Allowance) -> Iterator[Finding | None]:
    """One item for each call: the answer, or None where the review has to stay as it is."""
    assert session.chat
    judge, started = LlmJudge(session.chat, session.mask), now()
    while allowance.calls > 0 and (claimed := _claim(session, scope, started)):
        review, a, b = claimed
        allowance.calls -= 1
        try:
            opinion = judge.judge(to_pair(a, b, kind=review.kind))
        except ModelError as error:
            allowance.problem = str(error)
            allowance.failures += not isinstance(error, BadAnswer)
            if isinstance(error, Overloaded) or allowance.failures >= MAX_FAILURES:
                allowance.calls = 0
            yield None
        else:
            allowance.failures = 0
            yield to_finding(session, a, b, review.similarity, opinion)
        with session.database.write(scope) as connection:
            connection.execute(
                update(reviews).filter_by(key=review.key).values(claimed_until=now())
            )


def _claim(session: Session, scope: str, started: int) -> tuple[AnyRow, AnyRow, AnyRow] | None:
    """The review that was tried longest ago, and not since the run started."""
    free = reviews.c.claimed_until
    query = (
        select(reviews)
        .select_from(stored.PAIRS)
        .where(
            reviews.c.project == scope,
            reviews.c.status == "open",
            reviews.c.judge != LlmJudge.name,
            stored.status(View(scope)) == "open",
            or_(free < started, free > now() + DAY),  # The latter is a clock that was set back.
            *(side.c.kind != "turn" for side in (stored.A, stored.B)),
            *(func.length(side.c.content) <= stored.MAX_QUOTED for side in (stored.A, stored.B)),
        )
        .order_by(free, reviews.c.key)
    )
    with session.database.write(scope) as connection:
        if (review := connection.execute(query.limit(1)).first()) is None:
            return None
        until = now() + int((session.settings.llm_timeout + CLAIM_MARGIN_SECONDS) * 1_000_000)
        connection.execute(update(reviews).filter_by(key=review.key).values(claimed_until=until))
        a, b = load_rows(connection, [review.a_key, review.b_key])
    return review, a, b
