"""Counts a project's thoughts: totals, facets, and the figures of the site's overview."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import get_args

import numpy as np
from sqlalchemy import func, not_, or_, select

from thoughtline.jobs.vectors import unembedded
from thoughtline.models import agent_usage
from thoughtline.recall.browse import in_band, with_validity
from thoughtline.records import Band, Facets, Growth, Interval, Overview, Stats
from thoughtline.session import Session
from thoughtline.store.reviews import page_of
from thoughtline.store.rows import distinct
from thoughtline.store.tables import GLOBAL, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.times import day_start, local_day
from thoughtline.text.values import GLOBAL_LABEL


def stats(session: Session) -> Stats:
    hidden = View(session.project).hidden(thoughts.c)
    own = thoughts.c.project == session.project
    count = func.count()
    conditions = [not_(or_(*hidden.values())), thoughts.c.pinned, *hidden.values()]
    model = session.model
    with session.database.read() as connection:
        run = connection.execute
        total, live, pinned, *reasons = run(
            select(count, *map(count.filter, conditions)).where(own)
        ).one()
        kinds = run(select(thoughts.c.kind, count).where(own).group_by(thoughts.c.kind)).all()
        by_project = select(thoughts.c.project, count).group_by(thoughts.c.project)
        if session.grant.projects is not None:
            by_project = by_project.where(thoughts.c.project.in_([*session.grant.projects, GLOBAL]))
        totals = dict(run(by_project).all())
        missing = dict(run(by_project.where(unembedded(model))).all()) if model else {}
    return Stats(
        project=session.project,
        total=total,
        live=live,
        hidden={reason: n for reason, n in zip(hidden, reasons, strict=True) if n},
        pinned=pinned,
        kinds=dict(kinds),
        global_total=totals.pop(GLOBAL, 0),
        projects=totals,
        embedding_model=model,
        missing_embeddings=missing.get(session.project, 0) + missing.get(GLOBAL, 0),
        missing_embeddings_by_project={name or GLOBAL_LABEL: n for name, n in missing.items()},
        llm_agent=agent_usage.report(session.settings) if session.grant.projects is None else None,
    )


def facets(session: Session, view: View) -> Facets:
    with session.database.read() as connection:
        found = session.index.facets(connection, view)
    counts = map(_commonest_first, (found.kinds, found.categories, found.topics))
    return Facets(found.total, next(counts), next(counts), next(counts), found.counted_by)


def _commonest_first(counts: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])))


MAX_BARS = 36
MIN_DAYS = 14
MAX_REVIEWS = 100
MAX_SUGGESTED = 5
MAX_PROJECTS = 2000


def overview(session: Session) -> Overview:
    view = View(session.project)
    open_reviews = page_of(view, "open", None, MAX_REVIEWS, 0).subquery()
    with session.metadata() as (connection, metadata):
        rows, present, live = metadata.rows, metadata.present, metadata.shown(view)
        hidden = {why: _count(mask) for why, mask in metadata.hidden_by(view).items()}
        interval, growth = _growth(rows.at[present], local_day(view.moment))
        return Overview(
            total=_count(present),
            live=_count(live),
            hidden={why: count for why, count in hidden.items() if count},
            interval=interval,
            growth=growth,
            categories=dict(metadata.names.commonest(rows.category[live])),
            confidence={band: _count(live & in_band(rows, band)) for band in get_args(Band)},
            with_topic=_count(live & (rows.topic >= 0)),
            refuted=_count(live & (rows.outcome < 0)),
            ending=_count(live & with_validity(rows, view, "soon")),
            open_reviews=connection.scalar(select(func.count()).select_from(open_reviews)) or 0,
        )


def projects(session: Session) -> list[str]:
    if session.grant.projects is not None:
        return sorted(session.grant.projects)
    with session.database.read() as connection:
        used = distinct(connection, thoughts.c.project, MAX_PROJECTS)
    return sorted({session.project, *used} - {GLOBAL})


def home_project(session: Session) -> str:
    """The project to show first: the session's, or if that is empty, the last to get a thought."""
    projects = select(thoughts.c.project).limit(1)
    others = projects.where(thoughts.c.project != GLOBAL).order_by(thoughts.c.key.desc())
    if session.grant.projects is not None:
        others = others.where(thoughts.c.project.in_(session.grant.projects))
    with session.database.read() as connection:
        own = connection.scalar(projects.filter_by(project=session.project))
        return own or connection.scalar(others) or session.project


def empty_project_notice(session: Session) -> str | None:
    """If the project has no thoughts of its own, a notice that names those that have some."""
    with session.database.read() as connection:
        own = select(thoughts.c.key).where(thoughts.c.project == session.project)
        if connection.scalar(own.limit(1)):
            return None
    if not (others := [name for name in projects(session) if name != session.project]):
        return None
    names = ", ".join(others[:MAX_SUGGESTED]) + " and more" * (len(others) > MAX_SUGGESTED)
    return f"Project {session.project} has no thoughts of its own. These have some: {names}."


def _count(mask: np.ndarray) -> int:
    return int(np.count_nonzero(mask))


def _growth(said: np.ndarray, today: date) -> tuple[Interval, list[Growth]]:
    """A bar chart of thoughts over time, by the shortest interval that covers them all."""
    first = today - timedelta(MIN_DAYS - 1)
    first = min(first, local_day(int(said.min()))) if len(said) else first
    for interval in get_args(Interval):
        starts = [_start(today, interval)]
        while starts[0] > first and len(starts) < MAX_BARS:
            starts.insert(0, _start(starts[0] - timedelta(1), interval))
        if starts[0] <= first:
            break
    before = [_count(said < day_start(start.toordinal())) for start in starts]
    totals = [*before[1:], len(said)]
    bars = zip(starts, before, totals, strict=True)
    return interval, [Growth(start, total - earlier, total) for start, earlier, total in bars]


def _start(day: date, interval: Interval) -> date:
    return {
        "day": day,
        "week": day - timedelta(day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }[interval]
