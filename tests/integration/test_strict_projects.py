"""In strict mode, a call that names no project is refused, so users are never pooled."""

import inspect

import pytest
from hosting import hosting
from support import sql

from thoughtline import InvalidInput, Memory
from thoughtline.operations.remote import OPERATIONS

pytestmark = pytest.mark.on("sqlite")

STRICT = {"strict_projects": True, "embedding_model": "none", "inference_model": "none"}
WHOLE_STORE = """
    open using sign_in close project actor settings projects tokens jobs index
    backup copy_to maintain warm_up ping doctor
"""


@pytest.fixture
def app(db, monkeypatch):
    monkeypatch.delenv("THOUGHTLINE_PROJECT")
    with Memory.open(**STRICT) as opened:
        yield opened


def test_every_call_on_a_project_must_name_it(app, db):
    app.using(project="ana").capture("Ana rows.")
    names = {name for name in vars(Memory) if name[0] != "_"} - {*WHOLE_STORE.split()}
    for name in names - {"with_suggestions"}:  # That one leaves out what it cannot get.
        with pytest.raises(InvalidInput, match="names no project"):
            method = getattr(app.using(actor="somebody"), name)
            own = inspect.signature(method).parameters.values()
            method(*["x" for p in own if p.default is p.empty and p.kind is not p.VAR_KEYWORD])
    with pytest.raises(InvalidInput, match="names no project"):
        app.tokens.create("for-nobody")
    assert sql(db, "SELECT DISTINCT project FROM changes") == [("ana",)]


def test_work_on_the_whole_store_needs_no_project(app, tmp_path):
    app.using(project="ana").using(actor="phone").capture("Ana rows.")
    app.maintain()
    app.backup(tmp_path / "backup.db")
    assert app.export_file(tmp_path / "all.jsonl", all_projects=True).projects == ["ana"]
    assert [check for check in app.doctor() if check.status == "error"] == []
    assert [each.name for each in app.projects.list()] == ["ana"]


def test_none_is_refused_also_where_a_project_is_named(plain):
    assert plain.using(project=None).project == "shop"
    with Memory.open(project="ana", **STRICT) as ana:
        assert ana.capture("Ana rows.").project == "ana"
        with pytest.raises(InvalidInput, match="cannot be None"):
            ana.using(project=None, actor="bob")


def test_a_token_for_many_projects_must_name_one(db):
    with Memory.open(project="ana", **STRICT) as memory, hosting(memory) as site:
        create, client = memory.tokens.create, site.client()
        client.base_url = site.url.removesuffix("/ui")

        def post(token, path, **body):
            return client.post(path, json=body, headers={"Authorization": f"Bearer {token}"})

        every = create("app", rights="admin", all_projects=True)
        for token in (every, create("two", projects=["ana", "bob"])):
            refusal = post(token.secret, "/v1/thoughts", content="Whose?")
            assert (refusal.status_code, "?project=NAME" in refusal.text) == (400, True)
            assert post(token.secret, OPERATIONS["session_context"].path).status_code == 400
            assert post(token.secret, "/v1/thoughts?project=bob", content="Bob sails.").is_success
        phone = post(every.secret, "/v1/tokens", name="phone", projects=["bob"]).json()["secret"]
        assert post(phone, "/v1/thoughts", content="Bob swims.").json()["project"] == "bob"
        assert post(every.secret, "/v1/projects/erase", name="bob").json()["tokens"] == 1
        assert post(phone, "/v1/search", query="Bob").status_code == 401
        assert client.get("/readyz").is_success
        assert site.client(every).get("/thoughts").is_success
        assert memory.browse() == []
