"""Where users wait: hooks, new processes, imports and servers, each beside what it is set against.

The two sides of a ratio take turns in one run. The first run builds the stores.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from benchmarks import chat_export, load, released, speed, stores, texts
from benchmarks.speed import ADDS, QUERIES, adding, cold, command, fresh, medians, searching
from benchmarks.stores import PROJECT
from benchmarks.systems import OURS, System, parser, print_table

STARTS = 20

Row = tuple[str, str, str, str, str]


def ratio(measure: str, times: Mapping[str, float], target: float) -> Row:
    """`times` are in milliseconds, ours first."""
    (_, ours), (name, other) = times.items()
    shown = f"{ours:,.1f} ms", f"{name}: {other:,.1f} ms"
    return measure, *shown, f"{ours / other:.2f}", f"at most {target}"


def faster(measure: str, times: Mapping[str, float], target: float) -> Row:
    ours, other = times.values()
    return *ratio(measure, times, 0)[:3], f"{other / ours:.1f}× faster", f"{target}×"


def prompting(folder: Path, variables: Mapping[str, str], here: Path) -> Callable[[str], float]:
    """Times a prompt's hook, as the first of a session, so that nothing is left out as given."""

    def timer(prompt: str) -> float:
        event = {"hook_event_name": "UserPromptSubmit", "session_id": str(uuid.uuid4())}
        payload = json.dumps(event | {"prompt": prompt, "cwd": str(here)}).encode()
        hook = [*command(folder, "hook"), "--set", "hook_timeout=60"]
        started = time.perf_counter()
        done = subprocess.run(hook, input=payload, env=os.environ | variables, capture_output=True)
        seconds = time.perf_counter() - started
        assert not done.stderr, done.stderr
        answered.append(bool(done.stdout))
        assert len(answered) < STARTS or any(answered), "The hook has never answered."
        return seconds

    answered: list[bool] = []
    return timer


def hooks(given: Namespace, queries: list[str]) -> Iterator[Row]:
    ours, old = released.upgraded(given.data, given.work), released.small(given.data, given.work)
    with tempfile.TemporaryDirectory() as state:
        own, here = {"XDG_STATE_HOME": state}, Path(state)
        timers = {
            OURS: prompting(ours, own, here),
            released.NAME: prompting(old, own | released.variables(given.work), here),
        }
        yield ratio("Prompt hook, nothing of ours running", medians(timers, queries[:STARTS]), 0.5)

        serve = [*command(ours, "mcp"), "--set", "run_jobs=off"]
        with subprocess.Popen(serve, stdin=subprocess.PIPE, env=os.environ | own):
            while not any(here.glob("thoughtline/sockets/*")):
                time.sleep(0.1)
            timers = {
                OURS: prompting(ours, own, here),
                "python -c pass": speed.running(lambda _: [sys.executable, "-c", "pass"], {}),
            }
            yield ratio("Prompt hook, session open", medians(timers, queries[:100]), 4)


def cold_start(given: Namespace, queries: list[str]) -> Iterator[Row]:
    peer = System("mempalace-sqlite", "mempalace", {"backend": "sqlite_exact"})
    with peer.start(given.work, stores.small(peer, given.data, given.work)) as worker:
        lines = {q: worker.call("cold_command", PROJECT, q)[0] for q in queries[:STARTS]}
        theirs = speed.running(lines.__getitem__, worker.call("cold_environment")[0])
    timers = {OURS: cold(released.upgraded(given.data, given.work)), "MemPalace": theirs}
    yield ratio("Cold `recall` at 10,000", medians(timers, [*lines]), 0.3)


def million(given: Namespace, queries: list[str]) -> Iterator[Row]:
    small = released.upgraded(given.data, given.work)
    large = stores.multiplied(small, 100, given.work)
    times = medians({OURS: cold(large), "at 10,000": cold(small)}, queries[:10])
    yield ratio("Cold `recall` at a million", times, 2)
    peak = speed.serving(large, queries[:QUERIES])
    yield "Peak memory of `mcp` at a million", f"{peak:,.0f} MB", "", "", "at most 700 MB"


