"""Lists a project's decision records, and works out which of them hold.

A record's status can be stated by another: one that "supersedes ADR-3" ends record 3, whatever
that says of itself. The two may be imported in any order, so they are matched when they are read.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection, select

from thoughtline.session import Session
from thoughtline.store import feed
from thoughtline.store.decision_records import HOLDING, KEY, RecordInfo, record_info, record_number
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import thoughts
from thoughtline.store.visibility import View

COLUMNS = thoughts.c["key", "id", "document", "source", "at", "metadata", "pinned"]
"""What a row needs for `Catalog.record_of`."""
IS_OF_A_RECORD = thoughts.c.metadata[KEY].as_string().is_not(None)
IS_SUMMARY = thoughts.c.metadata[KEY, "is_summary"].as_string().is_not(None)
BYTES_PER_RECORD = 1500
MAX_NAMED = 2
"""The most successors or amendments that a label names."""
MAX_NAME = 80

_SUFFIX = re.compile(r"\.(?:md|mdx|markdown)$")


@dataclass(eq=False, slots=True)
class Record:
    document: str
    file: str
    """Its path as it was imported, with the line if the file has several records."""
    at: int
    info: RecordInfo
    key: int
    id: str
    """The key and the ID of the thought that states its decision."""
    successors: list["Record"] = field(default_factory=list)
    amendments: list["Record"] = field(default_factory=list)


class Standing(NamedTuple):
    """Whether a record holds at some time, and what to say beside its thoughts."""

    holds: bool
    label: str | None
    current: list[Record]
    """The records that hold in its place."""


class Catalog:
    def __init__(self, rows: Iterable[AnyRow]) -> None:
        self._records: dict[tuple[str, int], Record] = {}
        self._by_name: dict[str | int, list[Record]] = defaultdict(list)
        for row in sorted(rows, key=line_of):
            if (record := _record_of(row)) and (
                row.document,
                record.info.part,
            ) not in self._records:
                self._records[row.document, record.info.part] = record
                if not record.info.part:
                    self._by_name[_stem(row.document)].append(record)
                if record.info.number is not None:
                    self._by_name[record.info.number].append(record)
        for record in self._records.values():
            info = record.info
            record.successors += self._named(record, info.superseded_by)
            record.amendments += self._named(record, info.amended_by)
            # A proposal to replace a record has not replaced it.
            if info.status not in ("proposed", "rejected"):
                for other in self._named(record, info.supersedes):
                    other.successors.append(record)
                for other in self._named(record, info.amends):
                    other.amendments.append(record)

    def __len__(self) -> int:
        return len(self._records)

    @property
    def nbytes(self) -> int:
        return BYTES_PER_RECORD * len(self._records)

    def record_of(self, row: AnyRow) -> Record | None:
        """The record that a thought is from. None for a thought of any other origin."""
        own = _record_of(row)
        return own and self._records.get((row.document, own.info.part), own)

    def standing(self, record: Record, view: View) -> Standing:
        """As of a time before its successor was written, a superseded record still holds."""
        info = record.info
        successors = _written(record.successors, view)
        if info.status == "partly superseded" or not record.successors:
            amendments = _written([*record.amendments, *record.successors], view)
            files = [each.file for each in amendments]
            is_known = record.amendments or record.successors
            label = own_label(info, files if is_known and info.status in HOLDING else None)
            return Standing(info.status in HOLDING, label, [])
        if not successors and info.status in (*HOLDING, "superseded"):
            return Standing(True, "held then, superseded since", [])
        current = [*self._current(record, view)]
        status = "superseded" if info.status in (*HOLDING, "proposed") else str(info.status)
        files = [each.file for each in current or successors]
        return Standing(False, _label(status, files), current)

    def _current(self, record: Record, view: View) -> Iterator[Record]:
        """Follow the successors to those that hold."""
        seen, waiting = {record}, [record]
        while waiting:
            for each in _written(waiting.pop(0).successors, view):
                if each in seen:
                    continue
                seen.add(each)
                is_replaced = each.info.status != "partly superseded" and _written(
                    each.successors, view
                )
                if is_replaced:
                    waiting.append(each)
                elif each.info.status in HOLDING:
                    yield each

    def _named(self, record: Record, references: Iterable[str]) -> list[Record]:
        found = (self._find(record, each) for each in references)
        return [each for each in found if each and each is not record]

    def _find(self, record: Record, reference: str) -> Record | None:
        """Prefer the same file, then the folder that the reference points to, then one beside it.

        A file that was renamed is still found by its number. A number alone never reaches a
        sibling folder, which may have a series of its own. An ambiguous reference finds nothing.
        """
        own = _folder(record.document)
        target = posixpath.normpath(posixpath.join(own, posixpath.dirname(reference)))
        name = _stem(reference)
        named = [] if reference.isdigit() else self._by_name.get(name, [])
        number = record_number(name)
        numbered = [] if number is None else self._by_name.get(number, [])
        for found in (
            [each for each in numbered if each.document == record.document and each is not record],
            [each for each in named if _folder(each.document) == target],
            named,
            [each for each in numbered if _folder(each.document) == target],
            [each for each in numbered if _is_nested(_folder(each.document), own)],
        ):
            if len(found) == 1:
                return found[0]
        return None


def catalog_of(session: Session, connection: Connection, view: View) -> Catalog:
    """The live records of the view's scopes, whatever its time and filters."""

    def load() -> Catalog:
        query = select(*COLUMNS).where(view.in_scope(), View(view.project).live())
        return Catalog(
            connection.execute(query.where(thoughts.c.document.is_not(None), IS_SUMMARY))
        )

    version = [feed.head(connection, scope) for scope in view.scopes]
    return session.cache.get(("decision records", view.project), version, load)


