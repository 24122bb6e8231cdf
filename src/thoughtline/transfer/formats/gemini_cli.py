"""Reads Gemini CLI's transcripts (`session-*.jsonl`), which log the changes to a chat's history."""

from collections.abc import Iterable, Iterator
from typing import Any

from thoughtline.text.gemini_prompts import typed_part
from thoughtline.transfer.formats import turns
from thoughtline.transfer.formats.agent_sessions import EVENTS, SUBAGENTS, Message, to_turns
from thoughtline.transfer.formats.fields import label_of, list_of, mapping_of, text_of
from thoughtline.transfer.formats.json_records import Record, objects
from thoughtline.transfer.reader import Item, Report

_ROLES = {"user": turns.USER, "gemini": turns.ASSISTANT}
_SUMMARY = "<state_snapshot>"


def fits(record: dict[str, Any]) -> bool:
    return record.keys() >= {"sessionId", "projectHash"}


def read(records: Iterable[Record], report: Report) -> Iterator[Item]:
    """Patches are ignored: they shorten the model's history, and do not change what was said."""
    conversation = turns.Conversation("", report.file[-200:], report)
    rows: dict[str, Record] = {}  # A message is written again whenever it grows.
    rewound: set[str] = set()
    is_subagent = False
    for place, row, *_ in objects(records, report):
        conversation.find_recalled(row)
        if fits(row):
            conversation.thread = label_of(row["sessionId"]) or conversation.thread
            is_subagent = row.get("kind") == "subagent"
        if (first := label_of(row.get("$rewindTo"))) in rows:
            rewound.update([*rows][[*rows].index(first) :])
        # Older versions write one object, with a list of all messages.
        listed = [Record(f"{place}#{n}", m) for n, m in enumerate(list_of(row.get("messages")), 1)]
        for record in objects(listed or [Record(place, row)], report):
            if text_of(record.value.get("type")) not in _ROLES:
                report.leave_out(EVENTS)
            elif is_subagent:
                report.leave_out(SUBAGENTS)
            else:
                rows[label_of(record.value.get("id")) or record.place] = record
    messages = [*_messages(conversation, rows)]
    for message in messages:
        message.is_taken_back = message.id in rewound
    return to_turns(messages)


def _messages(conversation: turns.Conversation, rows: dict[str, Record]) -> Iterator[Message]:
    report, follows_summary = conversation.report, False
    for id, (place, row, *_) in rows.items():
        role, content = _ROLES[row["type"]], row.get("displayContent") or row.get("content")
        if not isinstance(content, str | list):
            report.skip(place, "It has no `content`.")
            continue
        text = conversation.extract_text(_typed(content) if role == turns.USER else content)
        # A compression adds its summary as the user's, and an acknowledgement as the model's.
        is_summary = role == turns.USER and _SUMMARY in text
        if is_summary or (follows_summary and role == turns.ASSISTANT):
            report.leave_out(turns.SYSTEM)
        elif text:
            yield Message(conversation, place, role, text, row.get("timestamp"), id, "")
        follows_summary = is_summary


def _typed(content: str | list[Any]) -> list[object]:
    """The parts of a prompt, with its texts as one: a file that it names spans several parts."""
    parts = [{"text": content}] if isinstance(content, str) else [*map(mapping_of, content)]
    text = "".join(text_of(part.get("text")) for part in parts)
    return [*filter(None, [typed_part(text)]), *(part for part in parts if "text" not in part)]
