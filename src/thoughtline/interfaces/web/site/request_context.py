"""What a page handler receives and returns, and the registry of handlers."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from starlette.responses import RedirectResponse

from thoughtline.errors import InvalidInput, shown
from thoughtline.facades.site import Inspection
from thoughtline.memory import Memory, session_of
from thoughtline.records import Rights

ROOT = "/ui"
PAGE_SIZE = 50
MAX_PAGE = 20_000

_TRANSIENT = "page", "done", "pair", "settled", "mark"
_LOCAL_URL = re.compile(rf"{ROOT}(?:[/?][!-~]*)?")


@dataclass(frozen=True, slots=True)
class RequestContext:
    memory: Memory
    """The store, opened with the user's rights and in the project that the URL names."""
    path: str
    """The request's path, without the `ROOT` prefix."""
    query: Mapping[str, str]
    """The query parameters that are not empty."""
    form: Mapping[str, str]
    csrf: str

    @property
    def inspect(self) -> Inspection:
        return Inspection(session_of(self.memory))

    def url(self, path: str, **query: object) -> str:
        given = {"project": self.memory.project} | query
        return f"{ROOT}{quote(path)}?{urlencode({n: v for n, v in given.items() if v}, safe=':')}"

    def here(self, **changes: object) -> str:
        """The current URL with some parameters changed. Resets `page` unless that is given."""
        return self.url(self.path, **{**self.query, **dict.fromkeys(_TRANSIENT), **changes})

    def back(self, otherwise: str, done: str | None = None, **details: object) -> "Redirect":
        """Redirect to the page that sent the form, which then reports the change `done`."""
        url = local_url(self.form.get("back", "")) or self.url(otherwise)
        report = urlencode({"done": done, **details})
        return Redirect(f"{url}{'&' if '?' in url else '?'}{report}" if done else url)

    def back_url(self, otherwise: str) -> str:
        """The page from which the user came to this form, for its Cancel link."""
        return local_url(self.query.get("back", "")) or self.url(otherwise)

    def field_value(self, name: str) -> str | None:
        return self.form.get(name, "").strip() or None

    @property
    def page_number(self) -> int:
        given = self.query.get("page", "1")
        if not re.fullmatch(r"[1-9][0-9]{0,8}", given) or int(given) > MAX_PAGE:
            raise InvalidInput(f"There is no page {shown(given)}. They go from 1 to {MAX_PAGE:,}.")
        return int(given)

    def window(self, size: int = PAGE_SIZE) -> dict[str, Any]:
        """The page's limit and offset. One extra row shows whether there is a next page."""
        return {"limit": size + 1, "offset": (self.page_number - 1) * size}

    def params(self, *names: str) -> dict[str, Any]:
        """Those of the named query parameters that are present. The library validates them."""
        return {name: self.query[name] for name in names if name in self.query}


@dataclass(frozen=True, slots=True)
class Page:
    template: str
    values: Mapping[str, Any] = field(default_factory=dict)
    problem: Exception | None = None
    """An error to show above the page's content."""


class Redirect(RedirectResponse):
    def __init__(self, url: str) -> None:
        super().__init__(url, 303)


Handler = Callable[..., Page | Redirect]
PAGES: dict[str, dict[str, Handler]] = {}
"""The handlers, by path and then by HTTP method."""
NEEDS: dict[str, Rights] = {}
"""The rights that the pages at a path need, where reading is not enough."""


def page(route: str, needs: Rights | None = None) -> Callable[[Handler], Handler]:
    """Register a handler, which is called with the `RequestContext` and the path's parameters."""

    def register(handler: Handler) -> Handler:
        method, path = route.split()
        PAGES.setdefault(path.rstrip("/"), {})[method] = handler
        if needs:
            NEEDS[path] = needs
        return handler

    return register


def local_url(url: str) -> str | None:
    """Return `url` if it belongs to this site, and else None. This prevents open redirects."""
    return url if _LOCAL_URL.fullmatch(url) else None
