"""What an agent should know about a project before it asks anything."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, zip_longest
from operator import add

from sqlalchemy import ColumnElement, Connection, and_, case, or_, select

from thoughtline.recall import digests
from thoughtline.recall.brief_records import SIGNAL as RECORD
from thoughtline.recall.brief_records import Decision, decisions
from thoughtline.recall.changed import or_changed
from thoughtline.recall.entries import LATER_VERSION, Entries
from thoughtline.recall.packing import HEADER, Entry, Exclude, Packed, pack, without
from thoughtline.recall.record_catalog import IS_OF_A_RECORD
from thoughtline.recall.versions import is_users_own
from thoughtline.records import Context, Hit, Recall, RetrievalMode
from thoughtline.session import Session
from thoughtline.store import stages
from thoughtline.store.origins import FILE
from thoughtline.store.rows import AnyRow, load_rows
from thoughtline.store.tables import embeddings, passages, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.tokens import count_tokens

PINNED, RULES, FACTS, LESSONS, OPEN, VOID = SECTIONS = (
    "Pinned",
    "How to work",
    "Decisions and facts",
    "Lessons",
    "Still open",
    "Not in force",
)
TOKENS_PER_LINE = 15
MAX_LINES = 300
MIN_SUMMARY = 100
PER_TOKEN = 0.002
CHANGED = 0.08
"""What a statement gains if it has updated another. An agent is likeliest to be wrong there."""
RESTATED = 0.05
"""What a statement gains if it came up again, in other words or in the same."""

RECORDS_SHARE = 0.5
"""Decision records get this share of the budget if they need it, and all that the rest leaves."""
LABEL_TOKENS = 14
MORE = "\n  (Earlier decision records that hold too: {:,}. Ask by subject.)"

SECTION_OF = {"rule": RULES, "preference": RULES, "lesson": LESSONS, "task": OPEN}
_SIGNALS = {
    "pinned": case((thoughts.c.pinned, 2.0), else_=0.0),
    "salience": thoughts.c.salience,
    "confirmed": case((thoughts.c.outcome == "confirmed", 0.3), else_=0.0),
    "turn": case((thoughts.c.kind == "turn", -0.35), else_=0.0),
}
_AGENT_FILES = "CLAUDE", "AGENTS", "GEMINI", "MEMORY", "memory/", ".claude/", ".cursor/", ".github/"
_IS_PROSE = and_(
    thoughts.c.document.is_not(None),
    thoughts.c.document.startswith(FILE),
    thoughts.c.kind.in_(("note", "task")),
    ~thoughts.c.pinned,
    thoughts.c.outcome.is_(None),
    *(~thoughts.c.document.contains(f"/{name}") for name in _AGENT_FILES),
)
"""A paragraph or checkbox of an imported document that was not written for agents."""


def brief(session: Session, view: View, limit: int) -> Recall:
    """The brief's thoughts, best first, with no budget."""
    with session.database.read() as connection:
        records, _ = decisions(session, connection, view, limit)
        entries = _ranked(connection, view, limit, records, limit * TOKENS_PER_LINE)
        hits = {each.id: each.hit for entry in entries for each in (*entry.leads, entry)}
        return Recall([*hits.values()][:limit], _mode(session, connection, view), view.advice)


