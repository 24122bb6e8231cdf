import json
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx2 as httpx
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from servers import Relay
from support import bearer, eventually, fill, run, run_json, serving

from thoughtline.interfaces.mcp.server import chosen
from thoughtline.operations.remote import OPERATIONS

one_database = pytest.mark.on("sqlite")


@pytest.fixture
def admin(plain):
    return plain.tokens.create("ops", rights="admin", projects=["shop", "blog"])


@pytest.fixture
def api(admin):
    with serving(admin) as client:
        yield client


def test_every_operation_works(admin, plain):
    with serving(admin, "--set", "schedules_off=file,survey") as api:  # Both file thoughts.
        use_every_operation(api, plain)


def use_every_operation(api, plain):
    used = set()

    def call(name, id=None, /, **arguments):
        used.add(name)
        operation = OPERATIONS[name]
        place = "json" if operation.method in ("POST", "PATCH") else "params"
        response = api.request(operation.method, operation.path.format(id=id), **{place: arguments})
        assert response.status_code == (409 if name == "retry_job" else 200), response.text
        return response.json()

    thought = call("capture_thought", content="We deploy on Fly.io", topics=["ops"], reason="why")
    assert thought.pop("may_replace") == thought.pop("nearest_topics") == []
    assert thought == call("get_thought", thought["id"][:8]) == run_json("get", thought["id"])
    a = thought["id"]
    b = call("capture_thoughts", items=[{"content": "Backups run"}])["thoughts"][0]["id"]
    assert call("search_thoughts", query="deploy")["hits"][0]["thought"] == thought
    assert "Fly.io" in call("recall_context", query="deploy")["text"]
    assert call("update_thought", a, pinned=True, author="ana")["author"] == "ana"
    assert "Fly.io" in call("get_project_context", budget=100)["text"]
    assert call("get_project_context", query="Fly.io")["hits"][0]["why"]["terms"]
    assert call("get_project_context", as_of="2001-01-01")["hits"] == []
    assert call("summarize_thoughts", query="backups")["thought_ids"] == [b]
    assert call("summarize_thoughts", category=thought["category_id"])["thought_ids"] == [a]
    assert call("ask_memory", question="deploy")["thought_ids"] == [a]
    assert call("list_unsettled")["pairs"] == []
    settled = call("settle_thoughts", answers=[{"id": b, "verdict": "replaces", "other": a}])
    assert settled["results"][0]["status"] == "refused"
    call("link_thoughts", a=a, b=b)
    assert len(call("related_thoughts", a)["links"]) == 1
    call("unlink_thoughts", a=a, b=b)
    assert call("archive_thought", b)["archived"]
    assert len(call("list_thoughts", include_hidden=True)["thoughts"]) == 2
    change, *_ = call("list_changes", id=b, action="archive")["changes"]
    assert call("undo_change", change["id"])["actor"] == "ops"
    assert call("thought_facets")["topics"] == {"ops": 1}
    call("erase_thought", b)
    call("capture_thought", content="A private remark", thread="private")
    shown = call("preview_erase", thread="private")
    assert len(call("erase_thoughts", thread="private", expect=shown["digest"])["erased"]) == 1
    assert call("thought_stats")["total"] == plain.stats().total == 1
    call("capture_thought", content="we deploy on Fly.io.", author="ana")
    (review,) = call("consolidate")["reviews"]
    assert call("undo_review", review["id"]) == call("get_review", review["id"])
    assert call("resolve_reviews", verdict="keep_both", every="open")["settled"] == [review["id"]]
    latest = call("list_changes")["changes"][0]
    assert call("get_change", latest["id"])["edits"] == latest["edits"]
    assert call("resolve_review", review["id"], verdict="keep_both")["status"] == "kept"
    assert [len(call("list_reviews", status=s)["reviews"]) for s in ("open", "all")] == [0, 1]
    assert call("backfill_embeddings")["missing"] == 0
    use_the_taxonomy(call, plain)
    use_intents(call)
    said = {"role": "user", "content": "We decided to use Redis for the queue."}
    observed = call("observe_conversation", messages=[said], thread="monday")
    assert [each["stage"] for each in observed["thoughts"]] == ["promoted"]
    job = call("observe_conversation", messages=[said], thread="monday", wait=False)["job_id"]
    eventually(lambda: call("get_observation", job)["status"] == "succeeded")
    assert call("reflect_on_turns")["thoughts"] == []
    quotes = [quote for line in call("explain_brief")["lines"] for quote in line["quotes"]]
    assert [quote["words"] for quote in quotes] == [said["content"]]
    assert call("get_access") == {"name": "ops", "rights": "admin", "project": "shop"}
    assert call("earlier_project", names={"project": "shop"}) == {"earlier": None}
    assert call("import_note", name="/srv/AGENTS.md", text="Lint before a push.")["added"] == 1
    assert "Lint before a push." in call("read_document", place="/srv/AGENTS.md")["text"]
    assert "Lint" in call("session_context", query="lint")["text"]
    turn = {"content": "Hello", "frame": "1", "author": "user", "thread": "t", "source": "t:1"}
    turn |= {"at": "2026-03-02T10:00:00Z", "metadata": {"role": "user"}}
    assert [call("observe_turns", turns=[turn])["steps"][0]["count"] for _ in "12"] == [1, 0]
    use_projects(call, plain)
    job = call("run_job", name="tidy", confirm=True)
    eventually(lambda: call("get_job", job["id"])["status"] == "succeeded")
    assert call("retry_job", job["id"], confirm=True)["error"] == "Conflict"
    assert call("list_jobs")["runs"][0]["status"] == "succeeded"
    assert used == set(OPERATIONS)


