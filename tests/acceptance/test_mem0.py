"""mem0's own clients against the server. `scripts/peers` installs them.

They run with their telemetry off and a scratch home, in a network namespace that has nothing but
loopback. The server's socket is in that namespace.
"""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx2 as httpx
import pytest
from hosting import hosting
from real_clients import network_namespace
from servers import required
from support import bearer

PEERS = Path(__file__).parents[1] / "peers"
ANA, BEN = {"user_id": "ana"}, {"user_id": "ben"}

one_database = pytest.mark.on("sqlite")


@pytest.fixture(autouse=True)
def strict(isolated, monkeypatch):
    """As the manual has it for apps. A call that fell back on a default project would fail."""
    monkeypatch.setenv("THOUGHTLINE_STRICT_PROJECTS", "true")


class Refused(Exception):
    """The client raised an error. The text begins with its class."""


class Client:
    """Calls either client by the Python one's names: `client.get_all(filters=...)`."""

    def __init__(self, language, process, listener):
        self.language, self.listener, self._process = language, listener, process

    def __getattr__(self, method):
        return partial(self._call, method)

    def _call(self, method, *arguments, **options):
        if self.language == "javascript":
            method, options = camel(method), {camel(name): each for name, each in options.items()}
        print(json.dumps([method, arguments, options]), file=self._process.stdin, flush=True)
        outcome = json.loads(self._process.stdout.readline(), object_hook=snake_keys)
        if "error" in outcome:
            raise Refused(outcome["error"])
        return outcome["result"]

    def put(self, text, **options):
        """Add a text as it is, and return its id."""
        return self.add([said(text)], infer=False, **options)["results"][0]["id"]

    def listed(self, filters, **options):
        return texts(self.get_all(filters=filters, **options))


def camel(name):
    return re.sub(r"_(\w)", lambda found: found[1].upper(), name)


def snake_keys(value):
    return {re.sub("([A-Z])", r"_\1", key).lower(): each for key, each in value.items()}


def said(text, role="user"):
    return {"role": role, "content": text}


def texts(answer):
    return [each["memory"] for each in answer["results"]]


@pytest.fixture(scope="module", params=["python", "javascript"])
def real_client(request, tmp_path_factory):
    installed, home = required("TEST_PEERS", "scripts/peers"), tmp_path_factory.mktemp("home")
    command = {
        "python": [f"{installed}/python/bin/python", PEERS / "mem0_client.py"],
        "javascript": [shutil.which("node"), PEERS / "mem0_client.mjs"],
    }[request.param]
    variables = {"HOME": home, "PATH": os.defpath, "TEST_PEERS": installed}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        network_namespace() as (enter, listener),
        subprocess.Popen(
            [*enter, *command], env=variables | {"MEM0_TELEMETRY": "false"}, cwd=home, **pipes
        ) as process,
    ):
        try:
            yield Client(request.param, process, listener)
        finally:
            process.kill()


@contextmanager
def connected(client, memory):
    token = memory.tokens.create("app", rights="admin", all_projects=True)
    with hosting(memory, client.listener.dup()) as site:
        client.host = site.url.removesuffix("/ui")
        client.connect(token.secret, client.host)
        yield client


@pytest.fixture
def client(real_client, plain):
    with connected(real_client, plain):
        yield real_client


@one_database
def test_a_conversation_becomes_memories_that_a_search_finds(real_client, memory):
    with connected(real_client, memory) as client:
        chat = [said("My cat is called Miso."), said("What a good name!", "assistant")]
        added = client.add(chat, **ANA, agent_id="vet", metadata={"role": "owner", "plan": "pro"})
        assert texts(added) == ["My cat is called Miso."] and added["results"][0]["event"] == "ADD"
        for text in ["Prefers window seats", "Ich trinke keinen Kaffee"]:
            assert texts(client.add([said(text)], **ANA)) == [text]
        for text in ["What time is it?", "thanks"]:
            assert texts(client.add([said(text)], **ANA)) == []

        best, *others = client.search("what is the pet's name?", filters=ANA)["results"]
        assert len(others) == 2 and 0 < others[0]["score"] < best.pop("score") <= 1
        assert best == client.get(added["results"][0]["id"])
        assert (best["user_id"], best["agent_id"], best["run_id"]) == ("ana", "vet", None)
        assert best["metadata"] == {"role": "owner", "plan": "pro"}

        client.delete_all(**ANA)
        assert memory.using(project="ana").recall("cat").hits == []
        assert texts(client.add(chat, **ANA)) == ["My cat is called Miso."]


