"""Gives the brief one line for each decision record: its title, its decision and its file."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from thoughtline.recall.record_catalog import COLUMNS, IS_SUMMARY, Record, catalog_of, line_of
from thoughtline.records import Hit, Why
from thoughtline.session import Session
from thoughtline.store.decision_records import DECISION_LABEL, states_a_decision
from thoughtline.store.rows import AnyRow, load_rows, to_thoughts
from thoughtline.store.tables import thoughts
from thoughtline.store.visibility import View
from thoughtline.text.markup import plain_line
from thoughtline.text.terms import terms
from thoughtline.text.tokens import count_tokens

SIGNAL = "decision record"
LONG, SHORT = 64, 40
"""The most tokens of a decision: if there is room for all records, and if there is not."""
TITLE_TOKENS = 24
REPEATED = 0.6
ENOUGH = 10
"""A sentence of fewer tokens, such as "Option 2.", is followed by the next."""
MAX_READ = 2000

_NUMBERING = re.compile(
    r"^\W*(?:[a-z]{0,2}dr|rfc|decision)?[ _#-]*\d[\d-]*\]?(?:[.:)]| [-—–:])? +", re.I
)
_NEXT_LABEL = re.compile(r"\n\W*\*\*[\w ]{1,30}(?::\*\*|\*\*:)")
_BLOCK = re.compile(r"\n(?:\s*(?:```|~~~)\w*|(?=\|))")
_BULLET = re.compile(r"^\s*(?:>\s*)*(?:(?:[-*+]|\d+[.)]) +)?", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<!\.\w\.)(?<!\b(?:vs|eg|ie)\.)(?<!\betc\.)(?<=[.!?]) |(?<=。)")
_REMARK = re.compile(r" \([^()]*\)")
_SECTION_NAME = re.compile(r"(?:decision(?: outcome)?|summary|context|status)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Decision:
    hit: Hit
    """The thought that states it, with the record's status."""
    holds: bool
    title: str
    statement: str
    file: str

    def line(self, *, is_short: bool) -> str:
        """A short line leaves out a title that the decision and the file's name mostly repeat."""
        title = _shortened(self.title, TITLE_TOKENS)
        if title and not self.holds and self.hit.status != "proposed":
            return f"{title} ({self.file})"
        statement = _shortened(self.statement, SHORT if is_short else LONG)
        own, said = {*terms(title)}, {*terms(f"{statement} {re.sub('[-_/.]', ' ', self.file)}")}
        if self.title in (statement, "") or (is_short and len(own & said) >= REPEATED * len(own)):
            return f"{statement} ({self.file})"
        return f"{title}: {statement} ({self.file})"


def decisions(
    session: Session, connection: Connection, view: View, limit: int
) -> tuple[list[Decision], int]:
    """Up to `limit` records, and how many hold in all. Those that hold come first, latest first."""
    catalog = catalog_of(session, connection, view)
    if not catalog and view.as_of is None:
        return [], 0
    is_sound = thoughts.c.outcome.is_distinct_from("refuted")
    query = select(*COLUMNS).where(view.where(), thoughts.c.document.is_not(None), IS_SUMMARY)
    summaries: dict[Record, list[AnyRow]] = defaultdict(list)
    for row in sorted(connection.execute(query.where(is_sound)), key=line_of):
        if record := catalog.record_of(row):
            summaries[record].append(row)
    # A pinned decision is in the brief already, in full.
    keys = {r: [row.key for row in own] for r, own in summaries.items() if not own[0].pinned}
    standings = {record: catalog.standing(record, view) for record in keys}
    order = sorted(keys, key=lambda r: (standings[r].holds, r.at, r.info.number or 0), reverse=True)
    chosen = order[:limit]
    rows = {row.key: row for row in load_rows(connection, [k for r in chosen for k in keys[r]])}
    firsts = [rows[keys[record][0]] for record in chosen]
    found = []
    for record, row, thought in zip(chosen, firsts, to_thoughts(connection, firsts), strict=True):
        holds, label, _ = standings[record]
        statement = _statement([rows[key] for key in keys[record]])
        why = Why(1.0, 1.0, 1.0, 1.0, {SIGNAL: 1.0}, (), None, view.reasons_hidden(row))
        hit = Hit(thought, 1.0, why, statement, (), label)
        found.append(Decision(hit, holds, _title(row, record), statement, record.file))
    return found, sum(each.holds for each in standings.values())


def _title(row: AnyRow, record: Record) -> str:
    path, _, text = row.content[:MAX_READ].partition("\n")
    headings = path.split(" > ")[record.info.depth :] if text else []
    title = _NUMBERING.sub("", plain_line(headings[0])) if headings else ""
    return "" if _SECTION_NAME.fullmatch(title) or title.isdigit() else title


def _statement(rows: Sequence[AnyRow]) -> str:
    """The sentence that states the decision. One that opens a list brings its entries."""
    texts = [_own_text(row.content[:MAX_READ]) for row in rows]
    lead = texts[0].partition("\n")[0]
    if len(texts) > 1 and texts[1].startswith(f"{lead}\n"):  # Each bullet repeats its lead-in.
        texts = [texts[0], *(each.removeprefix(lead) for each in texts[1:])]
    parts = [_SENTENCE_END.split(plain_line(_BULLET.sub("", each))) for each in texts]
    start = next((n for n, each in enumerate(parts[0][:4]) if states_a_decision(each)), 0)
    statement, *rest = parts[0][start:]
    while rest and count_tokens(statement) < ENOUGH and not rest[0][:1].islower():
        statement += f" {rest.pop(0)}"
    is_open = not statement.endswith((".", "!", "。")) or ":\n" in texts[0][: len(statement) + 9]
    if not rest and (is_open or count_tokens(statement) < ENOUGH):
        for first in filter(None, (each[0] for each in parts[1:])):
            statement += f"{' ' if statement.endswith((':', '.', ';', ',')) else '; '}{first}"
    return statement or plain_line(rows[0].content[:MAX_READ].partition("\n")[2])


def _own_text(content: str) -> str:
    """A thought without its headings, and from a label such as "Decision:" to the next label."""
    text = content.partition("\n")[2] or content
    if label := DECISION_LABEL.search(text):
        text = _NEXT_LABEL.split(text[label.end() :])[0].strip() or text
    # Code or a table is part of the sentence only if a colon leads to it.
    prose = _BLOCK.split(f"\n{text}")[0].strip()
    return _BLOCK.sub("\n", text).strip() if prose.endswith(":") else prose


def _shortened(text: str, tokens: int) -> str:
    """Cut a text to fit: first its remarks in brackets, and then its end."""
    for each in (text, text := _REMARK.sub("", text)):
        if count_tokens(each) <= tokens:
            return each
    text = text[: 4 * tokens]
    while count_tokens(text) > tokens - 3:
        text = text.rpartition(" ")[0] or text[:-1]
    return text.rstrip(",;:( ") + "…"
