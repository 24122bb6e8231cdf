"""Turns a context's hits from imported notes into one entry for each note, in the note's order.

`python -m benchmarks.documents --tuning` measures what the constants here were chosen for.
"""

import math
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from thoughtline.models.embedder import Embedder
from thoughtline.recall.note_entry import NoteEntry
from thoughtline.recall.outline import Outline, document_of, load_outlines
from thoughtline.recall.packing import HEADER, MIN_EXCERPT, Entry, Exclude, body_tokens
from thoughtline.recall.relevance import Found
from thoughtline.recall.section_ranker import Section, rank_sections
from thoughtline.store.rows import AnyRow
from thoughtline.store.visibility import View
from thoughtline.text.english import asks_for_a_fact
from thoughtline.text.tokens import count_tokens

SHARE = 0.55
"""The share of the budget that a section may take before the others have had their turn."""
BEHIND, BEHIND_PER_DOUBLING, USUAL_BUDGET = 0.4, 0.2, 800
"""How far a section's score may be behind the best one's. A larger budget admits more."""
LABEL_TOKENS = 12
"""About what a short label takes, without a file's name."""


class Sections:
    """Shares out one context's budget among the sections of notes and the other entries."""

    def __init__(
        self,
        connection: Connection,
        view: View,
        found: Found,
        budget: int,
        exclude: Exclude | None,
    ) -> None:
        self._connection, self._view, self._found = connection, view, found
        self._budget, self._exclude = budget, exclude
        self._left = budget - count_tokens(HEADER) - LABEL_TOKENS
        self._notes: dict[tuple[Outline, str | None], NoteEntry] = {}
        self._order: list[Entry | NoteEntry] = []

    def entries(
        self, entries: Sequence[Entry], rows: Mapping[str, AnyRow], embedder: Embedder | None
    ) -> list[Entry]:
        """Replace the entries that are paragraphs of a note. `rows` has each entry's, by id."""
        sections = self._sections_of(entries, rows)
        if not sections:
            return [*entries]
        unranked = [*dict.fromkeys(sections.values())]
        ranked = rank_sections(self._connection, unranked, self._found, embedder)
        plans = self._plans(ranked)
        waiting, seen, too_long = plans[::-1], set(), []
        for entry in entries:  # The sections take the places of their best hits.
            if entry not in sections:
                cost = sum(LABEL_TOKENS + body_tokens(e.text) for e in (entry, *entry.leads))
                if cost <= self._left or not self._order:
                    self._order.append(entry)
                    self._left -= cost
                else:
                    too_long.append(entry)
            elif waiting and sections[entry] not in seen:
                seen.add(sections[entry])
                self._add(*waiting.pop())
        for section, _ in plans:  # What is left over completes them, the best first.
            self._add(section, 1.0)
        made = (each.entry() if isinstance(each, NoteEntry) else each for each in self._order)
        return [*filter(None, made), *too_long]

    def _sections_of(
        self, entries: Sequence[Entry], rows: Mapping[str, AnyRow]
    ) -> dict[Entry, Section]:
        notes = {
            entry: (row.project, document)
            for entry in entries
            if (document := document_of(row := rows[entry.id], self._view)) and not entry.leads
        }
        outlines = load_outlines(self._connection, self._view, {*notes.values()}) if notes else {}
        made: dict[tuple[Outline, range], Section] = {}
        sections = {}
        for entry, note in notes.items():
            outline = outlines[note]
            if (index := outline.index.get(rows[entry.id].key)) is not None:
                span = outline.section(index)
                sections[entry] = made.setdefault((outline, span), Section(outline, span))
                sections[entry].found[index] = entry.hit
        return sections

    def _plans(self, ranked: Sequence[Section]) -> list[tuple[Section, float]]:
        """The sections that are worth giving, in order, each with its share of the budget.

        If the best one is part of a procedure, it is widened to that, and may take all.
        """
        first, is_task = ranked[0], not asks_for_a_fact(self._found.query.text)
        floor = first.score - BEHIND - BEHIND_PER_DOUBLING * math.log2(self._budget / USUAL_BUDGET)
        ranked = [s for s in ranked if s is first or s.score >= floor or s.keeps_its_place]
        outline = first.outline
        spans = [outline.procedure(first.best, of_tasks=each) for each in (is_task, False)]
        if steps := next((s for s in spans if s and outline.tokens(s) < self._left), None):
            first.span = steps
        is_whole = steps or (is_task and spans[-1])
        return [(each, 1.0 if is_whole and each is first else SHARE) for each in ranked]

    def _add(self, section: Section, share: float) -> None:
        if self._left < MIN_EXCERPT and self._order:
            return
        # A file can hold several decision records, and an entry's label has one status.
        key = section.outline, section.found[section.best].status
        note = self._notes.get(key) or NoteEntry(
            self._connection, self._view, section.outline, self._found.term_shares, self._exclude
        )
        label = 0 if key in self._notes else LABEL_TOKENS + count_tokens(section.outline.path) + 4
        room = self._left - label
        if taken := note.add(section, min(room, int(share * self._budget)), room):
            self._left -= label + taken
            if key not in self._notes:
                self._notes[key] = note
                self._order.append(note)
