"""Writes to the terminal. Stored text never reaches it as markup or as an escape sequence."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from thoughtline.records import Progress

PIPED_WIDTH = 10_000
"""In a pipe nothing is wrapped, so that `grep` finds a phrase."""

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: object) -> str:
    return _CONTROL.sub("�", str(text).replace("\r\n", "\n"))


def say(text: object) -> None:
    print(safe(text))


def warn(text: object) -> None:
    print(" ".join(safe(text).split("\n")), file=sys.stderr)


def print_json(result: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result)) + b"\n")


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    """The last column wraps."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[Text(safe(cell)) for cell in row] for row in rows]
    table = Table(box=None, pad_edge=False, show_header=header is not None)
    count = len(cells[0])
    for place in range(count):
        last = place == count - 1
        name = header[place] if header else ""
        table.add_column(name, no_wrap=not last, overflow="fold", style="" if last else "dim")
    for row in cells:
        table.add_row(*row)
    console = Console(width=None if sys.stdout.isatty() else PIPED_WIDTH)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def progress_bars() -> Iterator[Progress | None]:
    """One bar for each step, on standard error if that is a terminal."""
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
