"""The pages that list the journal, show one change, and undo it."""

from thoughtline.errors import Conflict, UndoBlocked
from thoughtline.interfaces.web.site.request_context import Page, Redirect, RequestContext, page


@page("GET /journal")
def journal(ctx: RequestContext) -> Page:
    found = ctx.inspect.journal(**ctx.params("actor", "action"), **ctx.window())
    return Page("journal", {"journal": found, "excerpts": ctx.inspect.excerpts_for(found.changes)})


@page("GET /journal/{id}")
def change(ctx: RequestContext, id: str, problem: Exception | None = None) -> Page:
    found = ctx.memory.get_change(id, **ctx.window())
    blocker = problem.blocked_by if isinstance(problem, UndoBlocked) else None
    values = {"change": found, "excerpts": found.excerpts, "blocker": blocker}
    return Page("change", values, problem)


@page("POST /journal/{id}/undo")
def undo(ctx: RequestContext, id: str) -> Page | Redirect:
    try:
        return ctx.back("/journal", ctx.memory.undo(id, reason=ctx.field_value("reason")).id)
    except Conflict as error:
        return change(ctx, id, error)
