"""Stores imported items in batches that form one journal change, skipping known items."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Column, Connection, delete, exists, func, insert, select

from thoughtline.errors import InvalidInput
from thoughtline.session import Session
from thoughtline.store.erase import erased_among
from thoughtline.store.journal import OpenChange, Writer, writing
from thoughtline.store.origins import PLAIN, SLOT
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import AnyRow, load_rows
from thoughtline.store.stages import OBSERVED
from thoughtline.store.succession import supersede
from thoughtline.store.tables import GLOBAL, changes, edits, sightings, thoughts, unfinished_imports
from thoughtline.store.visibility import View
from thoughtline.thoughts.capture import BATCH, Draft, draft, record_sighting, store
from thoughtline.thoughts.fields import digest
from thoughtline.transfer.notes import Entry
from thoughtline.transfer.reader import Item, Report
from thoughtline.transfer.sources import printable

BATCH_CHARACTERS = 500_000
"""The most text in one batch. Analysing it takes time, during which other writers are blocked."""

_MARK = Prepared(insert(unfinished_imports), ["digest", "change_key"], or_skip=True)


class Resumable:
    """The journal change of an import. A killed import resumes it, so one undo reverts it all."""

    def __init__(self, session: Session, action: str, path: Path, *options: str | None) -> None:
        self._session = session
        self._digest = digest(session.project, session.actor, action, repr((path, options)))
        self.change: OpenChange = session.change(action, printable(path.name) or None)
        undo = changes.alias()
        query = select(changes).where(
            changes.c.key == unfinished_imports.c.change_key,
            unfinished_imports.c.digest == self._digest,
            ~exists().where(undo.c.root_key == changes.c.key),
        )
        with session.database.read() as connection:
            unfinished = connection.execute(query).first()
        self.is_resumed = unfinished is not None
        if unfinished:
            self.change.id, self.change.key = unfinished.id, unfinished.key
            self.change.is_global = unfinished.project == GLOBAL
        self._is_marked = self.is_resumed

    @contextmanager
    def batch(self) -> Iterator[Writer]:
        """Open a transaction for one batch, and mark the change as unfinished before it commits."""
        with writing(self._session.database, self.change) as writer:
            yield writer
            self.mark(writer)

    def mark(self, writer: Writer) -> None:
        """Record that the change is unfinished. Call this last in each batch's transaction."""
        writer.flush()
        if self.change.key and not self._is_marked:
            writer.connection.execute(delete(unfinished_imports).filter_by(digest=self._digest))
            _MARK.run(writer.connection, [{"digest": self._digest, "change_key": self.change.key}])
            self._is_marked = True

    def first_key(self, connection: Connection) -> int | None:
        """The key of the first thought that this change inserted. Lower keys predate the import."""
        query = select(func.min(edits.c.row_key)).filter_by(
            change_key=self.change.key, table_name=thoughts.name
        )
        return connection.scalar(query.where(edits.c.before.is_(None))) if self.change.key else None

    def end(self) -> None:
        """Record that the import is complete."""
        if self._is_marked:
            with self._session.database.write(self._session.project) as connection:
                connection.execute(delete(unfinished_imports).filter_by(digest=self._digest))


