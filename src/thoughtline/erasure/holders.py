"""Finds what else holds the words of the thoughts that an erase takes."""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache, partial, reduce

import numpy as np
from sqlalchemy import Connection, select

from thoughtline.records import EraseReason
from thoughtline.session import Session
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.stages import DRAWN_FROM
from thoughtline.store.tables import links, thoughts
from thoughtline.text.terms import whole_terms, wording
from thoughtline.thoughts.salience import is_filler

PROBES = 4
"""How many of a text's terms are looked up, to find the thoughts that are then compared with it."""
MIN_QUOTED = 2
"""A text with fewer terms is held only by an equal text. "Redis" occurs in many that are not."""

_TEXTS = Prepared(select(*thoughts.c["key", "content"]).where(among(thoughts.c.key)))


def holders(
    session: Session, connection: Connection, doomed: Mapping[int, Collection[str]]
) -> dict[int, EraseReason]:
    """Other thoughts that hold the words of `doomed`, which gives each thought's wordings.

    Some may be of other projects.
    """
    found: dict[int, EraseReason] = {}
    found |= dict.fromkeys(_turns(connection, [*doomed]), "turn")
    for key in (*_said_in(connection, [*doomed]), *_quoting(session, connection, doomed)):
        found.setdefault(key, "same words")
    said = [f" {wording(text)} " for texts in doomed.values() for text in texts]
    for row in _TEXTS.rows(connection, keys=_said_in(connection, [*found])):
        clause = f" {wording(row.content)} "  # A statement may be a part of its sentence.
        if row.key not in doomed and any(clause in text for text in said):
            found.setdefault(row.key, "same words")
    found |= dict.fromkeys(_earlier_versions(connection, {*doomed, *found}), "earlier version")
    return {key: reason for key, reason in found.items() if key not in doomed}


def _earlier_versions(connection: Connection, keys: set[int]) -> Iterator[int]:
    while keys:
        query = select(thoughts.c.key).where(among(thoughts.c.superseded_by, values=[*keys]))
        keys = {*connection.scalars(query)}
        yield from sorted(keys)


def _turns(connection: Connection, keys: list[int]) -> list[int]:
    drawn = among(links.c.thought_key, values=keys), links.c.relation == DRAWN_FROM
    return sorted(connection.scalars(select(links.c.other_key).where(*drawn)))


def _said_in(connection: Connection, turns: list[int]) -> list[int]:
    """What these turns said. A thought that was also captured is not erased with them."""
    drawn = among(links.c.other_key, values=turns), links.c.relation == DRAWN_FROM
    return sorted(connection.scalars(select(links.c.thought_key).where(*drawn)))


def _quoting(
    session: Session, connection: Connection, doomed: Mapping[int, Collection[str]]
) -> Iterator[int]:
    """The thoughts that contain one of the texts, apart from case and punctuation."""
    lookup = partial(session.index.thoughts_with_term, connection, session.project)
    own = np.array([*doomed], np.int64)
    others_with = lru_cache(1024)(lambda term: np.setdiff1d(lookup(term), own))
    for text in dict.fromkeys(text for texts in doomed.values() for text in texts):
        terms, said = sorted({*whole_terms(text)}, key=lambda t: (-len(t), t)), wording(text)
        if not (terms and said) or is_filler(text):
            continue
        keys = reduce(partial(np.intersect1d, assume_unique=True), map(others_with, terms[:PROBES]))
        for row in _TEXTS.rows(connection, keys=keys.tolist()) if len(keys) else ():
            other = wording(row.content)
            if f" {said} " in f" {other} " if len(terms) >= MIN_QUOTED else said == other:
                yield row.key
