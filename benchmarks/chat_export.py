"""A ChatGPT export of any size, with questions about it, and how long its import takes."""

import json
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.datasets import Corpus, longmemeval, read_lines
from benchmarks.worker import thread_environment

MARKER = "The zanzibar cluster answers on port 4711."
"""The text of the export's last turn."""
ROLES = "user", "assistant"

# It runs under an earlier release too, so it uses nothing but the public API.
_IMPORT = """import json, sys, time, thoughtline
questions, steps, asking = json.load(sys.stdin), [], 0
def progress(step, done, total):
    global asking
    if step.startswith("Embedding") and done == total:
        started = time.process_time()
        recalls = [memory.recall(question, limit=10) for question in questions]
        hits = [[hit.thought.content for hit in recall.hits] for recall in recalls]
        steps.append((started - asking, hits))
        asking += time.process_time() - started
with thoughtline.Memory.open(sys.argv[1], project="chats", threads=1) as memory:
    memory.import_file(sys.argv[2], progress=progress)
    assert not memory.recall("anything").notice, "Some passage has no vector."
json.dump(steps, sys.stdout)"""


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]
    role: str
    """Who gave the evidence: the assistant, if it gave any."""


@dataclass(frozen=True)
class Step:
    """The moment at which an import has finished one step of its embedding."""

    seconds: float
    """CPU time since the process began, without that of the questions."""
    recall: dict[str, float]
    """Evidence recall@10, by who gave the evidence."""


def write(data: Path, path: Path, size: int) -> list[Question]:
    """Write the sample's conversations over and over, with other texts in their visible messages.

    Return LongMemEval's questions whose evidence has all found room.
    """
    shapes = json.loads((data / "imports/chatgpt/conversations.json").read_bytes())
    (corpus,) = longmemeval(data)
    said = {role: _texts(data, corpus, role) for role in ROLES}
    written = set()
    with path.open("w", encoding="utf-8") as file:
        file.write("[")
        for chat in cycle(shapes):
            chat["id"] = chat["conversation_id"] = str(uuid.uuid4())
            for message in _visible(chat):
                written.add(text := next(said[message["author"]["role"]]))
                message["content"]["parts"] = [text]
            file.write(json.dumps(chat) + ",")
            if file.tell() >= size:
                break
        last = {"message": {"author": {"role": "user"}, "content": {"parts": [MARKER]}}}
        file.write(json.dumps({"id": "the last", "title": "Last", "mapping": {"a": last}}) + "]")
    return [question for question in _questions(corpus) if question.evidence <= written]


def _visible(chat: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The messages that the user saw, from the first to the last."""
    branch, node = [], chat["current_node"]
    while node:
        branch.append(chat["mapping"][node]["message"])
        node = chat["mapping"][node]["parent"]
    for message in filter(None, reversed(branch)):
        is_hidden = message["metadata"].get("is_visually_hidden_from_conversation")
        is_spoken = message["author"]["role"] in ROLES and message["recipient"] == "all"
        if is_spoken and not is_hidden and any(message["content"].get("parts", ())):
            yield message


def _texts(data: Path, corpus: Corpus, role: str) -> Iterator[str]:
    """LongMemEval's turns once, so evidence has no copies. Then BEAM's, cut to their lengths."""
    turns = [item["content"] for item in corpus.items if item["author"] == role]
    yield from turns
    sessions = (s for chat in read_lines(data / "recall/beam.jsonl") for s in chat["sessions"])
    others = [
        m["content"] for session in sessions for m in session["messages"] if m["role"] == role
    ]
    yield from (other[: len(turn)] for other, turn in zip(cycle(others), cycle(turns)))


def _questions(corpus: Corpus) -> Iterator[Question]:
    for question in corpus.questions:
        turns = [corpus.items[position] for position in question.evidence]
        role = "assistant" if any(turn["author"] == "assistant" for turn in turns) else "user"
        yield Question(question.text, frozenset(turn["content"] for turn in turns), role)


def measure(export: Path, questions: list[Question], variables: Mapping[str, str]) -> list[Step]:
    """Import into an empty store, in a new process on one thread, and ask after each step."""
    with tempfile.TemporaryDirectory(dir=export.parent) as folder:
        output = subprocess.check_output(
            [sys.executable, "-c", _IMPORT, Path(folder, "memory.db"), export],
            input=json.dumps([question.text for question in questions]).encode(),
            env=os.environ | thread_environment(1) | variables,
        )
    return [Step(seconds, _recall(questions, hits)) for seconds, hits in json.loads(output)]


def _recall(questions: list[Question], hits: list[list[str]]) -> dict[str, float]:
    shares: dict[str, list[float]] = {}
    for question, texts in zip(questions, hits, strict=True):
        found = {*map(_words, texts)}
        share = mean(_words(text) in found for text in question.evidence)
        shares.setdefault(question.role, []).append(share)
    return {role: mean(each) for role, each in shares.items()}


def _words(text: str) -> str:
    """An import may change a turn's white space."""
    return " ".join(text.split())
