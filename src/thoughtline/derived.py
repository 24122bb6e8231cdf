"""How a kind of derived data is declared. `thoughtline.registry` lists the declarations.

The worker, `erase`, `doctor` and `copy` know no derived table by name: they walk that list. So a
new kind takes a migration for its tables, one `Derived`, and a line in the registry.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Table, delete

from thoughtline.records import Progress
from thoughtline.store.database import Database, Fault
from thoughtline.store.erase import Forget
from thoughtline.store.rows import chunks

if TYPE_CHECKING:
    from thoughtline.session import Session


@dataclass(frozen=True, slots=True)
class Task:
    """The work that a job does. It may be stopped at any point, and is then run again.

    Attributes:
        name: What users call the job.
        run: Does the work, usually through `jobs.follower.follow`. It must report progress often,
            since that is where a worker can stop it. It may return how many thoughts still wait.
        every_seconds: The interval between scheduled runs.
        cron: The same interval, for pg_cron.
        applies: Whether a process with this session's settings can do the work.
        setting: The setting that decides `applies`, for an error message.
        at_start: Whether it also runs when a worker starts.
        hour: The local hour at which a daily task falls due.
        changes_thoughts: Whether it writes to the journal. Only a token for all projects may then
            start it, and `maintain` leaves it alone.
        is_per_machine: Whether it works on this machine's files. Each worker then runs it by its
            own clock. It is never queued, so no other machine takes it and no caller starts it.
        has_more: Asked after each success. If true, the job is queued again at once. This is for
            work that callers wait on, since a job cannot be queued while it is running.
    """

    name: str
    run: Callable[["Session", Progress], int | None]
    every_seconds: int
    cron: str
    applies: Callable[["Session"], object] = lambda _: True
    setting: str | None = None
    at_start: bool = False
    hour: int | None = None
    changes_thoughts: bool = False
    is_per_machine: bool = False
    has_more: Callable[["Session"], bool] = lambda _: False


@dataclass(frozen=True, slots=True)
class Derived:
    """A kind of data that is computed from the thoughts, such as passages or vectors.

    Attributes:
        name: The name of its check in `doctor`.
        tables: Where it is stored. `doctor --repair` creates one that is missing.
        verify: Finds what is wrong in those tables.
        task: The job that takes in a project's changes, unless they are written with the change.
        rebuild: Fills the tables again for the whole store, after `doctor` has repaired anything.
        forget: Removes the traces of an erased thought that no foreign key removes.
        irreplaceable: What of it cannot be made again. An export must then hold its rows.
        is_local: True if it describes the running of this store, so that a copy leaves it out.
    """

    name: str
    tables: Sequence[Table] = ()
    verify: Callable[[Database], Iterable[Fault]] = lambda _: ()
    task: Task | None = None
    rebuild: Callable[["Session"], object] | None = None
    forget: Forget | None = None
    irreplaceable: str | None = None
    is_local: bool = False


Repair = Callable[[Connection, Sequence[int]], object]


def fault_of(database: Database, what: str, keys: Sequence[int], repair: Repair) -> Iterator[Fault]:
    """Yield one `Fault` for the damaged rows `keys`, if any. Its repair runs in batches."""
    if keys:
        yield Fault(f"{what}: {len(keys):,}.", partial(_in_batches, database, keys, repair))


def deleting(table: Table) -> Repair:
    """Return a repair function that deletes rows of `table` by their keys."""
    return lambda connection, keys: connection.execute(delete(table).where(table.c.key.in_(keys)))


def _in_batches(database: Database, keys: Sequence[int], repair: Repair) -> None:
    for some in chunks(keys):
        with database.write() as connection:
            repair(connection, some)
