"""Renders the templates, with every value escaped. Times are shown in the server's time zone."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from importlib.metadata import version
from typing import Any, get_args

import jinja2

from thoughtline.errors import InvalidInput, NotFound
from thoughtline.interfaces.edit_wording import CONCEPT_FIELDS, review_event
from thoughtline.interfaces.web.rest import Failure
from thoughtline.interfaces.web.site.advice import for_the_site
from thoughtline.interfaces.web.site.diff import changed_fields, differences
from thoughtline.interfaces.web.site.request_context import (
    PAGE_SIZE,
    ROOT,
    RequestContext,
    local_url,
)
from thoughtline.records import SHORT_ID, Band, Change, Kind, Run, band_of
from thoughtline.taxonomy.labels import CATEGORIES
from thoughtline.text.paths import leaf_of, lineage
from thoughtline.text.snippets import snippet
from thoughtline.text.terms import terms
from thoughtline.text.times import to_local

_UNITS = (
    ("year", 31_557_600),
    ("month", 2_629_800),
    ("day", 86_400),
    ("hour", 3600),
    ("minute", 60),
)


def day(when: date) -> str:
    local = to_local(when) if isinstance(when, datetime) else when
    return f"{local.day} {local:%b %Y}"


def moment(when: datetime) -> str:
    return f"{day(when)}, {to_local(when):%H:%M:%S %Z}"


def ago(when: datetime) -> str:
    seconds = (datetime.now(UTC) - when).total_seconds()
    for unit, length in _UNITS:
        if count := int(abs(seconds) // length):
            return f"{counted(count, unit)} ago" if seconds > 0 else f"in {counted(count, unit)}"
    return "just now"


def duration(run: Run) -> str:
    seconds = max(0, ((run.finished_at or datetime.now(UTC)) - run.started_at).total_seconds())
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:,.0f} min {int(seconds % 60)} s"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def score(value: float) -> str:
    """Format a score with two decimals, rounded down so that it never seems to pass a threshold."""
    return f"{math.floor(round(value * 100, 6)) / 100:.2f}"


def share(value: float) -> str:
    """A percentage, rounded down so that 99.9% is not shown as 100%."""
    return f"{math.floor(round(value * 100, 6))}%"


def percent(value: float, whole: float) -> str:
    """The length of a bar in a chart, as a percentage between 0 and 100."""
    return f"{100 * min(max(value / whole, 0), 1) if whole else 0:.2f}%"


def excerpt(text: str, size: int = 240) -> str:
    return text if len(text) <= size else f"{text[:size].rstrip()}…"


def readable(value: object) -> str:
    match value:
        case None | "" | [] | ():
            return "none"
        case bool():
            return "yes" if value else "no"
        case datetime():
            return moment(value)
        case list() | tuple():
            return ", ".join(map(readable, value))
        case dict():
            return json.dumps(value, ensure_ascii=False) if value else "none"
    return str(value)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("thoughtline.interfaces.web.site"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    **{each.__name__: each for each in (day, moment, ago, duration, counted, score, share)},
    **{each.__name__: each for each in (percent, excerpt, readable, lineage, local_url)},
    "snippet": snippet,
    "terms": terms,
    "number": "{:,}".format,
    "short": lambda whole: whole[:SHORT_ID],
    "words": lambda name: name.replace("_", " "),
    "clock": lambda when: f"{to_local(when):%H:%M:%S}",
    "band": band_of,
    "for_the_site": for_the_site,
    "leaf": leaf_of,
}
_TEMPLATES.globals |= {
    "ROOT": ROOT,
    "PAGE_SIZE": PAGE_SIZE,
    "VERSION": version("thoughtline"),
    "BANDS": get_args(Band),
    "KINDS": get_args(Kind),
    "CATEGORIES": {name: category.label for name, category in CATEGORIES.items()},
    "differences": differences,
    "changed_fields": changed_fields,
    "review_event": review_event,
    "CONCEPT_FIELDS": CONCEPT_FIELDS,
}


def render(
    name: str, ctx: RequestContext | None, problem: Failure | None, values: Mapping[str, Any]
) -> str:
    shared = {"ctx": ctx, "problem": problem, "done": None if problem else _done(ctx)}
    return _TEMPLATES.get_template(f"{name}.html").render(shared | dict(values))


def _done(ctx: RequestContext | None) -> Change | None:
    """The change that the user has just made, named by the URL's `done` parameter."""
    with suppress(NotFound, InvalidInput):
        if ctx and "done" in ctx.query:
            return ctx.memory.get_change(ctx.query["done"])
    return None
