"""What the agent reads after weeks of talk: the histories' and BEAM's protocols, as one table.

python -m benchmarks.histories DATA              the shared histories and BEAM
python -m benchmarks.histories --training        the training histories that are held out
python -m benchmarks.histories DATA --peers      mem0 and MemPalace too, on the histories

With the usual llm settings, an LLM reads the conversations, and its calls and tokens are listed.
With --record FOLDER, files answer for it. Each run goes as far as the answers do, and prints the
path of the next prompt, FOLDER/HISTORY/N.prompt.json. Have a model write N.answer.json beside it,
and run again. --figures then replays all answers into new stores, and prints the tables.
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, astuple, dataclass
from datetime import datetime, timedelta
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

import msgspec

from benchmarks import peer_contexts
from benchmarks.peer_contexts import BRIEF_BUDGET, CONTEXT_BUDGET, History, Reader
from benchmarks.peers import PEERS
from benchmarks.recording import serving
from benchmarks.systems import System, print_table
from thoughtline import Memory
from thoughtline.text.tokens import count_tokens

TARGETS = {
    "brief": ".75",
    "asked": ".90",
    "task": ".82",
    "misled": "at most .06",
    "junk": "at most .08",
    "open": ".65",
    "closed, but shown as open": "",
    "quiet": ".85",
    "BEAM: facts": ".90",
    "BEAM: rules": ".65",
    "one of 40 preferences": "",
}
LLM_TARGETS = {"brief": ".92", "asked": ".95", "task": ".92", "open": ".85"}
LLM_TARGETS |= {"misled": "at most .02", "junk": "at most .03"}
_LABEL = re.compile(r"\[[^\]\n]*\b[0-9a-f]{4,8}\b[^\]\n]*\]| Dates are in \d+")

Result = tuple[str, bool, str]
"""A measure, whether one case counts towards it, and that case."""


class Waiting(Exception):
    """A recorded history cannot go on until a model has answered."""


@dataclass
class Cost:
    """What one session took of an LLM. Tokens are estimated, on the high side."""

    calls: int = 0
    reading_calls: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    notice: str | None = None


def live_session(memory: Memory, history: History, number: int) -> Cost:
    session, cost = history["sessions"][number], Cost()
    start = datetime.fromisoformat(session["at"])
    messages = [
        message | {"at": (start + timedelta(seconds=30 * n)).isoformat()}
        for n, message in enumerate(session["messages"])
    ]
    with _counting(memory, cost):
        observed = memory.observe(messages, thread=f"session {number}")
        memory.maintain()
        memory.consolidate()
    cost.reading_calls, cost.notice = observed.llm_calls, observed.notice
    return cost


@contextmanager
def _counting(memory: Memory, cost: Cost) -> Iterator[None]:
    def counted(instructions: str, data: Any, shape: Any) -> Any:
        cost.calls += 1
        sent = msgspec.json.encode([data, msgspec.json.schema(shape)]).decode()
        cost.tokens_in += count_tokens(instructions + sent)
        answer = ask(instructions, data, shape)
        cost.tokens_out += count_tokens(msgspec.json.encode(answer).decode())
        return answer

    ask = (chat := memory._session.chat) and chat.ask
    with patch.object(chat, "ask", counted) if chat else nullcontext():
        yield


@contextmanager
def lived(
    history: History, folder: Path, seconds: list[float], costs: list[Cost] | None = None
) -> Iterator[Memory]:
    """A store that is already in `folder` is used as it is."""
    path = folder / f"{history['name']}.db"
    is_new, started = not path.exists(), time.process_time()
    with Memory.open(path, project="history") as memory:
        sessions = range(len(history["sessions"]) * is_new)
        spent = [live_session(memory, history, number) for number in sessions]
        seconds += [time.process_time() - started] * is_new
        if costs is not None:
            costs += spent
        yield memory


def record(history: History, answers: Path, folder: Path) -> list[Cost]:
    """Live a history as far as it is answered, and leave its store in `folder` once it is whole.

    Each session is lived on a copy of the store, which is thrown away if an answer is missing.
    """
    name = history["name"]
    (steps := folder / name).mkdir(exist_ok=True)
    log = steps / "costs.json"
    costs = [Cost(**each) for each in json.loads(log.read_bytes())] if log.exists() else []
    with serving(answers / name, sum(cost.calls for cost in costs)) as server:
        for number in range(len(costs), len(history["sessions"])):
            last = steps / f"{number}.db"
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch, "trial.db")
                if number:
                    shutil.copy(last, path)
                with Memory.open(path, project="history", **server.settings) as memory:
                    costs.append(live_session(memory, history, number))
                if server.stopped:
                    raise Waiting(server.stopped)
                shutil.copy(path, steps / f"{number + 1}.db")
            log.write_text(json.dumps([asdict(cost) for cost in costs]))
            last.unlink(missing_ok=True)
    shutil.copy(steps / f"{len(costs)}.db", folder / f"{name}.db")
    return costs


def print_costs(costs: dict[str, list[Cost]]) -> None:
    print("\n| History | Session | Calls | To read it | Tokens in | Tokens out | Notice |")
    print("|---" * 7 + "|")
    for name, own in costs.items():
        for number, cost in enumerate(own):
            cells = name, number, *astuple(cost)[:-1], cost.notice or ""
            print("|", " | ".join(map(str, cells)), "|")
    every = [cost for own in costs.values() for cost in own]
    columns = [*zip(*(astuple(cost)[:-1] for cost in every), strict=True)]
    for label, of in (("Mean", fmean), ("Most", max)):
        print(f"| {label} | |", " | ".join(f"{of(each):.1f}" for each in columns), "| |")


def of_history(memory: Memory, history: History) -> Iterator[Result]:
    def read(query: str | None) -> str:
        budget = CONTEXT_BUDGET if query else BRIEF_BUDGET
        return _LABEL.sub("", memory.context(query, budget=budget).text)

    return checked(read, history)


def checked(read: Reader, history: History) -> Iterator[Result]:
    def has(pattern: str, text: str) -> bool:
        return bool(re.search(pattern, text, re.IGNORECASE))

    brief = read(None)
    for fact in history["facts"]:
        now, asked = fact["now"], read(fact["question"])
        tasks = {task: read(task) for task in fact.get("tasks") or [fact["task"]]}
        if fact["standing"]:
            yield "brief", has(now, brief), now
        yield "asked", has(now, asked), f"{now} | {fact['question']}"
        yield from (("task", has(now, brief + text), f"{now} | {t}") for t, text in tasks.items())
        if stale := fact.get("stale"):
            for query, text in [("brief", brief), (fact["question"], asked), *tasks.items()][:3]:
                yield "misled", has(stale, text) and not has(now, text), f"{stale} | {query}"
    for measure in ("junk", "open"):
        yield from ((measure, has(pattern, brief), pattern) for pattern in history[measure])
    still_open = brief.partition("\nStill open:")[2]
    yield from (("closed, but shown as open", has(p, still_open), p) for p in history["closed"])
    yield from (("quiet", not read(prompt), prompt) for prompt in history["quiet"])


def print_peers(histories: list[History], work: Path) -> None:
    results: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for peer in PEERS:
        answers = peer_contexts.answers(System(peer, peer), histories, work)
        for history in histories:
            for way, read in peer_contexts.readers(history, answers[history["name"]]).items():
                for measure, counts, _ in checked(read, history):
                    results[f"{peer}, {way}"][measure].append(counts)
    measures = ["brief", "asked", "task", "misled", "junk", "open", "quiet"]
    print_table(
        ["Peer", *measures],
        (
            [name, *(f"{fmean(own[each]):.3f}" if own[each] else "" for each in measures)]
            for name, own in results.items()
        ),
    )


def of_chat(memory: Memory, chat: History) -> Iterator[Result]:
    def reduced(text: str) -> str:
        return " ".join(re.findall(r"[^\W\d_]+|\d+", text.lower().replace(",", "")))

    for case in chat["cases"]:
        text = reduced(_LABEL.sub("", memory.context(case["question"], budget=400).text))
        holds = all(f" {reduced(phrase)} " in f" {text} " for phrase in case["must_hold"])
        yield f"BEAM: {case['type']}s", holds, f"{case['must_hold']} | {case['question']}"


def of_preferences(folder: Path) -> Iterator[Result]:
    """All are captured, and each request should get the one that applies to it."""
    lines = Path(__file__).with_name("labels").joinpath("preferences.tsv").read_text("utf-8")
    pairs = [line.split("\t") for line in lines.splitlines()[2:]]
    with Memory.open(folder / "preferences.db", project="history") as memory:
        memory.capture_many({"content": text, "kind": "preference"} for text, _ in pairs)
        for text, request in pairs:
            yield "one of 40 preferences", text in memory.context(request, budget=400).text, request


def held_out(only: str | None = None) -> list[History]:
    """Their figures mean something only with weights from `python -m training --hold-out`."""
    from training import histories

    return [
        each.checks
        | {
            "name": each.name,
            "sessions": [
                {"at": at, "messages": [{"role": t.role, "content": t.text} for t in turns]}
                for at, turns in each.sessions
            ],
        }
        for each in histories.load_all()
        if (each.name == only if only else histories.is_held_out(each))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, nargs="?", help="the folder of the public data")
    parser.add_argument("--training", action="store_true", help="add the held-out histories")
    parser.add_argument("--chats", type=int, default=10, help="how many of BEAM's chats to live")
    parser.add_argument("--no-histories", action="store_true", help="leave the shared ones out")
    parser.add_argument("--keep", type=Path, help="keep the stores here, and use them again")
    parser.add_argument("--misses", action="store_true", help="list each case that went wrong")
    parser.add_argument("--only", metavar="NAME", help="live only this history or chat")
    parser.add_argument("--record", type=Path, metavar="FOLDER", help="prompts and answers")
    parser.add_argument("--figures", action="store_true", help="with --record: replay and measure")
    parser.add_argument("--briefs", action="store_true", help="print each brief with the figures")
    parser.add_argument("--peers", action="store_true", help="add a table of mem0 and MemPalace")
    parser.add_argument("--work", type=Path, default=Path(".bench"), help="for the peers")
    given = parser.parse_args()
    histories, chats = held_out(given.only) if given.training else [], []
    if given.data:
        files = [] if given.no_histories else sorted(given.data.glob("histories/*.json"))
        histories += [json.loads(path.read_bytes()) for path in files]
        lines = (given.data / "recall/beam.jsonl").read_text("utf-8").splitlines()[: given.chats]
        chats = [(chat := json.loads(line)) | {"name": f"beam-{chat['chat']}"} for line in lines]
    if given.only:
        histories, chats = (
            [e for e in some if e["name"] == given.only] for some in (histories, chats)
        )
    elif given.record:
        chats = []
    if not histories + chats:
        parser.error("There is no such history. Give DATA or --training, and check --only.")
    if given.record and not given.figures:
        (folder := given.keep or given.record / ".stores").mkdir(parents=True, exist_ok=True)
        for each in histories + chats:
            try:
                record(each, given.record, folder)
                print(f"DONE {each['name']}")
            except Waiting as waiting:
                print(waiting)
        return

    costs: dict[str, list[Cost]] = defaultdict(list)
    results: dict[str, list[bool]] = defaultdict(list)
    seconds: dict[Any, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        (folder := given.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for measure, each in [
            *((of_history, h) for h in histories),
            *((of_chat, c) for c in chats),
        ]:
            try:
                costs[each["name"]] = record(each, given.record, folder) if given.record else []
            except Waiting as waiting:
                sys.exit(f"The recording is not whole. {waiting}")
            with lived(each, folder, seconds[measure], costs[each["name"]]) as memory:
                if given.briefs:
                    print(f"{each['name']}\n{memory.context(budget=800).text}\n")
                for name, counts, case in measure(memory, each):
                    results[name].append(counts)
                    if given.misses and counts == (not TARGETS[name].startswith(".")):
                        print(f"{each['name']}: {name}: {case}")
        results["one of 40 preferences"] = [
            counts for _, counts, _ in of_preferences(Path(scratch))
        ]
    has_llm = any(cost.calls for own in costs.values() for cost in own)
    print("| Measure | Share | Cases | Target |\n|---|---|---|---|")
    for name, target in (TARGETS | (LLM_TARGETS if has_llm else {})).items():
        if own := results[name]:
            print(f"| {name} | {sum(own) / len(own):.3f} | {len(own)} | {target} |")
    if given.peers:
        print_peers(histories, given.work)
    if has_llm:
        print_costs(costs)
    if spent := seconds[of_chat]:
        print(f"\nCPU seconds to live each BEAM chat: {', '.join(f'{s:.1f}' for s in spent)}")


if __name__ == "__main__":
    main()
