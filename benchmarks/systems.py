"""The configurations that the tables compare, and the arguments that the benchmarks share."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.peers import PEERS, environment
from benchmarks.worker import Worker

OURS = "thoughtline"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"


@dataclass(frozen=True)
class System:
    name: str
    peer: str | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def start(self, work: Path, folder: Path) -> Worker:
        """Open the store in `folder`, on one thread."""
        if self.peer is None:
            return Worker(sys.executable, "benchmarks.ours", folder, self.options)
        python = environment(self.peer, work / "peers")
        return Worker(python, PEERS[self.peer].module, folder, self.options)


def systems(arguments: argparse.Namespace) -> list[System]:
    """Ours first, then the peers, narrowed by `--only`."""
    known = [
        System(OURS),
        System("mem0", "mem0"),
        System("mem0-no-bm25", "mem0", {"bm25": False}),
        System("mempalace", "mempalace"),
        System("mempalace-sqlite", "mempalace", {"backend": "sqlite_exact"}),
    ]
    if arguments.only:  # It takes as long as a peer, so it runs only when asked for.
        known.append(System(f"{OURS}-reranked", options={"reranker": RERANKER}))
    if arguments.postgres:
        known.insert(3, System("mem0-pgvector", "mem0", {"postgres_url": arguments.postgres}))
        known.append(System(f"{OURS}-postgres", options={"postgres_url": arguments.postgres}))
    if arguments.typesense:
        node, key = arguments.typesense
        cluster = {"typesense_nodes": node, "typesense_api_key": key, "typesense_timeout": 60}
        known.append(System(f"{OURS}-typesense", options=cluster))
    if unknown := set(arguments.only or ()) - {system.name for system in known}:
        sys.exit(f"There is no system {min(unknown)}. Choose from {[s.name for s in known]}.")
    return [system for system in known if not arguments.only or system.name in arguments.only]


def parser(description: str | None, *, peers: bool = False) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument(
        "data", type=Path, help="the folder of the public sets; see docs/benchmarks.md"
    )
    made.add_argument("--work", type=Path, default=Path(".bench"), help="for stores and peers")
    if peers:
        made.add_argument("--only", nargs="+", metavar="SYSTEM", help=f"such as {OURS} or mem0")
        made.add_argument("--postgres", metavar="URL", help="adds us and mem0 on pgvector")
        made.add_argument("--typesense", nargs=2, metavar=("URL", "KEY"), help="a throwaway one")
    return made


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
