"""Prints registered folders and the results of syncing them."""

from collections.abc import Sequence

from thoughtline import records
from thoughtline.interfaces.cli.output.thoughts import problems, undo_hint
from thoughtline.interfaces.cli.terminal import print_table, say, warn
from thoughtline.records import SHORT_ID

MAX_LISTED = 40

_NONE = "No folder is registered. `thoughtline folders add PATH` keeps one in sync."


def folders(found: Sequence[records.Folder]) -> None:
    if not found:
        say(_NONE)
        return
    rows = ((f"{f.files:,}", f.scope, (f.change_id or "none")[:SHORT_ID], f.path) for f in found)
    print_table(["notes", "scope", "last change", "folder"], rows)
    for each in found:
        if each.problem:
            warn(f"{each.path} was not synced. {each.problem}")
        if each.skipped:
            count = f"{len(each.skipped):,}, such as {each.skipped[0]}"
            warn(f"Skipped in {each.path}: {count}. `thoughtline folders sync` says why.")
        if each.is_undone:
            warn(
                f"The last sync of {each.path} was undone. That holds until its files change again,"
                " or until `thoughtline folders sync`."
            )


def added(result: records.Sync) -> None:
    sync(result)
    if not result.dry_run:
        say("The folder is registered. Jobs and hooks now keep it in sync.")


def synced(results: Sequence[records.Sync]) -> None:
    if not results:
        say(_NONE)
    for each in results:
        sync(each)


def removed(result: records.Sync) -> None:
    outcome = f"Thoughts retired: {result.expired:,}." if result.files else "Its thoughts stay."
    problems("Warning", result.warnings)
    say(f"{result.folder} is no longer synced. {outcome}")
    undo_hint(result.change_id)


def sync(result: records.Sync) -> None:
    if result.problem:
        warn(f"{result.folder} was not synced. {result.problem}")
        return
    problems("Warning", result.warnings)
    problems("Skipped", result.skipped)
    if not result.files:
        say(f"{result.folder}: nothing to change.")
        return
    # Among thousands of new files, the few that lose thoughts are the ones to see.
    listed = sorted(result.files, key=lambda each: each.status == "new")[:MAX_LISTED]
    print_table(None, ((each.status, _path(each), _counts(each)) for each in listed))
    if more := len(result.files) - len(listed):
        say(f"And {more:,} more files. --json lists them all.")
    say(f"Thoughts of {result.folder}: {_counts(result)}.")
    if result.dry_run:
        say("This was a dry run, so nothing has changed.")
    undo_hint(result.change_id)


def _path(change: records.FileChange) -> str:
    is_renamed = change.moved_from not in (None, change.path)
    return f"{change.moved_from} -> {change.path}" if is_renamed else change.path


def _counts(result: records.Sync | records.FileChange) -> str:
    counts = {name: getattr(result, name) for name in ("added", "superseded", "expired", "updated")}
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
