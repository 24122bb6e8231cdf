"""The recall lab: a query's hits now and at a past time, and the hidden thoughts that match."""

from typing import Any

from thoughtline.errors import InvalidInput
from thoughtline.interfaces.web.site.request_context import Page, RequestContext, page
from thoughtline.text.times import parse_time, to_datetime

HITS = 10


@page("GET /recall")
def recall(ctx: RequestContext) -> Page:
    values: dict[str, Any] = {"now": None, "then": None, "hidden": []}
    if not (query := ctx.query.get("q")):
        return Page("recall", values)
    memory, narrowed = ctx.memory, ctx.params("topic", "category")
    try:
        now = memory.recall(query, limit=HITS, **narrowed)
        with_hidden = memory.recall(query, limit=2 * HITS, include_hidden=True, **narrowed)
        if when := ctx.query.get("as_of"):
            as_of = to_datetime(parse_time(when, "The time"))
            values["then"] = memory.recall(query, limit=HITS, as_of=as_of, **narrowed)
            values["as_of"] = as_of
    except InvalidInput as error:
        return Page("recall", values, error)
    # Show only the hidden thoughts that would otherwise have been among the hits.
    floor = now.hits[-1].score if len(now.hits) == HITS else 0
    hidden = [h for h in with_hidden.hits if h.why.hidden and h.why.relevance >= floor][:HITS]
    return Page("recall", values | {"now": now, "hidden": hidden})
