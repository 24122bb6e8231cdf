"""Reads OpenCode's sessions, as `opencode export` or Thoughtline's plugin writes them.

An export is one object with the session's `info` and its `messages`. The plugin writes a line for
the session and one for each message, and keeps a message that was undone, marked as `removed`.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from thoughtline.transfer.formats import turns
from thoughtline.transfer.formats.agent_sessions import EVENTS, SUBAGENTS, Message, to_turns
from thoughtline.transfer.formats.fields import label_of, list_of, mapping_of, text_of
from thoughtline.transfer.formats.json_records import Record, objects
from thoughtline.transfer.reader import Item, Report

_NOISE = {"tool": turns.TOOLS, "reasoning": turns.REASONING, "file": turns.MEDIA}


def fits(record: dict[str, Any]) -> bool:
    return text_of(mapping_of(record.get("info")).get("id")).startswith("ses_")


def read(records: Iterable[Record], report: Report) -> Iterator[Item]:
    return to_turns(_messages(records, report))


def _messages(records: Iterable[Record], report: Report) -> Iterator[Message]:
    conversation = turns.Conversation("", report.file[-200:], report)
    session: dict[str, Any] = {}
    for record in objects(records, report):
        rows = [record]
        if fits(record.value):
            session = record.value["info"]
            conversation = turns.Conversation("", label_of(session["id"]), report)
            listed = enumerate(list_of(record.value.get("messages")), 1)
            rows = [Record(f"{record.place}#{n}", row) for n, row in listed]
        for place, row, *_ in objects(rows, report):
            conversation.find_recalled(row)
            info, cwd = mapping_of(row.get("info")), label_of(session.get("directory"))
            role, at = info.get("role"), mapping_of(info.get("time")).get("created")
            if role not in (turns.USER, turns.ASSISTANT) or not isinstance(row.get("parts"), list):
                report.skip(place, "It needs `parts`, and a `role` in its `info`.")
            elif session.get("parentID"):
                report.leave_out(SUBAGENTS)
            elif info.get("summary") is True:  # Of a compaction.
                report.leave_out(turns.SYSTEM)
            elif text := conversation.extract_text([*_texts(row["parts"], report)]):
                message = Message(
                    conversation, place, role, text, at, label_of(info.get("id")), cwd
                )
                message.is_taken_back = row.get("removed") is True
                yield message


def _texts(parts: list[Any], report: Report) -> Iterator[str]:
    """A synthetic part is not the author's: it holds a file's content, or a plugin's context."""
    for part in map(mapping_of, parts):
        if (kind := text_of(part.get("type"))) != "text":
            report.leave_out(_NOISE.get(kind, EVENTS))
        elif part.get("synthetic") or part.get("ignored"):
            report.leave_out(turns.SYSTEM)
        else:
            yield text_of(part.get("text"))
