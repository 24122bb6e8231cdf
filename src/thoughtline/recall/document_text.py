"""Writes paragraphs of a note out as one text, with what users have since said about them."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from os.path import commonprefix

from sqlalchemy import Connection

from thoughtline.recall.entries import Entries
from thoughtline.recall.outline import SEPARATOR, Outline, without_lead_in
from thoughtline.recall.packing import contradictions, doubts
from thoughtline.records import SHORT_ID, Hit
from thoughtline.store.rows import AnyRow, load_rows
from thoughtline.store.visibility import View

IN_ITS_SECTION = "its section"
GAP = "…"


class DocumentText:
    """Holds some paragraphs of a note, given by their indices in its outline."""

    def __init__(self, connection: Connection, view: View, outline: Outline) -> None:
        self._connection, self._view, self._outline = connection, view, outline
        self.hits: dict[int, Hit] = {}
        """The thought that speaks for each paragraph. An archived or expired one has none."""
        self._marks: dict[int, str] = {}
        self._texts: dict[int, str] = {}

    def load(self, indices: Sequence[int], found: Iterable[Hit] = ()) -> None:
        """`found` are a search's hits, which keep their scores."""
        rows = load_rows(self._connection, [self._outline.paragraphs[n].key for n in indices])
        made = Entries(self._connection, self._view, rows, found)
        for index, row in zip(indices, rows, strict=True):
            self._take(index, row, made)

    def text(self, indices: Sequence[int]) -> str:
        """These paragraphs in their order, under the headings that they share."""
        paragraphs = self._outline.paragraphs
        shared = tuple(commonprefix([paragraphs[n].headings for n in indices]))  # noqa: RUF071
        lines, headings, previous = [SEPARATOR.join(shared)], shared, ""
        for before, index in pairwise([indices[0] - 1, *indices]):
            if index > before + 1:
                lines.append(GAP)
            if (own := paragraphs[index].headings) != headings:
                same = min(len(commonprefix([own, headings])), len(own) - 1)  # noqa: RUF071
                lines += [f"{'#' * (n + 1)} {own[n]}" for n in range(max(same, 0), len(own))]
                headings, previous = own, ""
            text = self._texts[index]
            lines.append(self._marks[index] + without_lead_in(text, previous))
            previous = text or previous
        return "\n".join(filter(None, lines))

    def _take(self, index: int, row: AnyRow, made: Entries) -> None:
        paragraph, view = self._outline.paragraphs[index], self._view
        retired = [reason for reason, holds in view.retired(row).items() if holds]
        marks, text = [], paragraph.text
        if retired and not view.include_hidden:
            successor = next(iter(made.shown_leads(row)), None)
            if not (successor and row.superseded_by):
                self._marks[index], self._texts[index] = f"[a paragraph is {retired[0]}]", ""
                return
            row = successor.row
            marks.append(f"replaced by {row.id[:SHORT_ID]}")
            text = row.content.removeprefix(f"{SEPARATOR.join(paragraph.headings)}\n")
        hit = self.hits[index] = made.of(row, {IN_ITS_SECTION: 0.0}).hit
        marks += [*retired * view.include_hidden, *doubts(hit), *contradictions(hit)]
        self._marks[index], self._texts[index] = f"[{', '.join(marks)}] " if marks else "", text