def pack_brief(
    session: Session, view: View, budget: int, exclude: Exclude | None = None
) -> tuple[Context, Packed]:
    """If the captured thoughts do not all fit, weekly summaries come first, after the pinned."""
    limit = min(max(10, budget // TOKENS_PER_LINE), MAX_LINES)
    with session.database.read() as connection:
        records, holding = decisions(session, connection, view, limit)
        unknown = [each for each in records if not (exclude and exclude(each.hit))]
        holding -= sum(each.holds for each in records) - sum(each.holds for each in unknown)
        entries = _ranked(connection, view, limit + 1, unknown, budget, exclude, bool(records))
        mode = _mode(session, connection, view)
        sections = {entry.section for entry in entries}
        if len(sections) == 1 and sections.isdisjoint((OPEN, VOID)):
            for entry in entries:
                entry.section = ""
        packed = pack(connection, view, entries[:limit], budget)
        if _holding(packed) < holding:
            budget -= count_tokens(MORE.format(holding))
            packed = pack(connection, view, entries[:limit], budget)
    quoted: list[Hit] = []
    is_crowded = any(not e.hit.thought.stage and e.id not in packed.lines for e in entries)
    # A summary quotes single paragraphs, which say less than the records' own lines.
    if is_crowded and not records and not view.topic and view.as_of is None:
        summarized = _with_summaries(session, view, entries[:limit], budget, exclude)
        packed, quoted = summarized or (packed, [])
    text = packed.text(("", *SECTIONS))
    if text and (more := holding - _holding(packed)):
        text += MORE.format(more)
    hits = [*quoted, *(entry.hit for entry, _ in packed.ordered(("", *SECTIONS)))]
    return Context(text, hits, count_tokens(text), mode, view.advice), packed


def _holding(packed: Packed) -> int:
    """How many decision records that hold have a line."""
    entries = (entry for entry, _ in packed.lines.values())
    return sum(RECORD in each.hit.why.signals and each.section != VOID for each in entries)


def _ranked(
    connection: Connection,
    view: View,
    limit: int,
    records: Sequence[Decision],
    budget: int,
    exclude: Exclude | None = None,
    has_records: bool = False,
) -> list[Entry]:
    """The entries in the order in which they get room.

    Decision records take turns with what was captured or said, so each side gets its share. After
    them come the records that do not hold, and last the paragraphs of other documents.
    """
    if not (records or has_records):
        return _entries(connection, view, limit, exclude)
    own = _entries(connection, view, limit, exclude, ~_IS_PROSE)
    pinned = [entry for entry in own if entry.section == PINNED]
    own = [entry for entry in own if entry.section != PINNED]
    holding = [each for each in records if each.holds]
    left = budget - count_tokens(HEADER) - sum(map(_size, pinned))
    room = max(RECORDS_SHARE * left, left - sum(map(_size, own)))
    lines = [_line(each, is_short=False) for each in holding]
    if sum(map(_size, lines)) > room:
        lines = [_line(each, is_short=True) for each in holding]
    # An entry's turn comes when the entries before it have filled that part of their side's share.
    turns = {
        entry: used / share
        for side, share in ((own, 1 - RECORDS_SHARE), (lines, RECORDS_SHARE))
        for entry, used in zip(side, accumulate(map(_size, side)), strict=True)
    }
    ranked = [*pinned, *sorted(turns, key=turns.__getitem__)]
    if sum(map(_size, ranked)) < budget:
        ranked += [_line(each, is_short=True) for each in records if not each.holds]
        ranked += _entries(connection, view, limit, exclude, _IS_PROSE)
    return ranked


def _line(decision: Decision, *, is_short: bool) -> Entry:
    section = FACTS if decision.holds else VOID
    return Entry(decision.hit, decision.line(is_short=is_short), section=section, may_be_cut=False)


def _size(entry: Entry) -> int:
    return sum(LABEL_TOKENS + count_tokens(each.text) for each in (entry, *entry.leads))


def _entries(
    connection: Connection,
    view: View,
    limit: int,
    exclude: Exclude | None = None,
    *only: ColumnElement[bool],
) -> list[Entry]:
    """Pinned thoughts, then the most salient, then the newest. Nothing that was refuted.

    A statement counts once it is promoted. A turn is not, but can be pinned. A statement that was
    updated gives its place to the later one, and one that was finished leaves. A decision record
    has a line of its own, so its paragraphs count only if they are pinned or confirmed.
    """
    is_plain = or_(thoughts.c.document.is_(None), ~IS_OF_A_RECORD)
    has_arrived = or_(
        stages.FOR_THE_BRIEF & is_plain, thoughts.c.pinned, thoughts.c.outcome == "confirmed"
    )
    said = case((thoughts.c.seen_at <= view.moment, thoughts.c.seen_at), else_=thoughts.c.at)
    query = (
        select(thoughts.c.key, *_SIGNALS.values())
        .where(view.where(), has_arrived, thoughts.c.outcome.is_distinct_from("refuted"), *only)
        .order_by(reduce(add, _SIGNALS.values()).desc(), said.desc(), thoughts.c.key)
    )
    ranked = connection.execute(query.limit(2 * limit)).all()
    rows = load_rows(connection, [row.key for row in ranked])
    made = Entries(connection, view, rows)
    ranks: dict[Entry, float] = {}
    paragraphs: set[str] = set()
    for row, (_, *values) in zip(rows, ranked, strict=True):
        if (row.document or "").startswith(FILE):
            if row.content in paragraphs:  # Two notes of a folder say the same.
                continue
            paragraphs.add(row.content)
        signals = {name: value for name, value in zip(_SIGNALS, values, strict=True) if value}
        if row.stage and (row.sightings > 1 or len(made.versions.restatements(row)) > 1):
            signals["said again"] = RESTATED
        if row.stage and made.versions.updates_another(row):
            signals["changed"] = CHANGED
        for entry in _current(made, row, signals) if made.is_shown(row) else ():
            ranks[entry] = max(ranks.get(entry, 0), sum(signals.values()))
    for entry in ranks:
        for each in (entry, *entry.leads):
            thought = each.hit.thought
            each.section = PINNED if thought.pinned else SECTION_OF.get(thought.kind, FACTS)
    best = sorted(ranks, key=lambda entry: _cost(entry) - ranks[entry])
    return without(best, or_changed(best, view, exclude))[:limit]


def _cost(entry: Entry) -> float:
    """What a statement's rank loses for its length, and for that of the later ones it brings."""
    if not entry.hit.thought.stage or entry.hit.thought.pinned:
        return 0
    return PER_TOKEN * sum(count_tokens(each.text) for each in (entry, *entry.leads))


def _current(made: Entries, row: AnyRow, signals: dict[str, float]) -> list[Entry]:
    """What stands in the brief for one thought."""
    leads = made.versions.leads(row)
    sure = [each for each in leads if each.is_sure]
    if not sure or is_users_own(row):
        shown = made.shown_leads(row)[:1]
        return [made.of(row if is_users_own(row) else made.best_wording(row), signals, shown)]
    inherited = {LATER_VERSION: sum(signals.values())}
    return [
        made.of(made.best_wording(each.row), inherited)
        for each in sure[:1]
        if each.relation != stages.FINISHES and made.is_shown(each.row)
    ]


def _with_summaries(
    session: Session, view: View, entries: Sequence[Entry], budget: int, exclude: Exclude | None
) -> tuple[Packed, list[Hit]] | None:
    pinned = [entry for entry in entries if entry.hit.thought.pinned]
    with session.database.read() as connection:
        first = pack(connection, view, pinned, budget)
    # Where half would not hold one summary, they may take all.
    share = min(first.left, max(first.left // 2, MIN_SUMMARY))
    hits = [entry.hit for entry, _ in first.ordered(("", *SECTIONS))]
    lines, quoted = _summaries(digests.latest(session, view), share, hits, exclude)
    if not lines:
        return None
    shown = {hit.thought.id for hit in (*hits, *quoted)}
    rest = [entry for entry in entries if entry.id not in shown]
    header = (first.text(("", *SECTIONS)) or HEADER) + lines
    with session.database.read() as connection:
        return pack(connection, view, rest, budget, header=header), [*hits, *quoted]


def _summaries(
    recent: Sequence[digests.Digest], budget: int, shown: list[Hit], exclude: Exclude | None
) -> tuple[str, list[Hit]]:
    """Each category gets a quote before any gets a second.

    A disputed quote is left out. So is a statement, which a later one may have updated.
    """
    lines = dict.fromkeys(range(len(recent)), "")
    known = {hit.thought.id for hit in shown}
    quotes = [[hit for hit in each.quotes if hit.thought.id not in known] for each in recent]
    quoted = []
    for turn in zip_longest(*quotes):
        for place, hit in enumerate(turn):
            if hit is None or hit.conflicts_with or hit.thought.stage or (exclude and exclude(hit)):
                continue
            summary = recent[place].summary
            opening = f"\n- [week of {summary.week}, {summary.category_id}, {summary.count} said]"
            more = f"{'' if lines[place] else opening} {digests.cited(hit)}"
            if count_tokens(more) <= budget:
                budget -= count_tokens(more)
                lines[place] += more
                quoted.append(hit)
    return "".join(lines.values()), quoted


def _mode(session: Session, connection: Connection, view: View) -> RetrievalMode:
    """No query ran. This is the mode that the scope is ready for."""
    if session.embedder is None:
        return "text"
    query = select(embeddings.c.key).join_from(thoughts, passages).join(embeddings)
    wanted = thoughts.c.project.in_(view.scopes), embeddings.c.model == session.embedder.name
    return "hybrid" if connection.scalar(query.where(*wanted).limit(1)) else "text"
