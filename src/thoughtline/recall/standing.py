"""Finds the rules and standing facts that apply to a request, though they share no word with it.

They are few, and a search loses them among the turns. So each is compared with the request.
`python -m benchmarks.histories --training` measures what the constants here were chosen for.
"""

from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, select, union

from thoughtline.index.candidates import term_matrix
from thoughtline.models.centres import centred, centres, is_known
from thoughtline.models.embedder import Embedder
from thoughtline.recall.relevance import CHATTER_SPREADS, Found
from thoughtline.store.prepared import Prepared
from thoughtline.store.stages import PROMOTED
from thoughtline.store.tables import IS_RULE, embeddings, passages, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.english import is_a_request

MAX_COMPARED = 400
"""The latest this many rules are compared, and as many of the brief's statements."""
MAX_RULES, MAX_FACTS = 5, 4
CENTRED_RELATED, CENTRED_SPREAD = 0.22, 0.05
"""As in a model's `Profile`, for cosines that are measured from its centres."""
SPREADS_PER_COVERAGE = 4.0
"""Holding all of a request's terms is worth this many spreads of the cosine."""
SPREADS_PER_SALIENCE = 6.0
USUAL_SALIENCE = 0.7
"""A statement gains or loses by how sure it is to last. That counts most for a rule."""
BAR, BAR_ALONE = -2.5, -0.6
"""How far below the bar for a hit each may be: beside other hits, and when there are none."""
BEHIND = 3.0
"""How far one may fall behind the best of its sort."""

_prepared: dict[tuple[object, ...], Prepared] = {}


class Applying(NamedTuple):
    """The keys of the thoughts, best first, each with how far it is above the bar."""

    rules: dict[int, float]
    facts: dict[int, float]


def applying(
    connection: Connection, view: View, found: Found, embedder: Embedder | None, *, alone: bool
) -> Applying:
    """`alone` says that the search has found nothing on the subject. Then only a rule can apply."""
    if embedder is None or found.vector is None:
        return Applying({}, {})
    rows = _query(view).rows(connection, model=embedder.name, **view.parameters)
    if not (rows := [row for row in rows if len(row.vector) == len(found.vector)]):
        return Applying({}, {})
    keys, kinds, stages, saliences, terms, vectors, scales = zip(*rows, strict=True)
    codes = np.frombuffer(b"".join(vectors), np.int8).reshape(len(rows), -1)
    margins = _nearness(found.vector, codes * np.array(scales, np.float32)[:, None], embedder)
    holds = term_matrix(terms, [*found.term_shares])
    margins += SPREADS_PER_COVERAGE * (holds @ np.array([*found.term_shares.values()]))
    is_drawn = np.array([stage is not None for stage in stages])
    is_rule = np.array([kind in ("rule", "preference") for kind in kinds])
    weight = np.where(is_rule, SPREADS_PER_SALIENCE, SPREADS_PER_SALIENCE / 3) * is_drawn
    margins += weight * (np.array(saliences) - USUAL_SALIENCE)

    def best(eligible: np.ndarray, count: int) -> dict[int, float]:
        fits = eligible & (margins >= margins.max(where=eligible, initial=BAR) - BEHIND)
        order = np.argsort(-margins, kind="stable")
        return {keys[n]: round(float(margins[n] - BAR), 3) for n in order[fits[order]][:count]}

    if not alone:
        near = margins >= BAR
        return Applying(best(near & is_rule, MAX_RULES), best(near & ~is_rule, MAX_FACTS))
    # A rule that was drawn from a conversation is in the brief anyway.
    of_captured = BAR if is_a_request(found.query.text) else BAR_ALONE
    bars = np.where(is_drawn, BAR_ALONE + 2 * CHATTER_SPREADS, of_captured)
    return Applying(best(is_rule & (margins >= bars), MAX_RULES), {})


def _nearness(request: np.ndarray, vectors: np.ndarray, embedder: Embedder) -> np.ndarray:
    """How far each vector's cosine is above the bar for a hit, in spreads."""
    if not is_known(embedder.name) or len(request) != len(centres().request):
        return (vectors @ request - embedder.profile.related) / embedder.profile.spread
    cosines = centred(vectors, centres().statement) @ centred(request, centres().request)
    return (cosines - CENTRED_RELATED) / CENTRED_SPREAD


def _query(view: View) -> Prepared:
    if view.shape not in _prepared:
        holding = view.where(), thoughts.c.outcome.is_distinct_from("refuted")
        latest = select(thoughts.c.key).where(*holding).order_by(thoughts.c.key.desc())
        sorts = (latest.where(each) for each in (IS_RULE, thoughts.c.stage == PROMOTED))
        keys = union(*(select(each.limit(MAX_COMPARED).subquery()) for each in sorts))
        of_model = embeddings.c.model == bindparam("model")
        _prepared[view.shape] = Prepared(
            select(*thoughts.c["key", "kind", "stage", "salience"], passages.c.terms)
            .add_columns(*embeddings.c["vector", "scale"])
            .join_from(thoughts, passages)
            .join(embeddings, (embeddings.c.passage_key == passages.c.key) & of_model)
            .where(thoughts.c.key.in_(keys), passages.c.start == 0)
            .order_by(thoughts.c.key.desc())
        )
    return _prepared[view.shape]
