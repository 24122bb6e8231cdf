"""Captures thoughts: validates the input, stores new thoughts or repeat sightings, then embeds."""

import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from sqlalchemy import select

from thoughtline.errors import InvalidInput, shown
from thoughtline.jobs.vectors import follow_up
from thoughtline.records import Progress, Scope, Thought
from thoughtline.session import Session
from thoughtline.store.filters import has_values
from thoughtline.store.journal import Writer, writing
from thoughtline.store.origins import FILE
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import AnyRow, chunks, find_thought, load_thoughts
from thoughtline.store.stages import OBSERVED, inherited_stage
from thoughtline.store.succession import follow, supersede
from thoughtline.store.tables import GLOBAL, sightings, thoughts, topics
from thoughtline.store.visibility import View
from thoughtline.taxonomy.registry import registry_of
from thoughtline.taxonomy.usage import filing_paths
from thoughtline.telemetry import filed_under, observed
from thoughtline.text.times import NEVER, now
from thoughtline.text.values import check_choice
from thoughtline.thoughts.fields import (
    THOUGHT_FIELDS,
    USER,
    Fields,
    check_names,
    check_period,
    derived,
    read_fields,
)

CAPTURE_FIELDS = (*THOUGHT_FIELDS, "scope")

_DEFAULTS: dict[str, Any] = {
    "kind": "note",
    "author": None,
    "thread": None,
    "sightings": 1,
    "valid_until": NEVER,
    "superseded_at": NEVER,
    "archived": False,
    "pinned": False,
    "metadata": {},
}
_BY_FINGERPRINT = Prepared(
    select(thoughts).where(among(thoughts.c.fingerprint, "fingerprints")).order_by(thoughts.c.key)
)


@dataclass(slots=True)
class Draft:
    """A validated capture that has not been written yet."""

    row: dict[str, Any]
    """The row to insert, unless the capture repeats a live thought."""
    given: Fields
    supersedes: str | None
    distinct_by: Mapping[str, Any] = field(default_factory=dict)
    """Metadata that a thought with the same text must have too, for this to be a repeat of it."""

    def check_period(self) -> None:
        """Without a stated `at`, a past `valid_until` records something that has already ended."""
        if "at" in self.given.columns:
            check_period(self.row["at"], self.row["valid_until"])


def draft(session: Session, item: Mapping[str, Any]) -> Draft:
    check_names(item, CAPTURE_FIELDS)
    if item.get("content") is None:
        raise InvalidInput("content is missing. Give the text to remember.")
    stated = {name: value for name, value in item.items() if value is not None}
    scope = check_choice(stated.get("scope", "project"), "scope", get_args(Scope))
    given = read_fields(session, stated)
    row = _DEFAULTS | {"at": now()} | given.columns
    row |= {
        "id": str(uuid.uuid4()),
        "project": GLOBAL if scope == "global" else session.project,
        "seen_at": row["at"],
        "masked": sorted(given.masked),
    }
    return Draft(row | derived(row), given, stated.get("supersedes"))


def store(
    session: Session, writer: Writer, drafts: Sequence[Draft], *, sight: bool = True
) -> list[int]:
    """Write the drafts, and return the key of each one's thought.

    A draft that repeats a live thought is recorded as a sighting of it, unless `sight` is False.
    """
    connection = writer.connection
    keys = []
    for run in _independent_runs(drafts):
        view = View(writer.change.project)
        same = _BY_FINGERPRINT.rows(connection, fingerprints=[d.row["fingerprint"] for d in run])
        if wanted := {d.row["fingerprint"]: d.distinct_by for d in run if d.distinct_by}:
            same = [r for r in same if has_values(r.metadata, wanted.get(r.fingerprint, {}))]
        live = {row.fingerprint: row for row in same if not any(view.retired(row).values())}
        for each in run:
            # Turns that repeat are still separate turns, and each note has thoughts of its own.
            if each.row.get("stage") == OBSERVED or each.row.get("document", "").startswith(FILE):
                live.pop(each.row["fingerprint"], None)
        new = [d for d in run if d.row["fingerprint"] not in live]
        project = run[0].row["project"]
        _map_topics(session, writer, project, run)
        inserted = writer.insert(thoughts, project, [d.row for d in new])
        paths = zip(inserted, (d.given.topics or () for d in new), strict=True)
        writer.insert(topics, project, [topic_row(key, p) for key, each in paths for p in each])
        new_keys = iter(inserted)
        for each in run:
            known = live.get(each.row["fingerprint"])
            keys.append(known.key if known else next(new_keys))
            if known and sight:
                record_sighting(writer, known, each)
        if (last := run[-1]).supersedes is not None:
            old = find_thought(connection, writer.change.project, last.supersedes)
            successor = connection.execute(select(thoughts).where(thoughts.c.key == keys[-1])).one()
            supersede(writer, old, successor, last.row["at"])
    return keys


