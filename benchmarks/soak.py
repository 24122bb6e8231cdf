"""Sustained mixed load on one server: its memory, and the work that waits. Needs Linux."""

import itertools
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx2 as httpx

from benchmarks import texts
from benchmarks.load import running
from benchmarks.postgres import temporary_store
from benchmarks.speed import fresh
from benchmarks.stores import PROJECT, kept
from benchmarks.systems import parser, print_table
from benchmarks.worker import megabytes
from thoughtline import Memory

AT_START = 2000
RATE = 4
"""Requests a second. It is fixed, so that a queue can grow if the server falls behind."""
SAMPLES = 10
CONSOLIDATE_EVERY = 120
NOTES = 10
TOOLS, JOBS = ("Redis", "Kafka", "SQLite", "Stripe"), ("the queue", "the cache", "billing")
MIX = {
    "search": 16,
    "filter": 6,
    "context": 10,
    "brief": 3,
    "document": 4,
    "tool": 8,
    "capture": 20,
    "revise": 4,
    "undo": 3,
    "observe": 4,
    "settle": 3,
    "edit a note": 2,
    "record": 4,
    "resolve": 6,
    "topics": 4,
    "erase": 0.6,
    "erase a thread": 0.8,
    "rename a project": 0.8,
    "erase a project": 0.8,
}


class Load:
    def __init__(
        self, client: httpx.Client, memory: Memory, data: Path, count: int, notes: Path
    ) -> None:
        self._client, self._memory, self._notes = client, memory, notes
        self._chance = random.Random(0)
        self._queries = itertools.cycle(texts.queries(data, 800))
        self._items = iter(fresh(data, count + NOTES))
        self._ids = deque[str](maxlen=100)
        self.statuses, self.kinds = Counter[int](), Counter[str]()
        notes.mkdir()
        for number in range(NOTES):
            self._write_note(number)
        memory.folders.add(notes)

    def call(self, method: str, path: str, /, **body: Any) -> Any:
        response = self._client.request(method, path, json=body or None)
        self.statuses[response.status_code] += 1
        if response.is_error:
            print(method, path, response.text, file=sys.stderr)
        return response.json()

    def step(self) -> None:
        (kind,), query = self._chance.choices([*MIX], [*MIX.values()]), next(self._queries)
        kind = kind if self._ids else "capture"
        self.kinds[kind] += 1
        match kind:
            case "search" | "context":
                self.call("POST", f"/v1/{kind}", query=query)
            case "filter":
                self.call("POST", "/v1/search", query=query, kind="turn", metadata={"shard": 1})
            case "brief":
                self.call("GET", "/v1/brief/lines")
            case "document":
                self.call("GET", f"/v1/documents?place=note{self._chance.randrange(NOTES)}.md")
            case "edit a note":
                self._write_note(self._chance.randrange(NOTES))
            case "tool":
                tool = {"name": "search_thoughts", "arguments": {"query": query}}
                self.call("POST", "/mcp", jsonrpc="2.0", id=1, method="tools/call", params=tool)
            case "capture":
                topics = [f"area-{self._chance.randrange(20)}"] * (self._chance.random() < 0.3)
                item = next(self._items) | {"topics": topics or None}
                item["metadata"] = {"shard": self._chance.randrange(3)}
                self._ids.append(self.call("POST", "/v1/thoughts", **item)["id"])
            case "revise":
                content = next(self._items)["content"]
                self.call(
                    "PATCH", f"/v1/thoughts/{self._chance.choice(self._ids)}", content=content
                )
            case "undo":
                self.call("POST", f"/v1/thoughts/{(id := self._ids.pop())}/archive")
                (change,) = self.call("GET", f"/v1/changes?id={id}&limit=1")["changes"]
                self.call("POST", f"/v1/changes/{change['id']}/undo")
            case "erase":
                self.call("POST", f"/v1/thoughts/{self._ids.pop()}/erase")
            case "observe":
                self._observe(PROJECT, "talk", wait=self._chance.random() < 0.5)
            case "settle":
                if pairs := self.call("GET", "/v1/unsettled?limit=3")["pairs"]:
                    answers = [
                        {"id": p["id"], "verdict": "replaces", "other": p["other"]} for p in pairs
                    ]
                    self.call("POST", "/v1/settlements", answers=answers)
                    self.kinds["settled pairs"] += len(pairs)
            case "erase a thread":
                self._observe(PROJECT, "private")
                preview = self.call("POST", "/v1/erasures/preview", thread="private")
                self.call("POST", "/v1/erasures", thread="private", expect=preview["digest"])
            case "rename a project":  # This has no route.
                self._observe(name := f"team-{self.kinds[kind]}", "talk", wait=False)
                self._memory.projects.rename(name, f"{name}-renamed")
            case "erase a project":
                self._observe(name := f"user-{self.kinds[kind]}", "talk", wait=False)
                self.call("POST", "/v1/projects/erase", name=name)
            case "record":
                tool = f"tool-{len(query) % 20}"
                self.call("POST", "/v1/intents", text=query, capability=tool, state="filled")
            case "resolve":
                self.call("POST", "/v1/intents/resolve", text=query)
            case "topics":
                self.call("GET", "/v1/topics")

    def _observe(self, project: str, thread: str, wait: bool = True) -> None:
        """Small talk, and a decision that may change an earlier one."""
        tool, job = self._chance.choice(TOOLS), self._chance.choice(JOBS)
        texts = next(self._items)["content"], f"We decided to use {tool} for {job}."
        said = [{"role": "user", "content": text} for text in texts]
        path = f"/v1/observations?project={project}"
        self.call("POST", path, messages=said, thread=thread, wait=wait)

    def _write_note(self, number: int) -> None:
        text = f"# Note {number}\n\n{next(self._items)['content']}\n"
        (self._notes / f"note{number}.md").write_text(text)