def bulk(given: Namespace, _: list[str]) -> Iterator[Row]:
    yield ratio("Bulk capture, each", speed.bulk_times(given.data, given.work), 1.15)


def export(given: Namespace, _: list[str]) -> Iterator[Row]:
    """The release embeds in one step, so both of our steps are set against its end."""
    variables = released.variables(given.work)
    with tempfile.TemporaryDirectory(dir=given.work) as folder:
        path = Path(folder, "conversations.json")
        questions = chat_export.write(given.data, path, given.megabytes * 1_000_000)
        steps = chat_export.measure(path, questions, {})
        (old,) = chat_export.measure(path, questions, variables)
    for step, embedded in zip(steps, ("the user's turns are", "everything is"), strict=True):
        measure = f"CPU for a chat export of {given.megabytes} MB, until {embedded} embedded"
        yield ratio(measure, {OURS: 1000 * step.seconds, released.NAME: 1000 * old.seconds}, 0.25)
        for role, ours in step.recall.items():
            shown = f"{ours:.3f}", f"{released.NAME}: {old.recall[role]:.3f}"
            count = sum(question.role == role for question in questions)
            measure = f"Recall@10 by then, of {count} questions about the {role}'s words"
            yield measure, *shown, f"{ours / old.recall[role]:.2f}", "at least 1"


def warm(given: Namespace, queries: list[str]) -> Iterator[Row]:
    data, work, queries = given.data, given.work, queries[::4]
    peer = System("mem0-pgvector", "mem0", {"postgres_url": given.postgres})
    with (
        System(OURS).start(work, released.upgraded(data, work)) as ours,
        peer.start(work, stores.small(peer, data, work)) as mem0,
    ):
        both = {OURS: ours, "mem0 on pgvector": mem0}
        times = medians({name: searching(each) for name, each in both.items()}, queries)
        yield faster("Warm `recall` at 10,000", times, 15)
        times = medians({name: adding(each) for name, each in both.items()}, fresh(data, ADDS))
        yield faster("One durable capture", times, 4)


def context(given: Namespace, queries: list[str]) -> Iterator[Row]:
    """Each side has a process of its own, so that neither finds a query's terms in a cache."""
    data, work = given.data, given.work

    def times(folder: Path, asked: list[str]) -> dict[str, float]:
        with System(OURS).start(work, folder) as one, System(OURS).start(work, folder) as other:
            timers = {OURS: lambda query: one.call("context", PROJECT, query)[1]}
            return medians(timers | {"`recall`": searching(other)}, asked)

    yield ratio(
        "Warm `context` at 10,000", times(released.upgraded(data, work), queries[1::4]), 1.5
    )
    of_talk = times(stores.observed(data, work), texts.requests(data))
    yield ratio("Warm `context` on observed conversations", of_talk, 1.5)


def team(given: Namespace, _: list[str]) -> Iterator[Row]:
    ours, theirs = load.against_release(given.postgres, given.data, given.work).values()
    shown = f"{ours:.1f}", f"{released.NAME}: {theirs:.1f}", f"{ours / theirs:.2f}"
    yield "Requests a second of a team server", *shown, "at least 2"


PARTS = {
    "hooks": hooks,
    "cold": cold_start,
    "million": million,
    "bulk": bulk,
    "export": export,
    "warm": warm,
    "context": context,
    "team": team,
}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--postgres", metavar="URL", required=True, help="a throwaway server")
    options.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options.add_argument("--megabytes", type=int, default=50, help="the chat export's size")
    given = options.parse_args()
    speed.compile_sources()
    queries = texts.queries(given.data, 4 * QUERIES)
    rows = (row for part in given.parts for row in PARTS[part](given, queries))
    print_table(["Median", "Thoughtline", "Against", "Ratio", "Target"], rows)


if __name__ == "__main__":
    main()
