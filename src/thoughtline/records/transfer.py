"""The results of importing files, observing conversations, exporting and copying."""

from dataclasses import dataclass, field
from typing import Literal

from thoughtline.records.problems import Problem
from thoughtline.records.reviews import Review
from thoughtline.records.thoughts import Thought


@dataclass(frozen=True, slots=True)
class Import:
    added: int
    """The number of new thoughts."""
    known: int
    """Items skipped because they were imported before, even if erased since."""
    skipped: list[Problem]
    """Files and items that could not be read or stored."""
    warnings: list[Problem]
    files: int
    change_id: str | None
    """None when nothing was changed."""
    superseded: int = 0
    """Thoughts replaced by an edited version of their item."""
    expired: int = 0
    """Thoughts that expired because they were removed from their note."""
    formats: dict[str, int] = field(default_factory=dict)
    """The number of files read in each format."""
    left_out: dict[str, int] = field(default_factory=dict)
    """Counts of content ignored on purpose, such as tool output, by kind."""
    dry_run: bool = False
    records: int = 0
    """Plugin records restored from an export. Always 0 in a dry run."""
    updated: int = 0
    """Known thoughts whose file, line, heading, step number, date, kind or metadata has changed."""
    unembedded: int = 0
    """Thoughts that wait for the job `backfill`, and are found by their words alone until then."""


@dataclass(frozen=True, slots=True)
class Export:
    path: str
    format: Literal["jsonl", "markdown"]
    projects: list[str]
    counts: dict[str, int]
    """The number of records written, by type."""
    notice: str | None = None
    """Names any data that the export omits."""


@dataclass(frozen=True, slots=True)
class Copy:
    destination: str
    rows: dict[str, int]
    """Rows copied, by table. Each table was read back and compared with the source."""


@dataclass(frozen=True, slots=True)
class Step:
    name: Literal["observe", "rewind", "reflect", "triage", "promote"]
    """`rewind` is listed only if stored turns were taken back in their transcript."""
    count: int
    """The turns that `observe` stored or `rewind` retired, or the thoughts of a later step."""
    change_id: str | None
    """The change that this step made, or None if it had nothing to do."""


@dataclass(frozen=True, slots=True)
class Observation:
    steps: list[Step]
    thoughts: list[Thought]
    """Up to 1,000 thoughts that the steps after `observe` handled, in their final state."""
    reviews: list[Review]
    """The duplicates and conflicts that triage found."""
    threads: list[str]
    """Up to 1,000 threads of the given turns."""
    skipped: list[Problem]
    left_out: dict[str, int]
    """Counts of content ignored on purpose, such as tool output, by kind."""
    llm_calls: int = 0
    notice: str | None = None
    """Which model failed, if one did."""
    job_id: str | None = None
    """Set if the steps after `observe` were left to a job. `Memory.observation` takes it."""


@dataclass(frozen=True, slots=True)
class ObservationJob:
    """The work that `observe(wait=False)` has left to a worker."""

    id: str
    status: Literal["pending", "succeeded", "failed"]
    thoughts: list[Thought]
    """Up to 1,000 statements that were drawn from the turns. Empty while the job is pending."""
    notice: str | None
    """What to do about a failure, or how many turns still wait for the LLM."""
