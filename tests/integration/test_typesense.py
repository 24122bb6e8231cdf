"""Recall itself is tested through Typesense in test_recall.py and test_context.py."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import httpx2 as httpx
import pytest
from llm import half, hang, reply, reset
from servers import Relay, required, typesense_client, typesense_variables
from support import TEAM_NOTES, LoopbackServer, eventually, fill, found, run, run_json, sql

from thoughtline import InvalidInput, Memory, StoreError
from thoughtline.store.journal import Writer

pytestmark = pytest.mark.on("typesense", "postgresql+typesense")


@pytest.fixture
def relay():
    with Relay(required("TEST_TYPESENSE_URL")) as relay:
        yield relay


class _Meddling(BaseHTTPRequestHandler):
    """Typesense carries out each request. The answer is lost if `faults` has one for its number."""

    def do_GET(self):
        body, server = self.rfile.read(int(self.headers["Content-Length"] or 0)), self.server
        answer = server.real.request(self.command, self.path, content=body)
        server.bodies.append(body)
        if fault := server.faults.pop(len(server.bodies), None):
            fault(self)
        else:
            server.reply(self, answer.status_code, answer.content)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(monkeypatch):
    monkeypatch.setattr("thoughtline.index.typesense.cluster.COOLDOWN_FACTOR", 0)
    key = {"X-TYPESENSE-API-KEY": required("TEST_TYPESENSE_KEY")}
    with (
        httpx.Client(base_url=required("TEST_TYPESENSE_URL"), headers=key, timeout=60) as real,
        LoopbackServer(_Meddling) as server,
    ):
        server.real, server.bodies, server.faults = real, [], {}
        server.spoil = lambda fault, nth=1: server.faults.update({len(server.bodies) + nth: fault})
        monkeypatch.setenv("THOUGHTLINE_TYPESENSE_NODES", server.url.removesuffix("/v1"))
        yield server


@pytest.fixture
def collection(db):
    def serving():
        ((alias, key),) = sql(db, "SELECT alias, key FROM followers WHERE serving")
        return typesense_client().collections[f"{alias}_{key}"]

    return serving


def indexed(collection):
    return [json.loads(line) for line in collection().documents.export().splitlines()]


def test_words_vectors_and_filters_are_searched_in_typesense(memory, collection):
    fill(memory, topics=["ops:hosting"])
    recall = memory.recall("where is the app hosted?", topic="ops")
    assert (recall.retrieval_mode, recall.notice) == ("hybrid", None)
    assert recall.hits[0].thought.content == "We deploy on Fly.io"
    collection().documents.delete({"filter_by": "key:>0"})
    assert found(memory, "where do we deploy?") == []


def test_facets_agree_with_the_database(plain):
    fill(plain, topics=["ops:hosting", "café"], category="operations")
    plain.archive(plain.capture("Archived", kind="rule").id)
    plain.capture("Long. " * 2000, kind="fact", topics=["ops"], scope="global")
    plain.using(project="other").capture("Foreign", topics=["secret"])
    with Memory.open(embedding_model="none", typesense_nodes=[]) as bare:
        for view in [{}, {"topic": "ops"}, {"category": "operations"}, {"include_hidden": True}]:
            ours, theirs = plain.facets(**view), bare.facets(**view)
            assert (ours.counted_by, theirs.counted_by) == ("typesense", "database")
            for name in ("total", "kinds", "categories", "topics"):
                assert getattr(ours, name) == getattr(theirs, name)
    assert plain.facets().topics == {"café": 10, "ops:hosting": 10, "ops": 1}


def test_while_it_is_down_the_database_answers_and_then_it_catches_up(relay, collection):
    with Memory.open(typesense_nodes=[relay.url]) as memory:
        fill(memory)
        with relay.down():
            memory.capture("The printer is on the third floor")
            recall = memory.recall("where can I print?")
            assert "printer" in recall.hits[0].thought.content
            assert recall.retrieval_mode == "hybrid"
            assert recall.notice.startswith("Searched in the database. Typesense failed")
            assert memory.facets().counted_by == "database"
            assert ("typesense", "warning") in [(c.name, c.status) for c in memory.doctor()]
        assert [job.name for job in memory.jobs.report().jobs] == ["index"]
        memory.jobs.drain()
        assert len(indexed(collection)) == 11
        assert memory.recall("where can I print?").notice is None


@pytest.mark.on("typesense")
def test_a_search_that_loses_its_answer_goes_to_the_database(proxy, plain):
    fill(plain)
    for fault in (reset, half, reply({"message": "Not Ready or Lagging"}, 503), reply({})):
        proxy.spoil(fault)
        recall = plain.recall("logs")
        assert recall.hits[0].thought.content == TEAM_NOTES[-1]
        assert recall.notice.startswith("Searched in the database. Typesense failed")
        assert plain.recall("logs").notice is None
    proxy.spoil(hang)
    with Memory.open(embedding_model="none", typesense_timeout=0.2) as hurried:
        assert "Timeout" in hurried.recall("logs").notice


@pytest.mark.on("typesense")
def test_a_rebuild_can_lose_any_one_answer(proxy, plain):
    fill(plain)
    before = len(proxy.bodies)
    plain.index.rebuild()
    for nth in range(1, len(proxy.bodies) - before + 1):
        proxy.spoil(half, nth)
        with suppress(StoreError):
            plain.index.rebuild()
        assert (proxy.faults, found(plain, "logs")) == ({}, [TEAM_NOTES[-1]])
        assert plain.maintain().notice is None
        assert plain.index.reconcile(dry_run=True).differences == []


@pytest.mark.on("typesense")
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (reply({"message": "Rejecting write"}, 422), "memory and disk"),
        (reply({"success": False, "error": "It quotes a document."}), "refused 1 of 1 documents"),
    ],
)
def test_a_refused_import_is_named_and_sent_again(proxy, plain, fault, cause):
    plain.capture("We deploy on Fly.io")
    proxy.spoil(fault)
    plain.revise(plain.browse()[0].id, content="We deploy on Render")
    proxy.spoil(fault, 2)
    assert cause in plain.maintain().notice
    assert plain.maintain().notice is None
    assert (found(plain, "render"), plain.facets().counted_by) == (
        ["We deploy on Render"],
        "typesense",
    )


@pytest.mark.on("typesense")
def test_requests_keep_within_its_limits(proxy, plain):
    thought = plain.capture("The zebra came in May 2024", topics=["zoo", "farm"])
    plain.capture("A zebra elsewhere", topics=["wild"])
    plain.capture_many({"content": f"Pen {n}", "topics": [f"farm:pen{n}"]} for n in range(36))
    assert plain.taxonomy.discover(thought.id).notice is None
    assert plain.recall(" ".join(f"word{n}" for n in range(99)), limit=250).notice is None
    plain.facets()
    assert json.loads(proxy.bodies[-1])["searches"][0]["facet_strategy"] == "exhaustive"
    plain.capture_many({"content": f"Sty {n}", "topics": [f"farm:sty{n}"]} for n in range(9))
    beyond = plain.taxonomy.discover(thought.id)
    assert "too many branches" in beyond.notice
    assert [hit.thought.content for hit in beyond.hits] == ["A zebra elsewhere"]


def test_another_node_answers_for_one_that_is_down(relay):
    nodes = f"{relay.url}, {required('TEST_TYPESENSE_URL')}"
    with relay.down(), Memory.open(typesense_nodes=nodes, embedding_model="none") as memory:
        fill(memory)
        assert [memory.recall("backups").notice for _ in range(4)] == [None] * 4


def test_a_stale_index_surfaces_nothing_erased_hidden_or_foreign(plain, collection):
    erased, archived, old, kept = fill(plain, [f"zebra {n}" for n in "abcd"], topics=["zoo"])
    plain.using(project="other").capture("zebra foreign")
    ours = indexed(collection)[0]["project"]
    for document in indexed(collection):
        collection().documents[document["id"]].update({"project": ours})
    with Memory.open(embedding_model="none", typesense_nodes=[]) as unaware:
        unaware.erase(erased.id)
        unaware.archive(archived.id)
        new = unaware.capture("zebra new", supersedes=old.id)
    assert len(indexed(collection)) == 5
    recall = plain.recall("zebra")
    assert ({hit.thought.id for hit in recall.hits}, recall.notice) == ({kept.id, new.id}, None)
    assert plain.facets().total == 2


def test_it_follows_revisions_undo_and_erase(plain, collection):
    long = plain.capture("Padding sentence. " * 500, topics=["zanzibar"])
    assert len(indexed(collection)) > 3
    plain.revise(long.id, content="Short now")
    assert len(indexed(collection)) == 1
    plain.undo(plain.history()[0].id)
    assert found(plain, "padding") == [long.content]
    plain.erase(long.id)
    assert indexed(collection) == []


def test_reconcile_reports_drift_and_repairs_it(plain, collection, monkeypatch):
    monkeypatch.setenv("THOUGHTLINE_EMBEDDING_MODEL", "none")
    fill(plain)
    assert plain.index.reconcile().differences == []
    first, second, *_ = indexed(collection)
    collection().documents[first["id"]].delete()
    collection().documents[second["id"]].update({"archived": True})
    collection().documents.create(first | {"id": "999", "thought_key": 999})
    collection().update({"fields": [{"name": "trivial", "drop": True}]})
    assert "reconcile" in plain.recall("backups").notice
    report = run("index", "reconcile", "--dry-run")
    assert (report.returncode, report.stdout.splitlines()[:4]) == (
        1,
        [
            "The field trivial is missing.",
            "Documents missing: 1.",
            "Documents outdated: 1.",
            "Documents that the store lacks: 1.",
        ],
    )
    assert run_json("index", "reconcile")["repaired"]
    assert plain.index.reconcile().differences == []
    assert plain.recall("backups").notice is None


@pytest.mark.on("typesense")
def test_a_collection_without_labels_leaves_filters_to_the_database(plain, collection):
    fill(plain)
    collection().update({"fields": [{"name": "labels", "drop": True}]})
    own = plain.capture("Backups of the blog are weekly.", metadata={"site": "blog"})
    assert plain.recall("backups").notice is None
    for is_repaired in (False, True):
        recall = plain.recall("backups", metadata={"site": "blog"})
        assert [hit.thought.id for hit in recall.hits] == [own.id]
        assert ("reconcile" in (recall.notice or "")) != is_repaired
        plain.index.reconcile()


def test_a_rebuild_serves_from_the_old_collection_until_the_new_is_whole(plain, monkeypatch):
    monkeypatch.setattr("thoughtline.store.feed.KEYS_PER_ENTRY", 1)
    monkeypatch.setattr("thoughtline.index.typesense.sync.STEP", 3)
    fill(plain)
    before, answers = plain.index.reconcile().collection, []

    def meanwhile(*_):
        recall = plain.recall("logs")
        answers.append((recall.hits[0].thought.content, recall.notice))

    after = plain.index.rebuild(progress=meanwhile)
    assert len(answers) > 2 and set(answers) == {(TEAM_NOTES[-1], None)}
    assert (after.collection != before, after.documents) == (True, 10)
    assert before not in typesense_client().collections


def test_a_lost_collection_is_built_again(plain, collection):
    fill(plain)
    collection().delete()
    assert "Searched in the database" in plain.recall("backups").notice
    assert plain.maintain().indexed == 10
    assert plain.recall("backups").notice is None


def test_vectors_that_come_later_are_sent_too(endpoint, collection):
    with Memory.open(**endpoint.settings) as memory:
        endpoint.status = 400
        fill(memory)
        endpoint.status = 200
        memory.maintain()
        assert [len(document["vector"]) for document in indexed(collection)] == [64] * 10
        recall = memory.recall("backups")
        assert (recall.retrieval_mode, recall.notice) == ("hybrid", None)


@pytest.mark.on("postgresql+typesense")
def test_a_change_that_commits_after_a_later_one_is_not_missed(plain, db, collection, monkeypatch):
    plain.capture("first")
    flush, drawn, commit = Writer.flush, threading.Event(), threading.Event()

    def slow_flush(writer):
        flush(writer)
        if writer.change.project == "slow":
            drawn.set()
            commit.wait(60)

    monkeypatch.setattr(Writer, "flush", slow_flush)
    waiting = "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database"
    waiting += " WHERE NOT granted AND datname = current_database()"
    with (
        Memory.open(embedding_model="none", typesense_nodes=[]) as writers,
        ThreadPoolExecutor() as pool,
    ):
        pool.submit(writers.using(project="slow").capture, "earlier key, later commit")
        drawn.wait(60)
        writers.capture("later key, earlier commit")
        following = pool.submit(plain.maintain)
        eventually(lambda: following.done() or sql(db, waiting)[0][0])
        commit.set()
    plain.maintain()
    assert len(indexed(collection)) == 3


@pytest.mark.on("typesense")
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"typesense_nodes": "localhost:8108"}, "like http://"),
        ({"typesense_api_key": ""}, "Set it"),
    ],
)
def test_a_wrong_setting_is_named(settings, cause):
    with pytest.raises(InvalidInput, match=cause):
        Memory.open(**settings)


@pytest.mark.on("typesense")
def test_a_wrong_key_is_named():
    with Memory.open(typesense_api_key="wrong", embedding_model="none") as memory:
        fill(memory)
        assert "typesense_api_key" in memory.maintain().notice


@pytest.mark.on("typesense")
def test_a_copy_of_the_store_gets_a_collection_of_its_own(plain, db, tmp_path):
    plain.capture("We deploy on Fly.io")
    copy = tmp_path / "copy.db"
    sql(db, f"VACUUM INTO '{copy}'")
    plain.capture("Lunch is on the terrace")
    with typesense_variables(copy), Memory.open(copy, embedding_model="none") as drill:
        assert "no collection yet" in drill.recall("deploy").notice
        drill.capture("Only the copy knows this")
        assert drill.index.rebuild().documents == 2
        assert found(plain, "lunch") == ["Lunch is on the terrace"]
        assert plain.recall("lunch").notice is None
        assert plain.index.reconcile(dry_run=True).differences == []