class Intake:
    """Buffers items and stores them in batches. `after_batch` runs inside each transaction."""

    def __init__(
        self,
        session: Session,
        change: OpenChange,
        report: Report,
        *,
        dry_run: bool = False,
        after_batch: Callable[[Writer], None] | None = None,
    ) -> None:
        self._session, self._change, self._report = session, change, report
        self._dry_run, self._after_batch = dry_run, after_batch
        self._pending: list[Draft] = []
        self._dated: set[str] = set()
        self._names = session.names()
        self._size = 0
        self._simulated: set[int] = set()
        self.added = self.known = self.superseded = 0
        self.keys: list[int] = []
        """The keys of the thoughts to embed, even known ones, which a killed run may have left."""

    def prepare(self, item: Item, defaults: Mapping[str, Any]) -> Entry | None:
        """Validate an item and mask its secrets. An invalid one is reported, and gives None."""
        session, stated = self._session, {k: v for k, v in item.fields.items() if v is not None}
        try:
            drafted = draft(session, {**defaults, **stated})
        except InvalidInput as error:
            self._report.skip(item.place, error)
            return None
        row = drafted.row
        session.grant.require_changing(row["project"])
        is_whole = item.text is stated.get("content")  # If so, `draft` has masked it.
        words = row["content"] if is_whole else session.mask(item.text)
        frame = session.mask(item.frame)
        origins = [origin_of(name, words, frame, item.is_headed) for name in self._names_of(row)]
        if row["masked"]:
            self._report.warn(item.place, f"Masked: {', '.join(row['masked'])}.")
        try:
            drafted.check_period()
        except InvalidInput:  # The file may be the only copy, so the item is kept.
            self._report.warn(item.place, "It ends before it begins, so no recall will show it.")
        return Entry(drafted, origins, words, frame, item)

    def add(self, item: Item, defaults: Mapping[str, Any]) -> dict[str, Any] | None:
        """Queue an item that is not part of a note. Return its row, or None if it is invalid."""
        if not (entry := self.prepare(item, defaults)):
            return None
        drafted, row = entry.draft, entry.draft.row
        if item.is_turn:
            row["stage"] = OBSERVED
        elif entry.date is not None:
            self._dated.add(row["id"])
        row["origin"] = self._as_known(thoughts.c.origin, entry.origins, row.get("stage"))
        if item.slot:
            slots = [SLOT + digest(name, item.slot) for name in self._names_of(row)]
            row["document"] = self._as_known(thoughts.c.document, slots)
        self._pending.append(drafted)
        self._size += len(row["content"])
        if len(self._pending) >= BATCH or self._size >= BATCH_CHARACTERS:
            self.flush()
        return row

    def _names_of(self, row: Mapping[str, Any]) -> list[str]:
        return self._names if row["project"] == self._session.project else [row["project"]]

    def _as_known(
        self, column: Column[str], digests: Sequence[str], stage: str | None = None
    ) -> str:
        """Of an item's digests under each of the project's names, the one stored or erased."""
        if len(digests) == 1:
            return digests[0]
        rows = [{"origin": each, "document": each, "stage": stage} for each in digests]
        with self._session.database.read() as connection:
            known = {*connection.scalars(select(column).where(among(column, values=digests)))}
            known = known or erased_among(connection, rows)
        return next((each for each in digests if each in known), digests[0])

    def flush(self) -> None:
        drafts, session = self._pending, self._session
        self._pending, self._size = [], 0
        if drafts and self._dry_run:
            with session.database.read() as connection:
                self._simulate(connection, drafts)
        elif drafts:
            confined = all(each.row["project"] == session.project for each in drafts)
            with writing(session.database, self._change, confined=confined) as writer:
                self._store(writer, drafts)
                if self._after_batch:
                    self._after_batch(writer)
        self._dated.clear()

    def _store(self, writer: Writer, drafts: Sequence[Draft]) -> None:
        connection = writer.connection
        new, known = self._split_known(connection, drafts)
        keys = store(self._session, writer, new, sight=False)
        written = set(writer.reworded)
        self.added += len(written)
        self.known += len(drafts) - len(written)
        self.keys.extend(dict.fromkeys([*keys, *known.values()]))
        known |= {each.row["origin"]: key for each, key in zip(new, keys, strict=True)}
        earlier = _slot_occupants(connection, new)
        for each, key in zip(new, keys, strict=True):
            old = earlier.pop(each.row.get("document", ""), None)
            if old and key in written and old.key != key:
                self._replace(writer, *load_rows(connection, [old.key, key]))
        if self._dated:
            self._add_sightings(writer, [d for d in drafts if d.row["id"] in self._dated], known)

    def _split_known(
        self, connection: Connection, drafts: Sequence[Draft]
    ) -> tuple[list[Draft], dict[str, int]]:
        """Return the drafts never imported before, and the known thoughts' keys by origin."""
        same = among(thoughts.c.origin, values=[each.row["origin"] for each in drafts])
        query = select(*thoughts.c["origin", "key"]).where(same)
        known = {row.origin: row.key for row in connection.execute(query)}
        erased = erased_among(connection, [each.row for each in drafts])
        new: dict[str, Draft] = {}
        for each in drafts:
            if (origin := each.row["origin"]) not in known and origin not in erased:
                new.setdefault(origin, each)
        for _ in erased - known.keys():
            self._report.leave_out("what was erased earlier")
        return [*new.values()], known

    def _replace(self, writer: Writer, old: AnyRow, new: AnyRow) -> None:
        """Supersede whichever thought has the earlier `updated_at`, whatever the import order."""
        old, new = sorted((old, new), key=lambda row: str(row.metadata.get("updated_at", "")))
        supersede(writer, old, new, new.at)
        self.superseded += 1

    def _add_sightings(
        self, writer: Writer, dated: Sequence[Draft], known: Mapping[str, int]
    ) -> None:
        """Record a sighting for each known item that comes with a date not seen before."""
        connection = writer.connection
        own = among(thoughts.c.key, values=[*known.values()])
        query = select(*thoughts.c["key", "at"]).where(own)
        first_said = {row.key: row.at for row in connection.execute(query)}
        for each in dated:
            key, at = known.get(each.row["origin"]), each.row["at"]
            if key is None or first_said[key] == at:
                continue
            (row,) = load_rows(connection, [key])
            is_live = not any(View(row.project).retired(row).values())
            is_as_imported = row.fingerprint == each.row["fingerprint"]
            if is_live and is_as_imported and not _has_sighting(connection, row, at):
                record_sighting(writer, row, each)

    def _simulate(self, connection: Connection, drafts: Sequence[Draft]) -> None:
        """Count what `_store` would do, for a dry run."""
        unknown, _ = self._split_known(connection, drafts)
        equal = among(thoughts.c.fingerprint, values=[d.row["fingerprint"] for d in unknown])
        live = {*connection.scalars(select(thoughts.c.fingerprint).where(equal, View("").live()))}
        new = []
        for each in unknown:
            row = each.row
            is_turn = "stage" in row  # A turn is stored even if its text repeats a live thought.
            hashes = {hash(row["origin"]), hash(row["origin" if is_turn else "fingerprint"])}
            if hashes.isdisjoint(self._simulated) and (is_turn or row["fingerprint"] not in live):
                new.append(each)
            self._simulated |= hashes
        self.added += len(new)
        self.known += len(drafts) - len(new)
        self.superseded += len(_slot_occupants(connection, new))


