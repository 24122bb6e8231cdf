"""The tools. Their docstrings are what the model reads."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from thoughtline import records
from thoughtline.mcp.declaring import tool
from thoughtline.memory import Memory
from thoughtline.records import Kind, Scope
from thoughtline.text.values import check_count

MAX_PAGE = 100
MAX_BACKFILL = 10_000


@tool("adds")
def capture_thought(
    memory: Memory,
    content: str,
    kind: Kind | None = None,
    scope: Scope | None = None,
    topics: Annotated[list[str], Meta(description="Paths like ops:hosting")] | None = None,
    category: str | None = None,
    author: str | None = None,
    thread: str | None = None,
    at: str | None = None,
    source: str | None = None,
    confidence: Annotated[float, Meta(description="0 to 1")] | None = None,
    valid_until: str | None = None,
    supersedes: Annotated[str, Meta(description="Id of the thought it replaces")] | None = None,
    metadata: dict[str, Any] | None = None,
) -> records.Thought:
    """Remember one self-contained fact, decision or preference. Times are ISO 8601."""
    return memory.capture(
        content,
        kind=kind,
        scope=scope,
        topics=topics,
        category=category,
        author=author,
        thread=thread,
        at=at,
        source=source,
        confidence=confidence,
        valid_until=valid_until,
        supersedes=supersedes,
        metadata=metadata,
    )


@tool("reads")
def search_thoughts(
    memory: Memory,
    query: str,
    limit: int = 10,
    topic: str | None = None,
    category: str | None = None,
    as_of: Annotated[str, Meta(description="What held at that time")] | None = None,
    include_hidden: bool = False,
) -> records.Recall:
    """Search by meaning and words. Each hit says why it ranks there."""
    return memory.recall(
        query,
        limit=_page(limit),
        topic=topic,
        category=category,
        as_of=as_of,
        include_hidden=include_hidden,
    )


@tool("reads")
def recall_context(
    memory: Memory,
    query: str,
    budget: int = 800,
    topic: str | None = None,
    category: str | None = None,
    as_of: str | None = None,
    include_hidden: bool = False,
) -> records.Context:
    """What is remembered about a task, within a token budget. Empty if nothing is."""
    return memory.context(
        query,
        budget=budget,
        topic=topic,
        category=category,
        as_of=as_of,
        include_hidden=include_hidden,
    )


@tool("reads")
def get_project_context(memory: Memory, budget: int = 800) -> records.Context:
    """The project's brief: pinned thoughts, rules, decisions. Call at the start."""
    return memory.context(budget=budget)


@tool("reads")
def summarize_thoughts(
    memory: Memory,
    query: str | None = None,
    topic: str | None = None,
    budget: int = 400,
    as_of: str | None = None,
    include_hidden: bool = False,
) -> records.Summary:
    """Sum up thoughts in their own sentences, citing ids."""
    return memory.summarize(
        query, topic=topic, budget=budget, as_of=as_of, include_hidden=include_hidden
    )


@tool("reads")
def related_thoughts(
    memory: Memory, id: str, limit: int = 10, as_of: str | None = None, include_hidden: bool = False
) -> records.Related:
    """A thought's links and nearest thoughts."""
    return memory.related(id, limit=_page(limit), as_of=as_of, include_hidden=include_hidden)


@tool("reads")
def list_thoughts(
    memory: Memory,
    limit: int = 20,
    offset: int = 0,
    kind: Kind | None = None,
    topic: str | None = None,
    category: str | None = None,
    as_of: str | None = None,
    include_hidden: bool = False,
) -> dict[str, list[records.Thought]]:
    """List thoughts, newest first."""
    page = memory.browse(
        limit=_page(limit),
        offset=offset,
        kind=kind,
        topic=topic,
        category=category,
        as_of=as_of,
        include_hidden=include_hidden,
    )
    return {"thoughts": page}


@tool("reads")
def get_thought(memory: Memory, id: str) -> records.Thought:
    """One whole thought. An id's prefix works everywhere."""
    return memory.get(id)


@tool("alters")
def update_thought(
    memory: Memory,
    id: str,
    content: str | None = None,
    outcome: Literal["confirmed", "refuted"] | None = None,
    kind: str | None = None,
    topics: list[str] | None = None,
    category: str | None = None,
    confidence: float | None = None,
    valid_until: str | None = None,
    pinned: bool | None = None,
    archived: bool | None = None,
    clear: Annotated[list[str], Meta(description="Fields to empty")] | None = None,
    reason: str | None = None,
) -> records.Thought:
    """Correct a thought, or record its outcome. If the fact changed, capture with supersedes."""
    given = {
        "content": content,
        "outcome": outcome,
        "kind": kind,
        "topics": topics,
        "category": category,
        "confidence": confidence,
        "valid_until": valid_until,
        "pinned": pinned,
        "archived": archived,
    }
    stated = {name: value for name, value in given.items() if value is not None}
    return memory.revise(id, reason=reason, clear=clear or (), **stated)


@tool("alters")
def archive_thought(memory: Memory, id: str, reason: str | None = None) -> records.Thought:
    """Hide a thought from recall. Reversible."""
    return memory.archive(id, reason=reason)


@tool("adds")
def link_thoughts(memory: Memory, a: str, b: str, relation: str = "relates_to") -> records.Link:
    """Link ids a and b, such as a depends_on b, or a contradicts b."""
    return memory.link(a, b, relation)


@tool("reads")
def thought_stats(memory: Memory) -> records.Stats:
    """Count thoughts and missing embeddings."""
    return memory.stats()


@tool("adds")
def backfill_embeddings(
    memory: Memory,
    limit: int = 500,
    since: str | None = None,
    include_archived: bool = True,
    dry_run: bool = False,
) -> records.Backfill:
    """Embed thoughts that lack vectors."""
    check_count(limit, "limit", 1, MAX_BACKFILL)
    return memory.backfill(
        limit=limit, since=since, include_archived=include_archived, dry_run=dry_run
    )


def _page(limit: int) -> int:
    return check_count(limit, "limit", 1, MAX_PAGE)
