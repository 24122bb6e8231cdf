"""The results of maintenance, background jobs and token management."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from thoughtline.records.folders import Sync
from thoughtline.records.problems import Problem

BATCH_SIZE = 64
"""How many passages go into one call of the embedding model, by default."""

Rights = Literal["read", "write", "admin"]
JobStatus = Literal["queued", "running", "succeeded", "failed"]
CronState = Literal["unsupported", "absent", "forbidden", "unreachable", "available"]
"""Whether pg_cron can be used. Always `unsupported` on SQLite."""
Progress = Callable[[str, int, int], None]
"""A callback for long operations. Receives the step's name, the amount done and the total."""


@dataclass(frozen=True, slots=True)
class Backfill:
    """The result of embedding the thoughts that lacked vectors. Counts are of thoughts."""

    model: str | None
    missing: int
    """How many lacked vectors at the start."""
    embedded: int
    failed: list[Problem]
    dry_run: bool
    stopped: str | None = None
    """Why the run ended early, if it did."""


@dataclass(frozen=True, slots=True)
class Filing:
    """The result of classifying thoughts by category and topic. Counts are of thoughts."""

    filed: int = 0
    """Thoughts whose category or topics were set or changed."""
    waiting: int = 0
    """Thoughts still queued for the LLM."""
    failed: int = 0
    """Thoughts that the LLM failed to classify, and that are no longer retried."""
    llm_calls: int = 0
    notice: str | None = None
    """Which model failed, if one did."""


@dataclass(frozen=True, slots=True)
class Maintenance:
    backfill: Backfill
    scrubbed: bool
    """True if this run completed an interrupted erase."""
    indexed: int = 0
    """How many thoughts were sent to Typesense."""
    notice: str | None = None
    """Why Typesense could not be brought up to date."""
    filing: Filing = Filing()
    promoted: int = 0
    """How many candidate topics became canonical."""
    folders: list[Sync] = field(default_factory=list)
    """The syncs of the folders that are registered on this machine."""


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    status: Literal["ok", "warning", "error"]
    detail: str


@dataclass(frozen=True, slots=True)
class Drift:
    """The differences found between the Typesense index and the store."""

    collection: str | None
    """The Typesense collection that now serves recall."""
    documents: int
    differences: list[str]
    repaired: bool


@dataclass(frozen=True, slots=True)
class Token:
    name: str
    """Recorded as the actor of the changes made with this token."""
    rights: Rights
    projects: tuple[str, ...] | None
    """The projects that it may access. None means all."""
    write_global: bool
    """Whether it may change thoughts in the global scope."""
    created_at: datetime
    revoked_at: datetime | None
    secret: str | None = field(default=None, repr=False)
    """Returned only once, when the token is created."""


@dataclass(frozen=True, slots=True)
class Run:
    """One attempt at a job, or one occasion on which pg_cron queued it."""

    name: str
    job_id: str | None
    """The ID of the job, or None for a run of pg_cron."""
    worker: str
    status: JobStatus
    started_at: datetime
    finished_at: datetime | None
    error: str | None
    backlog: int | None = None
    """For a task with a backlog, how many thoughts were still waiting after a successful run."""


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    name: str
    origin: str
    """What queued it: `schedule`, `pg_cron`, `write`, or `hand` for a manual request."""
    status: JobStatus
    attempts: int
    created_at: datetime
    due_at: datetime | None
    """When a queued job may start."""
    error: str | None
    """The error of the last attempt."""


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
    """Queued, running and failed jobs, newest first."""
    runs: list[Run]
    """The recent runs, newest first."""
    notice: str | None = None
    """Why pg_cron's runs are missing, if they are."""
    warnings: list[str] = field(default_factory=list)
    """Says if no worker is running, the queue has stalled, or a backlog does not shrink."""
    reviews: dict[str, dict[str, int]] = field(default_factory=dict)
    """How many reviews of the project and the global scope there are, by kind and then status."""


@dataclass(frozen=True, slots=True)
class Duty:
    """The schedule and state of one task under one scheduler: the workers or pg_cron."""

    name: str
    scheduler: Literal["builtin", "pg_cron"]
    schedule: str
    """An interval in words, or pg_cron's schedule expression."""
    state: Literal["enabled", "disabled", "standby"]
    """`standby` means that the workers queue the task only if pg_cron fails to."""
    last_run: Run | None


@dataclass(frozen=True, slots=True)
class JobBoard:
    duties: list[Duty]
    running: list[Run]
    queue: dict[str, dict[JobStatus, int]]
    """How many jobs each task has in each status. A failure counts until the task succeeds."""
    warnings: list[str]
    cron: CronState
    failing: list[Run]
    """The last run of each task, if it failed."""
    last_success: dict[str, datetime]
    """When each task's last successful run began. Its failures before that are mended."""
