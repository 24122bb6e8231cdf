"""Prints the list of projects, and the results of the verbs that manage them."""

import shlex
from collections.abc import Sequence

import click
import msgspec

from thoughtline.interfaces.cli.terminal import print_table, say, warn
from thoughtline.records import (
    SHORT_ID,
    Project,
    ProjectErasure,
    ProjectExport,
    ProjectMove,
    Retention,
)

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
            each.name
            + f" (was {', '.join(each.former_names)})" * bool(each.former_names)
            + (f" (keeps turns for {each.turn_days:g} days)" if each.turn_days else ""),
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


def exported(result: ProjectExport) -> None:
    click.echo(msgspec.json.Encoder().encode_lines(result.lines), nl=False)


def erased(result: ProjectErasure) -> None:
    say(f"Erased {result.name}. Thoughts: {result.thoughts:,}. Tokens: {result.tokens:,}.")
    if result.notice:
        warn(result.notice)


def retention(result: Retention) -> None:
    if result.turn_days is None:
        say(f"{result.name} keeps its turns for good.")
    else:
        say(f"The job `expire` erases the turns of {result.name} after {result.turn_days:g} days.")
