"""The public sets of labelled pairs, read into one shape. Every second row is held out."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.datasets import read_lines


@dataclass(frozen=True)
class Labelled:
    old: str
    new: str
    label: str
    held_out: bool
    question: str = ""


def mquake(data: Path) -> list[Labelled]:
    rows = enumerate(read_lines(data / "pairs/mquake-updates.jsonl"))
    return [Labelled(r["old"], r["new"], "update", n % 2 == 1, r["question"]) for n, r in rows]


def sick(data: Path) -> list[Labelled]:
    """An entailment with a relatedness of 4.8 or more is labelled `same`."""
    pairs = []
    for n, row in _rows(data / "pairs/sick-train.tsv"):
        label = row["entailment_judgment"].lower()
        if label == "entailment" and float(row["relatedness_score"]) >= 4.8:
            label = "same"
        pairs.append(Labelled(row["sentence_A"], row["sentence_B"], label, n % 2 == 1))
    return pairs


def paws(data: Path) -> list[Labelled]:
    labels = {"0": "different", "1": "same"}
    return [
        Labelled(row["sentence1"], row["sentence2"], labels[row["label"]], n % 2 == 1)
        for n, row in _rows(data / "pairs/paws-dev.tsv")
    ]


def spoken_updates(data: Path) -> list[Labelled]:
    """LongMemEval's. Each side is what the user said in that session."""

    def said(session: dict[str, list[dict[str, str]]]) -> str:
        return "\n".join(turn["content"] for turn in session["turns"] if turn["role"] == "user")

    rows = enumerate(read_lines(data / "pairs/longmemeval-updates.jsonl"))
    pairs = (Labelled(said(r["old"]), said(r["new"]), "update", n % 2 == 1) for n, r in rows)
    return [pair for pair in pairs if pair.old and pair.new]


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    with path.open(encoding="utf-8", newline="") as file:
        yield from enumerate(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
