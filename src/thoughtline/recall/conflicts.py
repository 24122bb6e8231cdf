"""Finds the live thoughts that contradict some others."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, select, union_all

from thoughtline.store.reading import KEYS
from thoughtline.store.tables import links, thoughts
from thoughtline.store.visibility import View

CONTRADICTS = "contradicts"

_OPPOSED = union_all(
    *(
        select(
            own.label("own_key"),
            *(
                c
                for c in thoughts.c
                if c.name in {"id", "project", "at", "archived", "superseded_at", "valid_until"}
            ),
        )
        .join_from(links, thoughts, thoughts.c.key == other)
        .where(own.in_(KEYS), links.c.relation == CONTRADICTS)
        for own, other in [
            (links.c.thought_key, links.c.other_key),
            (links.c.other_key, links.c.thought_key),
        ]
    )
)


def conflicts(
    connection: Connection, view: View, keys: Sequence[int]
) -> dict[int, tuple[str, ...]]:
    """The ids that contradict each of these thoughts, where any do."""
    found = defaultdict(set)
    for row in connection.execute(_OPPOSED, {"keys": keys}):
        if row.project in view.scopes and not any(view.retired(row).values()):
            found[row.own_key].add(row.id)
    return {key: tuple(sorted(ids)) for key, ids in found.items()}