def samples(load: Load, memory: Memory, pid: int, minutes: float) -> Iterator[list[object]]:
    started, steps = time.monotonic(), int(minutes * 60 * RATE)
    for step in range(1, steps + 1):
        time.sleep(max(0, started + step / RATE - time.monotonic()))
        load.step()
        if step % (CONSOLIDATE_EVERY * RATE) == 0:
            memory.jobs.run("consolidate", confirm=True)
        if step % (steps // SAMPLES) == 0:
            stats, filed = memory.stats(), memory.taxonomy.health().coverage
            jobs = Counter(job.status for job in memory.jobs.report().jobs)
            yield [
                f"{(time.monotonic() - started) / 60:.1f}",
                f"{stats.total:,}",
                f"{megabytes(pid, 'VmRSS'):.0f} MB",
                *(len([*Path(f"/proc/{pid}/{each}").iterdir()]) for each in ("task", "fd")),
                f"{jobs['queued']}, {jobs['failed']}",
                stats.missing_embeddings,
                f"{filed:.1%}",
            ]


def build(data: Path, folder: Path) -> None:
    with Memory.open(folder / "memory.db", project=PROJECT) as memory:
        memory.capture_many(texts.items(data, AT_START))
        memory.maintain()
        memory.consolidate()


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--postgres", metavar="URL", help="measure on this server, not on SQLite")
    options.add_argument("--minutes", type=float, default=30)
    arguments = options.parse_args()
    source = (
        kept(arguments.work, "soak", lambda folder: build(arguments.data, folder)) / "memory.db"
    )
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["XDG_STATE_HOME"] = str(folder)  # for the list of synced folders
        if arguments.postgres:
            db = stack.enter_context(temporary_store(arguments.postgres, source))
        else:
            db = shutil.copy(source, folder)
        memory = stack.enter_context(Memory.open(db, project=PROJECT, threads=1))
        token = memory.tokens.create("load", rights="admin", all_projects=True)
        headers = {"Authorization": f"Bearer {token.secret}", "Accept": "application/json"}
        serve = ["serve", "--port", "0", "--db", db, "--project", PROJECT, "--set", "threads=1"]
        greeting, pid = stack.enter_context(running(*serve))
        client = httpx.Client(
            base_url=greeting.split()[2].rstrip(","), headers=headers, timeout=120
        )
        steps = int(arguments.minutes * 60 * RATE)
        load = Load(stack.enter_context(client), memory, arguments.data, steps, folder / "notes")
        header = ["Minute", "Thoughts", "Memory", "Threads", "Open files", "Jobs queued, failed"]
        rows = samples(load, memory, pid, arguments.minutes)
        print_table([*header, "Without vectors", "Filed"], rows)
        print(f"\nSteps: {dict(load.kinds)}\nAnswers by status: {dict(load.statuses)}")
        (pending,) = memory.folders.sync(dry_run=True)
        print(f"Notes still to sync: {len(pending.files)}")
        print("Doctor's errors:", [c.detail for c in memory.doctor() if c.status == "error"])


if __name__ == "__main__":
    main()
