"""Speed and memory, side by side. Systems take turns on each query, with one thread each.

The first run builds the stores, which takes about an hour. Later runs take ten minutes.
"""

import compileall
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

import thoughtline
from benchmarks import stores, texts
from benchmarks.stores import PROJECT
from benchmarks.systems import OURS, System, parser, print_table, systems
from benchmarks.worker import Worker, megabytes, thread_environment

QUERIES, ADDS, COLD_RUNS, WARM_UP = 200, 100, 9, 10
BULK_ROUNDS, BULK_SIZE = 5, 400
FILTERS = {
    "a topic with 2% of the thoughts": {"topic": "from:til"},
    "as_of": {"as_of": "2999-01-01"},
}

Row = tuple[str, str, str, str]


def medians(
    timers: Mapping[str, Callable[[Any], float]], inputs: Sequence[Any]
) -> dict[str, float]:
    """In milliseconds. Taking turns spreads the machine's slow moments over all the timers."""
    rounds = [[timer(each) for timer in timers.values()] for each in inputs]
    columns = zip(*rounds[min(WARM_UP, len(inputs) // 5) :], strict=True)
    return {name: 1000 * median(column) for name, column in zip(timers, columns, strict=True)}


def against(measure: str, times: dict[str, float]) -> Iterator[Row]:
    ours = times.pop(OURS)
    if not times:
        yield measure, f"{ours:,.1f} ms", "", ""
    for name, theirs in times.items():
        yield (
            measure,
            f"{ours:,.1f} ms",
            f"{name}: {theirs:,.0f} ms",
            f"{theirs / ours:.1f}× faster",
        )


def searching(worker: Worker, *options: Any) -> Callable[[str], float]:
    return lambda query: worker.call("search", PROJECT, query, 10, *options)[1]


def adding(worker: Worker) -> Callable[[dict[str, str]], float]:
    return lambda item: worker.call("add", PROJECT, item)[1]


def command(folder: Path, *arguments: str) -> list[str]:
    where = ["--db", str(folder / "memory.db"), "--project", PROJECT, "--set", "threads=1"]
    return [str(Path(sys.executable).with_name("thoughtline")), *arguments, *where]


def running(make: Callable[[str], list[str]], variables: dict[str, str]) -> Callable[[str], float]:
    def timer(query: str) -> float:
        arguments, start = make(query), time.perf_counter()
        subprocess.run(arguments, env=os.environ | variables, check=True, capture_output=True)
        return time.perf_counter() - start

    return timer


def cold(folder: Path) -> Callable[[str], float]:
    return running(lambda query: [*command(folder, "recall"), "--", query], thread_environment(1))


def fresh(data: Path, count: int) -> list[dict[str, str]]:
    """Chat turns that no kept store holds yet."""
    return [
        i | {"content": f"{i['content']} ({uuid.uuid4().hex[:4]})"}
        for i in texts.items(data, count)
    ]


def peers(chosen: list[System], data: Path, work: Path, queries: list[str]) -> Iterator[Row]:
    folders = {system.name: stores.small(system, data, work) for system in chosen}
    starts = {OURS: cold(folders[OURS])}
    with ExitStack() as stack:
        workers = {s.name: stack.enter_context(s.start(work, folders[s.name])) for s in chosen}
        searches = medians({name: searching(w) for name, w in workers.items()}, queries)
        yield from against("Warm recall at 10,000", searches)
        adds = medians({name: adding(w) for name, w in workers.items()}, fresh(data, ADDS))
        yield from against("One durable capture", adds)
        for name, worker in workers.items():
            if name.startswith("mempalace"):
                lines = {q: worker.call("cold_command", PROJECT, q)[0] for q in queries[:COLD_RUNS]}
                starts[name] = running(lines.__getitem__, worker.call("cold_environment")[0])
    yield from against("Cold command at 10,000", medians(starts, queries[:COLD_RUNS]))


def bulk_times(data: Path, work: Path) -> dict[str, float]:
    """Milliseconds for each thought."""
    items = fresh(data, BULK_ROUNDS * BULK_SIZE)
    with (
        tempfile.TemporaryDirectory(dir=work) as folder,
        System(OURS).start(work, Path(folder)) as ours,
        Worker(sys.executable, "benchmarks.floor", folder) as floor,
    ):
        timers = {
            OURS: lambda batch: ours.call("load", PROJECT, batch)[1],
            "embedding alone": lambda batch: floor.call("embed", batch)[1],
        }
        times = medians(timers, [items[n::BULK_ROUNDS] for n in range(BULK_ROUNDS)])
    return {name: time / BULK_SIZE for name, time in times.items()}


def scale(size: str, folder: Path, data: Path, work: Path, queries: list[str]) -> Iterator[Row]:
    ours = System(OURS)
    with (
        ours.start(work, folder) as reader,
        ours.start(work, folder) as writer,
        Worker(sys.executable, "benchmarks.floor", folder) as floor,
    ):
        floor.call("prepare")
        items = iter(fresh(data, len(queries)))

        def after_a_write(query: str) -> float:
            adding(writer)(next(items))
            return searching(reader)(query)

        cases = {"": searching(reader)} | {
            f", {n}": searching(reader, f) for n, f in FILTERS.items()
        }
        cases[", right after another process wrote"] = after_a_write
        for number, (case, timer) in enumerate(cases.items()):
            # Each case has queries of its own, so that none finds the last one's terms in a cache.
            timers = {OURS: timer, "floor": lambda query: sum(floor.call("parts", query)[0])}
            own, bare = medians(timers, queries[number :: len(cases)]).values()
            yield (
                f"Warm recall at {size}{case}",
                f"{own:.1f} ms",
                f"floor: {bare:.1f} ms",
                f"{own / bare:.2f}× that",
            )
    yield from against(f"Cold command at {size}", medians({OURS: cold(folder)}, queries[:3]))
    yield f"Peak memory of `mcp` at {size}", f"{serving(folder, queries[:QUERIES]):.0f} MB", "", ""


def serving(folder: Path, queries: list[str]) -> float:
    client = {"name": "benchmark", "version": "1"}
    calls = [
        ("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
    ]
    calls += [
        ("tools/call", {"name": "search_thoughts", "arguments": {"query": q}}) for q in queries
    ]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command(folder, "mcp"), **pipes) as server:
        for number, (method, params) in enumerate(calls):
            message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            result = json.loads(server.stdout.readline())["result"]
        assert result["structuredContent"]["retrieval_mode"] == "hybrid"
        return megabytes(server.pid)


def projects(folder: Path, work: Path, queries: list[str]) -> Iterator[Row]:
    with System(OURS).start(work, folder) as worker:
        for visit, asked in [
            ("first", queries[:QUERIES]),
            ("later", queries[QUERIES : 2 * QUERIES]),
        ]:
            timer = {OURS: lambda pair: worker.call("search", f"p{pair[0] * 5}", pair[1], 10)[1]}
            measure = f"Recall in one of 1,000 projects of 100, {visit} visit"
            yield from against(measure, medians(timer, list(enumerate(asked))))


def compile_sources() -> None:
    """pip compiled the peers. Neither an editable install nor uv does that for us."""
    for folder in (Path(thoughtline.__file__).parent, sysconfig.get_path("purelib")):
        compileall.compile_dir(folder, quiet=2)


def main() -> None:
    options = parser(__doc__, peers=True)
    parts = ["peers", "large", "million", "projects"]
    options.add_argument("--parts", nargs="+", choices=parts, default=parts)
    arguments = options.parse_args()
    data, work = arguments.data, arguments.work
    work.mkdir(exist_ok=True)
    compile_sources()
    queries = texts.queries(data, 4 * QUERIES)
    chosen = [System(OURS), *(system for system in systems(arguments) if system.peer)]
    runs = {
        "peers": lambda: peers(chosen, data, work, queries[::4]),
        "large": lambda: scale("100,000", stores.large(data, work), data, work, queries),
        "million": lambda: scale("1,000,000", stores.million(data, work), data, work, queries),
        "projects": lambda: projects(stores.many_projects(data, work), work, queries),
    }
    rows = (row for part in arguments.parts for row in runs[part]())
    print_table(["Median", "Thoughtline", "Compared with", "Ratio"], rows)


if __name__ == "__main__":
    main()
