"""Measures an app's store of 10,000 users on PostgreSQL, beside one of 100 and beside mem0.

python -m benchmarks.users DATA --postgres URL
"""

import http.client
import json
import random
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial
from multiprocessing import get_context
from statistics import median
from typing import Any
from urllib.parse import urlsplit

from benchmarks import texts, user_stores
from benchmarks.datasets import Item
from benchmarks.load import running
from benchmarks.systems import parser, print_table
from benchmarks.user_stores import ORIGINALS, SETTINGS, THOUGHTS
from benchmarks.worker import Worker, megabytes
from thoughtline import Memory

FEW, MANY = 100, 10_000
RECALLS, WARM_UP, LIMIT = 200, 20, 10
UNINDEXED_RECALLS = 15
ERASURES, ERASURE_ROUNDS, ERASURES_IN_A_ROUND = 20, 10, 5
CACHE_MB, CLIENTS = 64, 4
PARTS = "recall", "mem0", "erase", "memory"

Row = tuple[str, str, str, str, str]


def users_of(memory: Memory) -> list[str]:
    return [project.name for project in memory.projects.list() if project.thoughts >= THOUGHTS]


def seconds(call: Callable[..., object], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def compared(what: str, ours: Sequence[float], other: Sequence[float], target: object) -> Row:
    a, b = median(ours), median(other)
    return what, f"{a * 1000:,.1f} ms", f"{b * 1000:,.1f} ms", f"{a / b:.2f}", str(target)


def in_turns(queries: Sequence[str], *sides: Callable[[str], float]) -> list[list[float]]:
    """Each side's times. They take turns in random order, so that other load hits all alike."""
    chance, times = random.Random(0), {side: list[float]() for side in sides}
    for query in queries:
        for side in chance.sample(sides, len(sides)):
            times[side].append(side(query))
    return [*times.values()]


def our_recall(memory: Memory, users: Sequence[str], query: str) -> float:
    started = time.perf_counter()
    recall = memory.using(project=random.choice(users)).recall(query, limit=LIMIT)
    elapsed = time.perf_counter() - started
    assert (recall.retrieval_mode, recall.notice, len(recall.hits)) == ("hybrid", None, LIMIT)
    return elapsed


def mem0_recall(mem0: Worker, users: Sequence[str], query: str) -> float:
    hits, elapsed = mem0.call("search", random.choice(users), query, LIMIT)
    assert len(hits) == LIMIT
    return elapsed


def time_recall(many: Memory, few: Memory, queries: Sequence[str]) -> Row:
    sides = [partial(our_recall, memory, users_of(memory)) for memory in (many, few)]
    in_turns(queries[:WARM_UP], *sides)
    large, small = in_turns(queries[WARM_UP:], *sides)
    return compared(f"Recall, against {FEW} users", large, small, "at most 1.5")


def time_mem0(many: Memory, mem0: Worker, server: str, queries: Sequence[str]) -> Iterator[Row]:
    users = users_of(many)
    sides = partial(our_recall, many, users), partial(mem0_recall, mem0, users)
    with user_stores.index_on_users(server, mem0):
        in_turns(queries[:WARM_UP], *sides)
        ours, theirs = in_turns(queries[WARM_UP:], *sides)
    yield compared("Recall, against mem0 with an index on `user_id`", ours, theirs, "at most 0.2")
    ours, theirs = in_turns(queries[:UNINDEXED_RECALLS], *sides)
    yield compared("Recall, against mem0 without that index", ours, theirs, "at most 0.2")


def erase(memory: Memory, user: str) -> None:
    assert memory.projects.erase(user).thoughts >= THOUGHTS


def time_erasure(many: Memory, few: Memory) -> Row:
    def side(memory: Memory) -> Callable[[str], float]:
        doomed = random.sample(users_of(memory), ERASURES + 1)
        erase(memory, doomed.pop())
        return lambda _: seconds(erase, memory, doomed.pop())

    large, small = in_turns([""] * ERASURES, side(many), side(few))
    return compared(f"Erasing a user, against {FEW} users", large, small, "at most 2")


@cache
def _erasers_store(url: str) -> Memory:
    return Memory.open(url, **SETTINGS)


def _erase_all(url: str, users: Sequence[str]) -> None:
    for user in users:
        erase(_erasers_store(url), user)


def time_captures(many: Memory, items: Iterator[Item]) -> Row:
    """Another process erases users without a pause. Then as many captures run undisturbed."""
    users = users_of(many)
    random.shuffle(users)

    def capture() -> float:
        view = many.using(project=random.choice(users))
        return seconds(view.capture, **next(items))

    during, quiet = list[float](), list[float]()
    with ProcessPoolExecutor(1, get_context("spawn")) as eraser:
        eraser.submit(_erase_all, many.settings.db, [users.pop()]).result()
        for _ in range(WARM_UP):
            capture()
        for _ in range(ERASURE_ROUNDS):
            doomed = [users.pop() for _ in range(ERASURES_IN_A_ROUND)]
            erasing = eraser.submit(_erase_all, many.settings.db, doomed)
            while not erasing.done():
                during.append(capture())
            erasing.result()
            quiet += [capture() for _ in range(len(during) - len(quiet))]
    return compared("Others' capture during erasures, against none", during, quiet, "at most 1.5")


def serve_users(address: str, secret: str, queries: Sequence[str], users: Sequence[str]) -> None:
    """Ask for each user's context, and for a page of their thoughts."""
    headers = {"Authorization": f"Bearer {secret}"}
    with closing(http.client.HTTPConnection(address, timeout=120)) as connection:
        for user in users:
            for method, path, body in [
                ("POST", "/v1/context?", json.dumps({"query": random.choice(queries)}).encode()),
                ("GET", "/v1/thoughts?limit=10&", None),
            ]:
                connection.request(method, f"{path}project={user}", body, headers)
                response = connection.getresponse()
                answer = json.load(response)
                assert response.status == 200 and not answer.get("notice"), answer


def measure_memory(many: Memory, queries: Sequence[str]) -> Row:
    users = users_of(many)
    secret = str(many.tokens.create(f"app-{time.time()}", all_projects=True).secret)
    settings = f"cache_mb={CACHE_MB}", "threads=1", "run_jobs=off", "strict_projects=on"
    options = [word for each in settings for word in ("--set", each)]
    with (
        running("serve", "--port", "0", "--db", many.settings.db, *options) as (greeting, process),
        ThreadPoolExecutor(CLIENTS) as clients,
    ):
        address = urlsplit(greeting.split()[2].rstrip(",")).netloc
        shares = [users[start::CLIENTS] for start in range(CLIENTS)]
        [*clients.map(partial(serve_users, address, secret, queries), shares)]
        resident = megabytes(process, "VmRSS")
    limit = CACHE_MB * 2**20 / 1e6
    what = f"A server's memory after {len(users):,} users, against its cache's limit"
    return what, f"{resident:.0f} MB", f"{limit:.0f} MB", f"{resident - limit:+.0f} MB", "+350 MB"


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--postgres", metavar="URL", required=True, help="a scratch database")
    command.add_argument("--users", type=int, default=MANY, help=f"a multiple of {ORIGINALS}")
    command.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = command.parse_args()
    server, parts = arguments.postgres, arguments.only
    items = texts.items(arguments.data, 3 * ORIGINALS * THOUGHTS)
    stored, new = items[: ORIGINALS * THOUGHTS], items[ORIGINALS * THOUGHTS :]
    queries = texts.queries(arguments.data, WARM_UP + RECALLS)

    def rows(many: Memory, few: Memory) -> Iterator[Row]:
        if "recall" in parts:
            yield time_recall(many, few, queries)
        if "mem0" in parts:
            with user_stores.mem0(server, stored, arguments.users, arguments.work) as mem0:
                yield from time_mem0(many, mem0, server, queries)
        if "memory" in parts:
            yield measure_memory(many, queries)
        if "erase" in parts:
            yield time_erasure(many, few)
            yield time_captures(many, iter(new))

    with (
        Memory.open(user_stores.ours(server, stored, arguments.users), **SETTINGS) as many,
        Memory.open(user_stores.ours(server, stored, FEW), **SETTINGS) as few,
    ):
        header = f"With {len(users_of(many)):,} users", "Ours", "Against", "Ratio", "Target"
        print_table(header, rows(many, few))


if __name__ == "__main__":
    main()
