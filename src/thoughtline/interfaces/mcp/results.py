"""Shortens the library's results for MCP, so that they take fewer of a model's tokens."""

from dataclasses import fields, is_dataclass
from datetime import datetime
from typing import Any

import msgspec

from thoughtline.records import Answer, Context, Hit, Thought, Why

MAX_CONTENT = 2000
ANSWER_IT_YOURSELF = (
    "Answer the question yourself, from text alone, and cite the ids in its brackets. An entry"
    " marked earlier: was updated by the one above it. If something is missing, ask again in other"
    " words. If it is still missing, say that the memory does not know."
)
_OMITTED_FIELDS = {
    "salience_reasons",
    "confidence_source",
    "category_confidence",
    "category_source",
    "taxonomy_version",
    "concept_ids",
}


def compact(result: Any, *, whole: bool) -> dict[str, Any]:
    """The result as JSON data. Unless `whole` is set, thoughts lose minor fields and long text."""
    if whole or not isinstance(result, Thought):
        return dict(_plain(result, whole))
    return _thought(result, None) | {"masked": [*result.masked]}


def _plain(value: Any, whole: bool) -> Any:
    match value:
        case Thought() if not whole:
            return _thought(value, None)
        case Hit():
            hit = {
                "thought": _thought(value.thought, value.passage),
                "score": round(value.score, 4),
            }
            return hit | _without_empty(
                {
                    "status": value.status,
                    "why": _plain(value.why, whole),
                    "conflicts_with": [*value.conflicts_with],
                }
            )
        case Why():
            return _without_empty(
                {
                    name: round(v, 3) if isinstance(v, float) else _plain(v, whole)
                    for name, v in _values(value).items()
                }
            )
        case Context():
            # The text already holds the thoughts, and the budget is for the whole answer.
            values = _values(value)
            return values | {"thought_ids": [hit.thought.id for hit in values.pop("hits")]}
        case Answer() if value.status == "evidence":
            return _values(value) | {"next": ANSWER_IT_YOURSELF}
        case datetime():
            return value.isoformat(timespec="seconds")
        case msgspec.Struct():
            values = msgspec.structs.asdict(value)
            present = {n: v for n, v in values.items() if v is not None and v is not msgspec.UNSET}
            return {name: _plain(v, whole) for name, v in present.items()}
        case list() | tuple():
            return [_plain(each, whole) for each in value]
        case dict():
            return {str(name): _plain(each, whole) for name, each in value.items()}
    return _plain(_values(value), whole) if is_dataclass(value) else msgspec.to_builtins(value)


def _thought(thought: Thought, passage: str | None) -> dict[str, Any]:
    values = {
        name: value for name, value in _values(thought).items() if name not in _OMITTED_FIELDS
    }
    if thought.sightings == 1:
        del values["sightings"], values["seen_at"]
    if len(thought.content) > MAX_CONTENT:
        values |= {"content": passage or thought.content[:MAX_CONTENT], "truncated": True}
    if len(str(thought.metadata)) > MAX_CONTENT:
        values |= {"metadata": None, "truncated": True}
    return _without_empty(_plain(values, False)) | {"project": thought.project}


def _values(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _without_empty(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value or isinstance(value, float)}
