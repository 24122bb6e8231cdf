"""Matches the items of notes with the thoughts that earlier editions of those notes left.

Notes are compared with the store rather than with their previous files, so repeating this is safe.
Nothing here writes.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import PurePath

from sqlalchemy import Connection, select

from thoughtline.store.origins import FILE, former, is_former, words_of
from thoughtline.store.prepared import among
from thoughtline.store.rows import AnyRow, chunks
from thoughtline.store.tables import thoughts
from thoughtline.store.visibility import View
from thoughtline.transfer.locations import Root, by_path
from thoughtline.transfer.notes import Entry, Note
from thoughtline.transfer.pairing import pair_up

MIN_MOVED_LENGTH = 40
"""Shorter words, such as "Accepted", recur by chance under other headings in other files."""

_UNNAMED = "thread:"
"""Stands in for the document of a note that was imported before paths were stored."""


class Matcher:
    """Matches the notes of one import, a group at a time.

    Args:
        root: What is being imported.
        project: The scope of the thoughts.
        deleted: Documents that are known to have lost their files.
        is_claimed: Given only for a registered folder, which takes over the notes of a copy of
            itself. Says whether a document belongs to another registered folder.
    """

    def __init__(
        self,
        root: Root,
        project: str,
        deleted: Collection[str] = (),
        is_claimed: Callable[[str], bool] | None = None,
    ) -> None:
        self._root, self._project, self._is_claimed = root, project, is_claimed
        self._deleted = deleted
        self._taken: set[int] = set()
        """The keys of the thoughts that have been matched."""
        self._adopted: set[str] = set()
        """The documents that turned out to be earlier names of notes."""
        self._signatures: set[int] = set()
        self._vanished: list[str] | None = None

    def match(self, connection: Connection, notes: Sequence[Note], erased: set[str]) -> None:
        """Set each note's `stored`, and each entry's `row` or `predecessor`.

        Entries that need no thought are removed from the notes: those whose origins are `erased`,
        and those that another file has a thought for.
        """
        self._load_own(connection, notes)
        for note in notes:
            self._match_exactly(note.entries, note.stored)
            note.entries = [e for e in note.entries if e.row or erased.isdisjoint(e.origins)]
        sharing = self._sharing(connection, notes)
        if self._vanished is None and any(not note.stored for note in notes):
            self._vanished = self._root.vanished(connection, self._project)
        names = {*self._deleted, *(self._vanished or ()), *(d for s in sharing.values() for d in s)}
        names -= {"", *self._adopted, *self._root.present}
        others = self._load(connection, names if any(n.unmatched for n in notes) else ())
        gone = {name for name in others if name.startswith(_UNNAMED) or self._root.is_gone(name)}
        self._follow_moves(notes, sharing, others, gone)
        for note in notes:
            self._match_exactly(note.unmatched, note.stored)
            self._match_words(note.unmatched, note.stored)
        self._drop_copies(connection, notes, sharing, gone)

        # What one file lost and another gained has moved between them.
        loose = [row for note in notes if note.is_complete for row in note.stored]
        loose += [row for name in sorted(filter(self._root.is_near, gone)) for row in others[name]]
        self._match_exactly([each for note in notes for each in note.unmatched], loose)
        unmatched = (each for note in notes for each in note.unmatched)
        self._match_words([each for each in unmatched if len(each.text) >= MIN_MOVED_LENGTH], loose)

        for note in notes:
            if not self._is_claimed:
                self._drop_shared(note, sharing, gone)
            if note.is_complete:
                removed = self.removed(note.stored)
                for row, entry in pair_up(removed, note.unmatched):
                    entry.predecessor = row
                    self._taken.add(row.key)
            earlier = {row.origin: row for row in note.retired}
            for entry in (each for each in note.entries if not each.row):
                entry.former = next((earlier[o] for o in entry.origins if o in earlier), None)

    def removed(self, rows: Iterable[AnyRow]) -> list[AnyRow]:
        """Those of the thoughts that are live, and that no item has been matched with."""
        return [row for row in rows if row.key not in self._taken and is_live(row)]

    def left_behind(self, connection: Connection, documents: Iterable[str]) -> list[list[AnyRow]]:
        """For each document that no note has taken over, its thoughts that have not moved."""
        rows = self._load(connection, {*documents} - self._adopted)
        return [left for name in sorted(rows) if (left := self.removed(rows[name]))]

    def _load_own(self, connection: Connection, notes: Sequence[Note]) -> None:
        names = {note: {note.document, by_path(note.path)} for note in notes}
        wanted = {name for each in names.values() for name in each}
        rows = self._load(connection, [*wanted, *map(former, wanted)])
        for note, own in names.items():
            note.stored = [row for name in sorted(own) for row in rows.get(name, ())]
            for row in (row for name in sorted(own) for row in rows.get(former(name), ())):
                # A pinned thought stays live when its item is removed.
                (note.stored if is_live(row) else note.retired).append(row)

    def _load(self, connection: Connection, documents: Collection[str]) -> dict[str, list[AnyRow]]:
        query = select(thoughts).order_by(thoughts.c.key)
        found = defaultdict(list)
        for some in chunks(sorted(documents)):
            conditions = [among(thoughts.c.document, values=some)]
            if threads := [n.removeprefix(_UNNAMED) for n in some if n.startswith(_UNNAMED)]:
                imported = thoughts.c.document.is_(None) & thoughts.c.origin.is_not(None)
                conditions.append(imported & among(thoughts.c.thread, values=threads))
            for condition in conditions:
                # A condition on the project would lead SQLite to the wrong index.
                for row in connection.execute(query.where(condition)):
                    if row.project == self._project:
                        found[_document_of(row)].append(row)
        return dict(found)

    def _sharing(
        self, connection: Connection, notes: Sequence[Note]
    ) -> dict[Note, dict[str, set[Entry]]]:
        """For each note, the other documents that have some of its unmatched entries."""
        origins = [origin for note in notes for each in note.unmatched for origin in each.origins]
        query = select(*thoughts.c["origin", "document", "thread", "project"])
        holders = defaultdict(set)
        for some in chunks(sorted({*origins})):
            same = among(thoughts.c.origin, values=some), ~is_former(thoughts.c.document)
            for row in connection.execute(query.where(*same)):
                if row.project == self._project:
                    holders[row.origin].add(_document_of(row))
        found: dict[Note, dict[str, set[Entry]]] = {note: {} for note in notes}
        for note in notes:
            for entry in note.unmatched:
                for name in (name for origin in entry.origins for name in holders.get(origin, ())):
                    found[note].setdefault(name, set()).add(entry)
        return found

    def _follow_moves(
        self,
        notes: Sequence[Note],
        sharing: dict[Note, dict[str, set[Entry]]],
        others: dict[str, list[AnyRow]],
        gone: Collection[str],
    ) -> None:
        """Add to each note the thoughts that are stored under an earlier name of its file."""
        holders = defaultdict(set)
        for name in gone:
            for row in others[name]:
                holders[words_of(row.origin)].add(name)
        candidates = []
        for index, note in enumerate(notes):
            words = {each for entry in note.unmatched for each in entry.words}
            overlap = Counter(name for each in words for name in holders.get(each, ()))
            overlap |= {name: len(each) for name, each in sharing[note].items() if name in others}
            for name, count in overlap.items():
                rows = others[name]
                is_namesake = PurePath(name.partition(":")[2]).name == note.path.name
                is_similar = 2 * count >= sum(map(is_live, rows)) and (
                    is_namesake or (2 * count >= len(note.entries) and self._root.is_near(name))
                )
                is_same = self._root.canonical(name) == note.document
                if is_same or (is_similar and (name in gone or self._is_twin(note, name, rows))):
                    exact = len(sharing[note].get(name, ()))
                    candidates.append((is_same, count, exact, is_namesake, -index, name))
        for is_same, *_, negated, name in sorted(candidates, reverse=True):
            note = notes[-negated]
            if name not in self._adopted and (is_same or note.moved_from is None):
                self._adopted.add(name)
                note.stored += others[name]
                note.moved_from = note.moved_from if is_same else name

    def _is_twin(self, note: Note, document: str, rows: Sequence[AnyRow]) -> bool:
        """True if the document is this note in a copy of the folder that is not registered."""
        if self._is_claimed is None or self._is_claimed(document) or self._root.contains(document):
            return False
        return bool(rows[-1].thread == note.name)

    def _match_exactly(self, entries: Sequence[Entry], rows: Sequence[AnyRow]) -> None:
        self._match_by(entries, lambda entry: entry.origins, rows, lambda row: row.origin)
        # The user may have made the same edit to the thought and to the file.
        left = [entry for entry in entries if not entry.row]
        live = self.removed(rows) if left else []
        self._match_by(left, lambda entry: [entry.content], live, lambda row: row.content)

    def _match_words(self, entries: Sequence[Entry], rows: Sequence[AnyRow]) -> None:
        self._match_by(entries, lambda entry: entry.words, rows, lambda row: words_of(row.origin))

    def _match_by(
        self,
        entries: Sequence[Entry],
        keys_of: Callable[[Entry], list[str]],
        rows: Sequence[AnyRow],
        key_of: Callable[[AnyRow], str],
    ) -> None:
        free = defaultdict(list)
        for row in reversed(rows if entries else ()):
            if row.key not in self._taken:
                free[key_of(row)].append(row)
        for entry in entries:
            if same := next(filter(None, map(free.get, keys_of(entry))), None):
                entry.row = row = same.pop()
                self._taken.add(row.key)

    def _drop_copies(
        self,
        connection: Connection,
        notes: Sequence[Note],
        sharing: dict[Note, dict[str, set[Entry]]],
        gone: Collection[str],
    ) -> None:
        """Empty each new note that has exactly the items of another file."""
        read = {note.document for note in notes}
        for note in sorted(notes, key=lambda note: not note.stored):
            signature = hash(tuple(entry.origins[0] for entry in note.entries))
            if note.entries and not note.stored:
                holders = [
                    name
                    for name, shared in sharing[note].items()
                    if len(shared) == len(note.entries)
                    and not (name in gone or name in read or name in self._adopted)
                    and (not self._is_claimed or self._root.contains(name))
                ]
                sizes = map(len, self._load(connection, holders).values())
                if signature in self._signatures or len(note.entries) in sizes:
                    note.is_copy, note.entries = True, []
            self._signatures.add(signature)

    def _drop_shared(
        self, note: Note, sharing: dict[Note, dict[str, set[Entry]]], gone: Collection[str]
    ) -> None:
        """Drop the entries that a file outside this import has, except those of procedures."""
        shared = {
            entry
            for name, entries in sharing[note].items()
            if not (name in self._adopted or name in self._root.present)
            and not (name.startswith(FILE) and (name in gone or self._root.contains(name)))
            for entry in entries
        }
        note.entries = [e for e in note.entries if e.row or e.is_in_procedure or e not in shared]


def is_live(row: AnyRow) -> bool:
    return not (row.superseded_by or any(View(row.project).retired(row).values()))


def _document_of(row: AnyRow) -> str:
    return str(row.document or (_UNNAMED + row.thread if row.thread else ""))
