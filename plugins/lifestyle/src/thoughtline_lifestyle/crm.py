"""Professional contacts, with their interactions, opportunities and follow-ups."""

import datetime as dt
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from thoughtline import Memory, Thought
from thoughtline.plugin import Record, Rows
from thoughtline_lifestyle.days import day_or_today, past_day, today
from thoughtline_lifestyle.declaration import Day, Days, Limit, Named, one_of, plugin
from thoughtline_lifestyle.entry import READERS, REFERENCES, add, add_edit_tools, parse_record
from thoughtline_lifestyle.search import NamedRecord, among, contains, find_one, folded

Stage = Literal["identified", "in_conversation", "proposal", "negotiation", "won", "lost"]
Amount = Annotated[float, Meta(ge=0, le=1e15)]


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


@plugin.table("interactions", parent="contact_id")
class Interaction(Record, frozen=True):
    contact_id: str
    summary: str
    date: dt.date
    type: str | None = None
    follow_up: dt.date | None = None
    follow_up_note: str | None = None
    followed_up: bool = False


@plugin.table("opportunities", parent="contact_id")
class Opportunity(Record, frozen=True):
    title: str
    contact_id: str | None = None
    stage: Stage = "identified"
    value: Amount | None = None
    currency: str | None = None
    expected_close: dt.date | None = None
    notes: str | None = None


@plugin.table("thought_links", parent="contact_id", thought="thought_id")
class ThoughtLink(Record, frozen=True):
    contact_id: str
    thought_id: str


REFERENCES["contact"] = Contact
READERS[Interaction, "date"] = past_day


class Contacts(Struct):
    contacts: list[Contact]
    total: int


class LinkedThought(Struct):
    id: str
    """The link's ID, not the thought's."""
    thought: Thought


class ContactHistory(Struct):
    contact: Contact
    interactions: list[Interaction]
    opportunities: list[Opportunity]
    thoughts: list[LinkedThought]


class FollowUp(Struct):
    id: str
    """The ID of the interaction or contact that has the follow-up date."""
    contact: str
    contact_id: str
    due: dt.date
    days_overdue: int
    note: str | None


class FollowUps(Struct):
    follow_ups: list[FollowUp]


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


@plugin.operation("adds", "POST /interactions", toolset="crm")
def log_interaction(
    memory: Memory,
    contact: Named,
    summary: str,
    type: str | None = None,
    date: Day | None = None,
    follow_up: Day | None = None,
    follow_up_note: str | None = None,
    settles_follow_ups: bool = False,
) -> Interaction:
    """Record a meeting, call or message. settles_follow_ups marks the earlier ones as done."""
    given = {"contact": contact, "summary": summary, "type": type, "date": date or today()}
    then = {"follow_up": follow_up, "follow_up_note": follow_up_note}
    with plugin.change(memory, "log_interaction") as rows:
        interaction = parse_record(rows, Interaction, given | then)
        if settles_follow_ups:
            _settle(rows, rows.get(Contact, interaction.contact_id))
        return rows.add(interaction)


def _settle(rows: Rows, contact: Contact) -> None:
    rows.update(replace(contact, follow_up=None))
    for earlier in rows.all(Interaction, parent=contact.id):
        if earlier.follow_up:
            rows.update(replace(earlier, followed_up=True))


@plugin.operation("reads", "GET /contacts/{contact}", toolset="crm")
def get_contact_history(memory: Memory, contact: Named) -> ContactHistory:
    """A contact with its interactions, latest first, its opportunities and its thoughts."""
    with plugin.read(memory) as rows:
        found = find_one(rows, Contact, contact)
        interactions = sorted(rows.all(Interaction, parent=found.id), key=lambda each: each.date)
        links = rows.all(ThoughtLink, parent=found.id)
        thoughts = [LinkedThought(link.id, rows.thought(link.thought_id)) for link in links]
        opportunities = rows.all(Opportunity, parent=found.id)
    return ContactHistory(found, interactions[::-1], opportunities, thoughts)


@plugin.operation("adds", "POST /opportunities", toolset="crm")
def create_opportunity(
    memory: Memory,
    title: str,
    contact: Named | None = None,
    stage: Annotated[str, one_of(Stage)] | None = None,
    value: Amount | None = None,
    currency: str | None = None,
    expected_close: Day | None = None,
    notes: str | None = None,
) -> Opportunity:
    """Record a possible deal, job or collaboration."""
    what = {"title": title, "contact": contact, "stage": stage, "notes": notes}
    worth = {"value": value, "currency": currency, "expected_close": expected_close}
    return add(memory, "create_opportunity", Opportunity, **what, **worth)


@plugin.operation("reads", "GET /follow-ups", toolset="crm")
def get_follow_ups_due(memory: Memory, days: Days = 7, start: Day | None = None) -> FollowUps:
    """The follow-ups that are overdue, or due within that many days from today or from start."""
    first = day_or_today(start, "start")
    with plugin.read(memory) as rows:
        contacts = {each.id: each for each in rows.all(Contact)}
        interactions = [each for each in rows.all(Interaction) if not each.followed_up]
    wanted: list[tuple[dt.date | None, str, Contact | None, str | None]]
    wanted = [(each.follow_up, each.id, each, None) for each in contacts.values()]
    wanted += [
        (it.follow_up, it.id, contacts.get(it.contact_id), it.follow_up_note or it.summary)
        for it in interactions
    ]
    due = [
        FollowUp(id, contact.name, contact.id, day, max(0, (first - day).days), note)
        for day, id, contact, note in wanted
        if day and contact and (day - first).days <= days
    ]
    return FollowUps(sorted(due, key=lambda each: each.due))


@plugin.operation("adds", "POST /thought-links", toolset="crm")
def link_thought_to_contact(memory: Memory, thought_id: str, contact: Named) -> ThoughtLink:
    """Show a thought in a contact's history."""
    with plugin.change(memory, "link_thought_to_contact") as rows:
        whose, thought = find_one(rows, Contact, contact).id, rows.thought(thought_id).id
        known = (link for link in rows.all(ThoughtLink, parent=whose) if link.thought_id == thought)
        return next(known, None) or rows.add(ThoughtLink(whose, thought))


add_edit_tools(
    "crm",
    (Contact, Interaction, Opportunity, ThoughtLink),
    "a contact, an interaction, an opportunity or a link to a thought",
)
