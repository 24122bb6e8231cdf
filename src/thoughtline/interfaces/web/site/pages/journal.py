"""The pages that list the journal, show one change, and undo it."""

from collections.abc import Iterable

from thoughtline.errors import Conflict, UndoBlocked
from thoughtline.interfaces.web.site.request_context import Page, Redirect, RequestContext, page
from thoughtline.records import Change


@page("GET /journal")
def journal(ctx: RequestContext) -> Page:
    found = ctx.inspect.journal(**ctx.params("actor", "action"), **ctx.window())
    return Page("journal", {"journal": found, "excerpts": excerpts_for(ctx, found.changes)})


@page("GET /journal/{id}")
def change(ctx: RequestContext, id: str, problem: Exception | None = None) -> Page:
    found = ctx.memory.get_change(id, **ctx.window())
    blocker = problem.blocked_by if isinstance(problem, UndoBlocked) else None
    values = {"change": found, "excerpts": excerpts_for(ctx, [found]), "blocker": blocker}
    return Page("change", values, problem)


@page("POST /journal/{id}/undo")
def undo(ctx: RequestContext, id: str) -> Page | Redirect:
    try:
        return ctx.back("/journal", ctx.memory.undo(id, reason=ctx.field_value("reason")).id)
    except Conflict as error:
        return change(ctx, id, error)


def excerpts_for(ctx: RequestContext, changes: Iterable[Change]) -> dict[str, str]:
    """Excerpts of the thoughts that these changes refer to, by id."""
    ids = set()
    for edit in (edit for change in changes for edit in change.edits):
        rows = edit.before or {}, edit.after or {}
        ids |= {
            edit.thought_id,
            *(row.get(n) for row in rows for n in ("other_id", "superseded_by")),
        }
    return ctx.inspect.excerpts(filter(None, ids))
