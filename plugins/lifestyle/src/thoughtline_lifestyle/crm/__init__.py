"""Professional contacts, with their interactions, opportunities and follow-ups."""

from thoughtline_lifestyle.crm.contacts import (
    Contact,
    Contacts,
    add_professional_contact,
    search_contacts,
)
from thoughtline_lifestyle.crm.history import (
    ContactHistory,
    LinkedThought,
    ThoughtLink,
    get_contact_history,
    link_thought_to_contact,
)
from thoughtline_lifestyle.crm.interactions import (
    FollowUp,
    FollowUps,
    Interaction,
    LoggedInteraction,
    get_follow_ups_due,
    log_interaction,
)
from thoughtline_lifestyle.crm.opportunities import (
    Amount,
    ListedOpportunity,
    Opportunities,
    Opportunity,
    Stage,
    create_opportunity,
    list_opportunities,
)
from thoughtline_lifestyle.entry import add_edit_tools

__all__ = [
    "Amount",
    "Contact",
    "ContactHistory",
    "Contacts",
    "FollowUp",
    "FollowUps",
    "Interaction",
    "LinkedThought",
    "ListedOpportunity",
    "LoggedInteraction",
    "Opportunities",
    "Opportunity",
    "Stage",
    "ThoughtLink",
    "add_professional_contact",
    "create_opportunity",
    "get_contact_history",
    "get_follow_ups_due",
    "link_thought_to_contact",
    "list_opportunities",
    "log_interaction",
    "search_contacts",
]

add_edit_tools(
    "crm",
    (Contact, Interaction, Opportunity, ThoughtLink),
    "a contact, an interaction, an opportunity or a link to a thought",
)
