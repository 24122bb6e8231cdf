"""Possible deals, jobs and collaborations."""

import datetime as dt
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct
from msgspec.structs import asdict

from thoughtline import InvalidInput, Memory
from thoughtline.plugin import Record
from thoughtline_lifestyle.crm.amounts import currency_code, money
from thoughtline_lifestyle.crm.contacts import Contact
from thoughtline_lifestyle.days import last_day
from thoughtline_lifestyle.declaration import Day, Limit, Named, one_of, plugin
from thoughtline_lifestyle.entry import (
    READERS,
    REVISERS,
    add,
    parse_choice,
)
from thoughtline_lifestyle.search import contains, find_one

Stage = Literal["identified", "in_conversation", "proposal", "negotiation", "won", "lost"]
Amount = Annotated[float, Meta(ge=0, le=1e15)]

_CLOSED = "won", "lost"


@plugin.table("opportunities", parent="contact_id")
class Opportunity(Record, frozen=True):
    title: str
    contact_id: str | None = None
    stage: Stage = "identified"
    value: Amount | None = None
    currency: str | None = None
    expected_close: dt.date | None = None
    notes: str | None = None


READERS[Opportunity, "expected_close"] = last_day
REVISERS[Opportunity] = lambda rows, opportunity, changes: _worth(changes)


class ListedOpportunity(Opportunity, frozen=True):
    contact: str | None = None


class Opportunities(Struct):
    opportunities: list[ListedOpportunity]
    total: int
    open_value: dict[str, float]
    """The value of those that are neither won nor lost, by currency."""


@plugin.operation("adds", "POST /opportunities", toolset="crm")
def create_opportunity(
    memory: Memory,
    title: str,
    contact: Named | None = None,
    stage: Annotated[str, one_of(Stage)] | None = None,
    value: Amount | str | None = None,
    currency: str | None = None,
    expected_close: Day | None = None,
    notes: str | None = None,
) -> Opportunity:
    """Record a possible deal, job or collaboration."""
    what = {"title": title, "contact": contact, "stage": stage, "notes": notes}
    worth = _worth({"value": value, "currency": currency, "expected_close": expected_close})
    return add(memory, "create_opportunity", Opportunity, **what, **worth)


def _worth(given: Mapping[str, Any]) -> dict[str, Any]:
    """The fields with `value` as a number, and with the currency that it names."""
    if given.get("value") in (None, ""):
        return dict(given)
    value, named = money(given["value"], "value")
    stated = currency_code(str(given.get("currency") or ""))
    if named and stated and named.isalpha() and named != stated:
        raise InvalidInput(f"value is in {named}, and currency is {stated}. Which one?")
    return {**given, "value": value} | ({"currency": named} if named and not stated else {})


@plugin.operation("reads", "GET /opportunities", toolset="crm")
def list_opportunities(
    memory: Memory,
    query: str | None = None,
    stage: Annotated[str, Meta(description="A stage, or open.")] | None = None,
    contact: Named | None = None,
    limit: Limit = 50,
) -> Opportunities:
    """Opportunities with their total value: the open ones first, by when they should close."""
    stages = [*get_args(Stage)]
    if stage and (chosen := parse_choice(stage, [*stages, "open"], "stage")):
        stages = [each for each in stages if each not in _CLOSED] if chosen == "open" else [chosen]
    with plugin.read(memory) as rows:
        names = {each.id: each.name for each in rows.all(Contact)}
        whose = find_one(rows, Contact, contact).id if contact else None
        listed = [
            ListedOpportunity(**asdict(each), contact=names.get(each.contact_id or ""))
            for each in rows.all(Opportunity, parent=whose)
        ]
    found = [
        o for o in listed if o.stage in stages and contains(query, o.title, o.notes, o.contact)
    ]
    found.sort(key=lambda each: (each.stage in _CLOSED, each.expected_close or dt.date.max))
    sums: dict[str, float] = {}
    for each in found:
        if each.value and each.stage not in _CLOSED:
            currency = currency_code(each.currency) if each.currency else "unspecified"
            sums[currency] = round(sums.get(currency, 0) + each.value, 6)
    return Opportunities(found[:limit], len(found), sums)
