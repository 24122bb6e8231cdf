"""Imports files as one change. Repeating or resuming an import adds only what is missing."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, Any, get_args

from thoughtline.classification.run import classify_after_import
from thoughtline.errors import InvalidInput
from thoughtline.jobs.vectors import count_unembedded, follow_up, leave_to_a_worker
from thoughtline.records import Import, Progress, Scope
from thoughtline.session import Session
from thoughtline.store.journal import writing
from thoughtline.store.rows import chunks
from thoughtline.store.tables import GLOBAL
from thoughtline.text.times import parse_time
from thoughtline.text.values import check_choice, check_flag, check_name
from thoughtline.thoughts.capture import BATCH
from thoughtline.transfer.editions import Matcher
from thoughtline.transfer.export.restore import Restorer
from thoughtline.transfer.formats import detection
from thoughtline.transfer.intake import Intake, Resumable
from thoughtline.transfer.locations import Root
from thoughtline.transfer.note_intake import NoteIntake
from thoughtline.transfer.notes import MAX_THREAD, Note
from thoughtline.transfer.reader import Item, Report
from thoughtline.transfer.relations import Relations, title_of
from thoughtline.transfer.sources import Source, find_sources, is_bundle, locate, printable


@dataclass(frozen=True, slots=True)
class Options:
    scope: str | None = None
    format: str | None = None
    author: str | None = None
    dry_run: bool = False
    embed: bool = True

    def checked(self) -> "Options":
        scope, format, author = self.scope, self.format, self.author
        return Options(
            None if scope is None else check_choice(scope, "scope", get_args(Scope)),
            None if format is None else check_choice(format, "format", detection.FORMATS),
            None if author is None else check_name(author, "author"),
            check_flag(self.dry_run, "dry_run"),
            check_flag(self.embed, "embed"),
        )


def import_file(
    session: Session, path: str | os.PathLike[str], options: Options, progress: Progress | None
) -> Import:
    session.grant.require("owner")
    options = options.checked()
    resumable = Resumable(session, "import", locate(path), options.scope, options.author)
    run = Run(session, resumable, options, Root(locate(path)), progress)
    run.read(path)
    run.embed_and_classify()
    return run.result()


class Run:
    """Reads the files of `root` that are in one of `formats`, and stores their thoughts.

    `matcher` is given for a registered folder, whose notes are matched by rules of their own.
    """

    def __init__(
        self,
        session: Session,
        resumable: Resumable,
        options: Options,
        root: Root,
        progress: Progress | None,
        formats: Sequence[str] = detection.FORMATS,
        matcher: Matcher | None = None,
    ) -> None:
        self._session, self._resumable, self._options = session, resumable, options
        self._root, self._accepted = root, formats
        self.project = GLOBAL if options.scope == "global" else session.project
        self.report, dry_run = Report(), options.dry_run
        self.intake = Intake(
            session, resumable.change, self.report, dry_run=dry_run, after_batch=resumable.mark
        )
        self.restorer = Restorer(session, resumable, self.report, dry_run)
        self.threads: dict[str, None] = {}
        """The threads of the imported turns, as an ordered set."""
        self._formats: Counter[str] = Counter()
        self._relations = Relations()
        self._documents: Counter[str] = Counter()
        self._progress: Progress = progress or (lambda *_: None)
        self._items = self._done = self._total = self._unembedded = 0
        matcher = matcher or Matcher(root, self.project)
        self.notes = NoteIntake(session, resumable, matcher, self.report, dry_run, self._progress)
        self.failed: set[str] = set()
        """The files of which some part could not be read."""

    def read(self, path: str | os.PathLike[str]) -> None:
        """Import everything at `path`. The thoughts of deleted notes stay."""
        with ExitStack() as stack:
            wanted = self._options.format
            sources = find_sources(path, lambda n: detection.may_be(n, wanted), self.report, stack)
            self.read_sources(sources)
        if not (self._formats or self.report.skipped.count):
            raise InvalidInput(f"{path} holds nothing to import. {detection.KNOWN}")
        self.flush()
        if self._documents:
            self._warn_of_deleted_notes()
        self.finish()

    def read_sources(self, sources: Sequence[Source]) -> None:
        self._total += sum(source.size for source in sources)
        is_alone = not is_bundle(self._root.path)
        for source in sources:
            errors = self.report.skipped.count
            self._import_source(source, is_alone=is_alone)
            if self.report.skipped.count > errors:
                self.failed.add(source.name)
            self._done += source.size
            self._progress("Reading", self._done, self._total)
        self.report.file = ""

    def unread_titles(self) -> set[str]:
        """The titles, in lower case, of unread notes that relations point to."""
        return self._relations.unread_titles()

    def flush(self) -> None:
        self.intake.flush()
        self.notes.flush()

    def finish(self) -> None:
        """Create the links, and record that the change is complete."""
        if self._options.dry_run:
            return
        with self._session.database.read() as connection:
            first_key = self._resumable.first_key(connection)
        for batch in chunks(self._relations.stated if first_key else [], BATCH):
            with writing(self._session.database, self._resumable.change) as writer:
                self._relations.link(writer, batch, first_key or 0)
        self._resumable.end()

    def embed_and_classify(self, *, classify: bool = True) -> None:
        session, options, items = self._session, self._options, self.intake.keys + self.notes.keys
        keys = [*dict.fromkeys(items + self.restorer.keys)]
        if options.embed and not options.dry_run:
            follow_up(session, keys, self._progress)
            if items and classify:  # An export includes its classification.
                classify_after_import(session, self.project, self._progress)
        elif keys and session.embedder:
            leave_to_a_worker(session, "backfill")
        self._unembedded = count_unembedded(session, keys)

    def result(self) -> Import:
        intake, restorer, change = self.intake, self.restorer, self._resumable.change
        notes = self.notes.totals()
        return Import(
            added=intake.added + restorer.added + notes["added"],
            known=intake.known + restorer.known + notes["known"],
            skipped=self.report.skipped.listed(),
            warnings=self.report.warnings.listed(),
            files=self._formats.total(),
            change_id=None if self._options.dry_run else change.stored_id,
            superseded=intake.superseded + notes["superseded"],
            expired=notes["expired"],
            updated=notes["updated"],
            formats=dict(self._formats),
            left_out=dict(self.report.left_out.most_common()),
            dry_run=self._options.dry_run,
            records=restorer.records,
            unembedded=self._unembedded,
        )

    def _import_source(self, source: Source, *, is_alone: bool) -> None:
        """Import one file, reporting its errors. A lone file that yields nothing raises instead."""
        self.report.file, before = source.name, self._items
        try:
            with source.open() as file:
                self._read_source(source, file, is_alone)
        except InvalidInput as error:
            if is_alone and self._items == before:
                raise InvalidInput(f"Cannot import {source.name}. {error}") from None
            if isinstance(error, detection.UnknownFormat):
                self.report.warn("", "Passed over: its format is not one that was looked for.")
            else:
                self.report.skip("", error)

    def _read_source(self, source: Source, file: IO[bytes], is_alone: bool) -> None:
        stated = self._options.format
        format = stated if stated and is_alone else detection.recognise(source, file)
        if format not in self._accepted or stated not in (None, format):
            if not source.size:
                raise detection.UnknownFormat("It is empty.")
            wanted = stated or ", ".join(self._accepted)
            raise detection.UnknownFormat(f"Its format is {format}. Give one of: {wanted}.")

        def report_progress() -> None:
            self._progress("Reading", min(self._done + file.tell(), self._total), self._total)

        if format == detection.EXPORT:
            if self._options.scope == "global" or self._options.author:
                raise InvalidInput("An export is restored whole. Leave out the scope and author.")
            self.flush()
            self.restorer.restore(detection.json_records(source, file), report_progress)
        elif format in detection.NOTES:
            self._read_note(source, detection.read(format, source, file, self.report))
        else:
            for item in self._wanted(detection.read(format, source, file, self.report)):
                if row := self.intake.add(item, self._defaults(item, source)):
                    self._relations.note(item, ((row["origin"],), None))
                    if item.is_turn:
                        self.threads[row["thread"]] = None
                report_progress()
        self._formats[format] += 1

    def _read_note(self, source: Source, items: Iterable[Item]) -> None:
        document = self._root.document(source.path)
        self._documents[document] += 1
        if (count := self._documents[document]) > 1:  # A zip can have two members of one name.
            document += f"#{count}"
        self._root.present.add(document)
        written = parse_time(source.written, "The file's time")
        note = Note(source.name, source.path, document, written, is_complete=False)
        note.is_alone, errors = source.path == self._root.path, self.report.skipped.count
        try:
            for item in self._wanted(items):
                defaults = self._defaults(item, source) | {"thread": source.name[-MAX_THREAD:]}
                if entry := self.intake.prepare(item, defaults):
                    note.entries.append(entry)
                    self._relations.note(
                        item, (tuple(entry.origins), document), title_of(note.name)
                    )
            # After a read error, missing items may still be in the note: retire nothing.
            note.is_complete = self.report.skipped.count == errors and not self._options.author
        except InvalidInput:
            self.notes.add(note)
            raise
        self.notes.add(note)

    def _wanted(self, items: Iterable[Item]) -> Iterator[Item]:
        author = self._options.author
        for item in items:
            self._items += 1
            if author and str(item.fields.get("author")).casefold() != author.casefold():
                self.report.leave_out("items of other authors")
            else:
                yield item

    def _defaults(self, item: Item, source: Source) -> dict[str, Any]:
        at, place = item.committed or source.written, source.name + item.place
        return {"at": at, "scope": self._options.scope, "source": place}

    def _warn_of_deleted_notes(self) -> None:
        with self._session.database.read() as connection:
            vanished = self._root.vanished(connection, self.project)
        if count := len(self.notes.left_behind(vanished)):
            self.report.warn(
                printable(self._root.path.name),
                f"Notes that were deleted, and whose thoughts stay: {count:,}."
                " `thoughtline folders add` retires those, and keeps the folder in sync.",
            )
