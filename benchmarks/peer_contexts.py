"""What a peer would hand to the agent after a history: its own hits, packed into our budgets.

A peer stores each turn whole, since it extracts nothing without an LLM. Its answers are kept in
the work folder and used again.
"""

import json
import re
import tempfile
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from benchmarks.datasets import Item
from benchmarks.systems import System
from thoughtline.text.tokens import count_tokens

BRIEF_BUDGET, CONTEXT_BUDGET = 800, 400
HITS = 50
"""More turns than the larger budget holds."""
BRIEF_QUERY = "the user's rules, preferences, decisions, important facts and unfinished work"
"""Its hits stand in for a brief."""
_DATE = re.compile(r"\[\d{1,2} [A-Z][a-z]+( \d{4})?\]")

History = dict[str, Any]
Reader = Callable[[str | None], str]
"""Gives the context of a query, or the brief for None, without the dates and ids of labels."""


def turns(history: History) -> list[Item]:
    return [
        {"content": m["content"], "author": m["role"], "at": session["at"], "thread": f"s{number}"}
        for number, session in enumerate(history["sessions"])
        for m in session["messages"]
    ]


def queries(history: History) -> list[str]:
    facts = history["facts"]
    tasks = [task for fact in facts for task in fact.get("tasks") or [fact["task"]]]
    return [BRIEF_QUERY, *(fact["question"] for fact in facts), *tasks, *history["quiet"]]


def answers(system: System, histories: list[History], work: Path) -> dict[str, Any]:
    """For each history, the positions of every query's hits, and the peer's wake-up text if any."""
    path = work / "answers" / f"{system.name}-histories.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    kept: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else {}
    if missing := [history for history in histories if history["name"] not in kept]:
        with tempfile.TemporaryDirectory(dir=work) as folder, system.start(work, Path(folder)) as w:
            for history in missing:
                name = history["name"]
                w.call("load", name, turns(history))
                hits = {query: w.call("search", name, query, HITS)[0] for query in queries(history)}
                kept[name] = {"hits": hits, "wake_up": w.call("wake_up", name)[0]}
                path.write_text(json.dumps(kept))
    return kept


def packed(lines: Iterable[str], budget: int) -> str:
    """The lines in order. One that does not fit is passed over, so the budget is used up."""
    taken = []
    for line in lines:
        if (tokens := count_tokens(line + "\n")) <= budget:
            taken.append(line)
            budget -= tokens
    return _DATE.sub("", "\n".join(taken))


def readers(history: History, answer: dict[str, Any]) -> dict[str, Reader]:
    """The ways to use one peer's answers, by name. No one of them is best on every measure."""
    items = turns(history)

    def line(turn: Item) -> str:
        at = datetime.fromisoformat(turn["at"])
        return f"[{at.day} {at:%b}] {turn['author']}: {turn['content']}"

    def search(query: str | None, authors: tuple[str, ...] = ("user", "assistant")) -> str:
        hits = (items[position] for position in answer["hits"][query or BRIEF_QUERY])
        lines = (line(turn) for turn in hits if turn["author"] in authors)
        return packed(lines, CONTEXT_BUDGET if query else BRIEF_BUDGET)

    def woken(query: str | None) -> str:
        return search(query) if query else packed(answer["wake_up"].splitlines(), BRIEF_BUDGET)

    ways: dict[str, Reader] = {"all turns": search, "user's turns": lambda q: search(q, ("user",))}
    return ways | ({"wake-up": woken} if answer["wake_up"] else {})
