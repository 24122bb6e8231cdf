"""The methods of `Memory.reviews`, `.tokens`, `.jobs` and `.index`.

The command, MCP and REST are generated from these methods, as `thoughtline.memory` explains.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from thoughtline.facades import Facade
from thoughtline.records import (
    Drift,
    Job,
    JobReport,
    Progress,
    ResolvedReviews,
    Review,
    ReviewKind,
    ReviewStatus,
    Rights,
    Run,
    Schedule,
    Token,
    Verdict,
    When,
)

if TYPE_CHECKING:
    from thoughtline.session import Session


class Reviews(Facade):
    """Pairs of thoughts that consolidation took for duplicates or contradictions."""

    def get(self, id: str) -> Review:
        """Get one review.

        Args:
            id: The review's id, or a unique prefix of it.

        Raises:
            NotFound: No review has this id.
        """
        from thoughtline.consolidation import reviews

        return reviews.get(self._session, id)

    def resolve(
        self, id: str, verdict: Verdict, *, content: str | None = None, reason: str | None = None
    ) -> Review:
        """Settle a review. The verdict replace keeps the newer thought.

        Args:
            id: The review's id, or a unique prefix of it.
            verdict: What to do with the two thoughts.
            content: With merge or replace, a new text to take the place of both thoughts.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: No review has this id.
            Conflict: The review is settled already, or one of its thoughts has changed since.
        """
        from thoughtline.consolidation import reviews

        return reviews.resolve(self._session, id, verdict, content, reason)

    def resolve_many(
        self,
        verdict: Literal[Verdict, "advised"],
        ids: Sequence[str] | None = None,
        *,
        every: Literal["open", "undone"] | None = None,
        kind: ReviewKind | None = None,
        reason: str | None = None,
    ) -> ResolvedReviews:
        """Settle many reviews as one change, which one undo takes back.

        A review that cannot take the verdict is skipped, and the result says why.

        Args:
            verdict: What to do with each pair. advised is what the review's judge recommends.
            ids: Up to 1,000 reviews' ids, or unique prefixes of them.
            every: In place of ids, all reviews in this state.
            kind: With every, only the reviews of this kind.
            reason: Why the change is made. The journal keeps it.

        Raises:
            InvalidInput: Both or neither of ids and every are given.
            NotFound: No review has one of the ids. Nothing is settled then.
        """
        from thoughtline.consolidation import reviews

        return reviews.resolve_many(self._session, verdict, ids, every, kind, reason)

    def undo(self, id: str, *, reason: str | None = None) -> Review:
        """Take one verdict back, even if a consolidation run gave it together with others.

        The review waits again, with the judge's advice. The rest of the run can still be undone.

        Args:
            id: The review's id, or a unique prefix of it.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: No review has this id.
            Conflict: The review has no verdict in force.
        """
        from thoughtline.consolidation import reviews

        return reviews.undo(self._session, id, reason)

    def list(
        self,
        *,
        status: Literal[ReviewStatus, "all"] | None = None,
        kind: ReviewKind | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[Review]:
        """List the pairs that may be duplicates or in conflict, newest first.

        It covers the project and the global scope. Without a `status`, it lists all reviews.

        Args:
            status: Only reviews in this state.
            kind: Only reviews of this kind.
            limit: Return at most this many.
            offset: Skip this many first.
        """
        from thoughtline.consolidation import reviews

        return reviews.listed(self._session, status, kind, limit, offset)


class Tokens(Facade):
    """The access tokens of the HTTP server. An admin manages those that reach no further."""

    def create(
        self,
        name: str,
        *,
        rights: Rights = "write",
        projects: Sequence[str] | None = None,
        all_projects: bool = False,
        write_global: bool = False,
    ) -> Token:
        """Create a token. Its secret is shown only this once.

        Args:
            name: The token's name, which the journal shows as the actor.
            rights: What the token may do.
            projects: The projects that it may use. Default: the current project.
            all_projects: It may use every project, future ones too.
            write_global: It may write to the global scope.

        Raises:
            Conflict: A valid token has this name already.
            Forbidden: The token lacks admin rights, or the new one would reach further.
        """
        from thoughtline import access

        return access.create(self._session, name, rights, projects, all_projects, write_global)

    def revoke(self, name: str) -> Token:
        """Revoke a token. Every server refuses it from its next request on.

        Args:
            name: The token's name.

        Raises:
            NotFound: No valid token has this name, or it reaches further than the caller's.
            Forbidden: The token lacks admin rights.
        """
        from thoughtline import access

        return access.revoke(self._session, name)

    def list(self) -> list[Token]:
        """List the tokens of the HTTP server, without their secrets.

        Raises:
            Forbidden: The token lacks admin rights.
        """
        from thoughtline import access

        return access.listed(self._session)


class Jobs(Facade):
    """The store's background work: its schedules, its queue and its past runs."""

    def report(self, *, limit: int = 20) -> JobReport:
        """List the schedules, the unfinished jobs and the latest runs, and count the reviews.

        Args:
            limit: At most this many jobs, and this many runs.

        Raises:
            Forbidden: The token lacks admin rights.
        """
        from thoughtline.jobs import control

        return control.report(self._session, limit)

    def runs(
        self,
        *,
        name: str | None = None,
        status: Literal["succeeded", "failed"] | None = None,
        since: When | None = None,
        until: When | None = None,
        limit: int = 50,
        offset: int = 0,
    ) -> list[Run]:
        """List the finished runs, including those of pg_cron, newest first.

        Args:
            name: Only runs of this job.
            status: Only runs that ended this way.
            since: Only runs from this time on.
            until: Only runs up to this time.
            limit: Return at most this many.
            offset: Skip this many first.

        Raises:
            Forbidden: The token lacks admin rights.
        """
        from thoughtline.jobs.status import finished

        return finished(self._session, name, status, since, until, limit, offset)

    def get(self, id: str) -> Job:
        """Get one job.

        Args:
            id: The job's id, or a unique prefix of it.

        Raises:
            NotFound: No job has this id.
            Forbidden: The token lacks admin rights.
        """
        from thoughtline.jobs import control

        return control.get(self._session, id)

    def run(self, name: str, *, confirm: bool = False, reason: str | None = None) -> Job:
        """Queue a job to run now.

        Args:
            name: backfill, consolidate, expire, file, index, reflect, survey or tidy.
            confirm: Must be true, because a job works on every project.
            reason: Why the change is made. The journal keeps it.

        Raises:
            InvalidInput: `confirm` is not set, or the job is unknown or has nothing to do.
            Forbidden: The token lacks admin rights.
        """
        from thoughtline.jobs import control

        return control.run(self._session, name, confirm, reason)

    def retry(self, id: str, *, confirm: bool = False, reason: str | None = None) -> Job:
        """Queue a failed job again.

        Args:
            id: The job's id, or a unique prefix of it.
            confirm: Must be true, because a job works on every project.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: No job has this id.
            Conflict: The job has not failed, or another job will do the same work.
            Forbidden: The token lacks admin rights.
        """
        from thoughtline.jobs import control

        return control.retry(self._session, id, confirm, reason)

    def drain(self) -> int:
        """Run the jobs that are due in the calling thread, and return how many ran.

        Raises:
            Forbidden: The caller signed in with a token.
        """
        from thoughtline.jobs.worker import Worker

        return Worker(self._session).drain()

    def schedule_with(self, driver: Literal["pg_cron", "builtin"]) -> list[Schedule]:
        """Hand the schedules to pg_cron, or take them back.

        Args:
            driver: What starts the scheduled jobs.

        Raises:
            InvalidInput: The store cannot use pg_cron.
            Forbidden: The caller signed in with a token.
        """
        from thoughtline.jobs import control

        return control.schedule_with(self._session, driver)


class SearchIndex:
    """The optional Typesense index. No token can manage it."""

    def __init__(self, session: "Session") -> None:
        session.grant.require("owner")
        self._session = session

    def reconcile(self, *, dry_run: bool = False, progress: Progress | None = None) -> Drift:
        """Compare Typesense's schema and documents with the store, and repair any difference.

        Args:
            dry_run: Only report the differences.
            progress: Called with the step's name, the count done and the total.

        Raises:
            InvalidInput: Typesense is not configured.
            IndexUnavailable: Typesense does not answer.
        """
        return self._session.index.reconcile(dry_run, progress)

    def rebuild(self, *, progress: Progress | None = None) -> Drift:
        """Fill a new Typesense collection, and then switch searches to it.

        Args:
            progress: Called with the step's name, the count done and the total.

        Raises:
            InvalidInput: Typesense is not configured.
            IndexUnavailable: Typesense does not answer.
        """
        return self._session.index.rebuild(progress)
