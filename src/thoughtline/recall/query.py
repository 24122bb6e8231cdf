"""Parses a query, and the options that say which thoughts it may find."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args

from thoughtline.errors import InvalidInput
from thoughtline.records import Kind, When
from thoughtline.session import Session
from thoughtline.store.filters import Filter, is_container, metadata_labels
from thoughtline.store.visibility import View
from thoughtline.taxonomy.catalogue import with_taxonomy_filters
from thoughtline.text.english import STOP_WORDS
from thoughtline.text.periods import Period, periods, without_periods
from thoughtline.text.terms import terms
from thoughtline.text.times import local_day, parse_time
from thoughtline.text.values import check_choice, check_flag, check_name, check_text, levels

MAX_QUERY = 20_000
MAX_TERMS = 64
MAX_PERIODS = 4
MAX_FILTER, MAX_FILTER_VALUES = 8000, 32
"""The size of a metadata filter. Each value is one of the 50 conditions that Typesense allows."""

_PROSE = re.compile(r"[a-z]{2,}\+?|[a-z]|[a-z]+(?:-[a-z]+)+|\d\d?(?:st|nd|rd|th)?|[-?!.:&*/]")
_ASKING = {*terms("happen say talk discuss tell mention note decide learn work go anything")}


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    terms: tuple[str, ...]
    """The distinct terms, in the order of the text."""
    literal: tuple[bool, ...]
    """For each term, True if it must match exactly, like an error code, which embeddings blur."""
    periods: tuple[Period, ...]
    embedded: str
    """The text for the embedding model."""
    speakers: frozenset[str] = frozenset()
    """The terms of the names that were left out of `embedded`."""

    @property
    def subject(self) -> set[str]:
        """The terms that name what is asked about: no dates, stop words or verbs of asking."""
        return {*terms(without_periods(self.text))} - _ASKING - STOP_WORDS


def read_query(session: Session, text: object, view: View) -> Query:
    safe = session.mask(check_text(text, "query", MAX_QUERY))
    found = tuple(dict.fromkeys(terms(safe)))[:MAX_TERMS]
    named = tuple(periods(safe, local_day(view.moment)))[:MAX_PERIODS]
    undated = {*terms(without_periods(safe))} if named else found
    return Query(
        text=safe,
        terms=found,
        literal=tuple(
            term in undated and (len(found) == 1 or not _PROSE.fullmatch(term)) for term in found
        ),
        periods=named,
        embedded=safe,
    )


def read_view(
    session: Session,
    topic: str | None = None,
    category: str | None = None,
    as_of: When | None = None,
    include_hidden: bool = False,
) -> View:
    view = View(
        session.project,
        as_of=None if as_of is None else parse_time(as_of, "as_of"),
        include_hidden=check_flag(include_hidden, "include_hidden"),
    )
    return with_taxonomy_filters(session, view, topic, category)


def narrowed(
    session: Session,
    view: View,
    metadata: Mapping[str, Any] | None = None,
    author: str | None = None,
    thread: str | None = None,
    kind: str | None = None,
    since: When | None = None,
    until: When | None = None,
) -> View:
    """The view with a caller's filter on the thoughts' own fields, if any part of one is given."""
    if all(each is None for each in (metadata, author, thread, kind, since, until)):
        return view
    only = Filter(
        kind=None if kind is None else check_choice(kind, "kind", get_args(Kind)),
        author=None if author is None else check_name(author, "author"),
        thread=None if thread is None else check_name(thread, "thread"),
        metadata=None if metadata is None else _read_metadata(session, metadata),
        since=None if since is None else parse_time(since, "since"),
        until=None if until is None else parse_time(until, "until"),
    )
    return replace(view, only=only if only.parameters else None)


def _read_metadata(session: Session, given: object) -> dict[str, Any]:
    masked: set[str] = set()
    wanted = session.checked_json(given, "metadata", MAX_FILTER, masked)
    if masked:  # Masked, it would match every other secret of its kind.
        raise InvalidInput(
            f"metadata holds what looks like a secret ({', '.join(sorted(masked))}). That is masked"
            " when it is stored, so no filter can find it. Use another key or value."
        )
    lists = (each for level in levels(wanted) for each in level if isinstance(each, list))
    if any(is_container(item) for each in lists for item in each):
        raise InvalidInput(
            "A list in a metadata filter cannot hold a list or an object. Give plain values."
        )
    if (count := len(metadata_labels(wanted))) > MAX_FILTER_VALUES:
        raise InvalidInput(
            f"A metadata filter can have {MAX_FILTER_VALUES} values, not {count:,}. Drop some."
        )
    return wanted
