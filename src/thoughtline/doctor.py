"""Checks that a store and its models are in working order."""

from collections.abc import Iterator

from sqlalchemy import func, select

from thoughtline.errors import ModelError, StoreError
from thoughtline.models.reranker import rerank
from thoughtline.recall.stats import stats
from thoughtline.records import Check
from thoughtline.session import Session
from thoughtline.settings import config_path
from thoughtline.store.tables import pending_scrubs


def doctor(session: Session) -> list[Check]:
    config = config_path()
    return [
        Check(
            "settings", "ok", str(config) if config.exists() else f"defaults; {config} is absent"
        ),
        Check("project", "ok", session.project),
        *_store(session),
        *_models(session),
    ]


def _store(session: Session) -> Iterator[Check]:
    database = session.database
    try:
        if damage := database.check():
            raise StoreError(f"{database.name} is damaged: {damage[0]}. Restore it from a backup.")
        with database.write_derived() as connection:
            pending = connection.scalar(select(func.count()).select_from(pending_scrubs))
        missing = sum(stats(session).missing_embeddings_by_project.values())
    except StoreError as error:
        yield Check("store", "error", str(error))
        return
    yield Check("store", "ok", database.name)
    for warning in database.warnings():
        yield Check("store", "warning", warning)
    if pending:
        yield Check("erase", "warning", "An erase was interrupted. Run `thoughtline maintain`.")
    if missing:
        advice = "Run `thoughtline maintain`."
        yield Check("vectors", "warning", f"Thoughts without vectors: {missing:,}. {advice}")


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
