"""How often intents answer and how often rightly, what they save over time, and what they cost.

THOUGHTLINE_EMBEDDING_MODEL chooses the model.
"""

import json
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.speed import medians
from benchmarks.stores import scratch
from benchmarks.systems import parser, print_table
from thoughtline import IntentAnswer, Memory
from thoughtline.models.embedder import Embedder

Pairs = Sequence[Sequence[str]]
"""Texts with their intents."""

PHRASES = 20
ALIKE = {
    "money": ("banking", "credit_cards"),
    "food and the home": ("kitchen_and_dining", "home"),
    "work and cars": ("work", "auto_and_commute"),
}
"""Groups of 30 intents that are hard to tell apart, by CLINC150's domains."""
WANTED_RIGHT, ALLOWED_OUT_OF_SCOPE = 0.985, 0.005
"""For `--calibrate`. Its 200 queries out of scope say little, so it leaves much room."""

REQUESTS, DAYS, VOCABULARY = 10_000, 200, 2000
AMBIGUOUS, OTHER_MEANING, DRIFTING, FAILING, NOTICED = 0.05, 0.3, 0.05, 0.1, 0.8
STAGES = 250, 1000, 2500, 5000, 7500, REQUESTS
LARGE, QUERIES = 10_000, 500


def clinc(data: Path) -> dict[str, Pairs]:
    return json.loads((data / "intents/clinc150.json").read_bytes())


def sample(train: Pairs, count: int, seed: int | None = None) -> Pairs:
    """Each intent's first phrases, or with a seed some of them."""
    groups = defaultdict(list)
    for pair in train:
        groups[pair[1]].append(pair)
    choose = (lambda own, n: own[:n]) if seed is None else random.Random(seed).sample
    return [pair for own in groups.values() for pair in choose(own, count)]


def teach(memory: Memory, phrases: Pairs) -> None:
    for text, intent in phrases:
        memory.intents.record(text, intent, state="filled")


def answers(phrases: Pairs, queries: Pairs, **settings: object) -> list[IntentAnswer]:
    with scratch(**settings) as memory:
        teach(memory, phrases)
        return [memory.intents.resolve(text) for text, _ in queries]


def quality(data: Path) -> None:
    sets = clinc(data)
    domains = json.loads((data / "intents/clinc150-domains.json").read_bytes())

    def row(name: str, phrases: Pairs, **settings: object) -> list[str]:
        taught = {intent for _, intent in phrases}
        inside = [pair for pair in sets["test"] if pair[1] in taught]
        queries = [*inside, *sets["oos_test"]]
        given = [answer.capability for answer in answers(phrases, queries, **settings)]
        answered = [*map(bool, given)]
        right = sum(each == intent for each, (_, intent) in zip(given, queries, strict=True))
        own, others = answered[: len(inside)], answered[len(inside) :]
        shares = fmean(own), right / sum(answered), right / sum(own), fmean(others)
        return [name, *(f"{share:.1%}" for share in shares)]

    def within(phrases: Pairs, group: Sequence[str]) -> Pairs:
        return [pair for pair in phrases if any(pair[1] in domains[each] for each in group)]

    first = sample(sets["train"], PHRASES)
    cases = [
        ("The first 20", first, {}),
        ("20 at random", sample(sets["train"], PHRASES, seed=0), {}),
        *(
            (f"The first 20, of the 30 intents on {name}", within(first, group), {})
            for name, group in ALIKE.items()
        ),
        ("3 at random", sample(sets["train"], 3, seed=0), {}),
        ("The first 20, no model", first, {"embedding_model": "none"}),
    ]
    header = "Phrases for each intent", "Answered", "Right", "Right in scope", "Out of scope"
    print_table(header, (row(name, phrases, **settings) for name, phrases, settings in cases))


def calibrate(data: Path) -> None:
    """The thresholds that answer most of the validation split, and are right often enough."""
    sets = clinc(data)
    queries = [*sets["val"], *sets["oos_val"], *sets["oos_train"]]
    loose = {"intent_similarity": 1e-6, "intent_margin": 1e-6}
    given = answers(sample(sets["train"], PHRASES), queries, **loose)
    # A query that is itself a phrase has no scores, and passes any threshold.
    best, second = np.array([[*(a.evidence.scores.values() or [9]), 0][:2] for a in given]).T
    similarity = np.array([[*a.evidence.similarities.values(), 9][0] for a in given])
    right = np.array(
        [a.capability == intent for a, (_, intent) in zip(given, queries, strict=True)]
    )
    inside = np.arange(len(queries)) < len(sets["val"])
    # Each query out of scope stands for as many as make their share that of the test split.
    odds = len(sets["oos_test"]) / len(sets["test"])
    weights = np.where(inside, 1, odds * inside.sum() / (~inside).sum())
    offered, found = np.array([bool(answer.capability) for answer in given]), []
    for floor, margin in product(np.arange(30, 96) / 100, np.arange(2, 400) / 1000):
        taken = offered & (similarity >= floor) & ((best - second).round(4) >= margin)
        precision, stray = right[taken].sum() / (weights[taken].sum() or 1), taken[~inside].mean()
        if precision >= WANTED_RIGHT and stray <= ALLOWED_OUT_OF_SCOPE:
            found.append((taken[inside].mean(), precision, stray, floor, margin))
    header = "Answered", "Right", "Out of scope", "intent_similarity", "intent_margin"
    print_table(header, [[f"{each:.3f}" for each in max(found)]])


