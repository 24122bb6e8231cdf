"""Concepts of the taxonomy, and reports on how thoughts are classified."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from thoughtline.records.problems import Problem

MAX_TOPIC_LEVELS = 5

ConceptStatus = Literal["canonical", "candidate"]
"""A new topic is a `candidate` until it is promoted to `canonical`."""


@dataclass(frozen=True, slots=True)
class Concept:
    """A category or topic, as in SKOS. `broader`, `narrower` and `related` hold concept IDs."""

    id: str
    pref_label: str
    alt_labels: tuple[str, ...]
    broader: tuple[str, ...]
    narrower: tuple[str, ...]
    related: tuple[str, ...]
    scope_note: str | None
    status: ConceptStatus
    taxonomy_version: int
    path: str | None
    """The topic's path. None for a category."""
    uri: str
    labels: dict[str, str] = field(hash=False)
    """The preferred label, by language."""
    category_id: str | None
    """The category assigned to thoughts under this topic."""


@dataclass(frozen=True, slots=True)
class TaxonomyChange:
    change_id: str | None
    """None if nothing needed to change."""
    concept: Concept | None
    """The concept after the change. None if the change only started a new version."""
    migrated: int
    """How many thoughts had their topics changed as a result."""
    taxonomy_version: int
    notice: str | None = None
    """What the caller may not expect, such as global thoughts that keep their path."""


@dataclass(frozen=True, slots=True)
class SkosImport:
    """The result of a SKOS import. Counts are of concepts; `known` ones were stored already."""

    added: int
    updated: int
    known: int
    cycles: list[list[str]]
    """Cycles of concept URIs: each is narrower than the next, and the last than the first."""
    dangling: list[Problem]
    """Links to concepts that are neither in the file nor in the taxonomy."""
    warnings: list[Problem]
    taxonomy_version: int
    change_id: str | None


@dataclass(frozen=True, slots=True)
class SkosExport:
    path: str
    concepts: int
    triples: int


@dataclass(frozen=True, slots=True)
class TopicNode:
    path: str
    parent: str | None
    depth: int
    status: ConceptStatus
    count: int
    """Live thoughts with exactly this topic."""
    total: int
    """Live thoughts with this topic or any below it, each counted once."""


@dataclass(frozen=True, slots=True)
class TopicPair:
    a: str
    b: str
    shared: int
    """How many live thoughts have both topics."""


@dataclass(frozen=True, slots=True)
class SuggestedMerge:
    topic: str
    into: str
    reason: str


@dataclass(frozen=True, slots=True)
class FarApart:
    """Two similar thoughts, by ID, whose topics have no root in common."""

    a: str
    b: str
    a_topic: str
    b_topic: str
    a_text: str
    b_text: str
    similarity: float


@dataclass(frozen=True, slots=True)
class Refinement:
    merges: list[SuggestedMerge]
    orphans: list[str]
    """Candidate topics with only one thought and no subtopics."""
    faults: list[Problem]
    """Structural problems, such as cycles, dangling links or a level repeated in a path."""
    far_apart: list[FarApart]


@dataclass(frozen=True, slots=True)
class WeeklySummary:
    project: str | None
    week: date
    """The week's Monday."""
    category_id: str
    count: int
    """Thoughts first said in that week that were still live at its end."""
    trusted: int
    """How many of those may be quoted: confirmed, or neither refuted nor of low confidence."""
    confidence: dict[str, int] = field(hash=False)
    """Counts for `high`, `medium`, `low` and `unscored`."""
    text: str
    thought_ids: tuple[str, ...]
    """The IDs of the thoughts that `text` quotes."""
    category_confidence: dict[str, int] = field(default_factory=dict, hash=False)
    """How sure the thoughts' category is: counts for `high`, `medium` and `low`. Empty in a
    summary that was written before this was counted."""


@dataclass(frozen=True, slots=True)
class Health:
    """How well a project's own live thoughts are classified. Shares are from 0 to 1."""

    day: date
    total: int
    coverage: float
    """The share of thoughts that have a category."""
    topic_coverage: float
    sources: dict[str, float] = field(hash=False)
    """The share of categories assigned by each source, such as `user` or `llm`."""
    versions: dict[int, int] = field(hash=False)
    """How many thoughts were classified under each version of the taxonomy."""
    drift: float
    """The share of the last seven days' topics from callers and the LLM that are not canonical."""
    failed: int
    """Thoughts that the LLM could not classify."""
    warnings: tuple[str, ...]
