"""Imports of the samples and of a large export, the round trip, and reflection."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import chat_export
from benchmarks.stores import PROJECT, scratch
from benchmarks.systems import parser, print_table
from thoughtline import Memory

LABELS = Path(__file__).with_name("labels")
COMMAND = [sys.executable, "-m", "thoughtline"]
MODELS = "intfloat/e5-small-v2", "none"


def samples(data: Path) -> None:
    def rows() -> Iterator[tuple[object, ...]]:
        questions = {row["file"]: row for row in _labels("import_questions.tsv")}
        for path in sorted((data / "imports").glob("*/*")):
            asked = questions[name := f"{path.parent.name}/{path.name}"]
            with scratch() as memory, scratch() as copy, tempfile.TemporaryDirectory() as folder:
                first, second = memory.import_file(path), memory.import_file(path)
                hits = memory.recall(asked["question"]).hits
                ranks = (
                    n for n, hit in enumerate(hits, 1) if asked["answer"] in hit.thought.content
                )
                copy.import_file(memory.export_file(Path(folder, "export.jsonl")).path)
                is_equal = memory.browse(limit=None) == copy.browse(limit=None)
                yield (
                    name,
                    first.added,
                    len(first.skipped),
                    second.added,
                    next(ranks, "none"),
                    is_equal,
                )

    print_table(["File", "Added", "Skipped", "Added again", "Answer's rank", "Restored"], rows())


def large(data: Path, megabytes: int, flags: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        export, db = Path(folder, "conversations.json"), Path(folder, "memory.db")
        chat_export.write(data, export, megabytes * 1_000_000)
        Memory.open(db).close()
        started, searchable = time.monotonic(), None
        arguments = ["import", export, "--db", db, "--project", PROJECT, "--json", *flags]
        with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE) as importer:
            while searchable is None:
                time.sleep(2)
                with Memory.open(db, project=PROJECT, embedding_model="none") as memory:
                    if memory.browse(limit=1, thread="Last (the last)"):
                        found = memory.recall("zanzibar").hits[0].thought
                        assert found.content == chat_export.MARKER
                        searchable = time.monotonic() - started
            assert importer.stdout
            added = json.load(importer.stdout)["added"]
            peak = os.wait4(importer.pid, 0)[2].ru_maxrss * 1024 / 1e6
        seconds = f"{searchable:.0f} s", f"{time.monotonic() - started:.0f} s"
        header = ["Export", "Turns", "All text searchable", "Done", "Peak memory"]
        print_table(header, [(f"{megabytes} MB", f"{added:,}", *seconds, f"{peak:.0f} MB")])


def reflection(data: Path, split: str) -> None:
    rows = [row for row in _labels("user_messages.tsv") if row["split"] == split]
    lasting = sum(row["label"] != "none" for row in rows)

    def measure(model: str) -> tuple[str, str, str]:
        picked = []
        with scratch(embedding_model=model, inference_model="none") as memory:
            for number, row in enumerate(rows):
                own = memory.using(project=str(number))
                picked += [row["label"]] * bool(own.observe([("user", row["message"])]).thoughts)
        right = len(picked) - picked.count("none")
        return model, f"{right / len(picked):.0%}", f"{right / lasting:.0%}"

    print_table([f"Model, on the {split} messages", "Precision", "Recall"], map(measure, MODELS))


def _labels(name: str) -> list[dict[str, Any]]:
    lines = [line for line in (LABELS / name).read_text("utf-8").splitlines() if line[:1] != "#"]
    return [*csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=["samples", "large", "reflection"])
    options.add_argument("--megabytes", type=int, default=500)
    options.add_argument("--no-embed", action="store_true", help="stop when the text is in")
    options.add_argument("--tuning", action="store_true", help="not the held-out messages")
    arguments = options.parse_args()
    parts = {
        "samples": samples,
        "large": lambda data: large(data, arguments.megabytes, ["--no-embed"] * arguments.no_embed),
        "reflection": lambda data: reflection(data, "tuning" if arguments.tuning else "held-out"),
    }
    for name in arguments.parts or parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
