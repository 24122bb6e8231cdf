"""Finds what keeps a running server from doing all of its work. It calls no model.

Anyone may read the result, so no message names a path, a host or a model.
"""

from collections.abc import Iterator

from thoughtline.jobs import health
from thoughtline.models.local import LocalModel
from thoughtline.records import Check
from thoughtline.session import Session
from thoughtline.store import schema


def problems(session: Session) -> list[Check]:
    """Return an error if the server should get no traffic, and a warning for each degraded part.

    Raises:
        StoreError: The database does not answer.
    """
    found = [*_models(session)]
    with session.database.read() as connection:
        if schema.version(connection) not in schema.VERSIONS:
            detail = "The store's schema is newer than this server, so writes are refused. Upgrade."
            return [Check("schema", "error", detail), *found]
        if not session.settings.run_jobs and health.lacks_worker(session, connection):
            found.append(Check("worker", "warning", health.NO_WORKER))
    return found


def _models(session: Session) -> Iterator[Check]:
    embedder, inference = session.embedder, session.inference
    by_words = "recall is by words alone"
    if embedder and embedder.is_remote and embedder.is_failing:
        detail = f"The last call to the embedding server failed. While that lasts, {by_words}."
        yield Check("model", "warning", detail)
    for name, model, effect in [
        ("model", embedder and embedder.model, by_words),
        ("reranker", session.reranker, "results are not reranked"),
        ("inference_model", inference and inference.model, "fewer changed facts are noticed"),
    ]:
        if not isinstance(model, LocalModel) or model.is_loaded:
            continue
        if model.failure:
            detail = f"It cannot be loaded, so {effect}. The server's log has the cause."
            yield Check(name, "warning", detail)
        elif model.is_pending:
            yield Check(name, "warning", f"It is still being fetched. Until then, {effect}.")
