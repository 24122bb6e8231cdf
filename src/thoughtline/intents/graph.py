"""A project's intent graph: weighted links from phrases to capabilities.

Only events are stored. Each process computes the weights from them, caches the graph, and reads new
events before each use.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf, log2
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from thoughtline.records import EventKind, Intent, IntentStatus
from thoughtline.session import Session
from thoughtline.settings import Settings
from thoughtline.store import feed
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import capabilities, intent_events
from thoughtline.text.times import DAY, to_datetime

FADED = 0.1
"""A link with a lower weight is ignored."""


class Event(NamedTuple):
    """One success, followed shortcut or correction. Events sort by time."""

    at: int
    id: str
    kind: EventKind
    phrase: str
    normalized: str
    capability: str
    actor: str
    run_id: str | None


@dataclass(frozen=True, slots=True)
class Rules:
    count: int
    share: float
    half_life_days: float

    @classmethod
    def of(cls, settings: Settings) -> "Rules":
        return cls(settings.shortcut_count, settings.shortcut_share, settings.intent_half_life_days)

    @property
    def weight(self) -> float:
        """The weight a shortcut needs. With just enough successes, it lasts one idle half-life."""
        return self.count / 2

    def decay(self, span: int) -> float:
        return float(0.5 ** (max(span, 0) / DAY / self.half_life_days))


@dataclass(frozen=True, slots=True)
class Link:
    events: tuple[Event, ...]
    """The link's events, oldest first."""
    weight: float
    """The weight at the time of the last event."""
    count: int
    followed: int
    corrections: int

    @property
    def last(self) -> Event:
        return self.events[-1]

    def weight_at(self, moment: int, rules: Rules) -> float:
        return self.weight * rules.decay(moment - self.last.at)

    def fades_at(self, rules: Rules) -> float:
        if not (self.count and self.weight):
            return -inf
        return self.last.at + log2(self.weight / FADED) * rules.half_life_days * DAY


def weigh(events: Iterable[Event], rules: Rules) -> Link:
    """Compute a link from its events.

    A success adds one to the weight, and a correction resets it to zero. Following a shortcut
    offsets decay, but only up to the number of successes that a shortcut requires.
    """
    ordered = tuple(sorted(events))
    earned = kept_up = 0.0
    count = followed = corrections = 0
    previous = ordered[0].at
    for event in ordered:
        decay, previous = rules.decay(event.at - previous), event.at
        earned, kept_up = earned * decay, kept_up * decay
        if event.kind == "success":
            earned, count = earned + 1, count + 1
        elif event.kind == "followed":
            followed += 1
            kept_up = max(rules.count - earned, 0) if count >= rules.count else 0
        else:
            earned = kept_up = 0
            count, corrections = 0, corrections + 1
    return Link(ordered, earned + kept_up, count, followed, corrections)


def shares(links: Iterable[Link], rules: Rules) -> dict[str, float]:
    """Each capability's share of one phrase's weight. Decay is uniform, so time has no effect."""
    links = [*links]
    latest = max((link.last.at for link in links), default=0)
    weights = {link.last.capability: link.weight_at(latest, rules) for link in links}
    total = sum(weights.values()) or 1
    # Round, so that a moment's decay does not push 9 successes in 10 below 90%.
    return {capability: round(weight / total, 4) for capability, weight in weights.items()}


BYTES_PER_EVENT = 700

_EVENTS = select(*intent_events.c[Event._fields]).where(~intent_events.c.pruned)
_OF_PROJECT = Prepared(_EVENTS.where(intent_events.c.project == bindparam("project")))
_BY_KEY = Prepared(_EVENTS.where(among(intent_events.c.key)))