def use_projects(call, plain):
    plain.using(project="blog").capture("Posts go out on Mondays.")
    assert call("keep_turns", name="blog", days=30)["turn_days"] == 30
    first = call("list_projects", limit=1)
    assert (first["projects"][0]["turn_days"], first["next_after"]) == (30, "blog")
    assert call("list_projects", after="blog")["next_after"] is None
    assert call("export_project", name="blog")["counts"] == {"thought": 1, "retention": 1}
    assert call("create_token", name="bo", projects=["blog"])["secret"].startswith("thln_")
    assert call("revoke_token", name="bo")["revoked_at"]
    assert [each["secret"] for each in call("list_tokens")["tokens"]] == [None, None]
    assert call("erase_project", name="blog")["thoughts"] == 1


def use_intents(call):
    ship = {"text": "ship it"}
    assert call("register_capabilities", ids=["deploy", "old"])["registered"] == ["deploy", "old"]
    call("unregister_capabilities", ids=["old"])
    assert call("list_capabilities")["removed"] == ["old"]
    for run_id in "abbc":
        call("record_intent", **ship, capability="deploy", state="filled", run_id=run_id)
    assert call("resolve_intent", **ship)["decision"] == "shortcut"
    assert [event["run_id"] for event in call("explain_intent", **ship)["events"]] == [*"cba"]
    assert call("correct_intent", **ship, wrong="deploy")["intent"]["status"] == "corrected"
    assert len(call("list_intents", status="corrected")["intents"]) == 1
    assert [len(call(name)["intents"]) for name in ("prune_intents", "reset_intents")] == [0, 1]


def use_the_taxonomy(call, plain):
    a, _ = fill(plain, ["Deploy previews expire", "Builds are cached"], topics=["ci", "cd"])
    assert call("refile_thoughts")["filed"] == 3
    assert call("list_topics", limit=1)["topics"][0]["path"] == "cd"
    assert call("related_topics", topic="ci")["pairs"] == [{"a": "cd", "b": "ci", "shared": 2}]
    assert "Fly.io" in call("discover_thoughts", a.id)["hits"][0]["thought"]["content"]
    assert call("resolve_concept", label="opss")["nearest"][0]["id"] == "operations"
    assert call("refine_topics")["faults"] == []
    assert call("define_topic", label="tools", alt_labels=["kit"])["concept"]["path"] == "tools"
    assert call("promote_topic", label="ci")["concept"]["status"] == "canonical"
    assert call("merge_topics", label="cd", into="ci")["migrated"] == 2
    assert call("move_topic", label="ci", parent="kit")["concept"]["path"] == "tools:ci"
    assert call("rename_topic", label="ci", name="builds")["concept"]["path"] == "tools:builds"
    assert call("new_taxonomy_version", changes={"tools": "tooling"})["taxonomy_version"] == 2
    assert len(call("list_concepts", status="canonical")["concepts"]) == 9
    plain.maintain()
    assert sum(each["count"] for each in call("weekly_summaries")["summaries"]) == 4
    assert [call("taxonomy_health")] == call("taxonomy_snapshots")["snapshots"]


@one_database
def test_pages_lead_to_the_end(api, plain):
    expected, listed, offset = [thought.id for thought in fill(plain)][::-1], [], 0
    while offset is not None:
        page = api.get("/v1/thoughts", params={"limit": 5, "offset": offset}).json()
        assert len(page["thoughts"]) == 5
        listed, offset = listed + [each["id"] for each in page["thoughts"]], page["next_offset"]
    assert listed == expected


