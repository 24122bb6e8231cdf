"""Imports files as one change. Repeating or resuming an import adds only what is missing."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, get_args

from sqlalchemy import select

from thoughtline.classification.run import classify_after_import
from thoughtline.errors import InvalidInput
from thoughtline.jobs.vectors import follow_up, leave_to_a_worker
from thoughtline.records import SHORT_ID, Import, Progress, Scope
from thoughtline.session import Session
from thoughtline.store.journal import Writer, writing
from thoughtline.store.prepared import among
from thoughtline.store.rows import chunks
from thoughtline.store.tables import GLOBAL, links, thoughts
from thoughtline.text.times import parse_time
from thoughtline.text.values import check_choice, check_flag, check_name
from thoughtline.thoughts.capture import BATCH
from thoughtline.thoughts.revision import relation_name
from thoughtline.transfer import editions
from thoughtline.transfer.export.restore import Restorer
from thoughtline.transfer.formats import detection
from thoughtline.transfer.intake import Intake, Resumable
from thoughtline.transfer.reader import Item, Report
from thoughtline.transfer.sources import Source, find_sources, is_bundle, locate, printable


class Relations:
    """Turns imported relations into links to the first thought of the target note or entity."""

    def __init__(self) -> None:
        self._first_origins: dict[str, str] = {}
        self.stated: list[tuple[str, str, str]] = []
        """Triples of the source item's origin, the relation's name and the target's title."""

    def note(self, item: Item, origin: str, file_name: str | None) -> None:
        for title in filter(None, (item.title, file_name)):
            self._first_origins.setdefault(title.casefold(), origin)
        self.stated += [(origin, *relation) for relation in item.relations]

    def link(self, writer: Writer, batch: Iterable[tuple[str, str, str]], first_key: int) -> None:
        """Store each relation in `batch` as a link between two thoughts.

        A relation is skipped if the thought that states it is older than this import (its key is
        below `first_key`), or if this import read no note or entity with the target's title.
        """
        connection = writer.connection
        for origin, relation, title in batch:
            target = self._first_origins.get(title.casefold(), origin)
            query = select(*thoughts.c["origin", "key", "project"]).order_by(thoughts.c.key)
            both = query.where(among(thoughts.c.origin, values=[origin, target]))
            ends = {row.origin: row for row in connection.execute(both)}
            if len(ends) < 2 or ends[origin].key < first_key:
                continue
            row = {
                "thought_key": ends[origin].key,
                "relation": _relation_name(relation),
                "other_key": ends[target].key,
            }
            if not connection.scalar(select(links.c.key).filter_by(**row)):
                writer.insert(links, ends[origin].project or ends[target].project, [row])


def _relation_name(relation: str) -> str:
    try:
        return relation_name(relation)
    except InvalidInput:  # The thought's text still names the relation.
        return "relates_to"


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
    run = Run(session, resumable, options)
    run.read(path, progress)
    keys = [*dict.fromkeys(run.intake.keys + run.restorer.keys)]
    if options.embed and not options.dry_run:
        follow_up(session, keys, progress)
        # Only new items need classifying: an export includes its classification.
        if run.intake.keys:
            classify_after_import(session, run.project, progress)
    elif keys and session.embedder:
        leave_to_a_worker(session, "backfill")
    return run.result()


