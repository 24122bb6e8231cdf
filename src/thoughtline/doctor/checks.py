"""Checks that a store and its models are in working order."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from sqlalchemy import func, select

from thoughtline.errors import ModelError, StoreError
from thoughtline.intents import rdf_export
from thoughtline.jobs import control
from thoughtline.models import agent_usage
from thoughtline.models.cross_encoders import rerank
from thoughtline.models.local import LocalModel
from thoughtline.project_admin.listing import earlier_project
from thoughtline.recall.stats import stats
from thoughtline.records import Check, Health
from thoughtline.session import Session
from thoughtline.settings import config_path
from thoughtline.store.database import REPAIR, Database, slow_work
from thoughtline.store.tables import changes, pending_scrubs
from thoughtline.taxonomy.reports import health
from thoughtline.text.times import CLOCK_SLACK, now, to_datetime
from thoughtline.text.values import check_flag


class _Reply(msgspec.Struct, forbid_unknown_fields=True):
    ready: bool


@slow_work()
def doctor(session: Session, repair: bool) -> list[Check]:
    session.grant.require("owner")
    repair, config = check_flag(repair, "repair"), config_path()
    return [
        Check(
            "settings", "ok", str(config) if config.exists() else f"defaults; {config} is absent"
        ),
        Check("project", "ok", session.project),
        *_copies(session, repair),
        *_store(session, repair),
        *_models(session),
        *_llm(session),
        *session.index.health(),
    ]


def ping(session: Session) -> None:
    with session.database.read() as connection:
        connection.execute(select(pending_scrubs.c.key).limit(1))


def _store(session: Session, repair: bool) -> Iterator[Check]:
    from thoughtline.doctor import integrity  # Few commands need it.

    database = session.database
    try:
        if damage := database.check():
            raise StoreError(f"{database.name} is damaged: {damage[0]}. Restore it from a backup.")
        yield Check("store", "ok", database.name)
        yield from integrity.checks(session, repair)
        yield from _privileges(database, repair)  # Last, since a repair may create tables.
        with database.write_derived() as connection:
            pending = connection.scalar(select(func.count()).select_from(pending_scrubs))
            latest = connection.scalar(select(changes.c.at).order_by(changes.c.key.desc()).limit(1))
        counts = stats(session)
        missing = sum(counts.missing_embeddings_by_project.values())
        has_vectors = counts.total + counts.global_total > counts.missing_embeddings
        vector_problem = session.index.vector_problem() if has_vectors else None
        filing = health(session)
        earlier = earlier_project(session, Path())
        failed = [job for job in control.report(session, 20).jobs if job.status == "failed"]
    except StoreError as error:
        yield Check("store", "error", str(error))
        return
    if latest and latest > now() + CLOCK_SLACK:
        yield Check(
            "clock",
            "warning",
            f"The last change is dated {to_datetime(latest):%Y-%m-%d %H:%M} UTC, which is yet to"
            " come, so new thoughts count as older than it. Check this machine's clock.",
        )
    for warning in database.warnings():
        yield Check("store", "warning", warning)
    if earlier:
        yield Check("project", "warning", earlier.notice)
    if vector_problem:
        yield Check("vectors", "warning", f"Recall is by words alone. {vector_problem}")
    if failed:
        yield Check("jobs", "warning", f"Job {failed[0].name} failed. See `thoughtline jobs`.")
    if pending:
        yield Check("erase", "warning", "An erase was interrupted. Run `thoughtline maintain`.")
    if missing:
        advice = "Run `thoughtline maintain`."
        yield Check("vectors", "warning", f"Thoughts without vectors: {missing:,}. {advice}")
    if problem := rdf_export.sync_problem(session):
        yield Check("intents", "warning", problem)
    yield Check("filing", "ok", _figures(filing))
    yield from (Check("filing", "warning", warning) for warning in filing.warnings)


def _privileges(database: Database, repair: bool) -> Iterator[Check]:
    found = database.exposures()
    advice = f"If it needs them, list it in trusted_roles. Otherwise: {REPAIR}"
    if repair and found:
        for fault in found:
            assert fault.repair
            fault.repair()
        before, found = found, database.exposures()
        left = {fault.problem for fault in found}
        revoked = (fault.problem for fault in before if fault.problem not in left)
        yield from (Check("privileges", "ok", f"Repaired. {problem}") for problem in revoked)
        advice = "Only the tables' owner can revoke them, so repair it as that role."
    yield from (Check("privileges", "error", f"{fault.problem} {advice}") for fault in found)


def _figures(filing: Health) -> str:
    sources = ", ".join(f"{name} {share:.0%}" for name, share in filing.sources.items())
    versions = ", ".join(map(str, filing.versions))
    filed = f" ({sources}), taxonomy version {versions}" if sources else ""
    return f"coverage {filing.coverage:.0%}{filed}, drift {filing.drift:.0%}"


def _llm(session: Session) -> Iterator[Check]:
    if session.chat:
        try:
            session.chat.ask("Answer in JSON that you are ready.", {}, _Reply)
            yield Check(
                "llm", "ok", str(agent_usage.report(session.settings) or session.settings.llm_model)
            )
        except ModelError as error:
            yield Check("llm", "warning", str(error))


def _copies(session: Session, repair: bool) -> Iterator[Check]:
    users = session.embedder, session.inference
    for model in [*(each.model for each in users if each), session.reranker]:
        if isinstance(model, LocalModel) and model.is_damaged():
            problem = f"The cached copy of {model.source} is damaged."
            if repair:
                model.discard()
                yield Check("model", "ok", f"Repaired. {problem}")
            else:
                yield Check("model", "error", f"{problem} {REPAIR}")


def _models(session: Session) -> Iterator[Check]:
    if (embedder := session.embedder) is None:
        yield Check("model", "ok", "none; recall is by words alone")
    else:
        try:
            embedder.wake()
            size = len(embedder.embed_query("Is the model answering?"))
            yield Check("model", "ok", f"{embedder.name}, {size} dimensions")
        except ModelError as error:
            yield Check("model", "warning", f"{error} Until then, recall is by words alone.")
        if not embedder.profile.calibrated:
            advice = "Set min_similarity, so that `context` can tell when nothing is relevant."
            yield Check("model", "warning", f"The scale of its cosines is not known. {advice}")
    if session.reranker:
        try:
            rerank(session.reranker, "Is the model answering?", ["Yes."])
            yield Check("reranker", "ok", session.reranker.source)
        except ModelError as error:
            yield Check("reranker", "warning", str(error))