@one_database
def test_lists_take_a_cursor_and_metadata_in_the_url(api, plain):
    expected = [thought.id for thought in fill(plain, metadata={"run": 1})][::-1]
    given, listed = {"limit": 4, "metadata": '{"run": 1}'}, []
    while given.get("cursor", "") is not None:
        plain.capture(f"Of another run, after {len(listed)}", metadata={"run": "1"})
        page = api.get("/v1/thoughts", params=given).json()
        listed += [each["id"] for each in page["thoughts"]]
        given["cursor"] = page["next_cursor"]
    assert listed == expected
    first = api.get("/v1/changes", params={"limit": 1}).json()
    second = api.get("/v1/changes", params={"limit": 1, "cursor": first["next_cursor"]}).json()
    assert (second["changes"][0]["id"], second["next_offset"]) == (plain.history()[1].id, None)
    refused = api.get("/v1/brief", params={"metadata": "run=1"})
    assert refused.status_code == 400 and "must be a JSON object" in refused.text


@one_database
def test_a_token_is_needed_and_keeps_to_its_rights(api, plain):
    reader = bearer(plain.tokens.create("reader", rights="read"))
    routes = [(o.method, o.path.format(id="a")) for o in OPERATIONS.values()] + [("POST", "/mcp")]
    for method, path in routes:
        for wrong in ("", "Bearer", "Bearer thln_0", "Basic b3Bz"):
            response = api.request(method, path, headers={"Authorization": wrong})
            assert response.status_code == 401 and "Bearer" in response.headers["WWW-Authenticate"]
    for path in ("/openapi.json", "/healthz", "/readyz"):
        assert api.get(path, headers={"Authorization": ""}).status_code == 200

    note = {"content": "a note"}
    assert api.post("/v1/thoughts?project=blog", json=note).json()["project"] == "blog"
    assert api.post("/v1/thoughts?project=other", json=note).status_code == 403
    assert api.post("/v1/thoughts", json=note | {"scope": "global"}).status_code == 403
    assert api.post("/v1/thoughts", json=note, headers=reader).status_code == 403
    assert api.get("/v1/stats", headers=reader).json()["projects"] == {}
    plain.tokens.revoke("reader")
    assert api.get("/v1/stats", headers=reader).status_code == 401


@one_database
def test_no_operation_takes_a_file():
    names = {name for each in OPERATIONS.values() for name in each.arguments.__struct_fields__}
    assert [name for name in names if re.search("path|file|folder|url|db|destination", name)] == []


@one_database
def test_a_bad_request_names_its_cause(api, plain):
    for method, path, body, status, cause in [
        ("POST", "/v1/thoughts", b"{", 400, "JSON object"),
        ("POST", "/v1/thoughts", b"[]", 400, "JSON object"),
        ("POST", "/v1/thoughts", b'{"content": "\xff"}', 400, "UTF-8"),
        ("POST", "/v1/thoughts", b'{"metadata":' + b"[" * 100_000, 400, "nested too deeply"),
        ("POST", "/v1/thoughts", b'{"text": "x"}', 400, "takes: content"),
        ("POST", "/v1/thoughts", b'{"content": "x", "confidence": 7}', 400, "from 0 to 1"),
        ("POST", "/v1/thoughts", b'{"content": "x", "project": "blog"}', 400, "?project="),
        ("POST", "/v1/thoughts?scope=global", b'{"content": "x"}', 400, "JSON body"),
        ("POST", "/mcp?projet=blog", b"{}", 400, "takes project"),
        ("POST", "/v1/jobs", b'{"name": "consolidate", "confirm": true}', 403, "every project"),
        ("POST", "/v1/jobs", b'{"name": "tidy"}', 400, "confirm"),
        ("GET", "/v1/thoughts?limit=101", None, 400, "100"),
        ("GET", "/v1/thoughts?kind=fact&kind=rule", None, 400, "twice"),
        ("GET", "/v1/thoughts?project=", None, 400, "project is empty"),
        ("GET", "/v1/thoughts/ffff", None, 404, "no thought"),
        ("GET", "/v2/thoughts", None, 404, "openapi.json"),
        ("PUT", "/v1/thoughts", None, 405, "GET, POST"),
    ]:
        response = api.request(method, path, content=body)
        assert response.status_code == status and cause in response.json()["message"], response.text
    assert [change.action for change in plain.history()] == ["create_token"]