def test_a_memory_is_updated_and_deleted_and_keeps_its_history(client, plain):
    id = client.put("Lives in Lyon", **ANA, run_id="r1", metadata={"a": 1}, timestamp=1_700_000_000)
    assert client.get(id)["created_at"] == "2023-11-14T22:13:20+00:00"
    client.update(id, text="Lives in Nice")
    updated = client.update(id, metadata={"b": 2})
    assert updated == client.get(id) and updated["updated_at"] > updated["created_at"]
    assert [updated[name] for name in ("metadata", "run_id")] == [{"b": 2}, "r1"]
    assert texts(client.search("lives", filters=ANA)) == ["Lives in Nice"]

    client.delete(id)
    assert client.listed(ANA) == texts(client.search("lives", filters=ANA)) == []
    for call in (client.get, client.delete, partial(client.update, text="Lives in Pau")):
        with pytest.raises(Refused, match="MemoryNotFoundError"):
            call(id)
    events = client.history(id)
    assert [(each["event"], each["old_memory"], each["new_memory"]) for each in events] == [
        ("ADD", None, "Lives in Lyon"),
        ("UPDATE", "Lives in Lyon", "Lives in Nice"),
        ("UPDATE", "Lives in Nice", "Lives in Nice"),
        ("DELETE", "Lives in Nice", None),
    ]
    plain.using(project="ana").undo(events[-1]["id"])
    assert client.listed(ANA) == ["Lives in Nice"] and client.history(id)[-1]["event"] == "ADD"


def test_users_see_only_their_own_memories(client, plain):
    of_ana = client.put("Takes tea with milk", **ANA, agent_id="waiter")
    client.put("Takes tea with lemon", **BEN, agent_id="waiter")
    client.put("Serves tea at five", agent_id="waiter")
    shared = plain.capture("All tea is free", scope="global")
    waiter = {"agent_id": "waiter"}
    assert (
        texts(client.search("tea", filters=BEN)) == client.listed(BEN) == ["Takes tea with lemon"]
    )
    assert client.listed(waiter) == ["Serves tea at five"]
    assert len(texts(client.search("tea", filters={"OR": [BEN, waiter]}))) == 2

    client.connect(plain.tokens.create("ben", projects=["ben"]).secret, client.host)
    for call in (client.get, client.history, client.delete):
        for id in (of_ana, shared.id):
            with pytest.raises(Refused, match="MemoryNotFoundError"):
                call(id)
    for call in (partial(client.listed, ANA), partial(client.put, "Hates tea", **ANA)):
        with pytest.raises(Refused, match="not for project 'ana'"):
            call()
    with pytest.raises(Refused, match="needs admin rights"):
        client.delete_users(**BEN)
    client.delete_all(**BEN)
    assert [each.content for each in plain.using(project="ana").browse()] == [
        "All tea is free",
        "Takes tea with milk",
    ]
    with pytest.raises(Refused, match="unknown or revoked"):
        client.connect("thln_wrong", client.host)


