"""A project can be listed, exported and erased, and then nothing of its user remains."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from servers import typesense_client
from sqlalchemy import event
from support import fill, found, sql, store_bytes

from thoughtline import Conflict, Forbidden, InvalidInput, Memory, NotFound, access
from thoughtline.classification import survey
from thoughtline.memory import session_of
from thoughtline.plugin import Plugin, Record
from thoughtline.store import request_counts, tables
from thoughtline.taxonomy.reports import save_snapshot

USER = "zanzibar/ünï"
LONG_AGO = datetime.now(UTC) - timedelta(days=40)

WITHOUT_A_PROJECT = {
    "derivations": "deleted by its thoughts' keys",
    "embeddings": "deleted with its passage",
    "tokens": "deleted or narrowed",
    "request_counts": "deleted by the digest of its project",
    "tickets": "deleted with its token",
    "unfinished_imports": "deleted with its change",
    "job_runs": "an error that quotes the project is replaced",
    **dict.fromkeys(["followers", "jobs", "pending_scrubs", "schedules"], "nothing of a user's"),
}

plugin = Plugin("cards", "Index cards.")


@plugin.table("cards", thought="about")
class Card(Record):
    text: str
    about: str | None = None


@pytest.fixture
def app(endpoint):
    with Memory.open(**endpoint.settings, inference_model="none") as opened:
        yield opened


def talk(text, at=None):
    return [
        {"role": "user", "content": text, "at": at},
        {"role": "assistant", "content": "Noted.", "at": at},
    ]


def live_a_life(app, tmp_path):
    """Leave the word "zanzibar" in as many places as a user can. Returns the user's token."""
    user = app.using(project="zanzibar-before", actor="Zanzibar Zed")
    rule = app.browse()[-1]
    user.observe(talk("We always deploy Zanzibar on Fridays."), thread="zanzibar-chat")
    first, *_ = fill(user, [f"The Zanzibar code is {n}." for n in (30, 60)], topics=["zanzibar"])
    user.capture(first.content, source="zanzibar.example", metadata={"zanzibar": 1})
    user.link(first.id, rule.id, "depends_on", reason="Zanzibar needs it")
    user.undo(user.history(user.capture("Zanzibar, undone").id)[0].id)
    (notes := tmp_path / "zanzibar.md").write_text("- Zanzibar is warm.\n- Zanzibar is far.\n")
    user.import_file(notes)
    user.erase(user.recall("Zanzibar is far").hits[0].thought.id)
    user.taxonomy.define("zanzibar:coast")
    user.intents.register(["zanzibar.book"])
    user.intents.record("book Zanzibar", "zanzibar.book", state="filled")
    with plugin.change(user, "add") as rows:
        rows.add(Card(text="Zanzibar", about=first.id))
    user.capture_many(
        [{"content": "Zanzibar too"}, {"content": "Tea at five", "scope": "global"}],
        reason="Zanzibar",
    )
    user.capture("Lunch at noon", scope="global", reason="As in Zanzibar")
    app.projects.rename("zanzibar-before", USER)
    app.undo(app.projects.merge(USER, "shop").change_id)
    app.projects.keep_turns(USER, 400)
    app.tokens.create("both", projects=[USER, "shop"])
    token = app.tokens.create("zanzibar-phone", projects=[USER])
    access.open_ticket(session_of(app), token.secret)
    app.sign_in(token.secret).capture("Zanzibar by phone")
    app.using(project=USER).consolidate()
    app.maintain()
    app.using(project=USER).observe(talk("Zanzibar can wait."), wait=False)
    request_counts.reserve(session_of(app).database, USER, token.name, 1, 600)
    return token


def rows_naming(db, word):
    return {
        name: rows
        for name in tables.metadata.tables
        if (rows := [r for r in sql(db, f"SELECT * FROM {name}") if word in str(r).lower()])
    }


def documents(db):
    collections = (f"{alias}_{key}" for alias, key in sql(db, "SELECT alias, key FROM followers"))
    exports = (typesense_client().collections[name].documents.export() for name in collections)
    return [json.loads(line) for text in exports for line in text.splitlines()]


