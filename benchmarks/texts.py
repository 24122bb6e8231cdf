"""Real text for the speed benchmark: the public sets, then the docstrings of installed Python."""

import ast
import csv
import json
import sysconfig
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.datasets import SETS, Item


def items(data: Path, count: int) -> list[Item]:
    """Distinct texts. `source` names where each is from."""
    seen: set[str] = set()
    fresh = (i for i in _all(data) if not (i["content"] in seen or seen.add(i["content"])))
    found = list(islice(fresh, count))
    if len(found) < count:
        raise SystemExit(f"Only {len(found):,} texts were found. Install the dev extra for more.")
    return found


def queries(data: Path, count: int) -> list[str]:
    """Evenly spaced over all sets' questions, so that none is asked twice."""
    every = [q.text for read in SETS.values() for corpus in read(data) for q in corpus.questions]
    return list(dict.fromkeys(every))[:: len(every) // count - 1][:count]


def histories(data: Path) -> list[dict[str, Any]]:
    return [json.loads(path.read_bytes()) for path in sorted(data.glob("histories/*.json"))]


def requests(data: Path) -> list[str]:
    """The questions and tasks of the histories."""
    facts = (fact for history in histories(data) for fact in history["facts"])
    return [*dict.fromkeys(fact[form] for fact in facts for form in ("question", "task"))]


def _all(data: Path) -> Iterator[Item]:
    for name, read in SETS.items():
        for corpus in read(data):
            for item in corpus.items:
                thread = {"thread": f"{corpus.name}-{item['thread']}"} if "thread" in item else {}
                yield item | thread | {"source": name}
    for name in ("paws-dev", "sick-train"):
        with (data / f"pairs/{name}.tsv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
                sentences = (text for column, text in row.items() if column.startswith("sentence"))
                yield from ({"content": text, "source": name} for text in sentences if text)
    for split in json.loads((data / "intents/clinc150.json").read_bytes()).values():
        yield from ({"content": text, "source": "clinc"} for text, _ in split)
    yield from _docstrings()


def _docstrings() -> Iterator[Item]:
    warnings.simplefilter("ignore")
    for root in dict.fromkeys(sysconfig.get_path(name) for name in ("purelib", "stdlib")):
        for path in sorted(Path(root).rglob("*.py")):
            try:
                nodes = list(ast.walk(ast.parse(path.read_bytes())))
            except (
                SyntaxError,
                ValueError,
            ):  # The standard library has broken files for its tests.
                continue
            for node in nodes:
                if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                    for paragraph in (ast.get_docstring(node) or "").split("\n\n"):
                        text = " ".join(paragraph.split())
                        if 30 <= len(text) <= 500 and text[0].isalpha() and text.isprintable():
                            thread = path.relative_to(root).as_posix()
                            yield {"content": text, "thread": thread, "source": "docstrings"}
