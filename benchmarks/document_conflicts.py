"""How many reviews real documents open, and how many planted contradictions are found.

Importing a set takes about a minute, most of it for the vectors.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.document_sets import SETS, fetch
from benchmarks.systems import print_table
from thoughtline import Memory, Review

_CHANGES = Path(__file__).parent / "labels/document_changes.tsv"


def measure(memory: Memory, name: str | None = None) -> Iterator[tuple[str, str]]:
    """Yield labelled figures for a project that holds imported documents and is consolidated.

    With the `name` of a set, it also plants that set's changed facts, and then undoes that.
    """
    thoughts, reviews = memory.stats().total, memory.reviews.list()
    retired = sum(review.status in ("merged", "replaced") for review in reviews)
    yield "Reviews for each 100 thoughts", f"{100 * len(reviews) / thoughts:.2f}"
    yield "Paragraphs retired", str(retired)
    if changes := _changes(name):
        for how, plant in (("captured", _capture), ("in another document", _import)):
            before = {each.id for each in memory.history(limit=None)}
            plant(memory, [*changes])
            memory.consolidate()
            opened = memory.reviews.list(status="open")
            found = sum(any(_is_of(each, *change) for each in opened) for change in changes.items())
            yield f"Changed facts found, {how}", f"{found} of {len(changes)}"
            for change in memory.history(limit=None):
                if change.id not in before:
                    memory.undo(change.id)


def _changes(name: str | None) -> dict[str, str]:
    """Each changed fact of a set, with words from the passage that it contradicts."""
    rows = (line.split("\t") for line in _CHANGES.read_text("utf-8").splitlines()[1:])
    return {fact: passage for own, passage, fact in rows if own == name}


def _capture(memory: Memory, facts: list[str]) -> None:
    memory.capture_many({"content": fact} for fact in facts)


def _import(memory: Memory, facts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "meeting.md")
        file.write_text("\n\n".join(["# Platform meeting", "## Outcomes", *facts]), "utf-8")
        memory.import_file(file)


def _is_of(review: Review, fact: str, passage: str) -> bool:
    return review.b_text.endswith(fact) and passage in " ".join(review.a_text.split())


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--work", type=Path, default=Path(".bench"), help="for the documents")
    options.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    arguments = options.parse_args()
    rows = []
    for name in arguments.sets:
        with (
            tempfile.TemporaryDirectory() as folder,
            Memory.open(Path(folder, "memory.db"), project=name, threads=1) as memory,
        ):
            memory.import_file(fetch(name, arguments.work / "documents"))
            started = time.process_time()
            result = memory.consolidate()
            seconds = time.process_time() - started
            rows.append((name, f"Consolidating {result.examined:,} thoughts", f"{seconds:.1f} s"))
            for review in result.reviews:
                print(f"{name}: {review.reason}")
            rows += [(name, *figure) for figure in measure(memory, name)]
    print_table(["Set", "Measure", "Result"], rows)


if __name__ == "__main__":
    main()