def origin_of(project: str, words: str, frame: str, is_headed: bool = False) -> str:
    """The key by which a later import recognises an item. See `store.origins`."""
    digests = (digest(project, " ".join(part.split())) for part in (words, frame))
    return ":".join(digests) + PLAIN * (not is_headed)


def _slot_occupants(connection: Connection, drafts: Sequence[Draft]) -> dict[str, AnyRow]:
    """Map each draft's slot (its ID in the source) to its oldest thought that is not superseded."""
    slots = [slot for d in drafts if (slot := d.row.get("document", "")).startswith(SLOT)]
    if not slots:
        return {}
    query = select(*thoughts.c["document", "key"]).order_by(thoughts.c.key.desc())
    current = among(thoughts.c.document, values=slots), thoughts.c.superseded_by.is_(None)
    return {row.document: row for row in connection.execute(query.where(*current))}


def _has_sighting(connection: Connection, thought: AnyRow, at: int) -> bool:
    """True if the thought has a sighting at this time, or was ever dated to it."""
    again = exists().where(sightings.c.thought_key == thought.key, sightings.c.at == at)
    if thought.at == at or connection.scalar(select(again)):
        return True
    states = select(edits.c.before).filter_by(thought_key=thought.key, table_name=thoughts.name)
    return any(state and state.get("at") == at for state in connection.scalars(states))