def own_label(info: RecordInfo, amendments: list[str] | None = None) -> str | None:
    """What a record says of itself. `amendments` replace the ones that it names."""
    if info.status not in HOLDING:
        return _label(str(info.status), [*map(posixpath.basename, info.superseded_by)])
    if amendments is None:
        amendments = [*map(posixpath.basename, info.amended_by)]
    if info.status == "partly superseded":
        return _label(info.status, amendments)
    return _label("amended", amendments) if amendments else None


def line_of(row: AnyRow) -> int:
    line = (row.source or "").rpartition(":")[2]
    return int(line) if line.isdecimal() and len(line) < 10 else 0


def _label(status: str, files: list[str]) -> str:
    """A file's name cannot end the label's brackets or its line."""
    names = [" ".join(re.sub(r"[\[\]]", " ", each[-MAX_NAME:]).split()) for each in files]
    names = [f"record {each}" if each.isdigit() else each for each in dict.fromkeys(names)]
    if not names:
        return status
    by = "by" if status in ("amended", "superseded", "partly superseded") else "in favour of"
    return f"{status} {by} {' and '.join(names[-MAX_NAMED:])}"


def _record_of(row: AnyRow) -> Record | None:
    if not row.document or not (info := record_info(row.metadata)):
        return None
    source = row.source or ""
    file = source if info.part or not line_of(row) else source.rpartition(":")[0]
    return Record(row.document, file, row.at, info, row.key, row.id)


def _written(records: Iterable[Record], view: View) -> list[Record]:
    """Those that existed at the view's time, each once, oldest first."""
    return sorted(
        {each for each in records if each.at <= view.horizon}, key=lambda r: (r.at, r.key)
    )


def _stem(path: str) -> str:
    return _SUFFIX.sub("", path.replace("\\", "/").rpartition("/")[2].lower())


def _folder(document: str) -> str:
    return posixpath.normpath(posixpath.dirname(document.replace("\\", "/")))


def _is_nested(one: str, other: str) -> bool:
    """True if either folder lies directly in the other, as an archive of old records does."""
    return posixpath.dirname(one) == other or posixpath.dirname(other) == one
