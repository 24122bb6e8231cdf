"""The public recall sets, read into one shape."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

Item = dict[str, str]
"""The arguments of one capture: `content`, and perhaps `kind`, `author`, `thread` and `at`."""


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[int]
    """Positions in the corpus's items."""
    group: str
    held_out: bool
    """True for the half that no constant was tuned on."""


@dataclass(frozen=True)
class Corpus:
    """One project's thoughts and the questions asked of it."""

    name: str
    items: list[Item]
    questions: list[Question]


LOCOMO_GROUPS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


def locomo(data: Path) -> list[Corpus]:
    """One corpus per conversation, one thought per turn. The last five are held out."""
    corpora = []
    for number, sample in enumerate(json.loads((data / "recall/locomo10.json").read_bytes())):
        conversation = sample["conversation"]
        items: list[Item] = []
        places = {}
        for session in (key for key in conversation if re.fullmatch(r"session_\d+", key)):
            at = _utc(conversation[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
            for turn in conversation[session]:
                photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
                places[turn["dia_id"]] = len(items)
                items.append(_turn(turn["text"] + photo, turn["speaker"], session, at))
        questions = []
        for qa in sample["qa"]:
            named = re.findall(r"D\d+:\d+", " ".join(qa.get("evidence", [])))
            evidence = frozenset(places[name] for name in named if name in places)
            if evidence and qa["category"] in LOCOMO_GROUPS:
                group = LOCOMO_GROUPS[qa["category"]]
                questions.append(Question(qa["question"], evidence, group, number >= 5))
        corpora.append(Corpus(f"locomo-{number}", items, questions))
    return corpora


def longmemeval(data: Path) -> list[Corpus]:
    """Every question's evidence turns in one corpus. Every second question is held out."""
    items: list[Item] = []
    questions = []
    for number, row in enumerate(read_lines(data / "recall/longmemeval-evidence.jsonl")):
        first = len(items)
        for place, session in enumerate(row["evidence_sessions"]):
            at = _utc(session["date"], "%Y/%m/%d (%a) %H:%M")
            thread = f"{number}-{place}"
            items += [_turn(t["content"], t["role"], thread, at) for t in session["turns"]]
        if len(items) > first and not row["abstention"]:
            evidence = frozenset(range(first, len(items)))
            questions.append(
                Question(row["question"], evidence, row["question_type"], number % 2 == 1)
            )
    return [Corpus("longmemeval", items, questions)]


def til(data: Path) -> list[Corpus]:
    """First paragraphs as notes, titles as queries. Every second title is held out."""
    rows = [row for row in read_lines(data / "topics/til.jsonl") if row["first_paragraph"].strip()]
    items = [{"content": row["first_paragraph"]} for row in rows]
    questions = [
        Question(row["title"], frozenset([number]), "title", number % 2 == 1)
        for number, row in enumerate(rows)
    ]
    return [Corpus("til", items, questions)]


SETS: dict[str, Callable[[Path], list[Corpus]]] = {
    "locomo": locomo,
    "longmemeval": longmemeval,
    "til": til,
}


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _turn(content: str, author: str, thread: str, at: str) -> Item:
    return {"content": content, "kind": "turn", "author": author, "thread": thread, "at": at}


def _utc(text: str, layout: str) -> str:
    return datetime.strptime(f"{text} +0000", f"{layout} %z").isoformat()
