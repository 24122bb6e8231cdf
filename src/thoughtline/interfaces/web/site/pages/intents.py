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
        "intents": part.list(**ctx.params("search", "capability", "status"), **ctx.window()),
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


@page("GET /intents/correct", needs="write")
def correct_form(ctx: RequestContext) -> Page:
    part, (text, wrong) = ctx.memory.intents, _phrase_and_capability(ctx)
    learned = {each.capability for each in part.list() if each.status != "unavailable"}
    others = sorted({*part.capabilities().registered, *learned} - {wrong})
    return Page("correct", {"text": text, "wrong": wrong, "others": others})


@page("POST /intents/correct")
def correct(ctx: RequestContext) -> Redirect:
    text, wrong = _phrase_and_capability(ctx)
    if meant := ctx.field_value("meant"):
        done = ctx.memory.intents.record(text, meant, state="filled", instead_of=wrong)
    else:
        done = ctx.memory.intents.correct(text, wrong)
    if not done.change_id:
        raise InvalidInput(done.notice or "Nothing was corrected.")
    return ctx.back("/intents", done.change_id)


def _phrase_and_capability(ctx: RequestContext) -> tuple[str, str]:
    if len(ctx.params("text", "capability")) < 2:
        raise InvalidInput("Try a phrase first, and correct it from its answer.")
    return ctx.query["text"], ctx.query["capability"]
