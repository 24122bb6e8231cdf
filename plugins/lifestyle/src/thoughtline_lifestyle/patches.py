"""Changes a part of an object or a list, and keeps the rest."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from thoughtline import InvalidInput
from thoughtline_lifestyle.search import folded


def merged(stored: dict[str, Any], patch: dict[str, Any], name: str) -> dict[str, Any]:
    """Apply a JSON merge patch, in which null removes a key. Keys are compared by `_bare`."""
    result, spellings = dict(stored), {_bare(key): key for key in stored}
    for given, value in patch.items():
        key = given if given in stored else spellings.get(_bare(given), given)
        if value is None:
            if key not in result:
                raise InvalidInput(f"{name} has no {given[:80]!r} to remove. {_listed([*stored])}")
            del result[key]
        elif isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merged(result[key], value, key)
        else:
            result[key] = value
    return result


def edited(
    stored: list[Any], patch: dict[str, Any], name: str, read: Callable[[Any, str], Any]
) -> list[Any]:
    """Apply `{"add": ..., "remove": ...}` to a list. `read` parses the entries of each."""
    if not patch or patch.keys() - {"add", "remove"}:
        raise InvalidInput(f'Give {name} as the whole list, or as {{"add": [], "remove": []}}.')
    added, removed = (
        msgspec.to_builtins(read(patch.get(key) or [], name)) for key in ("add", "remove")
    )
    result = list(stored)
    for entry in removed:
        fitting = [each for each in result if each == entry] or [
            each for each in result if _label(each) == _label(entry)
        ]
        if not fitting:
            raise InvalidInput(f"{name} has no {_label(entry)[:80]!r} to remove. {_listed(stored)}")
        if any(each != fitting[0] for each in fitting):
            raise InvalidInput(
                f"{name} has {_label(entry)[:80]!r} {len(fitting)} times: {str(fitting)[:500]}."
                " Which one should go? Give it in full."
            )
        result.remove(fitting[0])
    known = {_label(each) for each in result if not isinstance(each, dict)}
    return result + [each for each in added if _label(each) not in known]


def dropped(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """The list entries, object keys and notes that a record lost in an update, by field."""
    lost: dict[str, Any] = {}
    for name, old in before.items():
        new = after.get(name)
        if isinstance(old, list):
            lost[name] = [each for each in old if each not in (new or [])]
        elif isinstance(old, dict):
            lost[name] = {key: value for key, value in old.items() if key not in (new or {})}
        elif name == "notes" and old and old not in (new or ""):
            lost[name] = old
    return {name: value for name, value in lost.items() if value}


def _bare(key: str) -> str:
    """Equal for "Filter size" and "filter_size"."""
    return re.sub(r"[ _-]", "", folded(key))


def _label(entry: Any) -> str:
    return folded(str(entry.get("name", entry) if isinstance(entry, dict) else entry))


def _listed(entries: list[Any]) -> str:
    return f"It has: {', '.join(map(_label, entries))[:500] or 'nothing'}."
