"""Leaves out the parts of a note that say nothing: tables of contents, and a drawing's data."""

import re

from thoughtline.transfer.reader import Report

MAX_LINE = 500

_BULLET = r"[ \t]*(?:(?:[-*+]|[\d.]+[.)]) +)?"
_CONTENTS_LINE = re.compile(
    rf"{_BULLET}[*_]*(?:\[[^\[\]]*\]\(#[^()\s]*\)|\[\[#[^\]]*\]\]|\[\[?_?TOC_?\]\]?|\{{:toc\}})[*_]*",
    re.IGNORECASE,
)
_CONTENTS_TITLE = re.compile(r"\W*(?:(?:table of )?contents|toc)\W*", re.IGNORECASE)
_INDEX_NAME = re.compile(r"readme|_?index|toc|summary|(?:adr|decision)s?(?:[_ -]log)?", re.I)
_RECORD_LINK = re.compile(
    r"[\s|*+\d.-]*\[[^\]]*\]\((?:[\w.-]+/)*(?:(?:adr|rfc)[_-]?\d+|\d{3,5}(?![-_]\d))[^()/]*\.md\)",
    re.IGNORECASE,
)

_DRAWING_DATA = re.compile(
    r"^(?:%%\n)?#{1,2} Drawing\n+```(?:compressed-)?json\n.*?(?:^```\n?(?:%%$)?|\Z)"
    r"|^#{1,2} (?:Embedded [Ff]iles|Element Links)\n.*?(?=^#|^%%|\Z)"
    r"|^==⚠[^\n]*|^%%$| \^[\w-]{8}$",
    re.MULTILINE | re.DOTALL,
)
_DRAWING_HEADING = re.compile(r"^#{1,2} (?:Excalidraw Data|Text Elements)$", re.MULTILINE)


def is_contents(block: str, name: str) -> bool:
    """True for a block of links to the note's own headings, or an index's list of records.

    Such a list would offer a superseded record's title as if it held. `name` is the note's.
    """
    lines = [line[:MAX_LINE] for line in block.split("\n") if line.strip()]
    if all(_CONTENTS_LINE.fullmatch(line) for line in lines):
        return True
    rows = lines[2:] if lines[0].startswith("|") else lines
    is_index = bool(_INDEX_NAME.fullmatch(name))
    return is_index and 2 * sum(bool(_RECORD_LINK.match(row)) for row in rows) > len(rows)


def is_contents_title(text: str) -> bool:
    return bool(_CONTENTS_TITLE.fullmatch(text[:MAX_LINE]))


def without_drawing(text: str, report: Report) -> str:
    """Blank out all but the words of an Excalidraw note. Line numbers stay as they are."""
    report.leave_out("drawings")
    text = _DRAWING_HEADING.sub("", text)
    return _DRAWING_DATA.sub(lambda data: "\n" * data[0].count("\n"), text)
