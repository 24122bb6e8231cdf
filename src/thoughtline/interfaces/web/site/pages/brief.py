"""The page that explains the brief. Its forms post to the pages that edit and archive a thought."""

import re
from typing import Any

from thoughtline.errors import InvalidInput
from thoughtline.interfaces.web.site.request_context import Page, RequestContext, page
from thoughtline.thoughts.text_edit import field_versions


@page("GET /brief")
def brief(ctx: RequestContext) -> Page:
    given: dict[str, Any] = {
        name: int(value) if re.fullmatch(r"[0-9]{1,9}", value) else value
        for name, value in ctx.params("budget").items()
    }
    try:
        found = ctx.memory.brief(**given)
    except InvalidInput as error:
        return Page("brief", {"brief": None}, error)
    versions = {line.thought.id: field_versions(line.thought)["content"] for line in found.lines}
    return Page("brief", {"brief": found, "versions": versions})
