"""The pages that preview an erase, confirm it, and say what it did."""

from typing import Any

from thoughtline.errors import Conflict
from thoughtline.interfaces.web.site.request_context import Page, Redirect, RequestContext, page

LISTED = 200
_FILTERS = "words", "thread", "source"


@page("GET /thoughts/{id}/erase", needs="admin")
def preview_one(ctx: RequestContext, id: str) -> Page:
    return _preview(ctx, {"ids": [id]})


@page("POST /thoughts/{id}/erase")
def erase_one(ctx: RequestContext, id: str) -> Page | Redirect:
    return _erase(ctx, {"ids": [id]})


@page("GET /erase", needs="admin")
def preview_matching(ctx: RequestContext) -> Page:
    return _preview(ctx, ctx.params(*_FILTERS))


@page("POST /erase")
def erase_matching(ctx: RequestContext) -> Page | Redirect:
    return _erase(ctx, ctx.params(*_FILTERS))


def _preview(ctx: RequestContext, wanted: dict[str, Any], problem: Exception | None = None) -> Page:
    """`wider` is the preview with what else holds the words, if the user may take more that way."""
    shown = ctx.memory.preview_erase(**wanted) if wanted else None
    wider = ctx.memory.preview_erase(**wanted, related=True) if shown and shown.related else None
    values = {"shown": shown, "id": wanted.get("ids", [None])[0], "size": LISTED}
    is_wider = shown and wider and wider.digest != shown.digest
    return Page("erase", values | {"wider": wider if is_wider else None}, problem)


def _erase(ctx: RequestContext, wanted: dict[str, Any]) -> Page | Redirect:
    """Each button sends the digest of the preview that it stands for."""
    wider = ctx.field_value("expect_related")
    expect = wider or ctx.field_value("expect")
    try:
        done = ctx.memory.erase_many(**wanted, related=bool(wider), expect=expect)
    except Conflict as error:
        return _preview(ctx, wanted, error)
    if done.revived or done.related:
        return Page("erased", {"erasure": done, "size": LISTED})
    return ctx.back("/thoughts", done.id)
