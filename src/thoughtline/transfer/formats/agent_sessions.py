"""Turns the messages of a coding agent's session into turns, whichever client wrote them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from thoughtline.transfer.formats import turns
from thoughtline.transfer.formats.fields import time_or_warn
from thoughtline.transfer.reader import Item

MAX_JOINED = 100_000
"""An answer longer than this many characters continues in a new turn."""
EVENTS, SUBAGENTS = "rows that are no messages", "messages of subagents"
REWOUND = "messages that were taken back"


@dataclass(slots=True)
class Message:
    conversation: turns.Conversation
    place: str
    role: str
    text: str
    """Empty for a prompt that no person typed. Such a prompt only ends the answer before it."""
    timestamp: object
    id: str
    cwd: str
    is_interjection: bool = False
    """True for what the user said while the agent worked, which does not end the agent's answer."""
    is_taken_back: bool = False


def to_turns(messages: Iterable[Message]) -> Iterator[Item]:
    """Yield turns, joining all that the assistant wrote between two prompts into one answer."""
    answer = None
    for message in _remaining(messages):
        if message.is_interjection:
            yield from _turn(message)
            continue
        is_answer = message.role == turns.ASSISTANT
        if answer and is_answer and answer.conversation is message.conversation:
            answer.text += f"\n\n{message.text}"
            if len(answer.text) > MAX_JOINED:
                yield from _turn(answer)
                answer = None
            continue
        if answer:
            yield from _turn(answer)
        answer = message if is_answer else None
        if not is_answer:
            yield from _turn(message)
    if answer:
        yield from _turn(answer)


def _remaining(messages: Iterable[Message]) -> Iterator[Message]:
    """The messages that were not taken back. The report gets the others, which may be stored."""
    for message in messages:
        report, thread = message.conversation.report, message.conversation.thread
        if not message.is_taken_back:
            yield message
            continue
        report.leave_out(REWOUND)
        if id := _id(message, time_or_warn(message.timestamp, message.place, report)):
            report.taken_back.setdefault(thread, set()).add(id)


def _id(message: Message, at: datetime | None) -> str:
    """A resumed session repeats earlier rows under a new session ID, so use the message's own."""
    return f"{message.id} {at}" if message.id and at else ""


def _turn(message: Message) -> Iterator[Item]:
    conversation = message.conversation
    conversation.metadata = {"cwd": message.cwd} if message.cwd else {}
    at = time_or_warn(message.timestamp, message.place, conversation.report)
    id = _id(message, at)
    conversation.id = "" if id else conversation.thread
    if item := conversation.turn(message.place, message.role, message.text, at, id):
        if id and message.role == turns.ASSISTANT:  # An earlier import may have read only a part.
            item.slot = id
        yield item
