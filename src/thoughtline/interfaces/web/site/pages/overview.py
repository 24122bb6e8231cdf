"""The status pages: the overview, the project switcher, and the whole store's jobs."""

from thoughtline.errors import InvalidInput
from thoughtline.interfaces.web.site.request_context import Page, Redirect, RequestContext, page

RUNS = 25


@page("GET /")
def overview(ctx: RequestContext) -> Page:
    days = ctx.memory.taxonomy.snapshots()[::-1]
    return Page("overview", {"overview": ctx.inspect.overview(), "days": days})


@page("GET /projects")
def projects(ctx: RequestContext) -> Page:
    return Page("projects", {"projects": ctx.inspect.projects()})


@page("GET /jobs", needs="admin")
def jobs(ctx: RequestContext) -> Page:
    values = {"board": ctx.inspect.board(), "runs": [], "size": RUNS}
    values["runnable"] = ctx.inspect.runnable_jobs()
    wanted = ctx.params("name", "status", "since", "until")
    try:
        values["runs"] = ctx.memory.jobs.runs(**wanted, **ctx.window(RUNS))
    except InvalidInput as error:
        return Page("jobs", values, error)
    return Page("jobs", values)


@page("POST /jobs/run")
def run_job(ctx: RequestContext) -> Redirect:
    """Queue a job for now. That also retries a failed one, which its success then mends."""
    memory = ctx.memory
    memory.jobs.run(ctx.form.get("name", ""), confirm=True)
    return ctx.back("/jobs", memory.history(actor=memory.actor, action="run_job", limit=1)[0].id)
