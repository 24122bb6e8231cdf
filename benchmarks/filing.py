"""How well thoughts are filed without an LLM, and whether vocabularies survive a round trip."""

import csv
import random
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

from rdflib import Graph
from rdflib.compare import to_canonical_graph

from benchmarks.datasets import read_lines
from benchmarks.stores import scratch
from benchmarks.systems import parser, print_table

MIN_FOLDER = 10
LABELS = Path(__file__).with_name("labels") / "markdown_categories.tsv"
STATEMENTS = LABELS.with_name("statement_categories.tsv")
HELD_OUT, SEED = 150, 6

TEXTS: dict[str, Callable[[dict[str, Any]], str]] = {
    "Title and first paragraph": lambda row: f"{row['title']}\n{row['first_paragraph']}",
    "First paragraph": lambda row: row["first_paragraph"] or row["title"],
}


def topics(data: Path) -> None:
    folders = defaultdict(list)
    for row in read_lines(data / "topics/til.jsonl"):
        folders[row["folder"]].append(row)
    large = [rows for rows in folders.values() if len(rows) >= MIN_FOLDER]
    even, odd = ([row for rows in large for row in rows[start::2]] for start in (0, 1))

    def accuracy(text: Callable[..., str], filed: list[Any], rest: list[Any], **more: Any) -> str:
        with scratch(**more) as memory:
            memory.capture_many({"content": text(r), "topics": [r["folder"]]} for r in filed)
            thoughts = memory.capture_many({"content": text(row)} for row in rest)
            memory.maintain()
            given = ([topic.path for topic in memory.get(each.id).topics[:1]] for each in thoughts)
            right = [own == [row["folder"]] for own, row in zip(given, rest, strict=True)]
        return f"{fmean(right):.1%} of {len(right)}"

    print_table(
        [f"First topic right, {len(large)} folders", "Even ones filed", "Odd ones", "No model"],
        (
            [
                name,
                accuracy(text, even, odd),
                accuracy(text, odd, even),
                accuracy(text, even, odd, embedding_model="none"),
            ]
            for name, text in TEXTS.items()
        ),
    )


def categories(data: Path, *, held_out: bool) -> None:
    with LABELS.open(encoding="utf-8") as file:
        labels = {row["source"]: row["category"] for row in csv.DictReader(file, delimiter="\t")}
    sample = {*random.Random(SEED).sample(sorted(labels), HELD_OUT)}
    chosen = sorted(sample if held_out else labels.keys() - sample)
    with scratch() as memory:
        memory.import_file(data / "imports/markdown")
        thoughts = {each.source: each for each in memory.browse(limit=1000, include_hidden=True)}
    sources = Counter(each.category_source for each in thoughts.values())
    wanted = Counter(labels[source] for source in chosen)
    right = Counter(labels[s] for s in chosen if thoughts[s].category_id == labels[s])
    print_table(
        ["Markdown samples", "Result"],
        [
            ["With a category", f"{len(thoughts) - sources[None]} of {len(thoughts)}"],
            ["By fallback", f"{sources['fallback'] / len(thoughts):.1%}"],
            ["Right", f"{right.total() / len(chosen):.1%} of {len(chosen)}"],
            *([f"… {name}", f"{right[name]} of {count}"] for name, count in wanted.most_common()),
        ],
    )


def statements() -> None:
    """Categories of single statements, captured with no kind, topic or other hint."""
    with STATEMENTS.open(encoding="utf-8") as file:
        rows = [*csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)]
    wanted = Counter(row["category"] for row in rows)

    def column(**settings: Any) -> list[str]:
        with scratch(**settings) as memory:
            thoughts = memory.capture_many({"content": row["text"]} for row in rows)
            memory.taxonomy.refile()
            given = [memory.get(each.id).category_id for each in thoughts]
        right = Counter(c for c, row in zip(given, rows, strict=True) if c == row["category"])
        each = (f"{right[name]} of {count}" for name, count in wanted.items())
        return [f"{right.total() / len(rows):.1%} of {len(rows)}", *each]

    names = "Right", *(f"… {name}" for name in wanted)
    columns = names, column(), column(embedding_model="none")
    print_table(["Statements", "Default model", "No model"], map(list, zip(*columns, strict=True)))


def round_trips(data: Path) -> None:
    def row(path: Path) -> list[object]:
        original, lost = {*to_canonical_graph(Graph().parse(path))}, []
        with scratch(embedding_model="none") as memory, tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            report = memory.taxonomy.import_skos(path)
            seconds = time.perf_counter() - start
            for name in ("out.ttl", "out.rdf"):
                written = Graph().parse(memory.taxonomy.export_skos(Path(folder, name)).path)
                lost.append(len(original - {*to_canonical_graph(written)}))
        counts = report.added, len(original), *lost, len(report.cycles), len(report.dangling)
        return [path.name, *(f"{count:,}" for count in counts), f"{seconds:.1f} s"]

    header = "Concepts, Triples, Lost in Turtle, Lost in RDF/XML, Cycles, Dangling, Import"
    print_table(["File", *header.split(", ")], map(row, sorted((data / "skos").iterdir())))


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--parts", nargs="+", choices=["topics", "categories", "statements", "skos"]
    )
    options.add_argument("--tuning", action="store_true", help="the labels that are not held out")
    arguments = options.parse_args()
    parts: dict[str, Callable[[Path], None]] = {
        "topics": topics,
        "categories": lambda data: categories(data, held_out=not arguments.tuning),
        "statements": lambda _: statements(),
        "skos": round_trips,
    }
    for name in arguments.parts or parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
