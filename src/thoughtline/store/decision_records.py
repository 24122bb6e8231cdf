"""What a thought keeps in its metadata about the decision record that it was imported from."""

import re
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

KEY = "decision_record"

Status = Literal[
    "accepted", "partly superseded", "proposed", "rejected", "deprecated", "superseded"
]
HOLDING = None, "accepted", "partly superseded"
"""A record that states no status is taken to hold."""

DECISION_LABEL = re.compile(
    r"^[\W_]{0,9}decision(?: outcome| summary| in one line)?(?:[*_]{0,2}:[*_]{0,2}|\*\*$)",
    re.IGNORECASE | re.MULTILINE,
)
"""Stands for the heading "Decision" in a record that is written as a list of fields."""

_NUMBER = re.compile(
    r"\W*(?:(?:[a-z]{0,2}dr|rfc|decision|[a-z]{1,2}[ei]p)[ _#-]{0,2})?"
    r"(\d{1,5})(?![\d]|[-_.]\d\d[-_.]\d)",
    re.I,
)
_DECIDES = re.compile(
    r"\bchosen option\b|\b(?:we|i)(?:['’]ll| will| shall|(?: have|['’]ve)? (?:decided|chose|agreed)"
    r"| are (?:going|using|adopting)| use| adopt| choose)\b"
    r"|\bdecision (?:is|was)\b|\bit was (?:decided|agreed)\b",
    re.IGNORECASE,
)


class RecordInfo(msgspec.Struct, frozen=True, omit_defaults=True):
    """Other records are named as this one names them: by a relative path, a name or a number."""

    status: Status | None = None
    number: int | None = None
    superseded_by: tuple[str, ...] = ()
    supersedes: tuple[str, ...] = ()
    amended_by: tuple[str, ...] = ()
    amends: tuple[str, ...] = ()
    part: int = 0
    """In a file of several records, which one this is, from 1."""
    depth: int = 0
    """How many headings lie above the record's title."""
    is_summary: bool = False
    """True for the few thoughts that the brief reads to say what was decided."""


def record_info(metadata: Mapping[str, Any]) -> RecordInfo | None:
    """None if the thought is from no record, or if a caller has put something else under `KEY`."""
    try:
        return msgspec.convert(metadata[KEY], RecordInfo) if KEY in metadata else None
    except msgspec.ValidationError:
        return None


def states_a_decision(text: str) -> bool:
    """True if a text has words such as "we will" or "chosen option"."""
    return bool(_DECIDES.search(text))


def record_number(name: str) -> int | None:
    """The number at the start of a file's name or a title, as in `0007-queue` or `ADR 7: Queue`."""
    return int(found[1]) if (found := _NUMBER.match(name)) else None
