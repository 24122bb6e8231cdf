"""Chooses the known statements that an LLM is shown beside new turns."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain, zip_longest

import numpy as np

from thoughtline.conversations.reader import select_known
from thoughtline.conversations.shown import Shown
from thoughtline.errors import ModelError
from thoughtline.recall.versions import Versions
from thoughtline.session import Session
from thoughtline.store import stages
from thoughtline.store.passages import decode_vector
from thoughtline.store.rows import AnyRow, AnySelect
from thoughtline.store.tables import thoughts
from thoughtline.store.visibility import View
from thoughtline.text.terms import terms
from thoughtline.text.times import now

MAX_OFFERED, OF_THE_BRIEF = 100, 60
"""How many are shown, and how many of those for being in the brief, however far from the turns."""
OPENING = 500
"""Characters of a turn that are embedded to find what is near it."""


def nearest_known(
    session: Session, turns: Collection[Shown], without: Collection[int] = (), redraws: bool = False
) -> dict[int, AnyRow]:
    """What holds now, numbered from the oldest. `without` has the keys of thoughts to leave out.

    Unless `redraws` is set, statements that a user has dropped are among them, so that the model
    can tell a repeat of one.
    """
    with session.database.read() as connection:
        candidates = connection.execute(_candidates(session, redraws))
        rows = [row for row in candidates if row.key not in without]
        versions = Versions(connection, View(session.project), rows)
    rows = [row for row in rows if not any(lead.is_sure for lead in versions.leads(row))]
    if len(rows) > MAX_OFFERED:
        in_brief = [r for r in rows if r.stage in (None, stages.PROMOTED) and not r.archived]
        in_brief.sort(key=lambda row: (row.pinned, row.salience, row.key), reverse=True)
        texts = [turn.own for turn in turns if turn.own]
        orders = [*_by_words(rows, texts), *_by_vectors(session, rows, texts)]
        near = (rows[n] for rank in zip_longest(*orders) for n in rank if n is not None)
        keys = dict.fromkeys(row.key for row in chain(in_brief[:OF_THE_BRIEF], near))
        chosen = {*[*keys][:MAX_OFFERED]}
        rows = [row for row in rows if row.key in chosen]
    return dict(enumerate(rows, 1))


def _by_words(rows: Sequence[AnyRow], texts: Sequence[str]) -> Iterator[list[int]]:
    known = [{*row.terms.split()} for row in rows]
    counts = Counter(term for each in known for term in each)
    for text in texts:
        said = {*terms(text)}
        scores = [math.fsum(math.log(len(rows) / counts[t]) for t in said & k) for k in known]
        yield _best(np.array(scores))


def _by_vectors(session: Session, rows: Sequence[AnyRow], texts: Sequence[str]) -> list[list[int]]:
    with suppress(ModelError):
        if session.embedder and texts:
            said = session.embedder.embed_passages([text[:OPENING] for text in texts])
            known = np.zeros((len(rows), said.shape[1]), np.float32)
            for n, row in enumerate(rows):
                if row.vector and len(row.vector) == said.shape[1]:
                    known[n] = decode_vector(row)
            return [_best(known @ vector) for vector in said]
    return []


def _best(scores: np.ndarray) -> list[int]:
    return [n for n in np.argsort(-scores, kind="stable")[:MAX_OFFERED].tolist() if scores[n] > 0]


def _candidates(session: Session, redraws: bool) -> AnySelect:
    return (
        select_known(session, *thoughts.c, archived=not redraws)
        .where(
            thoughts.c.valid_until > now(),
            thoughts.c.outcome.is_distinct_from("refuted"),
            thoughts.c.stage.is_not(None) | ~thoughts.c.archived,
        )
        .order_by(thoughts.c.at, thoughts.c.key)
    )
