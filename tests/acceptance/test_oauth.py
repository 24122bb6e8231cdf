"""The server as an OAuth resource server, with a real provider and the official MCP client."""

import json
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2 as httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from hosting import hosting
from mcp import Client
from mcp.client.oauth import BrowserAuth, ClientCredentialsAuth
from mcp.client.streamable_http import streamable_http_client
from servers import required
from support import bearer, serving

from thoughtline import InvalidInput, Memory
from thoughtline.interfaces.web.app import build_app

pytestmark = pytest.mark.on("sqlite")

RESOURCE = "https://memory.example.com/mcp"
SCOPES = "thoughtline:read thoughtline:write"


class IdentityProvider:
    """The test knows its key, to make the tokens that a provider would not issue on request."""

    def __init__(self, issuer, key, process):
        self.issuer, self.key, self.process = issuer, key, process

    def issue(self, resource=RESOURCE, scope=SCOPES):
        form = {"grant_type": "client_credentials", "resource": resource, "scope": scope}
        answer = httpx.post(f"{self.issuer}/token", data=form, auth=("nightly", "secret"))
        return answer.json()["access_token"]

    def sign(self, key=None, kid="one", **changed):
        claims = {"iss": self.issuer, "aud": RESOURCE, "exp": time.time() + 600, "sub": "ana"}
        claims |= {"scope": SCOPES, "projects": ["shop"]} | changed
        claims = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(claims, key or self.key, "RS256", {"kid": kid})


def new_key():
    return rsa.generate_private_key(65537, 2048)


