"""Reads Claude Code's transcripts, with a row for each message, block, tool result and event."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from thoughtline.transfer.formats import turns
from thoughtline.transfer.formats.agent_sessions import EVENTS, SUBAGENTS, Message, to_turns
from thoughtline.transfer.formats.fields import label_of, list_of, mapping_of, text_of
from thoughtline.transfer.formats.json_records import Record, objects
from thoughtline.transfer.reader import Item, Report

OTHER_AGENTS = "messages of other agents"

_NOISE_FLAGS = {
    "isSidechain": SUBAGENTS,
    "isMeta": turns.SYSTEM,
    "isCompactSummary": turns.SYSTEM,
    "isApiErrorMessage": turns.SYSTEM,
}
_AGENT_ORIGINS = ("task-notification", "peer", "coordinator", "auto-continuation")
_AGENT_MESSAGE = re.compile(
    r"\s*(?:Another Claude session sent a message.*\s*)?"
    r"<(?:(?:teammate|agent|cross-session)-message|task-notification)[\s>]"
)
_REFUSAL = re.compile(
    r"The user doesn't want to proceed with this tool use\..*? the user said:\s*"
    r"(?!\s|The user wants to clarify)(.*?)(?:\n\nNote: The user's next message.*)?",
    re.DOTALL,
)


class _Branches:
    """Finds what a rewind took back. Rows form a tree, and a rewind leaves its branch in the file.

    Parallel tool calls also fork the tree, so only two prompts after the same message count.
    """

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._last_messages: dict[str, str] = {}
        """For each row, the nearest row at or above it that is not an event or an attachment."""
        self._prompts: dict[str, str] = {}
        """For each prompt, in the file's order, the message that it follows."""

    def add(self, row: dict[str, Any]) -> None:
        id, parent = label_of(row.get("uuid")), label_of(row.get("parentUuid"))
        if not id or id in self._parents:
            return
        self._parents[id] = parent or label_of(row.get("logicalParentUuid"))
        is_message = row.get("type") in (turns.USER, turns.ASSISTANT) and not _noise(row)
        follows = self._last_messages.get(parent, parent)
        self._last_messages[id] = id if is_message or not parent else follows
        if is_message and row["type"] == turns.USER and not _is_result(row) and _is_typed(row):
            # A first prompt has no parent. Newer versions number it, so a rewind to it shows too.
            is_first = mapping_of(row.get("turnPosition")).get("promptIndex") == 1
            self._prompts[id] = follows or (label_of(row.get("sessionId")) if is_first else id)

    def rewound(self) -> set[str]:
        """The IDs of the prompts that a later one replaced, and of the rows below them."""
        numbers = {id: number for number, id in enumerate(self._prompts)}
        latest_after = {self._prompts[id]: number for id, number in numbers.items()}
        latest_below = dict(numbers)
        for id, parent in reversed(self._parents.items()):
            latest_below[parent] = max(latest_below.get(parent, -1), latest_below.get(id, -1))
        # A branch that got another prompt after the fork is in use, as in a second window.
        found = {id for id, at in self._prompts.items() if latest_below[id] < latest_after[at]}
        for id, parent in self._parents.items():
            if parent in found:
                found.add(id)
        return found


def fits(record: dict[str, Any]) -> bool:
    is_message = record.get("type") in (turns.USER, turns.ASSISTANT) and "message" in record
    return is_message or ("type" in record and bool(record.keys() & {"sessionId", "leafUuid"}))


def read(records: Iterable[Record], report: Report) -> Iterator[Item]:
    branches = _Branches()
    messages = [*_messages(records, report, branches)]
    rewound = branches.rewound()
    for message in messages:
        message.is_taken_back = message.id in rewound
    return to_turns(messages)


