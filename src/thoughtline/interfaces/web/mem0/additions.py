"""mem0's `add`: observes a conversation, or captures its messages as they are."""

import hashlib
import uuid
from datetime import datetime

import msgspec

from thoughtline.conversations.pipeline import observe
from thoughtline.errors import InvalidInput, shown
from thoughtline.interfaces.web.mem0.arguments import Add, Json, unsupported
from thoughtline.interfaces.web.mem0.caller import Caller
from thoughtline.interfaces.web.mem0.records import (
    IDS,
    USER,
    check_id,
    end_of,
    is_memory,
    project_for,
    read_time,
    revise,
    stored_metadata,
    to_memory,
)
from thoughtline.memory import Memory, session_of
from thoughtline.records import Thought
from thoughtline.store.stages import BY_MEM0
from thoughtline.text.english import is_a_request
from thoughtline.text.times import parse_time
from thoughtline.thoughts.fields import check_period

MAX_NOTE = 300
"""A lone message of up to this many characters is taken for a note to remember."""

_SPEAKERS = "user", "assistant"
_ROLES = *_SPEAKERS, "system", "developer", "tool", "function"


def add(caller: Caller, given: Add) -> Json:
    ids, messages = _ids(given), _messages(given)
    view = caller.view(project_for(ids))
    metadata = stored_metadata(given.metadata or {}) | {n: ids[n] for n in ids if n != USER}
    at = None if given.timestamp is None else read_time(given.timestamp, "timestamp")
    expires = given.expiration_date and end_of(given.expiration_date)
    for name, when in {"timestamp": at, "expiration_date": expires}.items():
        if when:  # Check it before anything is stored.
            parse_time(when, name)
    if at and expires:
        check_period(parse_time(at, "timestamp"), parse_time(expires, "expiration_date"))

    added: list[Thought] = []
    notice = None
    if given.infer:
        added, messages, notice = _observe(view, messages, metadata, at)
        if expires:
            added = [revise(view, each, {"valid_until": expires}) for each in added]
    spoken = [each for each in messages if each["role"] in _SPEAKERS and each.get("content")]
    if spoken:
        common = {"kind": "fact", "metadata": metadata, "at": at, "valid_until": expires}
        added += view.capture_many([common | _as_said(each, metadata) for each in spoken])
    results = {
        each.id: to_memory(each) | {"event": "ADD", "data": {"memory": each.content}}
        for each in added
    }
    message = notice or f"Memories added: {len(results)}."
    return {"status": "SUCCEEDED", "message": message, "results": [*results.values()]}


def _observe(
    view: Memory, messages: list[Json], metadata: Json, at: datetime | None
) -> tuple[list[Thought], list[Json], str | None]:
    """Return the new statements, the messages to capture as they are, and any model's failure."""
    # What was deleted and is added again comes back. In its own thread, it is not seen as a retry.
    thread = f"mem0 {uuid.uuid4().hex[:12]}"
    timed = [each | {"at": at.isoformat()} for each in messages] if at else messages
    seen = observe(session_of(view), timed, thread, metadata, True, None, redraws=True)
    notes: list[Json] = []
    is_read = seen.llm_calls or any(s.count for s in seen.steps if s.name == "reflect")
    if len(messages) == 1 and not is_read:
        # Apps call add("Likes pizza"), and the local reader knows only whole English sentences.
        turns = view.browse(thread=thread, kind="turn")
        notes = [messages[0] | {"content": turn.content} for turn in turns if _is_note(turn)]
    drawn = [each for each in seen.thoughts if is_memory(each) and not each.superseded_by]
    return drawn, notes, seen.notice


def _is_note(turn: Thought) -> bool:
    text = turn.content.strip()
    is_short = len(text) <= MAX_NOTE and "\n" not in text
    is_asking = text.endswith(("?", "？")) or is_a_request(text)
    return turn.metadata.get("role") == "user" and is_short and not is_asking


def _as_said(message: Json, metadata: Json) -> Json:
    """The fields that capture a message. It repeats a thought only if the metadata is the same."""
    author = message.get("name") or message["role"]
    fields = {"content": message["content"], "author": author, "source": BY_MEM0}
    if metadata:
        both = msgspec.json.encode([message["content"], metadata], order="sorted")
        fields["thread"] = f"mem0 {hashlib.sha256(both).hexdigest()[:12]}"
    return fields


def _ids(given: Add) -> dict[str, str]:
    """The ids, which one client sends as arguments and the other may send as `filters`."""
    ids: dict[str, str] = {}
    named = [(name, getattr(given, name)) for name in IDS]
    for name, value in [*named, *(given.filters or {}).items()]:
        if name not in IDS:
            raise unsupported(f"filter {shown(name)} in add", f"Give {', '.join(IDS)}.")
        if value is not None and ids.setdefault(name, check_id(value, name)) != value:
            raise InvalidInput(f"{name} is given twice, with different values. Give one.")
    return ids


def _messages(given: Add) -> list[Json]:
    if isinstance(given.messages, str):
        return [{"role": "user", "content": given.messages}]
    for number, message in enumerate(given.messages):
        if message.get("role") not in _ROLES:
            raise InvalidInput(f"messages[{number}] needs a role, such as user or assistant.")
        if not isinstance(message.get("content", 0), str) and not message.get("tool_calls"):
            raise unsupported("images and documents", f"Give messages[{number}] text as content.")
    return given.messages
