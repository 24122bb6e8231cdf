"""What a hosted PostgreSQL brings with it: a pooler, time-outs and default grants."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import quote

import psycopg
import pytest
from servers import pooled, postgres_role
from support import eventually, fill, found, sql

from thoughtline import InvalidInput, Memory, StoreError
from thoughtline.index.postgres import pgvector
from thoughtline.memory import session_of
from thoughtline.store.privileges import wide_roles
from thoughtline.store.schema import migrate

pytestmark = pytest.mark.on("postgresql")

NO_MODELS = {"embedding_model": "none", "inference_model": "none"}
both_ways = pytest.mark.parametrize("route", [str, pooled], ids=["direct", "pooled"])


def with_options(url, options):
    return url + quote(f" {options}")


def shown(memory, query):
    with session_of(memory).database.read() as connection:
        return connection.exec_driver_sql(query).scalar()


def test_two_stores_share_a_pooler_and_stay_apart(new_store, endpoint):
    urls = new_store(), new_store()
    with (
        Memory.open(pooled(urls[0]), **endpoint.settings) as first,
        Memory.open(pooled(urls[1]), **endpoint.settings) as second,
        ThreadPoolExecutor(4) as pool,
    ):
        captures = [
            pool.submit(memory.capture, f"{word} number{n}")
            for n in range(12)
            for memory, word in [(first, "apple"), (second, "pear")]
        ]
        first.erase(captures[0].result().id)
        assert all(each.result() for each in captures)
        assert first.recall("apple").retrieval_mode == "hybrid"
        assert {text.split()[0] for text in found(second, "apple pear")} == {"pear"}
        assert [check for check in first.doctor() if check.status == "error"] == []
    assert [sql(url, "SELECT count(*) FROM thoughts") for url in urls] == [[(11,)], [(12,)]]


def test_only_a_direct_connection_prepares_statements(plain, db):
    for url, prepares in [(db, True), (pooled(db), False)]:
        with Memory.open(url, **NO_MODELS) as memory:
            for n in range(8):
                memory.capture(f"note {n}")
            assert bool(shown(memory, "SELECT count(*) FROM pg_prepared_statements")) == prepares


@both_ways
def test_the_urls_options_hold_in_every_transaction(plain, db, route):
    ((schema,),) = sql(db, "SELECT current_schema()")
    path = rf'"no\ such,\ 100%\ \"\"schema\"\"",{schema.upper()},public'
    url = with_options(db, f"-c search_path={path} --work-mem=7MB")
    with Memory.open(route(url), **NO_MODELS) as memory:
        memory.capture("in its own schema")
        assert shown(memory, "SHOW work_mem") == "7MB"
    assert found(plain, "schema") == ["in its own schema"]


def test_options_that_a_pooler_cannot_pass_on_are_refused(db):
    with pytest.raises(InvalidInput, match="pooler refuses"):
        Memory.open(pooled(with_options(db, "-e")))


@both_ways
def test_a_time_out_spares_migrations_and_the_vector_index(db, route, endpoint, monkeypatch):
    limits = "-cstatement_timeout=400 -clock_timeout=400 -ctransaction_timeout=400"
    slow = ["SELECT pg_sleep(0.5)"]
    waiting = "SELECT 1 FROM pg_locks WHERE relation = 'blocker'::regclass AND NOT granted"
    sql(db, "CREATE TABLE blocker ()")

    def slow_migration(connection):
        connection.exec_driver_sql("LOCK blocker")
        migrate(connection)

    monkeypatch.setattr("thoughtline.store.schema.migrate", slow_migration)
    with ThreadPoolExecutor() as pool, psycopg.connect(db) as other:
        other.execute("LOCK blocker")
        opening = pool.submit(Memory.open, route(with_options(db, limits)), **endpoint.settings)
        eventually(lambda: opening.done() or sql(db, waiting))
        other.execute(slow[0])
    monkeypatch.setattr(pgvector, "_INDEX", slow + pgvector._INDEX)
    with opening.result() as hurried, Memory.open(db, **endpoint.settings) as memory:
        with monkeypatch.context() as patch:
            patch.setattr(pgvector, "build", lambda *_: None)
            fill(memory)
        pgvector.build(session_of(hurried).database, session_of(hurried).model, None)
        assert memory.recall("backups").retrieval_mode == "hybrid"


def test_a_time_out_still_holds_for_calls_and_is_named(plain, db):
    with (
        Memory.open(with_options(db, "-cstatement_timeout=300"), **NO_MODELS) as memory,
        psycopg.connect(db) as other,
    ):
        other.execute("LOCK thoughts")
        with pytest.raises(StoreError, match="statement_timeout"):
            memory.capture("too late")


@contextmanager
def other_role(db):
    name = f"test_{uuid.uuid4().hex}"
    sql(db, f"CREATE ROLE {name} LOGIN")
    try:
        yield name
    finally:
        sql(db, f"DROP OWNED BY {name}; DROP ROLE {name}")


def grant_by_default(db, roles):
    ((schema,),) = sql(db, "SELECT current_schema()")
    for kind in ("TABLES", "SEQUENCES"):
        sql(db, f"ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} GRANT ALL ON {kind} TO {roles}")


def open_to(db, role):
    allowed = f"has_table_privilege('{role}', oid, 'SELECT, UPDATE')"
    here = "relnamespace = current_schema()::regnamespace AND relkind IN ('r', 'S')"
    return {name for (name,) in sql(db, f"SELECT relname FROM pg_class WHERE {here} AND {allowed}")}


def privileges(memory, **options):
    return [(c.status, c.detail) for c in memory.doctor(**options) if c.name == "privileges"]


def test_a_new_store_takes_default_grants_only_for_trusted_roles(db, endpoint):
    with other_role(db) as anon, other_role(db) as backup:
        grant_by_default(db, f"{anon}, {backup}, PUBLIC")
        sql(db, "CREATE TABLE orders ()")
        with Memory.open(**endpoint.settings, trusted_roles=[backup]) as memory:
            fill(memory)
            assert memory.recall("backups").retrieval_mode == "hybrid"
            assert privileges(memory) == []
        assert open_to(db, anon) == {"orders"}
        assert open_to(db, backup) == open_to(db, "postgres")


def test_a_role_that_uses_an_older_store_gets_its_new_tables(db, endpoint):
    with other_role(db) as server:
        grant_by_default(db, server)
        Memory.open(**NO_MODELS, trusted_roles=[server]).close()
        with Memory.open(**endpoint.settings) as memory:
            fill(memory)
        assert any(name.startswith("vectors_") for name in open_to(db, server))


def test_doctor_reports_and_revokes_what_other_roles_were_granted(db):
    with Memory.open(**NO_MODELS) as memory, other_role(db) as anon, other_role(db) as backup:
        sql(db, f"CREATE TABLE orders (); GRANT ALL ON orders TO {anon}")
        sql(db, f"GRANT SELECT (content) ON thoughts TO {anon}; GRANT INSERT ON tokens TO PUBLIC")
        sql(db, f"GRANT SELECT ON thoughts TO {backup}")
        assert len(privileges(memory)) == 3
        with Memory.open(**NO_MODELS, trusted_roles=[backup]) as trusting:
            (everyone, one) = privileges(trusting)
            assert everyone[0] == "error" and "tokens: INSERT" in everyone[1]
            assert anon in one[1] and "thoughts: SELECT" in one[1] and "trusted_roles" in one[1]
            assert [status for status, _ in privileges(trusting, repair=True)] == ["ok", "ok"]
            assert privileges(trusting) == []
        assert (open_to(db, anon), open_to(db, backup)) == ({"orders"}, {"thoughts"})


def test_a_role_that_is_not_the_owner_keeps_its_own_grants_and_cannot_revoke_others(db):
    Memory.open(**NO_MODELS).close()
    with postgres_role(db) as url, Memory.open(url, **NO_MODELS) as memory:
        assert privileges(memory) == []
        sql(db, "GRANT SELECT ON thoughts TO PUBLIC")
        ((status, detail),) = privileges(memory, repair=True)
        assert status == "error" and "owner" in detail
        memory.capture("still allowed")


def test_a_role_that_reads_everything_is_found(plain):
    """The role is never committed, since every store of the server would report it."""

    name = f"test_{uuid.uuid4().hex}"
    with session_of(plain).database.write_derived() as connection:
        connection.exec_driver_sql(f"CREATE ROLE {name} LOGIN IN ROLE pg_read_all_data")
        assert (name, "pg_read_all_data") in wide_roles(connection, [])
        assert (name, "pg_read_all_data") not in wide_roles(connection, [name])
        connection.exec_driver_sql(f"DROP ROLE {name}")
