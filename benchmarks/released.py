"""An earlier release, taken from this repository's history, to measure beside today's code."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from benchmarks import stores, texts
from thoughtline import Memory

COMMIT = "ade1d33"
NAME = "release 0.1.0"

_LOAD = """import json, sys, thoughtline
with thoughtline.Memory.open(sys.argv[1], project=sys.argv[2]) as memory:
    memory.capture_many(json.load(sys.stdin))"""
_COPY = """import sys, thoughtline
with thoughtline.Memory.open(sys.argv[1], embedding_model="none") as memory:
    memory.copy_to(sys.argv[2])
with thoughtline.Memory.open(sys.argv[2], project=sys.argv[3]) as memory:
    for n in range(int(sys.argv[4])):
        print(memory.tokens.create(f"client-{n}").secret)"""


def variables(work: Path) -> dict[str, str]:
    """With these, this environment's Python and `thoughtline` run the release."""

    def extract(folder: Path) -> None:
        archive = subprocess.check_output(
            ["git", "archive", COMMIT, "src"], cwd=Path(__file__).parent.parent
        )
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)

    return {"PYTHONPATH": str(stores.kept(work, COMMIT, extract) / "src")}


def small(data: Path, work: Path) -> Path:
    """10,000 thoughts that the release has stored."""

    def build(folder: Path) -> None:
        subprocess.run(
            [sys.executable, "-c", _LOAD, folder / "memory.db", stores.PROJECT],
            input=json.dumps(texts.items(data, stores.SMALL), default=str).encode(),
            env=os.environ | variables(work),
            check=True,
        )

    return stores.kept(work, f"{COMMIT}-{stores.SMALL}", build)


def upgraded(data: Path, work: Path) -> Path:
    """A copy of `small` that today's code has opened."""

    def build(folder: Path) -> None:
        shutil.copy(small(data, work) / "memory.db", folder)
        Memory.open(folder / "memory.db").close()

    return stores.kept(work, f"upgraded-{stores.SMALL}", build)


def copy(folder: Path, db: str, tokens: int, work: Path) -> list[str]:
    """Have the release copy its store to `db` and create tokens there. Return their secrets."""
    command = [sys.executable, "-c", _COPY, folder / "memory.db", db, stores.PROJECT, str(tokens)]
    return subprocess.check_output(command, env=os.environ | variables(work), text=True).split()
