"""Writes to the terminal. Stored text never reaches it as markup or as an escape sequence."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import click
import msgspec

from thoughtline.errors import InvalidInput
from thoughtline.records import Progress

MIN_WIDTH = 30

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: object) -> str:
    return _CONTROL.sub("�", str(text).replace("\r\n", "\n"))


def say(text: object) -> None:
    print(safe(text))


def warn(text: object) -> None:
    print(" ".join(safe(text).split("\n")), file=sys.stderr)


def _answer(question: str, offered: Sequence[str]) -> str | None:
    """The offered answer that the user gave, or its initial, else "no". None if the input ends."""
    keys = "/".join(each[0] for each in offered)
    print(safe(question), f"[{keys}/N] ", end="", file=sys.stderr, flush=True)
    if line := sys.stdin.buffer.readline(80):
        given = line.strip().lower().decode(errors="replace")
        return next((each for each in offered if given in (each, each[0])), "no")
    print(file=sys.stderr)
    return None


def agrees(question: str) -> bool | None:
    """Ask a yes-or-no question. None if the input ends without an answer."""
    answer = _answer(question, ["yes"])
    return None if answer is None else answer == "yes"


def choose(question: str, offered: Sequence[str]) -> str:
    """Ask a question, and raise unless the answer is one of those offered."""
    if (answer := _answer(question, offered)) is None:
        raise InvalidInput(
            "Nothing was done: there was no answer. Pass --yes to skip the question."
        )
    if answer not in offered:
        raise click.Abort
    return answer


def confirm(question: str) -> None:
    """Ask a yes-or-no question, and raise unless the answer is yes."""
    choose(question, ["yes"])


def print_json(result: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result)) + b"\n")


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    """Print a table. The last column wraps, but not in a pipe, so that `grep` finds a phrase."""
    cells = [[safe(cell) for cell in row] for row in ([header, *rows] if header else rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)][:-1]
    margin = sum(widths) + 2 * len(widths)
    room = max(MIN_WIDTH, shutil.get_terminal_size().columns - margin)
    for *labels, text in cells:
        lines = text.split("\n")
        if sys.stdout.isatty():
            lines = [part for line in lines for part in textwrap.wrap(line, room) or [""]]
        left = "".join(label.ljust(width + 2) for label, width in zip(labels, widths, strict=True))
        click.echo(click.style(left, dim=True) + f"\n{' ' * margin}".join(lines))


@contextmanager
def progress_bars() -> Iterator[Progress | None]:
    """Show a progress bar for each step, on standard error if that is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        steps: dict[str, progress.TaskID] = {}

        def report(step: str, done: int, total: int) -> None:
            if step not in steps:
                steps[step] = bars.add_task(step)
            bars.update(steps[step], completed=done, total=total)

        yield report
