"""Finds the fields in a document's header, such as `Date: 2024-03-01`, in lines and in tables."""

import re
from collections.abc import Iterator
from functools import lru_cache

from thoughtline.text.markup import without_emphasis

MAX_TEXT = 6000

STATUS, DATE, UPDATED = "status", "date", "updated"
_NAMES = {
    STATUS: "(?:(?:adr|rfc|current|decision|document) )?status|state|statut|estado|stato|状态",
    DATE: "(?:(?:start|decision|creation) )?date(?: (?:decided|accepted|created|proposed))?"
    "|(?:created|decided|accepted|approved|proposed)(?: on| at| date)?|datum|fecha|日期",
    UPDATED: "(?:last )?(?:updated|modified|revised)(?: on| at)?",
    "superseded by": "super[sc]ee?ded(?: ?by)?|(?:replaced|obsoleted|deprecated) ?by",
    "supersedes": "super[sc]ee?des|replaces|obsoletes",
    "amended by": "(?:amended|updated|extended) ?by",
    "amends": "amends|updates",
}
_FIELD = re.compile(r"\W*+(?P<name>[^\W\d][\w -]{0,30}?) ?[:：](?!//)\s*(?P<value>.*)")
_BETWEEN_FIELDS = re.compile(r" [|·•] (?=[\w -]{1,30}:)|(?<=\w)[.,;]? +(?=(?:Date|Status):)")
_RULE = re.compile(r"[\s|:-]+")


@lru_cache(maxsize=1024)
def field_name(name: str) -> str | None:
    """The usual name of a field or a heading, such as "date" for "Start Date". None if unknown."""
    name = " ".join(re.findall(r"[^\W\d_]+", name[:100].lower()))
    return next((usual for usual, known in _NAMES.items() if re.fullmatch(known, name)), None)


def fields_in(text: str) -> list[tuple[str | None, str]]:
    """A paragraph's or a table's values, each with its field's usual name.

    An unknown field has the name None, and keeps its own in the value. Other text has the name "".
    """
    lines = [line for line in without_emphasis(text[:MAX_TEXT]).split("\n") if line.strip()]
    if any("|" in line and "-" in line and _RULE.fullmatch(line) for line in lines[1:3]):
        return [*_table_fields(lines)]
    found: list[tuple[str | None, str]] = []
    for part in (part for line in lines for part in _BETWEEN_FIELDS.split(line)):
        if (field := _FIELD.match(part)) and (field_name(field["name"]) or part[0] != " "):
            name = field_name(field["name"])
            found.append((name, field["value"] if name else part))
        elif found:
            found[-1] = found[-1][0], f"{found[-1][1]}\n{part}"
        else:
            found.append(("", part))
    return found


def _table_fields(lines: list[str]) -> Iterator[tuple[str | None, str]]:
    """Read a table with a field in each row, or with the fields' names above one row of values."""
    rows = [
        [cell.strip() for cell in line.strip().removeprefix("|").removesuffix("|").split("|")]
        for line in lines
        if "|" in line and not _RULE.fullmatch(line)
    ]
    names = [*map(field_name, rows[0])] if len(rows) == 2 and not field_name(rows[1][0]) else []
    if any(names) and (len(names) > 2 or all(names)):
        yield from zip(names, rows[1], strict=False)
        return
    for name, *values in rows:
        if name.lower() not in ("field", "key", "property", "attribute", "item"):
            yield field_name(name) if len(values) == 1 else None, " ".join(values)
