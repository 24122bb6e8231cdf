"""Long-term memory for AI agents that can explain and undo everything it does."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from thoughtline.errors import (
    Conflict,
    Forbidden,
    IndexUnavailable,
    InvalidInput,
    ModelError,
    NotFound,
    StoreError,
    ThoughtlineError,
    Unauthorized,
    UndoBlocked,
)
from thoughtline.records import (
    Backfill,
    Change,
    Check,
    Consolidation,
    Context,
    Drift,
    Edit,
    Facets,
    Hit,
    Import,
    Job,
    JobReport,
    Link,
    Linked,
    Maintenance,
    Move,
    Problem,
    Recall,
    Related,
    Review,
    Run,
    Schedule,
    Stats,
    Summary,
    Suspect,
    Thought,
    Token,
    Topic,
    Why,
)

if TYPE_CHECKING:
    from thoughtline.async_memory import AsyncMemory
    from thoughtline.memory import Memory

__all__ = [
    "AsyncMemory",
    "Backfill",
    "Change",
    "Check",
    "Conflict",
    "Consolidation",
    "Context",
    "Drift",
    "Edit",
    "Facets",
    "Forbidden",
    "Hit",
    "Import",
    "IndexUnavailable",
    "InvalidInput",
    "Job",
    "JobReport",
    "Link",
    "Linked",
    "Maintenance",
    "Memory",
    "ModelError",
    "Move",
    "NotFound",
    "Problem",
    "Recall",
    "Related",
    "Review",
    "Run",
    "Schedule",
    "Stats",
    "StoreError",
    "Summary",
    "Suspect",
    "Thought",
    "ThoughtlineError",
    "Token",
    "Topic",
    "Unauthorized",
    "UndoBlocked",
    "Why",
]

# Imported on first use, so that `thoughtline --help` does not wait for the database layer.
_LAZY = {"AsyncMemory": "thoughtline.async_memory", "Memory": "thoughtline.memory"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
