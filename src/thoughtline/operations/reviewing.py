"""The operations of consolidation. A tool's docstring is what the model reads."""

from typing import Annotated, Literal

from msgspec import Meta

from thoughtline import records
from thoughtline.memory import Memory
from thoughtline.operations.declaring import operation
from thoughtline.operations.paging import Limit, Offset, ReviewPage, page
from thoughtline.records import ReviewKind, ReviewStatus, Verdict


@operation("reads", "GET /v1/reviews")
def list_reviews(
    memory: Memory,
    limit: Limit = 10,
    offset: Offset = 0,
    *,
    status: Literal[ReviewStatus, "all"] = "open",
    kind: ReviewKind | None = None,
) -> ReviewPage:
    """Pairs that may be duplicates or in conflict."""
    found = memory.reviews.list(status=status, kind=kind, limit=limit + 1, offset=offset)
    return ReviewPage(*page(found, limit, offset))


@operation("reads", "GET /v1/reviews/{id}", tool=False)
def get_review(memory: Memory, id: str) -> records.Review:
    """One review."""
    return memory.reviews.get(id)


@operation("alters", "POST /v1/reviews/{id}/resolve")
def resolve_review(
    memory: Memory,
    id: str,
    verdict: Verdict,
    *,
    content: Annotated[str, Meta(description="A new text to replace both")] | None = None,
    reason: str | None = None,
) -> records.Review:
    """Settle a review. replace keeps the newer. Reversible."""
    return memory.reviews.resolve(id, verdict, content=content, reason=reason)


@operation("alters", "POST /v1/reviews/{id}/undo", tool=False)
def undo_review(memory: Memory, id: str, reason: str | None = None) -> records.Review:
    """Take one verdict back."""
    return memory.reviews.undo(id, reason=reason)


@operation("alters", "POST /v1/consolidate", tool=False)
def consolidate(memory: Memory, dry_run: bool = False) -> records.Consolidation:
    """Examine the new and changed thoughts, apply what is safe, and open reviews for the rest."""
    return memory.consolidate(dry_run=dry_run)
