"""Works out which columns of a note's thoughts follow the file, and which stay the user's."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, func, select

from thoughtline.errors import InvalidInput
from thoughtline.store.decision_records import record_info
from thoughtline.store.origins import frame_of
from thoughtline.store.prepared import among
from thoughtline.store.review_edits import IS_UNSETTLED
from thoughtline.store.rows import AnyRow, chunks
from thoughtline.store.tables import changes, edits, thoughts
from thoughtline.text.times import NEVER, now, parse_time, to_datetime
from thoughtline.thoughts.fields import derived
from thoughtline.transfer.editions import is_live
from thoughtline.transfer.intake import origin_of
from thoughtline.transfer.notes import STEP_NUMBER, Entry, Note

NOTE_DATE = "note_date"
"""The key in `metadata` for the date that a note states, where the thought's `at` differs."""
MAX_FRAME_LINES = 12

_FROM_FILES = "import", "sync"


def user_edits(connection: Connection, keys: Sequence[int]) -> defaultdict[int, set[str]]:
    """For each thought, what changes other than imports have set, unless they were undone.

    That is the names of columns, `metadata.KEY`, and the names of tables, such as `links`.
    """
    undo = changes.alias()
    undos = select(func.count()).where(undo.c.root_key == changes.c.key).scalar_subquery()
    query = (
        select(*edits.c["thought_key", "table_name", "before", "after"])
        .join_from(edits, changes)
        .where(changes.c.action.not_in(_FROM_FILES), changes.c.root_key.is_(None), undos % 2 == 0)
        .where(~IS_UNSETTLED)
    )
    found = defaultdict(set)
    for some in chunks(keys):
        for key, table, before, after in connection.execute(
            query.where(among(edits.c.thought_key, values=some))
        ):
            found[key].add(table)
            if table == thoughts.name and before and after:
                old, new = before.get("metadata") or {}, after.get("metadata") or {}
                differing = (name for name in old | new if old.get(name) != new.get(name))
                found[key].update(after, (f"metadata.{name}" for name in differing))
    return found


def is_touched(entry: Entry, row: AnyRow, edited: Collection[str]) -> bool:
    """True if the thought has more to it than its import gave it."""
    # The columns count too, because a store that was restored from an export has no journal.
    marks = row.outcome, row.pinned, row.confidence is not None, row.valid_until != NEVER
    return bool(edited) or any(marks) or not is_live(row) or _is_reworded(entry, row)


class NoteFields:
    """The columns for the thoughts of one note, after its entries have been matched.

    Args:
        note: The note.
        names: The project's present and former names.
        first_key: The key of the first thought of this import, if it resumes a killed one.
    """

    def __init__(self, note: Note, names: Sequence[str], first_key: int | None) -> None:
        self._note, self._names = note, names
        earlier = [r for r in note.stored + note.retired if not first_key or r.key < first_key]
        self._dates = {*map(_note_date, earlier)}
        self._has_new_text = any(not entry.row for entry in note.entries)

    def updates(self, entry: Entry, row: AnyRow, edited: Collection[str] = ()) -> dict[str, Any]:
        """The columns in which a known thought differs from its item, except those `edited`."""
        new = entry.draft.row
        values = {name: new[name] for name in ("thread", "source", "kind") if name not in edited}
        values["document"] = new["document"]
        if row.origin not in entry.origins:
            values["origin"] = new["origin"]
        values["content"] = self._content(entry, row, "content" in edited)
        metadata = dict(new["metadata"])
        if (date := entry.date) is not None and "at" not in edited:
            if self._follows_date(entry, row, date):
                values["at"] = date
            elif date != row.at:
                metadata[NOTE_DATE] = to_datetime(date).isoformat()
        kept = {name for name in metadata | row.metadata if f"metadata.{name}" in edited}
        metadata = {name: value for name, value in metadata.items() if name not in kept}
        values["metadata"] = metadata | {n: v for n, v in row.metadata.items() if n in kept}
        values["masked"] = sorted({*row.masked, *new["masked"]})
        return {name: value for name, value in values.items() if value != getattr(row, name)}

    def prepare_new(self, entry: Entry) -> None:
        """Date a new thought. One that returns to its note gets its wording and outcome back."""
        new = entry.draft.row
        # Words that were only given another heading are as old as before.
        if row := entry.row:
            updates = self.updates(entry, row)
            new |= {name: updates.get(name, getattr(row, name)) for name in ("at", "metadata")}
        elif (at := self._time_of(entry)) != new["at"]:
            new["at"] = at
            if entry.date is not None:
                new["metadata"] = new["metadata"] | {NOTE_DATE: to_datetime(entry.date).isoformat()}
        if old := entry.former:
            new |= {"content": self._content(entry, old, False), "outcome": old.outcome}
            new |= derived(new)
        new["seen_at"] = new["at"]

    def _time_of(self, entry: Entry) -> int:
        """When new words began to hold. A date that the note had before does not date an edit."""
        at, after = int(entry.draft.row["at"]), []
        if (entry.date is not None or entry.item.committed) and at in self._dates:
            after.append(at)
        if entry.predecessor:
            after.append(entry.predecessor.at)
        if old := entry.former:
            after.append(min(old.valid_until, old.superseded_at, now()))
        if not after or at > max(after):
            return at
        return max(at, edit_time(self._note, max(after)))

    def _follows_date(self, entry: Entry, row: AnyRow, date: int) -> bool:
        """True if the note's date has changed, and unchanged words should be dated anew.

        A later date that comes with edits, and no new status, is only the date of those edits.
        """
        if date == _note_date(row) or NOTE_DATE in row.metadata:
            return False
        has_new_status = _status(entry.draft.row["metadata"]) != _status(row.metadata)
        return date < row.at or has_new_status or not self._has_new_text

    def _content(self, entry: Entry, row: AnyRow, is_edited: bool) -> str:
        """The item's content. A user's own wording stays, under the current headings and number."""
        if row.content == entry.content or not (is_edited or _is_reworded(entry, row)):
            return entry.content
        lines = row.content.split("\n", MAX_FRAME_LINES)
        for count in range(1, len(lines)):
            frame = "\n".join(lines[:count])
            if any(frame_of(origin_of(n, "", frame)) == frame_of(row.origin) for n in self._names):
                body = "\n".join(lines[count:])
                if number := STEP_NUMBER.match(body):
                    body = entry.step + body[number.end() :]
                return f"{entry.frame}\n{body}".lstrip("\n")
        # The user has reworded the lead-in too. A first line that others have is a heading path.
        siblings = (each.content for each in self._note.stored if each.key != row.key)
        is_reframed = len(lines) > 1 and entry.item.is_headed and row.origin not in entry.origins
        if is_reframed and any(each.startswith(lines[0] + "\n") for each in siblings):
            return "\n".join([entry.content.partition("\n")[0], *lines[1:]])
        return str(row.content)


def edit_time(note: Note | None, after: int) -> int:
    """When a note was edited: its file's time, if that is plausible, and otherwise now."""
    return note.written if note and after < note.written < now() else now()


def _is_reworded(entry: Entry, row: AnyRow) -> bool:
    return not " ".join(row.content.split()).endswith(" ".join(entry.text.split()))


def _status(metadata: Mapping[str, Any]) -> object:
    record = record_info(metadata)
    return record.status if record else metadata.get("status")


def _note_date(row: AnyRow) -> int:
    """The date that the note stated when this thought was last imported."""
    if NOTE_DATE in row.metadata:
        with suppress(InvalidInput):
            return parse_time(row.metadata[NOTE_DATE], NOTE_DATE)
    return int(row.at)
