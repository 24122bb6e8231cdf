"""Reviews of possible duplicates and contradictions, open or resolved."""

import math
import re
from contextlib import suppress
from typing import Any

from thoughtline.errors import Conflict, InvalidInput, NotFound, ThoughtlineError
from thoughtline.interfaces.web.site.request_context import Page, Redirect, RequestContext, page
from thoughtline.records import Review

REVIEWS = 10


@page("GET /reviews")
def reviews(ctx: RequestContext, problem: Exception | None = None) -> Page | Redirect:
    wanted: dict[str, Any] = {"status": "open"} | ctx.params("status", "kind")
    found = ctx.memory.reviews.list(**wanted, **ctx.window(REVIEWS))
    if not found and ctx.page_number > 1 and not problem:
        last = max(1, math.ceil(ctx.inspect.count_reviews(**wanted) / REVIEWS))
        return Redirect(ctx.here(page=last, mark=REVIEWS, **ctx.params("done", "pair", "settled")))
    values = {"size": REVIEWS, "mark": _mark(ctx, len(found)), "pair": _just_changed(ctx)}
    return Page("reviews", _with_thoughts(ctx, found) | values, problem)


@page("POST /reviews")
def resolve_many(ctx: RequestContext) -> Page | Redirect:
    """Settle the ticked reviews, or with `every` all that the list's filter matches."""
    chosen: dict[str, Any] = {"ids": [v for k, v in ctx.form.items() if k.startswith("ticked-")]}
    if every := ctx.field_value("every"):
        chosen = {"every": every, "kind": ctx.field_value("kind")}
    elif not chosen["ids"]:
        return reviews(ctx, InvalidInput("Tick the reviews that you want to settle."))
    verdict: Any = ctx.form.get("verdict")
    result = ctx.memory.reviews.resolve_many(verdict, **chosen)
    if result.skipped and not result.settled:
        why = next(iter(result.skipped.values()))
        return reviews(ctx, Conflict(f"No review could take that verdict. {why}"))
    return ctx.back("/reviews", result.change_id, settled=len(result.settled))


@page("GET /reviews/{id}")
def review(ctx: RequestContext, id: str, problem: Exception | None = None) -> Page:
    values = _with_thoughts(ctx, [ctx.memory.reviews.get(id)])
    return Page("review", values | {"pair": _just_changed(ctx)}, problem)


@page("POST /reviews/{id}")
def resolve(ctx: RequestContext, id: str) -> Page | Redirect:
    verdict: Any = ctx.form.get("verdict")
    try:
        settled = ctx.memory.reviews.resolve(id, verdict, content=ctx.field_value("content"))
    except ThoughtlineError as error:
        return review(ctx, id, error)
    return ctx.back("/reviews", settled.change_id, pair=settled.id)


@page("POST /reviews/{id}/undo")
def undo(ctx: RequestContext, id: str) -> Redirect:
    memory = ctx.memory
    memory.reviews.undo(id, reason=ctx.field_value("reason"))
    done = memory.history(actor=memory.actor, action="undo", limit=1)
    return ctx.back(f"/reviews/{id}", done[0].id, pair=id)


def _mark(ctx: RequestContext, count: int) -> int | None:
    """The place on the page, from 1, of the pair that the keys act on, if the URL names one."""
    given = ctx.query.get("mark", "")
    return min(int(given), count, REVIEWS) if re.fullmatch(r"[1-9][0-9]?", given) else None


def _just_changed(ctx: RequestContext) -> Review | None:
    """The review that the change `done` has settled or reopened."""
    with suppress(InvalidInput, NotFound):
        if "pair" in ctx.query:
            return ctx.memory.reviews.get(ctx.query["pair"])
    return None


def _with_thoughts(ctx: RequestContext, found: list[Review]) -> dict[str, Any]:
    thoughts = {id: ctx.memory.get(id) for each in found for id in (each.a, each.b)}
    return {"reviews": found, "thoughts": thoughts}
