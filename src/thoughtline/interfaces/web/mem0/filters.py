"""Reads mem0's filters, which nest AND, OR and NOT, as a list of alternatives.

Each alternative is one `Selection`, and so one query of one project. The library applies its
equalities and times inside the index, and `Selection.admits` applies the rest to the results.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain, product
from math import prod
from typing import Any

import msgspec

from thoughtline.errors import InvalidInput, shown
from thoughtline.interfaces.web.mem0.arguments import Json, Scoped, unsupported
from thoughtline.interfaces.web.mem0.records import (
    IDS,
    USER,
    check_id,
    end_of,
    project_for,
    read_time,
    stored_metadata,
)
from thoughtline.records import Thought
from thoughtline.store.filters import metadata_labels

MAX_ALTERNATIVES = 32
MAX_BYTES = 8000
MAX_DEPTH = 8

_TIMES = "created_at", "timestamp"
_OPERATORS = {"eq", "ne", "in", "nin", "gt", "gte", "lt", "lte", "contains", "icontains"}
_INSTANT = timedelta(microseconds=1)


@dataclass(frozen=True, slots=True)
class _Test:
    """One condition on a thought. Only one of its parts is set."""

    id: tuple[str, str] | None = None
    """The name and value of an id, such as `run_id`. The value `*` stands for any."""
    metadata: Json | None = None
    since: datetime | None = None
    until: datetime | None = None
    is_negated: bool = False

    def passes(self, thought: Thought) -> bool:
        if self.id:
            own, wanted = thought.metadata.get(self.id[0]), self.id[1]
            holds = own is not None if wanted == "*" else own == wanted
        elif self.metadata:
            holds = metadata_labels(self.metadata) <= metadata_labels(thought.metadata)
        else:
            holds = (self.since or thought.at) <= thought.at <= (self.until or thought.at)
        return holds != self.is_negated


_Alternatives = list[list[_Test]]


class Selection:
    """The thoughts of one project that pass all of some tests."""

    def __init__(self, tests: Sequence[_Test]) -> None:
        required = [test for test in tests if not test.is_negated]
        self.ids = dict(test.id for test in required if test.id and test.id[1] != "*")
        users = {(t.id[1], t.is_negated) for t in tests if t.id and t.id[0] == USER}
        if len(users) > 1 or (users and USER not in self.ids):
            raise unsupported(
                "filters that leave the user open, or test user_id twice",
                "Name the user, or list several with `in` or OR.",
            )
        self.project = project_for(self.ids)
        self._tests = [test for test in tests if not test.id or test.id[0] != USER]
        metadata = {name: value for name, value in self.ids.items() if name != USER}
        for test in required:
            metadata |= test.metadata or {}
        self.narrowing: Json = {
            "metadata": metadata or None,
            "since": max((test.since for test in required if test.since), default=None),
            "until": min((test.until for test in required if test.until), default=None),
        }
        """The arguments for `recall` or `browse`."""

    def admits(self, thought: Thought) -> bool:
        return all(test.passes(thought) for test in self._tests)


def selections(given: Scoped, *more: Json) -> list[Selection]:
    """The alternatives that a call's ids, metadata and filters select, along with `more`."""
    named = {name: value for name in IDS if (value := getattr(given, name)) is not None}
    if len(msgspec.json.encode([given.filters, given.metadata])) > MAX_BYTES:
        raise InvalidInput(f"The filter is over {MAX_BYTES:,} bytes. Split the call.")
    parts = [named, given.filters or {}, {"metadata": given.metadata or {}}, *more]
    return [Selection(tests) for tests in _all_of([_read(p, 0) for p in parts])]


def _read(node: object, depth: int) -> _Alternatives:
    if not isinstance(node, dict):
        raise InvalidInput(f"A filter cannot be {shown(node)}. Write it like {{'user_id': 'ana'}}.")
    if depth > MAX_DEPTH:
        raise InvalidInput(f"The filter is nested over {MAX_DEPTH} levels deep. Flatten it.")
    return _all_of([_entry(name, value, depth) for name, value in node.items()])


