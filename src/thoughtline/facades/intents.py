"""The methods of `Memory.intents`, which learns which capability a user's phrase asks for.

The command, MCP and REST are generated from these methods, as `thoughtline.memory` explains.
"""

import builtins
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from thoughtline.facades import Facade
from thoughtline.records import (
    Capabilities,
    EndState,
    Intent,
    IntentAnswer,
    IntentExplanation,
    IntentExport,
    IntentImport,
    IntentStatus,
    Learned,
    Progress,
    Pruned,
    Thresholds,
    When,
)

if TYPE_CHECKING:
    from thoughtline.intents.runs import IntentRun


class Intents(Facade):
    """Learns which capability a user's phrase asks for, so that the host can stop asking.

    The host is the application that calls Thoughtline. A capability is the id of something that
    the host can do, such as `deploy.production`. An intent links a phrase to a capability.
    """

    def resolve(
        self,
        text: str,
        *,
        explicit: str | None = None,
        candidates: Sequence[str] | None = None,
        as_of: When | None = None,
    ) -> IntentAnswer:
        """Say which capability a request means, and whether to ask the user first.

        The host may act without asking only if the decision is `explicit` or `shortcut`.

        Args:
            text: The user's own words.
            explicit: A capability that the user named. It overrides what was learned.
            candidates: Choose only among these capabilities.
            as_of: Answer from what was known at that time.
        """
        from thoughtline.intents import resolver

        return resolver.resolve(self._session, text, explicit, candidates, as_of)

    def record(
        self,
        text: str,
        capability: str,
        *,
        state: EndState,
        run_id: str | None = None,
        followed: bool = False,
        instead_of: str | None = None,
        confidence: float | None = None,
        at: When | None = None,
    ) -> Learned:
        """Report how a request ended. Only a run in the state filled teaches anything.

        Args:
            text: The user's own words.
            capability: The capability that was run for the request.
            state: filled, failed, partial or abandoned. It says how the run ended.
            run_id: Makes a retry count once. Use one id for all reports of a run.
            followed: A shortcut was taken without asking.
            instead_of: What the user turned down. It is the capability that was proposed first.
            confidence: How sure the host is of the capability, from 0 to 1.
            at: When the run took place. Default: now.
        """
        from thoughtline.intents import feedback

        return feedback.record(
            self._session,
            text,
            capability,
            state=state,
            run_id=run_id,
            followed=followed,
            instead_of=instead_of,
            confidence=confidence,
            at=at,
        )

    def correct(
        self, text: str, wrong: str, *, run_id: str | None = None, reason: str | None = None
    ) -> Learned:
        """Record that the user's earlier request did not mean a capability.

        Args:
            text: The user's own words.
            wrong: The capability that the request did not mean.
            run_id: Makes a retry count once. Use one id for all reports of a run.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: The phrase does not lead to that capability.
        """
        from thoughtline.intents import feedback

        return feedback.correct(self._session, text, wrong, run_id, reason)

    def run(
        self,
        text: str,
        *,
        explicit: str | None = None,
        candidates: Sequence[str] | None = None,
        run_id: str | None = None,
    ) -> "IntentRun":
        """Get a context manager that resolves one request, and records it once it is filled.

        Args:
            text: The user's own words.
            explicit: A capability that the user named. It overrides what was learned.
            candidates: Choose only among these capabilities.
            run_id: Makes a retry count once. Use one id for all reports of a run.
        """
        from thoughtline.intents.runs import IntentRun

        return IntentRun(self._session, text, explicit, candidates, run_id)

    def register(
        self, ids: Sequence[str], *, only: bool = False, reason: str | None = None
    ) -> Capabilities:
        """Name what the host can do. From then on nothing else is proposed.

        Args:
            ids: The capabilities, such as deploy.production.
            only: Remove all others.
            reason: Why the change is made. The journal keeps it.
        """
        from thoughtline.intents import capabilities

        return capabilities.register(self._session, ids, only, reason)

    def unregister(self, ids: Sequence[str], *, reason: str | None = None) -> Capabilities:
        """Stop proposing these capabilities. What was learned about them is kept.

        Args:
            ids: The capabilities, such as deploy.production.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: A capability is unknown.
        """
        from thoughtline.intents import capabilities

        return capabilities.unregister(self._session, ids, reason)

    def capabilities(self) -> Capabilities:
        """List the capabilities that hosts have registered or removed."""
        from thoughtline.intents import capabilities

        return capabilities.listed(self._session)

    def thresholds(self) -> Thresholds:
        """Get the thresholds for shortcuts and suggestions, with these settings and model."""
        from thoughtline.intents import resolver
        from thoughtline.intents.similarity import vectors_of

        return resolver.thresholds(self._session, vectors_of(self._session))

    def list(
        self,
        text: str | None = None,
        *,
        search: str | None = None,
        capability: str | None = None,
        status: IntentStatus | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> builtins.list[Intent]:
        """List the learned phrases, the strongest first.

        Args:
            text: Only this phrase.
            search: Only where the phrase or its capability contains each of these words.
            capability: Only this capability.
            status: Only intents in this state.
            limit: Return at most this many.
            offset: Skip this many first.
        """
        from thoughtline.intents import resolver

        return resolver.listed(self._session, text, search, capability, status, limit, offset)

    def explain(
        self, text: str, *, candidates: Sequence[str] | None = None, as_of: When | None = None
    ) -> IntentExplanation:
        """Resolve a request, and show the phrases, weights and events behind the answer.

        Args:
            text: The user's own words.
            candidates: Choose only among these capabilities.
            as_of: Answer from what was known at that time.
        """
        from thoughtline.intents import resolver

        return resolver.explain(self._session, text, candidates, as_of)

    def prune(
        self,
        text: str | None = None,
        *,
        capability: str | None = None,
        status: IntentStatus | None = None,
        dry_run: bool = False,
        reason: str | None = None,
    ) -> Pruned:
        """Drop the matching intents, or without a filter the faded ones. Reversible.

        Args:
            text: Only this phrase.
            capability: Only this capability.
            status: Only intents in this state.
            dry_run: Only show what would be dropped.
            reason: Why the change is made. The journal keeps it.
        """
        from thoughtline.intents import feedback

        return feedback.prune(self._session, text, capability, status, dry_run, reason)

    def reset(self, *, reason: str | None = None) -> Pruned:
        """Drop all learned phrases of the project, and keep its capabilities. Reversible.

        Args:
            reason: Why the change is made. The journal keeps it.

        Raises:
            Forbidden: The token lacks admin rights.
        """
        from thoughtline.intents import feedback

        return feedback.reset(self._session, reason)

    def export_rdf(
        self, path: str | os.PathLike[str] | None = None, *, overwrite: bool = False
    ) -> IntentExport:
        """Write the project's intents to an RDF file.

        Args:
            path: A .rdf or .ttl file. Default: the setting `intents_file`, or else memory.rdf.
            overwrite: Replace the file even if it holds more than this project's events.

        Raises:
            Conflict: The file holds something else, and `overwrite` is not set.
            Forbidden: The caller signed in with a token.
        """
        from thoughtline.intents import rdf_export

        return rdf_export.export(self._session, path, overwrite)

    def import_rdf(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        reason: str | None = None,
        progress: Progress | None = None,
    ) -> IntentImport:
        """Merge the intents of an RDF file, such as a teammate's, as one change.

        Args:
            path: A .rdf or .ttl file. Default: the setting `intents_file`, or else memory.rdf.
            reason: Why the change is made. The journal keeps it.
            progress: Called with the step's name, the count done and the total.

        Raises:
            NotFound: The file does not exist.
            InvalidInput: The file is not an export of intents.
            Forbidden: The caller signed in with a token.
        """
        from thoughtline.intents.rdf_import import import_rdf

        return import_rdf(self._session, path, reason, progress)
