"""Words for the journal's edits that the command and the site share."""

from thoughtline.records import Edit

CONCEPT_FIELDS = {
    "path": "topic",
    "successor": "merged into",
    "status": "status",
    "category_id": "category",
    "texts": "labels and notes",
    "links": "links",
}
"""The columns of a concept that mean something to a reader, and what to call them."""

_JUDGES = {"local": "the local judge", "llm": "the LLM", "agent": "an agent"}
_VERDICTS = {"merged": "merged", "replaced": "one replaced the other", "kept": "both kept"}


def review_event(edit: Edit) -> str:
    """What an edit did to a review, such as `opened by the local judge`."""
    if edit.after is None:
        return "withdrawn"
    status, by = edit.after.get("status"), ""
    if judge := edit.after.get("judge"):
        by = f" by {_JUDGES.get(judge, 'a reviewer')}"
    if edit.before is None or "opened_at" in edit.after:
        return f"opened{by}" if status in (None, "open") else "restored"
    if status in _VERDICTS:
        return f"settled{by}, {_VERDICTS[status]}"
    return {"open": "open again", "undone": "closed without a verdict", None: "new advice"}[status]
