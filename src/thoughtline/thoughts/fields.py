"""Validates a thought's fields, masks secrets in them, and converts them to column values."""

import difflib
import hashlib
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from thoughtline.errors import InvalidInput, shown
from thoughtline.records import Kind, Outcome, Topic
from thoughtline.session import Session
from thoughtline.store.stages import CORRECTED, LEARNED
from thoughtline.taxonomy.catalogue import category_in
from thoughtline.taxonomy.labels import topic_path
from thoughtline.text.times import NEVER, local_text, parse_time
from thoughtline.text.values import (
    check_choice,
    check_confidence,
    check_flag,
    check_name,
    check_text,
)
from thoughtline.thoughts.salience import salience

MAX_CONTENT = 1_000_000
MAX_SOURCE = 4096
MAX_TOPICS = 32
MAX_METADATA = 64_000

THOUGHT_FIELDS = (
    "content",
    "kind",
    "topics",
    "category",
    "author",
    "thread",
    "at",
    "source",
    "confidence",
    "valid_until",
    "supersedes",
    "metadata",
)
"""The fields that both a capture and a revision can set."""
USER = "user"
"""The `source` of a topic, category or confidence that the caller gave, not a classifier."""
OUTCOME = "outcome"
OUTCOME_CONFIDENCE = {"confirmed": 0.9, "refuted": 0.1}
"""The confidence of an unscored thought that is confirmed or refuted. Its source is `OUTCOME`."""


@dataclass(slots=True)
class Fields:
    columns: dict[str, Any] = field(default_factory=dict)
    topics: list[str] | None = None
    masked: set[str] = field(default_factory=set)


def check_names(given: Mapping[Any, Any], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            nearest = difflib.get_close_matches(str(name), known, n=1)
            advice = (
                f"Did you mean {nearest[0]}?" if nearest else f"Choose from {', '.join(known)}."
            )
            raise InvalidInput(f"There is no field {shown(name)} to set. {advice}")


def read_fields(session: Session, given: Mapping[str, Any]) -> Fields:
    """Validate and convert the given fields. None clears an optional field."""
    fields = Fields()
    columns, masked = fields.columns, fields.masked
    for name, value in given.items():
        match name:
            case "content":
                columns[name] = session.mask(check_text(value, name, MAX_CONTENT), masked)
            case "kind":
                columns[name] = check_choice(value, name, get_args(Kind))
            case "author" | "thread" | "source" if value is None or value == "":
                columns[name] = None
            case "author" | "thread":
                columns[name] = session.mask(check_name(value, name), masked)
            case "source":
                columns[name] = session.mask(check_name(value, name, MAX_SOURCE), masked)
            case "at":
                columns[name] = parse_time(value, name)
            case "valid_until":
                columns[name] = NEVER if value is None else parse_time(value, name)
            case "confidence":
                columns[name] = check_confidence(value)
                columns["confidence_source"] = None if value is None else USER
            case "outcome":
                columns[name] = (
                    None if value is None else check_choice(value, name, get_args(Outcome))
                )
            case "archived" | "pinned":
                columns[name] = check_flag(value, name)
            case "category":
                columns |= _category(session, value)
            case "topics":
                fields.topics = _topics(session, value, masked)
            case "metadata":
                given = {} if value is None else value
                columns[name] = session.checked_json(given, name, MAX_METADATA, masked)
    return fields


def check_period(at: int, valid_until: int) -> None:
    """Refuse a thought that would end before it begins, and so be true at no time."""
    if valid_until < at:
        raise InvalidInput(
            f"The thought cannot be valid until {local_text(valid_until)}: it only holds from"
            f" {local_text(at)}. Give a later time, or archive it if it never held."
        )


def derived(row: Mapping[Any, Any]) -> dict[str, Any]:
    """The columns that are computed from a thought's other columns."""
    text = unicodedata.normalize("NFC", row["content"].strip().replace("\r\n", "\n"))
    if (row.get("salience_reasons") or [None])[0] in (LEARNED, CORRECTED):
        score, reasons = row["salience"], row["salience_reasons"]
    else:
        score, reasons = salience(row["content"], row["kind"])
    return {
        "fingerprint": digest(row["project"], row["author"] or "", row["thread"] or "", text),
        "salience": score,
        "salience_reasons": reasons,
    }


def scored_by_outcome(row: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """The confidence that follows from a revision's outcome, unless something else gave one."""
    is_free = row.confidence is None or row.confidence_source == OUTCOME
    if "outcome" not in values or "confidence" in values or not is_free:
        return {}
    confidence = OUTCOME_CONFIDENCE.get(values["outcome"])
    return {"confidence": confidence, "confidence_source": OUTCOME if confidence else None}


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def _category(session: Session, label: object) -> dict[str, Any]:
    names = "category_id", "category_confidence", "category_source"
    if label is None:
        return dict.fromkeys(names)
    return dict(zip(names, (category_in(session, label), 1.0, USER), strict=True))


def _topics(session: Session, value: object, masked: set[str]) -> list[str]:
    labels = [] if value is None else value.split(",") if isinstance(value, str) else value
    if not isinstance(labels, list | tuple | set | frozenset):
        raise InvalidInput(f"topics cannot be {shown(value)}. Give a list, like ['ops:hosting'].")
    paths = [path for label in labels for path in _listed_in(label)]
    if len(paths) > MAX_TOPICS:
        raise InvalidInput(f"A thought can have {MAX_TOPICS} topics, not {len(paths)}. Drop some.")
    safe = (session.mask(check_name(path, "topic"), masked, by_name=False) for path in paths)
    return list(dict.fromkeys(map(topic_path, safe)))


def _listed_in(label: object) -> Sequence[object]:
    """Split `ops:cdn, web:cache` in two. A stored path has no spaces, so it stays whole."""
    if isinstance(label, str):
        return re.split(r",\s+(?=\S)", label)
    return [label.path if isinstance(label, Topic) else label]
