"""Finds the thoughts that contain every word of a search, without ranking them."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
from sqlalchemy import Connection, select

from thoughtline.recall.query import MAX_QUERY
from thoughtline.session import Session
from thoughtline.store.prepared import among
from thoughtline.store.rows import id_starts_with, streamed
from thoughtline.store.tables import GLOBAL, thoughts
from thoughtline.text.terms import plain, terms, terms_by_word
from thoughtline.text.values import check_text

_ID = re.compile(r"[0-9a-f]{4}[0-9a-f-]{0,32}")


@dataclass(frozen=True, slots=True)
class Words:
    """A word matches any form of itself. An identifier also matches within a longer one."""

    parts: dict[str, tuple[str, ...]]
    """For each word's term, the terms of its parts: `err` and `conn` for `err_conn`."""

    @classmethod
    def read(cls, session: Session, text: object) -> Self:
        return cls(terms_by_word(session.mask(check_text(text, "words", MAX_QUERY))))

    def are_in(self, text: str) -> bool:
        held = {*terms(text)}
        return bool(self.parts) and all(
            term in held or (parts and held >= {*parts} and _spells(text, term))
            for term, parts in self.parts.items()
        )

    def thoughts(self, session: Session, connection: Connection) -> np.ndarray:
        """The keys of the thoughts that match, hidden or not. Some may be of other projects."""

        def having(term: str, candidates: np.ndarray | None) -> np.ndarray:
            if candidates is not None and not len(candidates):
                return candidates
            keys = session.index.thoughts_with_term(connection, session.project, term)
            return np.unique(keys) if candidates is None else np.intersect1d(candidates, keys)

        found = None
        for term, parts in self.parts.items():
            whole, within = having(term, found), found
            for part in parts:
                within = having(part, within)
            if parts and within is not None:
                whole = np.union1d(whole, _spelling(connection, np.setdiff1d(within, whole), term))
            found = whole
        return np.zeros(0, np.int64) if found is None else found


def could_be_id(text: str) -> bool:
    return bool(_ID.fullmatch(text.strip().lower()))


def with_id(connection: Connection, project: str, text: str) -> list[int]:
    """The keys of the thoughts whose id starts with `text`, if that could be the start of an id."""
    if not could_be_id(text):
        return []
    in_scope = (thoughts.c.project + "").in_([project, GLOBAL])
    query = select(thoughts.c.key).where(id_starts_with(thoughts.c.id, text, "thought"), in_scope)
    return [*connection.scalars(query)]


def _spelling(connection: Connection, keys: np.ndarray, term: str) -> np.ndarray:
    query = select(*thoughts.c["key", "content"]).where(among(thoughts.c.key, values=keys.tolist()))
    rows = streamed(connection, query)
    return np.array([row.key for row in rows if _spells(row.content, term)], np.int64)


def _spells(text: str, term: str) -> bool:
    return term in plain(text).casefold()
