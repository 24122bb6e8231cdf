"""The job `survey`: makes well-used topics canonical, and writes summaries and health reports."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

from sqlalchemy import Connection, delete, func, insert, select

from thoughtline.classification.local import LocalClassifier
from thoughtline.classification.outline import heading_of
from thoughtline.classification.run import INPUTS
from thoughtline.jobs.follower import all_scopes, follow
from thoughtline.recall.coverage import Candidate, greedy_cover
from thoughtline.records import Band, Progress, band_of
from thoughtline.records.thoughts import BANDS
from thoughtline.session import Session
from thoughtline.store import feed
from thoughtline.store.filings import CATEGORY
from thoughtline.store.former_names import is_name_of
from thoughtline.store.history import edits_of
from thoughtline.store.prepared import among
from thoughtline.store.rows import AnyRow
from thoughtline.store.stages import FOR_THE_BRIEF
from thoughtline.store.tables import (
    GLOBAL,
    concepts,
    digests,
    edits,
    filings,
    passages,
    thoughts,
    topics,
)
from thoughtline.store.visibility import View
from thoughtline.taxonomy.editor import editing
from thoughtline.taxonomy.governance import make_canonical
from thoughtline.taxonomy.registry import CANONICAL, registry_of
from thoughtline.taxonomy.reports import save_snapshot
from thoughtline.text.passages import sentences
from thoughtline.text.terms import terms
from thoughtline.text.times import DAY, day_start, now, week_of
from thoughtline.text.tokens import count_tokens

MIN_THOUGHTS, MIN_DAYS = 5, 3
MAX_PROMOTED = 200
ACTOR = "maintenance"
RULE = f"Callers gave it to {MIN_THOUGHTS} or more live thoughts, on {MIN_DAYS} or more days."


def promote_established(session: Session, scope: str) -> int:
    """Promote the topics that qualify, as one change, and return their number."""
    with session.database.read() as connection:
        if not _established(session, connection, scope):
            return 0
    own = replace(session, project=scope or session.project, actor=ACTOR)
    with editing(own, "promote_topic", "global" if scope == GLOBAL else None, RULE) as editor:
        paths = _established(session, editor.writer.connection, scope)
        for path in paths:
            make_canonical(editor, path)
        editor.migrate()
    return len(paths)


def _established(session: Session, connection: Connection, scope: str) -> list[str]:
    days = func.count((thoughts.c.at // DAY).distinct())
    query = (
        select(topics.c.path)
        .join_from(thoughts, topics)
        .where(thoughts.c.project == scope, View(scope).shown())
        .group_by(topics.c.path)
        .having(func.count() >= MIN_THOUGHTS, days >= MIN_DAYS)
    )
    registry = registry_of(session, connection, scope)
    paths = [
        path
        for path in sorted(connection.scalars(query))
        if not registry.is_canonical(path)
        and registry.canonical(path) == path
        and (path not in registry.live or registry.live[path].project == scope)
    ]
    undone = _undone(connection, scope) if paths else set()
    return [path for path in paths if registry.id_of(path) not in undone][:MAX_PROMOTED]


def _undone(connection: Connection, scope: str) -> set[str]:
    """The ids of concepts that have ever been canonical, so an undone promotion is not repeated."""
    own = *edits_of(concepts), is_name_of(edits.c.project, scope)
    states = connection.execute(select(edits.c.row_key, edits.c.after).where(*own)).all()
    were = {key for key, after in states if after and after.get("status") == CANONICAL}
    return {after["id"] for key, after in states if key in were and after and "id" in after}


RECENT_WEEKS = 12
CONSIDERED = 100
BUDGET = 160
QUOTE_TOKENS = 60
MIN_TERMS = 2


def write_digests(session: Session, scope: str) -> None:
    present = week_of(now())
    for week in range(present, present - 7 * RECENT_WEEKS, -7):
        own = digests.c.project == scope, digests.c.week == week
        with session.database.read() as connection:
            new = [
                {"category_id": name, "counts": _counts(rows), "quotes": _quotes(connection, rows)}
                for name, rows in sorted(_by_category(connection, scope, week).items())
            ]
            old = connection.execute(
                select(*digests.c["category_id", "counts", "quotes"]).where(*own)
            )
            if new == [row._asdict() for row in sorted(old, key=lambda row: row.category_id)]:
                continue
        with session.database.write(scope or None) as connection:
            if feed.is_erased(connection, scope):
                return
            connection.execute(delete(digests).where(*own))
            for row in new:
                connection.execute(insert(digests).values(row | {"project": scope, "week": week}))


def _by_category(connection: Connection, scope: str, week: int) -> dict[str, list[AnyRow]]:
    """A week's thoughts by category, as of the week's end, so that later changes have no effect."""
    view = View(scope, as_of=min(day_start(week + 7) - 1, now()))
    columns = thoughts.c["key", "kind", "confidence", "outcome", "salience", "pinned", "at"]
    sure = func.coalesce(thoughts.c.category_confidence, filings.c.category_confidence)
    query = select(*columns, CATEGORY.label("category"), sure.label("category_confidence"))
    query = query.outerjoin(filings)
    wanted = thoughts.c.project == scope, thoughts.c.at >= day_start(week), view.shown()
    groups = defaultdict(list)
    for row in connection.execute(query.where(*wanted, FOR_THE_BRIEF, CATEGORY.is_not(None))):
        groups[row.category].append(row)
    return groups


def _is_trusted(row: AnyRow) -> bool:
    return bool(row.outcome == "confirmed" if row.outcome else band_of(row.confidence) != "low")


def _counts(rows: Sequence[AnyRow]) -> dict[str, Any]:
    bands = Counter(band_of(row.confidence) for row in rows)
    of_category = Counter(band_of(row.category_confidence) for row in rows)
    return {
        "count": len(rows),
        "trusted": sum(map(_is_trusted, rows)),
        "confidence": {name: bands[name] for name in get_args(Band)},
        "category_confidence": {name: of_category[name] for name in BANDS},
    }


def _weight(row: AnyRow) -> float:
    rank = row.salience + 0.5 * row.pinned + 0.3 * (row.outcome == "confirmed")
    return float(rank * (0.5 + (row.confidence or 0.5)) * (0.5 if row.kind == "turn" else 1))


def _quotes(connection: Connection, rows: Sequence[AnyRow]) -> list[list[int]]:
    best = sorted(filter(_is_trusted, rows), key=lambda row: (-_weight(row), -row.at, row.key))
    weights = {row.key: _weight(row) for row in best[:CONSIDERED]}
    text = func.substr(thoughts.c.content, 1, passages.c.stop).label("text")
    query = select(*passages.c["key", "thought_key"], text, thoughts.c.origin).join(thoughts)
    own = among(passages.c.thought_key, values=[*weights]), passages.c.start == 0
    quotes, candidates = [], []
    for row in connection.execute(query.where(*own).order_by(passages.c.key)):
        if span := _quotable(row):
            quote = row.text[slice(*span)]
            quotes.append([row.key, *span])
            size = count_tokens(quote) + 8
            candidates.append(Candidate(frozenset(terms(quote)), size, weights[row.thought_key]))
    return [quotes[index] for index in greedy_cover(candidates, BUDGET)]


def _quotable(row: AnyRow) -> tuple[int, int] | None:
    """The span to quote: the innermost heading and the opening sentences.

    None if there are no such sentences, or they only introduce a list or a code block.
    """
    heading = heading_of(row) or ""
    start = len(heading) - len(heading.rpartition(" > ")[2])
    text = row.text[start:].partition("```")[0]
    ends = (
        stop
        for _, stop in sentences(text, QUOTE_TOKENS)
        if len(terms(row.text[len(heading) : start + stop])) >= MIN_TERMS
        and count_tokens(text[:stop]) <= QUOTE_TOKENS
        and not text[:stop].rstrip("* \n").endswith(":")
    )
    return (start, start + stop) if (stop := max(ends, default=0)) else None


def survey_store(session: Session, progress: Progress | None) -> int:
    """Survey every project, and count the topics that were promoted."""
    with session.database.read() as connection:
        scopes = all_scopes(connection)
    promoted = 0
    for number, scope in enumerate(scopes, 1):
        promoted += _survey(session, scope, progress)
        if progress:
            progress("Summarizing", number, len(scopes))
    return promoted


def survey_changed(session: Session, progress: Progress) -> None:
    """Run the job `survey` on each scope that has changed since it was last surveyed."""

    def survey(scope: str, _: int | None) -> bool:
        _survey(session, scope, progress)
        progress("Summarizing", 1, 1)
        return True

    follow(session, "survey", [*INPUTS, feed.CLASSIFICATION], survey)


def _survey(session: Session, scope: str, progress: Progress | None) -> int:
    """Promote established topics, and write the weekly summaries and the day's health report."""
    promoted = promote_established(session, scope)
    LocalClassifier(session, scope, progress).run()  # Classify first, so the reports are current.
    write_digests(session, scope)
    save_snapshot(session, scope)
    return promoted
