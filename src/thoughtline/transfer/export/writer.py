"""Exports a consistent snapshot of the store, without blocking writers.

JSON Lines hold everything. Markdown holds the live thoughts by first topic, and turns by thread.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import msgspec
from sqlalchemy import Connection, exists, func, select, union

from thoughtline.errors import Conflict, InvalidInput, shown
from thoughtline.files import OVERWRITE, replacing
from thoughtline.records import SHORT_ID, Export, Progress, Thought
from thoughtline.session import Session
from thoughtline.store import tables
from thoughtline.store.prepared import among
from thoughtline.store.rows import AnySelect, chunks, load_thoughts, load_topics
from thoughtline.store.tables import GLOBAL, former_names, passages, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.times import now, to_datetime, to_local
from thoughtline.text.values import check_flag
from thoughtline.transfer.export import schema
from thoughtline.transfer.sources import locate

PAGE = 500
_START = f'{{"type":"{schema.Header.__struct_config__.tag}"'.encode()
_LOSSLESS, _READABLE = (".jsonl", ".ndjson", ".json"), (".md", ".markdown")


def export_file(
    session: Session,
    given: object,
    all_projects: bool,
    history: bool,
    overwrite: bool,
    progress: Progress | None,
) -> Export:
    session.grant.require("owner")
    whole = check_flag(all_projects, "all_projects") | check_flag(history, "history")
    path, progress = locate(given), progress or (lambda *_: None)
    if path.suffix.lower() not in _LOSSLESS + _READABLE or path == locate(session.database.name):
        raise InvalidInput(
            f"Cannot export to {shown(path.name)}. Use .jsonl for a lossless file, or .md for one"
            " to read."
        )
    if (is_readable := path.suffix.lower() in _READABLE) and history:
        raise InvalidInput("Markdown holds no history. Use .jsonl, or leave the history out.")
    if not check_flag(overwrite, "overwrite") and _is_unrelated_file(path):
        raise Conflict(f"{path} exists, and is no export. {OVERWRITE}")
    with replacing(path) as partial, session.database.read() as connection:
        partial.touch(0o600)
        every_project = _projects(connection)
        projects = every_project if whole else [session.project]
        notice = _omissions(connection, every_project, projects, is_readable)
        with partial.open("wb") as file:
            if is_readable:
                counts = write_markdown(connection, file, projects, progress)
            else:
                last_keys = session.database.last_keys(connection) if history else None
                header = schema.Header(
                    version=schema.VERSION,
                    exported_at=to_datetime(now()),
                    projects=projects,
                    whole_store=whole,
                    last_keys=last_keys,
                )
                scopes = None if whole else [*projects, GLOBAL]
                counts = _write_lines(connection, file, header, scopes, progress)
    return Export(str(path), "markdown" if is_readable else "jsonl", projects, counts, notice)


def write_project(connection: Connection, file: IO[bytes], project: str) -> dict[str, int]:
    """Write one project's lines, without the global scope. Return their number by type."""
    header = schema.Header(
        version=schema.VERSION,
        exported_at=to_datetime(now()),
        projects=[project],
        whole_store=False,
    )
    return _write_lines(connection, file, header, [project], lambda *_: None)


def _omissions(
    connection: Connection, every_project: list[str], projects: list[str], is_readable: bool
) -> str | None:
    """A notice about the data that the export omits, if any."""
    notices = []
    if others := len({*every_project} - {*projects}):
        notices.append(
            f"Other projects that are not in it: {others:,}. Export all projects"
            " (--all-projects) to have them."
        )
    records = exists().where(tables.plugin_records.c.project.in_(projects))
    if is_readable and connection.scalar(select(records)):
        notices.append("The plugins' records are not in it. A .jsonl file has them.")
    return " ".join(notices) or None