@one_database
def test_lists_are_paged_and_memories_deleted_in_bulk(client, plain):
    ids = [client.put(f"Note {n}", **ANA, run_id="odd" if n % 2 else "even") for n in range(5)]
    page = client.get_all(filters=ANA, page=2, page_size=2)
    assert (page["count"], texts(page)) == (5, ["Note 2", "Note 1"])
    assert page["next"].endswith("page=3") and page["previous"].endswith("page=1")

    is_python = client.language == "python"
    key = "memory_id" if is_python else "memoryId"
    with pytest.raises(Refused, match="MemoryNotFoundError"):
        client.batch_update([{key: ids[2], "text": "Lost"}, {key: ids[1][:8], "text": "Lost"}])
    client.batch_update([{key: ids[0], "text": "First note"}])
    client.batch_delete([{key: ids[4]} if is_python else ids[4]])
    odd = ANA | {"run_id": "odd"}
    client.delete_all(**({"filters": odd} if is_python else odd))
    assert client.listed(ANA) == ["Note 2", "First note"]

    client.put("Stays", **BEN)
    client.delete_users(**ANA)
    assert {each.name for each in plain.projects.list()} & {"ana", "ben"} == {"ben"}
    with pytest.raises(Refused, match="MemoryNotFoundError"):
        client.history(ids[0])


@one_database
def test_a_memory_expires_at_the_end_of_its_day(client):
    id = client.put("Has a voucher", **ANA, timestamp=1_500_000_000, expiration_date="2020-01-31")
    assert client.listed(ANA) == texts(client.search("voucher", filters=ANA)) == []
    assert client.listed(ANA, show_expired=True) == ["Has a voucher"]
    assert client.get(id)["expiration_date"] == "2020-01-31"
    client.update(id, expiration_date=None)
    assert client.listed(ANA) == ["Has a voucher"]
    client.update(id, expiration_date="2001-01-31")  # Before it was said.
    assert (client.listed(ANA), client.get(id)["expiration_date"]) == ([], "2001-01-31")


@one_database
def test_what_is_not_supported_is_refused_by_name(client, plain):
    image = {"type": "image_url", "image_url": {"url": "cat.png"}}
    refused = {
        "custom_instructions": partial(client.put, "Hi", **ANA, custom_instructions="Only food"),
        "images": partial(client.add, [said(image)], **ANA),
        "rerank": partial(client.search, "tea", filters=ANA, rerank=True),
        "categories": partial(client.listed, ANA | {"categories": {"in": ["food"]}}),
        "leave the user open": partial(client.delete_all, user_id="*"),
        "whole agent": partial(client.delete_users, agent_id="waiter"),
        "users": client.users,
        "profiles": client.get_profile_settings,
        "organizations": partial(client.get_project, fields=["name"]),
    }
    for name, call in refused.items():
        with pytest.raises(Refused, match=f"does not support mem0's .*{name}"):
            call()
    for call in (client.delete_all, partial(client.put, "Hi"), partial(client.search, "tea")):
        with pytest.raises(Refused, match=r"ValidationError: .*whose memories"):
            call()
    assert plain.using(project="ana").history() == []


@pytest.fixture
def api(plain):
    """Plain HTTP, for what does not depend on the client."""
    headers = bearer(plain.tokens.create("app", all_projects=True))
    with (
        hosting(plain) as site,
        httpx.Client(base_url=site.url.removesuffix("/ui"), headers=headers) as api,
    ):
        api.add = lambda text, **options: api.post(
            "/v3/memories/add/", json={"messages": [said(text)], "infer": False} | options
        )
        yield api


