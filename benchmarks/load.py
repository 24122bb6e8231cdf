"""Two servers and two workers on one PostgreSQL: one client, 32 clients, and a restart under load.

It uses the stores of `benchmarks.speed`, and builds them if they are missing.
"""

import http.client
import itertools
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from benchmarks import released, stores, texts
from benchmarks.postgres import run, temporary_database, temporary_store
from benchmarks.speed import QUERIES, fresh, medians, searching
from benchmarks.stores import PROJECT
from benchmarks.systems import OURS, System, parser, print_table
from thoughtline import Memory

CLIENTS, SERVERS, WORKERS = 32, 2, 2
CAPTURE_EVERY = 5
SECONDS = 60
ROUNDS, ROUND_SECONDS = 6, 10
MAX_CAPTURES = 20_000
PAUSE_AFTER_FAILURE = 0.2


@dataclass(frozen=True)
class Call:
    path: str
    server: str
    started: float
    ended: float
    status: int
    answer: dict[str, Any]


@dataclass(frozen=True)
class Team:
    db: str
    servers: list[str]
    secrets: list[str]
    process_ids: list[int]

    def send(self, number: signal.Signals) -> None:
        for process_id in self.process_ids:
            os.kill(process_id, number)


class Client:
    def __init__(self, team: Team, number: int) -> None:
        self._server = team.servers[number % len(team.servers)]
        self._headers = {"Authorization": f"Bearer {team.secrets[number]}"}
        self._connection = http.client.HTTPConnection(self._server, timeout=120)
        self.close = self._connection.close

    def post(self, path: str, **body: Any) -> Call:
        started = time.perf_counter()
        self._connection.request("POST", path, json.dumps(body).encode(), self._headers)
        response = self._connection.getresponse()
        answer = json.load(response)
        return Call(path, self._server, started, time.perf_counter(), response.status, answer)

    def time_search(self, query: str) -> float:
        call = self.post("/v1/search", query=query)
        assert (call.answer["retrieval_mode"], call.answer["notice"]) == ("hybrid", None)
        return call.ended - call.started


@contextmanager
def started(server: str, folder: Path, servers: int, workers: int) -> Iterator[Team]:
    with temporary_store(server, folder / "memory.db") as db:
        with Memory.open(db, project=PROJECT) as memory:
            secrets = [str(memory.tokens.create(f"client-{n}").secret) for n in range(CLIENTS)]
        with serving(db, secrets, servers, workers, {}) as team:
            yield team


@contextmanager
def serving(
    db: str, secrets: list[str], servers: int, workers: int, variables: Mapping[str, str]
) -> Iterator[Team]:
    shared = ["--db", db, "--set", "threads=1", "--set", "rate_limit=1000000"]
    verbs = [["serve", "--port", "0", "--set", "run_jobs=off"]] * servers + [["worker"]] * workers
    with ExitStack() as stack:
        begun = [stack.enter_context(running(*v, *shared, variables=variables)) for v in verbs]
        addresses = [urlsplit(line.split()[2].rstrip(",")).netloc for line, _ in begun[:servers]]
        team = Team(db, addresses, secrets, [process_id for _, process_id in begun])
        stack.callback(team.send, signal.SIGCONT)  # A paused process would not end.
        yield team


@contextmanager
def running(
    *arguments: str, variables: Mapping[str, str] | None = None
) -> Iterator[tuple[str, int]]:
    """A verb's first line, and its process id."""
    command = [sys.executable, "-m", "thoughtline", *arguments]
    environment = {**os.environ, **(variables or {})}
    with (
        ThreadPoolExecutor(1) as pool,
        subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process,
    ):
        assert process.stderr
        greeting = process.stderr.readline()
        pool.submit(process.stderr.read)  # A full pipe would stall it.
        try:
            yield greeting, process.pid
        finally:
            process.terminate()
            process.wait()


def crowd(
    team: Team,
    queries: Iterator[str],
    items: Iterator[Any],
    seconds: float = SECONDS,
    meanwhile: Callable[[], object] = lambda: None,
) -> list[Call]:
    """Each client sends its next request as soon as it has an answer."""
    ends = time.perf_counter() + seconds

    def act(number: int) -> list[Call]:
        calls: list[Call] = []
        with closing(Client(team, number)) as client:
            while time.perf_counter() < ends:
                if (number + len(calls)) % CAPTURE_EVERY:
                    calls.append(client.post("/v1/search", query=next(queries)))
                else:
                    calls.append(client.post("/v1/thoughts", **next(items)))
                if calls[-1].status != 200:
                    time.sleep(PAUSE_AFTER_FAILURE)
        return calls

    with ThreadPoolExecutor(CLIENTS) as pool:
        acting = pool.map(act, range(CLIENTS))
        meanwhile()
        return [call for calls in acting for call in calls]


def per_second(calls: Sequence[Call]) -> float:
    seconds = max(call.ended for call in calls) - min(call.started for call in calls)
    return sum(call.status == 200 for call in calls) / seconds


