"""Reads the YAML block at the top of a note."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, get_args

import yaml

from thoughtline.errors import InvalidInput
from thoughtline.records import Kind
from thoughtline.taxonomy.labels import topic_path
from thoughtline.text.times import parse_time, to_datetime
from thoughtline.transfer.formats.note_dates import date_in

MAX_SIZE = 32_000
MAX_BLOCKS = 5

_BLOCK = re.compile(r"\s*---[ \t]*\n(?P<yaml>(?s:.*?))(?<=\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_ENTRY = re.compile(r"^[\w -]{1,40}:(?:\s|$)", re.MULTILINE)
_USUAL_ENTRY = re.compile(
    r"^(?:title|name|description|tags|type|date|created|status|permalink|aliases):", re.MULTILINE
)
"""Tells further front matter from a line such as "Note: …" between two horizontal rules."""
_KINDS = {kind: kind for kind in get_args(Kind) if kind != "turn"} | {
    "feedback": "preference",
    "convention": "rule",
    "todo": "task",
    "reference": "fact",
}


@dataclass(slots=True)
class FrontMatter:
    title: str | None = None
    description: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    """Capture arguments shared by all of the note's items."""
    warnings: list[str] = field(default_factory=list)


class _Loader(yaml.BaseLoader):
    """Reads all scalars as text. Rejects aliases, which can expand to exhaust memory."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("aliases are not read")
        return super().compose_node(parent, index)


def split_front_matter(text: str) -> tuple[FrontMatter, str]:
    """Split off the front matter. Blank lines replace it in the text, to keep line numbers."""
    block = _BLOCK.match(text)
    if not block or not _ENTRY.search(block["yaml"]):
        return FrontMatter(), text
    try:
        values = _load(block["yaml"])
    except (yaml.YAMLError, RecursionError) as error:
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        warning = f"The front matter is not valid YAML ({cause}), so it is kept as text."
        before = "\n" * text.count("\n", 0, block.start("yaml"))
        return FrontMatter(warnings=[warning]), f"{before}{block['yaml']}\n{text[block.end() :]}"
    end = block.end()
    # A tool that overlooks a note's front matter puts its own above it. The note's values win.
    with suppress(yaml.YAMLError, RecursionError):
        for _ in range(MAX_BLOCKS - 1):
            block = _BLOCK.match(text, end)
            if not block or not _USUAL_ENTRY.search(block["yaml"]):
                break
            values, end = values | _load(block["yaml"]), block.end()
    return _read(values), "\n" * text.count("\n", 0, end) + text[end:]


def _load(block: str) -> dict[str, Any]:
    if len(block) > MAX_SIZE:
        raise yaml.YAMLError(f"it is longer than {MAX_SIZE:,} characters")
    if not isinstance(values := yaml.load(block, _Loader), dict):
        raise yaml.YAMLError("it is not a list of names and values")
    return values


def tag_topic(tag: str) -> str:
    """Convert a tag, such as Obsidian's nested `#a/b`, to a topic path."""
    return topic_path(tag.strip().lstrip("#").strip("/").replace("/", ":"))


def _time(text: str) -> datetime:
    """Parse a time, or else find a date among other words, as in "2024-03-01 (revised)"."""
    try:
        return to_datetime(parse_time(text, "The date"))
    except InvalidInput:
        if found := date_in(text):
            return found
        raise


def _read(given: dict[str, Any]) -> FrontMatter:
    values = {name.lower(): value for name, value in given.items() if value}
    if isinstance(nested := values.get("metadata"), dict):
        del values["metadata"]
        values = {name.lower(): value for name, value in nested.items()} | values

    def take(*names: str) -> str | None:
        name = next((name for name in names if isinstance(values.get(name), str)), None)
        return " ".join(values.pop(name).split()) if name else None

    matter = FrontMatter(take("title", "name"), take("description", "summary"))
    if kind := _KINDS.get(str(values.get("type")).lower()):
        matter.fields["kind"] = kind
    tags = values.pop("tags", None) or values.pop("tag", [])
    matter.fields["topics"] = []
    for tag in re.split(r"[,;]|\s(?=#)", tags) if isinstance(tags, str) else tags:
        try:
            if str(tag).strip():
                matter.fields["topics"].append(tag_topic(str(tag)))
        except InvalidInput as error:
            matter.warnings.append(f"A tag is left out: {error}")
    if when := take("date", "created", "created_at", "modified", "updated"):
        try:
            matter.fields["at"] = _time(when)
        except InvalidInput as error:
            values["date"] = when
            matter.warnings.append(f"{error} The file's own time is used.")
    matter.fields["metadata"] = values
    return matter