def _is_unrelated_file(path: Path) -> bool:
    """True for a non-empty file that is not an earlier export."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # noqa: PTH113 (it never raises)
        return False
    with path.open("rb") as file:
        start = file.read(100)
    return bool(start) and not start.startswith((MARK, _START))


def _projects(connection: Connection) -> list[str]:
    intents = tables.intent_events, tables.capabilities
    scoped = thoughts, tables.concepts, tables.plugin_records, *intents
    return sorted({*connection.scalars(union(*(select(t.c.project) for t in scoped)))} - {GLOBAL})


def _write_lines(
    connection: Connection,
    file: IO[bytes],
    header: schema.Header,
    scopes: Sequence[str] | None,
    progress: Progress,
) -> dict[str, int]:
    encoder, counts = msgspec.json.Encoder(), Counter[str]()
    history = header.last_keys is not None
    file.write(encoder.encode_lines([header]))
    for kind in (*schema.STATE, *schema.HISTORY * history):
        name, query = str(kind.__struct_config__.tag), _select(kind, scopes, history)
        total = connection.execute(select(func.count()).select_from(query.subquery())).scalar_one()
        for page in _pages(connection, kind, query):
            if kind is schema.Summary:
                page = [{**row, "quotes": _quotes(connection, row["quotes"])} for row in page]
            file.write(encoder.encode_lines([schema.to_line(kind, row, history) for row in page]))
            counts[name] += len(page)
            progress(f"Writing {name}", counts[name], total)
    file.write(encoder.encode_lines([schema.End(counts=counts)]))
    return dict(counts)


def _select(kind: type[schema.Row], scopes: Sequence[str] | None, history: bool) -> AnySelect:
    """Select the rows whose referenced thoughts are exported too, or all rows with `history`."""
    table = kind.table
    query: AnySelect = select(table)
    if scopes is not None and kind is schema.Erased:  # These rows keep a project's former name.
        former = select(former_names.c.name).where(former_names.c.project.in_(scopes))
        query = query.where(table.c.project.in_(scopes) | table.c.project.in_(former))
    elif scopes is not None and "project" in table.c:
        query = query.where(table.c.project.in_(scopes))
    for name, column in kind.references.items():
        other = thoughts.alias()
        condition = other.c.key == table.c[column]
        if scopes is not None:
            condition &= other.c.project.in_(scopes)
        query = query.add_columns(other.c.id.label(f"{name}_id"))
        is_optional = history or bool(table.c[column].nullable)
        query = query.join_from(table, other, condition, isouter=is_optional)
    return query


def _pages(
    connection: Connection, kind: type[schema.Row], query: AnySelect
) -> Iterator[Sequence[Any]]:
    (key,) = kind.table.primary_key
    first = query = query.order_by(key).limit(PAGE)
    while rows := connection.execute(query).mappings().all():
        yield rows
        query = first.where(key > rows[-1][key.name])


def _quotes(connection: Connection, quotes: list[list[int]]) -> list[tuple[str, int, int]]:
    """Convert quotes from passage keys to thought IDs, since passage keys differ between stores."""
    quoted = among(passages.c.key, values=[key for key, _, _ in quotes])
    query = select(passages.c.key, thoughts.c.id).join_from(passages, thoughts).where(quoted)
    ids = dict(connection.execute(query).all())
    return [(ids[key], start, stop) for key, start, stop in quotes if key in ids]


MARK = b"<!-- Exported by Thoughtline -->"
"""Starts the file, so that a later export may overwrite it."""
_TOPICS, _NO_TOPIC, _CONVERSATIONS = range(3)
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")
_MARKUP = re.compile(r"(`++)(?:(?!\1).){1,1000}+\1(?!`)|(\\|<|!(?=\[)|^\s*(?:#|[-=]++\s*$))")
_INLINE_MARKUP = re.compile(r"[\\`*_\[\]<#&]")


def write_markdown(
    connection: Connection, file: IO[bytes], projects: Sequence[str], progress: Progress
) -> dict[str, int]:
    sections = {scope: _sections(connection, scope) for scope in [*projects, GLOBAL]}
    total, done = sum(len(keys) for own in sections.values() for keys in own.values()), 0
    file.write(MARK + b"\n\n")
    for scope, own in sections.items():
        if own or scope:
            file.write(f"# {_escape_name(scope) if scope else 'Every project'}\n\n".encode())
        above: tuple[str, ...] = ()
        for (part, levels), keys in sorted(own.items()):
            levels = {
                _NO_TOPIC: ("Without a topic",),
                _CONVERSATIONS: ("Conversations", *levels),
            }.get(part, levels)
            for depth in range(1, len(levels) + 1):
                if levels[:depth] != above[:depth]:
                    file.write(f"#{'#' * depth} {_escape_name(levels[depth - 1])}\n\n".encode())
            above = levels
            for batch in chunks(keys):
                file.writelines(_entry(each).encode() for each in load_thoughts(connection, batch))
                progress("Writing", done := done + len(batch), total)
    return {"thought": total}


def _sections(connection: Connection, scope: str) -> dict[tuple[int, tuple[str, ...]], list[int]]:
    query = select(*thoughts.c["key", "kind", "thread"]).order_by(*thoughts.c["at", "key"])
    rows = connection.execute(query.where(thoughts.c.project == scope, View(scope).live())).all()
    sections: dict[tuple[int, tuple[str, ...]], list[int]] = defaultdict(list)
    for batch in chunks(rows):
        filed = load_topics(connection, [row.key for row in batch])
        for key, kind, thread in batch:
            if kind == "turn":
                sections[_CONVERSATIONS, (thread,) if thread else ()].append(key)
            elif filed[key]:
                sections[_TOPICS, tuple(filed[key][0].path.split(":"))].append(key)
            else:
                sections[_NO_TOPIC, ()].append(key)
    return sections


def _entry(thought: Thought) -> str:
    facts = [
        thought.kind not in ("note", "turn") and thought.kind,
        thought.author,
        f"{to_local(thought.at):%Y-%m-%d}",
        thought.pinned and "pinned",
        thought.outcome,
        *(topic.path for topic in thought.topics[1:]),
        thought.id[:SHORT_ID],
    ]
    body = "\n  ".join(_escape_lines(thought.content.strip().expandtabs(4)))
    return f"- {body}\n\n  *{_escape_name(', '.join(str(fact) for fact in facts if fact))}*\n\n"


def _escape_lines(text: str) -> Iterator[str]:
    """Yield the lines with headings, HTML and images escaped. Code and lists are unchanged."""
    fence = None
    for line in text.splitlines():
        found = _FENCE.match(line)
        if fence:
            closes = found and found[1].startswith(fence) and not line[found.end() :].strip()
            fence = None if closes else fence
        elif found and found.start(1) == 0:
            fence = found[1]
        else:
            line = _MARKUP.sub(_escape_match, line)
        yield line
    if fence:
        yield fence


def _escape_match(found: re.Match[str]) -> str:
    """Escape one piece of markup. Code spans match only so that they can be skipped."""
    sign = (found[2] or "").lstrip()
    return found[0] if found[1] else f"{found[0].removesuffix(sign)}\\{sign}"


def _escape_name(text: str) -> str:
    return _INLINE_MARKUP.sub(r"\\\g<0>", text)
