"""Puts the thoughts of an imported note back in their order and under their headings."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from sqlalchemy import Connection, select

from thoughtline.store.origins import FILE, FORMER, former, frame_of
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import thoughts
from thoughtline.store.visibility import View
from thoughtline.text.english import is_an_instruction
from thoughtline.text.tokens import count_tokens

SEPARATOR = " > "

_PLACE = re.compile(r"(?P<path>.+):(?P<line>\d{1,9})")
_STEP = re.compile(r"^(\d{1,3})\. ", re.MULTILINE)
_STEP_HEADING = re.compile(r"\W*step (?:\d{1,2}|one|two|three|four|five|six)\b", re.IGNORECASE)
_BLOCK_START = ("```", "~~~", "|")
_PARAGRAPHS = Prepared(
    select(
        *thoughts.c["key", "project", "document", "source", "origin", "content"],
        *thoughts.c["at", "archived", "superseded_at", "valid_until"],
    ).where(among(thoughts.c.document, "documents"))
)


@dataclass(frozen=True, slots=True)
class Paragraph:
    """One thought of a note: a paragraph, a bullet, a step, a table or a block of code."""

    key: int
    line: int
    headings: tuple[str, ...]
    text: str
    """The content without its headings. A bullet still starts with its list's lead-in."""

    @property
    def is_step(self) -> bool:
        return bool(_STEP.search(self.text))

    @property
    def has_code(self) -> bool:
        return "```" in self.text


class Outline:
    """A note's paragraphs in their order. A span of them is a `range` of their indices."""

    def __init__(self, rows: Sequence[AnyRow]) -> None:
        places = {row.key: place for row in rows if (place := place_of(row.source))}
        rows = sorted((r for r in rows if r.key in places), key=lambda r: (places[r.key][1], r.key))
        self.path = places[rows[0].key][0] if rows else ""
        self.paragraphs = [*_paragraphs(rows, [places[row.key][1] for row in rows])]
        self.index = {paragraph.key: n for n, paragraph in enumerate(self.paragraphs)}

    def section(self, index: int) -> range:
        """The paragraphs around one that have the same headings."""
        return self._around(index, len(self.paragraphs[index].headings), nested=False)

    def with_subsections(self, index: int) -> range:
        return self._around(index, len(self.paragraphs[index].headings), nested=True)

    def procedure(self, index: int, *, of_tasks: bool = False) -> range | None:
        """The procedure that a paragraph is part of, if any.

        That is a run of headings such as "Step 2", or else its own section, if that has numbered
        steps or several blocks of commands. With `of_tasks`, headings such as "Restart the server"
        are steps too. They may as well be separate tasks, which only the query can tell.
        """
        headings = self.paragraphs[index].headings
        for depth in range(len(headings), 0, -1):
            parent = self._around(index, depth, nested=True)
            children = {n: self.paragraphs[n].headings[depth : depth + 1] for n in parent}
            titles = {child[0] for child in children.values() if child}
            steps = {title for title in titles if _is_step(title, of_tasks)}
            at_steps = [n for n, child in children.items() if child and child[0] in steps]
            is_opening = not children[index]
            if 2 * len(steps) >= max(len(titles), 4) and (is_opening or index in at_steps):
                return range(parent.start if is_opening else at_steps[0], at_steps[-1] + 1)
        own = self.of(section := self.section(index))
        steps_and_blocks = sum(p.is_step for p in own), sum(p.has_code for p in own)
        return section if max(steps_and_blocks) > 1 else None

    def tokens(self, span: range) -> int:
        """About what a span's text takes."""
        texts = ["", *(paragraph.text for paragraph in self.of(span))]
        return sum(count_tokens(without_lead_in(text, before)) for before, text in pairwise(texts))

    def of(self, span: range) -> list[Paragraph]:
        return self.paragraphs[span.start : span.stop]

    def lines(self, span: range) -> str:
        """The lines at which a span's first and last paragraphs start, as `12-40` or `12`."""
        first, last = self.paragraphs[span[0]].line, self.paragraphs[span[-1]].line
        return f"{first}-{last}" if last > first else str(first)

    def _around(self, index: int, depth: int, *, nested: bool) -> range:
        wanted = self.paragraphs[index].headings[:depth]

        def belongs(other: int) -> bool:
            return self.paragraphs[other].headings[: depth if nested else None] == wanted

        before = [*takewhile(belongs, range(index, -1, -1))]
        after = [*takewhile(belongs, range(index, len(self.paragraphs)))]
        return range(before[-1], after[-1] + 1)


def place_of(source: str | None) -> tuple[str, int] | None:
    """The file and line that a thought's `source` names, if it does."""
    place = _PLACE.fullmatch(source or "")
    return (place["path"], int(place["line"])) if place else None


def document_of(row: AnyRow, view: View) -> str | None:
    """The note that holds a thought. With `as_of`, that may be one that has lost it since."""
    document: str = row.document or ""
    if document.startswith(FORMER) and view.as_of is not None:
        document = FILE + document.removeprefix(FORMER)
    return document if document.startswith(FILE) and place_of(row.source) else None


def load_outlines(
    connection: Connection, view: View, notes: Collection[tuple[str, str]]
) -> dict[tuple[str, str], Outline]:
    """The outline of each note, given by its project and its `document`.

    An outline includes the paragraphs that users have archived or replaced, so that a reader can be
    told of the gap.
    """
    documents = [document for _, document in notes]
    if view.as_of is not None:
        documents += [former(document) for document in documents]
    rows = defaultdict(list)
    for row in _PARAGRAPHS.rows(connection, documents=documents):
        retired = view.retired(row)
        was_removed = row.document.startswith(FORMER) and any(retired.values())
        if not (was_removed or retired["not yet said"]):
            rows[row.project, document_of(row, view)].append(row)
    return {note: Outline(rows[note]) for note in notes}


def without_lead_in(text: str, previous: str) -> str:
    """Drop the lead-in that import has copied from the paragraph or the bullet before."""
    *leading, last = text.split("\n")
    pairs = zip(leading, previous.split("\n"), strict=False)
    same = takewhile(
        lambda pair: pair[0] == pair[1] and not pair[0].startswith(_BLOCK_START), pairs
    )
    shared = len([*same])
    if not shared and leading and leading[0].endswith(":") and previous.endswith(leading[0]):
        shared = 1
    return "\n".join([*leading[shared:], last])


def _is_step(heading: str, of_tasks: bool) -> bool:
    return bool(_STEP_HEADING.match(heading)) or (of_tasks and is_an_instruction(heading))


def _paragraphs(rows: Sequence[AnyRow], lines: Sequence[int]) -> Iterator[Paragraph]:
    """A user may have edited a paragraph's headings away. Its origin still names its frame."""
    frames = [frame_of(row.origin or "") for row in rows]
    first_lines: dict[str, Counter[str]] = defaultdict(Counter)
    for row, frame in zip(rows, frames, strict=True):
        first_line, newline, _ = row.content.partition("\n")
        first_lines[frame][first_line] += bool(newline)
    for row, frame, line in zip(rows, frames, lines, strict=True):
        path, count = first_lines[frame].most_common(1)[0]
        headings = tuple(path.split(SEPARATOR)) if count else ()
        yield Paragraph(row.key, line, headings, row.content.removeprefix(f"{path}\n"))
