"""Reads Claude.ai's export: conversations, and the memories that Claude wrote as Markdown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from thoughtline.errors import InvalidInput
from thoughtline.transfer.formats import turns
from thoughtline.transfer.formats.fields import label_of, list_of, mapping_of, text_of, time_or_warn
from thoughtline.transfer.formats.json_records import Record, objects
from thoughtline.transfer.formats.markdown import read_markdown
from thoughtline.transfer.reader import Item, Report

_ROLES = {"human": turns.USER, "user": turns.USER, "assistant": turns.ASSISTANT}


def fits(record: dict[str, Any]) -> bool:
    return "chat_messages" in record


def fits_memories(record: dict[str, Any]) -> bool:
    return "conversations_memory" in record or "project_memories" in record


def read(records: Iterable[Record], report: Report) -> Iterator[Item]:
    for place, chat, within, _ in objects(records, report):
        if isinstance(chat.get("chat_messages"), list):
            yield from _conversation(place, chat, report)
        elif within != "":
            report.skip(place, "It has no list of `chat_messages`, so it is no conversation.")


def read_memories(records: Iterable[Record], report: Report) -> Iterator[Item]:
    for place, record, *_ in objects(records, report):
        projects = record.get("project_memories")
        notes = [("Claude's memory", record.get("conversations_memory"))]
        for name, note in mapping_of(projects).items() or enumerate(list_of(projects), 1):
            notes.append((f"Claude's memory of project {label_of(name)[:8]}", note))
        if not fits_memories(record):
            report.skip(place, "It has neither `conversations_memory` nor `project_memories`.")
        for title, note in notes:
            try:
                if not isinstance(note, str | None):
                    raise InvalidInput("It is not text.")
                for item in read_markdown(note or "", title, report):
                    item.place = place + item.place
                    item.fields["thread"] = title
                    yield item
            except InvalidInput as error:
                report.skip(place, f"{title}: {error}")


def _abandoned(messages: list[dict[str, Any]], leaf: str) -> set[str]:
    """The IDs of the messages that an edit or a retry replaced, and of all that followed them.

    The active branch ends at `leaf`, or else at the latest message. Only branches that fork from it
    count, so a message with no parent, or with one that the export lacks, is kept.
    """
    parents = {text_of(m.get("uuid")): text_of(m.get("parent_message_uuid")) for m in messages}
    parents.pop("", None)
    children = defaultdict(list)
    for id, parent in parents.items():
        children[parent].append(id)
    if leaf not in parents:
        times = {text_of(each.get("uuid")): text_of(each.get("created_at")) for each in messages}
        leaves = [id for id in parents if id not in children]
        leaf = max(reversed(leaves), key=times.__getitem__, default="")
    active: set[str] = set()
    while leaf in parents and leaf not in active:
        active.add(leaf)
        leaf = parents[leaf]
    forks = {parents[id] for id in active} - {""}
    abandoned = [id for parent in forks for id in children.pop(parent) if id not in active]
    for id in abandoned:  # The list grows as it is walked.
        abandoned += children.pop(id, [])
    return {*abandoned}


def _conversation(place: str, chat: dict[str, Any], report: Report) -> Iterator[Item]:
    title, began = label_of(chat.get("name")), chat.get("created_at")
    id = label_of(chat.get("uuid") or began) or place
    conversation = turns.Conversation(
        id, turns.titled(title, id), report, time_or_warn(began, place, report)
    )
    messages = [*map(mapping_of, chat["chat_messages"])]
    abandoned = _abandoned(messages, text_of(chat.get("current_leaf_message_uuid")))
    for number, message in enumerate(messages, 1):
        if text_of(message.get("uuid")) in abandoned:
            report.leave_out("messages on abandoned branches")
            continue
        conversation.find_recalled(message)
        if not (role := _ROLES.get(text_of(message.get("sender")).lower())):
            report.skip(place, f"Message {number} is from neither `human` nor `assistant`.")
            continue
        # Prefer the blocks: when a message has them, its `text` also includes reasoning.
        blocks = list_of(message.get("content"))
        text = conversation.extract_text(blocks)
        if not text and all(mapping_of(block).get("type") == "text" for block in blocks):
            text = conversation.extract_text(message.get("text") or text_of(message.get("content")))
        for _ in [*list_of(message.get("attachments")), *list_of(message.get("files"))]:
            report.leave_out(turns.MEDIA)
        at = time_or_warn(message.get("created_at"), place, report)
        if turn := conversation.turn(place, role, text, at, label_of(message.get("uuid"))):
            yield turn