@one_database
def test_host_and_origin_are_checked(admin):
    allowed = "allowed_hosts=memory.example", "allowed_origins=https://app.example"
    with serving(admin, "--set", allowed[0], "--set", allowed[1]) as api:
        assert api.url.startswith("http://127.0.0.1:")
        for headers, status in [
            ({"Host": "Memory.Example:443"}, 200),
            ({"Host": "localhost", "Origin": "http://localhost:6274"}, 200),
            ({"Origin": "https://app.example"}, 200),
            ({"Host": "rebound.example"}, 421),
            ({"Host": "localhost.rebound.example"}, 421),
            ({"Origin": "https://other.example"}, 403),
            ({"Origin": "null"}, 403),
        ]:
            assert api.get("/v1/stats", headers=headers).status_code == status
            assert status == 200 or api.post("/mcp", headers=headers).status_code == status
        asking = {"Origin": "https://app.example", "Access-Control-Request-Method": "PATCH"}
        answer = api.options("/v1/thoughts/a", headers=asking)
        assert answer.headers["Access-Control-Allow-Origin"] == "https://app.example"


@one_database
def test_size_and_rate_are_limited(admin, plain):
    with serving(admin, "--set", "max_body_bytes=2000", "--set", "rate_limit=10") as api:
        large = json.dumps({"content": "x" * 2000}).encode()
        for path in ("/v1/thoughts", "/mcp"):
            for body in (large, iter([large])):
                assert api.post(path, content=body).status_code == 413
        responses = [api.get("/v1/stats") for _ in range(7)]
        assert [each.status_code for each in responses] == [200] * 6 + [429]
        assert 0 < int(responses[-1].headers["Retry-After"]) <= 60
        guesses = [api.get("/v1/stats", headers={"Authorization": "Bearer x"}) for _ in range(11)]
        assert [each.status_code for each in guesses] == [401] * 10 + [429]
        assert api.get("/v1/stats", headers=bearer(plain.tokens.create("other"))).is_success


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_official_mcp_client_works(api, admin, plain, mode):
    async with (
        httpx.AsyncClient(headers=bearer(admin)) as http,
        Client(
            streamable_http_client(f"{api.url}/mcp?project=blog", http_client=http), mode=mode
        ) as client,
    ):
        assert {tool.name for tool in (await client.list_tools()).tools} == set(chosen(()))
        await client.call_tool("capture_thought", {"content": "We publish on Mondays"})
        search = await client.call_tool("search_thoughts", {"query": "publish"})
        assert search.structured_content["hits"][0]["thought"]["project"] == "blog"
        refused = await client.call_tool("capture_thought", {"content": "x", "scope": "global"})
        assert refused.is_error and "global scope" in refused.content[0].text
    assert plain.using(project="blog").history()[0].actor == "ops"


@one_database
def test_a_request_under_way_is_answered_before_the_server_stops(admin, endpoint):
    endpoint.answering.clear()
    with serving(admin, **endpoint.variables) as api, ThreadPoolExecutor() as pool:

        def stopped_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", api.base_url.port))

        request = pool.submit(api.post, "/v1/thoughts", json={"content": "last words"})
        eventually(lambda: endpoint.requests)
        api.process.terminate()
        eventually(stopped_listening)
        endpoint.answering.set()
        assert (request.result().status_code, api.process.wait(60)) == (200, 0)


@pytest.mark.on("postgresql")
def test_it_is_unready_without_its_database_and_recovers(admin, db):
    with ExitStack() as stack:
        relay = stack.enter_context(Relay(db))
        api = stack.enter_context(serving(admin, "--db", relay.url))
        with relay.down():
            assert [api.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
            assert [*api.get("/readyz").json()["problems"]] == ["store"]
            response = api.post("/v1/thoughts", json={"content": "during"})
            assert response.status_code == 503 and "127.0.0.1" not in response.text
        assert api.get("/readyz").is_success
        assert api.post("/v1/thoughts", json={"content": "after"}).is_success


@one_database
def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run("serve", "--port", taken.getsockname()[1])
    assert done.returncode == 1 and "--port" in done.stderr and done.stderr.count("\n") == 1


def test_schemathesis_finds_no_fault(admin, plain, backend):
    phases = "fuzzing" if backend == "sqlite" else "coverage"
    fill(plain)
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    with serving(admin, "--set", "rate_limit=1000000") as api:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {admin.secret}", "--checks", checks]
        command += ["--seed", "1", "--max-examples", "6", "--phases", phases]
        Path("schemathesis.toml").write_text('[parameters]\nproject = "shop"')
        done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout
    assert f"Tested: {len(OPERATIONS)}" in done.stdout
