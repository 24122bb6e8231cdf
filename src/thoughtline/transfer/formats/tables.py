"""Reads tabular data with one thought per row: CSV files, and lists of flat JSON objects."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import IO, Any, get_args

from thoughtline.errors import InvalidInput, shown
from thoughtline.records import Kind
from thoughtline.taxonomy.labels import find_category
from thoughtline.thoughts.fields import MAX_CONTENT
from thoughtline.transfer.formats.fields import label_of, mapping_of, text_of, time_of
from thoughtline.transfer.formats.front_matter import tag_topic
from thoughtline.transfer.formats.json_records import MAX_RECORD_BYTES, Record, objects
from thoughtline.transfer.reader import Item, Report

NAMES = {
    "content": "content text thought memory note notes fact body message statement",
    "kind": "kind type",
    "topics": "topics topic tags tag labels",
    "category": "category category_id",
    "author": "author speaker by who",
    "thread": "thread conversation session",
    "at": "at date created_at created timestamp datetime time when",
    "source": "source url",
    "confidence": "confidence",
    "valid_until": "valid_until expires expires_at expiry expiration_date",
    "scope": "scope",
    "metadata": "metadata",
}
"""The column names accepted for each field, in order of preference."""
SEPARATORS = ",;\t|"
MAX_COLUMNS = 16_384
MAX_CELLS = 2 * MAX_CONTENT
"""The most cells that a row may have. It is checked before parsing, by counting separators."""
HEADER_WITHIN = 30
"""How many lines to search for the header, since a title or a note may precede it."""

_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b,?")
_NUMBER = re.compile(r"((?:\d*[.,])?\d+(?:[eE][-+]?\d\d?)?)\s?(%?)")
_UNSCORED = {"n/a", "#n/a", "na", "nan", "none", "null", "-"}
"""What spreadsheets and data frames write for a missing number."""


def fields_named(names: Iterable[str]) -> dict[str, str]:
    """Map each recognised field to the column in `names` that supplies it."""
    plain = {re.sub(r"[\s_-]+", "", name.casefold()): name for name in reversed([*names])}
    return {
        field: plain[found[0]]
        for field, known in NAMES.items()
        if (found := [n for n in known.replace("_", "").split() if n in plain])
    }


def fits(record: dict[str, Any]) -> bool:
    return isinstance(record.get(fields_named(record).get("content", "")), str)


def read_rows(records: Iterable[Record], report: Report) -> Iterator[Item]:
    """Read JSON rows. Those with a date such as 01/02/2024 wait until all dates have been seen."""
    waiting: list[tuple[str, dict[str, Any], dict[str, str], list[str]]] = []
    for place, row, within, _ in objects(records, report):
        if within == "":
            continue
        names = fields_named(row)
        dated = [names[field] for field in ("at", "valid_until") if field in names]
        if dated := [name for name in dated if _DATE.match(text_of(row[name]))]:
            waiting.append((place, row, names, dated))
        else:
            yield from item_of(place, row, names, report)
    day_first = _is_day_first(row[name] for _, row, _, dated in waiting for name in dated)
    for place, row, names, dated in waiting:
        dates = {name: _year_first(row[name], day_first) for name in dated}
        yield from item_of(place, row | dates, names, report)


def item_of(
    place: str, row: Mapping[str, Any], names: Mapping[str, str], report: Report
) -> Iterator[Item]:
    """Yield the row's item, or report why it is invalid. Unknown columns become metadata."""
    rest = {name: value for name, value in row.items() if value not in (None, "", [], {})}
    given = {field: rest.pop(name) for field, name in names.items() if name in rest}
    try:
        if not isinstance(text := given.get("content"), str):
            raise InvalidInput(f"It has no text under {shown(names.get('content', 'content'))}.")
        for field in ("at", "valid_until"):
            given[field] = time_of(given.get(field), names.get(field, field))
    except InvalidInput as error:
        report.skip(place, error)
        return
    given["topics"] = topics_of(given.get("topics"), place, report)
    if str(given.get("kind", "note")).strip().lower() not in get_args(Kind):
        rest[names["kind"]] = given.pop("kind")
    if "category" in given and not find_category(str(given["category"])):
        given["topics"] += topics_of(given.pop("category"), place, report)
    if "confidence" in given:
        given["confidence"] = _confidence(given["confidence"])
    for field in given.keys() & {"author", "thread"}:
        given[field] = label_of(given[field]) or given[field]
    given["metadata"] = _metadata(given.get("metadata", {})) | rest
    yield Item(place, text, f"{given.get('author', '')}\n{given.get('thread', '')}", given)


def topics_of(tags: object, place: str, report: Report) -> list[str]:
    """Convert tags, given as a list or as delimited text, to topic paths."""
    if isinstance(tags, str):
        tags = [tag.strip("[]'\" ") for tag in re.split(r"[,;|]|\s(?=#)", tags)]
    paths = []
    for tag in tags if isinstance(tags, list) else []:
        try:
            if label := label_of(mapping_of(tag).get("path", tag)):
                paths.append(tag_topic(label))
        except InvalidInput as error:
            report.warn(place, f"A tag is left out: {error}")
    return paths


