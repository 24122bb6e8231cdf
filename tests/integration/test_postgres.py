from concurrent.futures import ThreadPoolExecutor

import pytest
from servers import Relay, postgres_database, postgres_role
from support import eventually, fill, found, python, sql

from thoughtline import InvalidInput, Memory, StoreError
from thoughtline.index.postgres import busy_projects

pytestmark = pytest.mark.on("postgresql")


def test_servers_that_start_at_once_migrate_once(db):
    script = "import alembic.command, thoughtline.store.postgres; print(flush=True); input()\n"
    script += "Memory.open(embedding_model='none').capture('started')"
    servers = [python(script, stdin=-1, stdout=-1) for _ in range(4)]
    for server in servers:
        server.stdout.readline()
    for server in servers:
        server.stdin.write(b"\n")
        server.stdin.flush()
    assert [server.wait() for server in servers] == [0] * 4
    assert sql(db, "SELECT sightings FROM thoughts") == [(4,)]


def test_without_pgvector_it_searches_by_words_and_says_why(endpoint):
    with (
        postgres_database(extension=False) as owner,
        postgres_role(owner) as url,
        Memory.open(url, **endpoint.settings) as memory,
    ):
        fill(memory)
        recall = memory.recall("backups")
        assert (recall.retrieval_mode, len(recall.hits)) == ("text", 1)
        assert "no pgvector" in recall.notice
        assert any("no pgvector" in check.detail for check in memory.doctor())
        sql(owner, "CREATE EXTENSION vector")
        memory.maintain()
        assert memory.recall("backups").retrieval_mode == "hybrid"


def test_a_narrow_project_or_topic_fills_its_limit_through_hnsw(db, endpoint, monkeypatch):
    monkeypatch.setattr("thoughtline.index.postgres.search.EXACT_UP_TO", 10)
    with Memory.open(**endpoint.settings) as memory:
        # Another project's thoughts are all nearer to the query than any of ours.
        fill(memory.using(project="big"), [f"needle w{n} v{n % 47}" for n in range(1500)])
        fill(memory, [f"hay h{n} g{n % 7}" for n in range(30)], topics=["farm"])
        fill(memory, [f"straw s{n} t{n % 7}" for n in range(100)])
        assert len(found(memory, "needle", limit=40)) == 40
        assert len(found(memory, "needle", limit=40, topic="farm")) == 30
    scans = "SELECT sum(idx_scan) FROM pg_stat_user_indexes WHERE schemaname = current_schema()"
    assert eventually(lambda: sql(db, f"{scans} AND indexrelname LIKE '%vector_idx'")[0][0])


def test_a_busy_project_is_searched_in_memory_and_follows_other_writers(endpoint, monkeypatch):
    monkeypatch.setattr(busy_projects, "MIN_PASSAGES", 10)
    monkeypatch.setattr(busy_projects, "MIN_SEARCHES", 2)
    with Memory.open(**endpoint.settings) as server, Memory.open(**endpoint.settings) as writer:
        fill(writer, [f"hay h{n} g{n % 7}" for n in range(30)], thread="barn")
        fill(writer.using(project="other"), ["needle of another project"])

        def ranked(memory, **options):
            hits = memory.recall("needle g3", limit=40, **options).hits
            return {hit.thought.content: (hit.why.terms, hit.why.similarity) for hit in hits}

        before = ranked(server)
        assert not server._session.index._busy.holds(server.project)
        assert ranked(server) == before
        assert eventually(lambda: server._session.index._busy.holds(server.project))
        assert ranked(server) == before

        monkeypatch.setattr(busy_projects, "MIN_SEARCHES", 1000)  # The writer asks the database.
        new = writer.capture("a needle in the barn", topics=["sewing"])
        assert ranked(server)[new.content][0] == ("needl",)
        assert [*ranked(server, topic="sewing")] == [new.content]
        for change in [
            lambda: writer.capture("a needle for everyone", scope="global"),
            lambda: writer.revise(new.id, content="a pin in the barn, g3"),
            lambda: writer.archive(writer.capture("a lost needle").id),
            lambda: writer.erase(new.id),
        ]:
            change()
            assert ranked(server) == ranked(writer)
        assert server._session.index._busy.holds(server.project)


def test_each_model_has_an_index_of_its_own(db, endpoint):
    for model, endpoint.size in [("small", 16), ("large", 48)]:
        with Memory.open(**endpoint.settings | {"embedding_model": model}) as memory:
            memory.capture(f"stored with the {model} model")
            memory.backfill()
            recall = memory.recall("stored")
            assert [hit.why.similarity is not None for hit in recall.hits] == [True] * len(
                memory.browse()
            )
    hnsw = "SELECT count(*) FROM pg_indexes WHERE schemaname = current_schema()"
    assert sql(db, f"{hnsw} AND indexdef LIKE '%hnsw%'") == [(2,)]


def test_projects_write_side_by_side_and_lose_nothing(plain):
    def work(number):
        view = plain.using(project=f"p{number % 4}")
        view.capture("said by everyone")
        view.capture("known to all", scope="global")
        view.archive(view.capture(f"note {number}").id)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(48)))
    counts = {t.content: t.sightings for t in plain.using(project="p1").browse()}
    assert counts == {"said by everyone": 12, "known to all": 48}


def test_it_recovers_when_the_server_comes_back(db):
    with Relay(db) as relay, Memory.open(relay.url, embedding_model="none") as memory:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(memory.capture, [f"before {n}" for n in range(16)]))
        with relay.down(), pytest.raises(StoreError, match="the server is up"):
            memory.capture("during")
        with relay.down():
            pass
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(memory.capture, [f"after {n}" for n in range(16)]))
        assert memory.stats().total == 32


@pytest.mark.parametrize("password", ["swordfish", "sword@fish", "sword/fish", "sword%fish"])
def test_no_error_shows_the_password(db, password):
    with Relay(db) as relay, relay.down(), pytest.raises((StoreError, InvalidInput)) as raised:
        Memory.open(f"postgresql://me:{password}@127.0.0.1:{relay.server_address[1]}/memory")
    assert "fish" not in str(raised.value)


def test_a_store_that_is_not_for_this_release_is_refused(new_store):
    foreign, newer = new_store(), new_store()
    sql(foreign, "CREATE TABLE jobs (x int)")
    Memory.open(newer).close()
    sql(newer, "UPDATE thoughtline_version SET version_num = '9999'")
    for url, cause in [(foreign, "another program's table jobs"), (newer, "newer Thoughtline")]:
        with pytest.raises(StoreError, match=cause):
            Memory.open(url)


def test_the_longest_names_fit_in_any_script(plain):
    name = "".join(chr(0x20000 + n * 7919 % 40_000) for n in range(500))
    view = plain.using(project=name[:125], actor=name)
    thought = view.capture("long names", thread=name, author=name, topics=[name[:200]])
    assert view.recall("names").hits[0].thought == thought
    with pytest.raises(InvalidInput, match="500 bytes"):
        plain.using(project=name[:126])
