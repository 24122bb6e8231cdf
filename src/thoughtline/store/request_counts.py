"""The counters from which all servers reserve requests, one for each caller in each project.

The rows hold digests, so a request about an erased project does not bring its name back.
"""

import hashlib

from sqlalchemy import Connection, delete, text

from thoughtline.store.database import Database
from thoughtline.store.tables import request_counts
from thoughtline.text.times import now

# A window that ends too far ahead was opened before the clock was set back.
_IS_OPEN = "request_counts.ends_at BETWEEN :now AND :latest"
_RESERVE = text(f"""INSERT INTO request_counts (project_digest, caller_digest, reserved, ends_at)
    VALUES (:project, :caller, :count, :ends_at)
    ON CONFLICT (project_digest, caller_digest) DO UPDATE SET
        reserved = excluded.reserved
            + CASE WHEN {_IS_OPEN} THEN request_counts.reserved ELSE 0 END,
        ends_at = CASE WHEN {_IS_OPEN} THEN request_counts.ends_at ELSE excluded.ends_at END
    RETURNING reserved, ends_at""")


def reserve(
    database: Database, project: str, caller: str, count: int, window_seconds: float
) -> tuple[int, float]:
    """Add `count` to the caller's counter, in a new window if the last one has ended.

    Returns:
        How many requests were reserved before these, and the seconds until the window ends.
    """
    present, window = now(), int(window_seconds * 1_000_000)
    given = {
        "project": _digest(project),
        "caller": _digest(caller),
        "count": count,
        "now": present,
        "ends_at": present + window,
        "latest": present + 2 * window,
    }
    with database.write_at_once() as connection:
        reserved, ends_at = connection.execute(_RESERVE, given).one()
    return reserved - count, min(ends_at - present, window) / 1_000_000


def forget(connection: Connection, project: str) -> None:
    """Delete a project's counters."""
    connection.execute(delete(request_counts).filter_by(project_digest=_digest(project)))


def prune(database: Database) -> None:
    """Delete the counters whose window has ended."""
    with database.write_derived() as connection:
        connection.execute(delete(request_counts).where(request_counts.c.ends_at < now()))


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:32]
