"""Chooses what an agent reads for one request, and packs it into a budget.

`python -m benchmarks.histories --training` measures what the constants here were chosen for.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

from sqlalchemy import Connection, bindparam, select

from thoughtline.recall.brief import pack_brief
from thoughtline.recall.changed import or_changed
from thoughtline.recall.entries import Entries
from thoughtline.recall.excerpts import best_sentences
from thoughtline.recall.packing import MAX_BUDGET, Entry, Exclude, pack, without
from thoughtline.recall.relevance import Found, is_a_reply, on_subject
from thoughtline.recall.search import search
from thoughtline.recall.sections import Sections
from thoughtline.recall.standing import Applying, applying
from thoughtline.records import Context, Hit
from thoughtline.session import Session
from thoughtline.store import stages
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import THOUGHTS, AnyRow, load_rows
from thoughtline.store.tables import links, thoughts
from thoughtline.store.visibility import LOW_SALIENCE, View
from thoughtline.text.terms import terms
from thoughtline.text.tokens import count_tokens
from thoughtline.text.values import check_count

MIN_HITS, MAX_HITS = 30, 300
TOKENS_PER_HIT = 20
FROM_ITS_TURN = 0.8
"""The share of a turn's score that the statements drawn from it get."""
NEAREST, SENTENCES = 8, 2
"""A turn among this many first hits is quoted with two sentences, even without a query term."""
FOLLOWED = 3
"""The first this many of those turns bring the lessons that were learned right after them."""
QUOTE = {"user": 0.75, "assistant": 0.55}
"""The share that is left to a sentence of the turn itself, by who said it."""
QUOTE_PER_COVERAGE = 0.3
"""What it gains on top of that by holding all of the query."""
WHOLE_TURN = 60
"""A turn of up to this many tokens is quoted whole, if no statement was drawn from it."""
RULE_PLACES, FACT_PLACES = (1, 2), (1, 3)
"""The first place among the entries, and the step, of the rules and standing facts that apply."""
REPEATS, RESTATED = 0.85, 0.5
"""An entry from a conversation says nothing new if a better one has this share of its terms.
Less is enough if the two are linked as restatements."""

_BY_ID = Prepared(THOUGHTS.where(among(thoughts.c.id, "ids")))
_DRAWN = Prepared(
    select(links.c.thought_key, links.c.other_key).where(
        among(links.c.other_key), links.c.relation + "" == stages.DRAWN_FROM
    )
)

_NEXT_TURNS = (
    select(thoughts.c.key)
    .filter_by(thread=bindparam("thread"), project=bindparam("project"))
    .where(thoughts.c.at >= bindparam("at"), thoughts.c.key + 0 > bindparam("key"))
    .order_by(thoughts.c.at, thoughts.c.key)
    .limit(4)
    .subquery()
)
_LESSONS_AFTER = Prepared(
    select(thoughts.c.key)
    .join_from(_NEXT_TURNS, links, links.c.other_key == _NEXT_TURNS.c.key)
    .join(thoughts, thoughts.c.key == links.c.thought_key)
    .where(thoughts.c.kind == "lesson", links.c.relation + "" == stages.DRAWN_FROM)
)