def requests(train: Pairs) -> Iterator[tuple[str, str, bool, bool]]:
    """The text, what it means, whether its run ends well, and whether a mistake is noticed."""
    chance = random.Random(0)
    phrases, intents = chance.sample(train, VOCABULARY), sorted({pair[1] for pair in train})
    habits = [(chance.random(), chance.choice(intents)) for _ in phrases]
    weights = [1 / rank for rank in range(1, VOCABULARY + 1)]
    for number, place in enumerate(chance.choices(range(VOCABULARY), weights, k=REQUESTS)):
        (text, meant), (habit, other) = phrases[place], habits[place]
        is_other = habit < AMBIGUOUS and chance.random() < OTHER_MEANING
        has_drifted = habit > 1 - DRIFTING and number >= REQUESTS // 2
        meant = other if is_other or has_drifted else meant
        yield text, meant, chance.random() >= FAILING, chance.random() < NOTICED


def played(train: Pairs, *, reporting: bool) -> Iterator[Counter[str]]:
    """A host that is not `reporting` tells of neither a shortcut taken nor a correction."""
    start, counts = datetime.now(UTC) - timedelta(days=DAYS), Counter[str]()
    with scratch() as memory:
        for number, (text, meant, ends_well, noticed) in enumerate(requests(train), 1):
            at = start + timedelta(days=DAYS * number / REQUESTS)
            answer = memory.intents.resolve(text, as_of=at)
            taken = answer.capability if answer.decision == "shortcut" else None
            counts.update(["all", f"{answer.decision} {answer.capability == meant}"])
            ran = taken if taken and not noticed else meant
            told = {"followed": ran == taken, "instead_of": None if ran == taken else taken}
            state = "filled" if ends_well else "failed"
            memory.intents.record(text, ran, state=state, at=at, **told if reporting else {})
            if number in STAGES:
                yield counts
                counts = Counter()


def replay(data: Path) -> None:
    train = clinc(data)["train"]

    def wrong(counts: Counter[str]) -> str:
        return (
            f"{counts['shortcut False']} of {counts['shortcut False'] + counts['shortcut True']:,}"
        )

    stages = zip(STAGES, played(train, reporting=True), played(train, reporting=False), strict=True)
    header = "Up to request, Questions saved, Right suggestions, Wrong shortcuts, … if unreported"
    print_table(
        header.split(", "),
        (
            [
                f"{end:,}",
                *(f"{own[name] / own['all']:.1%}" for name in ("shortcut True", "suggest True")),
                wrong(own),
                wrong(plain),
            ]
            for end, own, plain in stages
        ),
    )


def speed(data: Path) -> None:
    sets = clinc(data)
    phrases = random.Random(0).sample(sets["train"], len(sets["train"]))
    queries = [text for text, _ in random.Random(0).sample(sets["test"], QUERIES)]
    with scratch(threads=1) as memory:
        teach(memory, [*phrases[:LARGE], *[("ship it", "deploy")] * 3])
        embedder, later = Embedder(memory.settings), iter(phrases[LARGE:])

        def timed(call: Callable[[str], object]) -> Callable[[str], float]:
            def timer(query: str) -> float:
                start = time.process_time()
                call(query)
                return time.process_time() - start

            return timer

        timers = {
            "One query embedding": timed(embedder.embed_query),
            "`resolve`, by similar phrases": timed(memory.intents.resolve),
            "`resolve`, an exact shortcut": timed(lambda _: memory.intents.resolve("Ship it!")),
            "`record`, of a new phrase": timed(lambda _: teach(memory, [next(later)])),
        }
        times = medians(timers, queries)
    floor = times["One query embedding"]
    rows = ([name, f"{each:.2f} ms", f"{each / floor:.2f}×"] for name, each in times.items())
    print_table([f"With {LARGE:,} phrases", "Median", "Ratio"], rows)


def main() -> None:
    parts = {"quality": quality, "replay": replay, "speed": speed}
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=parts, default=[*parts])
    options.add_argument("--calibrate", action="store_true", help="choose a model's thresholds")
    arguments = options.parse_args()
    for part in [calibrate] if arguments.calibrate else map(parts.get, arguments.parts):
        part(arguments.data)


if __name__ == "__main__":
    main()
