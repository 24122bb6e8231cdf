"""The JSON Lines export format. Released exports must stay readable: add fields, never rename.

Each line is a table row, with the column names as keys. Times are ISO 8601, the global scope is
null, and thoughts are referenced by ID.
"""

from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta
from sqlalchemy import Table

from thoughtline.records import (
    MAX_RETENTION_DAYS,
    EventKind,
    Kind,
    Outcome,
    ReviewKind,
    ReviewStatus,
    Stage,
    Verdict,
)
from thoughtline.store import tables
from thoughtline.text.times import NEVER, parse_time, to_datetime

VERSION = 1

Id = Annotated[str, Meta(pattern=r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\Z")]
Name = Annotated[str, Meta(min_length=1, max_length=2000)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
Day = Annotated[int, Meta(ge=1, le=3_000_000)]
Key = Annotated[int, Meta(ge=0, lt=2**62)]
Time = Annotated[datetime, Meta(tz=True)]

_Line = TypeVar("_Line", bound="Row")


class Line(msgspec.Struct, tag_field="type", kw_only=True, omit_defaults=True):
    pass


class Header(Line, tag="thoughtline"):
    version: int
    exported_at: Time
    projects: list[Name]
    whole_store: bool
    last_keys: dict[str, Key] | None = None
    """The last key issued for each table. Present only if the export includes the history."""


class End(Line, tag="end"):
    counts: dict[str, int]


class Row(Line, kw_only=True):
    table: ClassVar[Table]
    identity: ClassVar[tuple[str, ...]] = ()
    """The columns that identify a row when checking whether the store already has it."""
    references: ClassVar[Mapping[str, str]] = {}
    """Maps each field that holds a thought's ID to the column that holds the thought's key."""
    is_journalled: ClassVar[bool] = True

    keys: dict[str, Key | None] | None = None
    """The row's primary and foreign keys. Exported only with the history, which refers to them."""


_THOUGHT_REF = {"thought": "thought_key"}


class Thought(Row, tag="thought"):
    table = tables.thoughts
    references: ClassVar = {"superseded_by": "superseded_by"}

    id: Id
    project: Name | None
    content: str
    kind: Kind
    at: Time
    seen_at: Time
    sightings: Count
    salience: Share
    salience_reasons: list[str]
    author: str | None = None
    thread: str | None = None
    source: str | None = None
    valid_until: Time | None = None
    superseded_by: Id | None = None
    superseded_at: Time | None = None
    archived: bool = False
    pinned: bool = False
    confidence: Share | None = None
    confidence_source: Name | None = None
    outcome: Outcome | None = None
    category_id: Name | None = None
    category_confidence: Share | None = None
    category_source: Name | None = None
    taxonomy_version: Count | None = None
    no_topics: bool | None = None
    masked: list[str] = []
    metadata: dict[str, Any] = {}
    stage: Stage | None = None
    origin: Name | None = None
    document: str | None = None


class Topic(Row, tag="topic"):
    table, identity, references = tables.topics, ("thought_key", "path"), _THOUGHT_REF

    thought: Id
    path: Name
    confidence: Share
    source: Name


class Sighting(Row, tag="sighting"):
    table, identity, references = tables.sightings, ("thought_key", "at"), _THOUGHT_REF

    thought: Id
    at: Time
    source: str | None = None


class Link(Row, tag="link"):
    table, identity = tables.links, ("thought_key", "relation", "other_key")
    references: ClassVar = {"a": "thought_key", "b": "other_key"}

    a: Id
    relation: Name
    b: Id


class Review(Row, tag="review"):
    table, identity, is_journalled = tables.reviews, ("a_key", "b_key"), False
    references: ClassVar = {"a": "a_key", "b": "b_key"}

    id: Id
    project: Name | None
    kind: ReviewKind
    a: Id
    b: Id
    status: ReviewStatus
    judge: Name
    fingerprints: Name
    opened_at: Time
    claimed_until: Key
    similarity: Annotated[float, Meta(ge=-2, le=2)] | None = None
    verdict: Verdict | None = None
    reason: str | None = None
    change_id: Id | None = None


class Derivation(Row, tag="derivation"):
    table, identity, is_journalled = tables.derivations, ("thought_key", "source_key"), False
    references: ClassVar = _THOUGHT_REF | {"source": "source_key"}

    thought: Id | None
    source: Id | None


class Reflected(Row, tag="reflected"):
    table, identity, references = tables.reflected_turns, ("thought_key",), _THOUGHT_REF
    is_journalled = False

    thought: Id
    edition: int | None = None
    llm_attempts: int | None = None


class Filing(Row, tag="filing"):
    table, identity, references = tables.filings, ("thought_key",), _THOUGHT_REF
    is_journalled = False

    thought: Id
    project: Name | None
    category_id: Name
    category_confidence: Share
    category_source: Name
    taxonomy_version: Count
    state: Name
    attempts: Count
    llm: Name | None = None


class FiledTopic(Row, tag="filed_topic"):
    table, identity, references = tables.filed_topics, ("thought_key", "proposed"), _THOUGHT_REF
    is_journalled = False

    thought: Id
    project: Name | None
    path: Name
    proposed: Name
    confidence: Share
    source: Name


class Concept(Row, tag="concept"):
    table, identity = tables.concepts, ("project", "path")

    id: Name
    project: Name | None
    path: Name
    status: Literal["canonical", "candidate"]
    taxonomy_version: Count
    texts: list[tuple[str, str, str]] = []
    links: list[tuple[Literal["broader", "narrower", "related"], str]] = []
    former_paths: list[Name] = []
    uri: str | None = None
    category_id: Name | None = None
    successor: Name | None = None


class Statement(Row, tag="statement"):
    table, identity = tables.statements, ("project", "subject")

    project: Name | None
    subject: str
    triples: list[tuple[str, str, str | tuple[str, str]]]


class TaxonomyVersion(Row, tag="taxonomy_version"):
    table, identity = tables.taxonomy_versions, ("project",)

    project: Name | None
    version: Count


class Intent(Row, tag="intent"):
    table, identity = tables.intent_events, ("project", "id")

    id: Id
    project: Name
    kind: EventKind
    phrase: str
    normalized: str
    capability: Name
    actor: Name
    at: Time
    pruned: bool = False
    run_id: Name | None = None


class Capability(Row, tag="capability"):
    table, identity = tables.capabilities, ("project", "id")

    id: Name
    project: Name
    registered: bool
    removed: bool


class PluginRecord(Row, tag="record"):
    table, identity = tables.plugin_records, ("project", "id")
    references: ClassVar = {"thought": "other_key"}

    id: Id
    project: Name
    collection: Name
    version: Annotated[int, Meta(ge=1, lt=2**31)]
    data: dict[str, Any]
    parent_id: Id | None = None
    thought: Id | None = None


class FormerName(Row, tag="former_name"):
    table, identity = tables.former_names, ("name",)

    project: Name
    name: Name


class Retention(Row, tag="retention"):
    table, identity = tables.retentions, ("project",)

    project: Name
    turn_days: Annotated[float, Meta(gt=0, le=MAX_RETENTION_DAYS)]


class Counts(msgspec.Struct, omit_defaults=True):
    count: Count
    trusted: Count
    confidence: dict[str, Count]
    category_confidence: dict[str, Count] = {}


class Summary(Row, tag="summary"):
    table, identity, is_journalled = tables.digests, ("project", "week", "category_id"), False

    project: Name | None
    week: Day
    category_id: Name
    counts: Counts
    quotes: list[tuple[Id, Count, Count]]


class Health(Row, tag="health"):
    table, identity, is_journalled = tables.health_snapshots, ("project", "day"), False

    project: Name | None
    day: Day
    report: dict[str, Any]


class Erased(Row, tag="erased"):
    table, identity, is_journalled = tables.erased_origins, ("origin",), False

    origin: Name
    project: Name | None = None


class Change(Row, tag="change"):
    table = tables.changes

    id: Id
    project: Name | None
    at: Time
    actor: Name
    action: Name
    reason: str | None = None


class Edit(Row, tag="edit"):
    """One row's change in the journal. `before` and `after` hold column values as stored."""

    table = tables.edits

    project: Name | None
    table_name: Name
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None


STATE: tuple[type[Row], ...] = (
    *(Concept, Statement, TaxonomyVersion),
    *(Thought, Topic, Sighting, Link, Review, Derivation, Reflected, Filing, FiledTopic),
    *(Intent, Capability, PluginRecord, Summary, Health, Erased, FormerName, Retention),
)
"""The line types for current data, in file order."""
HISTORY: tuple[type[Row], ...] = (Change, Edit)
_ALL: tuple[type[Line], ...] = (Header, *STATE, *HISTORY, End)
BY_TYPE = {each.__struct_config__.tag: each for each in _ALL}


def to_line(kind: type[_Line], row: Mapping[Any, Any], with_keys: bool) -> _Line:
    """Convert a row to a line. For each reference, `row` must have the ID as `<field>_id`."""
    values = {name: row[f"{name}_id"] for name in kind.references}
    for name, is_time in _columns(kind).items():
        value = row[name]
        if is_time:
            value = None if value == NEVER else to_datetime(value)
        values[name] = (value or None) if name == "project" else value
    if with_keys:
        values["keys"] = {name: row[name] for name in key_columns(kind)}
    return kind(**values)


def to_row(line: Row) -> dict[str, Any]:
    """Convert a line to column values, without keys and references."""
    row = {}
    for name, is_time in _columns(type(line)).items():
        value = getattr(line, name)
        if is_time:
            value = NEVER if value is None else parse_time(value, name)
        row[name] = (value or tables.GLOBAL) if name == "project" else msgspec.to_builtins(value)
    return row


@cache
def key_columns(kind: type[Row]) -> list[str]:
    foreign = kind.references.values()
    return [c.name for c in kind.table.c if c.name.endswith("key") or c.name in foreign]


@cache
def _columns(kind: type[Row]) -> dict[str, bool]:
    """Maps each plain column's name to whether it holds a time."""
    return {
        field.name: Time in (field.type, *get_args(field.type))
        for field in msgspec.structs.fields(kind)
        if field.name not in ("keys", *kind.references)
    }
