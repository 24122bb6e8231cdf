"""Detects a file's format (text by its name, JSON by its records), and picks the reader."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import IO, Any

from thoughtline.errors import InvalidInput
from thoughtline.store.decision_records import record_info
from thoughtline.text.values import check_text
from thoughtline.transfer.formats import (
    chatgpt,
    claude_ai,
    claude_code,
    codex,
    gemini_cli,
    mcp_memory,
    mem0,
    opencode,
    tables,
    turns,
)
from thoughtline.transfer.formats.json_records import Record, records
from thoughtline.transfer.formats.markdown import read_markdown
from thoughtline.transfer.formats.note_dates import date_in_name
from thoughtline.transfer.formats.plain_text import read_plain
from thoughtline.transfer.reader import Item, Report
from thoughtline.transfer.sources import Source, read_text

MAX_NOTE_BYTES = 10_000_000
SNIFFED_RECORDS = 50
"""How many records to inspect, since the first few may be headers, events or invalid."""
EXPORT = "thoughtline"

_SUFFIXES = {
    "markdown": (".md", ".markdown", ".mdx", ".mdc", ".md.txt"),
    "text": (".txt", ".text"),
    "csv": (".csv", ".tsv"),
}
_LINES = (".jsonl", ".ndjson")
_JSON: dict[str, tuple[Callable[[Any], bool], Callable[..., Iterator[Item]]]] = {
    "chatgpt": (chatgpt.fits, chatgpt.read),
    "claude-ai": (claude_ai.fits, claude_ai.read),
    "claude-memories": (claude_ai.fits_memories, claude_ai.read_memories),
    "claude-code": (claude_code.fits, claude_code.read),
    "codex": (codex.fits, codex.read),
    "gemini-cli": (gemini_cli.fits, gemini_cli.read),
    "opencode": (opencode.fits, opencode.read),
    "mcp-memory": (mcp_memory.fits, mcp_memory.read),
    "mem0": (mem0.fits, mem0.read),
    "messages": (turns.fits, turns.read),
    "thoughts": (tables.fits, tables.read_rows),
}
FORMATS = (*_SUFFIXES, *_JSON, EXPORT)
NOTES = ("markdown", "text", "claude-memories")
"""The formats for which importing an edited file retires the items that it no longer has."""
TRANSCRIPTS = ("chatgpt", "claude-ai", "claude-code", "codex", "gemini-cli", "opencode", "messages")
KNOWN = f"The known formats are {', '.join(FORMATS)}."


class UnknownFormat(InvalidInput):
    """The file may well be valid, but its format is not one that this import accepts."""


def may_be(name: str, format: str | None) -> bool:
    """True if the file's name is plausible for `format`, or for any format if that is None."""
    named = _by_name(name) or ("json" if name.lower().endswith((".json", *_LINES)) else None)
    return bool(named) and (format is None or named == (format if format in _SUFFIXES else "json"))


def recognise(source: Source, file: IO[bytes]) -> str:
    named = _by_name(source.name)
    # A .txt file may hold JSON: editors and browsers append that suffix to any name.
    if named and not (named == "text" and file.read(200).lstrip(b"\xef\xbb\xbf \r\n")[:1] in b"{["):
        return named
    fault, is_empty = None, True
    for record in islice(json_records(source, file), SNIFFED_RECORDS):
        fault, is_empty = fault or record.fault, is_empty and record.within == ""
        if isinstance(record.value, dict):
            if record.value.get("type") == EXPORT:
                return EXPORT
            if found := next((n for n, (fits, _) in _JSON.items() if fits(record.value)), None):
                return found
    if named:
        return named
    if may_be(source.name, None) and (fault or is_empty):
        if not fault:
            return "thoughts"
        raise InvalidInput(f"{fault} {KNOWN}")
    raise UnknownFormat(f"Its format is not known. {KNOWN}")


def json_records(source: Source, file: IO[bytes]) -> Iterator[Record]:
    return records(file, are_lines=source.name.lower().endswith(_LINES))


def read(format: str, source: Source, file: IO[bytes], report: Report) -> Iterable[Item]:
    if format in _JSON:
        _, reader = _JSON[format]
        return reader(json_records(source, file), report)
    if format == "csv":
        return tables.read(file, report)
    file.seek(0)
    text = check_text(read_text(file, MAX_NOTE_BYTES) + ".", "It", MAX_NOTE_BYTES + 1)[:-1]
    if format == "text":
        return _dated([*read_plain(text)], source)
    return _dated(read_markdown(text, _title(source), report, source.path.as_posix()), source)


def _dated(items: list[Item], source: Source) -> list[Item]:
    """Date the items whose note states no date: by the file's name, or else by git.

    A decision record dates from its first commit, since later ones mostly change its status.
    """
    undated = [item for item in items if not item.fields.get("at")]
    if named := date_in_name(source.name):
        for item in undated:
            item.fields["at"] = named
    elif undated and source.history and (dates := source.history.dates(source.path)):
        for item in undated:
            info = record_info(item.fields.get("metadata", {}))
            item.committed = dates.added if info and not info.part else dates.changed
    return items


def _by_name(name: str) -> str | None:
    return next((each for each, ends in _SUFFIXES.items() if name.lower().endswith(ends)), None)


def _title(source: Source) -> str:
    name = source.name.rpartition("/")[2]
    ends = (len(end) for end in _SUFFIXES["markdown"] if name.lower().endswith(end))
    return name[: len(name) - max(ends, default=0)]