def against_release(server: str, data: Path, work: Path) -> dict[str, float]:
    """Requests a second, ours first: the medians of rounds that the two teams take in turns.

    Both start from one copy of the release's store. The team that waits is paused, with its jobs.
    """
    folder = stores.multiplied(released.small(data, work), stores.COPIES, work)
    queries, items = texts.queries(data, 4 * QUERIES), fresh(data, MAX_CAPTURES)
    with ExitStack() as stack:
        theirs = stack.enter_context(temporary_database(server))
        secrets = released.copy(folder, theirs, CLIENTS, work)
        ours = stack.enter_context(temporary_database(server, theirs))
        Memory.open(ours).close()
        sides = {OURS: (ours, {}), released.NAME: (theirs, released.variables(work))}
        teams = {}
        for name, (db, variables) in sides.items():
            run(db, "VACUUM")  # as autovacuum would, within a minute
            teams[name] = stack.enter_context(serving(db, secrets, SERVERS, WORKERS, variables))
            teams[name].send(signal.SIGSTOP)

        def timer(team: Team) -> Callable[[int], float]:
            asked, captured = itertools.cycle(queries), iter(items)

            def seconds_for_each(_: int) -> float:
                team.send(signal.SIGCONT)
                calls = crowd(team, asked, captured, ROUND_SECONDS)
                team.send(signal.SIGSTOP)
                assert all(call.status == 200 for call in calls), "A request failed."
                return 1 / per_second(calls)

            return seconds_for_each

        times = medians({name: timer(team) for name, team in teams.items()}, range(ROUNDS))
    return {name: 1000 / each for name, each in times.items()}


def report(team: Team, calls: Sequence[Call]) -> Iterator[tuple[str, str]]:
    done = [call for call in calls if call.status == 200]
    yield "Requests a second", f"{per_second(calls):.1f}"
    for name, path in [("Recall", "/v1/search"), ("Capture", "/v1/thoughts")]:
        times = [1000 * (call.ended - call.started) for call in done if call.path == path]
        yield (
            f"{name}, p50 and p99",
            "{:,.0f} ms, {:,.0f} ms".format(*np.percentile(times, [50, 99])),
        )
    failed = [call.status for call in calls if call.status != 200]
    yield "Failed requests", f"{len(failed):,} of {len(calls):,} {sorted({*failed}) or ''}".strip()
    with Memory.open(team.db, project=PROJECT) as memory:
        stored = {(t.id, t.content) for t in memory.browse(limit=None, include_hidden=True)}
    written = [(c.answer["id"], c.answer["content"]) for c in done if c.path == "/v1/thoughts"]
    yield "Lost captures", f"{sum(each not in stored for each in written):,} of {len(written):,}"


def under_restart(
    team: Team, queries: Sequence[str], items: Iterator[Any], command: str
) -> Iterator[tuple[str, str]]:
    moments = []

    def restart() -> None:
        time.sleep(SECONDS / 6)
        moments.append(time.perf_counter())
        subprocess.run(shlex.split(command), check=True)
        moments.append(time.perf_counter())

    calls = crowd(team, itertools.cycle(queries), items, meanwhile=restart)
    down, up = moments
    yield from report(team, calls)
    later = [call for call in calls if call.status == 200 and call.started > up]
    back = max(min(c.ended for c in later if c.server == server) for server in team.servers)
    last_failure = max((call.ended for call in calls if call.status != 200), default=up)
    yield "Database down for", f"{up - down:.1f} s"
    yield "Then both servers answer after", f"{back - up:.1f} s"
    yield "Then the last failure comes after", f"{last_failure - up:.1f} s"
    with Memory.open(team.db, project=PROJECT) as memory:
        job = memory.jobs.run("backfill", confirm=True)
        while (status := memory.jobs.get(job.id).status) not in ("succeeded", "failed"):
            time.sleep(1)
        missing = memory.stats().missing_embeddings
    yield "Then a worker's backfill", f"{status}; {missing} thoughts without vectors"


def alone(large: Team, server: str, data: Path, work: Path) -> Iterator[tuple[str, str]]:
    mem0 = System("mem0-pgvector", "mem0", {"postgres_url": server})
    with (
        started(server, stores.small(System(OURS), data, work), 1, 0) as small,
        mem0.start(work, stores.small(mem0, data, work)) as peer,
    ):
        timers = {
            "mem0 on pgvector at 10,000, in process": searching(peer),
            "Thoughtline at 10,000, over HTTP": Client(small, 0).time_search,
            "Thoughtline at 100,000, over HTTP": Client(large, 0).time_search,
        }
        times = medians(timers, texts.queries(data, QUERIES))
    theirs = next(iter(times.values()))
    return ((name, f"{time:.1f} ms, {time / theirs:.2f} of mem0's") for name, time in times.items())


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--postgres", metavar="URL", required=True, help="a throwaway server")
    options.add_argument("--restart", metavar="COMMAND", help="restarts that server")
    arguments = options.parse_args()
    data, work, server = arguments.data, arguments.work, arguments.postgres
    queries, items = texts.queries(data, 4 * QUERIES), iter(fresh(data, MAX_CAPTURES))
    with started(server, stores.large(data, work), SERVERS, WORKERS) as team:
        for number in range(SERVERS):  # Each loads its model.
            Client(team, number).post("/v1/search", query=queries[-1])
        print_table(["One client", "Recall, p50"], alone(team, server, data, work))
        calls = crowd(team, itertools.cycle(queries), items)
        print_table([f"{CLIENTS} clients", "Result"], report(team, calls))
        if arguments.restart:
            rows = under_restart(team, queries, items, arguments.restart)
            print_table(["With a restart", "Result"], rows)


if __name__ == "__main__":
    main()
