"""Leaves out a statement that its own speaker has contradicted since."""

from collections.abc import Mapping, Sequence

from thoughtline.recall.packing import Entry, Exclude
from thoughtline.records import Hit, Thought
from thoughtline.store import stages
from thoughtline.store.visibility import View


def or_changed(entries: Sequence[Entry], view: View, exclude: Exclude | None) -> Exclude | None:
    """Extend `exclude` to such statements, unless the view asks for the past or for everything.

    The later statement must be among `entries`, and is then given alone. Its label still shows the
    dispute, and the review stays open.
    """
    if view.include_hidden or view.as_of is not None:
        return exclude
    offered = {each.id: each.hit.thought for entry in entries for each in (entry, *entry.leads)}
    return lambda hit: bool(exclude and exclude(hit)) or _was_changed(hit, offered)


def _was_changed(hit: Hit, offered: Mapping[str, Thought]) -> bool:
    old = hit.thought
    if not old.stage or old.pinned or old.outcome == "confirmed":
        return False
    return any(
        new.stage == stages.PROMOTED and new.author == old.author and new.seen_at > old.seen_at
        for new in filter(None, map(offered.get, hit.conflicts_with))
    )
