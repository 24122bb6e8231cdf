import signal
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from hosting import hosting
from servers import postgres_role, required
from support import AWS_KEY, eventually, fill, inspected, replace_task, run, run_json, running, sql

from thoughtline import Conflict, InvalidInput, Memory
from thoughtline.jobs import queue

HOUR = 3600 * 10**6


def runs(memory, name):
    """Oldest first."""
    return [run for run in memory.jobs.report(limit=100).runs[::-1] if run.name == name]


def statuses(memory, name):
    return [run.status for run in runs(memory, name)]


def test_what_a_capture_could_not_do_becomes_one_job(endpoint):
    with Memory.open(**endpoint.settings) as memory:
        endpoint.status = 400
        for text in ("first note", "second note"):
            memory.capture(text)
        (job,) = memory.jobs.report().jobs
        assert (job.name, job.origin, job.status) == ("backfill", "write", "queued")
        endpoint.status = 200
        assert memory.jobs.drain() == 1
        assert (memory.stats().missing_embeddings, memory.jobs.report().jobs) == (0, [])
        (attempt,) = runs(memory, "backfill")
        assert attempt.status == "succeeded" and attempt.started_at < attempt.finished_at


def test_a_job_backs_off_fails_visibly_and_can_be_retried(plain, db, monkeypatch):
    def work():
        if broken:
            raise InvalidInput(f"Cannot use {AWS_KEY}.") if len(waits) % 2 else KeyError("zanzibar")

    broken, waits = True, []
    replace_task(monkeypatch, work)
    job = plain.jobs.run("tidy", confirm=True)
    while plain.jobs.drain() and (job := plain.jobs.get(job.id)).due_at:
        waits.append((job.due_at - runs(plain, "tidy")[-1].finished_at).total_seconds())
        assert plain.jobs.drain() == 0
        sql(db, "UPDATE jobs SET due_at = 0")
    assert waits == sorted(waits) and waits[0] > 4 and waits[-1] > 39
    assert (job.status, job.attempts) == ("failed", queue.MAX_ATTEMPTS)
    assert "KeyError" in job.error and "failed" in run("jobs").stdout
    assert "zanzibar" not in str(plain.jobs.report()) and AWS_KEY not in str(plain.jobs.report())
    assert "jobs" in [check.name for check in plain.doctor()]

    broken = False
    assert plain.jobs.retry(job.id[:8], confirm=True, reason="fixed").status == "queued"
    plain.jobs.drain()
    assert plain.jobs.get(job.id).status == "succeeded"
    assert [(c.action, c.reason) for c in plain.history()] == [
        ("retry_job", "fixed"),
        ("run_job", None),
    ]
    with pytest.raises(Conflict, match="Only a failed job"):
        plain.jobs.retry(job.id, confirm=True)
    with pytest.raises(Conflict, match="only a record"):
        plain.undo(plain.history()[0].id)


def test_of_many_workers_one_gets_the_job(plain, monkeypatch):
    done = []
    replace_task(monkeypatch, lambda: done.append(1))
    with ThreadPoolExecutor(8) as pool:
        for _ in range(10):
            plain.jobs.run("tidy", confirm=True)
            assert sum(pool.map(lambda _: plain.jobs.drain(), range(8))) == 1
    assert len(done) == 10


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_frozen_workers_job_is_taken_up_and_done_once(plain, db, endpoint, how):
    fill(plain)
    variables = endpoint.variables | {"THOUGHTLINE_LEASE_SECONDS": "3"}
    endpoint.answering.clear()
    with running("worker", **variables) as first:
        eventually(lambda: endpoint.requests)
        first.send_signal(how)
        endpoint.answering.set()
        with running("worker", **variables):
            eventually(lambda: "succeeded" in statuses(plain, "backfill"))
        if how == signal.SIGSTOP:
            first.send_signal(signal.SIGCONT)
            first.terminate()
            assert first.wait(60) == 0
    lost, done = runs(plain, "backfill")
    assert (lost.error, done.status, lost.job_id) == (queue.LOST, "succeeded", done.job_id)
    assert sql(db, "SELECT count(*) FROM embeddings") == [(10,)]


def test_a_worker_that_is_stopped_puts_its_job_back(plain, endpoint):
    fill(plain, [f"note {n}" for n in range(2000)])
    endpoint.answering.clear()
    with running("worker", **endpoint.variables) as worker:
        eventually(lambda: endpoint.requests)
        worker.terminate()
        endpoint.answering.set()
        assert worker.wait(60) == 0
    (job,) = (job for job in plain.jobs.report().jobs if job.name == "backfill")
    assert (job.status, job.attempts) == ("queued", 0)


