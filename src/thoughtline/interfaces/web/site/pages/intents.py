"""The project's intents: which phrases map to which capabilities."""

from thoughtline.errors import InvalidInput
from thoughtline.interfaces.web.site.request_context import Page, Redirect, RequestContext, page


@page("GET /intents")
def intents(ctx: RequestContext) -> Page:
    part, answer, problem = ctx.memory.intents, None, None
    try:
        if phrase := ctx.query.get("try"):
            answer = part.explain(phrase)
    except InvalidInput as error:
        problem = error
    values = {
        "intents": part.list(**ctx.params("capability", "status"), **ctx.window()),
        "capabilities": part.capabilities(),
        "thresholds": part.thresholds(),
        "answer": answer,
    }
    return Page("intents", values, problem)


@page("GET /intents/prune", needs="write")
def prune_form(ctx: RequestContext) -> Page:
    preview = ctx.memory.intents.prune(**ctx.params("text", "capability"), dry_run=True)
    return Page("prune", {"intents": preview.intents})


@page("POST /intents/prune")
def prune(ctx: RequestContext) -> Redirect:
    wanted = ctx.params("text", "capability")
    done = ctx.memory.intents.prune(**wanted, reason=ctx.field_value("reason"))
    return ctx.back("/intents", done.change_id)
