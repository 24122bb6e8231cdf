"""Professional contacts."""

import datetime as dt

from msgspec import Struct

from thoughtline import Memory
from thoughtline_lifestyle.days import first_day
from thoughtline_lifestyle.declaration import Day, Limit, plugin
from thoughtline_lifestyle.entry import (
    READERS,
    REFERENCES,
    add,
)
from thoughtline_lifestyle.search import NamedRecord, among, contains, folded


@plugin.table("contacts")
class Contact(NamedRecord, frozen=True):
    noun, listed_by = "contact", "search_contacts"

    company: str | None = None
    title: str | None = None
    email: str | None = None
    phone: str | None = None
    tags: list[str] = []
    notes: str | None = None
    follow_up: dt.date | None = None

    @property
    def detail(self) -> str | None:
        return self.company or self.title

    @property
    def addresses(self) -> tuple[str | None, ...]:
        return self.email, self.phone


REFERENCES["contact"] = Contact
READERS[Contact, "follow_up"] = first_day


class Contacts(Struct):
    contacts: list[Contact]
    total: int


@plugin.operation("adds", "POST /contacts", toolset="crm")
def add_professional_contact(
    memory: Memory,
    name: str,
    company: str | None = None,
    title: str | None = None,
    email: str | None = None,
    phone: str | None = None,
    tags: list[str] | None = None,
    notes: str | None = None,
    follow_up: Day | None = None,
) -> Contact:
    """Record a contact."""
    who = {"name": name, "company": company, "title": title, "email": email, "phone": phone}
    more = {"tags": tags, "notes": notes, "follow_up": follow_up}
    return add(memory, "add_professional_contact", Contact, **who, **more)


@plugin.operation("reads", "GET /contacts", toolset="crm")
def search_contacts(
    memory: Memory, query: str | None = None, tag: str | None = None, limit: Limit = 50
) -> Contacts:
    """Find contacts by words of their name, company, title, notes or tags."""
    with plugin.read(memory) as rows:
        found = [
            c
            for c in rows.all(Contact)
            if contains(query, c.name, c.company, c.title, c.email, c.phone, c.notes, *c.tags)
            and among(tag, c.tags)
        ]
    return Contacts(sorted(found, key=lambda each: folded(each.name))[:limit], len(found))
