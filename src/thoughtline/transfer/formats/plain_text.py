"""Reads plain text. Each paragraph becomes one thought, and so does each line of a list."""

import re
from collections.abc import Iterator

from thoughtline.text.named_secrets import heads_secrets
from thoughtline.transfer.formats.markdown import check_lines
from thoughtline.transfer.reader import Item

WRAPPED_FROM = 60
"""A line at least this long that ends mid-sentence is assumed to be hard-wrapped."""

_BULLET = re.compile(r"(?:[-*+•]|\d{1,3}[.)])\s+")
_ENDED = re.compile(r"[.!?。！？][\"'”’)]*$")


def read_plain(text: str) -> Iterator[Item]:
    pending: list[str] = []
    start = 0
    for number, line in enumerate([*map(str.rstrip, check_lines(text).split("\n")), ""], 1):
        is_blank = not any(map(str.isalnum, line))
        # Without its headings, a row's password could not be recognised.
        is_row = pending and line and heads_secrets(pending[0])
        if pending and not is_row and (is_blank or not _continues(pending, line)):
            whole = "\n".join(pending)
            yield Item(f":{start}", whole, "", {"content": whole})
            pending = []
        if pending:
            pending.append(line)
        elif not is_blank:
            bullet = _BULLET.match(line := line.lstrip())
            start, pending = number, [line[bullet.end() :] if bullet else line]


def _continues(pending: list[str], line: str) -> bool:
    """True if `line` belongs to the same thought as the lines before it."""
    last = pending[-1]
    if last.endswith((":", ",")) or (line[0].isspace() and not _BULLET.match(line.lstrip())):
        return True
    if _BULLET.match(line.lstrip()):
        return bool(_BULLET.match(last.lstrip())) and len(pending) > 1
    if _ENDED.search(last):
        return len(pending) > 1 and len(last) >= WRAPPED_FROM
    return len(last) >= WRAPPED_FROM or (line[0].islower() and not pending[0][0].islower())