def topic_row(thought_key: int, path: str) -> dict[str, Any]:
    return {"thought_key": thought_key, "path": path, "confidence": 1.0, "source": USER}


def _map_topics(session: Session, writer: Writer, project: str, drafts: Sequence[Draft]) -> None:
    """Map labels to topic paths, inside the transaction so that no rename can interfere."""
    if classified := [each for each in drafts if each.given.topics or "category_id" in each.row]:
        registry = registry_of(session, writer.connection, project)
        for each in classified:
            each.given.topics = filing_paths(
                writer.connection, registry, project, each.given.topics or ()
            )
            if "category_id" in each.row:
                each.row["taxonomy_version"] = registry.version
                each.given.columns["taxonomy_version"] = registry.version


def _independent_runs(drafts: Sequence[Draft]) -> Iterator[list[Draft]]:
    """Split drafts into runs for bulk inserts. No draft depends on an earlier one in its run."""
    run: dict[str, Draft] = {}
    for each in drafts:
        last = next(reversed(run.values()), None)
        if last and (
            each.row["fingerprint"] in run
            or last.supersedes is not None
            or last.row["project"] != each.row["project"]
        ):
            yield [*run.values()]
            run = {}
        run[each.row["fingerprint"]] = each
    if run:
        yield [*run.values()]


def record_sighting(writer: Writer, known: AnyRow, again: Draft) -> None:
    """Record that a stored thought was captured again, and merge in the new capture's fields."""
    at = again.row["at"]
    given, metadata = again.given.columns, known.metadata | again.row["metadata"]
    if at < known.seen_at:  # A backdated capture only fills in empty fields.
        given = {
            name: value for name, value in given.items() if getattr(known, name) in (None, "note")
        }
        metadata |= known.metadata
    if at < known.at:
        follow(writer, known, at)
    merged = given | {
        "content": known.content,
        "at": min(known.at, at),
        "seen_at": max(known.seen_at, at),
        "sightings": known.sightings + 1,
        "masked": sorted({*known.masked, *again.given.masked}),
        "metadata": metadata,
    }
    merged |= inherited_stage(known.stage, again.row.get("stage"))
    writer.update(thoughts, known.project, known, merged | derived(known._asdict() | merged))
    # The thought keeps the earlier of the two times, and the sighting gets the later one.
    source = again.row.get("source") if at >= known.at else known.source
    sighting = {"thought_key": known.key, "at": max(known.at, at), "source": source}
    writer.insert(sightings, known.project, [sighting])
    if paths := again.given.topics:
        filed = select(topics.c.path).where(topics.c.thought_key == known.key)
        old = set(writer.connection.scalars(filed))
        writer.insert(
            topics, known.project, [topic_row(known.key, p) for p in paths if p not in old]
        )


BATCH = 1000
"""Thoughts per transaction. Other writers can take the lock between batches."""


def capture(session: Session, item: Mapping[str, Any], reason: str | None) -> Thought:
    with observed("capture") as attributes:
        drafted = draft(session, item)
        drafted.check_period()
        (thought,) = _write(session, [drafted], reason, None)
        attributes |= filed_under(
            thought.category_id, thought.category_source, thought.taxonomy_version
        )
        return thought


def capture_many(
    session: Session,
    items: Iterable[Mapping[str, Any]],
    reason: str | None,
    progress: Progress | None,
) -> list[Thought]:
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise InvalidInput(f"items cannot be {shown(items)}. Give a list of mappings.")
    drafts = []
    for number, item in enumerate(items):
        try:
            if not isinstance(item, Mapping):
                raise InvalidInput(f"{shown(item)} is not a mapping like {{'content': '…'}}.")
            drafts.append(draft(session, item))
            drafts[-1].check_period()
        except InvalidInput as error:
            raise InvalidInput(f"items[{number}]: {error}") from None
    with observed("capture_many"):
        return _write(session, drafts, reason, progress)


def _write(
    session: Session, drafts: list[Draft], reason: str | None, progress: Progress | None
) -> list[Thought]:
    change = session.change("capture", reason)
    projects = {each.row["project"] for each in drafts}
    for project in projects:
        session.grant.require_changing(project)
    # `supersedes` can fail during the write, so use one transaction that rolls everything back.
    replaces = any(each.supersedes is not None for each in drafts)
    size = len(drafts) if replaces else BATCH
    confined = not replaces and projects == {session.project}
    stored: list[Thought] = []
    unembedded: list[int] = []
    for batch in chunks(drafts, size):
        with writing(session.database, change, confined=confined) as writer:
            keys = [key for some in chunks(batch, BATCH) for key in store(session, writer, some)]
            stored += load_thoughts(writer.connection, keys)
        unembedded += keys  # Includes repeats, whose embedding may have failed the first time.
        if progress:
            progress("Storing", len(stored), len(drafts))
    follow_up(session, list(dict.fromkeys(unembedded)), progress)
    return stored
