"""Lenient accessors for JSON fields, which may be missing, null or of the wrong type."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from thoughtline.errors import InvalidInput
from thoughtline.text.times import parse_time, to_datetime
from thoughtline.transfer.reader import Report
from thoughtline.transfer.sources import printable

MAX_LABEL = 200

_EPOCH = re.compile(r"\d{9,13}(?:\.\d+)?")
_JOINERS = re.compile("([\u200c-\u200f\u00ad\u2060]+)")
"""Invisible characters that are part of a name: in emoji, and in Persian or Indic script."""
_MILLISECONDS_FROM = 10**11


def text_of(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping_of(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def list_of(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def label_of(value: object) -> str:
    """A name or an ID as one short, printable line."""
    text = str(value) if isinstance(value, str | int) else ""
    parts = _JOINERS.split(" ".join(text[: 2 * MAX_LABEL].split()))
    return "".join(part if n % 2 else printable(part) for n, part in enumerate(parts))[:MAX_LABEL]


def time_of(value: object, name: str) -> datetime | None:
    """Parse a time, which may also be in Unix seconds or milliseconds."""
    if value in (None, "", 0):
        return None
    if isinstance(value, int | float) or (isinstance(value, str) and _EPOCH.fullmatch(value)):
        with suppress(OverflowError, ValueError, OSError):
            seconds = float(value) / (1000 if float(value) > _MILLISECONDS_FROM else 1)
            value = datetime.fromtimestamp(seconds, UTC) if seconds > 10**8 else str(value)
    return to_datetime(parse_time(value, name))


def time_or_warn(value: object, place: str, report: Report) -> datetime | None:
    """Like `time_of`, but an invalid time gives a warning and None."""
    try:
        return time_of(value, "The time")
    except InvalidInput as error:
        report.warn(place, f"{error} The nearest known time is used.")
        return None