def errors(memory):
    return [check for check in memory.doctor() if check.status == "error"]


@pytest.mark.on("sqlite")
def test_every_table_is_reached_by_an_index_or_is_known():
    """A new table needs an indexed `project`, a key to `thoughts`, or code in the erasure."""
    unreached = set()
    for name, table in tables.metadata.tables.items():
        leading = {index.columns[0].name for index in table.indexes}
        leading.add(next(iter(table.primary_key)).name)
        to_thoughts = (k.parent for k in table.foreign_keys if k.references(tables.thoughts))
        columns = {column.name for column in to_thoughts if not column.nullable} or {"project"}
        if not columns <= leading and table is not tables.edits:
            unreached.add(name)
    assert unreached == WITHOUT_A_PROJECT.keys()


@pytest.mark.on("sqlite", "postgresql", "typesense")
def test_nothing_of_the_user_remains(app, db, backend, tmp_path):
    app.capture("Be kind", scope="global")
    fill(app, topics=["ops"])
    token = live_a_life(app, tmp_path)
    if backend == "postgresql":
        sql(db, f"ANALYZE {', '.join(tables.metadata.tables)}")
    assert len(rows_naming(db, "zanzibar")) >= 20
    kept = app.browse()
    keys = {key for (key,) in sql(db, f"SELECT key FROM thoughts WHERE project = '{USER}'")}

    result = app.projects.erase(USER)

    assert (result.thoughts, result.tokens, result.scrubbed) == (len(keys), 1, True)
    assert result.notice == "What its user wrote to the global scope stays."
    assert rows_naming(db, "zanzibar") == {}
    assert b"zanzibar" not in store_bytes(db).lower()
    for table in tables.metadata.sorted_tables:
        for column in {"thought_key", "other_key", "source_key"} & {*table.c.keys()}:
            assert keys.isdisjoint(key for (key,) in sql(db, f"SELECT {column} FROM {table.name}"))
    for name in ("erased_origins", "tickets", "request_counts", "unfinished_imports"):
        assert sql(db, f"SELECT * FROM {name}") == []
    if backend == "typesense":
        assert len(documents(db)) == len(kept)
    assert [each.id for each in app.browse()] == [each.id for each in kept]
    assert [(each.name, each.projects) for each in app.tokens.list()] == [("both", ("shop",))]
    assert token.name not in str(app.history())
    app.maintain()
    assert (rows_naming(db, "zanzibar"), errors(app)) == ({}, [])
    with pytest.raises(NotFound, match="no project"):
        app.projects.erase(USER)


@pytest.mark.on("sqlite", "postgresql", "typesense")
def test_another_process_forgets_too_also_when_the_name_is_used_again(app, endpoint):
    def answers(memory):
        view = memory.using(project="ana")
        seen = view.recall("vault"), view.taxonomy.tree(), view.intents.list(), view.facets()
        return str([*seen, view.taxonomy.list(), view.context()]).lower()

    ana = app.using(project="ana")
    ana.capture("The vault is in Zanzibar.", topics=["zanzibar"], kind="rule")
    ana.intents.record("go to Zanzibar", "travel", state="filled")
    with Memory.open(**endpoint.settings) as idle, Memory.open(**endpoint.settings) as busy:
        assert "zanzibar" in answers(idle)
        assert "zanzibar" in answers(busy)
        app.projects.erase("ana")
        assert "zanzibar" not in answers(busy)
        ana.capture("The vault is in Oslo.", topics=["oslo"])
        for other in (idle, busy):
            assert "zanzibar" not in answers(other)
            assert found(other.using(project="ana"), "vault") == ["The vault is in Oslo."]


def test_the_project_that_a_merge_was_undone_from_can_go_too(plain):
    ana, bob = (plain.using(project=name) for name in ("ana", "bob"))
    thought = ana.capture("Ana rows.")
    bob.capture("Bob sails.")
    merged = plain.projects.merge("ana", "bob")
    with pytest.raises(Conflict, match="is now"):
        plain.projects.erase("ana")
    bob.undo(merged.change_id)
    plain.projects.erase("bob")
    assert (ana.browse(), errors(plain)) == ([thought], [])
    ana.undo(ana.history()[0].id)
    assert ana.browse() == []