def _confidence(value: object) -> object:
    """Parse a number or a percentage. Anything else is returned as is, for capture to reject."""
    if str(value).lower() in _UNSCORED:
        return None
    if isinstance(value, str) and (match := _NUMBER.fullmatch(value)):
        return float(match[1].replace(",", ".")) / (100 if match[2] else 1)
    return value


def _metadata(value: Any) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        value = json.loads(value) if isinstance(value, str) else value
    return value if isinstance(value, dict) else {"metadata": value}


def read(file: IO[bytes], report: Report) -> Iterator[Item]:
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    try:
        yield from _read(text, report)
    finally:
        if not file.closed:
            text.detach()


def _read(text: IO[str], report: Report) -> Iterator[Item]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_CONTENT))
    start, separator, header = _header(text)
    names = fields_named(header)
    dated = [header.index(names[field]) for field in ("at", "valid_until") if field in names]
    # A first pass infers the date order, and finds a wrong encoding before anything is stored.
    rows = _rows(text, separator, start, Report())
    day_first = _is_day_first(cells[n] for _, cells in rows for n in dated if n < len(cells))
    for place, cells in _rows(text, separator, start, report):
        if cells[: len(header)] == header:
            report.leave_out("repeated headers")
        elif any(cells[len(header) :]):
            report.skip(
                place, f"It has more cells than the header. Quote text that holds {separator!r}."
            )
        else:
            for n in (n for n in dated if n < len(cells)):
                cells[n] = _year_first(cells[n], day_first)
            yield from item_of(place, dict(zip(header, cells, strict=False)), names, report)


def _header(text: IO[str]) -> tuple[int, str, list[str]]:
    """Find the line that names the most fields. Returns its number, separator and columns."""
    text.seek(0)
    lines = [line[:MAX_CONTENT].strip("\r\n") for line in islice(_lines(text), HEADER_WITHIN)]
    found = [
        (len(names), len(cells), -number, -SEPARATORS.index(separator), cells)
        for number, line in enumerate(lines, 1)
        for separator in SEPARATORS
        for row in csv.reader([line], delimiter=separator, skipinitialspace=True)
        if "content" in (names := fields_named(cells := row[: MAX_COLUMNS + 1]))
    ]
    if not found:
        first = next((line.strip() for line in lines if line.strip()), "")
        raise InvalidInput(
            f"No column of its header, {shown(first)}, is for the text. Name that one of:"
            f" {', '.join(NAMES['content'].split())}."
        )
    _, _, number, separator, cells = max(found)
    if len(cells) > MAX_COLUMNS:
        raise InvalidInput(f"It has over {MAX_COLUMNS:,} columns. Remove some.")
    header: dict[str, None] = {}
    while not cells[-1].strip():
        cells.pop()
    for place, name in enumerate(map(str.strip, cells), 1):
        while not name or name in header:
            name = f"{name or 'column'} {place}"
        header[name] = None
    return -number, SEPARATORS[-separator], [*header]


def _lines(text: IO[str]) -> Iterator[str]:
    while line := text.readline(MAX_RECORD_BYTES):
        if len(line) == MAX_RECORD_BYTES:
            raise InvalidInput(f"It has a line of over {MAX_RECORD_BYTES:,} characters. Split it.")
        yield line


def _rows(
    text: IO[str], separator: str, start: int, report: Report
) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's place and cells. After an unclosed quote, resume at the next line."""
    size = count = 0

    def limited(line: str) -> str:
        nonlocal size, count
        size, count = size + len(line), count + line.count(separator)
        if size > MAX_RECORD_BYTES or count > MAX_CELLS:
            raise InvalidInput(
                f"It has a row of over {MAX_RECORD_BYTES:,} characters or {MAX_CELLS:,} cells."
                " Split it."
            )
        return line

    for _ in range(HEADER_WITHIN):
        text.seek(0)
        lines = map(limited, islice(_lines(text), start, None))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        while True:
            line, size, count = start + reader.line_num + 1, 0, 0
            try:
                cells = [cell.strip().replace("\r\n", "\n") for cell in next(reader)]
            except StopIteration:
                return
            except csv.Error as error:
                report.skip(f":{line}", f"Its quotes are not in order ({error}). Mend the row.")
                if start + reader.line_num > line:
                    start = line
                    break
                continue
            if any(cells):
                yield f":{line}", cells
    report.skip(f":{start + 1}", "Too many quotes were not closed, so nothing more was read.")


def _is_day_first(cells: Iterator[str]) -> bool | None:
    """Infer from all of a file's dates whether 01/02/2024 is day first. None if unclear."""
    orders, dotted = set(), False
    for date in filter(None, map(_DATE.match, cells)):
        dotted = date[2] == "."
        if max(first := int(date[1]), int(date[3])) > 12:
            orders.add(first > 12)
    return orders.pop() if len(orders) == 1 else (dotted and not orders) or None


def _year_first(cell: str, day_first: bool | None) -> str:
    if day_first is None or not (date := _DATE.match(cell)):
        return cell
    day, month = (date[1], date[3]) if day_first else (date[3], date[1])
    century = "" if len(date[4]) == 4 else "20" if date[4] < "69" else "19"
    return f"{century}{date[4]}-{month:0>2}-{day:0>2}{cell[date.end() :]}"
