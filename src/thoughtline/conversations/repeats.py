"""Tells a message that is sent again from one that is said again.

A caller may send the whole conversation each time, its latest part, or only what is new, and may
retry any call. None of that may store a turn twice. Yet a second "Yes" is a turn of its own.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, takewhile
from typing import NamedTuple

from sqlalchemy import select

from thoughtline.session import Session
from thoughtline.store.erase import erased_among
from thoughtline.store.origins import words_of
from thoughtline.store.stages import OBSERVED
from thoughtline.store.tables import thoughts
from thoughtline.text.times import parse_time
from thoughtline.thoughts.salience import is_filler
from thoughtline.transfer.formats.turns import MESSAGE_ID
from thoughtline.transfer.intake import origin_of
from thoughtline.transfer.reader import Item

RESENT = 3
"""A list with this many known turns is a conversation that is sent again, and not a coincidence."""


class _Turn(NamedTuple):
    said: tuple[str, str | None]
    """The digest of its words, and its author."""
    at: int | None
    id: str | None

    def is_(self, stored: "_Turn") -> bool:
        """An id decides if both have one. Otherwise a time does, if the caller gave one."""
        if self.id and stored.id:
            return self.said == stored.said and self.id == stored.id
        return self.said == stored.said and self.at in (None, stored.at)


def unseen(session: Session, thread: str, items: Sequence[Item]) -> Sequence[Item]:
    """The turns of one thread to store. `Intake` skips any of them that it knows by its origin."""
    own = select(
        *thoughts.c["origin", "author", "at"],
        thoughts.c.metadata[MESSAGE_ID].as_string().label("id"),
    )
    own = own.filter_by(project=session.project, thread=session.mask(thread))
    with session.database.read() as connection:
        rows = connection.execute(
            own.where(thoughts.c.stage + "" == OBSERVED).order_by(thoughts.c.key + 0)
        ).all()
    if not rows:
        return items
    given, names = [_turn(session, item) for item in items], session.names()
    # A turn that was stored under a former name of the project has that name in its digest.
    present = {
        words_of(origin_of(name, session.mask(item.text), "")): turn.said[0]
        for name in names[1:]
        for item, turn in zip(items, given, strict=True)
    }
    digests = [words_of(row.origin) for row in rows]
    stored = [
        _Turn((present.get(words, words), row.author), row.at, row.id)
        for words, row in zip(digests, rows, strict=True)
    ]
    same_start = takewhile(
        lambda pair: pair[0].said == pair[1].said, zip(given, stored, strict=False)
    )
    if len([*same_start]) >= min(RESENT, max(len(stored), 2)) and len(given) >= RESENT:
        return items
    known = _overlap(given, stored)
    by_words: dict[object, list[_Turn]] = {}
    for each in stored:
        by_words.setdefault(each.said, []).append(each)
    is_stored = [any(map(turn.is_, by_words.get(turn.said, ()))) for turn in given]
    if not known and len(given) >= RESENT and 2 * sum(is_stored) >= min(len(given), 2 * RESENT):
        return items
    new = [
        (item, turn)
        for item, turn, was in [*zip(items, given, is_stored, strict=True)][known:]
        if not (was and (turn.id or turn.at))
    ]
    return [*_numbered(session, new, stored, {row.origin for row in rows})]


def _turn(session: Session, item: Item) -> _Turn:
    fields = item.fields
    words = words_of(origin_of(session.project, session.mask(item.text), ""))
    at = fields["at"] and parse_time(fields["at"], "at")
    return _Turn((words, fields["author"]), at, fields["metadata"].get(MESSAGE_ID))


def _overlap(given: Sequence[_Turn], stored: Sequence[_Turn]) -> int:
    """How many of the first given turns are the last stored ones, as in a retry."""
    sizes = range(min(len(given), len(stored)), 0, -1)
    fitting = (n for n in sizes if all(given[at].is_(stored[at - n]) for at in range(n)))
    return next(fitting, 0)


def _numbered(
    session: Session, new: Sequence[tuple[Item, _Turn]], stored: Sequence[_Turn], origins: set[str]
) -> Iterator[Item]:
    """A turn's frame ends with how often its words were said. Count on from the stored turns."""
    repeats, names = Counter(turn.said for turn in stored), session.names()
    previous: list[str] = []  # The origins of the turn before, if its words were new.
    for item, turn in new:
        words, start = session.mask(item.text), item.frame.rpartition(" ")[0]
        # A "Yes" to a new question is not the one that was erased. Other words may be.
        is_reply = previous and is_filler(words) and not _is_erased(session, previous)
        for number in count(repeats[turn.said] + 1):
            frame = session.mask(f"{start} {number}")
            own = [origin_of(name, words, frame) for name in names]
            if origins.isdisjoint(own) and not (is_reply and _is_erased(session, own)):
                break
        repeats[turn.said], previous = number, own if number == 1 else []
        yield replace(item, frame=f"{start} {number}")


def _is_erased(session: Session, origins: Sequence[str]) -> bool:
    with session.database.read() as connection:
        rows = [{"origin": origin, "stage": OBSERVED} for origin in origins]
        # Release 0.1.0 recorded only the words, which no other number would get past.
        anywhere = [{"origin": words_of(origin), "stage": OBSERVED} for origin in origins]
        return bool(erased_among(connection, rows)) and not erased_among(connection, anywhere)
