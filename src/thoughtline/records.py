"""The immutable records that the library returns. `--json` and the servers use the same names."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal

Kind = Literal["note", "fact", "decision", "preference", "rule", "task", "turn"]
Outcome = Literal["confirmed", "refuted"]
Scope = Literal["project", "global"]
RetrievalMode = Literal["hybrid", "semantic", "text"]
Rights = Literal["read", "write", "admin"]
JobStatus = Literal["queued", "running", "succeeded", "failed"]
ReviewKind = Literal["duplicate", "contradiction"]
ReviewStatus = Literal["open", "merged", "replaced", "kept", "undone", "obsolete"]
Verdict = Literal["merge", "replace", "keep_a", "keep_b", "keep_both"]
"""`replace` keeps the one that was said last."""
When = datetime | date | str
"""A time as callers give it. One without a zone is local time."""
Progress = Callable[[str, int, int], None]
"""Hears of long work: the step's name, how much is done, and of how much."""

SHORT_ID = 8


@dataclass(frozen=True, slots=True)
class Topic:
    path: str
    confidence: float | None
    source: str


@dataclass(frozen=True, slots=True)
class Thought:
    """One stored statement, note or conversation turn."""

    id: str
    content: str
    kind: Kind
    project: str | None
    """None for the global scope."""
    author: str | None
    thread: str | None
    at: datetime
    """When it was first said."""
    seen_at: datetime
    """When it was last said."""
    sightings: int
    """How often it was said."""
    source: str | None
    confidence: float | None
    confidence_source: str | None
    salience: float
    salience_reasons: tuple[str, ...]
    outcome: Outcome | None
    valid_until: datetime | None
    superseded_by: str | None
    archived: bool
    pinned: bool
    masked: tuple[str, ...]
    """The kinds of secret that were removed."""
    topics: tuple[Topic, ...]
    category_id: str | None
    category_confidence: float | None
    category_source: str | None
    taxonomy_version: int | None
    concept_ids: tuple[str, ...]
    metadata: dict[str, Any] = field(hash=False)


@dataclass(frozen=True, slots=True)
class Why:
    """A hit's score is `relevance * recency * confidence * outcome`."""

    relevance: float
    recency: float
    confidence: float
    outcome: float
    signals: dict[str, float]
    """What relevance is made of, such as `meaning`, `words` and `thread`."""
    terms: tuple[str, ...]
    """The query's search terms that the passage holds."""
    similarity: float | None
    """The cosine of query and passage; None where either has no vector."""
    hidden: str | None
    """Why default recall leaves this thought out, if it does."""

    def __str__(self) -> str:
        signals = ", ".join(f"{name} {value:+.2f}" for name, value in self.signals.items())
        text = (
            f"relevance {self.relevance:.2f} ({signals}) × recency {self.recency:.2f}"
            f" × confidence {self.confidence:.2f} × outcome {self.outcome:.2f}"
        )
        return f"{text}; hidden: {self.hidden}" if self.hidden else text


@dataclass(frozen=True, slots=True)
class Hit:
    thought: Thought
    score: float
    why: Why
    passage: str
    """The part of the thought that matched; all of it, unless it is long."""
    conflicts_with: tuple[str, ...]
    """The ids of live thoughts that contradict it."""


@dataclass(frozen=True, slots=True)
class Recall:
    hits: list[Hit]
    retrieval_mode: RetrievalMode
    notice: str | None = None
    """Why recall had to fall back, if it did."""


@dataclass(frozen=True, slots=True)
class Context:
    text: str
    """Ready for a prompt. Empty when the memory holds nothing on the subject."""
    hits: list[Hit]
    tokens: int
    retrieval_mode: RetrievalMode
    notice: str | None = None


@dataclass(frozen=True, slots=True)
class Summary:
    text: str
    thought_ids: list[str]
    """The thoughts that `text` cites."""
    considered: int
    retrieval_mode: RetrievalMode
    notice: str | None = None


@dataclass(frozen=True, slots=True)
class Link:
    """Reads as a sentence: `a` `relation` `b`."""

    a: str
    relation: str
    b: str


@dataclass(frozen=True, slots=True)
class Linked:
    thought: Thought
    relation: str
    direction: Literal["outgoing", "incoming"]


@dataclass(frozen=True, slots=True)
class Related:
    links: list[Linked]
    hits: list[Hit]
    """The nearest other thoughts."""
    retrieval_mode: RetrievalMode
    notice: str | None = None


@dataclass(frozen=True, slots=True)
class Edit:
    """One row before and after a change. None stands for a row that did not exist."""

    subject: str
    """`thought`, `topic`, `sighting`, `link`, `review`, `job` or `token`."""
    thought_id: str | None
    before: dict[str, Any] | None
    after: dict[str, Any] | None


@dataclass(frozen=True, slots=True)
class Change:
    """One journal entry: everything that one operation did."""

    id: str
    at: datetime
    actor: str
    action: str
    reason: str | None
    project: str | None
    undoes: str | None
    undone_by: str | None
    """The undo that cancels it at present."""
    edits: list[Edit]
    """The first few; `edit_count` counts them all."""
    edit_count: int


