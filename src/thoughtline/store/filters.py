"""A caller's filter on thoughts: by metadata, author, thread, kind and time.

Everything but the time is matched by *labels*. A label is one field, or one value inside the
metadata, as text. A thought matches if it has all of the filter's labels, so an index only has to
store each thought's labels. For metadata this is PostgreSQL's `jsonb @>`, as long as the filter's
lists hold no lists or objects.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import msgspec
from sqlalchemy import BigInteger, ColumnElement, Text, bindparam
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from thoughtline.store.tables import thoughts

FIELDS = "kind", "author", "thread"


@dataclass(frozen=True)
class Filter:
    """A part that is None matches every thought."""

    kind: str | None = None
    author: str | None = None
    thread: str | None = None
    metadata: Mapping[str, Any] | None = field(default=None, hash=False)
    since: int | None = None
    until: int | None = None

    @cached_property
    def labels(self) -> frozenset[str]:
        return labels_of(self)

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The values for `conditions`, of the parts that are set."""
        values = {name: getattr(self, name) for name in (*FIELDS, "since", "until")}
        values["metadata"] = msgspec.json.encode(self.metadata).decode() if self.metadata else None
        return {f"only_{name}": value for name, value in values.items() if value is not None}

    def admits(self, thought: Any) -> bool:
        """Whether a row of `thoughts` matches."""
        return bool(self.in_time(thought.at)) and self.labels <= labels_of(thought)

    def in_time(self, at: Any) -> Any:
        """Whether a time is within `since` and `until`. An array of times gives a mask."""
        return (self.since is None or at >= self.since) & (self.until is None or at <= self.until)

    def conditions(self) -> list[ColumnElement[bool]]:
        """The SQL form of `admits`."""
        bound = {
            name: bindparam(name, value, BigInteger if isinstance(value, int) else Text)
            for name, value in self.parameters.items()
        }
        found = [thoughts.c[n] == bound[f"only_{n}"] for n in FIELDS if f"only_{n}" in bound]
        if self.since is not None:
            found.append(thoughts.c.at >= bound["only_since"])
        if self.until is not None:
            found.append(thoughts.c.at <= bound["only_until"])
        if self.metadata:
            found.append(_Contains(thoughts.c.metadata, bound["only_metadata"]))
        return found


def labels_of(thought: Any) -> frozenset[str]:
    """The labels of anything that has `FIELDS` and `metadata` as attributes."""
    named = (f"{n}={value}" for n in FIELDS if (value := getattr(thought, n)) is not None)
    return metadata_labels(thought.metadata or {}).union(named)


def metadata_labels(metadata: Mapping[str, Any]) -> frozenset[str]:
    return frozenset(_labels(metadata, ""))


def _labels(value: Mapping[str, Any], parent: str) -> Iterator[str]:
    for key, each in value.items():
        path = f"{parent}{len(key)}:{key}"  # With its length, no key can pass for two.
        if isinstance(each, Mapping):
            yield f"{path}{{"
            yield from _labels(each, f"{path}.")
        elif isinstance(each, list):
            yield f"{path}["
            yield from (f"{path}[{_plain(item)}" for item in each if not is_container(item))
        else:
            yield f"{path}={_plain(each)}"


def is_container(value: Any) -> bool:
    return isinstance(value, Mapping | list)


def _plain(value: Any) -> str:
    """A JSON value as text, in which 1 and 1.0 are the same, and "1" and true are not."""
    if isinstance(value, str):
        return f'"{value}'
    return str(Fraction(repr(value)) if isinstance(value, float) else value)


def has_values(metadata: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    """True if `metadata` has each key of `wanted`, with the same value and no more in it."""
    own = {key: metadata[key] for key in wanted if key in metadata}
    return metadata_labels(own) == metadata_labels(wanted)


def metadata_contains(stored: str, wanted: str) -> bool:
    """The SQL function of this name, for SQLite. Both arguments are JSON."""
    return _parsed(wanted) <= metadata_labels(msgspec.json.decode(stored))


@lru_cache(16)
def _parsed(wanted: str) -> frozenset[str]:
    return metadata_labels(msgspec.json.decode(wanted))


class _Contains(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Contains)
def _contains(contains: _Contains, compiler: SQLCompiler, **options: Any) -> str:
    stored, wanted = (compiler.process(part, **options) for part in contains.clauses)
    if compiler.dialect.name == "sqlite":
        return f"metadata_contains({stored}, {wanted})"
    return f"({stored}::jsonb @> {wanted}::jsonb)"
