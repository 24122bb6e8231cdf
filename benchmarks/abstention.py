"""How often `context` comes back empty, for questions that a store can and cannot answer."""

import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.datasets import SETS, Corpus, Question
from benchmarks.quality import Scores, mean
from benchmarks.systems import parser, print_table
from thoughtline import Memory

SMALL_STORES = 100


def empty(memory: Memory, corpus: Corpus, questions: list[Question]) -> Scores:
    view = memory.using(project=corpus.name)
    if not view.stats().total:
        view.capture_many(corpus.items)
    return [(question, float(not view.context(question.text).text)) for question in questions]


def errands(data: Path) -> list[Question]:
    """From CLINC150. Many begin with "how do I", like the subjects of the notes."""
    splits, domains = (
        json.loads((data / f"intents/{name}.json").read_bytes())
        for name in ("clinc150", "clinc150-domains")
    )
    wanted = {*domains["kitchen_and_dining"], *domains["auto_and_commute"], *domains["travel"]}
    rows = ((text, intent, split) for split in ("val", "test") for text, intent in splits[split])
    return [
        Question(text, frozenset(), intent, split == "test")
        for text, intent, split in rows
        if intent in wanted
    ][::3]


def measure(memory: Memory, data: Path) -> Iterator[tuple[str, Scores]]:
    chats, (notes,), (turns,) = (SETS[name](data) for name in ("locomo", "til", "longmemeval"))
    personal = [question for chat in chats for question in chat.questions]
    yield "Unrelated: LoCoMo's questions, TIL notes", empty(memory, notes, personal)
    yield "Unrelated: TIL titles, one LoCoMo chat", empty(memory, chats[0], notes.questions)
    yield (
        "Unrelated: requests on cooking, cars and travel, TIL notes",
        empty(memory, notes, errands(data)),
    )
    yield "Related: TIL", empty(memory, notes, notes.questions)
    yield "Related: LoCoMo", [s for chat in chats for s in empty(memory, chat, chat.questions)]
    yield "Related: LongMemEval", empty(memory, turns, turns.questions)

    chance = random.Random(0)
    related: Scores = []
    unrelated: Scores = []
    for number in range(SMALL_STORES):
        places = chance.sample(range(len(notes.items)), 10)
        small = Corpus(f"ten-{number}", [notes.items[place] for place in places], [])
        related += empty(memory, small, [notes.questions[place] for place in places])
        unrelated += empty(memory, small, chance.sample(personal, 10))
    yield "Unrelated: LoCoMo's questions, ten TIL notes", unrelated
    yield "Related: ten TIL notes", related


def main() -> None:
    data = parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as folder, Memory.open(Path(folder, "memory.db")) as memory:
        rows = ([name, mean(s), mean(s, lambda q: q.held_out)] for name, s in measure(memory, data))
        print_table(["Share of empty contexts", "all", "held-out half"], rows)


if __name__ == "__main__":
    main()