def test_schedules_run_at_the_start_and_once_after_a_long_sleep(plain, db, endpoint):
    fill(plain)
    others = "tidy,consolidate,file,survey,reflect,reread,recheck,expire"
    with Memory.open(**endpoint.settings, schedules_off=others) as memory:
        memory.warm_up()
        eventually(lambda: statuses(memory, "backfill") == ["succeeded"])
        plain.capture("Stored by a process that has no model")
        sql(db, f"UPDATE schedules SET last_at = last_at - {72 * HOUR}")
        eventually(lambda: statuses(memory, "backfill") == ["succeeded"] * 2)
        report = memory.jobs.report()
        assert (memory.stats().missing_embeddings, report.jobs, len(report.runs)) == (0, [], 2)
        assert {s.name: s.driver for s in report.schedules} == {
            "backfill": "builtin",
            "file": "off",
            "survey": "off",
            "tidy": "off",
            "consolidate": "off",
            "reflect": "off",
            "reread": "off",
            "recheck": "off",
            "expire": "off",
        }


def test_running_a_job_by_hand_asks_first(plain, monkeypatch):
    monkeypatch.setenv("THOUGHTLINE_EMBEDDING_MODEL", "none")
    with pytest.raises(InvalidInput, match="confirm"):
        plain.jobs.run("tidy")
    assert [run("jobs", "run", "tidy", stdin=no).returncode for no in ("", "n\n")] == [1, 1]
    assert "Choose from" in run("jobs", "run", "tidi", "--yes").stderr
    assert plain.history() == []
    assert run_json("jobs", "run", "tidy", stdin="y\n")["status"] == "succeeded"
    assert "job tidy" in run("history").stdout


@pytest.mark.on("sqlite")
def test_a_setting_or_driver_that_cannot_work_is_named():
    for arguments, cause in [
        (["jobs", "schedule", "pg_cron"], "needs a PostgreSQL store"),
        (["worker", "--set", "schedules_off=backfil"], "backfill"),
        (["worker", "--set", "run_jobs=off"], "would do nothing"),
        (["index", "rebuild"], "set typesense_nodes"),
        (["jobs", "list"], "jobs, jobs run, jobs retry"),
    ]:
        assert cause in run(*arguments).stderr


@pytest.mark.on("postgresql")
def test_pg_cron_when_absent_present_failing_and_forbidden(plain, db, monkeypatch):
    """One test, because a server has one pg_cron."""

    def jobs_page(memory=plain):
        with hosting(memory) as site:
            return site.client(memory.tokens.create(uuid4().hex, rights="admin")).get("/jobs").text

    monkeypatch.setenv("THOUGHTLINE_EMBEDDING_MODEL", "none")
    monkeypatch.setenv(
        "THOUGHTLINE_SCHEDULES_OFF", "consolidate,file,survey,reflect,reread,recheck,expire"
    )
    server = required("TEST_POSTGRES_URL")
    sql(server, "DROP EXTENSION IF EXISTS pg_cron")
    assert "no pg_cron" in run("jobs", "schedule", "pg_cron").stderr
    assert 'data-state="absent"' in jobs_page()

    sql(server, "CREATE EXTENSION pg_cron")
    assert 'data-state="available"' in jobs_page()
    for _ in range(2):
        schedules = run_json("jobs", "schedule", "pg_cron")
        assert [each["name"] for each in schedules if each["driver"] == "pg_cron"] == ["tidy"]

    def alter(assignment):
        """Call it until it shows: pg_cron misses a change that comes while it reads its jobs."""
        return sql(server, f"UPDATE cron.job SET {assignment} RETURNING 1") == [(1,)]

    (job,) = eventually(lambda: alter("schedule = '1 seconds'") and plain.jobs.report().jobs)
    assert (job.name, job.origin, plain.jobs.drain() > 0) == ("tidy", "pg_cron", True)
    assert {"pg_cron"} < {run.worker for run in runs(plain, "tidy")}

    sql(server, "UPDATE cron.job_run_details SET start_time = start_time - interval '8 days'")
    plain.jobs.run("tidy", confirm=True)
    plain.jobs.drain()
    old = "SELECT 1 FROM cron.job_run_details WHERE start_time < now() - interval '7 days'"
    assert sql(server, old) == []

    broken = "command = 'SELECT zanzibar FROM quux'"
    eventually(lambda: alter(broken) and "failed" in statuses(plain, "tidy"))
    shown = run("jobs").stdout
    assert "does not exist" in shown and "quux" not in shown and "SELECT" not in shown
    shown = jobs_page()
    assert "does not exist" in shown and "1 seconds" in shown
    assert not any(private in shown for private in ("quux", "zanzibar", "SELECT", "127.0.0.1"))
    alter("active = false")
    states = {d.scheduler: d.state for d in inspected(plain).board().duties if d.name == "tidy"}
    assert states == {"builtin": "standby", "pg_cron": "disabled"}

    with postgres_role(db) as url, Memory.open(url) as restricted:
        forbidden = run("jobs", "--db", url)
        assert 'data-state="forbidden"' in jobs_page(restricted)
    assert forbidden.returncode == 0 and "may not use pg_cron" in forbidden.stderr

    sql(server, "DROP EXTENSION pg_cron")
    assert "no pg_cron" in plain.jobs.report().notice
    assert "lists no such job" in jobs_page()
    assert {s.driver for s in plain.jobs.schedule_with("builtin")} == {"builtin"}
