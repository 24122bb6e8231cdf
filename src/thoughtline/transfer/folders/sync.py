"""Syncs one registered folder, as one change.

An automatic sync applies only what has changed on disk since the last one. So an undo holds until
its files change again, and two machines at different commits do not overwrite each other in turns.
A sync that the user asks for makes the store match the folder.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, exists, or_, select

from thoughtline.errors import InvalidInput
from thoughtline.records import Progress, Sync
from thoughtline.session import Session
from thoughtline.store.origins import former
from thoughtline.store.tables import GLOBAL, changes, edits, thoughts
from thoughtline.text.values import check_flag
from thoughtline.transfer.editions import Matcher
from thoughtline.transfer.folders.scan import FORMATS, Scan
from thoughtline.transfer.folders.state import FolderState, Registration, Snapshot
from thoughtline.transfer.importer import Options, Run
from thoughtline.transfer.intake import Resumable
from thoughtline.transfer.locations import Root, documents_under, is_missing
from thoughtline.transfer.relations import title_of

_UNTOUCHED = "Nothing was retired."
_WAY_OUT = "If that is for good, `thoughtline folders remove --retire` retires its thoughts."


@dataclass(frozen=True, slots=True)
class Mode:
    is_automatic: bool = False
    reads_all: bool = False
    dry_run: bool = False
    embed: bool = True

    def __post_init__(self) -> None:
        check_flag(self.dry_run, "dry_run")
        check_flag(self.embed, "embed")


class FolderSync:
    """One sync of one folder. The caller holds the state's lock, unless it is a dry run."""

    def __init__(
        self, session: Session, folder: Registration, mode: Mode, progress: Progress | None
    ) -> None:
        self._session, self._folder, self._mode, self._progress = session, folder, mode, progress
        self._state, self._root = FolderState(session.settings.db), Root(Path(folder.path))
        self._project = GLOBAL if folder.scope == "global" else session.project
        self._others = [each for each in self._state.registrations() if each.id != folder.id]
        self._run: Run | None = None
        self._is_full = False
        self.replaced: list[str] = []
        """The prefixes of the folders that this one turned out to be, before it was moved."""

    def run(self) -> Sync:
        earlier = self._earlier()
        try:
            scan = self._scan()
        except InvalidInput as error:
            self._save(str(error))
            return Sync(self._folder.path, problem=str(error), dry_run=self._mode.dry_run)
        seen = Snapshot(scan.fingerprints(earlier.files if earlier else {}))
        if earlier and self._mode.is_automatic and _digests(seen) == _digests(earlier):
            if seen.files != earlier.files or self._folder.problem:
                earlier.files = seen.files
                self._save(None, earlier)
            return Sync(self._folder.path)
        with self._session.database.read() as connection:
            seen.may_differ = bool(earlier and self._may_differ(connection, earlier))
        is_renamed = self._root.prefix != self._folder.prefix
        if is_renamed or (seen.may_differ and not self._mode.is_automatic):
            earlier, seen.may_differ = None, False
        return self._apply(scan, earlier, seen)

    def retire_all(self) -> Sync:
        """Let all of the folder's thoughts expire. The folder need not exist."""
        run = self._begin([])
        with self._session.database.read() as connection:
            documents = documents_under(connection, self._project, self._folder.prefix)
        run.notes.retire(documents)
        run.finish()
        return self._result(run)

    def follow_up(self) -> None:
        """Embed what was written. A few new thoughts are left for the job `file` to classify."""
        if self._run:
            self._run.embed_and_classify(classify=self._is_full)

    def _earlier(self) -> Snapshot | None:
        """The last snapshot, if it still describes this store."""
        snapshot = None if self._mode.reads_all else self._state.snapshot(self._folder)
        if not snapshot or not snapshot.last_change:
            return snapshot
        with self._session.database.read() as connection:
            same = exists().where(changes.c.id == snapshot.last_change)
            return snapshot if connection.scalar(select(same)) else None

    def _scan(self) -> Scan:
        if is_missing(self._root.path):
            raise InvalidInput(f"The folder is missing. {_UNTOUCHED} {_WAY_OUT}")
        scan = Scan(self._root.path)
        if not scan.names:
            with self._session.database.read() as connection:
                if documents_under(connection, self._project, self._folder.prefix):
                    raise InvalidInput(f"The folder has no notes now. {_UNTOUCHED} {_WAY_OUT}")
        return scan

    def _may_differ(self, connection: Connection, earlier: Snapshot) -> bool:
        """True if anything but this machine's syncs has imported or undone the folder's notes."""
        last = connection.scalar(select(changes.c.key).filter_by(id=earlier.last_change)) or 0
        later = select(changes.c.key).where(
            changes.c.key > last, changes.c.action.in_(["import", "sync", "undo"])
        )
        if earlier.may_differ or not connection.scalar(select(later.exists())):
            return earlier.may_differ
        documents = thoughts.c.document, edits.c.before["document"].as_string()
        prefixes = self._folder.prefix, former(self._folder.prefix)
        ours = or_(*(each.startswith(p, autoescape=True) for each in documents for p in prefixes))
        touched = select(edits.c.key).outerjoin(thoughts, thoughts.c.key == edits.c.thought_key)
        touched = touched.where(edits.c.change_key.in_(later), ours)
        return bool(connection.scalar(select(touched.exists())))

    def _apply(self, scan: Scan, earlier: Snapshot | None, seen: Snapshot) -> Sync:
        """Read the notes that differ from `earlier`, or all of them if that is None."""
        root, now = self._root, _digests(seen)
        root.present = {root.prefix + name for name in now}
        self._is_full = earlier is None
        if earlier:
            before = _digests(earlier)
            names = {name for name, digest in now.items() if before.get(name) != digest}
            absent = before.keys() - now.keys()
            if names or absent:  # The file that a copy relied on may be among them.
                names |= earlier.copies & now.keys()
            names |= earlier.failed & now.keys()
            deleted = [root.prefix + name for name in absent if root.is_gone(root.prefix + name)]
            # A note that cannot be reached may still be deleted later.
            unreached = absent - {each.removeprefix(root.prefix) for each in deleted}
            seen.files |= {name: earlier.files[name] for name in unreached}
        else:
            names = {*now}
            with self._session.database.read() as connection:
                deleted = root.vanished(connection, self._project)

        run = self._begin(deleted)
        scan.tell(run.report, of_others=self._is_full)
        run.read_sources(scan.sources(names))
        if titles := run.unread_titles():
            linked = {name for name in now.keys() - names if title_of(name).casefold() in titles}
            run.read_sources(scan.sources(linked))
        run.flush()
        run.notes.retire([*deleted, *self._deleted_before_a_move(run)])
        run.finish()

        seen.copies = run.notes.copies | (earlier.copies - names if earlier else set())
        seen.failed = run.failed | scan.problems.keys()
        seen.files |= dict.fromkeys(run.notes.overtaken & now.keys(), ("", "again"))
        with self._session.database.read() as connection:
            latest = select(changes.c.id).order_by(changes.c.key.desc()).limit(1)
            seen.last_change = connection.scalar(latest)
        result = self._result(run)
        self._folder.files, self._folder.prefix = len(now), root.prefix
        self._folder.change_id = result.change_id or self._folder.change_id
        self._save(None, seen)
        return result

    def _begin(self, deleted: list[str]) -> Run:
        session, mode, root = self._session, self._mode, self._root
        resumable = Resumable(session, "sync", root.path, self._folder.scope)
        options = Options(self._folder.scope, dry_run=mode.dry_run, embed=mode.embed)
        claimed = tuple(each.prefix for each in self._others)
        matcher = Matcher(root, self._project, deleted, lambda name: name.startswith(claimed))
        self._run = Run(session, resumable, options, root, self._progress, FORMATS, matcher)
        return self._run

    def _deleted_before_a_move(self, run: Run) -> list[str]:
        """If most notes of another folder have turned up here, the documents of its other notes."""
        moves = (old.removesuffix(new) for old, new in run.notes.moves if old.endswith(f"/{new}"))
        found = []
        for prefix, count in Counter(moves).items():
            if self._root.contains(prefix) or self._root.prefix.startswith(prefix):
                continue
            with self._session.database.read() as connection:
                documents = documents_under(connection, self._project, prefix)
            left = [rows[0].document for rows in run.notes.left_behind(documents)]
            if count >= len(left) and self._root.is_gone(prefix):
                self.replaced.append(prefix)
                found += left
        return found

    def _result(self, run: Run) -> Sync:
        done = run.result()
        return Sync(
            self._folder.path,
            files=run.notes.changes(),
            added=done.added,
            superseded=done.superseded,
            expired=done.expired,
            updated=done.updated,
            change_id=done.change_id,
            skipped=done.skipped,
            warnings=done.warnings,
            dry_run=done.dry_run,
        )

    def _save(self, problem: str | None, snapshot: Snapshot | None = None) -> None:
        if not self._mode.dry_run and (snapshot or problem != self._folder.problem):
            self._folder.problem = problem
            self._state.save(self._folder, snapshot)


def _digests(snapshot: Snapshot) -> dict[str, str]:
    return {name: digest for name, (_, digest) in snapshot.files.items()}
