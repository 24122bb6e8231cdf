"""What the reports say when workers are missing or killed, and when a failure is mended."""

from support import inspected, replace_task, sql

from thoughtline.jobs import health, queue
from thoughtline.memory import session_of

MINUTE = 60 * 10**6


def pass_minutes(db, minutes):
    by = minutes * MINUTE
    sql(db, f"UPDATE job_runs SET started_at = started_at - {by}, finished_at = finished_at - {by}")
    sql(db, f"UPDATE jobs SET due_at = due_at - {by}")


def warnings(memory):
    found = memory.jobs.report().warnings
    assert found == inspected(memory).board().warnings
    return found


def test_a_missing_worker_is_a_warning_though_nothing_is_queued(plain, db):
    assert warnings(plain) == [health.NO_WORKER]
    plain.jobs.run("tidy", confirm=True)
    plain.jobs.drain()
    assert warnings(plain) == []
    pass_minutes(db, 3)
    assert warnings(plain) == [health.NO_WORKER]


def test_a_killed_workers_job_stops_running_with_its_lease(plain, db):
    job = plain.jobs.run("tidy", confirm=True)
    queue.claim(session_of(plain).database, ["tidy"], "killed", 60)
    assert (len(inspected(plain).board().running), warnings(plain)) == (1, [])
    pass_minutes(db, 7)
    board, job = inspected(plain).board(), plain.jobs.get(job.id)
    assert (board.running, board.queue) == ([], {"tidy": {"queued": 1}})
    assert (job.status, job.error) == ("queued", queue.LOST)
    (lost,) = plain.jobs.runs(status="failed")
    assert (board.failing, lost.error) == ([lost], queue.LOST)
    assert round((lost.finished_at - lost.started_at).total_seconds() / 60) == 1
    assert "no worker has taken tidy" in warnings(plain)[0]
    plain.jobs.drain()
    assert (inspected(plain).board().failing, warnings(plain)) == ([], [])


def test_any_later_success_mends_a_failure(plain, monkeypatch):
    monkeypatch.setattr(queue, "MAX_ATTEMPTS", 1)
    outcomes = iter([0, 0, 1])
    replace_task(monkeypatch, lambda: 1 // next(outcomes))
    first, _ = [(plain.jobs.run("tidy", confirm=True), plain.jobs.drain())[0] for _ in range(2)]
    assert inspected(plain).board().queue == {"tidy": {"failed": 2}}
    plain.jobs.retry(first.id, confirm=True)
    plain.jobs.drain()
    board = inspected(plain).board()
    assert (board.queue, board.failing) == ({"tidy": {"succeeded": 1}}, [])
    assert plain.jobs.report().jobs == []
