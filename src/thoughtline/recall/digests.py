"""Reads the weekly summaries. A quote is shown only while its thought is live and unchanged."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import Connection, select

from thoughtline.recall.conflicts import conflicts
from thoughtline.records import SHORT_ID, Hit, WeeklySummary, When, Why
from thoughtline.session import Session
from thoughtline.store.prepared import among
from thoughtline.store.rows import AnyRow, check_page, load_thoughts
from thoughtline.store.tables import digests, passages, thoughts
from thoughtline.store.visibility import View
from thoughtline.taxonomy.catalogue import category_in
from thoughtline.text.times import parse_time, week_of

RECENT_WEEKS = 4

_WHY = Why(1.0, 1.0, 1.0, 1.0, {"weekly summary": 1.0}, (), None, ())
_NEWEST_FIRST = select(digests).order_by(
    digests.c.week.desc(), *digests.c["category_id", "project"]
)


@dataclass(frozen=True, slots=True)
class Digest:
    summary: WeeklySummary
    quotes: list[Hit]
    """The passages that the summary quotes, best first."""


def summaries(
    session: Session, category: str | None, since: When | None, until: When | None, limit: int
) -> list[WeeklySummary]:
    check_page(limit, 0)
    view = View(session.project)
    wanted: list[Any] = [digests.c.project.in_(view.scopes)]
    if category is not None:
        wanted.append(digests.c.category_id == category_in(session, category))
    if since is not None:
        wanted.append(digests.c.week >= week_of(parse_time(since, "since")))
    if until is not None:
        wanted.append(digests.c.week <= week_of(parse_time(until, "until")))
    with session.database.read() as connection:
        rows = connection.execute(_NEWEST_FIRST.where(*wanted).limit(limit)).all()
        return [each.summary for each in _load(connection, view, rows)]


def latest(session: Session, view: View) -> list[Digest]:
    """The project's most recent digest in each category, if it is recent enough, largest first."""
    if view.only:  # A digest counts and quotes all of the project's thoughts.
        return []
    present = week_of(view.moment)
    recent = digests.c.week.between(present - 7 * (RECENT_WEEKS - 1), present)
    with session.database.read() as connection:
        rows: dict[str, AnyRow] = {}
        for row in connection.execute(
            _NEWEST_FIRST.where(digests.c.project == view.project, recent)
        ):
            if view.category in (None, row.category_id):
                rows.setdefault(row.category_id, row)
        found = _load(connection, view, [*rows.values()])
    return sorted((each for each in found if each.quotes), key=lambda each: -each.summary.count)


def cited(quote: Hit) -> str:
    """A quote on one line, with its author and short id."""
    thought, text = quote.thought, " ".join(quote.passage.replace("\n", " / ").split())
    speaker = f"{thought.author}: " if thought.author else ""
    cut = "…" * (not thought.content.rstrip().endswith(quote.passage))
    return f"{speaker}{text}{cut} [{thought.id[:SHORT_ID]}]"


def _load(connection: Connection, view: View, rows: Sequence[AnyRow]) -> list[Digest]:
    if not rows:
        return []
    quoted = among(passages.c.key, values=[key for row in rows for key, _, _ in row.quotes])
    holds = view.shown(), thoughts.c.outcome.is_distinct_from("refuted")
    query = select(passages.c.key, thoughts.c.key).join(thoughts).where(quoted, *holds)
    owners = dict(connection.execute(query).all())
    live = dict(zip(owners, load_thoughts(connection, [*owners.values()]), strict=True))
    opposed = conflicts(connection, view, [*owners.values()])
    found = []
    for row in rows:
        quotes = []
        for key, start, stop in row.quotes:
            if thought := live.get(key):
                text = thought.content[start:stop].strip()
                quotes.append(Hit(thought, 1.0, _WHY, text, opposed.get(owners[key], ())))
        summary = WeeklySummary(
            project=row.project or None,
            week=date.fromordinal(row.week),
            category_id=row.category_id,
            **row.counts,
            text="\n".join(f"- {cited(quote)}" for quote in quotes),
            thought_ids=tuple(quote.thought.id for quote in quotes),
        )
        found.append(Digest(summary, quotes))
    return found
