"""The registry of derived data: every kind that the worker, `erase`, `doctor` and `copy` handle."""

from collections.abc import Sequence
from functools import cache

from thoughtline.derived import Derived


@cache
def derived_data() -> Sequence[Derived]:
    """Return every kind of derived data, in the order in which they are checked and rebuilt."""
    from thoughtline.classification.derived import CLASSIFICATION, REPORTS
    from thoughtline.consolidation.recheck import OPEN_REVIEWS
    from thoughtline.consolidation.run import CONSOLIDATION
    from thoughtline.conversations.deferred import OBSERVATIONS
    from thoughtline.conversations.upgrade import STATEMENTS
    from thoughtline.doctor.derived import FEED, PASSAGES
    from thoughtline.intents.similarity import PHRASE_VECTORS
    from thoughtline.jobs.housekeeping import QUEUE, TYPESENSE
    from thoughtline.jobs.vectors import VECTORS
    from thoughtline.project_admin.retention import RETENTION
    from thoughtline.transfer.folders.operations import FOLDERS

    return (
        FEED,
        PASSAGES,
        VECTORS,
        PHRASE_VECTORS,
        TYPESENSE,
        CLASSIFICATION,
        REPORTS,
        QUEUE,
        OBSERVATIONS,
        STATEMENTS,
        OPEN_REVIEWS,
        CONSOLIDATION,
        RETENTION,
        FOLDERS,
    )
