"""Readiness and rate limits, as a load balancer and an app's users see them."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import httpx2 as httpx
import psycopg
import pytest
from hosting import hosting
from support import bearer, eventually, sql, store_bytes

from thoughtline import Memory, StoreError
from thoughtline.text.times import now

NO_MODELS = {"embedding_model": "none", "inference_model": "none"}
one_database = pytest.mark.on("sqlite")


@contextmanager
def server(token=None, **settings):
    with (
        Memory.open(**NO_MODELS | settings) as memory,
        hosting(memory) as site,
        httpx.Client(base_url=site.url.removesuffix("/ui")) as client,
    ):
        client.headers.update(bearer(token) if token else {})
        client.memory, client.site = memory, site
        yield client


def problems(client):
    return client.get("/readyz").json().get("problems", {})


@pytest.fixture
def app(plain):
    return plain.tokens.create("app", rights="admin", all_projects=True)


def ask(client, project):
    return client.get("/v1/stats", params={"project": project}).status_code


def test_a_newer_schema_makes_it_unready_and_refuses_writes(plain, app, db):
    with server(app) as client:
        assert client.get("/readyz").json() == {"status": "ok"}
        thought = plain.capture("before the upgrade")
        ((current,),) = sql(db, "SELECT version_num FROM thoughtline_version")
        sql(db, "UPDATE thoughtline_version SET version_num = '9999'")
        answer = client.get("/readyz")
        assert (answer.status_code, answer.json()["status"]) == (503, "unready")
        assert "newer" in answer.json()["problems"]["schema"]
        assert client.post("/v1/thoughts", json={"content": "after"}).status_code == 503
        for write in (lambda: plain.archive(thought.id), plain.maintain):
            with pytest.raises(StoreError, match=r"newer Thoughtline \(schema 9999"):
                write()
        assert client.get("/v1/stats").json()["total"] == 1
        sql(db, f"UPDATE thoughtline_version SET version_num = '{current}'")
        assert client.post("/v1/thoughts", json={"content": "after"}).is_success


def test_it_is_degraded_while_no_worker_does_the_jobs(plain, db):
    with server(run_jobs=False) as client:
        answer = client.get("/readyz")
        assert (answer.status_code, answer.json()["status"]) == (200, "degraded")
        assert [*problems(client)] == ["worker"]
        with Memory.open(**NO_MODELS) as worker:
            worker.warm_up()
            eventually(lambda: not problems(client))
        sql(db, "UPDATE job_runs SET started_at = started_at - 180e6, finished_at = NULL")
        sql(db, "UPDATE jobs SET status = 'succeeded'")
        assert [*problems(client)] == ["worker"]
        leased = f"status = 'running', due_at = {now() + 60_000_000}"
        sql(db, f"UPDATE jobs SET {leased} WHERE key = (SELECT max(key) FROM jobs)")
        assert problems(client) == {}  # A long job is under way.


@one_database
@pytest.mark.parametrize(("exists", "cause"), [(False, "no such folder"), (True, "config.json")])
def test_a_model_that_cannot_be_loaded_is_reported_with_its_cause(tmp_path, exists, cause):
    folder = tmp_path / "private-model"
    if exists:
        folder.mkdir()
    with server(embedding_model=str(folder), model_cache=str(tmp_path / "cache")) as client:
        client.memory.warm_up()
        eventually(lambda: "cannot be loaded" in problems(client).get("model", ""))
        answer = client.get("/readyz")
        assert answer.status_code == 200 and "private-model" not in answer.text
        said = next(check.detail for check in client.memory.doctor() if check.name == "model")
        assert cause in said and "download" not in said


@one_database
def test_it_is_degraded_while_the_embedding_server_fails(endpoint, monkeypatch):
    # On a busy machine the failure is slow, and the cooldown would hold back the next call.
    monkeypatch.setattr("thoughtline.models.embedder.MAX_COOLDOWN", 0)
    with server(**endpoint.settings) as client:
        endpoint.status = 401
        client.memory.capture("Backups run nightly")
        assert [*problems(client)] == ["model"]
        endpoint.status = 200
        client.memory.capture("Deploys are on Mondays")
        assert problems(client) == {}


def test_a_noisy_user_costs_a_quiet_one_nothing(app, db):
    with server(app, rate_limit=5) as client:
        assert [ask(client, "noisy-user") for _ in range(7)] == [200] * 5 + [429] * 2
        assert [ask(client, "quiet-user") for _ in range(5)] == [200] * 5
        browser = client.site.client(app)
        assert browser.get("/jobs", params={"project": "noisy-user"}).status_code == 429
        assert browser.get("/jobs", params={"project": "other-user"}).status_code == 200
    assert b"noisy-user" not in store_bytes(db)


@one_database
def test_calls_to_a_forbidden_project_are_limited_apart(plain, app):
    with server(plain.tokens.create("shop-only"), rate_limit=2) as client:
        assert [ask(client, name) for name in ("a", "b", "c", "shop")] == [403, 403, 429, 200]


@pytest.mark.on("postgresql")
def test_two_servers_allow_the_limit_once(app, monkeypatch):
    monkeypatch.setattr("thoughtline.interfaces.web.rate_limit.BLOCKS", 8)  # blocks of 3
    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        servers = [stack.enter_context(server(app, rate_limit=20)) for _ in range(2)]
        answers = [*pool.map(ask, servers * 25, ["ana"] * 50)]
        assert (answers.count(200), answers.count(429)) == (20, 30)


def test_the_limit_starts_again_when_its_window_ends_or_the_clock_goes_back(plain, app, db):
    def fresh_server():
        with server(app, rate_limit=1) as client:
            return [ask(client, "ana") for _ in range(2)]

    assert (fresh_server(), fresh_server()) == ([200, 429], [429, 429])
    for ends_at in (now() - 1, now() + 3_600_000_000):
        sql(db, f"UPDATE request_counts SET ends_at = {ends_at}")
        assert fresh_server() == [200, 429]
    sql(db, "UPDATE request_counts SET ends_at = 0")
    plain.jobs.run("tidy", confirm=True)
    plain.jobs.drain()
    assert sql(db, "SELECT * FROM request_counts") == []


@one_database
def test_a_server_that_refused_a_user_admits_them_in_the_next_window(app, monkeypatch):
    monkeypatch.setattr("thoughtline.interfaces.web.rate_limit.WINDOW_SECONDS", 0.5)
    with server(app, rate_limit=1) as client:
        eventually(lambda: ask(client, "ana") == 429)
        eventually(lambda: ask(client, "ana") == 200)


def test_reads_go_on_and_are_limited_while_the_counters_are_locked(app, db, backend):
    other = sqlite3.connect(db) if backend == "sqlite" else psycopg.connect(db)
    with server(app, rate_limit=2) as client, closing(other):
        other.execute("BEGIN IMMEDIATE" if backend == "sqlite" else "LOCK request_counts")
        assert [ask(client, "ana") for _ in range(3)] == [200, 200, 429]
