"""The job `reread`: reads again the turns that an earlier edition of the local reader has read.

Each project gets one change, so one undo takes all of it back. What a user has captured, pinned,
corrected, dropped or undone stays as it is, and its words are not drawn again.

The job also gives the LLM the turns that are still due for it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlalchemy import ColumnElement, func, select, update

from thoughtline.conversations.earlier import SET_ASIDE, earlier_statements
from thoughtline.conversations.reader import EDITION
from thoughtline.conversations.reflection import WORTH_ASKING, Calls, Reflection
from thoughtline.conversations.triage import promote, triage
from thoughtline.derived import Derived, Task
from thoughtline.jobs.follower import follow, take_turns
from thoughtline.jobs.vectors import follow_up
from thoughtline.records import Progress
from thoughtline.session import Session
from thoughtline.store import feed, stages
from thoughtline.store.journal import OpenChange, writing
from thoughtline.store.prepared import among
from thoughtline.store.rows import AnySelect, chunks
from thoughtline.store.stages import BY_LLM
from thoughtline.store.tables import links, reflected_turns, thoughts

ACTION, ACTOR = "reread", "job:reread"


def reread_changed(session: Session, progress: Progress | None) -> None:
    def visit(project: str, after: int | None) -> bool:
        is_outdated = func.coalesce(reflected_turns.c.edition, 0) < EDITION
        query = select(thoughts.c.key).join(reflected_turns).where(is_outdated)
        with session.database.read() as connection:
            if after is None:
                query = query.where(thoughts.c.project == project)
            else:  # An old export may have been imported.
                keys = feed.keys_of(feed.read(connection, project, after), feed.THOUGHT)
                own = thoughts.c.project + "" == project  # Some may have moved to another.
                query = query.where(among(thoughts.c.key, values=keys), own)
            turns = connection.scalars(query).all()
        if turns and project:
            _reread(replace(session, project=project, actor=ACTOR), turns, progress)
        return True

    follow(session, f"reread {EDITION}", [feed.THOUGHT], visit)
    if session.chat and session.settings.llm_reflection:
        _give_to_the_llm(session, progress)


def _give_to_the_llm(session: Session, progress: Progress | None) -> None:
    """The projects share one cap on calls. A failure is no error: the turns simply stay due."""
    query = select(thoughts.c.project).join(reflected_turns).where(WORTH_ASKING).distinct()
    with session.database.read() as connection:
        projects = connection.scalars(query).all()
    calls = Calls()

    def catch_up(project: str) -> Iterator[None]:
        own = replace(session, project=project, actor=ACTOR)
        change = own.change(ACTION)
        reflection = Reflection(own, change, calls=calls)
        if reflection.can_ask:
            yield from reflection.catch_up(progress)
            triage(own, change, [*reflection.keys], progress)
            promote(own, change)
            follow_up(own, [*reflection.keys], progress)

    take_turns([*map(catch_up, projects)])


def _reread(session: Session, turns: Sequence[int], progress: Progress | None) -> None:
    change = session.change(ACTION)
    with session.database.read() as connection:
        earlier = earlier_statements(connection, session.project, turns)
        by_llm = {*connection.scalars(_threads_read_by_llm(turns))}
    _set(session, change, [*earlier.untouched], SET_ASIDE)
    reflection = Reflection(session, change, again=True, by_llm=False, admits=earlier.admits)
    is_due = among(thoughts.c.key, values=turns) & func.coalesce(thoughts.c.thread, "").not_in(
        by_llm
    )
    reflection.run(is_due, progress)
    is_detail = thoughts.c.salience < stages.BRIEF_SALIENCE
    _set(session, change, [*earlier.untouched], {"stage": stages.TRIAGED}, is_detail)
    triage(session, change, [*reflection.keys], progress)
    promote(session, change)
    with session.database.write(session.project) as connection:
        own = among(reflected_turns.c.thought_key, values=turns)
        connection.execute(update(reflected_turns).where(own).values(edition=EDITION))
    follow_up(session, [*reflection.keys], progress)


def _threads_read_by_llm(turns: Sequence[int]) -> AnySelect:
    statement = thoughts.alias("statement")
    query = select(func.coalesce(thoughts.c.thread, "")).join(
        links, links.c.other_key == thoughts.c.key
    )
    query = query.join(statement, statement.c.key == links.c.thought_key)
    return query.where(among(thoughts.c.key, values=turns), statement.c.source == BY_LLM).distinct()


def _set(
    session: Session,
    change: OpenChange,
    keys: Sequence[int],
    values: dict[str, object],
    *conditions: ColumnElement[bool],
) -> None:
    for some in chunks(keys):
        with writing(session.database, change, confined=True) as writer:
            query = select(thoughts).where(
                thoughts.c.key.in_(some), ~thoughts.c.pinned, *conditions
            )
            for row in writer.connection.execute(query).all():
                writer.update(thoughts, row.project, row, values)


STATEMENTS = Derived(
    "statements",
    task=Task("reread", reread_changed, 3600, "22 * * * *", at_start=True, changes_thoughts=True),
)
