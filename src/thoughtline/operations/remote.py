"""The library methods that REST and MCP offer, under their released names.

The default MCP tools are part of every prompt, so their descriptions are kept short and most of
their arguments go unexplained. `expose` says what each option does.
"""

from dataclasses import dataclass, make_dataclass
from functools import partial
from typing import Annotated, Any

from msgspec import Meta

from thoughtline import records
from thoughtline.errors import InvalidInput, NotFound
from thoughtline.facades.admin import Jobs, Reviews, Tokens
from thoughtline.facades.intents import Intents
from thoughtline.facades.projects import Projects
from thoughtline.facades.taxonomy import Taxonomy
from thoughtline.memory import Memory
from thoughtline.operations import agents
from thoughtline.operations.declaration import REQUIRED
from thoughtline.operations.operation import MAX_PAGE, expose

MAX_BATCH = 1000
MAX_BACKFILL = 10_000

_Objects = Annotated[list[dict[str, Any]], Meta(max_length=MAX_BATCH)]
_FILTERS = ["metadata", "author", "thread", "kind", "since", "until"]


def _wrapper(name: str, field: str, item: Any, *more: tuple[str, Any]) -> type:
    """A record that holds a list, because a remote result is always a JSON object."""
    return make_dataclass(name, [(field, list[item]), *more], frozen=True, slots=True)


def _page(name: str, field: str, item: Any) -> type:
    """A record for one page of a list. Its `next_offset` is None on the last page."""
    return _wrapper(name, field, item, ("next_offset", int | None))


def _cursor_page(name: str, field: str, item: Any) -> type:
    """A page that has a `next_cursor` too. One that was asked for by cursor has no offset."""
    return _wrapper(name, field, item, ("next_offset", int | None), ("next_cursor", str | None))


@dataclass(frozen=True, slots=True)
class Resolution:
    concept: records.Concept | None
    nearest: list[records.Concept]
    """Filled only if the label means no concept, or several."""


def _resolve_concept(memory: Memory, label: str) -> Resolution:
    """Get the category or topic that a label means, or else the nearest ones.

    Args:
        label: A concept's path, id, URI or one of its names.
    """
    try:
        return Resolution(memory.taxonomy.get(label), [])
    except (NotFound, InvalidInput):
        return Resolution(None, memory.taxonomy.nearest(label))


@dataclass(frozen=True, slots=True)
class ProjectPage:
    projects: list[records.Project]
    next_after: str | None
    """The `after` of the next page. None on the last page."""


@dataclass(frozen=True, slots=True)
class TokenPage:
    tokens: list[records.Token]
    next_offset: int | None


def _list_projects(memory: Memory, limit: int = MAX_PAGE, after: str | None = None) -> ProjectPage:
    """List the projects that the token is for, by name.

    Args:
        limit: Return at most this many.
        after: The `next_after` of the previous page.
    """
    found = memory.projects.list(limit=limit + 1, after=after)
    return ProjectPage(found[:limit], found[limit - 1].name if len(found) > limit else None)


_rest = partial(expose, tool=False)
_topics = partial(expose, tool="topics")
_governance = partial(expose, tool="governance")
_intents = partial(expose, tool="intents")
_erase = partial(expose, tool="erase")
_conversations = partial(expose, tool="conversations")

