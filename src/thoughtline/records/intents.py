"""Intents: learned mappings from users' phrases to an application's capabilities."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

Decision = Literal["explicit", "shortcut", "suggest", "ask"]
"""The caller named the capability (`explicit`), or should run it, suggest it, or ask the user."""
RunState = Literal["received", "resolved", "clarifying", "validated", "filled", "failed"]
EndState = Literal[RunState, "partial", "abandoned", "low_confidence"]
"""The state in which a run ended. Only a `filled` run is learned from."""
IntentStatus = Literal["shortcut", "learning", "corrected", "faded", "unavailable"]
EventKind = Literal["success", "followed", "correction"]


@dataclass(frozen=True, slots=True)
class Intent:
    """A learned link from a phrase to a capability."""

    phrase: str
    """The most recent wording. `normalized` is the form in which phrases are compared."""
    normalized: str
    capability: str
    status: IntentStatus
    weight: float
    """The link's strength, which rises with successes and decays over time."""
    share: float
    """This link's fraction of the total weight of the phrase's links."""
    count: int
    """Successes since the last correction, excluding those counted in `followed`."""
    followed: int
    """Runs that took the shortcut without asking the user."""
    corrections: int
    last_at: datetime
    similarity: float | None = None
    """In `Evidence`, for a similar phrase: its cosine similarity to the resolved text."""


@dataclass(frozen=True, slots=True)
class IntentEvent:
    id: str
    kind: EventKind
    phrase: str
    capability: str
    at: datetime
    actor: str
    run_id: str | None


@dataclass(frozen=True, slots=True)
class Thresholds:
    count: int
    share: float
    weight: float
    """A shortcut requires at least this `count`, `share` and `weight`."""
    similarity: float | None
    margin: float | None
    """A suggestion needs this `similarity`, and a lead in score of `margin`. None if disabled."""
    half_life_days: float


@dataclass(frozen=True, slots=True)
class Evidence:
    reason: str
    normalized: str
    phrases: list[Intent]
    """The phrase's own links, followed by those of the most influential similar phrases."""
    similarities: dict[str, float]
    """The text's similarity to each of the nearest capabilities, if it was computed."""
    thresholds: Thresholds
    scores: dict[str, float] = field(default_factory=dict)
    """How clearly the text means each of those capabilities and not the others, highest first."""


@dataclass(frozen=True, slots=True)
class IntentAnswer:
    text: str
    decision: Decision
    capability: str | None
    """None if the decision is `ask`."""
    candidates: list[str]
    """Choices to offer, `capability` first: the application's own list, or the phrase's links."""
    evidence: Evidence
    notice: str | None = None


@dataclass(frozen=True, slots=True)
class IntentExplanation(IntentAnswer):
    events: tuple[IntentEvent, ...] = ()
    """The most recent events behind the evidence, newest first."""


@dataclass(frozen=True, slots=True)
class Learned:
    intent: Intent | None
    """The link after the update. None if nothing was stored."""
    change_id: str | None
    notice: str | None = None
    """Why nothing was stored, or another warning."""


@dataclass(frozen=True, slots=True)
class Pruned:
    intents: list[Intent]
    change_id: str | None
    notice: str | None = None


@dataclass(frozen=True, slots=True)
class Capabilities:
    registered: list[str]
    removed: list[str]
    change_id: str | None = None


@dataclass(frozen=True, slots=True)
class IntentImport:
    """The result of importing intent events: `added` were new, and `known` were stored already."""

    added: int
    known: int
    change_id: str | None
    notice: str | None = None


@dataclass(frozen=True, slots=True)
class IntentExport:
    path: str
    intents: int
    events: int
