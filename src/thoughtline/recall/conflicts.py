"""Finds the live thoughts that contradict given thoughts."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, false, select, true, union_all

from thoughtline.store.filters import FIELDS
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.reviews import PAIRS, PENDING, A, B
from thoughtline.store.tables import CONTRADICTS, links, reviews, thoughts
from thoughtline.store.visibility import View

_TIMES = "at", "seen_at", "superseded_at", "valid_until"
_NEEDED = "key", "id", "project", "archived", *_TIMES, *FIELDS, "metadata"
_ENDS = links.c.thought_key, links.c.other_key
_OPPOSED = Prepared(
    union_all(
        *(
            select(own.label("own_key"), false().label("in_review"), *thoughts.c[_NEEDED])
            .join_from(links, thoughts, thoughts.c.key == other)
            .where(among(own), links.c.relation == CONTRADICTS)
            for own, other in (_ENDS, _ENDS[::-1])
        ),
        *(
            select(own, true(), *other.c[_NEEDED])
            .select_from(PAIRS)
            .where(among(own), reviews.c.kind == "contradiction", PENDING)
            for own, other in ((reviews.c.a_key, B), (reviews.c.b_key, A))
        ),
    )
)


def opponents(connection: Connection, view: View, keys: Sequence[int]) -> list[Any]:
    """Load the live thoughts that contradict `keys`, by a link or an open review.

    Each row's `own_key` is the key of the thought that it contradicts.
    """
    rows = filter(view.admits, _OPPOSED.rows(connection, keys=keys))
    return [r for r in rows if r.project in view.scopes and not any(view.retired(r).values())]


def conflicts(
    connection: Connection, view: View, keys: Sequence[int]
) -> dict[int, tuple[str, ...]]:
    """Map each of these thoughts that is contradicted to the ids of those that contradict it."""
    found = defaultdict(set)
    for row in opponents(connection, view, keys):
        found[row.own_key].add(row.id)
    return {key: tuple(sorted(ids)) for key, ids in found.items()}
