"""Reads reviews. Their status is computed from their thoughts, so no write has to update it."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, case, func, not_, or_, select

from thoughtline.records import Review
from thoughtline.store.origins import FILE
from thoughtline.store.rows import AnyRow, AnySelect, id_starts_with, newest, only
from thoughtline.store.succession import predecessors
from thoughtline.store.tables import GLOBAL, reviews, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.times import to_datetime

MAX_QUOTED = 2000
LOCAL = "local"
"""The `judge` of what the rules and the local models have found."""
REVIEWER = "reviewer"
"""The `judge` of a verdict by a person or an agent."""
AGENT = "agent"
"""The `judge` of an answer to `settle`. If the review is still open, it waits for the user."""

A, B = thoughts.alias("a"), thoughts.alias("b")
PAIRS = reviews.join(A, A.c.key == reviews.c.a_key).join(B, B.c.key == reviews.c.b_key)
PENDING = and_(
    reviews.c.status == "open",
    reviews.c.fingerprints == A.c.fingerprint + B.c.fingerprint,
    *(each.c.outcome.is_distinct_from("refuted") for each in (A, B)),
    # An earlier release set the parts of one document against each other.
    or_(
        reviews.c.judge != LOCAL,
        A.c.document.is_distinct_from(B.c.document),
        ~func.coalesce(A.c.document, "").startswith(FILE),
    ),
)
"""The SQL condition, on `PAIRS`, for a review that is open provided both thoughts are live."""


def fingerprints(a: AnyRow, b: AnyRow) -> str:
    return f"{a.fingerprint}{b.fingerprint}"


def by_recency(a: AnyRow, b: AnyRow) -> tuple[AnyRow, AnyRow]:
    return (a, b) if (a.seen_at, a.key) > (b.seen_at, b.key) else (b, a)


def auto_replaced(connection: Connection, successor: int) -> list[AnyRow]:
    """The thoughts that the local judge or an LLM, not a reviewer, replaced with `successor`."""
    replaced = predecessors(connection, successor)
    family = [successor, *(row.key for row in replaced)]
    ends = reviews.c["a_key", "b_key"]
    query = select(*ends).where(
        reviews.c.status == "replaced",
        reviews.c.judge != REVIEWER,
        *(end.in_(family) for end in ends),
    )
    judged = {key for pair in connection.execute(query) for key in pair}
    return [row for row in replaced if row.key in judged]


def status(view: View) -> ColumnElement[Any]:
    live = not_(or_(*view.retired(A.c).values(), *view.retired(B.c).values()))
    both_stand = and_(A.c.superseded_by.is_(None), B.c.superseded_by.is_(None))
    return case(
        (and_(PENDING, live, both_stand), "open"),
        (reviews.c.status == "open", "obsolete"),
        (and_(reviews.c.status != "kept", both_stand), "undone"),
        else_=reviews.c.status,
    )


def select_reviews(view: View) -> AnySelect:
    """Select the reviews of the project and the global scope, as rows for `to_review`."""
    sides = [
        column.label(f"{side.name}_{name}")
        for side in (A, B)
        for name, column in [
            ("id", side.c.id),
            ("seen_at", side.c.seen_at),
            ("text", func.substr(side.c.content, 1, MAX_QUOTED)),
        ]
    ]
    successor = case((B.c.superseded_by == A.c.key, A.c.key), else_=A.c.superseded_by)
    survivor = select(thoughts.c.id).where(thoughts.c.key == successor).scalar_subquery()
    computed = status(view).label("present_status"), survivor.label("survivor")
    query = select(reviews, *computed, *sides).select_from(PAIRS)
    # `project + ""` stops the planner from scanning the project's index.
    return query.where((reviews.c.project + "").in_([view.project, GLOBAL]))


def page_of(view: View, wanted: str, kind: str | None, limit: int | None, offset: int) -> AnySelect:
    """Select the keys of the newest reviews with the `wanted` status, which may be `all`."""
    keys: AnySelect = select(reviews.c.key)
    if wanted != "all":
        keys = keys.select_from(PAIRS).where(status(view) == wanted)
    if kind is not None:
        keys = keys.where(reviews.c.kind == kind)
    stored = {"open": "open", "obsolete": "open", "all": None, "undone": None}.get(wanted, wanted)
    equal = {reviews.c.status: stored} if stored else {}
    return newest(keys, view.project, equal, [*reviews.c["opened_at", "key"]], limit, offset)


def count_by_kind_and_status(connection: Connection, view: View) -> dict[str, dict[str, int]]:
    each = select(reviews.c.kind, status(view).label("status")).select_from(PAIRS)
    own = each.where(reviews.c.project.in_(view.scopes)).subquery()
    counts: dict[str, dict[str, int]] = {}
    query = select(own, func.count()).group_by(*own.c).order_by(*own.c)
    for kind, state, count in connection.execute(query):
        counts.setdefault(kind, {})[state] = count
    return counts


def load_reviews(connection: Connection, view: View, which: ColumnElement[bool]) -> list[Review]:
    """Load the reviews that match `which`, newest first."""
    query = select_reviews(view).order_by(reviews.c.opened_at.desc(), reviews.c.key.desc())
    return [*map(to_review, connection.execute(query.where(which)))]


def find_review(connection: Connection, project: str, prefix: str) -> AnyRow:
    query = select_reviews(View(project)).where(id_starts_with(reviews.c.id, prefix, "review"))
    return only(connection.execute(query.limit(2)), prefix, "review", project)


def to_review(row: AnyRow) -> Review:
    return Review(
        id=row.id,
        project=row.project or None,
        kind=row.kind,
        status=row.present_status,
        a=row.a_id,
        b=row.b_id,
        newer="a" if row.a_seen_at > row.b_seen_at else "b",
        a_text=row.a_text,
        b_text=row.b_text,
        similarity=row.similarity,
        judge=row.judge,
        verdict=row.verdict,
        reason=row.reason,
        survivor=row.survivor if row.present_status in ("merged", "replaced") else None,
        opened_at=to_datetime(row.opened_at),
        change_id=None if row.status == "open" else row.change_id,
    )