def test_a_job_that_was_under_way_brings_nothing_back(app, db, monkeypatch):
    user, session = app.using(project="zanzibar"), session_of(app)
    embed = type(session.embedder)._embed
    with monkeypatch.context() as patch:
        patch.setattr(
            type(session.embedder),
            "_embed",
            lambda *given: app.projects.erase("zanzibar") and embed(*given),
        )
        user.capture("A note")
    save_snapshot(session, "zanzibar")
    survey.write_digests(session, "zanzibar")
    assert rows_naming(db, "zanzibar") == {}


@pytest.mark.on("sqlite")
def test_a_large_store_is_not_scanned_and_leaves_its_file_to_a_job(plain, db, monkeypatch):
    monkeypatch.setattr("thoughtline.project_admin.erasure.SCRUB_AT_ONCE", 0)
    fill(plain.using(project="zanzibar"), ["Zanzibar is warm."], topics=["zanzibar"])
    plain.tokens.create("phone", projects=["zanzibar"])
    plans = []

    @event.listens_for(session_of(plain).database._engine, "before_cursor_execute")
    def explain(connection, cursor, statement, parameters, *_):
        steps = cursor.execute(f"EXPLAIN QUERY PLAN {statement}", parameters).fetchall()
        plans.extend(step[3] for step in steps)

    result = plain.projects.erase("zanzibar")
    event.remove(session_of(plain).database._engine, "before_cursor_execute", explain)
    scanned = {step.split()[1] for step in plans if step.startswith("SCAN")}
    assert scanned & tables.metadata.tables.keys() <= {*WITHOUT_A_PROJECT} - {"derivations"}
    assert not [step for step in plans if step.endswith("edits_by_thought (thought_key=NULL)")]
    assert (result.scrubbed, "`tidy`" in result.notice) == (False, True)
    assert rows_naming(db, "zanzibar") == {}
    plain.jobs.run("tidy", confirm=True)
    plain.jobs.drain()
    assert b"zanzibar" not in store_bytes(db).lower()


@pytest.mark.on("postgresql")
def test_an_erasure_does_not_wait_for_another_projects_write(plain, monkeypatch):
    monkeypatch.setattr("thoughtline.project_admin.erasure.SCRUB_AT_ONCE", 0)
    plain.using(project="ana").capture("Ana rows.")
    with session_of(plain).database.write("bob"):
        assert plain.projects.erase("ana").thoughts == 1


@pytest.mark.on("typesense")
def test_typesense_catches_up_after_an_outage(plain, db):
    fill(plain.using(project="ana"), topics=["zanzibar"])
    plain.maintain()
    with Memory.open(embedding_model="none", typesense_api_key="wrong") as cut_off:
        assert "the job `index`" in cut_off.projects.erase("ana").notice
    assert documents(db)
    assert plain.using(project="ana").facets().topics == {}
    plain.jobs.drain()
    assert documents(db) == []


@pytest.mark.on("sqlite")
def test_the_intents_file_and_the_folders_go_too(tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "a.md").write_text("Zanzibar is warm.")
    with Memory.open(embedding_model="none", intents_file="intents.ttl") as memory:
        memory.folders.add(folder)
        memory.intents.record("go to Zanzibar", "travel", state="filled")
        assert "Zanzibar" in Path("intents.ttl").read_text()
        memory.projects.erase("shop")
        memory.maintain()
        assert (memory.browse(), memory.folders.list()) == ([], [])
    assert "Zanzibar" not in Path("intents.ttl").read_text()


@pytest.mark.on("sqlite")
def test_it_takes_an_admin_of_that_project(plain):
    plain.capture("A note")
    for options in ({"rights": "write"}, {"rights": "admin", "projects": ["blog"]}):
        projects = plain.sign_in(plain.tokens.create(str(options), **options).secret).projects
        for call in (
            projects.erase,
            projects.export,
            lambda name, p=projects: p.keep_turns(name, 1),
        ):
            with pytest.raises(Forbidden):
                call("shop")
    for name in ("", "global", None, "\t"):
        with pytest.raises(InvalidInput):
            plain.projects.erase(name)
    assert len(plain.browse()) == 1


