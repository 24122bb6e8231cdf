"""The local reader: draws statements from turns, and reconciles them with what is known."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, and_, func, select, union

from thoughtline.conversations import cues, relations, scoring, selection
from thoughtline.conversations.drawn import Drawn, role_of
from thoughtline.conversations.features import Label
from thoughtline.conversations.relations import Known, Relation
from thoughtline.conversations.selection import Selected
from thoughtline.conversations.weights import probability, shipped
from thoughtline.errors import ModelError
from thoughtline.models.centres import is_known
from thoughtline.session import Session
from thoughtline.store import stages
from thoughtline.store.passages import decode_vector
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import AnyRow, AnySelect
from thoughtline.store.tables import embeddings, links, passages, thoughts
from thoughtline.store.visibility import LOW_SALIENCE
from thoughtline.text.terms import terms
from thoughtline.text.times import NEVER
from thoughtline.transfer.formats.turns import RECALLED, USER

EDITION = 1
"""Raise it when reading improves, and the job `reread` reads every store's turns again."""

MAX_KNOWN = 2000
"""A statement is compared with this many of the latest thoughts, and as many of the brief's."""
MAX_KNOWN_LENGTH = 600
MAX_CONTEXTS = 400
LOWEST, HIGHEST = 0.25, 0.95
"""The range of a statement's salience. The lowest is still above what recall hides."""
TWIN, SAME, UPDATES, MAY_UPDATE, FINISHES = 0.3, 0.5, 0.45, 0.06, 0.25
"""The probability that each link needs."""
CHANGED = 0.9
"""The standing of a statement that surely changes something."""
OPEN = 0.8
"""The standing of what is surely an open task."""
LASTS = 0.15
"""The share of the salience that comes from lasting at all."""
UNRESOLVED = 0.4
"""How far a statement stands alone if it speaks of "it" or "them", and names nobody."""
MIN_SHARED = 0.4
"""The share of the shorter statement's terms that a repeat must have."""
MIN_CHANGE = 0.1
"""From this probability on, an exchange sounds as if it changed something."""
MAX_LINKS = 2
"""Of one relation, from one statement."""
SAYS_MORE = 0.4
"""How much a wording is preferred that has a name or a number of its own."""
OWN_WORDS, OWN_RULE = 0.1, 0.6
"""How much a user's wording is preferred to the assistant's. A rule is best kept as it was said."""

_CONTEXTS = Prepared(
    select(links.c.thought_key, passages.c.terms)
    .join_from(links, passages, passages.c.thought_key == links.c.other_key)
    .where(among(links.c.thought_key), links.c.relation == stages.DRAWN_FROM, passages.c.start == 0)
)
_GAPS = RECALLED, "[masked:"
"""Where one of these stands, what a sentence said is gone."""


