"""Builds records from callers' input. Adding and updating share the same parsing."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import inspect as types

from thoughtline import InvalidInput, Memory
from thoughtline.plugin import Record, Rows
from thoughtline_lifestyle.days import clock, day
from thoughtline_lifestyle.declaration import Changes, plugin
from thoughtline_lifestyle.patches import dropped, edited, merged
from thoughtline_lifestyle.search import NamedRecord, find_one

_Record = TypeVar("_Record", bound=Record)
_WITH_COMMAS = "tags", "weekdays"

READERS: dict[tuple[type[Record], str], Callable[[Any, str], Any]] = {}
"""Custom parsers, by record type and field, that override the default for the field's type."""
REFERENCES: dict[str, type[NamedRecord]] = {}
"""References to other records: a caller passes `member` as a name or ID, stored as `member_id`."""
REVISERS: dict[type[Record], Callable[[Rows, Any, dict[str, Any]], dict[str, Any]]] = {}
"""By record type, a function that turns the changes given for a record into all that it needs."""


class Removal(msgspec.Struct):
    removed: list[str]
    change_id: str


def parse_record(rows: Rows, kind: type[_Record], given: Mapping[str, Any]) -> _Record:
    """Parse and validate a record's fields. Null and blank values count as missing."""
    return _record(kind, _values(rows, kind, given, {}))


def _values(
    rows: Rows, kind: type[Record], given: Mapping[str, Any], stored: Mapping[str, Any]
) -> dict[str, Any]:
    """The stored values with the given ones applied. Only the given ones are parsed."""
    info: Any = types.type_info(kind)
    fields = {field.name: field.type for field in info.fields}

    def read(value: Any, name: str) -> Any:
        reader = READERS.get((kind, name))
        return reader(value, name) if reader else _read(value, fields[name], name)

    values = dict(stored)
    for name, value in given.items():
        stem = name.removesuffix("_id")
        field = f"{stem}_id" if stem in REFERENCES else name
        if field not in fields:
            names = ", ".join(each for each in fields if each != "id")
            raise InvalidInput(f"That record has no field {name[:80]!r}. It has: {names}.")
        before = stored.get(field)
        if value is None or not str(value).strip():
            values.pop(field, None)
        elif stem in REFERENCES:
            values[field] = find_one(rows, REFERENCES[stem], str(value)).id
        elif isinstance(before, dict) and isinstance(value, dict) and value:
            values[field] = merged(before, value, name)
        elif isinstance(before, list) and isinstance(value, dict):
            values[field] = edited(before, value, name, read)
        else:
            values[field] = read(value, name)
    return values


def _record(kind: type[_Record], values: dict[str, Any]) -> _Record:
    info: Any = types.type_info(kind)
    if missing := [each.name for each in info.fields if each.required and each.name not in values]:
        raise InvalidInput(f"{missing[0].removesuffix('_id')} is missing. Give it.")
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"{str(error)[:300]}. Correct that, and try again.") from None


def _read(value: Any, kind: types.Type, name: str) -> Any:
    match kind:
        case types.Metadata():
            return _read(value, kind.type, name)
        case types.UnionType():
            return _read(value, kind.types[0], name)
        case types.ListType():
            several = value if isinstance(value, list) else [value]
            if name in _WITH_COMMAS:
                several = [part for each in several for part in str(each).split(",")]
            return [_read(each, kind.item_type, name) for each in several if str(each).strip()]
        case types.DateType():
            return day(value, name)
        case types.TimeType():
            return clock(value, name)
        case types.LiteralType():
            return parse_choice(value, [*map(str, kind.values)], name)
    return value.strip() if isinstance(value, str) else value


def parse_choice(given: object, choices: list[str], name: str) -> str:
    """Match a choice by an unambiguous prefix of at least three letters."""
    text = str(given).strip().lower().replace(" ", "_")
    fitting = [each for each in choices if len(text) >= 3 and each.startswith(text)]
    if len(fitting) != 1:
        raise InvalidInput(f"{name} cannot be {text[:80]!r}. Choose from {', '.join(choices)}.")
    return fitting[0]


def add(memory: Memory, action: str, kind: type[_Record], /, **given: Any) -> _Record:
    with plugin.change(memory, action) as rows:
        return rows.add(parse_record(rows, kind, given))


def update_record(rows: Rows, record: _Record, changes: Mapping[str, Any]) -> _Record:
    if "id" in changes or not changes:
        raise InvalidInput("Give the fields that should change. The id is not one of them.")
    revise = REVISERS.get(type(record))
    changes = revise(rows, record, dict(changes)) if revise else changes
    values = _values(rows, type(record), changes, _plain(record))
    return rows.update(_record(type(record), values))


def update_reply(rows: Rows, before: Record, after: Record) -> dict[str, Any]:
    """The updated record, with the names of the records that it refers to and what it lost."""
    reply = _plain(after)
    for name, kind in REFERENCES.items():
        if id := reply.get(f"{name}_id"):
            reply[name] = rows.get(kind, id).name
    lost = dropped(_plain(before), reply)
    return reply | {"dropped": lost} if lost else reply


def _plain(record: Record) -> dict[str, Any]:
    return dict(msgspec.to_builtins(record))


def add_edit_tools(
    toolset: str,
    kinds: tuple[type[Record], ...],
    nouns: str,
    updater: Callable[[Rows, Any, Mapping[str, Any]], Record] = update_record,
    remover: Callable[[Rows, Any], list[str]] = Rows.remove,
) -> None:
    """Register a toolset's `update_*_record` and `remove_*_record` tools."""

    def update(memory: Memory, id: str, changes: Changes) -> dict[str, Any]:
        with plugin.change(memory, update.__name__) as rows:
            record = rows.get(kinds, id)
            return update_reply(rows, record, updater(rows, record, changes))

    def remove(memory: Memory, id: str) -> Removal:
        with plugin.change(memory, remove.__name__) as rows:
            return Removal(remover(rows, rows.get(kinds, id)), rows.change_id)

    for function, method, text in (
        (update, "PATCH", f"Correct {nouns}, by its id."),
        (remove, "DELETE", f"Remove {nouns} by its id, with the records that belong to it."),
    ):
        function.__name__, function.__doc__ = f"{function.__name__}_{toolset}_record", text
        plugin.operation("alters", f"{method} /{toolset}/{{id}}", toolset=toolset)(function)
