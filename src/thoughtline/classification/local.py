"""Classifies one scope's thoughts with rules and the local model.

New and revised thoughts are due at once, and all of them when the training data has changed enough.
"""

import hashlib
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, or_, select, update

from thoughtline.classification import samples
from thoughtline.classification.categories import LLM, Categorizer, Choice, by_rule, categorizer_of
from thoughtline.classification.decisions import Decision, Stored, load_stored, record
from thoughtline.classification.outline import heading_topics, load_documents, structure_of
from thoughtline.classification.samples import Note, load_notes
from thoughtline.classification.subjects import Subjects
from thoughtline.classification.topics import (
    CLUSTER,
    HEADING,
    MAX_CLUSTERS,
    MAX_NOTES,
    SUBJECT,
    Proposal,
    Proposer,
    TopicModel,
    name_clusters,
)
from thoughtline.errors import ModelError
from thoughtline.records import Progress
from thoughtline.session import Session
from thoughtline.store import feed
from thoughtline.store.filings import CURRENT, GIVEN, NO_VECTOR, REWORDED, STALE, WANTED
from thoughtline.store.origins import PLAIN
from thoughtline.store.rows import chunks
from thoughtline.store.tables import (
    embeddings,
    filed_topics,
    filings,
    lessons,
    passages,
    thoughts,
    topics,
)
from thoughtline.store.visibility import View
from thoughtline.taxonomy.registry import registry_of

CLASSIFIER_VERSION = 3
"""Increase this when the classifier changes, so that every store is classified again."""
SMALL = 2000
"""A scope with up to this many thoughts is reclassified after every new example."""
GROWTH = 0.25
"""A larger scope is reclassified when its examples or documents change by this fraction."""


@dataclass(frozen=True, slots=True)
class TrainingState:
    """A summary of a scope's training data, used to detect when it has changed."""

    total: int
    topics: int
    """The number of topics that callers have stated."""
    examples: int
    """The number of stated topics and categories."""
    digest: str
    """Changes with the classifier and the registry, and in a small scope with every example."""


def training_state(session: Session, connection: Connection, scope: str) -> TrainingState:
    own, category = thoughts.c.project == scope, thoughts.c.category_id
    under_headings = func.count().filter(~thoughts.c.origin.endswith(PLAIN))
    counts = func.count(), under_headings, func.sum(thoughts.c.key)
    groups = connection.execute(select(category, *counts).where(own).group_by(category)).all()
    stated = select(func.count(), func.max(topics.c.key)).join_from(thoughts, topics).where(own)
    count, latest = connection.execute(stated).one()
    categorized = sorted(tuple(group) for group in groups if group[0])
    headed = sum(group[2] for group in groups)
    size_class = int(math.log(1 + headed, 1 + GROWTH))
    digest = _digest(CLASSIFIER_VERSION, registry_of(session, connection, scope).stamp, size_class)
    if (total := sum(group[1] for group in groups)) <= SMALL:
        digest = _digest(digest, count, latest, categorized, headed)
    return TrainingState(total, count, count + sum(group[1] for group in categorized), digest)


def mark_stale(session: Session, scope: str, training: TrainingState) -> None:
    """Mark a scope's classifications as stale if its training data has changed enough."""
    examples, edition = training.examples, training.digest
    with session.database.read() as connection:
        last = connection.execute(select(lessons).filter_by(project=scope)).first()
    if last and last.edition == edition and abs(examples - last.examples) <= GROWTH * last.examples:
        return
    with session.database.write(scope or None) as connection:
        if feed.is_erased(connection, scope):
            return
        # With no embedder, keep the results that used one: redoing them would be worse.
        states = [CURRENT, NO_VECTOR] if session.embedder else [NO_VECTOR]
        own = filings.c.project == scope, filings.c.state.in_(states)
        connection.execute(update(filings).where(*own).values(state=STALE))
        connection.execute(delete(lessons).filter_by(project=scope))
        connection.execute(
            insert(lessons).values(project=scope, examples=examples, edition=edition)
        )


def pending(connection: Connection, scope: str, model: str | None) -> list[int]:
    query = (
        select(thoughts.c.key).outerjoin(filings).where(thoughts.c.project == scope, _is_due(model))
    )
    return sorted(connection.scalars(query))


def _is_due(model: str | None) -> ColumnElement[bool]:
    has_vector = exists().where(
        passages.c.thought_key == thoughts.c.key,
        passages.c.start == 0,
        embeddings.c.passage_key == passages.c.key,
        embeddings.c.model == model,
    )
    state = filings.c.state
    return or_(state.is_(None), state.in_([STALE, REWORDED]), (state == NO_VECTOR) & has_vector)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


BATCH = 500
MIN_SHARE = 0.1
"""In a large scope, all documents are read only if this share of the thoughts is due."""
LATEST = 1000
"""Otherwise this many of the latest thoughts show which headings are a template's."""
MAX_STATED_SHARE = 0.1
"""Clusters are proposed as topics only up to this ratio of caller-given topics to thoughts."""


