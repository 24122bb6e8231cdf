"""Marks the hits that come from a document that does not hold, such as a superseded decision."""

from thoughtline.recall.record_catalog import own_label
from thoughtline.records import Hit
from thoughtline.store.decision_records import record_info


def status_label(hit: Hit) -> str | None:
    """What a context says beside a hit whose document does not hold, or holds only in part.

    A hit that no search has found, such as a rule that applies, has only its record's own words.
    """
    if hit.status:
        return hit.status
    return own_label(info) if (info := record_info(hit.thought.metadata)) else None