class LocalReader:
    """Reads stretches of turns in the order of time. It remembers what it drew from each."""

    def __init__(self, session: Session, redraws: bool = False) -> None:
        self._session, self._weights, self._redraws = session, shipped(), redraws
        self._embedder = session.embedder if is_known(session.model) else None
        self._owners: list[Drawn | int] = []
        """For each statement of the pool, what stands for it."""
        self._dropped: set[Drawn | int] = set()
        self._corrected: set[int] = set()

    def read(self, before: AnyRow | None, turns: Sequence[AnyRow]) -> list[Drawn]:
        """`before` was read earlier, and is read again only for a proposal that is now accepted."""
        rows = [*filter(None, [before]), *turns]
        conversation = self._score([(role_of(row) == USER, row.content) for row in rows])
        drawn: dict[Drawn, Selected] = {}
        for each in selection.select(conversation):
            is_old = before is not None and each.message == 0 and each.confirmed_in != 1
            if not is_old and not any(mark in each.text for mark in _GAPS):
                exchange = relations.exchange_of(conversation, each, rows[0].key)
                self._reconcile(each, exchange, rows, drawn)
        return [each for each in drawn if each not in self._dropped]

    def _score(self, texts: Sequence[tuple[bool, str]]) -> list[scoring.Scored]:
        if embedder := self._embedder:
            with suppress(ModelError):
                return scoring.score(
                    self._weights,
                    texts,
                    lambda some: embedder.embed_passages([*map(self._session.mask, some)]),
                )
            self._embedder = None
        return scoring.score(self._weights, texts, None)

    def _reconcile(
        self,
        new: Selected,
        exchange: relations.Exchange,
        rows: Sequence[AnyRow],
        drawn: dict[Drawn, Selected],
    ) -> None:
        """Add a statement to `drawn`, or merge it with the same one from the other side."""
        if new.is_marginal and max(exchange.change, new.scores[Label.DONE]) < MIN_CHANGE / 4:
            return
        statement = _drawn(new, rows)
        related = [*self._related(new, exchange)]
        if new.is_marginal and not any(_changes(old, how, exchange) for _, old, how in related):
            return
        twins = (
            owner
            for owner, old, relation in related
            if relation == stages.RESTATES and old.exchange == exchange.id
            if isinstance(owner, Drawn) and owner in drawn
        )
        if (twin := next(twins, None)) and _may_merge(drawn[twin], new):
            drawn[twin], statement = _merge(twin, drawn[twin], statement, new), twin
        else:
            drawn[statement] = new
        is_order = cues.REMEMBER.match(new.segment.text)
        for owner, _, relation in related:
            if relation == stages.RESTATES and owner in self._dropped:
                self._dropped.update([] if is_order else [statement])
            elif owner is not statement and statement.links.get(owner) != stages.UPDATES:
                statement.links[owner] = relation
        self._pool.add([relations.known_from(new, exchange)])
        self._owners.append(statement)

    def _related(
        self, new: Selected, exchange: relations.Exchange
    ) -> Iterator[tuple[Drawn | int, Known, str]]:
        """The likeliest first. Few count, since in talk on one subject everything looks related."""
        numbers, inputs = self._pool.pairs(new, exchange)
        if not numbers:
            return
        models = self._weights.by_vectors if self._embedder else self._weights.by_words
        chances, counts = probability(models.pair.logits(inputs)), Counter[str]()
        # A change is about one subject, so a much weaker candidate for it is only a look-alike.
        updates = chances[:, Relation.UPDATES]
        updates *= np.sqrt(updates / (updates.max() or 1))
        for at in np.argsort(-chances.max(axis=1), kind="stable").tolist():
            old, owner = self._pool.known[numbers[at]], self._owners[numbers[at]]
            relation = _relation(old, new, chances[at], exchange)
            is_dropped = owner in self._dropped
            if (is_dropped and chances[at, Relation.SAME] >= TWIN) or (
                (is_dropped or owner in self._corrected)
                and relations.says_no_more(old.text, new.text)
            ):
                relation = stages.RESTATES
            if relation and counts[relation] < MAX_LINKS:
                counts[relation] += old.exchange != exchange.id
                yield owner, old, relation

    @cached_property
    def _pool(self) -> relations.Pool:
        with self._session.database.read() as connection:
            rows = connection.execute(self._known()).all()
            in_brief = [row.key for row in rows if row.stage == stages.PROMOTED][-MAX_CONTEXTS:]
            contexts = defaultdict(set)
            for key, said in _CONTEXTS.rows(connection, keys=in_brief):
                contexts[key].update(said.split())
        pool = relations.Pool(self._weights)
        pool.add([self._to_known(row, contexts[row.key]) for row in rows])
        self._owners += [row.key for row in rows]
        self._dropped |= {row.key for row in rows if row.archived and row.stage}
        self._corrected = {row.key for row in rows if stages.CORRECTED in (row.reasons or ())}
        return pool

    def _to_known(self, row: AnyRow, context: set[str]) -> Known:
        vector = np.zeros_like(self._weights.centre)
        if self._embedder and row.vector and len(row.vector) == len(vector):
            vector = self._weights.centred(decode_vector(row))
        standing, said = (row.salience - LOWEST) / (HIGHEST - LOWEST), frozenset(row.terms.split())
        return Known(row.content, said, row.kind, standing, vector, frozenset(context))

    def _known(self) -> AnySelect:
        """Archived statements are among them, so that what a user has dropped stays away."""
        columns = thoughts.c["key", "content", "kind", "salience", "archived", "stage"]
        reasons = thoughts.c.salience_reasons.label("reasons")
        query = select_known(self._session, *columns, reasons, archived=not self._redraws)
        return query.order_by(thoughts.c.seen_at, thoughts.c.key)


def select_known(
    session: Session, *columns: ColumnElement[Any], archived: bool = True
) -> AnySelect:
    """Select the thoughts that a new statement is compared with, with their terms and vectors."""
    own = select(thoughts.c.key).where(thoughts.c.project == session.project)
    latest = own.where(thoughts.c.kind != "turn").order_by(thoughts.c.at.desc())
    promoted = own.where(thoughts.c.stage == stages.PROMOTED).order_by(thoughts.c.key.desc())
    keys = union(*(select(each.limit(MAX_KNOWN).subquery()) for each in (latest, promoted)))
    its_vector = and_(
        embeddings.c.passage_key == passages.c.key, embeddings.c.model == session.model
    )
    return (
        select(*columns, passages.c.terms, *embeddings.c["vector", "scale"])
        .join_from(thoughts, passages)
        .outerjoin(embeddings, its_vector)
        .where(
            thoughts.c.key.in_(keys),
            *([] if archived else [~thoughts.c.archived]),
            thoughts.c.superseded_at == NEVER,
            thoughts.c.salience >= LOW_SALIENCE,
            passages.c.start == 0,
            func.length(thoughts.c.content) <= MAX_KNOWN_LENGTH,
        )
    )