@contextmanager
def identity_provider():
    required("TEST_PEERS", "scripts/peers")
    key = new_key()
    jwk = jwt.algorithms.RSAAlgorithm.to_jwk(key, as_dict=True) | {"kid": "one"}
    del jwk["key_ops"]
    command = ["node", Path(__file__).parents[1] / "peers/identity_provider.mjs", json.dumps(jwk)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            issuer = next(line for line in process.stdout if line.startswith("http")).strip()
            yield IdentityProvider(issuer, key, process)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def provider():
    with identity_provider() as started:
        yield started


@contextmanager
def protected(issuer, **settings):
    """A client of a server that trusts `issuer`. `access(token)` asks what a token may do."""
    settings = {"oauth_issuer": issuer, "oauth_resource": RESOURCE} | settings
    with (
        Memory.open(embedding_model="none", **settings) as memory,
        hosting(memory) as site,
        httpx.Client(base_url=site.url.removesuffix("/ui")) as api,
    ):
        api.access = lambda token, **query: api.get("/v1/access", headers=auth(token), params=query)
        yield api


def auth(token):
    return {"Authorization": f"Bearer {token}"}


async def sign_in_as_ana(url):
    """Do in the provider's own pages what a user does in a browser: sign in, and then consent."""
    async with httpx.AsyncClient(follow_redirects=True) as browser:
        page = await browser.get(url)
        for form in ({"prompt": "login", "login": "ana", "password": "-"}, {"prompt": "consent"}):
            page = await browser.post(re.search(r'action="(.+?)"', page.text)[1], data=form)


@pytest.mark.anyio
async def test_the_official_client_finds_the_provider_and_signs_in(provider, plain):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}/mcp"
    variables = {"THOUGHTLINE_OAUTH_ISSUER": provider.issuer, "THOUGHTLINE_OAUTH_RESOURCE": url}

    async def call(url, how, tool, **arguments):
        async with (
            httpx.AsyncClient(auth=how, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            return await client.call_tool(tool, arguments)

    with serving(plain.tokens.create("ops"), "--port", port, **variables) as api:
        person = BrowserAuth("Test agent", open_url=sign_in_as_ana)
        captured = await call(url, person, "capture_thought", content="Posts go out on Mondays")
        assert not captured.is_error, captured.content
        assert plain.using(project="blog").history()[0].actor == "oauth:ana"

        secret = {"issuer": provider.issuer, "client_id": "nightly", "client_secret": "secret"}
        of_blog = f"{url}?project=blog"
        reader = ClientCredentialsAuth(of_blog, **secret, scopes=["thoughtline:read"], resource=url)
        found = await call(of_blog, reader, "search_thoughts", query="posts")
        assert "Mondays" in found.content[0].text
        refused = await call(of_blog, reader, "capture_thought", content="Posts go out daily")
        assert refused.is_error and "needs write rights" in refused.content[0].text

        person = BrowserAuth("Test agent", open_url=sign_in_as_ana)
        found = await call(of_blog, person, "search_thoughts", query="posts")
        assert "Mondays" in found.content[0].text
        assert api.get("/v1/access").json()["name"] == "ops"


def test_a_client_without_a_token_is_led_to_the_provider(provider, plain):
    with protected(provider.issuer) as api:
        refused = api.post("/mcp", headers={"Host": "memory.example.com"})
        path = "/.well-known/oauth-protected-resource"
        assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (
            401,
            f'Bearer resource_metadata="https://memory.example.com{path}/mcp", scope="{SCOPES}"',
        )
        described = api.get(f"{path}/mcp").json()
        assert described == api.get(path).json()
        assert described["resource"] == RESOURCE
        assert described["authorization_servers"] == [provider.issuer]
        older = api.get("/.well-known/oauth-authorization-server").json()
        assert older["token_endpoint"] == f"{provider.issuer}/token"


def test_a_wrong_token_gets_a_401_that_says_why(provider, plain):
    claims = jwt.decode(provider.sign(), options={"verify_signature": False})
    with identity_provider() as other:
        of_another_provider = other.issue()
    wrong = [
        (provider.issue("https://other.example.com/mcp"), "audience is not"),
        (provider.sign(aud=None), '"aud"'),
        (provider.sign(iss="https://other.example.com"), "issuer is not"),
        (of_another_provider, "Signature"),
        (provider.sign(new_key(), kid="two"), "not signed with a key of"),
        (provider.sign(exp=time.time() - 60), "expired"),
        (provider.sign(exp=None), '"exp"'),
        (provider.sign(nbf=time.time() + 600), "not yet valid"),
        (provider.sign(cnf={"jkt": "abc"}), "bound to a key"),
        (jwt.encode(claims, None, "none", {"kid": "one"}), "must be signed"),
        (jwt.encode(claims, "a" * 32, "HS256", {"kid": "one"}), "must be signed"),
        ("opaque", "nor a JWT"),
        ("thln_unknown", "unknown or revoked"),
    ]
    with protected(provider.issuer) as api:
        assert api.access(provider.issue()).json()["name"] == "oauth:nightly"
        assert api.access(provider.sign(aud=["other", RESOURCE])).status_code == 200
        for token, cause in wrong:
            for answer in (api.access(token), api.post("/mcp", headers=auth(token))):
                assert answer.status_code == 401 and cause in answer.json()["message"]
                assert 'error="invalid_token"' in answer.headers["WWW-Authenticate"]


def test_by_default_scopes_give_rights_and_a_claim_names_the_projects(provider, plain):
    with protected(provider.issuer) as api:
        reader = provider.issue(scope="thoughtline:read")
        assert api.access(reader, project="blog").json()["rights"] == "read"
        assert api.access(provider.issue(), project="blog").json()["rights"] == "write"
        assert api.access(reader, project="payroll").status_code == 403
        assert api.access(provider.sign(projects="Ana Lopez"), project="Ana").status_code == 403
        unusable = [{"scope": "openid thoughtline:admin"}, {"sub": None}, {"projects": None}]
        for claims in [*unusable, {"projects": ["*", "", "global", 7]}]:
            answer = api.access(provider.sign(**claims))
            assert answer.status_code == 403
            assert 'error="insufficient_scope"' in answer.headers["WWW-Authenticate"]


def test_settings_map_roles_and_groups(provider, plain):
    settings = {
        "oauth_audience": "api://memory",
        "oauth_name_claim": "email",
        "oauth_rights_claim": "realm_access.roles",
        "oauth_rights": {"staff": "write", "lead": ["admin", "write-global"]},
        "oauth_projects_claim": "https://example.com/groups",
        "oauth_projects": {"web": ["blog", "site"], "platform": "*"},
    }

    def token(roles, groups):
        claims = {"realm_access": {"roles": roles}, "https://example.com/groups": groups}
        return provider.sign(aud="api://memory", email="ana@example.com", **claims)

    shared = {"content": "We write in English", "scope": "global"}
    with protected(provider.issuer, **settings) as api:
        staff, lead = token(["staff"], ["web", "shop"]), token(["lead", "staff"], ["platform"])
        expected = {"name": "oauth:ana@example.com", "rights": "write", "project": "blog"}
        assert api.access(staff).json() == expected
        assert api.access(staff, project="shop").status_code == 403
        assert api.access(lead, project="payroll").json()["rights"] == "admin"
        answers = [api.post("/v1/thoughts", headers=auth(t), json=shared) for t in (staff, lead)]
        assert [each.status_code for each in answers] == [403, 200]


def test_known_keys_and_our_own_tokens_outlast_the_provider(plain, monkeypatch, caplog):
    monkeypatch.setattr("thoughtline.interfaces.web.oauth.provider.MAX_AGE_SECONDS", 0)
    monkeypatch.setattr("thoughtline.interfaces.web.oauth.provider.RETRY_SECONDS", 0)
    with identity_provider() as provider, protected(provider.issuer) as api:
        token = provider.issue()
        assert api.access(token).status_code == 200
        provider.process.kill()
        provider.process.wait()
        assert api.access(token).status_code == 200
    with protected(provider.issuer) as api:
        assert api.access(token).status_code == 503
        assert api.get("/v1/access", headers=bearer(plain.tokens.create("ops"))).status_code == 200
    assert "Cannot read the keys" in caplog.text


def test_a_rotated_key_is_taken_up_and_the_old_one_dropped(provider, plain, monkeypatch):
    monkeypatch.setattr("thoughtline.interfaces.web.oauth.provider.RETRY_SECONDS", 0)
    with protected(provider.issuer) as api:
        assert api.access(provider.sign()).status_code == 200
        key = new_key()
        rotated = provider.sign(key, kid="two")
        assert api.access(rotated).status_code == 401
        public = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)

        async def published(*_):
            return [public | {"kid": "two"}]

        monkeypatch.setattr("thoughtline.interfaces.web.oauth.provider._signing_keys", published)
        assert [api.access(each).status_code for each in (rotated, provider.sign())] == [200, 401]


def test_an_issuer_that_differs_from_the_providers_own_name_is_logged(provider, plain, caplog):
    with protected(f"{provider.issuer}/") as api:
        assert api.access(provider.issue()).status_code == 503
    assert f"It calls itself '{provider.issuer}'" in caplog.text


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"oauth_resource": None}, "Set oauth_resource too"),
        ({"oauth_issuer": "http://id.example.com"}, "Give an https URL"),
        ({"oauth_resource": f"{RESOURCE}?project=shop"}, "no query"),
        ({"oauth_rights": {"staff": "owner"}}, "Choose from read, write, admin"),
        ({"oauth_projects": {"web": 3}}, "list of names"),
        ({"oauth_scopes": ['a"b']}, "not a scope"),
    ],
)
def test_wrong_settings_stop_the_server_from_starting(plain, settings, cause):
    given = {"oauth_issuer": "https://id.example.com", "oauth_resource": RESOURCE} | settings
    with Memory.open(embedding_model="none", **given) as memory:  # noqa: SIM117
        with pytest.raises(InvalidInput, match=cause):
            build_app(memory, "127.0.0.1")
