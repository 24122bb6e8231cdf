"""The change feed, the jobs that follow it, and the cache."""

import gzip
import threading

import numpy as np
import pytest
from support import ROOT, fill, sql

from thoughtline import Memory
from thoughtline.index.resident.scope_index import ScopeIndex
from thoughtline.jobs.follower import follow
from thoughtline.memory import session_of
from thoughtline.recall.stats import overview
from thoughtline.store import feed
from thoughtline.store.cache import Cache


def visited(memory, kinds=(feed.THOUGHT,), unfinished=()):
    seen = []

    def update(project, _):
        seen.append(project)
        return project not in unfinished

    follow(session_of(memory), "test", kinds, update)
    return sorted(seen)


def test_a_follower_visits_every_project_once_and_then_only_those_that_changed(plain):
    for name in "abc":
        plain.using(project=name).capture("We deploy on Fly.io")
    assert [visited(plain), visited(plain)] == [["a", "b", "c"], []]
    thought = plain.using(project="b").capture("Backups run at night")
    assert [visited(plain), visited(plain)] == [["b"], []]
    plain.using(project="b").erase(thought.id)
    assert visited(plain) == ["b"]


def test_a_project_with_work_left_is_visited_again_until_it_is_done(plain):
    for name in "ab":
        plain.using(project=name).capture("We deploy on Fly.io")
    rounds = [visited(plain, unfinished=left) for left in ("a", "a", "", "")]
    assert rounds == [["a", "b"], ["a"], ["a"], []]


def test_a_change_to_the_global_taxonomy_reaches_every_project(plain):
    for name in "ab":
        plain.using(project=name).capture("We deploy on Fly.io")
    visited(plain, [feed.TAXONOMY])
    plain.using(project="a").taxonomy.define("ops")
    assert visited(plain, [feed.TAXONOMY]) == ["a"]
    plain.taxonomy.define("web", scope="global")
    assert visited(plain, [feed.TAXONOMY]) == ["a", "b"]


def test_the_jobs_leave_an_unchanged_project_alone(plain, db):
    def run_jobs():
        for name in ("file", "survey", "consolidate"):
            plain.jobs.run(name, confirm=True)
        assert plain.jobs.drain() == 3

    for name in "ab":
        plain.using(project=name).capture("We deploy on Fly.io")
    run_jobs()
    run_jobs()
    sql(db, "DELETE FROM health_snapshots")
    fill(plain.using(project="b"), ["We use pnpm", "we use pnpm."])
    run_jobs()
    assert sql(db, "SELECT project FROM health_snapshots") == [("b",)]
    assert plain.using(project="b").stats().live == 2
    assert all(each.category_id for each in plain.using(project="b").browse())


def test_a_transaction_that_is_rolled_back_publishes_nothing(plain):
    database = session_of(plain).database
    with pytest.raises(KeyError), database.write() as connection:
        feed.publish(connection, "shop", feed.TAXONOMY)
        assert feed.version(connection, "shop", feed.TAXONOMY) < 0
        raise KeyError
    with database.write() as connection:
        assert (feed.version(connection, "shop", feed.TAXONOMY), feed.last_key(connection)) == (
            0,
            0,
        )


def test_a_reader_misses_no_entry_of_writers_that_run_side_by_side(plain):
    database, read, position = session_of(plain).database, [], 0

    def write(start):
        for key in range(start, start + 40):
            with database.write_derived() as connection:
                feed.publish(connection, "shop", feed.VECTOR, [key])

    writers = [threading.Thread(target=write, args=[start]) for start in range(0, 160, 40)]
    for each in writers:
        each.start()
    while len(read) < 160:
        is_over = not any(each.is_alive() for each in writers)
        with database.read() as connection:
            entries = feed.read(connection, "shop", position)
        assert entries or not is_over
        read += feed.keys_of(entries, feed.VECTOR)
        position = entries[-1].key if entries else position
    assert sorted(read) == [*range(160)]


@pytest.mark.on("sqlite")
def test_the_migration_keeps_what_consolidation_has_and_has_not_examined(tmp_path):
    path = tmp_path / "released.db"
    path.write_bytes(gzip.decompress((ROOT / "tests/stores/0008.db.gz").read_bytes()))
    last = "(SELECT max(key) FROM edits WHERE project = 'reviewed' AND table_name = 'thoughts')"
    sql(path, "DELETE FROM examined")
    sql(path, f"INSERT INTO examined VALUES (1, 'reviewed', 'none', {last} - 1)")
    with Memory.open(path, project="reviewed", embedding_model="none") as memory:
        assert [check for check in memory.doctor() if check.status == "error"] == []
        assert memory.consolidate(dry_run=True).examined == 1 + memory.stats().global_total


@pytest.mark.on("sqlite")
def test_the_cache_evicts_what_was_used_longest_ago_and_measures_what_grows():
    class Growing:
        nbytes = 0

    cache, made = Cache(megabytes=1), []

    def get(name, version=1):
        return cache.get(name, version, lambda: made.append(name) or np.zeros(400_000, np.int8))

    for name in "abacab":
        get(name)
    get("b", version=2)
    assert made == [*"abcbb"]
    with cache.growing("large", 1, Growing) as large:
        large.nbytes = 5_000_000
    assert cache.get("large", 1, Growing) is large and cache.nbytes <= 1 << 20


def test_a_process_that_visits_many_projects_stays_within_the_cache_limit(db):
    with Memory.open(db, embedding_model="none", cache_mb=1) as memory:
        cache, projects = (
            session_of(memory).cache,
            [memory.using(project=f"p{n}") for n in range(150)],
        )
        for n, project in enumerate(projects):
            project.capture(f"We deploy service {n} on Fly.io", topics=["ops:deploy"])
        for n, project in [*enumerate(projects), (0, projects[0])]:
            assert f"service {n} " in project.recall("deploy").hits[0].thought.content
            assert overview(session_of(project)).total == 1
            assert cache.nbytes <= 1 << 20
        assert cache.nbytes > 1 << 19


@pytest.mark.on("sqlite")
def test_the_global_scope_is_held_once(plain):
    cache = session_of(plain).cache
    fill(plain, [f"House rule number {n}" for n in range(1000)], scope="global")
    sizes = []
    for name in "abcde":
        project = plain.using(project=name)
        project.capture(f"House rule of {name}")
        assert len(project.recall("house rule").hits) > 1
        sizes.append(cache.nbytes)
    assert sizes[0] > 100_000 and sizes[-1] < 1.5 * sizes[0]


@pytest.mark.on("sqlite")
def test_a_project_that_fills_the_cache_and_the_global_scope_do_not_evict_each_other(
    plain, monkeypatch
):
    fill(plain, [f"House rule number {n}" for n in range(2000)], scope="global")
    fill(plain, [f"Shop rule number {n}" for n in range(8000)])
    with Memory.open(embedding_model="none", cache_mb=1) as small:
        assert small.recall("rule").hits
        monkeypatch.setattr(ScopeIndex, "_load", lambda *_: pytest.fail("Loaded again."))
        assert small.recall("house rule").hits and small.recall("shop rule").hits
        assert session_of(small).cache.nbytes <= 1 << 20