def _changes(old: Known, relation: str, exchange: relations.Exchange) -> bool:
    is_change = relation in (stages.UPDATES, stages.FINISHES) and old.exchange != exchange.id
    return is_change and old.standing >= relations.WITH_CONTEXT


def _relation(
    old: Known, new: Selected, chances: np.ndarray, exchange: relations.Exchange
) -> str | None:
    """The model proposes a relation, and the words must bear it out."""
    same, updates, finishes = (float(chances[each]) for each in Relation)
    if old.text.casefold() == new.text.casefold():
        return stages.RESTATES
    if old.kind == "task" and old.exchange != exchange.id and finishes >= max(FINISHES, same):
        return stages.FINISHES
    adds_a_value = relations.adds_a_value(old.text, new.text)
    if old.exchange == exchange.id:
        is_other = adds_a_value and relations.adds_a_value(new.text, old.text)
        least = SAME if not is_other and relations.shared(old.text, new.text) < MIN_SHARED else TWIN
        return stages.RESTATES if same >= least and not is_other else None
    if relations.contradicts(old.text, new.text) or relations.ends(old.text, new.text):
        return stages.UPDATES
    # To take a change for a repeat would hide the new value, so a repeat must bring nothing new.
    if same >= SAME and not adds_a_value and relations.shared(old.text, new.text) >= MIN_SHARED:
        return stages.RESTATES
    is_announced = exchange.change >= MIN_CHANGE or cues.CHANGE.search(new.text)
    is_renumbered = relations.renumbers(old.text, new.text)
    if updates >= UPDATES and (is_announced or is_renumbered) and not new.text.endswith("?"):
        return stages.UPDATES
    is_open = updates >= UPDATES or (updates >= MAY_UPDATE and is_announced)
    return stages.MAY_UPDATE if is_open or (same >= SAME and is_renumbered) else None


def _drawn(selected: Selected, rows: Sequence[AnyRow]) -> Drawn:
    cited = dict.fromkeys([selected.message, selected.confirmed_in])
    turns = [rows[number] for number in cited if number is not None]
    source = stages.BY_RULES if selected.is_explicit else stages.BY_MODEL
    drawn = Drawn(selected.text, selected.kind, turns, source, selected.is_report)
    drawn.sentence = selection.whole_sentence(selected.segment)
    _set_salience(drawn, selected.scores)
    return drawn


def _set_salience(drawn: Drawn, scores: np.ndarray) -> None:
    lasting, standing, alone = scores[[Label.LASTING, Label.STANDING, Label.ALONE]].tolist()
    # A later value must not rank below the earlier one, even if no link between them is found.
    standing = max(standing, CHANGED * lasting * float(scores[Label.CHANGE]))
    standing = max(standing, float(scores[Label.OPEN]) ** 0.5 * OPEN * (drawn.kind == "task"))
    standing = (1 - LASTS) * standing + LASTS * lasting
    if cues.UNTIL_SOON.search(drawn.text) and drawn.kind != "task":
        standing *= selection.FOR_NOW
    elif cues.UNRESOLVED.search(drawn.text) and not relations.has_a_name(drawn.text):
        alone *= UNRESOLVED
    drawn.salience = round(LOWEST + (HIGHEST - LOWEST) * standing * (1 + alone) / 2, 3)
    drawn.reasons = [stages.LEARNED, f"lasting {lasting:.2f}", f"standing {standing:.2f}"]


def _may_merge(first: Selected, second: Selected) -> bool:
    """True if nothing would be lost: the worse wording is a hint, or mostly in the better one."""
    better, worse = (second, first) if _is_better(second, first) else (first, second)
    if relations.adds_a_value(better.text, worse.text):
        return False
    said = {*terms(worse.text)}
    return bool(
        worse.scores[Label.ALONE] < 0.5 or 2 * len(said - {*terms(better.text)}) <= len(said)
    )


def _is_better(new: Selected, old: Selected) -> bool:
    def worth(one: Selected, other: Selected) -> float:
        own = OWN_RULE if one.kind in ("rule", "preference") else OWN_WORDS
        says_more = relations.adds_a_value(other.text, one.text)
        whole = float(one.scores[Label.ALONE] * one.scores[Label.LASTING] ** 0.5)
        return whole + own * (one.confirmed_in == one.message) + SAYS_MORE * says_more

    return worth(new, old) > worth(old, new)


def _merge(first: Drawn, was: Selected, second: Drawn, new: Selected) -> Selected:
    """Make one statement of what both sides said, in the better wording. Returns that wording."""
    is_better = _is_better(new, was)
    better, worse = (second, first) if is_better else (first, second)
    first.turns = [*{turn.key: turn for turn in (*better.turns, *worse.turns)}.values()]
    first.text, first.kind, first.source = better.text, better.kind, better.source
    chosen = new if is_better else was
    scores = np.maximum(was.scores, new.scores)
    scores[Label.ALONE] = chosen.scores[Label.ALONE]
    _set_salience(first, scores)
    return chosen
