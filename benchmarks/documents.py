"""What an agent reads from a team's documents, beside plain BM25 over whole sections.

python -m benchmarks.documents CACHE

The documents are fetched into the folder CACHE. A question counts if one context holds all of its
phrases, and a procedure if it holds a phrase of every step, in the order of the steps.
"""

import argparse
import json
import math
import re
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks import document_conflicts, document_sets
from thoughtline import Memory
from thoughtline.text.terms import terms
from thoughtline.text.tokens import count_tokens

QUESTIONS = Path(__file__).parent / "labels/document_questions.jsonl"
BUDGETS = 800, 2000
K1, B = 1.2, 0.75
LABEL_TOKENS = 100
"""A procedure fits a budget if its lines leave this much for the header, label and headings."""

Question = dict[str, Any]
Reader = Callable[[str, int], str]
"""Gives the context for a question within a budget."""


class Bm25:
    """The baseline. It has our stemmer, and indexes each section with its file and headings."""

    def __init__(self, folder: Path) -> None:
        files = sorted(folder.rglob("*.md"))
        self.sections = [text for file in files for text in _sections(file, folder)]
        self.counts = [Counter(terms(text)) for text in self.sections]
        self.frequencies = Counter(term for counts in self.counts for term in counts)
        self.mean_length = fmean(counts.total() for counts in self.counts)

    def context(self, question: str, budget: int) -> str:
        """The best sections, whole, and then the start of the first one that does not fit."""
        asked = {*terms(question)}
        ranked = sorted(range(len(self.sections)), key=lambda n: -self._score(asked, n))
        lines = []
        for line in (line for n in ranked for line in self.sections[n].splitlines()):
            if (budget := budget - count_tokens(f"{line}\n")) < 0:
                break
            lines.append(line)
        return "\n".join(lines)

    def _score(self, asked: set[str], n: int) -> float:
        counts, size = self.counts[n], len(self.sections)
        norm = K1 * (1 - B + B * counts.total() / self.mean_length)
        return sum(
            math.log(1 + (size - self.frequencies[term] + 0.5) / (self.frequencies[term] + 0.5))
            * counts[term]
            / (counts[term] + norm)
            for term in asked & counts.keys()
        )


def _sections(file: Path, folder: Path) -> Iterator[str]:
    headings: dict[int, str] = {}
    lines: list[str] = []
    in_code = False
    for line in [*file.read_text(errors="replace").splitlines(), "# "]:
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        if (heading := re.match(r"(#{1,6}) (.*)", line)) and (not in_code or line == "# "):
            if lines:
                path = " > ".join([str(file.relative_to(folder)), *headings.values()])
                yield "\n".join([path, *lines])
            level, lines = len(heading[1]), []
            headings = {k: v for k, v in headings.items() if k < level} | {level: heading[2]}
        elif line.strip():
            lines.append(line)


def plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def holds(question: Question, context: str) -> bool:
    text, start = plain(context), 0
    for phrase in map(plain, question["must_hold"]):
        if (at := text.find(phrase, start)) < 0:
            return False
        start = at if question["type"] == "procedure" else 0
    return True


def fits(question: Question, folder: Path, budget: int) -> bool:
    """True if the lines from a procedure's first phrase to its last are within the budget."""
    lines = [line for line in (folder / question["file"]).read_text().splitlines() if line.strip()]
    opening, sizes = plain(question["must_hold"][0]), []
    for first in (n for n, line in enumerate(lines) if opening in plain(line)):
        spans = ("\n  ".join(lines[first : last + 1]) for last in range(first, len(lines)))
        if span := next((each for each in spans if holds(question, each)), None):
            sizes.append(count_tokens(span))
    return min(sizes, default=0) + LABEL_TOKENS <= budget


def imported(folder: Path, store: Path) -> Memory:
    """The folder in a store of its own, after the nightly jobs."""
    is_new = not store.exists()
    memory = Memory.open(store, project="documents", run_jobs=False)
    if is_new:
        started = time.process_time()
        memory.import_file(folder)
        middle = time.process_time()
        memory.maintain()
        seconds = f"import {middle - started:.0f}, jobs {time.process_time() - middle:.0f}"
        print(f"{store.stem}: {memory.stats().total:,} thoughts; CPU seconds: {seconds}")
    return memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--keep", type=Path, help="keep the stores here, and use them again")
    parser.add_argument("--tuning", action="store_true", help="leave out the held-out questions")
    parser.add_argument("--misses", action="store_true", help="print our misses at 800 tokens")
    given = parser.parse_args()
    questions = defaultdict(list)
    for question in map(json.loads, QUESTIONS.read_text().splitlines()):
        if not (given.tuning and question["held_out"]):
            questions[question["set"]].append(question)

    results: dict[str, dict[tuple[int, str], list[bool]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch:
        (stores := given.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for name, own in questions.items():
            folder = document_sets.fetch(name, given.cache)
            with imported(folder, stores / f"{name}.db") as memory:
                readers: dict[str, Reader] = {
                    "ours": lambda text, budget: memory.context(text, budget=budget).text,
                    "BM25": Bm25(folder).context,
                }
                for question, budget in ((q, b) for q in own for b in BUDGETS):
                    rows = [name, "all"] + ["held out"] * question["held_out"]
                    if question["type"] == "procedure" and fits(question, folder, budget):
                        rows.append("procedures that fit")
                    for system, read in readers.items():
                        counts = holds(question, read(question["question"], budget))
                        for row in rows:
                            results[row][budget, system].append(counts)
                        if given.misses and not counts and (system, budget) == ("ours", 800):
                            print(f"{name}: {question['file']}: {question['question']}")
                if not given.keep:
                    for label, figure in document_conflicts.measure(memory, name):
                        print(f"{name}: {label}: {figure}")

    columns = [(budget, system) for budget in BUDGETS for system in ("ours", "BM25")]
    print("| Questions |", " | ".join(f"{system}, {budget:,}" for budget, system in columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for row in sorted(results, key=lambda row: (row not in questions, row)):
        cells = (f"{sum(results[row][each])} of {len(results[row][each])}" for each in columns)
        print(f"| {row} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
