"""Syncs a folder in which one file has changed, against importing the whole folder."""

import argparse
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.stores import scratch
from benchmarks.systems import print_table

MODELS = "none", "intfloat/e5-small-v2"
REPEATS = 5
SERVICES = "billing", "search", "checkout", "mail", "images", "reports", "login", "stock"
CITIES = "Frankfurt", "Dublin", "Oregon", "Tokyo", "Sydney"


def note(number: int, timeout: int) -> str:
    """A small note of two thoughts. Larger ones would only make the import slower."""
    chosen = random.Random(number)
    service, city = chosen.choice(SERVICES), chosen.choice(CITIES)
    return f"# {service} {number}\n\nIt runs in {city}.\n\nIts timeout is {timeout} seconds.\n"


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure(model: str, files: int) -> tuple[str, ...]:
    with tempfile.TemporaryDirectory() as state, tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = state
        paths = [Path(folder, f"team-{number % 50}", f"{number}.md") for number in range(files)]
        for number, path in enumerate(paths):
            path.parent.mkdir(exist_ok=True)
            path.write_text(note(number, 30), "utf-8")
        with scratch(embedding_model=model) as memory:
            memory.capture("Loading the model is not part of either time.")
            importing = seconds(lambda: memory.import_file(folder))
            memory.folders.add(folder)

            def sync() -> None:
                (result,) = memory.folders.sync()
                assert (result.added, result.superseded) == (1, 1)

            times = []
            for number in random.Random(0).sample(range(files), REPEATS):
                paths[number].write_text(note(number, 60), "utf-8")
                times.append(seconds(sync))
    syncing = statistics.median(times)
    return model, f"{importing:.1f} s", f"{syncing * 1000:.0f} ms", f"{syncing / importing:.2%}"


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--files", type=int, default=5000)
    options.add_argument("--models", nargs="+", default=MODELS)
    arguments = options.parse_args()
    rows = (measure(model, arguments.files) for model in arguments.models)
    print_table(["Model", "Import", "Sync of one changed file", "Share"], rows)


if __name__ == "__main__":
    main()
