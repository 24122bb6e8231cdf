"""Prints the list of projects, and the result of a rename or a merge."""

import shlex
from collections.abc import Sequence

from thoughtline.interfaces.cli.terminal import print_table, say, warn
from thoughtline.records import SHORT_ID, Project, ProjectMove

_NOUNS = {
    "concepts": "topics",
    "statements": "vocabulary notes",
    "intent_events": "intent events",
    "retentions": "setting for keeping turns",
}


def projects(found: Sequence[Project]) -> None:
    rows = [
        (
            "*" * each.current,
            f"{each.thoughts:,}",
            f"{each.last_seen_at.astimezone():%Y-%m-%d}" if each.last_seen_at else "",
            each.name + f" (was {', '.join(each.former_names)})" * bool(each.former_names),
        )
        for each in found
    ]
    print_table(["", "Thoughts", "Last", "Project"], rows)


def moved(result: ProjectMove) -> None:
    say(f"{result.source} is now {result.target}. Thoughts moved: {result.thoughts:,}.")
    for table, count in result.duplicates.items():
        say(f"Both had the same {_NOUNS.get(table, table)}: {count:,}. The target's were kept.")
    if result.tokens_left_out:
        names = ", ".join(result.tokens_left_out)
        warn(f"These tokens are not for {result.target}, so create new ones: {names}.")
    undo = ["thoughtline", "undo", result.change_id[:SHORT_ID], "--project", result.target]
    say(f"Undo with: {shlex.join(undo)}")
