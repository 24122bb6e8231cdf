"""Counts what a project holds."""

from sqlalchemy import func, not_, or_, select

from thoughtline.jobs.backfill import unembedded
from thoughtline.records import Stats
from thoughtline.session import Session
from thoughtline.store.tables import GLOBAL, thoughts
from thoughtline.store.visibility import View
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
    )