class Run:
    """Reads files and stores their thoughts. The caller embeds and classifies them afterwards."""

    def __init__(
        self,
        session: Session,
        resumable: Resumable,
        options: Options,
        formats: Sequence[str] = detection.FORMATS,
    ) -> None:
        self._session, self._resumable, self._options = session, resumable, options
        self._accepted = formats
        self.project = GLOBAL if options.scope == "global" else session.project
        self.report, dry_run = Report(), options.dry_run
        self.intake = Intake(
            session, resumable.change, self.report, dry_run=dry_run, after_batch=resumable.mark
        )
        self.restorer = Restorer(session, resumable, self.report, dry_run)
        self.threads: dict[str, None] = {}
        """The threads of the imported turns, as an ordered set."""
        self._formats: Counter[str] = Counter()
        self._notes: list[editions.Note] = []
        self._relations = Relations()
        self._items = self._superseded = self._expired = 0
        self._progress: Progress = lambda *_: None
        self._done = self._total = 0

    def read(self, path: str | os.PathLike[str], progress: Progress | None) -> None:
        self._progress = progress or self._progress
        with ExitStack() as stack:
            wanted = self._options.format
            sources = find_sources(path, lambda n: detection.may_be(n, wanted), self.report, stack)
            self._total = sum(source.size for source in sources)
            for source in sources:
                self._import_source(source, is_alone=not is_bundle(locate(path)))
                self._done += source.size
                self._progress("Reading", self._done, self._total)
        if not (self._formats or self.report.skipped.count):
            raise InvalidInput(f"{path} holds nothing to import. {detection.KNOWN}")
        self.intake.flush()
        self._finish()

    def result(self) -> Import:
        intake, restorer, change = self.intake, self.restorer, self._resumable.change
        return Import(
            added=intake.added + restorer.added,
            known=intake.known + restorer.known,
            skipped=self.report.skipped.listed(),
            warnings=self.report.warnings.listed(),
            files=self._formats.total(),
            change_id=change.id if change.key and not self._options.dry_run else None,
            superseded=intake.superseded + self._superseded,
            expired=self._expired,
            formats=dict(self._formats),
            left_out=dict(self.report.left_out.most_common()),
            dry_run=self._options.dry_run,
            records=restorer.records,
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
            self.intake.flush()
            self.restorer.restore(detection.json_records(source, file), report_progress)
        else:
            errors = self.report.skipped.count
            note = editions.Note(printable(str(source.path)), self.project)
            note.written = parse_time(source.written, "The file's time")
            is_note = format in detection.NOTES
            for item in detection.read(format, source, file, self.report):
                self._add_item(item, source, note if is_note else None)
                report_progress()
            # After a read error, missing items may still be in the note: retire nothing.
            if is_note and self.report.skipped.count == errors and not self._options.author:
                self._notes.append(note)
        self._formats[format] += 1

    def _add_item(self, item: Item, source: Source, note: editions.Note | None) -> None:
        name, author = source.name, self._options.author
        self._items += 1
        if author and str(item.fields.get("author")).casefold() != author.casefold():
            self.report.leave_out("items of other authors")
            return
        defaults = {
            "at": item.committed or source.written,
            "scope": self._options.scope,
            "source": name + item.place,
            "thread": name[-400:] if note else None,
        }
        if not (row := self.intake.add(item, defaults, note.path if note else None)):
            return
        stem = name.rpartition("/")[2].partition(".")[0] if note else None
        self._relations.note(item, row["origin"], stem)
        if item.is_turn:
            self.threads[row["thread"]] = None
        if note:
            note.entries.append(editions.Entry(row["origin"], row["fingerprint"], row["content"]))

    def _finish(self) -> None:
        """Retire thoughts that edited notes no longer contain, and create the links."""
        self.report.file = ""
        origins = {entry.origin for note in self._notes for entry in note.entries}
        with self._session.database.read() as connection:
            first_key = self._resumable.first_key(connection)
        for note in self._notes:
            self._retire(note, origins, first_key)
        if not self._options.dry_run:
            for batch in chunks(self._relations.stated if first_key else [], BATCH):
                with writing(self._session.database, self._resumable.change) as writer:
                    self._relations.link(writer, batch, first_key or 0)
            self._resumable.end()

    def _retire(self, note: editions.Note, origins: set[str], first_key: int | None) -> None:
        with self._session.database.read() as connection:
            found = editions.outdated(connection, note, origins, first_key)
        if found and not self._options.dry_run:
            with self._resumable.batch() as writer:  # Recompute under the write lock.
                found = editions.outdated(writer.connection, note, origins, first_key)
                for each in (each for each in found if not editions.is_kept(each)):
                    editions.retire(writer, note, each)
        for each in found:
            if editions.is_kept(each):
                self.report.warn(
                    each.row.source or note.path,
                    f"The note no longer holds {each.row.id[:SHORT_ID]}, which stays because it is"
                    " pinned or confirmed. Archive it if it is outdated.",
                )
            elif each.successor:
                self._superseded += 1
            else:
                self._expired += 1
