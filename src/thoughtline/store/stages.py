"""How far a thought has come on the way from a conversation to the brief, and its links there.

A thought that was captured, or imported from notes, has no stage and counts as promoted.
"""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import or_

from thoughtline.store.tables import thoughts

OBSERVED, REFLECTED, TRIAGED, PROMOTED = "observed", "reflected", "triaged", "promoted"
WAITING = (REFLECTED, TRIAGED)
DRAWN = (*WAITING, PROMOTED)
"""The stages of a statement: a thought that was drawn from a conversation."""

FOR_THE_BRIEF = or_(thoughts.c.stage.is_(None), thoughts.c.stage == PROMOTED)
BRIEF_SALIENCE = 0.39
"""A statement below this is a detail: it can be recalled, but is not promoted."""
LEARNED, CORRECTED = "learned", "corrected"
"""The first reason of a salience that a model gave, or that stands because a user corrected the
statement. Unlike a salience by rules, it is not computed again when the thought changes."""

BY_RULES, BY_MODEL, BY_LLM = "reflection:rules", "reflection:model", "reflection:llm"
"""A statement's source: a phrase marked it, the local model chose it, or an LLM wrote it."""

BY_MEM0, UPDATED_AT = "client:mem0", "updated_at"
"""The source of a text that mem0's client added as it was, and the key under which a memory's
metadata has the time of that client's last update."""

CONFIRMED_BY, REPORTED_BY = "confirmed_by", "reported_by"
"""In a statement's metadata: the user who said it or agreed to it, or else the assistant that
reported it of work that the user had asked for."""

DRAWN_FROM = "drawn_from"
"""The relation of a link from a statement to a turn."""
RESTATES, UPDATES, MAY_UPDATE, FINISHES = "restates", "updates", "may_update", "finishes"
"""The relations of a link from a statement to an earlier thought. None of them hides a thought."""


def selecting_metadata(row: Any) -> dict[str, Any]:
    """The metadata by which a caller finds a statement, or a memory that mem0's client added."""
    if row.stage not in DRAWN and row.source != BY_MEM0:
        return {}
    added = CONFIRMED_BY, REPORTED_BY, UPDATED_AT
    return {key: value for key, value in row.metadata.items() if key not in added}


def vouched_for(row: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """What else a user's revision changes in a statement: it is promoted at once."""
    changed: dict[str, Any] = {}
    if row.stage in DRAWN and values.get("content", row.content) != row.content:
        changed = {"salience": max(row.salience, 0.9), "salience_reasons": [CORRECTED]}
    vouches = changed or values.get("pinned") or values.get("outcome") == "confirmed"
    return changed | ({"stage": PROMOTED} if vouches and row.stage in WAITING else {})


def inherited_stage(stage: str | None, other: str | None) -> dict[str, str]:
    """A thought that takes the place of one of the brief, or of a capture, is in the brief."""
    return {"stage": PROMOTED} if stage in WAITING and other in (None, PROMOTED) else {}


def is_reconciled_by_links(row: Any) -> bool:
    """True for a statement that a model has reconciled, or a detail, unless a user vouched for it.

    Consolidation leaves these alone. They are many, and reviews of them would bury the others.
    """
    is_settled = row.source == BY_LLM and LEARNED in row.salience_reasons
    is_loose = row.source == BY_MODEL or row.salience < BRIEF_SALIENCE or is_settled
    return row.stage in DRAWN and is_loose and not (row.pinned or row.outcome)


def is_unconfirmed(thought: Any) -> bool:
    """True if only the assistant has said this, and not as a report. Of a row or a `Thought`."""
    return thought.stage in WAITING and not thought.metadata.keys() & {CONFIRMED_BY, REPORTED_BY}
