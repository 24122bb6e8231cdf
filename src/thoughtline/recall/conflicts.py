"""Finds the live thoughts that contradict some others."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, select, union_all

from thoughtline.store.prepared import Prepared, among
from thoughtline.store.tables import links, thoughts
from thoughtline.store.visibility import View

CONTRADICTS = "contradicts"

_NEEDED = thoughts.c["id", "project", "at", "archived", "superseded_at", "valid_until"]
_ENDS = links.c.thought_key, links.c.other_key
_OPPOSED = Prepared(
    union_all(
        *(
            select(own.label("own_key"), *_NEEDED)
            .join_from(links, thoughts, thoughts.c.key == other)
            .where(among(own), links.c.relation == CONTRADICTS)
            for own, other in (_ENDS, _ENDS[::-1])
        )
    )
)


def conflicts(
    connection: Connection, view: View, keys: Sequence[int]
) -> dict[int, tuple[str, ...]]:
    """The ids that contradict each of these thoughts, where any do."""
    found = defaultdict(set)
    for row in _OPPOSED.rows(connection, keys=keys):
        if row.project in view.scopes and not any(view.retired(row).values()):
            found[row.own_key].add(row.id)
    return {key: tuple(sorted(ids)) for key, ids in found.items()}
