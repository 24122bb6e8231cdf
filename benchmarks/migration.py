"""Migrates a store of release 0.1.0 with 100,000 thoughts, undisturbed and after a kill halfway."""

import hashlib
import os
import resource
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from alembic.runtime.migration import HeadMaintainer

from benchmarks import released, stores
from benchmarks.kills.writers import Writer, kill_each
from benchmarks.systems import parser, print_table
from thoughtline import Memory
from thoughtline.store import schema

KEPT = "thoughts", "passages", "embeddings", "changes", "edits"
SETTINGS = {"project": stores.PROJECT, "embedding_model": "none"}

# `stores.multiplied` leaves its copies out of the journal, and the migration reads the journal.
_JOURNAL = """
    INSERT INTO edits (change_key, project, table_name, row_key, thought_key, after)
    SELECT e.change_key, e.project, e.table_name, t.key, t.key,
        json_set(e.after, '$.id', t.id, '$.thread', t.thread, '$.fingerprint', t.fingerprint)
    FROM thoughts t JOIN edits e ON e.thought_key = (t.key - 1) % :size + 1
    WHERE t.key > :size ORDER BY t.key"""


def journalled(data: Path, work: Path) -> Path:
    def build(folder: Path) -> None:
        copies = stores.multiplied(released.small(data, work), stores.COPIES, work)
        with closing(sqlite3.connect(shutil.copy(copies / "memory.db", folder))) as store, store:
            store.execute(_JOURNAL, {"size": stores.SMALL})

    return stores.kept(work, f"{released.COMMIT}-{stores.LARGE}", build) / "memory.db"


def contents(path: Path) -> tuple[str, str]:
    """The schema's version, and a digest of the rows that no migration may change."""
    digest = hashlib.sha256()
    with closing(sqlite3.connect(path)) as store:
        for table in KEPT:
            for row in store.execute(f"SELECT * FROM {table} ORDER BY key"):
                digest.update(repr(row).encode())
        return store.execute(schema.VERSION_QUERY).fetchone()[0], digest.hexdigest()


def migrate(path: Path) -> tuple[str, str]:
    wall, cpu = time.perf_counter(), time.process_time()
    Memory.open(path, **SETTINGS).close()
    return f"{time.process_time() - cpu:.1f} s", f"{time.perf_counter() - wall:.1f} s"


def kill_halfway(path: Path, steps: int) -> bool:
    """Kill a process once it has run half of the migrations. True if its transaction was open."""

    def work(writer: Writer) -> None:
        finish, finished = HeadMaintainer.update_to_step, []

        def counted(*arguments: object) -> None:
            finish(*arguments)
            finished.append(True)
            if len(finished) == steps // 2:
                os.kill(os.getpid(), signal.SIGKILL)

        HeadMaintainer.update_to_step = counted
        writer.do(lambda: Memory.open(path, **SETTINGS).close())

    writer = Writer(work, spared=1, delay=0)
    kill_each([writer])
    return writer.was_writing and not writer.has_failed


def measure(source: Path, folder: Path) -> Iterator[tuple[str, ...]]:
    version, rows = contents(source)
    path = Path(shutil.copy(source, folder / "undisturbed.db"))
    yield "Undisturbed", *migrate(path), ""
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    sizes = " to ".join(f"{each.stat().st_size / 1e6:.0f}" for each in (source, path))
    print(f"Peak memory {megabytes:.0f} MB. The file grows from {sizes} MB.", file=sys.stderr)

    path = Path(shutil.copy(source, folder / "killed.db"))
    steps = len(schema.VERSIONS) - 1 - schema.VERSIONS.index(version)
    assert kill_halfway(path, steps), "The kill missed the migration."
    yield "Killed halfway", "", "", _verdict(contents(path) == (version, rows))
    times = migrate(path)
    with Memory.open(path, **SETTINGS) as memory:
        errors = [check.detail for check in memory.doctor() if check.status == "error"]
    is_whole = contents(path) == (schema.VERSIONS[-1], rows)
    yield "Opened again", *times, " ".join(errors) or _verdict(is_whole)


def _verdict(is_whole: bool) -> str:
    return "whole" if is_whole else "CHANGED"


def main() -> None:
    given = parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = measure(journalled(given.data, given.work), Path(folder))
        print_table(["Migration", "CPU", "Wall", "The store"], rows)


if __name__ == "__main__":
    main()
