"""Long-term memory for AI agents that can explain and undo everything it does."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from thoughtline.errors import (
    Conflict,
    InvalidInput,
    ModelError,
    NotFound,
    StoreError,
    ThoughtlineError,
    UndoBlocked,
)
from thoughtline.records import (
    Backfill,
    Change,
    Check,
    Context,
    Edit,
    Hit,
    Import,
    Link,
    Linked,
    Maintenance,
    Problem,
    Recall,
    Related,
    Stats,
    Summary,
    Thought,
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
    "Context",
    "Edit",
    "Hit",
    "Import",
    "InvalidInput",
    "Link",
    "Linked",
    "Maintenance",
    "Memory",
    "ModelError",
    "NotFound",
    "Problem",
    "Recall",
    "Related",
    "Stats",
    "StoreError",
    "Summary",
    "Thought",
    "ThoughtlineError",
    "Topic",
    "UndoBlocked",
    "Why",
]

# Imported on first use, so that `thoughtline --help` does not wait for the database layer.
_LAZY = {"AsyncMemory": "thoughtline.async_memory", "Memory": "thoughtline.memory"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
