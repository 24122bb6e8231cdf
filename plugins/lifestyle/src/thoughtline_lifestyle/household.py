"""Household items, and the vendors who service the house."""

from datetime import date
from typing import Annotated, Any

from msgspec import Meta, Struct

from thoughtline import Memory
from thoughtline_lifestyle.days import past_day
from thoughtline_lifestyle.declaration import Day, Limit, Named, plugin
from thoughtline_lifestyle.entry import READERS, add, add_edit_tools
from thoughtline_lifestyle.search import NamedRecord, contains, find_one, folded

Rating = Annotated[int, Meta(ge=1, le=5)]


@plugin.table("household_items")
class Item(NamedRecord, frozen=True):
    noun, listed_by = "item", "search_household_items"
    is_person = False

    category: str | None = None
    location: str | None = None
    details: dict[str, Any] = {}
    notes: str | None = None

    @property
    def detail(self) -> str | None:
        return self.location


@plugin.table("vendors")
class Vendor(NamedRecord, frozen=True):
    service: str | None = None
    phone: str | None = None
    email: str | None = None
    website: str | None = None
    rating: Rating | None = None
    last_used: date | None = None
    notes: str | None = None


READERS[Vendor, "last_used"] = past_day


class Items(Struct):
    items: list[Item]
    total: int


class Vendors(Struct):
    vendors: list[Vendor]


@plugin.operation("adds", "POST /items", toolset="household")
def add_household_item(
    memory: Memory,
    name: str,
    category: str | None = None,
    location: str | None = None,
    details: dict[str, Any] | None = None,
    notes: str | None = None,
) -> Item:
    """Record a thing in the house. details holds such facts as its model, colour or size."""
    given = {"category": category, "location": location, "details": details, "notes": notes}
    return add(memory, "add_household_item", Item, name=name, **given)


@plugin.operation("reads", "GET /items", toolset="household")
def search_household_items(
    memory: Memory,
    query: str | None = None,
    category: str | None = None,
    location: str | None = None,
    limit: Limit = 50,
) -> Items:
    """Find things. The query's words may be in any of their fields."""
    with plugin.read(memory) as rows:
        found = [
            it
            for it in rows.all(Item)
            if contains(query, it.name, it.category, it.location, it.notes, *_details(it))
            and contains(category, it.category)
            and contains(location, it.location)
        ]
    return Items(sorted(found, key=lambda it: folded(it.name))[:limit], len(found))


def _details(item: Item) -> list[str]:
    return [f"{name} {value}" for name, value in item.details.items()]


@plugin.operation("reads", "GET /items/{item}", toolset="household")
def get_household_item(memory: Memory, item: Named) -> Item:
    """One thing, with all its details."""
    with plugin.read(memory) as rows:
        return find_one(rows, Item, item)


@plugin.operation("adds", "POST /vendors", toolset="household")
def add_vendor(
    memory: Memory,
    name: str,
    service: str | None = None,
    phone: str | None = None,
    email: str | None = None,
    website: str | None = None,
    rating: Rating | None = None,
    last_used: Day | None = None,
    notes: str | None = None,
) -> Vendor:
    """Record a provider of a service, such as a plumber."""
    reach = {"phone": phone, "email": email, "website": website}
    opinion = {"rating": rating, "last_used": last_used, "notes": notes}
    return add(memory, "add_vendor", Vendor, name=name, service=service, **reach, **opinion)


@plugin.operation("reads", "GET /vendors", toolset="household")
def list_vendors(memory: Memory, service: str | None = None, query: str | None = None) -> Vendors:
    """The vendors, best rated first. The query may be words, a phone number or an email address."""
    with plugin.read(memory) as rows:
        found = [
            v
            for v in rows.all(Vendor)
            if contains(service, v.service, v.name)
            and contains(query, v.name, v.service, v.phone, v.email, v.website, v.notes)
        ]
    return Vendors(sorted(found, key=lambda each: (-(each.rating or 0), folded(each.name))))


add_edit_tools("household", (Item, Vendor), "a household item or a vendor")
