"""Runs consolidation: examines the thoughts that changed, in batches that commit separately."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from sqlalchemy import select

from thoughtline.consolidation import llm, rulings
from thoughtline.consolidation.findings import DryRunState, Finding, examine
from thoughtline.consolidation.judge import LocalJudge
from thoughtline.consolidation.llm import LlmJudge
from thoughtline.consolidation.recheck import recheck
from thoughtline.derived import Derived, Task
from thoughtline.errors import ModelError
from thoughtline.jobs.follower import follow, take_turns
from thoughtline.jobs.vectors import embed_thoughts, follow_up
from thoughtline.records import BATCH_SIZE, Consolidation, Progress, Review
from thoughtline.session import NO_MODEL, Session
from thoughtline.store import feed
from thoughtline.store.journal import OpenChange, Writer, writing
from thoughtline.store.origins import is_document_part
from thoughtline.store.prepared import among
from thoughtline.store.reviews import AGENT
from thoughtline.store.rows import chunks
from thoughtline.store.stages import OBSERVED
from thoughtline.store.tables import GLOBAL, reviews, thoughts
from thoughtline.telemetry import observed
from thoughtline.text.values import check_flag


def backlog(session: Session, scope: str) -> tuple[list[tuple[int, int]], int]:
    """Return the thoughts changed since the scope was last examined, and the change feed's end.

    Each is a pair of its key and the feed position of its latest change, sorted by position.
    """
    latest: dict[int, int] = {}
    with session.database.read() as connection:
        start = feed.cursor(connection, _follower(session), scope)
        entries = feed.read(connection, scope, start)
        for entry in entries:
            for key in entry.keys if entry.kind == feed.THOUGHT else ():
                latest.pop(key, None)
                latest[key] = entry.key
        named = select(thoughts.c.key).where(among(thoughts.c.key, values=[*latest]))
        has_moved = thoughts.c.project != scope
        for key in connection.scalars(named.where((thoughts.c.stage == OBSERVED) | has_moved)):
            del latest[key]
    return [*latest.items()], entries[-1].key if entries else start


def advance(session: Session, scope: str, position: int) -> None:
    """Record that the scope has been examined up to this position in the change feed."""
    with session.database.write(scope) as connection:
        if feed.cursor(connection, _follower(session), scope) < position:
            feed.set_cursor(connection, _follower(session), scope, position)


def _follower(session: Session) -> str:
    """The name of consolidation's cursor in the change feed. Each embedding model has its own."""
    return f"examined {session.model or NO_MODEL}"


BATCH = 100
MAX_LISTED = 1000
JOB_ACTOR = "job:consolidate"


def consolidate(session: Session, dry_run: bool, progress: Progress | None) -> Consolidation:
    """Consolidate the project and, if the session may write to it, the global scope.

    Thoughts are only compared within one scope.
    """
    change, dry_run = session.change("consolidate"), check_flag(dry_run, "dry_run")
    run = _Run(session, change, progress, dry_run=dry_run)
    return run.over([session.project, *[GLOBAL] * session.grant.write_global])


def consolidate_some(
    session: Session, change: OpenChange, keys: Sequence[int], progress: Progress | None
) -> Consolidation:
    """Examine only these thoughts, as part of `change`, and without asking the LLM."""
    return _Run(session, change, progress).among(keys)


def _consolidate_changed(session: Session, progress: Progress) -> None:
    """Run the job `consolidate`: one change for each project, under one shared cap on LLM calls."""
    budget, problems = llm.CallBudget(session.settings.llm_max_calls), []
    questions: list[Iterator[None]] = []

    def update(scope: str, _: int | None) -> bool:
        own = replace(session, project=scope or session.project, actor=JOB_ACTOR)
        run = _Run(own, own.change("consolidate"), progress, budget)
        run.over([scope], ask_llm=False)
        problems.extend(run.problems)
        if is_for_llm := bool(session.chat) and _has_reviews_for_llm(session, scope):
            questions.append(run.llm_calls(scope))
        return not (run.problems or is_for_llm)

    follow(session, f"consolidate {session.model} {bool(session.chat)}", [feed.THOUGHT], update)
    take_turns(questions)
    if problems:  # Raising retries the job. LLM failures are left out, since calls cost money.
        raise ModelError(problems[0])


def _has_reviews_for_llm(session: Session, scope: str) -> bool:
    waiting = select(reviews.c.key).filter_by(project=scope, status="open", change_id=None)
    with session.database.read() as connection:
        is_for_the_llm = reviews.c.judge.not_in([LlmJudge.name, AGENT])
        return bool(connection.scalar(waiting.where(is_for_the_llm).limit(1)))


CONSOLIDATION = Derived(
    "consolidation",
    task=Task(
        "consolidate", _consolidate_changed, 86_400, "0 3 * * *", hour=3, changes_thoughts=True
    ),
)