class LocalClassifier:
    def __init__(self, session: Session, scope: str, progress: Progress | None) -> None:
        self._session, self._scope, self._progress = session, scope, progress
        self.changed: set[int] = set()
        self.problem: str | None = None
        with session.database.read() as connection:
            self._training = training_state(session, connection, scope)
            self._registry = registry_of(session, connection, scope)

    def run(self, only: Collection[int] | None = None) -> None:
        session, scope = self._session, self._scope
        mark_stale(session, scope, self._training)
        with session.database.read() as connection:
            keys = pending(connection, scope, session.model)
            if not (keys := keys if only is None else sorted({*keys}.intersection(only))):
                return
            names = self._known_names(connection, CLUSTER)
        written = self._from_documents(keys)
        model = self._topic_model()
        self._classify(keys, Proposer(self._registry, model, written, names))
        notes = self._without_topics() if only is None else []
        if notes and (new := name_clusters(notes, self._background, MAX_CLUSTERS - len(names))):
            keys = [note.row.key for note in notes]
            self._classify(keys, Proposer(self._registry, model, {}, [*names, *new]))

    def _known_names(self, connection: Connection, source: str) -> list[str]:
        """The topics that a source has given so far, the most used first."""
        proposed = filed_topics.c.proposed
        known = select(proposed).filter_by(project=self._scope, source=source).group_by(proposed)
        return [*connection.scalars(known.order_by(func.count().desc(), proposed))]

    def _from_documents(self, keys: Sequence[int]) -> dict[int, list[tuple[str, str]]]:
        """The topics that thoughts get from their documents, by key, each with its source.

        For a few thoughts of a large scope, the known subjects are used and no new one is sought.
        """
        is_few = self._training.total > SMALL and len(keys) < MIN_SHARE * self._training.total
        with self._session.database.read() as connection:
            documents = load_documents(connection, self._scope, keys if is_few else None, LATEST)
            known = self._known_names(connection, SUBJECT) if is_few and documents else []
        structure, due = structure_of(documents), {*keys}
        headings = heading_topics(documents, structure)
        if is_few:
            documents = [each for each in documents if any(p.key in due for p in each.parts)]
        subjects = Subjects(documents, structure)
        assigned = subjects.assign(known if is_few else subjects.discover())
        found = {key: [(name, SUBJECT) for name in names] for key, names in assigned.items()}
        for key, path in headings.items():
            found.setdefault(key, []).append((path, HEADING))
        return found

    def _classify(self, keys: Sequence[int], proposer: Proposer) -> None:
        session, done = self._session, 0
        for some in chunks(keys, BATCH):
            with session.database.read() as connection:
                notes, before = (
                    load_notes(connection, some, self._model),
                    load_stored(connection, some),
                )
            if notes:
                guesses = zip(notes, self._categorizer(notes), proposer(notes), strict=True)
                decisions = [self._decide(*each, before) for each in guesses]
                self.changed.update(record(session, self._scope, decisions, before))
            if self._progress:
                self._progress("Filing", done := done + len(some), len(keys))

    def _decide(
        self, note: Note, guess: Choice, proposed: list[Proposal], before: Stored
    ) -> Decision:
        """Combine rules and model output. An LLM's answer is kept until the thought is reworded."""
        key = note.row.key
        row = before.rows.get(key)
        is_new = row is None or row.state == REWORDED
        if row and not is_new and row.llm == GIVEN:
            told = [each for each in before.topics[key] if each.source == LLM]
            proposed = told if told and note.wants_topics else proposed
            if guess.is_uncertain and row.category_source == LLM:
                guess = before.choice(key)
        # Keep the path under which a topic was first proposed, so that a rename can be undone.
        canonical = self._registry.canonical
        held = {(canonical(each.path), each.source): each.path for each in before.topics[key]}
        proposed = [p._replace(path=held.get((p.path, p.source), p.path)) for p in proposed]
        paths = note.stated or [canonical(each.path) for each in proposed]
        choice = by_rule(note, paths, self._registry) or guess
        state = NO_VECTOR if note.vector is None else CURRENT
        if row and not is_new:
            return Decision(note, choice, proposed, state, row.llm, row.attempts)
        return Decision(
            note, choice, proposed, state, WANTED if self._needs_llm(note, choice) else None
        )

    def _needs_llm(self, note: Note, choice: Choice) -> bool:
        session = self._session
        is_on = bool(session.chat and session.settings.llm_filing)
        return is_on and note.row.kind != "turn" and (note.wants_topics or choice.is_uncertain)

    @cached_property
    def _background(self) -> np.ndarray | None:
        try:
            vectors = samples.built_in_vectors(self._session)
        except ModelError as error:
            self.problem = f"Filed by words alone. {error}"
            return None
        return None if vectors is None else vectors.mean(axis=0)

    @property
    def _model(self) -> str | None:
        """The embedding model's name, or None if the built-in examples were not embedded."""
        return None if self._background is None else self._session.model

    @cached_property
    def _categorizer(self) -> Categorizer:
        return categorizer_of(self._session, self._scope, self._model)

    def _topic_model(self) -> TopicModel | None:
        session, model = self._session, self._model
        with session.database.read() as connection:
            stated = samples.with_stated_topics(connection, self._scope, model)
        profile = session.embedder.profile if session.embedder else None
        return TopicModel(stated, self._background, profile) if stated else None

    def _without_topics(self) -> list[Note]:
        """The newest thoughts without topics, or none if callers curate this scope's topics."""
        state = self._training
        if self._registry.has_canonical() or state.topics > MAX_STATED_SHARE * state.total:
            return []
        bare = (~exists().where(t.c.thought_key == thoughts.c.key) for t in (topics, filed_topics))
        query = select(thoughts.c.key).where(
            thoughts.c.project == self._scope,
            View(self._scope).where(),
            thoughts.c.kind != "turn",
            thoughts.c.no_topics.is_(None),
            *bare,
        )
        model = self._model
        with self._session.database.read() as connection:
            keys = connection.scalars(query.order_by(thoughts.c.key.desc()).limit(MAX_NOTES))
            return load_notes(connection, keys.all(), model)
