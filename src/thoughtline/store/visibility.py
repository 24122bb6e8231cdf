"""Defines which thoughts a reader sees: the rules for "live" and "hidden" thoughts."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Table,
    Text,
    and_,
    bindparam,
    not_,
    or_,
    select,
    union_all,
)

from thoughtline.store.filters import Filter
from thoughtline.store.prepared import among
from thoughtline.store.tables import GLOBAL, filed_topics, filings, thoughts, topics
from thoughtline.text.times import NEVER, now

LOW_SALIENCE = 0.2


@dataclass(frozen=True, slots=True)
class View:
    """The thoughts that a reader asks for, among a project's and the global ones."""

    project: str
    as_of: int | None = None
    include_hidden: bool = False
    topic: str | None = None
    also: tuple[str, ...] = ()
    """Paths that count as part of `topic`, though they do not begin with it."""
    outside: bool = False
    """If true, invert the topic filter: show the thoughts that are not under `topic`."""
    category: str | None = None
    only: Filter | None = None
    """Unlike a topic or category, this also bounds what a hit brings along: see `admits`."""
    advice: str | None = None
    """A notice for the caller about the requested topic or category."""
    opened_at: int = field(default_factory=now)

    @property
    def moment(self) -> int:
        return self.opened_at if self.as_of is None else self.as_of

    @property
    def scopes(self) -> list[str]:
        return [self.project, GLOBAL]

    @property
    def horizon(self) -> int:
        """The latest `at` that the view sees. Without `as_of`, it sees the future too."""
        return NEVER - 1 if self.as_of is None else self.as_of

    @property
    def shape(self) -> tuple[object, ...]:
        """Return which filters are set. Views of equal shape share one SQL statement."""
        filed = map(bool, (self.topic, self.also, self.category))
        return self.include_hidden, self.outside, *filed, self.only and (*self.only.parameters,)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.topic or self.category or self.only)

    @property
    def parameters(self) -> dict[str, Any]:
        names = "project", "horizon", "moment", "category", "topic", "also"
        below = {"after_topic": f"{self.topic}:", "before_topic": f"{self.topic};"}
        own = {name: getattr(self, name) for name in names} | below
        return own | self.only.parameters if self.only else own

    def admits(self, row: Any) -> bool:
        """Whether a thought passes `only`. Ask this of each one that was reached by a link."""
        return self.only is None or self.only.admits(row)

    def retired(self, thought: Any) -> dict[str, Any]:
        """Map each reason for not being live, such as "expired", to whether it applies.

        `thought` is anything with the columns as attributes: a row gives booleans, a record array
        gives masks, and a table's columns give SQL.
        """
        horizon, moment = self.horizon, self.moment
        if thought is thoughts.c:
            horizon, moment = self._bound("horizon"), self._bound("moment")
        # A successor that is dated in the future replaces a thought only from that time on. If the
        # thought lies in the future itself, the successor is a correction, and replaces it at once.
        is_due = (thought.superseded_at <= moment) | (thought.at > moment)
        return {
            "not yet said": thought.at > horizon,
            "archived": thought.archived,
            "superseded": (thought.superseded_at <= horizon) & is_due,
            "expired": thought.valid_until <= moment,
        }

    def hidden(self, thought: Any) -> dict[str, Any]:
        """Map each reason why default recall leaves a thought out to whether it applies."""
        trivial = (thought.salience < LOW_SALIENCE) & (thought.pinned == False)  # noqa: E712
        return self.retired(thought) | {"low salience": trivial}

    def reasons_hidden(self, row: Any) -> tuple[str, ...]:
        return tuple(reason for reason, holds in self.hidden(row).items() if holds)

    def live(self) -> ColumnElement[bool]:
        return not_(or_(*self.retired(thoughts.c).values()))

    def shown(self) -> ColumnElement[bool]:
        return not_(or_(*self.hidden(thoughts.c).values()))

    def narrowing(self) -> list[ColumnElement[bool]]:
        """Return the SQL conditions for the view's topic and category filters."""
        conditions = []
        if self.category:
            stated, wanted, filing = (
                thoughts.c.category_id,
                self._bound("category"),
                filings.alias(),
            )
            filed = select(filing.c.thought_key).where(filing.c.category_id == wanted)
            conditions.append(or_(stated == wanted, stated.is_(None) & thoughts.c.key.in_(filed)))
        if self.topic:
            under = thoughts.c.key.in_(union_all(*map(self._under, (topics, filed_topics))))
            conditions.append(~under if self.outside else under)
        return conditions

    def in_scope(self) -> ColumnElement[bool]:
        return thoughts.c.project.in_([self._bound("project"), GLOBAL])

    def where(self) -> ColumnElement[bool]:
        """Return the SQL conditions that select the thoughts in this view."""
        conditions = [self.in_scope(), *self.narrowing()]
        if self.only:
            conditions += self.only.conditions()
        if not self.include_hidden:
            conditions.append(self.shown())
        return and_(*conditions)

    def _under(self, table: Table) -> Any:
        path = table.c.path
        below = and_(path > self._bound("after_topic"), path < self._bound("before_topic"))
        others = [among(path, "also", self.also)] if self.also else []
        return select(table.c.thought_key).where(or_(path == self._bound("topic"), below, *others))

    def _bound(self, name: str) -> Any:
        value = self.parameters[name]
        return bindparam(name, value, BigInteger if isinstance(value, int) else Text)