def _entry(name: str, value: Any, depth: int) -> _Alternatives:
    if name in ("AND", "OR", "NOT"):
        parts = [_read(each, depth + 1) for each in (value if isinstance(value, list) else [value])]
        if name == "AND":
            return _all_of(parts)
        return _any_of(parts) if name == "OR" else _none_of(parts)
    if name == "metadata":
        if not isinstance(value, dict):
            raise InvalidInput(f"The filter metadata cannot be {shown(value)}. Give an object.")
        return _all_of([_metadata(key, each) for key, each in stored_metadata(value).items()])
    if name not in (*IDS, *_TIMES):
        raise unsupported(
            f"filter {shown(name)}", f"Filter by {', '.join(IDS)}, metadata or created_at."
        )
    comparisons = value if isinstance(value, dict) and value else {"eq": value}
    return _all_of([_comparison(name, *each) for each in comparisons.items()])


def _metadata(key: str, value: Any) -> _Alternatives:
    if isinstance(value, dict) and value.keys() & _OPERATORS:
        return _all_of([_comparison(key, *each, in_metadata=True) for each in value.items()])
    return _comparison(key, "eq", value, in_metadata=True)


def _comparison(name: str, operator: str, value: Any, in_metadata: bool = False) -> _Alternatives:
    if operator in ("in", "nin", "ne"):
        values = value if isinstance(value, list) and operator != "ne" else [value]
        equal = [_comparison(name, "eq", each, in_metadata) for each in values]
        return _any_of(equal) if operator == "in" else _none_of(equal)
    if name in _TIMES and not in_metadata:
        return [[_time(name, operator, value)]]
    if operator != "eq":
        raise unsupported(f"operator {shown(operator)} on {shown(name)}", "Use eq, ne, in or nin.")
    if in_metadata:
        if value == "*":
            raise unsupported(f"wildcard on the metadata {shown(name)}", "Give a value.")
        return [[_Test(metadata={name: value})]]
    if value is None:
        return [[_Test((name, "*"), is_negated=True)]]
    return [[_Test((name, value if value == "*" else check_id(value, name)))]]


def _time(name: str, operator: str, value: object) -> _Test:
    """A date without a time stands for the whole day."""
    first = read_time(value, name)
    is_day = isinstance(value, str) and len(value) <= len("2026-03-01")
    last = end_of(first.date()) if is_day else first
    if operator not in ("eq", "gt", "gte", "lt", "lte"):
        raise unsupported(f"operator {shown(operator)} on {name}", "Use gt, gte, lt or lte.")
    try:
        since = last + _INSTANT if operator == "gt" else first
        until = first - _INSTANT if operator == "lt" else last
    except OverflowError:
        raise InvalidInput(f"{name} cannot be {shown(value)}. Give a nearer time.") from None
    return _Test(
        since=None if operator.startswith("lt") else since,
        until=None if operator.startswith("gt") else until,
    )


def _all_of(parts: Sequence[_Alternatives]) -> _Alternatives:
    _check_count(prod(map(len, parts)))
    return [[*chain(*chosen)] for chosen in product(*parts)]


def _any_of(parts: Sequence[_Alternatives]) -> _Alternatives:
    _check_count(sum(map(len, parts)))
    return [*chain(*parts)]


def _none_of(parts: Sequence[_Alternatives]) -> _Alternatives:
    """By De Morgan's laws: each alternative must fail at least one of its tests."""
    return _all_of(
        [[[replace(t, is_negated=not t.is_negated)] for t in tests] for tests in chain(*parts)]
    )


def _check_count(count: int) -> None:
    if count > MAX_ALTERNATIVES:
        raise InvalidInput(
            f"The filter has over {MAX_ALTERNATIVES} alternatives, counting each value of `in`."
            " Split the call."
        )