# fmt: off
_EXPOSED = [
    # Reading thoughts
    expose("search_thoughts", Memory.recall, "reads", "POST /v1/search", explain=["as_of"],
        unlisted=_FILTERS),
    expose("recall_context", Memory.context, "reads", "POST /v1/context",
        description="Memories for a task, within a token budget.",
        defaults={"query": REQUIRED}, unlisted=_FILTERS),
    expose("get_project_context", Memory.context, "reads", "GET /v1/brief",
        description="Project rules and decisions. Call first.",
        unlisted=["topic", "category", "as_of", "include_hidden", *_FILTERS]),
    expose("ask_memory", Memory.ask, "reads", "POST /v1/ask",
        description="Answer a question, citing thoughts.",
        unlisted=["budget", "topic", "category", "as_of"]),
    expose("summarize_thoughts", Memory.summarize, "reads", "POST /v1/summary",
        unlisted=["category", "limit", "prose"]),
    expose("related_thoughts", Memory.related, "reads", "GET /v1/thoughts/{id}/related"),
    expose("list_thoughts", Memory.browse, "reads", "GET /v1/thoughts",
        unlisted=["author", "thread", "metadata", "pinned", "since", "until", "cursor"],
        defaults={"limit": 20}, into=_cursor_page("ThoughtPage", "thoughts", records.Thought)),
    expose("get_thought", Memory.get, "reads", "GET /v1/thoughts/{id}",
        description="One whole thought. Id prefixes work everywhere."),
    expose("read_document", Memory.read_document, "reads", "GET /v1/documents",
        description="Read a file by path or path:12-40, or a section by id.",
        unlisted=["budget", "as_of"]),
    expose("thought_stats", Memory.stats, "reads", "GET /v1/stats"),
    _rest("thought_facets", Memory.facets, "reads", "GET /v1/facets"),
    _rest("list_changes", Memory.history, "reads", "GET /v1/changes",
        defaults={"limit": 20}, into=_cursor_page("ChangePage", "changes", records.Change)),
    _rest("get_change", Memory.get_change, "reads", "GET /v1/changes/{id}",
        aliases={"change_id": "id"}),

    # Changing thoughts
    expose("capture_thought", Memory.capture, "adds", "POST /v1/thoughts",
        description="Remember one self-contained fact, decision or preference. Times are ISO 8601."
        " Settle any in may_replace that it outdates. Reuse nearest_topics.",
        explain=["topics", "confidence", "supersedes"], unlisted=["reason"],
        then=Memory.with_suggestions),
    _rest("capture_thoughts", Memory.capture_many, "adds", "POST /v1/thought-batches",
        types={"items": _Objects}, into=_wrapper("Batch", "thoughts", records.Thought)),
    expose("update_thought", Memory.revise, "alters", "PATCH /v1/thoughts/{id}",
        description="Correct a thought, or record its outcome."
        " If the fact changed, capture with supersedes.",
        explain=["clear"], unlisted=["author", "thread", "at", "source", "metadata", "expected"],
        omit=["supersedes"], defaults={"clear": None}, types={"kind": str}),
    expose("archive_thought", Memory.archive, "alters", "POST /v1/thoughts/{id}/archive"),
    _rest("erase_thought", Memory.erase, "alters", "POST /v1/thoughts/{id}/erase"),
    _erase("preview_erase", Memory.preview_erase, "reads", "POST /v1/erasures/preview",
        explain=["words", "source", "related"], defaults={"limit": 20}),
    _erase("erase_thoughts", Memory.erase_many, "alters", "POST /v1/erasures",
        description="Erase for good what preview_erase listed, once the user has agreed to that"
        " list. Repeat its arguments. Needs admin rights.",
        explain=["expect"], defaults={"expect": REQUIRED}),
    expose("link_thoughts", Memory.link, "adds", "POST /v1/links",
        description="Link ids: a depends_on b, a contradicts b.",
        unlisted=["reason"]),
    _rest("unlink_thoughts", Memory.unlink, "alters", "DELETE /v1/links"),
    _rest("undo_change", Memory.undo, "alters", "POST /v1/changes/{id}/undo",
        aliases={"change_id": "id"}),

    # Conversations
    _conversations("observe_conversation", Memory.observe, "adds", "POST /v1/observations",
        explain=["messages", "thread", "wait"], types={"messages": _Objects}),
    _conversations("get_observation", Memory.observation, "reads", "GET /v1/observations/{id}",
        aliases={"job_id": "id"}),
    _conversations("reflect_on_turns", Memory.reflect, "adds", "POST /v1/reflections"),
    _conversations("explain_brief", Memory.brief, "reads", "GET /v1/brief/lines"),

    # For the hooks of `connect --url`
    _rest("get_access", agents.access, "reads", "GET /v1/access"),
    _rest("session_context", agents.session_context, "reads", "POST /v1/hooks/context"),
    _rest("earlier_project", agents.earlier_project, "reads", "POST /v1/hooks/earlier-project"),
    _rest("observe_turns", agents.observe_turns, "adds", "POST /v1/hooks/turns",
        types={"turns": agents.Turns}),
    _rest("import_note", agents.import_note, "alters", "POST /v1/hooks/notes"),

    # Consolidation
    expose("list_unsettled", Memory.unsettled, "reads", "GET /v1/unsettled",
        description="Pairs that wait for settle_thoughts.", unlisted=["limit", "offset"],
        defaults={"limit": 10}, into=_page("UnsettledPage", "pairs", records.Unsettled)),
    expose("settle_thoughts", Memory.settle, "alters", "POST /v1/settlements",
        description="Say what thought id is to the earlier thought other. Reversible.",
        unlisted=["reason"], types={"answers": list[records.Judgement]}),
    expose("list_reviews", Reviews.list, "reads", "GET /v1/reviews",
        description="Possible duplicates and conflicts.", unlisted=["status", "kind"],
        defaults={"limit": 10, "status": "open"},
        into=_page("ReviewPage", "reviews", records.Review)),
    _rest("get_review", Reviews.get, "reads", "GET /v1/reviews/{id}"),
    expose("resolve_review", Reviews.resolve, "alters", "POST /v1/reviews/{id}/resolve",
        description="Settle a review. replace keeps the newer. Reversible.",
        unlisted=["content", "reason"]),
    _rest("resolve_reviews", Reviews.resolve_many, "alters", "POST /v1/review-resolutions"),
    _rest("undo_review", Reviews.undo, "alters", "POST /v1/reviews/{id}/undo"),
    _rest("consolidate", Memory.consolidate, "alters", "POST /v1/consolidate"),

    # Reading the taxonomy
    _topics("list_topics", Taxonomy.tree, "reads", "GET /v1/topics",
        description="The topic tree with counts. Start with depth 1 for an overview.",
        explain=["topic"], types={"depth": Annotated[int, Meta(ge=1, le=records.MAX_TOPIC_LEVELS)]},
        into=_page("TopicPage", "topics", records.TopicNode)),
    _topics("related_topics", Taxonomy.relationships, "reads", "GET /v1/topics/relationships",
        defaults={"limit": 20}, into=_page("PairPage", "pairs", records.TopicPair)),
    _topics("discover_thoughts", Taxonomy.discover, "reads", "GET /v1/thoughts/{id}/discover"),
    _rest("list_concepts", Taxonomy.list, "reads", "GET /v1/concepts",
        into=_page("ConceptPage", "concepts", records.Concept)),
    _topics("resolve_concept", _resolve_concept, "reads", "GET /v1/concepts/resolve"),
    _topics("refine_topics", Taxonomy.refine, "reads", "GET /v1/topics/refinement"),
    _topics("weekly_summaries", Taxonomy.summaries, "reads", "GET /v1/weekly-summaries",
        defaults={"limit": 14}, into=_wrapper("Summaries", "summaries", records.WeeklySummary)),
    _topics("taxonomy_health", Taxonomy.health, "reads", "GET /v1/taxonomy/health"),
    _rest("taxonomy_snapshots", Taxonomy.snapshots, "reads", "GET /v1/taxonomy/snapshots",
        into=_wrapper("Snapshots", "snapshots", records.Health)),

    # Changing the taxonomy
    _governance("define_topic", Taxonomy.define, "alters", "POST /v1/topics",
        explain=["category", "broader"]),
    _governance("promote_topic", Taxonomy.promote, "alters", "POST /v1/topics/promote"),
    _governance("rename_topic", Taxonomy.rename, "alters", "POST /v1/topics/rename"),
    _governance("merge_topics", Taxonomy.merge, "alters", "POST /v1/topics/merge"),
    _governance("move_topic", Taxonomy.move, "alters", "POST /v1/topics/move",
        defaults={"parent": None}),
    _rest("new_taxonomy_version", Taxonomy.new_version, "alters", "POST /v1/taxonomy/versions"),
    _governance("refile_thoughts", Taxonomy.refile, "adds", "POST /v1/refile",
        description="File thoughts now. What callers have stated stays."
        " failed and all need admin rights."),

    # Intents
    _intents("resolve_intent", Intents.resolve, "reads", "POST /v1/intents/resolve",
        description="Which capability a request means."
        " Act on explicit or shortcut, confirm a suggest, and otherwise ask.",
        explain=["text", "explicit"], unlisted=["as_of"]),
    _intents("record_intent", Intents.record, "adds", "POST /v1/intents",
        description="Report how a request ended. Only one that ran to its end is filled, and"
        " teaches. Set followed if you acted on a shortcut.",
        explain=["text", "state", "run_id", "followed", "instead_of"], unlisted=["at"],
        types={"state": str}),
    _intents("correct_intent", Intents.correct, "alters", "POST /v1/intents/correct",
        explain=["text", "wrong"], unlisted=["run_id"]),
    _intents("list_intents", Intents.list, "reads", "GET /v1/intents",
        omit=["text"], defaults={"limit": 20}, into=_page("IntentPage", "intents", records.Intent)),
    _intents("explain_intent", Intents.explain, "reads", "POST /v1/intents/explain"),
    _intents("prune_intents", Intents.prune, "alters", "POST /v1/intents/prune"),
    _intents("reset_intents", Intents.reset, "alters", "POST /v1/intents/reset"),
    _intents("list_capabilities", Intents.capabilities, "reads", "GET /v1/capabilities"),
    _intents("register_capabilities", Intents.register, "alters", "POST /v1/capabilities",
        explain=["only"], unlisted=["reason"]),
    _intents("unregister_capabilities", Intents.unregister, "alters",
        "POST /v1/capabilities/unregister"),

    # Projects. A name may hold slashes, so it is never part of the path.
    _rest("list_projects", _list_projects, "reads", "GET /v1/projects"),
    _rest("export_project", Projects.export, "reads", "POST /v1/projects/export"),
    _rest("erase_project", Projects.erase, "alters", "POST /v1/projects/erase"),
    _rest("keep_turns", Projects.keep_turns, "alters", "POST /v1/projects/keep-turns",
        defaults={"days": None}),

    # Tokens
    _rest("create_token", Tokens.create, "adds", "POST /v1/tokens"),
    _rest("list_tokens", Tokens.list, "reads", "GET /v1/tokens", into=TokenPage),
    _rest("revoke_token", Tokens.revoke, "alters", "POST /v1/tokens/revoke"),

    # Maintenance
    expose("backfill_embeddings", Memory.backfill, "adds", "POST /v1/backfill",
        omit=["all_projects", "until", "batch_size", "concurrency", "prune"],
        defaults={"limit": 500}, types={"limit": Annotated[int, Meta(ge=1, le=MAX_BACKFILL)]}),
    _rest("list_jobs", Jobs.report, "reads", "GET /v1/jobs"),
    _rest("get_job", Jobs.get, "reads", "GET /v1/jobs/{id}"),
    _rest("run_job", Jobs.run, "adds", "POST /v1/jobs"),
    _rest("retry_job", Jobs.retry, "adds", "POST /v1/jobs/{id}/retry"),
]
# fmt: on

OPERATIONS = {operation.name: operation for operation in _EXPOSED}
