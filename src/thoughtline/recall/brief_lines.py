"""Explains the brief: why each line is in it, and which words it came from."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, select

from thoughtline.recall.brief import FACTS, PINNED, SECTION_OF, pack_brief
from thoughtline.recall.brief_records import SIGNAL as RECORD
from thoughtline.recall.entries import LATER_VERSION
from thoughtline.recall.excerpts import excerpt
from thoughtline.recall.packing import MAX_BUDGET, Entry
from thoughtline.recall.versions import Versions
from thoughtline.records import Brief, BriefLine, Hit, Quote, Thought
from thoughtline.session import Session
from thoughtline.store import stages
from thoughtline.store.prepared import among
from thoughtline.store.rows import THOUGHTS, AnyRow, to_thoughts
from thoughtline.store.tables import links, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.terms import terms
from thoughtline.text.times import to_datetime
from thoughtline.text.values import check_count

QUOTE_TOKENS = 80
MAX_QUOTES = 4
READ = 20_000
"""How many of a turn's first characters are searched for the words to quote as a line's source."""


def explain_brief(session: Session, view: View, budget: int) -> Brief:
    check_count(budget, "budget", 1, MAX_BUDGET)
    context, packed = pack_brief(session, view, budget)
    under = {id: lead for lead, ids in packed.under.items() for id in ids}
    shown = {hit.thought.id: hit.thought for hit in context.hits}
    with session.database.read() as connection:
        found = connection.execute(THOUGHTS.where(among(thoughts.c.id, values=[*shown]))).all()
        rows = {row.id: row for row in found}
        versions = Versions(connection, view, [*found, *_superseded(connection, view, found)])
        quotes, replaced = _quotes(connection, found), _replaced(connection, versions)
    lines = [
        BriefLine(
            hit.thought,
            _section(shown[under.get(id, id)], packed.lines.get(id, [None])[0]),
            _reason(hit),
            quotes[rows[id].key][-MAX_QUOTES:],
            replaced[rows[id].key],
            under.get(id),
        )
        for hit in context.hits
        if (id := hit.thought.id) in rows
    ]
    return Brief(context.text, lines, context.tokens)


def _section(thought: Thought, entry: Entry | None) -> str:
    """The name of the brief's section that holds the thought, even if no heading is printed."""
    if thought.pinned:
        return PINNED
    if entry and RECORD in entry.hit.why.signals:
        return entry.section or FACTS
    return SECTION_OF.get(thought.kind, FACTS) if entry else "Weekly summaries"


def _reason(hit: Hit) -> str:
    thought, signals = hit.thought, hit.why.signals
    if RECORD in signals:
        origin = "It states what a decision record decided."
    elif not thought.stage:
        origin = "It was captured or imported."
    elif stages.CORRECTED in thought.salience_reasons:
        origin = "A user corrected it."
    elif user := thought.metadata.get(stages.CONFIRMED_BY):
        origin = f"It was said or accepted by {_speaker(user)}."
    elif assistant := thought.metadata.get(stages.REPORTED_BY):
        origin = f"It was reported by {_speaker(assistant)}, about work that a user asked for."
    else:
        origin = "It comes from a conversation."
    more = {
        "It is pinned.": thought.pinned,
        "It is marked as confirmed.": thought.outcome == "confirmed",
        "It came up more than once.": thought.sightings > 1 or "said again" in signals,
        "It updates an earlier line.": LATER_VERSION in signals or "changed" in signals,
        "A weekly summary quotes it.": "weekly summary" in signals,
        f"Its salience is {thought.salience:.2f}.": True,
    }
    return " ".join([origin, *(sentence for sentence, holds in more.items() if holds)])


def _speaker(author: object) -> str:
    """Name a turn's author for a sentence: "the user", "the assistant", or else the name as is."""
    return f"the {author}" if author in ("user", "assistant") else str(author)


def _quotes(connection: Connection, statements: Sequence[AnyRow]) -> dict[int, list[Quote]]:
    """For each extracted statement, excerpts of the turns that it came from, oldest first."""
    shares = {row.key: dict.fromkeys(terms(row.content[:READ]), 1.0) for row in statements}
    query = (
        select(links.c.thought_key, *thoughts.c["id", "author", "at", "thread", "content"])
        .join_from(links, thoughts, links.c.other_key == thoughts.c.key)
        .where(among(links.c.thought_key, values=[*shares]), links.c.relation == stages.DRAWN_FROM)
        .order_by(thoughts.c.at, thoughts.c.key)
    )
    quotes = defaultdict(list)
    for key, id, author, at, thread, content in connection.execute(query):
        words = excerpt(content[:READ], shares[key], QUOTE_TOKENS)
        quotes[key].append(Quote(id, author, to_datetime(at), thread, words))
    return quotes


def _superseded(connection: Connection, view: View, rows: Sequence[AnyRow]) -> Sequence[AnyRow]:
    """Load the thoughts that were directly superseded by one of `rows`."""
    by_these = among(thoughts.c.superseded_by, values=[row.key for row in rows])
    return connection.execute(THOUGHTS.where(by_these, thoughts.c.project.in_(view.scopes))).all()


def _replaced(connection: Connection, versions: Versions) -> dict[int, list[Thought]]:
    """For each thought, the earlier ones that it has taken the place of, latest first."""
    earlier = defaultdict(list)
    for row in sorted(versions.rows.values(), key=versions.said, reverse=True):
        for lead in versions.leads(row):
            for each in versions.restatements(lead.row) if lead.is_sure else ():
                earlier[each.key].append(row)
    return defaultdict(list, {key: to_thoughts(connection, rows) for key, rows in earlier.items()})
