"""The queries that the admin site needs beyond `Memory`. Not public: they change with the pages."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from thoughtline.consolidation import reviews
from thoughtline.jobs import control, status
from thoughtline.recall import browse, explanation, stats
from thoughtline.records import (
    Change,
    Concept,
    JobBoard,
    Journal,
    Listing,
    Overview,
    Rights,
    Sort,
    Standing,
    Thought,
)
from thoughtline.session import Session
from thoughtline.store.tables import GLOBAL
from thoughtline.taxonomy import catalogue, reports
from thoughtline.taxonomy.registry import registry_of
from thoughtline.taxonomy.usage import left_behind

MAX_OFFERED_TOPICS = 1000


class Inspection:
    """Read-only queries over the session's project and the global scope."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def is_owner(self) -> bool:
        """True if the caller has opened the store directly, without a token."""
        return self._session.grant.has("owner")

    def overview(self) -> Overview:
        """Growth, categories, confidence, and counts of what needs attention."""
        return stats.overview(self._session)

    def thoughts(
        self,
        words: str | None = None,
        *,
        sort: Sort = "at",
        descending: bool = True,
        limit: int = 50,
        offset: int = 0,
        **filters: Any,
    ) -> Listing:
        """The thoughts that contain all of `words` and match `filters`, including hidden ones.

        `filters` are fields of `browse.Filters`. Thoughts with no value to sort by come last.
        """
        given: dict[str, Any] = {each.name: None for each in fields(browse.Filters)}
        given.update(filters, words=words)
        wanted = browse.Filters(**given)
        return browse.listing(self._session, wanted, sort, descending, limit, offset)

    def thought(self, id: str) -> Standing:
        """One thought, with why recall includes or excludes it."""
        return explanation.explain(self._session, id)

    def excerpts_for(self, changes: Iterable[Change]) -> dict[str, str]:
        """The first 200 characters of each thought that these changes refer to, by full id."""
        return browse.excerpts_for(self._session, changes)

    def journal(
        self,
        *,
        actor: str | None = None,
        action: str | None = None,
        limit: int = 50,
        offset: int = 0,
    ) -> Journal:
        """A page of the history, with the actors and actions that it can be filtered by."""
        return browse.journal(self._session, actor, action, limit, offset)

    def board(self) -> JobBoard:
        """Each schedule with its last run, what is running, the queue's counts, and warnings."""
        return status.board(self._session)

    def runnable_jobs(self) -> list[str]:
        return control.runnable(self._session)

    def topic(self, label: str) -> Concept:
        """The topic with this label, even if a category has that name too."""
        return catalogue.get_topic(self._session, label)

    def topic_notice(self, path: str) -> str | None:
        """Says if global thoughts under this topic keep an earlier path."""
        session = self._session
        with session.database.read() as connection:
            return left_behind(connection, registry_of(session, connection, session.project), path)

    def topic_paths(self) -> list[str]:
        """The topics that a field offers."""
        return reports.known_paths(self._session, MAX_OFFERED_TOPICS)

    def home_project(self) -> str:
        """The project to show when none is named. It has thoughts, if any project has."""
        return stats.home_project(self._session)

    def count_reviews(self, status: str = "open", kind: str | None = None) -> int:
        return reviews.count(self._session, status, kind)

    def require(self, rights: Rights, thought: Thought | None = None) -> None:
        """Raise `Forbidden` unless the caller has these rights, and may change `thought`."""
        self._session.grant.require(rights)
        if thought:
            self._session.grant.require_changing(thought.project or GLOBAL)

    def projects(self) -> list[str]:
        """The projects that the caller can switch to: those with thoughts, or its token's."""
        return stats.projects(self._session)

    def may(self, rights: Rights, *, globally: bool = False) -> bool:
        """True if the caller has these rights (with `globally`, in the global scope too)."""
        grant = self._session.grant
        return grant.has(rights) and (grant.write_global or not globally)
