"""Builds the benchmarks' stores. Those for speed stay in the work folder for the next run."""

import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import texts
from benchmarks.systems import System
from thoughtline import Memory
from thoughtline.models.embedder import quantize

PROJECT = "benchmark"
SMALL, LARGE, COPIES = 10_000, 100_000, 10
PROJECTS = 1000
NOISE = 0.3
"""A derived vector is a real one plus noise of this length: their cosine is about 0.96."""


@contextmanager
def scratch(**settings: Any) -> Iterator[Memory]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory.open(Path(folder, "memory.db"), project=PROJECT, **settings) as memory,
    ):
        yield memory


def small(system: System, data: Path, work: Path) -> Path:
    def build(folder: Path) -> None:
        with system.start(work, folder) as worker:
            worker.call("load", PROJECT, texts.items(data, SMALL))

    return kept(work, f"{system.name}-{SMALL}", build)


def large(data: Path, work: Path) -> Path:
    def build(folder: Path) -> None:
        with Memory.open(folder / "memory.db", project=PROJECT) as memory:
            items = texts.items(data, LARGE)
            memory.capture_many(item | {"topics": [f"from:{item['source']}"]} for item in items)

    return kept(work, f"real-{LARGE}", build)


def observed(data: Path, work: Path) -> Path:
    """The sessions of all the histories in one project, with its jobs run."""

    def build(folder: Path) -> None:
        with Memory.open(folder / "memory.db", project=PROJECT) as memory:
            for history in texts.histories(data):
                for number, session in enumerate(history["sessions"]):
                    start = datetime.fromisoformat(session["at"])
                    messages = [
                        message | {"at": (start + timedelta(seconds=30 * n)).isoformat()}
                        for n, message in enumerate(session["messages"])
                    ]
                    memory.observe(messages, thread=f"{history['name']} {number}")
            memory.maintain()
            memory.consolidate()

    return kept(work, "observed", build)


def million(data: Path, work: Path) -> Path:
    return multiplied(large(data, work), COPIES, work)


def multiplied(real: Path, times: int, work: Path) -> Path:
    """A store's thoughts several times over, in threads of their own, with derived vectors.

    The rows are copied with SQL, which is ten times as fast as capturing them, so the copies are
    not in the journal.
    """

    def build(folder: Path) -> None:
        with (
            closing(sqlite3.connect(real / "memory.db")) as source,
            closing(sqlite3.connect(folder / "memory.db")) as store,
        ):
            source.backup(store)
            store.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -2000000")
            _multiply(store, times)
            store.commit()
            store.execute("PRAGMA journal_mode = WAL")

    return kept(work, f"{real.name}-times-{times}", build)


def _multiply(store: sqlite3.Connection, times: int) -> None:
    tables = "thoughts", "passages", "thought_topics"
    last = {
        t: store.execute(f"SELECT coalesce(max(key), 0) FROM {t}").fetchone()[0] for t in tables
    }
    rows = store.execute("SELECT passage_key, model, scale, vector FROM embeddings").fetchall()
    keys, models, scales, blobs = zip(*rows, strict=True)
    chance = np.random.default_rng(0)
    for copy in range(1, times):
        changed = {
            "id": "lower(hex(randomblob(16)))",
            "thread": f"'{copy}-' || coalesce(thread, key / 20)",
            "fingerprint": f"fingerprint || {copy}",
            "thought_key": f"thought_key + {copy * last['thoughts']}",
        }
        for table in tables:
            changed["key"] = f"key + {copy * last[table]}"
            names = [row[1] for row in store.execute(f"PRAGMA table_info({table})")]
            columns = ", ".join(changed.get(name, name) for name in names)
            store.execute(
                f"INSERT INTO {table} SELECT {columns} FROM {table} WHERE key <= {last[table]}"
            )
        copied = [key + copy * last["passages"] for key in keys]
        _insert_noisy(store, chance, copied, models, scales, blobs)


def many_projects(data: Path, work: Path) -> Path:
    """The large store's texts, dealt out to small projects, with derived vectors."""

    def projects() -> Iterable[tuple[str, list[dict[str, Any]]]]:
        items, size = _items(large(data, work)), LARGE // PROJECTS
        return ((f"p{n}", items[n * size : (n + 1) * size]) for n in range(PROJECTS))

    return kept(work, "derived-projects", lambda f: _derive(f, large(data, work), projects()))


def _items(real: Path) -> list[dict[str, Any]]:
    with Memory.open(real / "memory.db", project=PROJECT) as memory:
        stored = memory.browse(limit=None, include_hidden=True)[::-1]
    names = "content", "kind", "author", "thread", "at", "source"
    return [
        {n: getattr(t, n) for n in names} | {"topics": [x.path for x in t.topics]}
        for t in stored
        if t.topics
    ]


def _derive(folder: Path, real: Path, loads: Iterable[tuple[str, list[dict[str, Any]]]]) -> None:
    """Capture without a model, then give each passage a noisy copy of its twin's vector."""
    with Memory.open(folder / "memory.db", project=PROJECT, embedding_model="none") as memory:
        for project, items in loads:
            memory.using(project=project).capture_many(items)
    _add_vectors(folder, real)


def _add_vectors(folder: Path, real: Path) -> None:
    passages = "passages p JOIN thoughts t ON t.key = p.thought_key"
    with closing(sqlite3.connect(real / "memory.db")) as source:
        rows = source.execute(
            f"SELECT content, model, scale, vector FROM {passages}"
            " JOIN embeddings ON passage_key = p.key"
        )
        twins = {content: rest for content, *rest in rows}
    chance = np.random.default_rng(0)
    with closing(sqlite3.connect(folder / "memory.db")) as store, store:
        rows = store.execute(f"SELECT p.key, content FROM {passages} ORDER BY p.key")
        while batch := rows.fetchmany(10_000):
            found = zip(*(twins[row[1]] for row in batch), strict=True)
            _insert_noisy(store, chance, [row[0] for row in batch], *found)


def _insert_noisy(
    store: sqlite3.Connection,
    chance: np.random.Generator,
    keys: Sequence[int],
    models: Sequence[str],
    scales: Sequence[float],
    blobs: Sequence[bytes],
) -> None:
    vectors = np.frombuffer(b"".join(blobs), np.int8).reshape(len(keys), -1)
    noise = chance.normal(0, NOISE / np.sqrt(vectors.shape[1]), vectors.shape)
    codes, new_scales = quantize(vectors * np.array(scales)[:, None] + noise)
    store.executemany(
        "INSERT INTO embeddings (passage_key, model, scale, vector) VALUES (?, ?, ?, ?)",
        zip(keys, models, new_scales.tolist(), map(bytes, codes), strict=True),
    )


def kept(work: Path, name: str, build: Callable[[Path], None]) -> Path:
    folder = work.resolve() / "stores" / name
    if not (folder / "complete").exists():
        print(f"Building {name}", file=sys.stderr, flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
        (folder / "complete").touch()
    return folder
