"""The list of thoughts, a thought's own page, and the forms that change it."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from thoughtline.errors import EditConflict, InvalidInput, NotFound, ThoughtlineError, shown
from thoughtline.interfaces.web.site.request_context import Page, Redirect, RequestContext, page
from thoughtline.memory import session_of
from thoughtline.records import Thought
from thoughtline.thoughts.text_edit import Clash, TextEdit, editable_text, field_versions

CHANGES = 20

_ID = re.compile(r"[0-9a-f]{8}[0-9a-f-]*", re.IGNORECASE)
_ANSWERS = {"yes": True, "no": False}
_CHOICES = "confidence", "outcome", "validity", "kind", "category", "topic", "sort"


@page("GET /thoughts")
def thoughts(ctx: RequestContext) -> Page | Redirect:
    words = ctx.query.get("q")
    with suppress(InvalidInput, NotFound):
        if words and _ID.fullmatch(words.strip()):
            return Redirect(ctx.url(f"/thoughts/{ctx.memory.get(words).id}"))
    given = ctx.params(*_CHOICES)
    given |= {n: _ANSWERS.get(v, v) for n, v in ctx.params("superseded", "hidden").items()}
    descending = ctx.query.get("order") != "asc"
    try:
        found = ctx.inspect.thoughts(words, descending=descending, **given, **ctx.window())
    except InvalidInput as error:
        return Page("thoughts", {"listing": None}, error)
    return Page("thoughts", {"listing": found})


@page("GET /thoughts/{id}")
def thought(ctx: RequestContext, id: str) -> Page:
    explanation = ctx.inspect.thought(id)
    changes = ctx.memory.history(explanation.thought.id, **ctx.window(CHANGES))
    values = {"explanation": explanation, "changes": changes, "size": CHANGES}
    return Page("thought", values | {"excerpts": ctx.inspect.excerpts_for(changes)})


@page("GET /thoughts/{id}/edit", needs="write")
def edit_form(ctx: RequestContext, id: str) -> Page:
    ctx.inspect.require("write", thought := ctx.memory.get(id))
    return _form(thought, {})


@page("POST /thoughts/{id}/edit")
def save_edit(ctx: RequestContext, id: str) -> Page | Redirect:
    """Save only the fields that the user changed, so that automatic topics stay automatic."""
    session, form = session_of(ctx.memory), dict(ctx.form)
    if another := ctx.field_value("another_topic"):
        form["topics"] = f"{form.get('topics', '')}\n{another}".strip()
    base = {name.removeprefix("was_"): form[name] for name in form if name.startswith("was_")}
    edit = TextEdit(_still_there(ctx, id), form, base)
    try:
        done = _changed(ctx, id, lambda: edit.save(session, ctx.field_value("reason")))
    except ThoughtlineError as error:
        # Whatever failed, the new form starts from the thought as it is now, so show what changed.
        clashes = edit.clashes(session, thought := _still_there(ctx, id))
        if isinstance(error, EditConflict):
            error = EditConflict("This thought changed while you were editing. Nothing was saved.")
        return _form(thought, edit.edited, error, clashes)
    if edit.was_saved_before:
        (latest,) = ctx.memory.history(id, limit=1)
        return ctx.back(f"/thoughts/{id}", latest.id if latest.actor == session.actor else None)
    return done


def _still_there(ctx: RequestContext, id: str) -> Thought:
    try:
        return ctx.memory.get(id)
    except NotFound:
        raise NotFound(
            "This thought has been erased or taken back, so your edit could not be saved."
        ) from None


@page("POST /thoughts/{id}/mark")
def mark(ctx: RequestContext, id: str) -> Redirect:
    memory, wanted = ctx.memory, ctx.form.get("mark", "")
    marks: dict[str, Callable[[], object]] = {
        "pin": lambda: memory.pin(id),
        "unpin": lambda: memory.unpin(id),
        "archive": lambda: memory.archive(id),
        "unarchive": lambda: memory.unarchive(id),
        "confirm": lambda: memory.set_outcome(id, "confirmed"),
        "refute": lambda: memory.set_outcome(id, "refuted"),
    }
    if wanted not in marks:
        raise InvalidInput(f"There is no mark {shown(wanted)}. Choose from {', '.join(marks)}.")
    return _changed(ctx, id, marks[wanted])


def _changed(ctx: RequestContext, id: str, act: Callable[[], object]) -> Redirect:
    """Run `act`, and redirect to a page that shows the change it made, if it made one."""
    memory = ctx.memory

    def latest() -> str | None:
        return next((c.id for c in memory.history(id, actor=memory.actor, limit=1)), None)

    before = latest()
    act()
    return ctx.back(f"/thoughts/{id}", None if (after := latest()) == before else after)


def _form(
    thought: Thought,
    edited: dict[str, str],
    problem: Exception | None = None,
    clashes: Sequence[Clash] = (),
) -> Page:
    values = {"fields": editable_text(thought) | edited, "was": field_versions(thought)}
    return Page("edit", values | {"thought": thought, "clashes": clashes}, problem)
