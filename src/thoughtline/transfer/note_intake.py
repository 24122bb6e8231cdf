"""Brings the store in line with notes: adds, updates, supersedes and expires their thoughts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, select

from thoughtline.records import SHORT_ID, FileChange, FileStatus, Progress
from thoughtline.session import Session
from thoughtline.store.erase import erased_among
from thoughtline.store.journal import Writer
from thoughtline.store.origins import former
from thoughtline.store.prepared import among
from thoughtline.store.rows import AnyRow, chunks, load_rows
from thoughtline.store.succession import follow, supersede
from thoughtline.store.tables import GLOBAL, thoughts
from thoughtline.thoughts.capture import BATCH, Draft, store
from thoughtline.thoughts.fields import derived
from thoughtline.transfer.editions import Matcher
from thoughtline.transfer.intake import BATCH_CHARACTERS, Resumable
from thoughtline.transfer.note_fields import NoteFields, edit_time, is_touched, user_edits
from thoughtline.transfer.notes import Note
from thoughtline.transfer.reader import Report

GROUP_ITEMS, GROUP_CHARACTERS = 20_000, 10_000_000
"""Notes are held in memory up to these sizes, so that text can be followed from one to another."""

_IDENTITY = "project", "document", "origin"
_PLANNED_FROM = "document", "origin", "content", "kind", "metadata", "superseded_by", "valid_until"


@dataclass(frozen=True, slots=True)
class _Edit:
    """One planned edit: a new thought that may supersede `old`, or new `values` for `old`."""

    file: str
    new: Draft | None = None
    old: AnyRow | None = None
    values: dict[str, Any] = field(default_factory=dict)

    @property
    def counts(self) -> list[str]:
        if self.new:
            return ["added", "superseded"] if self.old else ["added"]
        return ["expired" if "valid_until" in self.values else "updated"]


class NoteIntake:
    """Buffers notes, plans their edits without the write lock, and writes those in batches."""

    def __init__(
        self,
        session: Session,
        resumable: Resumable,
        matcher: Matcher,
        report: Report,
        dry_run: bool,
        progress: Progress,
    ) -> None:
        self._session, self._resumable, self._matcher = session, resumable, matcher
        self._report, self._dry_run, self._progress = report, dry_run, progress
        self._pending: list[Note] = []
        self._items = self._size = self._read = 0
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._statuses: dict[str, tuple[FileStatus, str | None]] = {}
        self._names = session.names()
        self.keys: list[int] = []
        """The keys of the thoughts to embed, even known ones, which a killed run may have left."""
        self.copies: set[str] = set()
        """The files that got no thoughts, because another file has the same items."""
        self.overtaken: set[str] = set()
        """The files whose thoughts someone else changed between the plan and the write."""
        self.moves: list[tuple[str, str]] = []
        """For each file that has moved, its earlier document and its path now."""
        with session.database.read() as connection:
            self._first_key = resumable.first_key(connection)

    def add(self, note: Note) -> None:
        self._read += len(note.entries)
        note.number_repeats()
        self._pending.append(note)
        self._items += len(note.entries)
        self._size += sum(len(entry.content) for entry in note.entries)
        if self._items >= GROUP_ITEMS or self._size >= GROUP_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        notes, self._pending, self._items, self._size = self._pending, [], 0, 0
        if notes:
            with self._session.database.read() as connection:
                planned = [*self._plan(connection, notes)]
            self._carry_out(planned)

    def left_behind(self, documents: Iterable[str]) -> list[list[AnyRow]]:
        """For each of these documents without a file, the thoughts that moved to no other."""
        with self._session.database.read() as connection:
            return self._matcher.left_behind(connection, documents)

    def retire(self, documents: Iterable[str]) -> None:
        """Let the thoughts of deleted files expire."""
        planned = []
        for rows in self.left_behind(documents):
            name = rows[-1].thread or rows[-1].document
            self._statuses.setdefault(name, ("deleted", None))
            planned += [self._expiry(name, None, row) for row in rows]
        self._carry_out(planned)

    def totals(self) -> Counter[str]:
        """The counts that `Import` has, by name."""
        totals = Counter[str]()
        for counts in self._counts.values():
            totals.update(counts)
        totals["known"] = self._read - totals["added"]
        return totals

    def changes(self) -> list[FileChange]:
        found = []
        for name, counts in sorted(self._counts.items()):
            status, moved_from = self._statuses.get(name, ("changed", None))
            found.append(FileChange(name, status, moved_from, **counts))
        return found

    def _plan(self, connection: Connection, notes: Sequence[Note]) -> Iterator[_Edit]:
        origins = [{"origin": o} for note in notes for each in note.entries for o in each.origins]
        erased = {origin for some in chunks(origins) for origin in erased_among(connection, some)}
        self._matcher.match(connection, notes, erased)
        for note in notes:
            note.keep_folders()
            self._note_status(note)
            yield from self._plan_note(connection, note)

    def _note_status(self, note: Note) -> None:
        if note.is_copy:
            self.copies.add(note.name)
        if note.moved_from:
            self._statuses[note.name] = "moved", note.stored[-1].thread
            self.moves.append((note.moved_from, note.name))
        elif not note.stored:
            self._statuses[note.name] = "new", None

    def _plan_note(self, connection: Connection, note: Note) -> Iterator[_Edit]:
        is_global = note.entries and note.entries[0].draft.row["project"] == GLOBAL
        fields = NoteFields(note, [GLOBAL] if is_global else self._names, self._first_key)
        differing = {e: e.row.key for e in note.entries if e.row and fields.updates(e, e.row)}
        edited = user_edits(connection, [*differing.values()])
        for entry in note.entries:
            # A new heading gives a new thought, unless the user has a stake in the old one.
            if (row := entry.row) and (
                row.origin in entry.origins or is_touched(entry, row, edited[row.key])
            ):
                self.keys.append(row.key)
                if entry in differing and (values := fields.updates(entry, row, edited[row.key])):
                    yield _Edit(note.name, old=row, values=values)
            else:
                fields.prepare_new(entry)
                yield _Edit(note.name, entry.draft, row or entry.predecessor)
        if note.is_complete:
            for row in self._matcher.removed(note.stored):
                if (edit := self._expiry(note.name, note, row)).values:
                    yield edit

    def _expiry(self, name: str, note: Note | None, row: AnyRow) -> _Edit:
        """Take a thought out of its note. It expires, unless it is pinned or confirmed."""
        values: dict[str, Any] = {"document": former(note.document if note else row.document)}
        if not (row.pinned or row.outcome == "confirmed"):
            return _Edit(name, old=row, values=values | {"valid_until": edit_time(note, row.at)})
        self._report.warnings.add(
            row.source or name,
            f"The note no longer holds {row.id[:SHORT_ID]}, which stays because it is pinned or"
            " confirmed. Archive it if it is outdated.",
        )
        return _Edit(name, old=row, values={} if row.document == values["document"] else values)

    def _carry_out(self, planned: Sequence[_Edit]) -> None:
        done = 0
        for batch in _batches(planned):
            done += len(batch)
            if not self._dry_run:
                with self._resumable.batch() as writer:
                    batch = self._write(writer, batch)
            for edit in batch:
                self._counts[edit.file].update(edit.counts)
            self._progress("Storing", done, len(planned))

    def _write(self, writer: Writer, batch: Sequence[_Edit]) -> list[_Edit]:
        """Write the edits that still apply, and return them."""
        connection = writer.connection
        wanted = among(thoughts.c.key, values=[edit.old.key for edit in batch if edit.old])
        current = {row.key: row for row in connection.execute(select(thoughts).where(wanted))}
        due = self._still_due(connection, batch, current)
        keys = store(self._session, writer, [edit.new for edit in due if edit.new], sight=False)
        self.keys += keys
        for edit, key in zip((edit for edit in due if edit.new), keys, strict=True):
            if edit.old:
                _replace(writer, *load_rows(connection, [edit.old.key, key]))
        for edit in due:
            if edit.old and not edit.new:
                _update(writer, current[edit.old.key], edit.values)
        return due

    def _still_due(
        self, connection: Connection, batch: Sequence[_Edit], current: dict[int, AnyRow]
    ) -> list[_Edit]:
        """Leave out what another process has added, erased or changed since the plan was made."""
        new = [edit.new.row for edit in batch if edit.new]
        same = among(thoughts.c.origin, values=[row["origin"] for row in new])
        query = select(*thoughts.c[_IDENTITY]).where(same)
        stored = {tuple(row) for row in connection.execute(query)}
        erased, due = erased_among(connection, new), []
        for edit in batch:
            row = edit.new.row if edit.new else None
            if row and (row["origin"] in erased or tuple(map(row.get, _IDENTITY)) in stored):
                continue
            if not edit.old or _is_as_planned(edit.old, current.get(edit.old.key)):
                due.append(edit)
            elif edit.file not in self.overtaken:
                self.overtaken.add(edit.file)
                self._report.warnings.add(
                    edit.file, "Some of its thoughts were changed meanwhile. Run this again."
                )
        return due


def _is_as_planned(planned: AnyRow, row: AnyRow | None) -> bool:
    return row is not None and all(getattr(planned, n) == getattr(row, n) for n in _PLANNED_FROM)


def _batches(planned: Sequence[_Edit]) -> Iterator[list[_Edit]]:
    batch, size = [], 0
    for edit in planned:
        batch.append(edit)
        size += len(edit.new.row["content"] if edit.new else edit.values.get("content", ""))
        if len(batch) >= BATCH or size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _replace(writer: Writer, old: AnyRow, new: AnyRow) -> None:
    supersede(writer, old, new, new.at)
    writer.update(thoughts, new.project, new, {"pinned": old.pinned})
    writer.update(thoughts, old.project, old, {"document": former(new.document)})


def _update(writer: Writer, row: AnyRow, values: dict[str, Any]) -> None:
    if "at" in values:
        follow(writer, row, values["at"])
        repeated_at = row.seen_at if row.sightings > 1 else values["at"]
        values = values | {"seen_at": max(values["at"], repeated_at)}
    writer.update(thoughts, row.project, row, values | derived(row._asdict() | values))
