"""Converts between mem0's memories and thoughts.

A user is a project. The other ids are kept in a thought's metadata, under the keys that an import
from mem0 uses too.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time
from typing import Any

from thoughtline.conversations.metadata import RESERVED
from thoughtline.errors import InvalidInput, shown
from thoughtline.interfaces.web.mem0.arguments import Json
from thoughtline.memory import Memory, session_of
from thoughtline.records import Change, Thought
from thoughtline.store.stages import UPDATED_AT, is_unconfirmed
from thoughtline.text.values import check_name
from thoughtline.thoughts import revision

USER = "user_id"
LABELS = "agent_id", "app_id", "run_id"
IDS = USER, *LABELS
OWN_KEYS = {*IDS, UPDATED_AT, *RESERVED}
"""The keys of a thought's metadata that are not the caller's."""

_ESCAPE = "mem0:"
"""Goes before a caller's metadata key that is one of `OWN_KEYS`."""
_NO_USER = "mem0/"
"""Begins the name of a project that belongs to an agent, an app or a run, and not to a user."""


def check_id(value: object, name: str) -> str:
    if check_name(value, name) != value or value == "*":
        raise InvalidInput(f"{name} cannot be {shown(value)}. Give one id, without outer spaces.")
    if name == USER and str(value).startswith(_NO_USER):
        raise InvalidInput(f"user_id cannot begin with {_NO_USER}, which is reserved. Change it.")
    return str(value)


def project_for(ids: Mapping[str, str]) -> str:
    """The user's project. Without a user, that of the agent, or else the app, or else the run."""
    for name in IDS:
        if name in ids:
            return ids[name] if name == USER else f"{_NO_USER}{name}/{ids[name]}"
    raise InvalidInput(
        "The call does not say whose memories it means. Give a user_id, agent_id, app_id or run_id,"
        " in each alternative of a filter."
    )


def stored_metadata(given: Mapping[str, Any]) -> Json:
    return {
        _ESCAPE + key if key in OWN_KEYS or key.startswith(_ESCAPE) else key: value
        for key, value in given.items()
    }


def is_memory(thought: Thought) -> bool:
    """False for what mem0's callers do not see: turns, global thoughts, and what they deleted."""
    is_own = thought.project is not None and thought.kind != "turn"
    return is_own and not thought.archived and not is_unconfirmed(thought)


def to_memory(thought: Thought) -> Json:
    metadata, project = thought.metadata, str(thought.project)
    given = {k.removeprefix(_ESCAPE): value for k, value in metadata.items() if k not in OWN_KEYS}
    expires = thought.valid_until
    return {
        "id": thought.id,
        "memory": thought.content,
        USER: None if project.startswith(_NO_USER) else project,
        **{name: metadata.get(name) for name in LABELS},
        "metadata": given or None,
        "categories": [thought.category_id] if thought.category_id else [],
        "created_at": thought.at.isoformat(),
        UPDATED_AT: metadata.get(UPDATED_AT) or thought.at.isoformat(),
        "expiration_date": expires and expires.date().isoformat(),
    }


def to_history(thought: Thought, changes: Sequence[Change]) -> Iterator[Json]:
    """mem0's events for the journal's changes to a thought, which must be given oldest first."""
    text, memory = None, to_memory(thought)
    for change in changes:
        for edit in change.edits:
            if edit.subject != "thought" or edit.thought_id != thought.id:
                continue
            after, old = edit.after or {}, text
            text = after.get("content", text)
            if edit.after is None or after.get("archived"):
                event, new = "DELETE", None
            elif edit.before is None or "archived" in after:
                event, old, new = "ADD", None, text
            elif text != old or change.action == "revise":
                event, new = "UPDATE", text
            else:
                continue
            yield {
                "id": change.id,
                "memory_id": thought.id,
                "event": event,
                "old_memory": old,
                "new_memory": new,
                "input": [],
                USER: memory[USER],
                "categories": memory["categories"],
                **dict.fromkeys(["created_at", UPDATED_AT], change.at.isoformat()),
            }


def read_time(value: object, name: str) -> datetime:
    """Seconds since 1970, or ISO 8601. Without a time zone it is in UTC, as mem0's times are."""
    try:
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value, UTC)
        when = datetime.fromisoformat(str(value))
    except (ValueError, OverflowError, OSError):
        raise InvalidInput(
            f"{name} cannot be {shown(value)}. Give seconds since 1970, or a time like"
            " 2026-03-01T09:30:00Z."
        ) from None
    return when if when.tzinfo else when.replace(tzinfo=UTC)


def revise(view: Memory, thought: Thought, fields: Json) -> Thought:
    """Like `Memory.revise`, except that any past `expiration_date` hides a memory, as in mem0."""
    session = session_of(view)
    return revision.revise(session, thought.id, fields, "revise", None, checks_period=False)


def end_of(day: date) -> datetime:
    return datetime.combine(day, time.max, UTC)
