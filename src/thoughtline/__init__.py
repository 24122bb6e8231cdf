"""Long-term memory for AI agents that can explain and undo everything it does."""

# ruff: noqa: F403, F405 (`__all__` lists the public names)
from importlib import import_module
from typing import TYPE_CHECKING, Any

from thoughtline.errors import (
    Conflict,
    EditConflict,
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

if TYPE_CHECKING:
    from thoughtline.async_memory import AsyncMemory
    from thoughtline.intents.runs import IntentRun
    from thoughtline.memory import Memory
    from thoughtline.records import *
    from thoughtline.settings import Settings

__all__ = [
    "Affected",
    "AgentUsage",
    "Answer",
    "AsyncMemory",
    "Backfill",
    "Capabilities",
    "Captured",
    "Change",
    "Check",
    "Concept",
    "Conflict",
    "Consolidation",
    "Context",
    "Copy",
    "Drift",
    "EarlierProject",
    "Edit",
    "EditConflict",
    "ErasePreview",
    "Erasure",
    "Evidence",
    "Export",
    "Facets",
    "FarApart",
    "FileChange",
    "Filing",
    "Folder",
    "Forbidden",
    "Health",
    "Hit",
    "Import",
    "IndexUnavailable",
    "Intent",
    "IntentAnswer",
    "IntentEvent",
    "IntentExplanation",
    "IntentExport",
    "IntentImport",
    "IntentRun",
    "InvalidInput",
    "Job",
    "JobReport",
    "Judgement",
    "Kind",
    "Learned",
    "Link",
    "Linked",
    "Maintenance",
    "Memory",
    "ModelError",
    "NotFound",
    "Observation",
    "ObservationJob",
    "Outcome",
    "Page",
    "Problem",
    "Project",
    "ProjectErasure",
    "ProjectExport",
    "ProjectMove",
    "Pruned",
    "Recall",
    "Refinement",
    "Related",
    "ResolvedReviews",
    "Retention",
    "Review",
    "Run",
    "Schedule",
    "Settings",
    "Settled",
    "Settlement",
    "SkosExport",
    "SkosImport",
    "Spent",
    "Stats",
    "Step",
    "StoreError",
    "SuggestedMerge",
    "Summary",
    "Suspect",
    "Sync",
    "TaxonomyChange",
    "Thought",
    "ThoughtlineError",
    "Thresholds",
    "Token",
    "Topic",
    "TopicNode",
    "TopicPair",
    "Unauthorized",
    "UndoBlocked",
    "Unsettled",
    "Verdict",
    "WeeklySummary",
    "Why",
]

# Imported on first use, so that importing the package stays fast. The rest are records.
_LAZY = {
    "AsyncMemory": "thoughtline.async_memory",
    "Memory": "thoughtline.memory",
    "IntentRun": "thoughtline.intents.runs",
    "Settings": "thoughtline.settings",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY.get(name, "thoughtline.records")), name)
