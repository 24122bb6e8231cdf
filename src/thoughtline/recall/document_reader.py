"""Reads a section, some lines or all of an imported note, as the memory holds it now."""

import re
from bisect import bisect_left, bisect_right

from sqlalchemy import Connection, func, select

from thoughtline.errors import InvalidInput, NotFound, shown
from thoughtline.recall.document_text import DocumentText
from thoughtline.recall.outline import Outline, document_of, load_outlines
from thoughtline.recall.packing import MAX_BUDGET
from thoughtline.recall.record_catalog import catalog_of
from thoughtline.records import SHORT_ID, Document
from thoughtline.session import Session
from thoughtline.store.origins import FILE
from thoughtline.store.rows import AnyRow, find_thought, load_rows
from thoughtline.store.tables import thoughts
from thoughtline.store.visibility import View
from thoughtline.text.tokens import count_tokens
from thoughtline.text.values import check_count, check_text

MAX_PLACE = 2000
MAX_LISTED = 5

_PLACE = re.compile(r"(?P<name>.+?)(?::(?P<first>\d{1,9})(?P<range>-(?P<last>\d{1,9})?)?)?", re.S)
_ID = re.compile(r"[0-9a-fA-F-]{4,36}")


def read_document(session: Session, place: str, view: View, budget: int) -> Document:
    check_count(budget, "budget", 1, MAX_BUDGET)
    parts = _PLACE.fullmatch(check_text(place, "place", MAX_PLACE).strip())
    assert parts
    is_id = bool(_ID.fullmatch(name := parts["name"]))
    with session.database.read() as connection:
        row = (
            find_thought(connection, view.project, name)
            if is_id
            else _any_of(connection, view, name)
        )
        if not (document := document_of(row, view)):
            raise InvalidInput(
                f"Thought {row.id[:SHORT_ID]} is not part of an imported note, or is no longer."
                " Get it by its id."
            )
        (outline,) = load_outlines(connection, view, [(row.project, document)]).values()
        span = _span(outline, parts, row.key if is_id else None)
        indices: list[int] = []
        size = 0
        for index in span:
            size += count_tokens(outline.paragraphs[index].text) + 1
            if indices and size > budget:
                break
            indices.append(index)
        held = DocumentText(connection, view, outline)
        held.load(indices)
        status = _status(session, connection, view, outline.paragraphs[indices[0]].key)
    hits = [*held.hits.values()]
    rest = range(indices[-1] + 1, span.stop)
    return Document(
        source=f"{outline.path}:{outline.lines(range(span.start, rest.start))}",
        text=held.text(indices),
        at=max((hit.thought.at for hit in hits), default=None),
        status=status,
        thought_ids=[hit.thought.id[:SHORT_ID] for hit in hits],
        rest=_lines_of(name, outline, rest) if rest else None,
    )


def _status(session: Session, connection: Connection, view: View, key: int) -> str | None:
    """The status of the decision record that a paragraph is from, as a search would give it."""
    (row,) = load_rows(connection, [key])
    catalog = catalog_of(session, connection, view)
    record = catalog.record_of(row)
    return catalog.standing(record, view).label if record else None


def _lines_of(name: str, outline: Outline, span: range) -> str:
    return f"{name}:{outline.paragraphs[span[0]].line}-{outline.paragraphs[span[-1]].line}"


def _span(outline: Outline, parts: re.Match[str], key: int | None) -> range:
    """The paragraphs that a place means. `key` is that of the thought that it names, if any."""
    lines = [paragraph.line for paragraph in outline.paragraphs]
    if not parts["first"] and key not in outline.index:
        return range(len(lines))
    if not parts["range"]:
        at_line = max(bisect_right(lines, int(parts["first"] or 0)) - 1, 0)
        index = at_line if parts["first"] or key is None else outline.index[key]
        return max(outline.with_subsections(index), outline.procedure(index) or range(0), key=len)
    first, last = int(parts["first"]), int(parts["last"] or lines[-1])
    if span := range(bisect_left(lines, first), bisect_right(lines, last)):
        return span
    raise InvalidInput(
        f"No paragraph of {outline.path} starts in the lines {first} to {last}."
        f" They start in the lines {lines[0]} to {lines[-1]}."
    )


def _any_of(connection: Connection, view: View, path: str) -> AnyRow:
    """A thought of the note with this path, or else of the one whose path ends like that."""
    path = path.replace("\\", "/").removeprefix("./")
    of_notes = (
        select(func.min(thoughts.c.key))
        .where(thoughts.c.project.in_(view.scopes), thoughts.c.document.startswith(FILE))
        .group_by(thoughts.c.project, thoughts.c.document)
        .limit(MAX_LISTED)
    )
    keys = [*connection.scalars(of_notes.where(thoughts.c.thread == path))]
    if not keys:
        ending = thoughts.c.document.endswith(f"/{path.lstrip('/')}", autoescape=True)
        keys = [*connection.scalars(of_notes.where(ending))]
    match load_rows(connection, keys):
        case [row]:
            return row
        case []:
            raise NotFound(
                f"There is no imported note {shown(path)} in project {shown(view.project)}."
                " Give a path or an id from a search."
            )
        case several:
            choices = ", ".join(f"{row.id[:SHORT_ID]}:1- for {row.thread}" for row in several)
            raise InvalidInput(f"Several notes have the path {shown(path)}. Give {choices}.")
