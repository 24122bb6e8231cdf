"""Marks the hits that come from a document that does not hold, such as a superseded decision."""

from thoughtline.records import Hit


def status_label(hit: Hit) -> str | None:
    """What a context says beside a hit whose document does not hold."""
    return hit.status
