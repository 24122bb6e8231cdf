"""A contact's history, with the thoughts that are linked to the contact."""

import datetime as dt

from msgspec import Struct

from thoughtline import Memory, NotFound, Thought
from thoughtline.plugin import Record, Rows
from thoughtline_lifestyle.crm.contacts import Contact
from thoughtline_lifestyle.crm.interactions import Interaction
from thoughtline_lifestyle.crm.opportunities import Opportunity
from thoughtline_lifestyle.declaration import Named, plugin
from thoughtline_lifestyle.search import find_one


@plugin.table("thought_links", parent="contact_id", thought="thought_id")
class ThoughtLink(Record, frozen=True):
    contact_id: str
    thought_id: str


class LinkedThought(Struct):
    id: str
    """The link's ID, not the thought's."""
    thought: Thought
    """The linked thought, or the one that has since replaced it."""
    replaces: str | None = None
    """The ID of the linked thought, if that was superseded."""


class ContactHistory(Struct):
    contact: Contact
    interactions: list[Interaction]
    opportunities: list[Opportunity]
    thoughts: list[LinkedThought]


@plugin.operation("reads", "GET /contacts/{contact}", toolset="crm")
def get_contact_history(memory: Memory, contact: Named) -> ContactHistory:
    """A contact with its interactions, latest first, its opportunities and its thoughts."""
    with plugin.read(memory) as rows:
        found = find_one(rows, Contact, contact)
        interactions = sorted(rows.all(Interaction, parent=found.id), key=lambda each: each.date)
        thoughts = _current_thoughts(rows, rows.all(ThoughtLink, parent=found.id))
        opportunities = rows.all(Opportunity, parent=found.id)
    return ContactHistory(found, interactions[::-1], opportunities, thoughts)


def _current_thoughts(rows: Rows, links: list[ThoughtLink]) -> list[LinkedThought]:
    """Each link's thought, or its latest successor. Links that lead to one thought show it once."""
    found: dict[str, LinkedThought] = {}
    for link in links:
        thought = _latest(rows, rows.thought(link.thought_id))
        replaced = link.thought_id if link.thought_id != thought.id else None
        found.setdefault(thought.id, LinkedThought(link.id, thought, replaced))
    return [*found.values()]


def _latest(rows: Rows, thought: Thought) -> Thought:
    while thought.superseded_by:
        try:
            successor = rows.thought(thought.superseded_by)
        except NotFound:  # It belongs to another project.
            break
        if successor.at > dt.datetime.now(dt.UTC):  # The change is only scheduled.
            break
        thought = successor
    return thought


@plugin.operation("adds", "POST /thought-links", toolset="crm")
def link_thought_to_contact(memory: Memory, thought_id: str, contact: Named) -> ThoughtLink:
    """Show a thought in a contact's history."""
    with plugin.change(memory, "link_thought_to_contact") as rows:
        whose, thought = find_one(rows, Contact, contact).id, rows.thought(thought_id).id
        known = (link for link in rows.all(ThoughtLink, parent=whose) if link.thought_id == thought)
        return next(known, None) or rows.add(ThoughtLink(whose, thought))
