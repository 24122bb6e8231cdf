"""Recognises decision records among notes, and gives a note's items its date and status.

A file is one record, or has several under headings of their own. The status and the date are read
from the front matter, from the text above the first section, and from sections such as "Status".
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import msgspec

from thoughtline.errors import InvalidInput
from thoughtline.store.decision_records import KEY, RecordInfo, record_number
from thoughtline.text.times import DAY, now, to_datetime
from thoughtline.transfer.formats.note_dates import DATE as DATE_TEXT
from thoughtline.transfer.formats.note_dates import date_in
from thoughtline.transfer.formats.record_fields import DATE, STATUS, UPDATED, field_name, fields_in
from thoughtline.transfer.formats.record_sections import (
    CONTEXT,
    LINKS,
    MAX_READ,
    Section,
    decision_items,
    summary_items,
    title_of,
)
from thoughtline.transfer.formats.record_status import (
    MAX_REFERENCES,
    Standing,
    is_bare_status,
    references,
)
from thoughtline.transfer.reader import Item, Report

MAX_HEADER_ITEMS = 20

_HEADER = re.compile(
    r"meta(?:data)?|header|document (?:control|info\w*)|status and \w+|status date"
)
_ABOUT_ITSELF = re.compile(r"\bthis (?:\w+ )?(?:super[sc]edes|amends)\b.*", re.I | re.DOTALL)
_OF_A_RECORD = re.compile(r"accepted|rejected|super[sc]e|deprecated|obsolete|proposed|withdr", re.I)
_FOLDER = re.compile(
    r"(?:^|[/_ -])(?:adrs?|decisions?|rfcs?)(?:[_ -](?:records?|log))?/[^/]*$", re.I
)
_NAMED = re.compile(r"\W*(?:[a-z]{0,2}dr|rfc|decision)[ _#-]*\d", re.I)
_SERIAL = re.compile(r"0\d{3}(?!\d)")
_TEMPLATE = re.compile(r"(?:[\W\d_]|x{3,}|n{3,}|m?adr|rfc|decision|record)*template\W*", re.I)
_PLACEHOLDER = re.compile(r"\W*+(?:tb[cd]|todo|n/?a)?\W*+", re.I)
_MAY_STATE_STATUS = re.compile(r"(?:^|[*|] ?)status[*_ ]*(?:[:|]|$)", re.I | re.MULTILINE)
_REMARK = re.compile(r"[\[(]([^\[\]()]+)[\])]")
_CHANGES = re.compile(r"change ?log|(?:revision |status )?history|revisions")
_ENDED_FOLDER = re.compile(r"/(super[sc]eded|deprecated|obsolete|rejected)/[^/]*$", re.IGNORECASE)
_OTHER_KINDS = "rule", "preference", "lesson", "task"


def read_records(
    sections: Sequence[Section], front_matter: Mapping[str, Any], path: str, report: Report
) -> list[Item]:
    """Date and mark a note's items, and return those worth keeping.

    Args:
        sections: The note's sections, in order.
        front_matter: The fields of its front matter that became metadata.
        path: Its path, with at least the folder that it is in.
        report: Takes warnings, and counts of what is left out.
    """
    name = path.rpartition("/")[2].rpartition(".")[0]
    whole = _Record(sections, front_matter, name, is_filed=bool(_FOLDER.search(path)))
    if whole.is_template:
        report.leave_out("templates of decision records")
        return []
    if (folder := _ENDED_FOLDER.search(path)) and whole.is_record:
        whole.standing.read_status(folder[1])
    parts = [] if whole.standing.status else _parts(sections)
    dropped: set[int] = set()
    for number, record in enumerate(parts or [whole], bool(parts)):
        dropped |= record.apply(number, report)
    items = [item for section in sections for item in section.items]
    for _ in dropped:
        report.leave_out("bare status and date lines")
    return [item for item in items if id(item) not in dropped]


def _parts(sections: Sequence[Section]) -> list["_Record"]:
    """The records of a log that has several, each under its own heading."""
    starts = (text[:300] for s in sections for text in (s.title, *(i.text for i in s.items[:5])))
    if sum(bool(_MAY_STATE_STATUS.search(text)) for text in starts) < 2:  # Spares most notes.
        return []
    for level in (1, 2, 3):
        groups: list[list[Section]] = []
        for section in sections:
            if section.level <= level:
                groups.append([])
            groups[-1].append(section)
        found = (_Record(each, {}, "") for each in groups if each[0].level == level)
        records = [each for each in found if each.states_status and each.is_record]
        if len(records) > 1:
            return records
    return []


class _Record:
    """A note, or a part of one, that may be a decision record."""

    def __init__(
        self,
        sections: Sequence[Section],
        front_matter: Mapping[str, Any],
        name: str,
        is_filed: bool = False,
    ) -> None:
        self._sections, self._name, self._is_filed = sections, name, is_filed
        self._items = [item for section in sections for item in section.items]
        self._title, self._has_decision = title_of(sections), bool(decision_items(sections))
        self.standing = Standing()
        self._status_text = ""
        self._dates: list[tuple[str, Item | None, str]] = []
        self._header: set[int] = set()
        self._bare: set[int] = set()
        for key, value in sorted(front_matter.items(), key=lambda pair: pair[0] != STATUS):
            if key != DATE and (usual := field_name(key)) and isinstance(value, str | list):
                text = value if isinstance(value, str) else ", ".join(map(_listed, value))
                self._take(usual, text, None)
        self._read_header()
        # As in "Use cron [deprecated]". The front matter's title is only in the heading path.
        path = self._items[0].frame.partition("\n")[0] if self._items else ""
        for remark in _REMARK.finditer((self._title.title or path.partition(" > ")[0])[:MAX_READ]):
            if (text := remark[1]).isupper() or self._has_decision or _NAMED.match(name):
                self.standing.read_notice(text)

    @property
    def states_status(self) -> bool:
        """True if a field or a section gives its status, and not only a notice."""
        return bool(self._status_text and self.standing.status)

    @property
    def is_record(self) -> bool:
        standing, names = self.standing, [section.name for section in self._sections]
        if all(item.fields.get("kind") in _OTHER_KINDS for item in self._items):
            return standing.has_ended or standing.status == "proposed"
        is_named = any(_NAMED.match(each) for each in (self._name, self._title.title))
        is_named = is_named or (self._is_filed and self._name[:1].isdigit())
        is_dated = bool(self._dates) or any(item.fields.get("at") for item in self._items[:1])
        is_named = is_named or (is_dated and bool(_SERIAL.match(self._name)))
        has_context = any(map(CONTEXT.fullmatch, names))
        return bool(
            is_named
            or any(standing.relations.values())
            or (standing.status and (standing.has_ended or _OF_A_RECORD.search(self._status_text)))
            or ((standing.status or has_context or self._is_filed) and self._has_decision)
        )

    @property
    def is_template(self) -> bool:
        has_form = self._status_text or self._is_filed or self._has_decision
        if _TEMPLATE.fullmatch(self._name):
            return bool(has_form)
        if "template" in self._name.lower() and not record_number(self._name):
            return self.standing.is_unfilled or (self._has_decision and not self.standing.status)
        is_blank = re.search(r"(?i)template|\btitle\b", f"{self._name} {self._title.title}")
        return self.standing.is_unfilled and bool(is_blank)

    def apply(self, part: int, report: Report) -> set[int]:
        """Put the date and the status on the items. Returns the ids of those to leave out."""
        if at := self._date(report):
            for item in self._items:
                item.fields["at"] = at if part else item.fields.get("at") or at
        bare = self._bare
        if not at:  # A date that is not used stays as text.
            bare -= {
                id(item)
                for name, item, text in self._dates
                if DATE_TEXT.search(text) and name != STATUS
            }
        if not self.is_record:
            # Elsewhere, a line such as "Status: done" may be all that there is to know.
            bare = bare & {id(item) for _, item, text in self._dates if at and _is_day(text, at)}
            bare -= {id(item) for name, item, _ in self._dates if name == STATUS}
            return bare if len(bare) < len(self._items) else set()
        bare |= {id(i) for s in self._sections for i in s.items if self._is_blank(i, s)}
        bare = bare if len(bare) < len(self._items) else set()
        self._read_body()
        info = self._info(part)
        kept = [item for item in self._items if id(item) not in bare]
        sections = [
            replace(each, items=[item for item in each.items if id(item) not in bare])
            for each in self._sections
        ]
        body = [item for item in kept if id(item) not in self._header]
        summary = {*map(id, summary_items(sections, body) or kept[:1])}
        for item in self._items:
            own = msgspec.structs.replace(info, is_summary=id(item) in summary)
            marks = {KEY: msgspec.json.decode(msgspec.json.encode(own))}
            item.fields["metadata"] = item.fields.get("metadata", {}) | marks
        return bare

    def _info(self, part: int) -> RecordInfo:
        numbers = (record_number(each) for each in (self._name, self._title.title))
        named: dict[str, Any] = {
            name: tuple(dict.fromkeys(found))[:MAX_REFERENCES]
            for name, found in self.standing.relations.items()
        }
        number = next((each for each in numbers if each is not None), None)
        depth = self._title.depth if part else 0
        return RecordInfo(self.standing.status, number, part=part, depth=depth, **named)

    def _read_header(self) -> None:
        """Read the text above the first section, and the sections that stand for a field."""
        is_top = True
        own_level = min((s.level for s in self._sections if s.level > self._title.level), default=0)
        for place, section in enumerate(self._sections):
            name, _, value = section.title.partition(":")
            usual = field_name(name)
            is_title = section is self._title or not section.level
            if (usual or _HEADER.fullmatch(section.name)) and section.level <= max(own_level, 1):
                # Elsewhere, a section "Status" may list the states of what the note describes.
                if self._has_decision or ((is_top or place < 4) and len(section.bullets) < 3):
                    self._read_section(section, usual, value)
            elif is_title or (is_top and usual):
                self._read_section(section, None if is_title else usual, value)
            elif _CHANGES.fullmatch(section.name):
                self._header.update(map(id, section.items))
            else:
                is_top = False

    def _read_section(self, section: Section, heading: str | None, value: str) -> None:
        """`heading` names the field that the section stands for, and `value` follows its colon."""
        if heading and value.strip():
            self._take(heading, value, None)
        leads = {"": True}
        for item in section.items[:MAX_HEADER_ITEMS]:
            fields = fields_in(item.text)
            if heading or all(name != "" for name, _ in fields):
                self._header.add(id(item))
            # The paragraph before a list is no item, and is only repeated with each bullet.
            if (lead := item.frame.partition("\n")[2]) not in leads:
                leads[lead] = self._read_fields(fields_in(lead), heading, None)
            # A bullet such as "Retired" is no notice, and nor is a paragraph far from the top.
            is_first = item.place not in section.bullets and item in section.items[:3]
            if not (heading or is_first or references(item.text[:MAX_READ], numbers=False)):
                fields = [(name or None, value * bool(name)) for name, value in fields]
            if self._read_fields(fields, heading, item) and leads[lead]:
                self._bare.add(id(item))

    def _read_fields(
        self, fields: Sequence[tuple[str | None, str]], heading: str | None, item: Item | None
    ) -> bool:
        """Take in an item's fields. Returns whether it says nothing besides them."""
        is_bare = bool(fields)
        for name, value in fields:
            if name == "" and not heading:
                self.standing.read_notice(value)
                is_bare &= self.standing.has_ended and is_bare_status(value)
            elif usual := name or (heading if name == "" else None):
                self._take(usual, value, item)
                is_bare &= is_bare_status(DATE_TEXT.sub("", value))
            else:
                self.standing.read_notice(value)
                is_bare = False
        if heading == STATUS and item and fields and fields[0][0] != "":
            self.standing.read_status(item.text)  # As in "Accepted: 2024-03-01".
        return is_bare

    def _take(self, name: str, value: str, item: Item | None) -> None:
        if name in (STATUS, DATE, UPDATED):
            self._dates.append((name, item, value))
        if name == STATUS:
            # Only a status section's first paragraph may open with any words after the status.
            self.standing.read_status(f".\n{value}" if self.standing.status else value)
            self._status_text += f"{value}\n"
        elif name not in (DATE, UPDATED):
            self.standing.read_relations(f"{name} {value}")

    def _read_body(self) -> None:
        """Find relations that are stated below the header."""
        standing = self.standing
        wanted = {"superseded": "superseded_by", "partly superseded": "amended_by"}
        missing = (name := wanted.get(str(standing.status))) and not standing.relations[name]
        for section in self._sections:
            for item in (each for each in section.items if id(each) not in self._header):
                text = item.text[:MAX_READ]
                if (
                    LINKS.fullmatch(section.name) and re.match(r"(?i)\W*(?:super|amend)", text)
                ) or (missing and re.search(r"(?i)super[sc]eded\s+by", text)):
                    standing.read_relations(text)
                elif found := _ABOUT_ITSELF.search(text):
                    standing.read_relations(found[0])

    def _date(self, report: Report) -> datetime | None:
        """The first date in a field, or else the earliest in a record's log of changes.

        The day on which a record ended is not its date.
        """
        for wanted in (DATE, STATUS, UPDATED):
            for name, item, value in self._dates:
                if name != wanted or (name == STATUS and self.standing.has_ended):
                    continue
                try:
                    if at := _past(
                        date_in(value.partition("\n")[0][:60] if name == STATUS else value)
                    ):
                        return at
                except InvalidInput as error:
                    self._bare.discard(id(item))
                    report.warn(item.place if item else ":1", f"{error} It is not used.")
        logs = (each for each in self._sections if _CHANGES.fullmatch(each.name))
        dates: list[datetime] = []
        for item in (item for log in logs for item in log.items) if self.is_record else ():
            with suppress(InvalidInput):
                dates += filter(None, [_past(date_in(item.text[:MAX_READ]))])
        return min(dates, default=None)

    def _is_blank(self, item: Item, section: Section) -> bool:
        """True for a placeholder such as "TBD", or a usual heading with nothing under it."""
        if item.text == " ".join(section.title.split()) and section is not self._title:
            name, _, value = section.title.partition(":")
            return section.is_usual or bool(field_name(name) and is_bare_status(value))
        return "\n" not in item.frame and bool(_PLACEHOLDER.fullmatch(item.text))


def _past(at: datetime | None) -> datetime | None:
    """A date still to come is that of an event or a deadline, and not of the note."""
    return at if at and at <= to_datetime(now() + DAY) else None


def _is_day(text: str, at: datetime) -> bool:
    with suppress(InvalidInput):
        return date_in(text) == at
    return False


def _listed(value: object) -> str:
    """An entry of a YAML list as text. An unquoted wiki link arrives as a list within a list."""
    while isinstance(value, list) and value:
        value = f"[[{value[0]}]]" if isinstance(value[0], str) else value[0]
    return str(value)
