"""The context for one step of an agent's session, without what the agent has already."""

import zlib

from thoughtline.recall.context import context
from thoughtline.recall.query import read_view
from thoughtline.records import Hit
from thoughtline.records.agents import Known, SessionContext
from thoughtline.session import Session
from thoughtline.text.sentences import digests, sentences

MAX_CONTEXT = 10_000
"""In characters. Claude Code moves longer context to a file, and shows the model only its start."""


def session_context(
    session: Session, query: str | None, budget: int, known: Known
) -> SessionContext:
    """What bears on a prompt, or the brief if `query` is None."""
    given, loaded = {*known.passages}, {*known.sentences}

    def is_known(hit: Hit) -> bool:
        if _key(hit) in given or (known.thread and hit.thought.thread == known.thread):
            return True
        return bool(loaded) and digests(sentences(hit.passage)) <= loaded

    found = context(session, query, read_view(session), budget, is_known)
    text, hits = found.text, found.hits
    if len(text) > MAX_CONTEXT:
        text = text[:MAX_CONTEXT].rpartition("\n- ")[0]
        hits = hits[: text.count("\n- ")]
    return SessionContext(text, tuple(hit.thought.id for hit in hits), tuple(map(_key, hits)))


def _key(hit: Hit) -> str:
    return f"{hit.thought.id[:12]}{zlib.crc32(hit.passage.encode()) & 0xFFFF:04x}"
