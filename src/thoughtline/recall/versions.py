"""Follows the links between statements, to tell which one of a subject holds now."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import Boolean, Connection, bindparam, or_, select, union_all

from thoughtline.recall.conflicts import opponents
from thoughtline.store import stages
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import AnyRow, load_rows
from thoughtline.store.tables import links, thoughts
from thoughtline.store.visibility import View

MAX_HOPS = 12
MAX_WORDINGS = 12
MAX_ROWS = 300
MAX_LEADS = 4

_DISPUTED = "disputed"
"""Not a link: consolidation has opened a review of the two as a contradiction."""
_RELATIONS = [stages.RESTATES, stages.UPDATES, stages.MAY_UPDATE, stages.FINISHES]
_OWN, _OTHER = thoughts.alias("own"), thoughts.alias("other")
_ENDS = links.c.thought_key, links.c.other_key
_MAY_LEAD = or_(links.c.relation + "" == stages.RESTATES, _OTHER.c.seen_at >= _OWN.c.at)
_LINKS = Prepared(
    union_all(
        *(
            select(*links.c["thought_key", "relation", "other_key"])
            .join_from(links, _OWN, _OWN.c.key == own)
            .join(_OTHER, _OTHER.c.key == other)
            .where(among(own), among(links.c.relation + "", "relations"))
            .where(or_(bindparam("earlier", type_=Boolean), _MAY_LEAD))
            for own, other in (_ENDS, _ENDS[::-1])
        )
    )
)


class Lead(NamedTuple):
    """A later thought that must come before an earlier one."""

    row: AnyRow
    relation: str

    @property
    def is_sure(self) -> bool:
        return self.relation != stages.MAY_UPDATE


class Versions:
    """Some thoughts, with all that restates, updates or finishes them.

    With `earlier`, their earlier versions are loaded too. Through those, a few dozen statements
    can reach most of a project's.
    """

    def __init__(
        self, connection: Connection, view: View, rows: Collection[AnyRow], *, earlier: bool = True
    ) -> None:
        self._view = view
        self.rows = {row.key: row for row in rows}
        self._edges: dict[int, dict[int, str]] = defaultdict(dict)
        self._groups: dict[int, list[AnyRow]] = {}
        self._leads: dict[int, list[Lead]] = {}
        self._links: dict[int, list[tuple[AnyRow, str]]] = {}
        frontier = [*rows]
        for _ in range(MAX_HOPS):
            keys = [row.key for row in frontier]
            found = _LINKS.rows(connection, keys=keys, relations=_RELATIONS, earlier=earlier)
            for new, relation, old in found:
                self._connect(old, new, relation)
                if relation != stages.FINISHES:  # A value can come back, and then leads again.
                    self._connect(new, old, relation)
            in_brief = [row.key for row in frontier if row.stage == stages.PROMOTED]
            for other in opponents(connection, view, in_brief) if in_brief else ():
                if other.in_review:
                    self._connect(other.own_key, other.key, _DISPUTED)
            for row in frontier:
                if row.superseded_by and view.retired(row)["superseded"]:
                    self._edges[row.key][row.superseded_by] = stages.UPDATES
            reached = {other for key in keys for other in self._edges[key]} - self.rows.keys()
            if not reached or len(self.rows) > MAX_ROWS + len(rows):
                break
            frontier = load_rows(connection, [*reached])
            self.rows |= {row.key: row for row in frontier}
        horizon = view.horizon
        self._said = {
            key: (row.seen_at if row.seen_at <= horizon else row.at, key)
            for key, row in self.rows.items()
        }
        # The latest first, so that following a long chain of versions does not recurse deeply.
        linked = (row for row in self.rows.values() if self._edges[row.key])
        for row in sorted(linked, key=self.said, reverse=True):
            self.leads(row)

    def said(self, row: AnyRow) -> tuple[int, int]:
        """Orders thoughts by when they were last said, as of the view's time."""
        return self._said[row.key]

    def restatements(self, row: AnyRow) -> list[AnyRow]:
        """The thought itself, and those that say the same. Longer chains drift off the subject."""
        if not self._edges[row.key]:
            return [row]
        if row.key not in self._groups:
            group = {row.key: row}
            for _ in range(2):
                linked = [each for member in group.values() for each in self._linked(member)]
                group |= {other.key: other for other, how in linked if how == stages.RESTATES}
            self._groups[row.key] = [*group.values()][:MAX_WORDINGS]
        return self._groups[row.key]

    def is_withdrawn(self, row: AnyRow) -> bool:
        """True if a user has archived or refuted this statement, in any of its wordings."""
        group = self.restatements(row) if row.stage and not is_users_own(row) else [row]
        own = (each for each in group if each is row or self._view.admits(each))
        return any(each.archived or each.outcome == "refuted" for each in own)

    def updates_another(self, row: AnyRow) -> bool:
        earlier = (how for other, how in self._linked(row) if self.said(other) < self.said(row))
        return stages.UPDATES in earlier

    def leads(self, row: AnyRow) -> list[Lead]:
        """The latest versions of a thought, the surest and latest first. Empty if it holds.

        A version outside the view's filter is passed over, though it may point to one inside.
        """
        if not self._edges[row.key]:
            return []
        if row.key not in self._leads:
            found: dict[int, Lead] = {}
            for lead in sorted(self._next(row), key=lambda each: each.is_sure):
                latest = next((each for each in self.leads(lead.row) if each.is_sure), lead)
                if self._view.admits(latest.row):
                    doubted = Lead(latest.row, lead.relation)
                    found[latest.row.key] = latest if lead.is_sure else doubted
            ranked = sorted(found.values(), key=lambda each: (each.is_sure, self.said(each.row)))
            self._leads[row.key] = ranked[::-1][:MAX_LEADS]
        return self._leads[row.key]

    def _next(self, row: AnyRow) -> Iterator[Lead]:
        for member in self.restatements(row):
            since = max(self.said(row), self.said(member))
            for other, relation in self._linked(member):
                is_later = self.said(other) > since
                if relation != stages.RESTATES and is_later and other.outcome != "refuted":
                    is_doubted = stages.is_unconfirmed(other) and row.superseded_by != other.key
                    yield Lead(other, stages.MAY_UPDATE if is_doubted else relation)

    def _linked(self, row: AnyRow) -> list[tuple[AnyRow, str]]:
        if row.key not in self._links:
            self._links[row.key] = [*self._visible_links(row)]
        return self._links[row.key]

    def _visible_links(self, row: AnyRow) -> Iterator[tuple[AnyRow, str]]:
        scopes, horizon = self._view.scopes, self._view.horizon
        for key, relation in self._edges[row.key].items():
            other = self.rows.get(key)
            if other and other.project in scopes and other.at <= horizon:
                if relation == _DISPUTED:  # To contradict one's own words is to change them.
                    is_own = other.stage == stages.PROMOTED and other.author == row.author
                    relation = stages.UPDATES if is_own else stages.MAY_UPDATE
                yield other, relation

    def _connect(self, start: int, end: int, relation: str) -> None:
        if self._edges[start].get(end) in (None, stages.MAY_UPDATE):
            self._edges[start][end] = relation


def is_users_own(row: AnyRow) -> bool:
    """True if a user has captured, pinned, confirmed or corrected it. No link then removes it."""
    is_vouched = row.pinned or row.outcome == "confirmed"
    return not row.stage or is_vouched or stages.CORRECTED in row.salience_reasons
