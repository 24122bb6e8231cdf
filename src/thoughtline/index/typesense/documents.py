"""Typesense's schema, documents and filters. There is one document for each passage.

Terms, projects and filters are digests. So Typesense's tokeniser cannot split `C++`, and no user's
text reaches its filter syntax.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, and_, select

from thoughtline.store.filings import CATEGORY
from thoughtline.store.filters import FIELDS, labels_of
from thoughtline.store.rows import load_topics
from thoughtline.store.tables import embeddings, filings, passages, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.paths import lineage
from thoughtline.text.periods import Period
from thoughtline.text.times import day_start

Document = dict[str, Any]

_NUMBERS = ["key", "thought_key", "length", "first_day", "last_day"]
_TIMES = ["at", "valid_until", "superseded_at"]
_SOURCE = (
    select(
        *passages.c[*_NUMBERS, "terms"],
        *thoughts.c[*_TIMES, "project", "archived", *FIELDS, "metadata"],
        CATEGORY.label("category_id"),
        View("").hidden(thoughts.c)["low salience"].label("trivial"),
        *embeddings.c["scale", "vector"],
    )
    .join_from(passages, thoughts)
    .outerjoin(filings)
)


def fields(dimensions: int | None) -> list[dict[str, Any]]:
    plain = dict.fromkeys([*_NUMBERS, *_TIMES, "turn"], "int64")
    plain |= dict.fromkeys(["archived", "trivial", "opening"], "bool")
    plain |= {"terms": "string", "project": "string", "under": "string[]", "labels": "string[]"}
    facets = {"kind": "string", "categories": "string[]", "topics": "string[]"}
    declared = [{"name": n, "type": t, "facet": n in facets} for n, t in (plain | facets).items()]
    vector = {"name": "vector", "type": "float[]", "num_dim": dimensions, "optional": True}
    return [*declared, vector] if dimensions else declared


def digest(text: str, size: int = 6) -> str:
    return hashlib.blake2b(text.encode(), digest_size=size).hexdigest()


def load(connection: Connection, keys: Sequence[int], model: str | None) -> list[Document]:
    """Build these thoughts' documents. `opening` marks the first, so facets count each once."""
    filed = load_topics(connection, keys)
    has_vector = and_(embeddings.c.passage_key == passages.c.key, embeddings.c.model == model)
    source = _SOURCE.outerjoin(embeddings, has_vector).where(passages.c.thought_key.in_(keys))
    documents: list[Document] = []
    opened = set()
    for row in connection.execute(source.order_by(passages.c.key)):
        paths = [topic.path for topic in filed[row.thought_key]]
        ancestors = {p for path in paths for p in lineage(path)}
        document = {name: getattr(row, name) for name in [*_NUMBERS, *_TIMES, "archived", "kind"]}
        document |= {
            "id": str(row.key),
            "trivial": bool(row.trivial),
            "opening": row.thought_key not in opened,
            "terms": " ".join(map(digest, row.terms.split())),
            "project": digest(row.project, 16),
            "under": sorted(digest(path, 16) for path in ancestors),
            "labels": sorted(digest(label, 8) for label in labels_of(row)),
            "categories": [row.category_id] if row.category_id else [],
            "topics": paths,
        }
        if row.vector:
            document["vector"] = (np.frombuffer(row.vector, np.int8) * row.scale).round(4).tolist()
        opened.add(row.thought_key)
        documents.append(document)
    return documents


def in_scope(view: View) -> str:
    return f"project:=[{','.join(digest(project, 16) for project in view.scopes)}]"


def view_filter(view: View) -> str:
    """`View.where` as a filter. The store checks each result again."""
    conditions = [in_scope(view)]
    if view.topic:
        paths = [digest(path, 16) for path in (view.topic, *view.also)]
        if view.outside:  # Old servers read a list after != as "not all of these".
            conditions += [f"under:!={path}" for path in paths]
        else:
            conditions.append(f"under:=[{','.join(paths)}]")
    if view.category:
        conditions.append(f"categories:={view.category}")
    if only := view.only:
        conditions += [f"labels:={digest(label, 8)}" for label in only.labels]
        bounds = {">=": only.since, "<=": only.until}
        conditions += [f"at:{sign}{at}" for sign, at in bounds.items() if at is not None]
    if not view.include_hidden:
        conditions += ["archived:false", "trivial:false", f"valid_until:>{view.moment}"]
        holds = f"superseded_at:>{view.moment} && at:<={view.moment}"
        is_now = view.as_of is None
        conditions.append(f"(superseded_at:>{view.horizon} || ({holds}))" if is_now else holds)
    return " && ".join(conditions)


def in_period(period: Period) -> list[str]:
    """Two filters: passages that were stored in the period, and passages that mention it."""
    first, last = period.first.toordinal(), period.last.toordinal()
    said = f"at:>={day_start(first)} && at:<{day_start(last + 1)}"
    return [said, f"last_day:>={first} && first_day:<={last}"]
