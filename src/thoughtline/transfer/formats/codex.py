"""Reads Codex's transcripts (`rollout-*.jsonl`), with a row for each model item and event."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from thoughtline.transfer.formats import turns
from thoughtline.transfer.formats.agent_sessions import EVENTS, SUBAGENTS, Message, to_turns
from thoughtline.transfer.formats.fields import label_of, list_of, mapping_of, text_of
from thoughtline.transfer.formats.json_records import Record, objects
from thoughtline.transfer.reader import Item, Report

_ROW_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")
_INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions\b|</?image\b[^>\n]*>\s*\Z|<(?:environment_context|skill"
    r"|\w+_instructions|user_shell_command|user_action|turn_aborted|subagent_notification"
    r"|hook_prompt)[ >])"
)
"""How the blocks start that Codex sends as the user's. Its newer versions label each block."""
_EDITOR_CONTEXT = re.compile(r"\A\s*# (?:Context from|Files mentioned).*?\n## My request.*?:", re.S)


def fits(record: dict[str, Any]) -> bool:
    return record.get("type") in _ROW_TYPES and isinstance(record.get("payload"), dict)


def read(records: Iterable[Record], report: Report) -> Iterator[Item]:
    messages: list[Message] = []
    conversation = turns.Conversation("", report.file[-200:], report)
    session: dict[str, Any] = {}
    cwd = ""
    for place, row, *_ in objects(records, report):
        kind, payload = row.get("type"), mapping_of(row.get("payload"))
        conversation.find_recalled(payload)
        if kind == "session_meta" and not session:  # A fork may repeat its parent's header.
            session = payload
            conversation.thread = label_of(session.get("id")) or conversation.thread
        if kind in ("session_meta", "turn_context"):
            cwd = label_of(payload.get("cwd")) or cwd
        if kind == "event_msg" and payload.get("type") == "thread_rolled_back":
            _roll_back(messages, payload.get("num_turns"))
        elif kind != "response_item":
            report.leave_out(EVENTS)
        elif "subagent" in mapping_of(session.get("source")):
            report.leave_out(SUBAGENTS)
        elif text := _text(conversation, place, payload):
            # Older versions give a message no ID. Its time and its role then identify it.
            role, id = payload["role"], label_of(payload.get("id")) or conversation.thread
            at = row.get("timestamp")
            messages.append(Message(conversation, place, role, text, at, f"{role} {id}", cwd))
    return to_turns(messages)


def _text(conversation: turns.Conversation, place: str, item: dict[str, Any]) -> str:
    """What the user or the assistant wrote in a model item. Hooks write as the `developer`."""
    role, content, report = item.get("role"), item.get("content"), conversation.report
    if role not in (turns.USER, turns.ASSISTANT):
        report.leave_out(turns.noise_of(text_of(role or item.get("type"))) or turns.SYSTEM)
        return ""
    if not isinstance(content, list):
        report.skip(place, "Its `payload` has no list as `content`.")
        return ""
    if role == turns.ASSISTANT:
        return conversation.extract_text(content)
    metadata = mapping_of(item.get("internal_chat_message_metadata_passthrough"))
    labels = dict(enumerate(list_of(metadata.get("content_item_kinds"))))
    typed = [block for n, block in enumerate(content) if _is_typed(block, labels.get(n))]
    if len(typed) < len(content):
        report.leave_out(turns.SYSTEM)
    return _EDITOR_CONTEXT.sub("", conversation.extract_text(typed)).strip()


def _is_typed(block: object, label: object) -> bool:
    is_users = label in (None, "unknown") or text_of(label).startswith("user.")
    return is_users and not _INJECTED.match(text_of(mapping_of(block).get("text")))


def _roll_back(messages: list[Message], prompts: object) -> None:
    """Take back the last `prompts` prompts, with their answers."""
    remaining = prompts if isinstance(prompts, int) else 0
    for message in reversed(messages):
        if remaining <= 0:
            return
        remaining -= message.role == turns.USER and not message.is_taken_back
        message.is_taken_back = True
