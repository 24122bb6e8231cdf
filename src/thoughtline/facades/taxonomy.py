"""The methods of `Memory.taxonomy`, which reads and edits topics and categories.

The command, MCP and REST are generated from these methods, as `thoughtline.memory` explains.
"""

import builtins
import os
from collections.abc import Mapping, Sequence
from typing import Literal

from thoughtline.facades import Facade
from thoughtline.records import (
    MAX_TOPIC_LEVELS,
    Concept,
    ConceptStatus,
    Filing,
    Health,
    Progress,
    Recall,
    Refinement,
    Scope,
    SkosExport,
    SkosImport,
    TaxonomyChange,
    TopicNode,
    TopicPair,
    WeeklySummary,
    When,
)


class Taxonomy(Facade):
    """The categories and topics, together called concepts, under which thoughts are filed.

    A topic is a path such as `database:postgresql`. It is a candidate while thoughts merely use
    it, and canonical once it is defined or promoted. Changes are journaled, and can be undone.
    """

    def resolve(self, label: str) -> Concept | None:
        """Find the category or topic that a label means best, or None if there is none.

        Args:
            label: A concept's path, id, URI or one of its names.
        """
        from thoughtline.taxonomy import catalogue

        return catalogue.resolve(self._session, label)

    def get(self, label: str) -> Concept:
        """Get the one category or topic that a label means.

        Args:
            label: A concept's path, id, URI or one of its names.

        Raises:
            NotFound: No concept has this label.
            InvalidInput: Several concepts fit it equally well. The message names them.
        """
        from thoughtline.taxonomy import catalogue

        return catalogue.get(self._session, label)

    def nearest(self, label: str, *, limit: int = 5) -> builtins.list[Concept]:
        """List the concepts whose names are spelled much like a label.

        Args:
            label: A name, which may be misspelled.
            limit: Return at most this many.
        """
        from thoughtline.taxonomy import catalogue

        return catalogue.nearest(self._session, label, limit)

    def list(self, *, status: ConceptStatus | None = None) -> builtins.list[Concept]:
        """List every concept, used or not: the categories, and then the topics by path.

        Args:
            status: Only concepts in this state.
        """
        from thoughtline.taxonomy import catalogue

        return catalogue.listed(self._session, status)

    def tree(
        self,
        topic: str | None = None,
        *,
        category: str | None = None,
        depth: int = MAX_TOPIC_LEVELS,
    ) -> builtins.list[TopicNode]:
        """List the topic tree with counts of live thoughts, each parent before its children.

        Args:
            topic: Only this subtree.
            category: Only thoughts in this category, such as operations.
            depth: At most this many levels.

        Raises:
            NotFound: The topic does not exist.
        """
        from thoughtline.recall.query import read_view
        from thoughtline.taxonomy import reports

        return reports.tree(self._session, read_view(self._session, topic, category), depth)

    def candidates(self, *, limit: int = 20) -> builtins.list[TopicNode]:
        """List the topics that are in use but not canonical, the most used first.

        Args:
            limit: Return at most this many.
        """
        from thoughtline.taxonomy import reports

        return reports.candidates(self._session, limit)

    def relationships(
        self, topic: str | None = None, *, limit: int | None = None
    ) -> builtins.list[TopicPair]:
        """List the pairs of topics that share two thoughts or more.

        Args:
            topic: Only thoughts under this topic or its subtopics.
            limit: Return at most this many.

        Raises:
            NotFound: The topic does not exist.
        """
        from thoughtline.recall.query import read_view
        from thoughtline.taxonomy import reports

        return reports.relationships(self._session, read_view(self._session, topic), limit)

    def discover(self, id: str, *, limit: int = 10) -> Recall:
        """Find thoughts that are like this one, but filed under other topics.

        Args:
            id: The thought's id, or a unique prefix of it.
            limit: Return at most this many.

        Raises:
            NotFound: No thought has this id.
        """
        from thoughtline.recall import related

        return related.discover(self._session, id, limit)

    def suggest(self, id: str) -> builtins.list[str]:
        """List existing topics that a thought may belong under, and does not have.

        Args:
            id: The thought's id, or a unique prefix of it.

        Raises:
            NotFound: No thought has this id.
        """
        from thoughtline.classification.suggestions import suggest

        return suggest(self._session, id)

    def refine(self, *, limit: int = 20) -> Refinement:
        """Suggest merges, and list orphans, hierarchy faults and similar thoughts filed far apart.

        Args:
            limit: At most this many of each.
        """
        from thoughtline.classification.suggestions import refine

        return refine(self._session, limit)

    def summaries(
        self,
        *,
        category: str | None = None,
        since: When | None = None,
        until: When | None = None,
        limit: int = 50,
    ) -> builtins.list[WeeklySummary]:
        """List the weekly summaries of each category, newest first.

        Args:
            category: Only this category, such as operations.
            since: Only weeks from this time on.
            until: Only weeks up to this time.
            limit: Return at most this many.
        """
        from thoughtline.recall import digests

        return digests.summaries(self._session, category, since, until, limit)

    def health(self) -> Health:
        """Report how well thoughts are filed: coverage, sources, versions and drift."""
        from thoughtline.taxonomy import reports

        return reports.health(self._session)

    def snapshots(self, *, limit: int = 30) -> builtins.list[Health]:
        """List the health report of each day, newest first.

        Args:
            limit: Return at most this many.
        """
        from thoughtline.taxonomy import reports

        return reports.snapshots(self._session, limit)

    def refile(
        self,
        which: Literal["pending", "failed", "all"] = "pending",
        *,
        progress: Progress | None = None,
    ) -> Filing:
        """Give thoughts their categories and topics now. What callers have stated is kept.

        Args:
            which: The thoughts that are waiting, those that the LLM failed on, or all of them.
            progress: Called with the step's name, the count done and the total.

        Raises:
            InvalidInput: `which` is failed, and no LLM is set to file thoughts.
            Forbidden: `which` is failed or all, and the token is not an admin's.
        """
        from thoughtline.classification.run import refile

        return refile(self._session, which, progress)

    def define(
        self,
        label: str,
        *,
        alt_labels: Sequence[str] | None = None,
        drop_labels: Sequence[str] | None = None,
        scope_note: str | None = None,
        category: str | None = None,
        broader: Sequence[str] | None = None,
        related: Sequence[str] | None = None,
        scope: Scope | None = None,
        reason: str | None = None,
    ) -> TaxonomyChange:
        """Create a canonical topic, or describe one. An empty value clears that field.

        Args:
            label: The topic's path, such as database:postgresql, or the id of a category that is
                to gain or lose names.
            alt_labels: Other names, which are added to those that it has.
            drop_labels: Other names that it is to lose.
            scope_note: What belongs under the topic.
            category: The category of all thoughts under it.
            broader: All further parents. The path already gives the first.
            related: All topics that are related to this one.
            scope: Change this project's taxonomy (the default), or every project's.
            reason: Why the change is made. The journal keeps it.

        Raises:
            Conflict: One of the names belongs to another topic.
            Forbidden: The token lacks admin rights.
        """
        from thoughtline.taxonomy import governance

        return governance.define(
            self._session,
            label,
            alt_labels=alt_labels,
            drop_labels=drop_labels,
            scope_note=scope_note,
            category=category,
            broader=broader,
            related=related,
            scope=scope,
            reason=reason,
        )

    def promote(
        self, label: str, *, scope: Scope | None = None, reason: str | None = None
    ) -> TaxonomyChange:
        """Make a candidate topic canonical.

        Args:
            label: The topic's path, id, URI or one of its names.
            scope: Change this project's taxonomy (the default), or every project's.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: The topic does not exist.
            Forbidden: The token lacks admin rights.
        """
        from thoughtline.taxonomy import governance

        return governance.promote(self._session, label, scope, reason)

    def rename(
        self, label: str, name: str, *, scope: Scope | None = None, reason: str | None = None
    ) -> TaxonomyChange:
        """Give a topic a new last level, or a whole new path. The old name stays as an alias.

        Args:
            label: The topic's path, id, URI or one of its names.
            name: The new last level, or the whole new path.
            scope: Change this project's taxonomy (the default), or every project's.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: The topic does not exist.
            Conflict: Another topic has the new name.
            Forbidden: The token lacks admin rights.
        """
        from thoughtline.taxonomy import governance

        return governance.rename(self._session, label, name, scope, reason)

    def merge(
        self, label: str, into: str, *, scope: Scope | None = None, reason: str | None = None
    ) -> TaxonomyChange:
        """Give a topic's thoughts, children and names to another topic.

        Args:
            label: The topic's path, id, URI or one of its names.
            into: The topic that remains.
            scope: Change this project's taxonomy (the default), or every project's.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: One of the topics does not exist.
            Forbidden: The token lacks admin rights.
        """
        from thoughtline.taxonomy import governance

        return governance.merge(self._session, label, into, scope, reason)

    def move(
        self,
        label: str,
        parent: str | None,
        *,
        create_parent: bool = True,
        scope: Scope | None = None,
        reason: str | None = None,
    ) -> TaxonomyChange:
        """Put a topic under a parent. Without a parent, it becomes a root.

        Args:
            label: The topic's path, id, URI or one of its names.
            parent: The new parent. The topic's subtopics move with it.
            create_parent: Create a parent that does not exist, and say so. If false, refuse it.
            scope: Change this project's taxonomy (the default), or every project's.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: The topic does not exist.
            Conflict: Another topic has the resulting path.
            Forbidden: The token lacks admin rights.
        """
        from thoughtline.taxonomy import governance

        return governance.move(self._session, label, parent, create_parent, scope, reason)

    def new_version(
        self,
        changes: Mapping[str, str] | None = None,
        *,
        scope: Scope | None = None,
        reason: str | None = None,
    ) -> TaxonomyChange:
        """Raise the taxonomy's version, with any renames and merges, as one change.

        Args:
            changes: Old topics and their new paths. If the new path exists, the two are merged.
            scope: Change this project's taxonomy (the default), or every project's.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: An old topic does not exist.
            Forbidden: The token lacks admin rights.
        """
        from thoughtline.taxonomy import governance

        return governance.new_version(self._session, changes, scope, reason)

    def import_skos(
        self, path: str | os.PathLike[str], *, scope: Scope | None = None, reason: str | None = None
    ) -> SkosImport:
        """Import a SKOS vocabulary's concepts as canonical topics.

        Args:
            path: A .ttl file for Turtle, or a .rdf file for RDF/XML.
            scope: Change this project's taxonomy (the default), or every project's.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: The file does not exist.
            InvalidInput: The file is not a SKOS vocabulary.
            Forbidden: The caller signed in with a token.
        """
        from thoughtline.taxonomy.skos import import_skos

        return import_skos(self._session, path, scope, reason)

    def export_skos(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> SkosExport:
        """Write every concept to a SKOS file.

        Args:
            path: A .ttl file for Turtle, or a .rdf file for RDF/XML.
            overwrite: Replace the file even if it is not an earlier export.

        Raises:
            Conflict: The file exists and is not an export, and `overwrite` is not set.
            Forbidden: The caller signed in with a token.
        """
        from thoughtline.taxonomy.skos import export_skos

        return export_skos(self._session, path, overwrite)