def test_pages_of_projects_miss_none_while_others_come_and_go(plain):
    for name in ("a", "b", "c", "d"):
        plain.using(project=name).capture("A note")
    plain.using(project="e").intents.register(["travel"])
    first = plain.projects.list(limit=2)
    plain.projects.erase("a")
    rest = plain.projects.list(limit=10, after=first[-1].name)
    assert [(each.name, each.thoughts) for each in first + rest] == [
        *((name, 1) for name in "abcd"),
        ("e", 0),
        ("shop", 0),
    ]
    narrow = plain.sign_in(plain.tokens.create("t", projects=["d", "b", "x"]).secret)
    assert [each.name for each in narrow.projects.list(limit=5, after="b")] == ["d"]


def test_an_export_has_one_user_and_brings_them_back(plain, tmp_path):
    ana, bob = (plain.using(project=name) for name in ("ana", "bob"))
    old = ana.capture("Ana lives in Oslo.", topics=["home"])
    ana.capture("Ana lives in Rome.", supersedes=old.id)
    plain.projects.keep_turns("ana", 30)
    bob.capture("Bob sails.", scope="global")
    bob.observe(talk("Bob rows."))
    bob.erase(bob.browse(kind="turn")[0].id)
    before, export = ana.browse(include_hidden=True), plain.projects.export("ana")
    assert export.counts == {"thought": 2, "topic": 1, "retention": 1}
    assert "bob" not in json.dumps(export.lines).lower()
    plain.projects.erase("ana")
    (file := tmp_path / "ana.jsonl").write_text("\n".join(map(json.dumps, export.lines)))
    ana.import_file(file)
    assert {*map(str, ana.browse(include_hidden=True))} == {*map(str, before)}
    assert plain.projects.list()[0].turn_days == 30


def test_old_turns_are_erased_and_what_was_drawn_from_them_stays(plain, db):
    ana, bob = (plain.using(project=name) for name in ("ana", "bob"))
    ana.observe(talk("Hello from Zanzibar! Never deploy on Fridays.", LONG_AGO), thread="old")
    undone = ana.capture("Zanzibar again", kind="turn", at=LONG_AGO)
    ana.undo(ana.history(undone.id)[0].id)
    ana.observe(talk("Good morning"), thread="new")
    bob.observe(talk("Good night", LONG_AGO))
    plain.projects.keep_turns("ana", 30)
    plain.maintain()
    assert [each.thread for each in ana.browse(kind="turn", include_hidden=True)] == ["new"] * 2
    assert len(bob.browse(kind="turn", include_hidden=True)) == 2
    assert "Never deploy on Fridays" in ana.context().text
    assert b"zanzibar" not in store_bytes(db).lower()
    assert errors(plain) == []


def test_a_retention_can_be_changed_undone_and_renamed(plain):
    def days():
        return {each.name: each.turn_days for each in plain.projects.list()}

    plain.projects.keep_turns("shop", 30)
    assert plain.projects.keep_turns("shop", 30).change_id is None
    plain.undo(plain.projects.keep_turns("shop", 0.5).change_id)
    plain.undo(plain.projects.keep_turns("shop", None).change_id)
    plain.projects.rename("shop", "store")
    assert (days(), errors(plain)) == ({"store": 30}, [])
    for wrong in (0, -1, True, "30", float("nan"), 10**9):
        with pytest.raises(InvalidInput, match="days cannot be"):
            plain.projects.keep_turns("store", wrong)


@pytest.mark.on("sqlite")
def test_a_tokens_name_does_not_blank_its_namesakes_history(plain):
    plain.using(actor="lead").capture("Be kind", scope="global", reason="Policy")
    admin = plain.sign_in(plain.tokens.create("ops", rights="admin", projects=["ana"]).secret)
    admin.tokens.create("lead")
    admin.projects.erase("ana")
    assert [each.reason for each in plain.history(actor="lead")] == ["Policy"]
