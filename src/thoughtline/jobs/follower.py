"""Runs a job on the projects that have changed since its last run, and on no others."""

import random
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import Connection, select

from thoughtline.session import Session
from thoughtline.store import feed
from thoughtline.store.tables import GLOBAL, thoughts

Update = Callable[[str, int | None], bool]
"""A callback that processes a project's changes after a feed position (None: all its data).

It returns False if work is left. The next run then calls it again, with the same position.
"""

_NEVER_READ = -1


def all_scopes(connection: Connection) -> list[str]:
    """Every project that has thoughts, and the global scope if it has any."""
    return sorted(connection.scalars(select(thoughts.c.project).distinct()))


def take_turns(work: Sequence[Iterator[object]]) -> None:
    """Share a run's LLM calls among projects: each gets one call before any gets another.

    Each iterator is one project's work. It yields after every call, and ends when it is done or
    the run's cap is reached. The order is random, in case there are more projects than calls.
    """
    waiting = deque(random.sample(work, len(work)))
    while waiting:
        for _ in (steps := waiting.popleft()):
            waiting.append(steps)
            break


def follow(session: Session, follower: str, kinds: Sequence[feed.Kind], update: Update) -> None:
    """Call `update` for each project with changes of these kinds that `follower` has not seen.

    A new follower visits every project, so its name should hold the settings that its results
    depend on. The order is random, so that runs that are cut short starve no project.
    """
    database = session.database
    with database.read() as connection:
        stored = feed.cursors(connection, follower)
        start = stored.pop(None, _NEVER_READ)
        if not stored and start == feed.last_key(connection):
            return
    head = database.feed_head()
    with database.read() as connection:
        changed = [] if start < 0 else feed.changed_projects(connection, start, head, kinds)
        # Every project sees the global taxonomy.
        is_everywhere = start < 0 or (GLOBAL, feed.TAXONOMY) in changed
        projects = all_scopes(connection) if is_everywhere else [each for each, _ in changed]
    due = dict.fromkeys(projects, start) | {str(each): at for each, at in stored.items()}
    left = {
        project: position
        for project, position in random.sample([*due.items()], len(due))
        if not update(project, None if position < 0 else position)
    }
    with database.write_derived() as connection:
        for project in stored.keys() ^ left.keys():
            feed.set_cursor(connection, follower, project, left.get(str(project)))
        feed.set_cursor(connection, follower, None, head)
