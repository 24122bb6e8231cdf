"""A person's edit of a thought in a form, where every field is text."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from thoughtline.records import Thought
from thoughtline.session import Session
from thoughtline.store.rows import find_thought
from thoughtline.text.times import to_datetime, to_local
from thoughtline.thoughts.fields import digest
from thoughtline.thoughts.preconditions import last_change
from thoughtline.thoughts.revision import revise


class Clash(NamedTuple):
    """A field that someone else changed while it was being edited."""

    name: str
    theirs: str
    ours: str
    actor: str | None
    """None if no change did it, as when automatic filing has given a topic."""
    at: datetime | None


class TextEdit:
    """An edit of a thought's `editable_text`, with optimistic locking for each field.

    `base` holds the `field_versions` from when the edit began, and `texts` what was submitted.
    """

    def __init__(self, thought: Thought, texts: Mapping[str, str], base: Mapping[str, str]) -> None:
        self._id = thought.id
        self._base = {name: base.get(name, own) for name, own in field_versions(thought).items()}
        self.edited = {
            name: texts[name]
            for name, version in self._base.items()
            if name in texts and _version(texts[name]) != version
        }
        self.was_saved_before = False
        """True if `save` found its own edit in place, as after a double click."""

    def save(self, session: Session, reason: str | None) -> None:
        """Write only the edited fields. Raises `EditConflict` rather than overwrite another's."""

        def overwritten(before: Thought, after: Thought) -> list[str]:
            changed = self._changed(before)
            old, new = editable_text(before), editable_text(after)
            self.was_saved_before = bool(changed) and old == new
            return [name for name in changed if old[name] != new[name]]

        if given := {name: _parse(name, text) for name, text in self.edited.items()}:
            revise(session, self._id, given, "revise", reason, overwritten)

    def clashes(self, session: Session, thought: Thought) -> list[Clash]:
        """What saving over `thought`, as it is now, would replace, and whose that is."""
        found, theirs = [], editable_text(thought)
        with session.database.read() as connection:
            key = find_thought(connection, session.project, thought.id).key
            for name in self._changed(thought):
                change = last_change(connection, key, [name])
                by = (change.actor, to_datetime(change.at)) if change else (None, None)
                found.append(Clash(name, theirs[name], self.edited[name], *by))
        return [each for each in found if each.theirs != each.ours]

    def _changed(self, thought: Thought) -> list[str]:
        versions = field_versions(thought)
        return [name for name in self.edited if versions[name] != self._base[name]]


def field_versions(thought: Thought) -> dict[str, str]:
    """A hash of each editable field, by which a concurrent change is detected."""
    return {name: _version(text) for name, text in editable_text(thought).items()}


def editable_text(thought: Thought) -> dict[str, str]:
    """The fields that a person can edit, as text. An automatic category is shown as empty."""
    until = thought.valid_until
    return {
        "content": thought.content.replace("\r\n", "\n").replace("\r", "\n"),
        "kind": thought.kind,
        "topics": "\n".join(topic.path for topic in thought.topics),
        "category": (thought.category_source == "user" and thought.category_id) or "",
        "confidence": "" if thought.confidence is None else f"{thought.confidence:g}",
        "outcome": thought.outcome or "",
        "valid_until": f"{to_local(until):%Y-%m-%dT%H:%M}" if until else "",
        "author": thought.author or "",
        "source": thought.source or "",
    }


def _parse(name: str, text: str) -> Any:
    if name == "topics":
        return [each for each in text.replace(",", "\n").split("\n") if each.strip()]
    with suppress(ValueError):
        if name == "confidence":
            return float(text.replace(",", "."))
    return text if name == "content" else text.strip() or None


def _version(text: str) -> str:
    return digest(text)[:16]
