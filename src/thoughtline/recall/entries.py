"""Turns candidate thoughts into entries: each subject once, and in its latest version."""

import re
from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import Connection

from thoughtline.recall.conflicts import conflicts
from thoughtline.recall.packing import Entry
from thoughtline.recall.versions import Lead, Versions, is_users_own
from thoughtline.records import Hit, Why
from thoughtline.store import stages
from thoughtline.store.rows import AnyRow, thought_builder
from thoughtline.store.visibility import View
from thoughtline.text.passages import opening

LATER_VERSION = "later version"
PER_VALUE = 0.1

_VALUE = re.compile(r"\d+|(?<=\w )[A-Z]\w+")


class Entries:
    """Makes one entry for each thought that is asked for, from its hit or else from its row."""

    def __init__(
        self,
        connection: Connection,
        view: View,
        rows: Sequence[AnyRow],
        hits: Iterable[Hit] = (),
        *,
        earlier: bool = True,
    ) -> None:
        self.versions, self._view = Versions(connection, view, rows, earlier=earlier), view
        self._hits = {hit.thought.id: hit for hit in hits}
        others = [row for row in self.versions.rows.values() if row.id not in self._hits]
        self._to_thought = thought_builder(connection, others)
        self._opposed = conflicts(connection, view, [row.key for row in others]) if others else {}
        self._made: dict[int, Entry] = {}

    def is_shown(self, row: AnyRow) -> bool:
        """Whether the view shows a thought, and no user has withdrawn it as a statement."""
        if not self._view.admits(row):
            return False
        if self._view.include_hidden:
            return True
        is_withdrawn = row.stage in stages.DRAWN and self.versions.is_withdrawn(row)
        return not is_withdrawn and not any(self._view.hidden(row).values())

    def shown_leads(self, row: AnyRow) -> list[Lead]:
        return [lead for lead in self.versions.leads(row) if self.is_shown(lead.row)]

    def best_wording(self, row: AnyRow) -> AnyRow:
        """Of the thoughts that say the same and are as current, the one to show."""
        versions = self.versions
        is_current = not versions.leads(row)
        group = [
            each
            for each in versions.restatements(row)
            if each is row or (self.is_shown(each) and is_current == (not versions.leads(each)))
        ]

        def worth(each: AnyRow) -> tuple[bool, float, int]:
            """A wording with more names and numbers says more."""
            values = min(len(_VALUE.findall(each.content)), 2)
            return is_users_own(each), each.salience + PER_VALUE * values, each.key

        return max(group, key=worth)

    def of(self, row: AnyRow, signals: Mapping[str, float], leads: Sequence[Lead] = ()) -> Entry:
        """`signals` explain a thought that no search has found."""
        if row.key not in self._made:
            hit = self._hits.get(row.id) or self._hit(row, signals)
            self._made[row.key] = Entry(hit, hit.passage, may_be_cut=row.stage not in stages.DRAWN)
        entry = self._made[row.key]
        if leads:
            lifted = {LATER_VERSION: entry.hit.why.relevance}
            entry.leads = [self.of(each.row, lifted) for each in leads]
            entry.is_outdated = leads[0].is_sure
        return entry

    def _hit(self, row: AnyRow, signals: Mapping[str, float]) -> Hit:
        hidden, total = self._view.reasons_hidden(row), sum(signals.values())
        why = Why(total, 1.0, 1.0, 1.0, dict(signals), (), None, hidden)
        opposed = self._opposed.get(row.key, ())
        return Hit(self._to_thought(row), total, why, opening(row.content), opposed)
