"""Runs the background work at once for every project, whether or not it has changed."""

from thoughtline.classification.run import classify_store
from thoughtline.classification.survey import survey_store
from thoughtline.errors import StoreError
from thoughtline.intents.rdf_export import sync_file
from thoughtline.jobs.vectors import backfill
from thoughtline.jobs.worker import Worker
from thoughtline.records import Maintenance, Progress
from thoughtline.session import Session
from thoughtline.store.database import slow_work


@slow_work()
def maintain(session: Session, progress: Progress | None) -> Maintenance:
    """Do all background work except consolidation now, then run the jobs queued for it."""
    session.grant.require("owner")
    report = progress or (lambda *_: None)
    session.tasks["expire"].run(session, report)
    scrubbed = session.database.scrub()
    embedded = backfill(session, all_projects=True, progress=progress)
    while (reflect := session.tasks["reflect"]).has_more(session):
        reflect.run(session, report)
    for name in ("reread", "recheck"):
        session.tasks[name].run(session, report)
    filing = classify_store(session, progress)
    promoted = survey_store(session, progress)
    sync_file(session)
    indexed, notice = 0, None
    try:
        indexed = session.index.sync(progress=progress)
    except StoreError as error:
        notice = str(error)
    Worker(session).drain(change_thoughts=False)
    return Maintenance(embedded, scrubbed, indexed, notice, filing, promoted)
