"""Gets a server ready without making its first callers wait."""

import logging
import threading

from thoughtline.errors import ThoughtlineError
from thoughtline.jobs.backfill import backfill
from thoughtline.models.cache import LocalModel
from thoughtline.session import Session

RETRY_SECONDS = 60

log = logging.getLogger("thoughtline")


def warm_up(session: Session) -> None:
    """Fetch the models and embed what lacks vectors, in a thread that never delays an exit."""
    candidates = [session.embedder.model if session.embedder else None, session.reranker]
    models = [model for model in candidates if isinstance(model, LocalModel)]
    for model in models:
        model.leave_download_to_background()
    threading.Thread(target=_run, args=(session, models), name="warm-up", daemon=True).start()


def _run(session: Session, models: list[LocalModel]) -> None:
    closed = session.database.closed
    while not closed.is_set():
        try:
            for model in models:
                model.load()
            session.database.scrub()
            backfill(session, concurrency=1)
            return
        except ThoughtlineError as error:
            if not closed.is_set():
                log.warning("%s", error)
            closed.wait(RETRY_SECONDS)
