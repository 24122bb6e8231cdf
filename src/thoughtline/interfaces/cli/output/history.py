"""Prints the journal's changes."""

from collections.abc import Sequence
from typing import Any

from thoughtline.interfaces.cli.output.thoughts import preview, readable
from thoughtline.interfaces.cli.terminal import print_table, say, warn
from thoughtline.interfaces.edit_wording import CONCEPT_FIELDS, review_event
from thoughtline.records import SHORT_ID, Change, Edit

EDITS_SHOWN = 3


def changes(history: Sequence[Change]) -> None:
    if not history:
        return warn("No changes.")
    rows = ((c.id[:SHORT_ID], readable(c.at), c.actor, c.action, _what(c)) for c in history)
    return print_table(["change", "time", "actor", "action", "what"], rows)


def change(change: Change) -> None:
    changes([change])


def whole_change(change: Change) -> None:
    say(f"{change.id}  {readable(change.at)}  {change.actor}  {change.action}")
    for line in [*_remarks(change), *map(_edit, change.edits)]:
        say(line)
    if change.excerpts:
        say("")
        rows = ((id[:SHORT_ID], preview(text, 80)) for id, text in sorted(change.excerpts.items()))
        print_table(["thought", "now reads"], rows)
    if len(change.edits) < change.edit_count:
        warn(f"{len(change.edits):,} of {change.edit_count:,} edits. See --limit and --offset.")


def _remarks(change: Change) -> list[str]:
    lines = [f"undoes {change.undoes[:SHORT_ID]}"] if change.undoes else []
    lines += [f"undone by {change.undone_by[:SHORT_ID]}"] if change.undone_by else []
    return lines + ([f"reason: {change.reason}"] if change.reason else [])


def _what(change: Change) -> str:
    lines = [*_remarks(change), *map(_edit, change.edits[:EDITS_SHOWN])]
    if change.edit_count > EDITS_SHOWN:
        more = change.edit_count - EDITS_SHOWN
        lines.append(f"and {more:,} more: see `change {change.id[:SHORT_ID]}`")
    return "\n".join(lines) or "(erased)"


def _edit(edit: Edit) -> str:
    owner = edit.thought_id[:SHORT_ID] if edit.thought_id else edit.subject
    if edit.subject == "review":
        other = (edit.after or edit.before or {})["other_id"] or ""
        return f"review of {owner} and {other[:SHORT_ID]}: {review_event(edit)}"
    if edit.subject in ("intent", "capability"):
        return _intent_edit(edit)
    if edit.subject == "record":
        return _record_edit(edit.before or {}, edit.after or {})
    if edit.subject == "concept":
        return _concept_edit(edit.before or {}, edit.after or {})
    if edit.before is not None and edit.after is not None:
        moves = (
            f"{name}: {preview(readable(edit.before[name]), 60)} → {preview(readable(new), 60)}"
            for name, new in edit.after.items()
            if name not in ("salience_reasons", "confidence_source", "superseded_at")
        )
        return f"~ {owner} {'; '.join(moves)}"
    row = edit.after or edit.before or {}
    match edit.subject:
        case "thought":
            what = preview(row.get("content", ""), 80)
        case "link":
            what = f"{row['relation']} {(row['other_id'] or '')[:SHORT_ID]}"
        case "job" | "token":
            return f"{edit.subject} {row['name']}"
        case "former_name":
            what = row["name"]
        case "retention":
            what = f"{row['turn_days']:g} days"
        case "statement":
            what = row["subject"]
        case "version":
            what = row["version"]
        case subject:
            what = f"{subject} {readable(row.get('path') or row.get('at'))}"
    return f"{'-' if edit.after is None else '+'} {owner} {what}"


def _intent_edit(edit: Edit) -> str:
    row = edit.after or edit.before or {}
    sign = "-" if edit.after is None or row.get("pruned") or row.get("removed") else "+"
    if edit.subject == "capability":
        return f"{sign} capability {row['id']}"
    return f'{sign} {row.get("kind", "event")} "{preview(row["phrase"], 60)}" → {row["capability"]}'


def record_text(data: dict[str, Any]) -> str:
    return ", ".join(value for value in data.values() if isinstance(value, str))


def _record_edit(before: dict[str, Any], after: dict[str, Any]) -> str:
    row, old, new = after or before, before.get("data", {}), after.get("data", {})
    name = f"{row['id'][:SHORT_ID]} {row.get('collection', 'record')}"
    if not (before and after):
        return f"{'+' if after else '-'} {name} {preview(record_text(old or new), 60)}"
    moves = (
        f"{field}: {preview(readable(old.get(field)), 60)} → {preview(readable(value), 60)}"
        for field, value in new.items()
        if value != old.get(field)
    )
    return f"~ {name} {'; '.join(moves)}"


def _concept_edit(before: dict[str, Any], after: dict[str, Any]) -> str:
    if not (before and after):
        return f"{(after or before)['path']} {'enters' if after else 'leaves'} the registry"
    moves = [
        f"{label}: {preview(readable(before[name] or []), 60)} → {preview(readable(new or []), 60)}"
        for name, label in CONCEPT_FIELDS.items()
        if (new := after.get(name)) != before.get(name)
    ]
    return f"~ {before['path']} {'; '.join(moves)}".rstrip()