def context(
    session: Session,
    query: str | None,
    view: View,
    budget: int,
    exclude: Exclude | None = None,
    *,
    keep_changed: bool = False,
) -> Context:
    """`keep_changed` keeps what a speaker has contradicted since, as evidence about the past."""
    check_count(budget, "budget", 1, MAX_BUDGET)
    if query is None or (isinstance(query, str) and not query.strip()):
        return pack_brief(session, view, budget, exclude)[0]
    found = search(session, query, view, min(max(MIN_HITS, budget // TOKENS_PER_HIT), MAX_HITS))
    mode, notice, embedder = found.recall.retrieval_mode, found.recall.notice, session.embedder
    if is_a_reply(found):
        return Context("", [], 0, mode, notice)
    hits = on_subject(found, embedder.profile if embedder else None)
    with session.database.read() as connection:
        standing = applying(connection, view, found, embedder, alone=not hits)
        if not (hits or standing.rules):
            return Context("", [], 0, mode, notice)
        entries, rows = _entries(connection, view, found, hits, standing)
        exclude = exclude if keep_changed else or_changed(entries, view, exclude)
        sections = Sections(connection, view, found, budget, exclude)
        entries = sections.entries(without(entries, exclude), rows, embedder)
        packed = pack(connection, view, entries, budget, found.term_shares, cites=True)
    text = packed.text()
    shown = [hit for entry, _ in packed.ordered() for hit in (entry.hit, *entry.others)]
    return Context(text, shown, count_tokens(text), mode, notice)


def _entries(
    connection: Connection, view: View, found: Found, hits: Sequence[Hit], standing: Applying
) -> tuple[list[Entry], dict[str, AnyRow]]:
    """Statements stand in for their turns, and later versions come before earlier ones."""
    rows = {row.id: row for row in _BY_ID.rows(connection, ids=[hit.thought.id for hit in hits])}
    turns = [row.key for row in rows.values() if row.kind == "turn"]
    drawn = defaultdict(list)
    for statement, turn in _DRAWN.rows(connection, keys=turns) if turns else ():
        drawn[turn].append(statement)
    nearest = (row for hit in hits[:NEAREST] if (row := rows.get(hit.thought.id)))
    for row in [each for each in nearest if each.stage == stages.OBSERVED][:FOLLOWED]:
        drawn[row.key] += _lessons_after(connection, row)
    keys = {row.key for row in rows.values()}
    unloaded = {*standing.rules, *standing.facts}.union(*drawn.values()) - keys
    candidates = [*rows.values(), *load_rows(connection, [*unloaded])]
    made = Entries(connection, view, candidates, hits, earlier=False)
    choice = _Choice(made, found, keys | unloaded)
    scores: dict[Entry, float] = {}
    for rank, hit in enumerate(hits):
        if row := rows.get(hit.thought.id):  # It may have been erased since the search.
            own = [made.versions.rows[key] for key in drawn[row.key]]
            own = [each for each in own if each.salience >= LOW_SALIENCE]
            for entry, score in choice.of_hit(hit, row, own, is_near=rank < NEAREST):
                scores[entry] = max(scores.get(entry, 0), score)
    ranked = sorted(scores, key=lambda entry: -scores[entry])
    for sort, (first, step) in zip(standing, (RULE_PLACES, FACT_PLACES), strict=True):
        for place, (key, margin) in zip(count(first, step), sort.items(), strict=False):
            for entry in choice.current(made.versions.rows[key], {"applies": margin}):
                if entry not in ranked[:place]:
                    rest = (each for each in ranked[place:] if each is not entry)
                    ranked = [*ranked[:place], entry, *rest]
    return _without_repeats(made, ranked), {row.id: row for row in made.versions.rows.values()}


def _lessons_after(connection: Connection, turn: AnyRow) -> list[int]:
    """A problem is told in one turn and solved a few turns later, in quite other words."""
    given = {name: getattr(turn, name) for name in ("project", "thread", "at", "key")}
    return [key for (key,) in _LESSONS_AFTER.rows(connection, **given)]


@dataclass(frozen=True, slots=True)
class _Choice:
    """Decides what each candidate contributes to a context."""

    made: Entries
    found: Found
    candidates: set[int]

    def of_hit(
        self, hit: Hit, row: AnyRow, drawn: Sequence[AnyRow], *, is_near: bool
    ) -> Iterator[tuple[Entry, float]]:
        """`drawn` are a turn's statements, whatever became of them. See `NEAREST` for `is_near`."""
        if row.stage != stages.OBSERVED and not drawn:
            yield from ((entry, hit.score) for entry in self.current(row, {}))
            return
        said, shares = [{*terms(each.content)} for each in drawn], self.found.term_shares
        for statement in drawn:
            score = hit.score * FROM_ITS_TURN
            yield from ((each, score) for each in self.current(statement, {"its turn": score}))
        quote, coverage = best_sentences(hit.passage, shares, said, SENTENCES if is_near else 1)
        if not drawn and count_tokens(hit.passage) <= WHOLE_TURN:
            quote = hit.passage
        if quote and (coverage or (is_near and not drawn)):
            share = QUOTE.get(row.metadata.get("role"), QUOTE["user"])
            score = hit.score * (share + QUOTE_PER_COVERAGE * coverage)
            yield Entry(replace(hit, passage=quote), quote), score

    def current(self, row: AnyRow, signals: dict[str, float]) -> list[Entry]:
        """A thought under its later versions, or those alone if it is no longer shown."""
        made = self.made
        shown = made.shown_leads(row)
        is_void = any(each.is_sure and each not in shown for each in made.versions.leads(row))
        if is_void or not made.is_shown(row):
            return [made.of(each.row, signals) for each in shown[:1] if row.superseded_by]
        # Beyond the first, only those that the query found too are worth their tokens.
        shown.sort(key=lambda each: (not each.is_sure, each.row.key not in self.candidates))
        more = [each for each in shown[1:2] if each.row.key in self.candidates]
        return [made.of(row, signals, [*shown[:1], *more])]


def _without_repeats(made: Entries, entries: Sequence[Entry]) -> list[Entry]:
    """Drop what a better entry has said: in the same words, or as a statement in other words."""
    has_talk = any(entry.hit.thought.stage for entry in entries)
    said = {entry: {*terms(entry.text)} if has_talk else set() for entry in entries}
    statements = [said[entry] for entry in entries if entry.hit.thought.kind != "turn"]
    rows = {row.id: row for row in made.versions.rows.values()}
    kept: dict[tuple[str | None, str], Entry] = {}
    restated: set[str] = set()
    for entry in entries:
        thought, own = entry.hit.thought, said[entry]
        better = map(said.__getitem__, kept.values())
        others = chain(better, statements if thought.stage == stages.OBSERVED else ())
        enough = len(own) * (RESTATED if thought.id in restated else REPEATS)
        if not thought.stage or max(map(len, map(own.intersection, others)), default=-1) < enough:
            kept.setdefault((thought.author, entry.text), entry)
            restated |= {each.id for each in made.versions.restatements(rows[thought.id])}
    return [*kept.values()]