class _Run:
    def __init__(
        self,
        session: Session,
        change: OpenChange,
        progress: Progress | None,
        budget: llm.CallBudget | None = None,
        dry_run: bool = False,
    ) -> None:
        self._session, self._change, self._dry_run = session, change, dry_run
        self._budget = budget or llm.CallBudget(session.settings.llm_max_calls)
        self._progress = progress or (lambda *_: None)
        self._judge = LocalJudge(session.inference)
        self._judged: set[tuple[int, int]] = set()
        self._dry_state = DryRunState()
        self._reviews: dict[tuple[str, str], Review] = {}
        self._first_pairs: dict[tuple[str | None, ...], tuple[int, int]] = {}
        self._examined = self._calls = self._withdrawn = 0
        self.problems: list[str] = []
        """Local models that failed. The run continues without them, and the next one repeats it."""

    def over(self, scopes: Sequence[str], *, ask_llm: bool = True) -> Consolidation:
        with observed("consolidate"):
            for scope in scopes:
                if not self._dry_run:
                    self._withdrawn += recheck(self._session, self._change, scope, self._progress)
                self._examine(scope)
            if ask_llm and self._session.chat and not self._dry_run:
                take_turns([*map(self.llm_calls, scopes)])
        return self._result()

    def among(self, keys: Sequence[int]) -> Consolidation:
        self._embed(keys)
        for batch in chunks(keys, BATCH):
            self._judge_all(self._session.project, [*batch])
            self._progress("Examining", self._examined, len(keys))
        return self._result()

    def _result(self) -> Consolidation:
        found = [*self._reviews.values()]
        counts = Counter(review.status for review in found)
        return Consolidation(
            change_id=self._change.stored_id,
            examined=self._examined,
            merged=counts["merged"],
            replaced=counts["replaced"],
            kept=counts["kept"],
            opened=counts["open"],
            llm_calls=self._calls,
            reviews=sorted(found, key=lambda review: review.status == "open")[:MAX_LISTED],
            dry_run=self._dry_run,
            notice=" ".join(filter(None, [*self.problems, self._budget.problem])) or None,
            withdrawn=self._withdrawn,
        )

    def _examine(self, scope: str) -> None:
        waiting, head = backlog(self._session, scope)
        self._embed([key for key, _ in waiting])
        for start in range(0, len(waiting), BATCH):
            stop = min(start + BATCH, len(waiting))
            self._judge_all(scope, [key for key, _ in waiting[start:stop]])
            self._advance(scope, waiting[stop][1] - 1 if stop < len(waiting) else head)
            self._progress("Examining", stop, len(waiting))
        self._advance(scope, head)

    def _judge_all(self, scope: str, keys: list[int]) -> None:
        self._examined += len(keys)
        while keys:
            findings = {key: self._findings(key) for key in keys}
            outdated = self._record(scope, [f for each in findings.values() for f in each])
            self._judged -= outdated
            # Search again after a sure verdict: retiring neighbours reveals others, as when a
            # thought has forty copies.
            keys = [
                key
                for key, each in findings.items()
                if any(f.opinion.is_sure or (f.a.key, f.b.key) in outdated for f in each)
            ]

    def _embed(self, keys: Sequence[int]) -> None:
        session = self._session
        if session.embedder and keys and not self.problems:
            run = embed_thoughts(session, keys, BATCH_SIZE, 1, self._progress)
            session.index.prepare()
            if run.stopped:
                self.problems.append(f"Compared by words alone. {run.stopped}")

    def _findings(self, key: int) -> list[Finding]:
        if key in self._dry_state.retired:
            return []
        try:
            found = examine(self._session, self._judge, key, self._judged, self._dry_state)
        except ModelError as error:
            self.problems.append(f"Judged by the rules alone. {error}")
            self._judge = LocalJudge(None)
            return self._findings(key)
        return [each for each in found if not self._is_repeat(each)]

    def _is_repeat(self, finding: Finding) -> bool:
        """True if this run has found the same two sentences in the same documents before.

        An import repeats the sentence that introduces a list on each of its bullets.
        """
        a, b = finding.a, finding.b
        sources = sorted(row.document or row.id for row in (a, b))
        first = self._first_pairs.setdefault((*sources, finding.opinion.reason), (a.key, b.key))
        return first != (a.key, b.key) and any(map(is_document_part, (a, b)))

    def _record(self, scope: str, findings: list[Finding]) -> set[tuple[int, int]]:
        """Record the findings, and return the pairs that changed after they were judged.

        Merges go first, so that a duplicate does not reopen a conflict that is already settled.
        """
        if not findings:
            return set()
        findings.sort(key=lambda each: (not each.opinion.is_sure, each.opinion.kind != "duplicate"))
        name = self._judge.name
        if self._dry_run:
            made = [rulings.preview(each, name, self._dry_state) for each in findings]
        else:
            with self._writing(scope) as writer:
                made = [rulings.record(self._session, writer, each, name) for each in findings]
            follow_up(self._session, writer.reworded)
        self._reviews |= {(review.a, review.b): review for review in made if review}
        return {(f.a.key, f.b.key) for f, review in zip(findings, made, strict=True) if not review}

    def _advance(self, scope: str, position: int) -> None:
        if not (self._dry_run or self.problems):
            advance(self._session, scope, position)

    def llm_calls(self, scope: str) -> Iterator[None]:
        """Give the LLM a scope's open reviews, and yield after each call."""
        session = self._session
        for finding in llm.judge_open_reviews(session, scope, self._budget):
            self._calls += 1
            if finding:
                with self._writing(scope) as writer:
                    made = rulings.record(session, writer, finding, LlmJudge.name, is_queued=True)
                follow_up(session, writer.reworded)
                self._reviews |= {(made.a, made.b): made} if made else {}
            self._progress("Asking the LLM", self._calls, session.settings.llm_max_calls)
            yield

    def _writing(self, scope: str) -> AbstractContextManager[Writer]:
        return writing(self._session.database, self._change, confined=scope != GLOBAL)