class Graph:
    """A project's links from phrases to capabilities. Thread-safe; only events can be added."""

    def __init__(self, rules: Rules, capability_rows: Iterable[AnyRow]) -> None:
        self.rules, self._rows = rules, [*capability_rows]
        self.registered = {row.id for row in self._rows if not row.removed}
        self.removed = {row.id for row in self._rows if row.removed}
        self._is_open = not any(row.registered for row in self._rows)
        self.changed: list[str] = []
        """A log of the phrases whose links changed, which `PhraseIndex` reads to catch up."""
        self.known = frozenset(self.registered | self.removed)
        """Every capability that is registered, was removed, or has a link."""
        self.latest = 0
        self._links: dict[str, dict[str, Link]] = {}
        self._position: int | None = None
        self.nbytes = 0
        self._lock = threading.Lock()

    def links_of(self, normalized: str) -> dict[str, Link]:
        """A phrase's links, by capability."""
        return self._links.get(normalized, {})

    def links(self) -> Iterator[Link]:
        """All links, sorted by phrase and then by capability."""
        return (link for _, own in sorted(self._links.copy().items()) for link in own.values())

    def offers(self, capability: str) -> bool:
        """Whether a capability may be proposed. With none registered, any unremoved one may."""
        return capability not in self.removed if self._is_open else capability in self.registered

    def intents_of(self, normalized: str, moment: int) -> list[Intent]:
        """A phrase's links as `Intent` records, heaviest first."""
        links = self.links_of(normalized)
        found = (
            self._intent(links[capability], share, moment)
            for capability, share in shares(links.values(), self.rules).items()
        )
        return sorted(found, key=lambda intent: -intent.share)

    def intents(self, moment: int) -> list[Intent]:
        found = (i for each in sorted(self._links.copy()) for i in self.intents_of(each, moment))
        return sorted(found, key=lambda intent: -intent.weight)

    def as_of(self, moment: int) -> "Graph":
        """The graph with only the events up to `moment`, but with the current capabilities."""
        if moment >= self.latest:
            return self
        earlier = Graph(self.rules, self._rows)
        earlier._add(event for link in self.links() for event in link.events if event.at <= moment)
        return earlier

    def catch_up(self, connection: Connection, project: str) -> None:
        with self._lock:
            if self._position is None:
                self._add(map(Event._make, _OF_PROJECT.rows(connection, project=project)))
                self._position = feed.head(connection, project)
            elif entries := feed.read(connection, project, self._position):
                keys = feed.keys_of(entries, feed.EVENT)
                self._add(map(Event._make, _BY_KEY.rows(connection, keys=keys) if keys else ()))
                self._position = entries[-1].key

    def _add(self, events: Iterable[Event]) -> None:
        new: dict[str, dict[str, list[Event]]] = defaultdict(lambda: defaultdict(list))
        for event in events:
            new[event.normalized][event.capability].append(event)
            self.latest = max(self.latest, event.at)
            self.nbytes += BYTES_PER_EVENT
        self.known = self.known.union(*new.values())
        for normalized, by_capability in new.items():
            links = dict(self.links_of(normalized))
            for capability, added in by_capability.items():
                known = links[capability].events if capability in links else ()
                links[capability] = weigh([*known, *added], self.rules)
            self._links[normalized] = dict(sorted(links.items()))
            self.changed.append(normalized)

    def _intent(self, link: Link, share: float, moment: int) -> Intent:
        rules, last = self.rules, link.last
        weight = round(link.weight_at(moment, rules), 4)
        status: IntentStatus = "learning"
        if not self.offers(last.capability):
            status = "unavailable"
        elif link.corrections and not link.count:
            status = "corrected"
        elif weight < FADED:
            status = "faded"
        elif link.count >= rules.count and share >= rules.share and weight >= rules.weight:
            status = "shortcut"
        return Intent(
            phrase=last.phrase,
            normalized=last.normalized,
            capability=last.capability,
            status=status,
            weight=weight,
            share=share,
            count=link.count,
            followed=link.followed,
            corrections=link.corrections,
            last_at=to_datetime(last.at),
        )


def graph_of(session: Session) -> Graph:
    with session.database.read() as connection:
        return graph_in(session, connection)


def graph_in(session: Session, connection: Connection) -> Graph:
    """The cached graph. `connection` must have no uncommitted intents, or they would be cached."""
    project = session.project

    def empty() -> Graph:
        rows = connection.execute(select(capabilities).filter_by(project=project))
        return Graph(Rules.of(session.settings), rows)

    version = feed.version(connection, project, feed.INTENTS), feed.first_key(connection, project)
    with session.cache.growing(("intents", project), version, empty) as graph:
        graph.catch_up(connection, project)
    return graph