def test_filters_select_the_same_in_a_list_and_a_search(api):
    api.add("trip a", **ANA, agent_id="x", metadata={"tier": 1}, timestamp="2026-01-10T12:00:00")
    api.add("trip b", **ANA, agent_id="y", run_id="r", metadata={"tier": 2}, timestamp="2026-02-10")
    api.add("trip c", **ANA, metadata={"run_id": "r", "tags": ["p", "q"]}, timestamp="2026-03-10")
    api.add("trip d", **BEN, agent_id="x")
    cases = [
        ({"agent_id": "x"}, "a"),
        ({"agent_id": "*"}, "ab"),
        ({"agent_id": None}, "c"),
        ({"agent_id": {"ne": "x"}}, "bc"),
        ({"agent_id": {"in": ["x", "y", "z"]}}, "ab"),
        ({"agent_id": {"in": []}}, ""),
        ({"AND": [{"agent_id": "x"}, {"agent_id": "y"}]}, ""),
        ({"run_id": "r"}, "b"),
        ({"metadata": {"run_id": "r"}}, "c"),
        ({"metadata": {"tags": ["q"]}}, "c"),
        ({"metadata": {"tier": {"nin": [1, 3]}}}, "bc"),
        ({"OR": [{"metadata": {"tier": 1}}, {"run_id": "r"}, {"agent_id": "y"}]}, "ab"),
        ({"NOT": [{"agent_id": "y", "metadata": {"tier": 2}}]}, "ac"),
        ({"created_at": {"gte": "2026-01-10", "lte": "2026-02-10"}}, "ab"),
        ({"created_at": {"gt": "2026-01-10", "lt": "2026-03-10"}}, "b"),
        ({"created_at": {"gt": "2026-01-10T11:00:00Z"}}, "abc"),
        ({"created_at": {"ne": "2026-01-10"}}, "bc"),
    ]
    cases = [({"AND": [ANA, each]}, expected) for each, expected in cases]
    cases += [({"user_id": {"in": ["ana", "ben"]}, "agent_id": "x"}, "ad")]
    for filters, expected in cases:
        for path, more in {"/v3/memories/": {}, "/v3/memories/search/": {"query": "trip"}}.items():
            found = texts(api.post(path, json={"filters": filters} | more).json())
            assert "".join(sorted(text[-1] for text in found)) == expected, (path, filters)


@one_database
def test_a_search_fills_its_limit_behind_many_turns(api, plain):
    ana = plain.using(project="ana")
    ana.capture_many([{"content": f"Tea tea {n}", "kind": "turn"} for n in range(60)])
    ana.capture_many([{"content": f"Long ago, in shop {n}, she bought some tea"} for n in range(3)])
    found = api.post("/v3/memories/search/", json={"query": "tea", "filters": ANA, "top_k": 2})
    assert [text[:8] for text in texts(found.json())] == ["Long ago"] * 2


@one_database
def test_the_same_words_in_two_runs_are_two_memories(api, plain):
    for run in "aab":
        api.add("Wants a refund for the kettle", **ANA, run_id=run)
    plain.using(project="ana").consolidate()
    listed = api.post("/v3/memories/", json={"filters": ANA}).json()["results"]
    assert [each["run_id"] for each in listed] == ["b", "a"]
    api.delete("/v1/memories/", params=ANA | {"run_id": "b"})
    (left,) = api.post("/v3/memories/", json={"filters": ANA}).json()["results"]
    assert left["run_id"] == "a"


@one_database
def test_bad_input_gets_a_400_that_names_the_cause(api, plain):
    def listed(filters):
        return api.post("/v3/memories/", json={"filters": filters})

    nested = ANA
    for _ in range(10):
        nested = {"AND": [nested]}
    answers = {
        "outer spaces": api.add("Hi", user_id=" ana"),
        "reserved": api.add("Hi", user_id="mem0/agent_id/waiter"),
        "given twice": api.add("Hi", **ANA, filters=BEN),
        "seconds since 1970": api.add("Hi", **ANA, timestamp=1e18),
        "expiration_date": api.add("Hi", **ANA, expiration_date="9999-01-01"),
        "needs a role": api.add("Hi", **ANA, messages=[{"content": "Hi"}]),
        "top_k": api.post("/v3/memories/search/", json={"query": "a", **ANA, "top_k": 0}),
        "leave the user open": listed({"user_id": {"ne": "ana"}}),
        "each alternative": listed({"OR": [ANA, {"metadata": {"a": 1}}]}),
        "'icontains'": listed(ANA | {"metadata": {"a": {"icontains": "b"}}}),
        "32 alternatives": listed({"user_id": {"in": [f"u{n}" for n in range(33)]}}),
        "nested over": listed(nested),
        "run_id": api.delete("/v1/memories/", params=ANA | {"run_id": ""}),
        "JSON object": api.delete("/v1/memories/", params=ANA | {"filters": "[object Object]"}),
        "Upgrade mem0ai": api.post("/v2/memories/search/", json={}),
    }
    for cause, answer in answers.items():
        assert answer.status_code == 400 and cause in answer.json()["detail"], answer.text
    assert plain.using(project="ana").history() == []
