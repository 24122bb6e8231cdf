"""Erases thoughts from SQLite one call at a time, against a whole thread in one call."""

import argparse
import random
import time

from benchmarks.stores import scratch
from benchmarks.systems import print_table

SINGLE, THREAD = 5, 500
WORDS = [f"w{number}" for number in range(5000)]


def measure(size: int) -> tuple[str, ...]:
    chosen = random.Random(0)
    texts = (" ".join(chosen.choices(WORDS, k=18)) for _ in range(size))
    with scratch(embedding_model="none") as memory:
        items = ({"content": text, "thread": f"{n // THREAD}"} for n, text in enumerate(texts))
        stored = memory.capture_many(items)
        started = time.process_time()
        for thought in stored[-SINGLE:]:
            memory.erase(thought.id)
        single = (time.process_time() - started) / SINGLE

        started = time.process_time()
        done = memory.erase_many(thread="0", expect=memory.preview_erase(thread="0").digest)
        shared = (time.process_time() - started) / len(done.erased)
    return (
        f"{size:,}",
        f"{single * 1000:.0f} ms",
        f"{shared * 1000:.1f} ms",
        f"{single / shared:.0f}",
    )


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--sizes", type=int, nargs="+", default=[2000, 20_000])
    rows = [measure(size) for size in options.parse_args().sizes]
    print_table(["Thoughts", "`erase`", "`erase_many`, with its preview", "Ratio"], rows)


if __name__ == "__main__":
    main()
