"""Gives one new thought its category at once, so that the reply to its capture can show it."""

import threading
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from sqlalchemy import select

from thoughtline.classification.categories import Categorizer, by_rule, categorizer_of
from thoughtline.classification.decisions import Decision, load_stored, record
from thoughtline.classification.samples import Note, load_notes
from thoughtline.errors import ThoughtlineError
from thoughtline.jobs.vectors import follow_up
from thoughtline.records import Thought
from thoughtline.session import Session
from thoughtline.store.filings import REWORDED
from thoughtline.store.rows import find_thought, to_thoughts
from thoughtline.store.tables import lessons
from thoughtline.taxonomy.registry import registry_of

_TRAINING = threading.Lock()
"""A server's first captures arrive together. One trains, and the others take its result."""


def with_category(session: Session, thought: Thought) -> Thought:
    """Store a category for `thought` if it has none, and return the thought as it then is.

    The job `file` still treats the thought as new: it adds topics, and may ask the LLM. The
    capture has succeeded, so a failure here only leaves the category to that job.
    """
    with suppress(ThoughtlineError):
        return thought if thought.category_id else _categorize(session, thought)
    return thought


def _categorize(session: Session, thought: Thought) -> Thought:
    with session.database.read() as connection:
        row = find_thought(connection, session.project, thought.id)
        notes = load_notes(connection, [row.key], session.model)
        before = load_stored(connection, [row.key])
        registry = registry_of(session, connection, row.project)
    session.grant.require("write")
    session.grant.require_changing(row.project)
    for note in notes if not before.rows else ():
        if not (choice := by_rule(note, note.stated, registry)):
            (choice,) = _categorizer(session, row.project, note)([note])
        record(session, row.project, [Decision(note, choice, [], REWORDED, None)], before)
        follow_up(session, [])
    with session.database.read() as connection:
        return to_thoughts(connection, [find_thought(connection, session.project, thought.id)])[0]


class _Trained(NamedTuple):
    categorizer: Categorizer

    @property
    def nbytes(self) -> int:
        return 0 if self.categorizer.is_shared else self.categorizer.nbytes


def _categorizer(session: Session, scope: str, note: Note) -> Categorizer:
    """The scope's categorizer, which is trained again when the job has seen its examples change."""
    # A reply must not wait for a service to embed the examples, or for a model that just failed.
    is_at_hand = note.vector is not None and session.embedder and not session.embedder.is_remote
    model = session.model if is_at_hand else None
    with session.database.read() as connection:
        training = select(*lessons.c["edition", "examples"]).filter_by(project=scope)
        version = connection.execute(training).first()

    cached = partial(session.cache.get, ("categorizer", model, scope), version)

    def train() -> _Trained:
        with _TRAINING:
            return cached(lambda: _Trained(categorizer_of(session, scope, model)))

    trained: _Trained = cached(train)
    return trained.categorizer
