"""Runs classification: as a job, on demand, and after an import.

Users know classification as "filing": the job is `file`, and the operation is `refile`.
"""

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import func, select, update

from thoughtline.classification.llm import LlmClassifier
from thoughtline.classification.local import CLASSIFIER_VERSION, LocalClassifier
from thoughtline.errors import InvalidInput, ModelError, StoreError
from thoughtline.jobs.follower import all_scopes, follow
from thoughtline.jobs.vectors import follow_up
from thoughtline.records import Filing, Progress
from thoughtline.session import Session
from thoughtline.store import feed
from thoughtline.store.filings import FAILED, REWORDED, STALE, WANTED
from thoughtline.store.tables import GLOBAL, filings, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.values import check_choice

INPUTS = feed.THOUGHT, feed.TOPICS, feed.VECTOR, feed.TAXONOMY


def classify_store(session: Session, progress: Progress | None) -> Filing:
    with session.database.read() as connection:
        scopes = all_scopes(connection)
    return _classify(session, scopes, _llm_of(session, progress), progress)


def classify_changed(session: Session, progress: Progress) -> int:
    """Run the job `file`. Return how many thoughts wait for the LLM or arrived during the run."""
    llm, arrived = _llm_of(session, progress), []
    results: dict[str, Filing] = {}

    def classify(scope: str, _: int | None) -> bool:
        with session.database.read() as connection:
            start = feed.head(connection, scope)
        result = results[scope] = _classify(session, [scope], None, progress)
        with session.database.read() as connection:
            arrived.extend(feed.keys_of(feed.read(connection, scope, start), feed.THOUGHT))
        return not (result.notice or (llm and result.waiting))

    follow(session, f"file {CLASSIFIER_VERSION} {session.model} {bool(llm)}", INPUTS, classify)
    notices = [result.notice for result in results.values()]
    waiting = sum(result.waiting for result in results.values())
    if llm and (scopes := [scope for scope, result in results.items() if result.waiting]):
        llm.over(scopes)
        notices.append(llm.problem)
        waiting = _unanswered(session, scopes).get(WANTED, 0)
    if results:
        follow_up(session, [])
    if notice := next(filter(None, notices), None):
        raise ModelError(notice)
    return len(arrived) + (waiting if session.chat else 0)


def refile(session: Session, which: object, progress: Progress | None) -> Filing:
    session.grant.require("write")
    which = check_choice(which, "which", ["pending", "failed", "all"])
    llm = _llm_of(session, progress)
    if which == "failed" and not llm:
        raise InvalidInput("Only an LLM can fail to file, and none is set to. See llm_filing.")
    scopes = [GLOBAL, session.project] if session.grant.write_global else [session.project]
    if which != "pending":
        session.grant.require("admin")
        own = update(filings).where(filings.c.project.in_(scopes))
        with session.database.write() as connection:
            if which == "failed":
                connection.execute(own.filter_by(llm=FAILED).values(llm=WANTED, attempts=0))
            else:
                filed = own.where(filings.c.state != REWORDED)
                connection.execute(filed.values(state=REWORDED if llm else STALE))
            for scope in scopes:  # The job `file` does what the cap on LLM calls leaves undone.
                feed.publish(connection, scope, feed.TOPICS)
    done = _classify(session, scopes, llm, progress)
    follow_up(session, [])
    return done


def classify_after_import(session: Session, scope: str, progress: Progress | None) -> None:
    """Classify without the LLM, whose calls are left to a worker or to `maintain`."""
    with suppress(StoreError):
        LocalClassifier(session, scope, progress).run()
        follow_up(session, [])


def _llm_of(session: Session, progress: Progress | None) -> LlmClassifier | None:
    chat = session.chat if session.settings.llm_filing else None
    return LlmClassifier(session, chat, progress) if chat else None


def _classify(
    session: Session, scopes: Sequence[str], llm: LlmClassifier | None, progress: Progress | None
) -> Filing:
    changed: set[int] = set()
    problem = None
    for scope in scopes:
        local = LocalClassifier(session, scope, progress)
        local.run()
        changed |= local.changed
        problem = problem or local.problem
    if llm:
        changed |= llm.over(scopes)
        problem = problem or llm.problem
    counts, calls = _unanswered(session, scopes), llm.calls if llm else 0
    return Filing(len(changed), counts.get(WANTED, 0), counts.get(FAILED, 0), calls, problem)


def _unanswered(session: Session, scopes: Sequence[str]) -> dict[str, int]:
    """Count the thoughts that wait for the LLM, and those that it has failed on."""
    unanswered = select(filings.c.llm, func.count()).join(thoughts).group_by(filings.c.llm)
    own = filings.c.llm.in_([WANTED, FAILED]), filings.c.project.in_(scopes), View("").shown()
    with session.database.read() as connection:
        return dict(connection.execute(unanswered.where(*own)).all())
