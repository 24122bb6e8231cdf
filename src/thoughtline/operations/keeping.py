"""The operations that look after the store."""

from typing import Annotated

from msgspec import Meta

from thoughtline import records
from thoughtline.memory import Memory
from thoughtline.operations.declaring import operation
from thoughtline.operations.paging import Limit

MAX_BACKFILL = 10_000


@operation("adds", "POST /v1/backfill")
def backfill_embeddings(
    memory: Memory,
    limit: Annotated[int, Meta(ge=1, le=MAX_BACKFILL)] = 500,
    since: str | None = None,
    include_archived: bool = True,
    dry_run: bool = False,
) -> records.Backfill:
    """Embed thoughts that lack vectors."""
    return memory.backfill(
        limit=limit, since=since, include_archived=include_archived, dry_run=dry_run
    )


@operation("reads", "GET /v1/jobs", tool=False)
def list_jobs(memory: Memory, limit: Limit = 20) -> records.JobReport:
    """The schedules, the jobs that are not done, and the latest runs. Needs admin rights."""
    return memory.jobs.report(limit=limit)


@operation("reads", "GET /v1/jobs/{id}", tool=False)
def get_job(memory: Memory, id: str) -> records.Job:
    """One job. Needs admin rights."""
    return memory.jobs.get(id)


@operation("adds", "POST /v1/jobs", tool=False)
def run_job(
    memory: Memory, name: str, confirm: bool = False, reason: str | None = None
) -> records.Job:
    """Queue a job for now. Needs admin rights, and confirm."""
    return memory.jobs.run(name, confirm=confirm, reason=reason)


@operation("adds", "POST /v1/jobs/{id}/retry", tool=False)
def retry_job(
    memory: Memory, id: str, confirm: bool = False, reason: str | None = None
) -> records.Job:
    """Queue a failed job again. Needs admin rights, and confirm."""
    return memory.jobs.retry(id, confirm=confirm, reason=reason)
