"""The topic pages: the tree, co-occurrence, candidates, clean-up suggestions and summaries."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from thoughtline.errors import Conflict, InvalidInput, NotFound, shown
from thoughtline.interfaces.web.site.request_context import Page, Redirect, RequestContext, page
from thoughtline.records import MAX_TOPIC_LEVELS, Scope, TaxonomyChange, TopicPair
from thoughtline.text.paths import depth_of

PAIRS = 30
THOUGHTS = 8
WEEKS_AND_CATEGORIES = 56
ROW = 28
WIDTH = 300
MAX_STROKE = 9


class Arc(NamedTuple):
    pair: TopicPair
    path: str
    stroke: float


class ArcDiagram(NamedTuple):
    rows: dict[str, int]
    """The y coordinate of each topic."""
    arcs: list[Arc]
    height: int


def lay_out(pairs: Sequence[TopicPair]) -> ArcDiagram:
    """Order topics depth-first, which keeps arcs short. `pairs` must have the strongest first."""
    partners = defaultdict(list)
    for pair in pairs:
        partners[pair.a].append(pair.b)
        partners[pair.b].append(pair.a)
    rows: dict[str, int] = {}
    waiting = [*partners][::-1]
    while waiting:
        if (topic := waiting.pop()) not in rows:
            rows[topic] = len(rows) * ROW + ROW // 2
            waiting += partners[topic][::-1]
    arcs = []
    for pair in pairs:
        top, bottom = sorted([rows[pair.a], rows[pair.b]])
        reach = min(WIDTH - MAX_STROKE, round((bottom - top) * 0.6) + ROW // 2)
        stroke = round(1 + (MAX_STROKE - 1) * pair.shared / pairs[0].shared, 1)
        arcs.append(Arc(pair, f"M0 {top}A{reach} {(bottom - top) // 2} 0 0 1 0 {bottom}", stroke))
    return ArcDiagram(rows, arcs, len(rows) * ROW)


@page("GET /topics")
def tree(ctx: RequestContext) -> Page:
    """Show a topic's children and grandchildren."""
    return _tree(ctx, ctx.query.get("topic"))


def _tree(ctx: RequestContext, label: str | None, problem: Exception | None = None) -> Page:
    memory, concept = ctx.memory, ctx.inspect.topic(label) if label else None
    path = concept.path if concept else None
    depth = min(MAX_TOPIC_LEVELS, (depth_of(path) if path else 0) + 2)
    below: dict[str | None, list[Any]] = {}
    for node in sorted(memory.taxonomy.tree(path, depth=depth), key=lambda node: -node.total):
        below.setdefault(node.parent, []).append(node)
    window = ctx.window()
    values = {
        "concept": concept,
        "notice": path and ctx.inspect.topic_notice(path),
        "branches": below.get(path, [])[window["offset"] :][: window["limit"]],
        "below": below,
        "listing": path and ctx.inspect.thoughts(topic=path, hidden=False, limit=THOUGHTS),
    }
    return Page("topics", values, problem)


@page("GET /topics/together")
def together(ctx: RequestContext) -> Page:
    pairs = ctx.memory.taxonomy.relationships(ctx.query.get("topic"), limit=PAIRS)
    return Page("topics_together", {"picture": lay_out(pairs)})


@page("GET /topics/candidates")
def candidates(ctx: RequestContext) -> Page:
    window = ctx.window()
    found = ctx.memory.taxonomy.candidates(limit=window["offset"] + window["limit"])
    return Page("topics_candidates", {"candidates": found[window["offset"] :]})


@page("GET /topics/tidy")
def tidy(ctx: RequestContext) -> Page:
    return Page("topics_tidy", {"refinement": ctx.memory.taxonomy.refine()})


@page("GET /topics/summaries")
def summaries(ctx: RequestContext) -> Page:
    wanted = ctx.params("category", "until")
    found = ctx.memory.taxonomy.summaries(**wanted, limit=WEEKS_AND_CATEGORIES)
    # The last week of a full page may be cut short, so the next page begins with it.
    earlier = found[-1].week if len(found) == WEEKS_AND_CATEGORIES else None
    whole = [each for each in found if each.week != earlier]
    return Page("topics_summaries", {"summaries": whole, "earlier": earlier})


@page("POST /topics/change")
def change(ctx: RequestContext) -> Page | Redirect:
    topic = ctx.form.get("topic", "")
    try:
        done = _apply(ctx, topic)
    except (Conflict, InvalidInput, NotFound) as error:
        return _tree(replace(ctx, path="/topics", query={"topic": topic}), topic, error)
    if "back" in ctx.form or not done.concept:
        return ctx.back("/topics", done.change_id)
    # An undo returns to this URL. The id then still means the topic, and the new path does not.
    return Redirect(ctx.url("/topics", topic=done.concept.id, done=done.change_id))


def _apply(ctx: RequestContext, topic: str) -> TaxonomyChange:
    taxonomy, to = ctx.memory.taxonomy, ctx.form.get("to", "")
    scope: Scope = "global" if "everywhere" in ctx.form else "project"
    match action := ctx.form.get("action"):
        case "promote":
            return taxonomy.promote(topic, scope=scope)
        case "rename":
            return taxonomy.rename(topic, to, scope=scope)
        case "merge":
            return taxonomy.merge(topic, to, scope=scope)
        case "move":
            create = "create" in ctx.form
            return taxonomy.move(topic, ctx.field_value("to"), create_parent=create, scope=scope)
    raise InvalidInput(f"A topic cannot be changed by {shown(action)}.")
