"""Runs the schedules and the queue's jobs, one job at a time."""

import logging
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from thoughtline.errors import StoreError, ThoughtlineError
from thoughtline.jobs import queue, schedule
from thoughtline.jobs.errors import describe
from thoughtline.jobs.queue import Lease
from thoughtline.models.local import LocalModel
from thoughtline.session import Session
from thoughtline.telemetry import observed

POLL_SECONDS = 1.0
RETRY_SECONDS = 60
STOP_SECONDS = 5

log = logging.getLogger("thoughtline")


class _Interrupted(BaseException):
    """Stops a task. It is no `Exception`, so that the task's own handlers do not catch it."""


class Worker:
    def __init__(self, session: Session) -> None:
        session.grant.require("owner")
        if session.settings.schedules_off:
            schedule.enabled_tasks(session)  # Validate now, and not in the thread.
        self._session = session
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._stop = threading.Event()
        self._busy = threading.Lock()
        self._due: dict[str, float] = {}
        """When each of this machine's own tasks is next due, on the monotonic clock."""

    def start(self) -> None:
        """Start a daemon thread that downloads the models and then runs jobs."""
        models = self._session.leave_downloads_to_background()
        threading.Thread(target=self._serve, args=(models,), name="worker", daemon=True).start()

    def stop(self) -> None:
        """Wait briefly for the current job to be requeued. Failing that, its lease will expire."""
        self._stop.set()
        if self._busy.acquire(timeout=STOP_SECONDS):
            self._busy.release()

    def drain(self, *, change_thoughts: bool = True) -> int:
        """Run the jobs that are due, or only those that change no thought, and count them."""
        session, count = self._session, 0
        seconds = session.settings.lease_seconds
        tasks = schedule.applicable(session).values()
        names = [task.name for task in tasks if change_thoughts or not task.changes_thoughts]
        while True:
            with self._busy:
                if self._stop.is_set():
                    return count
                lease = queue.claim(session.database, names, self._name, seconds)
                if lease is None:
                    return count
                self._attempt(lease)
            count += 1

    def _serve(self, models: list[LocalModel]) -> None:
        starting, failure, waited = True, None, RETRY_SECONDS
        while not self._stop.is_set():
            try:
                if models and waited >= RETRY_SECONDS:
                    waited = 0
                    models = [model for model in models if not _try_load(model)]
                if self._session.settings.run_jobs:
                    self._run_machine_tasks()
                    schedule.tick(self._session, starting=starting)
                    starting = False
                    self.drain()
                failure = None
            except Exception as error:  # The worker must survive database restarts and bugs.
                if failure != describe(error) and not self._stop.is_set():
                    log.warning("%s", failure := describe(error))
            self._stop.wait(POLL_SECONDS)
            waited += 1

    def _run_machine_tasks(self) -> None:
        def check(*_: object) -> None:
            if self._stop.is_set():
                raise _Interrupted

        session = self._session
        for name, task in session.machine_tasks.items():
            is_due = time.monotonic() >= self._due.get(name, 0)
            if is_due and name not in session.settings.schedules_off and task.applies(session):
                self._due[name] = time.monotonic() + task.every_seconds
                with self._busy, suppress(_Interrupted), observed("job", job=name):
                    check()
                    task.run(session, check)

    def _attempt(self, lease: Lease) -> None:
        database = self._session.database
        with self._renewing(lease) as lost:

            def check(*_: object) -> None:
                if self._stop.is_set() or lost.is_set():
                    raise _Interrupted

            try:
                with observed("job", job=lease.name):
                    left = self._session.tasks[lease.name].run(self._session, check)
            except _Interrupted:
                queue.requeue(database, lease)
            except Exception as error:
                log.warning("Job %s, attempt %d: %s", lease.name, lease.attempt, describe(error))
                queue.finish(database, lease, describe(error))
            else:
                queue.finish(database, lease, None, left)
                if self._session.tasks[lease.name].has_more(self._session):
                    with database.write_derived() as connection:
                        queue.enqueue(connection, lease.name, "write")

    @contextmanager
    def _renewing(self, lease: Lease) -> Iterator[threading.Event]:
        """Renew the lease in the background. Yield an event that is set if the lease is lost."""
        ended, lost = threading.Event(), threading.Event()

        def renew() -> None:
            while not ended.wait(lease.seconds / 3) and not lost.is_set():
                with suppress(StoreError):
                    if not queue.renew(self._session.database, lease):
                        lost.set()

        threading.Thread(target=renew, name="lease", daemon=True).start()
        try:
            yield lost
        finally:
            ended.set()


def _try_load(model: LocalModel) -> bool:
    try:
        model.load()
    except ThoughtlineError as error:
        log.warning("%s", describe(error))
    return model.is_loaded