def _messages(records: Iterable[Record], report: Report, branches: _Branches) -> Iterator[Message]:
    conversations: dict[str, turns.Conversation] = {}
    session = report.file[-200:]
    for place, row, *_ in objects(records, report):
        session = label_of(row.get("sessionId")) or session
        if session not in conversations:
            conversations[session] = turns.Conversation("", session, report)
        conversation = conversations[session]
        conversation.find_recalled(row)
        branches.add(row)
        is_queued = mapping_of(row.get("attachment")).get("type") == "queued_command"
        if not is_queued and row.get("type") not in (turns.USER, turns.ASSISTANT):
            report.leave_out(EVENTS)
            continue
        if noise := _noise(row):
            report.leave_out(noise)
            continue
        if not (text := conversation.extract_text(_content(row, place, report))):
            continue
        role = turns.USER if is_queued else row["type"]
        if role == turns.USER and not _is_typed(row):
            report.leave_out(OTHER_AGENTS)
            text = ""
        id, cwd = label_of(row.get("uuid")), label_of(row.get("cwd"))
        interjects = is_queued or "toolUseResult" in row
        yield Message(conversation, place, role, text, row.get("timestamp"), id, cwd, interjects)


def _content(row: dict[str, Any], place: str, report: Report) -> object:
    """The content of a message or a queued prompt, or the user's words in a tool's result."""
    if "toolUseResult" in row:
        report.leave_out(turns.TOOLS)
        return _feedback(row) or _answers(mapping_of(row.get("toolUseResult")))
    if not isinstance(content := _written(row), str | list):
        report.skip(place, "Its `message` has no `content`.")
        return ""
    return content


def _written(row: dict[str, Any]) -> object:
    queued = mapping_of(row.get("attachment")).get("prompt")
    return mapping_of(row.get("message")).get("content", queued)


def _blocks(row: dict[str, Any]) -> list[dict[str, Any]]:
    content = _written(row)
    return [{"text": content}] if isinstance(content, str) else [*map(mapping_of, list_of(content))]


def _noise(row: dict[str, Any]) -> str | None:
    flags = mapping_of(row.get("attachment")) | row
    return next((what for flag, what in _NOISE_FLAGS.items() if flags.get(flag)), None)


def _is_result(row: dict[str, Any]) -> bool:
    return "toolUseResult" in row or any(b.get("type") == "tool_result" for b in _blocks(row))


def _is_typed(row: dict[str, Any]) -> bool:
    """False for what another agent or a background task sent in the user's role."""
    fields = mapping_of(row.get("attachment")) or row
    origin = mapping_of(fields.get("origin")).get("kind")
    if origin in _AGENT_ORIGINS or fields.get("commandMode", "prompt") != "prompt":
        return False
    texts = (text_of(block.get("text")) for block in _blocks(row))
    return origin == "human" or not any(map(_AGENT_MESSAGE.match, texts))


def _feedback(row: dict[str, Any]) -> str:
    """What the user typed when refusing a tool call."""
    if "permissionDecision" in row or "userFeedback" in row:  # Newer versions keep it apart.
        return "" if row.get("feedbackTyped") is False else text_of(row.get("userFeedback"))
    errors = (text_of(block.get("content")) for block in _blocks(row) if block.get("is_error"))
    return next((found[1] for found in map(_REFUSAL.fullmatch, errors) if found), "")


def _answers(result: dict[str, Any]) -> str:
    """The user's answers to the agent's questions. A question is quoted, as it is the agent's."""
    answers = mapping_of(result.get("answers")) if "questions" in result else {}
    annotations, paragraphs = mapping_of(result.get("annotations")), []
    for question, answer in answers.items():
        chosen = ", ".join(map(text_of, list_of(answer) or [answer]))
        notes = text_of(mapping_of(annotations.get(question)).get("notes"))
        if said := f"{chosen.replace(' (Recommended)', '')}\n{notes}".strip():
            paragraphs.append(f"> {' '.join(question.split())}\n{said}")
    return "\n\n".join(paragraphs)
