"""Builds a context's entry for one note, from the sections that bear on the query."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from sqlalchemy import Connection

from thoughtline.recall.document_text import DocumentText
from thoughtline.recall.excerpts import excerpt
from thoughtline.recall.outline import Outline
from thoughtline.recall.packing import MIN_EXCERPT, Entry, Exclude, body_tokens, indented
from thoughtline.recall.section_ranker import Section
from thoughtline.records import SHORT_ID
from thoughtline.store.visibility import View
from thoughtline.text.tokens import count_tokens

MAX_GAPS_LISTED = 4


class NoteEntry:
    """Paragraphs are named by their indices in the note's outline."""

    def __init__(
        self,
        connection: Connection,
        view: View,
        outline: Outline,
        term_shares: Mapping[str, float],
        exclude: Exclude | None,
    ) -> None:
        self._outline, self._term_shares, self._exclude = outline, term_shares, exclude
        self._text = DocumentText(connection, view, outline)
        self._chosen: list[int] = []
        """The paragraphs to show, in the order in which they got room."""
        self._units: dict[int, range] = {}
        """For each of them, the section or procedure that a reader would want whole."""
        self._size = 0

    def add(self, section: Section, share: int, room: int) -> int:
        """Add what fits of a section in `share` tokens, and return how many that took.

        The section's best paragraph may take up to `room`.
        """
        unit = self._outline.procedure(section.best) or section.span
        unit = max(unit, section.span, key=len)
        wanted = self._wanted(section, share)
        if not wanted:
            return 0
        self._units |= dict.fromkeys(wanted, unit)
        before = self._size
        count = self._fitting([*self._chosen, *wanted], before + share, len(self._chosen))
        if count == len(self._chosen):
            count = self._fitting([*self._chosen, wanted[0]], before + room, count)
        if not count:  # The entry will be an excerpt.
            self._chosen, self._size = wanted[:1], max(share, MIN_EXCERPT)
            return self._size
        if count == len(self._chosen):
            return 0
        self._chosen = [*self._chosen, *wanted][:count]
        self._size = body_tokens(self._entry(self._chosen).text)
        return self._size - before

    def entry(self) -> Entry | None:
        made = self._within(self._size)
        return made and replace(made, shorten=self._within)

    def _wanted(self, section: Section, share: int) -> list[int]:
        """The section's paragraphs that may fit, by priority, but for those that the reader has."""
        near: list[int] = []
        size = 0
        for index in (each for each in self._by_priority(section) if each not in self._chosen):
            if size > 2 * share and near:
                break
            near.append(index)
            size += count_tokens(self._outline.paragraphs[index].text)
        self._text.load(near, section.found.values())
        hits, exclude = self._text.hits, self._exclude
        wanted = [n for n in near if not (exclude and n in hits and exclude(hits[n]))]
        self._units |= dict.fromkeys({*near} - {*wanted}, range(0))
        return wanted if self._chosen or (wanted and wanted[0] in hits) else []

    def _by_priority(self, section: Section) -> Iterator[int]:
        """The hits, and then what is nearest to the best. A procedure gets no gaps inside."""
        best, span = section.best, section.span
        others = sorted(span, key=lambda index: abs(index - best - 0.6))
        if len(span) > len(self._outline.section(best)) or self._outline.procedure(best):
            yield best
            yield from (index for index in others if index != best)
        else:
            yield from section.found
            yield from (index for index in others if index not in section.found)

    def _fitting(self, indices: Sequence[int], room: int, at_least: int = 0) -> int:
        """How many of the first `indices` fit."""
        if body_tokens(self._entry(indices).text) <= room:  # Whole, it needs no note of a gap.
            return len(indices)
        low, high = at_least, len(indices) - 1
        while low < high:
            middle = (low + high + 1) // 2
            fits = body_tokens(self._entry(indices[:middle]).text) <= room
            low, high = (middle, high) if fits else (low, middle - 1)
        return low

    def _within(self, room: int) -> Entry | None:
        """As many of the chosen paragraphs as fit, or else the best part of the first."""
        if count := self._fitting(self._chosen, room):
            return self._entry(self._chosen[:count])
        first = self._chosen[:1]
        headings, _, text = self._text.text(first).partition("\n")
        note = self._left_out(first, is_cut=True)
        room -= body_tokens(f"{headings}\n-{note}")
        if room < MIN_EXCERPT // 2 or not (
            part := excerpt(indented(text), self._term_shares, room)
        ):
            return None
        return replace(self._entry(first), text=f"{headings}\n{part}{note}".replace("\n  ", "\n"))

    def _entry(self, indices: Sequence[int]) -> Entry:
        best, shown, hits = indices[0], sorted(indices), self._text.hits
        return Entry(
            hits[best],
            self._text.text(shown) + self._left_out(indices),
            place=f"{self._outline.path}:{self._outline.lines(range(shown[0], shown[-1] + 1))}",
            others=[hits[index] for index in shown if index != best and index in hits],
            may_be_cut=False,
        )

    def _left_out(self, indices: Sequence[int], *, is_cut: bool = False) -> str:
        """Names the lines that are missing from the shown sections, and how to read them."""
        known = {index for index, unit in self._units.items() if not unit}
        missing = {n for unit in {self._units[index] for index in indices} for n in unit} - known
        ordered = sorted(missing if is_cut else missing - {*indices})
        runs = [
            [n for _, n in run] for _, run in groupby(enumerate(ordered), lambda p: p[1] - p[0])
        ]
        if not runs:
            return ""
        if len(runs) > MAX_GAPS_LISTED:
            lines = f"parts of {self._outline.lines(range(ordered[0], ordered[-1] + 1))}"
        else:
            lines = ", ".join(self._outline.lines(range(run[0], run[-1] + 1)) for run in runs)
        id = self._text.hits[indices[0]].thought.id[:SHORT_ID]
        return f"\n[left out: lines {lines}; read_document {id}]"