@dataclass(frozen=True, slots=True)
class Stats:
    project: str
    total: int
    """Every thought of the project, hidden ones too."""
    live: int
    hidden: dict[str, int]
    """Counts by reason. One thought can have several."""
    pinned: int
    kinds: dict[str, int]
    global_total: int
    projects: dict[str, int]
    """The store's projects, with their totals. A token sees only its own."""
    embedding_model: str | None
    missing_embeddings: int
    """Thoughts of the project and the global scope that lack this model's vectors."""
    missing_embeddings_by_project: dict[str, int]
    """The same over the whole store. The global scope is listed as `(global)`."""


@dataclass(frozen=True, slots=True)
class Facets:
    """How many thoughts have each value, commonest first."""

    total: int
    kinds: dict[str, int]
    categories: dict[str, int]
    topics: dict[str, int]
    """The first hundred."""
    counted_by: Literal["database", "typesense"]


@dataclass(frozen=True, slots=True)
class Problem:
    place: str
    reason: str


@dataclass(frozen=True, slots=True)
class Backfill:
    """Counts are of thoughts."""

    model: str | None
    missing: int
    """How many lacked vectors at the start."""
    embedded: int
    failed: list[Problem]
    dry_run: bool
    stopped: str | None = None
    """Why the run ended early, if it did."""


@dataclass(frozen=True, slots=True)
class Maintenance:
    backfill: Backfill
    scrubbed: bool
    """Whether an interrupted erase was finished."""
    indexed: int = 0
    """How many thoughts were sent to Typesense."""
    notice: str | None = None
    """Why Typesense could not be brought up to date."""


@dataclass(frozen=True, slots=True)
class Import:
    added: int
    known: int
    """Items that an earlier import brought in, or that were erased since."""
    skipped: list[Problem]
    """What could not be read or stored."""
    warnings: list[Problem]
    files: int
    change_id: str | None
    """None when nothing was added."""


@dataclass(frozen=True, slots=True)
class Review:
    """Two thoughts that may be duplicates or in conflict."""

    id: str
    """Empty in a dry run."""
    project: str | None
    kind: ReviewKind
    status: ReviewStatus
    a: str
    """The id of the thought that was stored first."""
    b: str
    newer: Literal["a", "b"]
    """The one that was said last."""
    a_text: str
    """The first 2,000 characters."""
    b_text: str
    similarity: float | None
    judge: str
    """Who spoke last: `local`, `llm` or `reviewer`."""
    verdict: Verdict | None
    """While the review is open, the judge's advice."""
    reason: str | None
    survivor: str | None
    """After a merge or a replacement, the id of the thought that stayed or was written."""
    opened_at: datetime
    change_id: str | None
    """The change that holds the verdict."""


@dataclass(frozen=True, slots=True)
class Consolidation:
    """`examined` counts thoughts, and the next four count reviews."""

    change_id: str | None
    """None if no verdict was applied."""
    examined: int
    merged: int
    replaced: int
    kept: int
    opened: int
    llm_calls: int
    reviews: list[Review]
    """Those that the run opened or judged: the first thousand, settled ones first."""
    dry_run: bool
    notice: str | None = None
    """Which model failed, if one did."""


@dataclass(frozen=True, slots=True)
class Suspect:
    """An earlier thought that a new one may replace."""

    id: str
    content: str
    """The first 2,000 characters."""
    kind: ReviewKind
    reason: str


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    status: Literal["ok", "warning", "error"]
    detail: str


@dataclass(frozen=True, slots=True)
class Move:
    destination: str
    rows: dict[str, int]
    """By table. Each was read back and compared with the source."""


@dataclass(frozen=True, slots=True)
class Drift:
    """How Typesense differed from the store."""

    collection: str | None
    """The one that serves recall now."""
    documents: int
    differences: list[str]
    repaired: bool


@dataclass(frozen=True, slots=True)
class Token:
    name: str
    """The actor of its changes."""
    rights: Rights
    projects: tuple[str, ...] | None
    """None stands for all of them."""
    write_global: bool
    created_at: datetime
    revoked_at: datetime | None
    secret: str | None = field(default=None, repr=False)
    """Given once, when the token is made."""


@dataclass(frozen=True, slots=True)
class Run:
    """One attempt at a job, or one time that pg_cron queued it."""

    name: str
    job_id: str | None
    """None for a run of pg_cron."""
    worker: str
    status: JobStatus
    started_at: datetime
    finished_at: datetime | None
    error: str | None


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    name: str
    origin: str
    """What queued it: `schedule`, `pg_cron`, `write` or `hand`."""
    status: JobStatus
    attempts: int
    created_at: datetime
    due_at: datetime | None
    """When a queued job may start."""
    error: str | None
    """That of the last attempt."""


@dataclass(frozen=True, slots=True)
class Schedule:
    name: str
    every_seconds: int
    driver: Literal["builtin", "pg_cron", "off"]
    last_at: datetime | None


@dataclass(frozen=True, slots=True)
class JobReport:
    schedules: list[Schedule]
    jobs: list[Job]
    """Those that are queued, running or failed, newest first."""
    runs: list[Run]
    """Newest first."""
    notice: str | None = None
    """Why pg_cron's runs are missing, if they are."""
