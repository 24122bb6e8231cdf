import gc
import os
import shutil
import sys
import uuid
import zlib
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import msgspec
import pytest
from hypothesis import settings
from servers import ReusedSchema, pooled, postgres_database, postgres_schema, typesense_variables
from support import ROOT, EmbeddingServer

from thoughtline import Memory
from thoughtline.models import encoder
from thoughtline.settings import Settings

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

MODEL_CACHE = os.environ.get("THOUGHTLINE_MODEL_CACHE") or Settings().model_cache
HF_HOME = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")
PRIVATE = "THOUGHTLINE_", "OTEL_", "XDG_", "CLAUDE_", "CODEX_"


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only unit and integration, on SQLite")
    parser.addoption(
        "--pgbouncer",
        choices=["some", "all", "none"],
        default="some",
        help="which PostgreSQL tests go through PgBouncer; some is a fixed quarter",
    )


def pytest_ignore_collect(collection_path, config):
    if config.getoption("quick") and collection_path == Path(__file__).with_name("acceptance"):
        return True
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        others = [item for item in items if item.callspec.params["backend"] != "sqlite"]
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if item not in others]


def pytest_collection_finish():
    """Otherwise a tenth of the time goes on searching the imported libraries for garbage."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_generate_tests(metafunc):
    """A test runs on both databases, unless it is marked. `typesense` is that index over SQLite."""
    marker = metafunc.definition.get_closest_marker("on")
    backends = marker.args if marker else ("sqlite", "postgresql")
    metafunc.parametrize("backend", backends, indirect=True)


@pytest.fixture
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def postgres():
    with postgres_database(extension=True) as url:
        yield url


@pytest.fixture(scope="session")
def reused_schema(postgres):
    return ReusedSchema(postgres)


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("migrated") / "memory.db"
    Memory.open(path, embedding_model="none").close()
    return path


@pytest.fixture
def new_store(request, backend, tmp_path):
    """Gives the path or URL of another empty store, each time that it is called."""

    def make(kind=backend):
        if kind.startswith("postgresql"):
            return stack.enter_context(postgres_schema(request.getfixturevalue("postgres")))
        return tmp_path / uuid.uuid4().hex / "memory.db"

    with ExitStack() as stack:
        yield make


@pytest.fixture
def db(request, backend, new_store):
    """The store that `Memory.open()` and the command use in this test.

    If a fixture is going to open it anyway, it comes with its migrations done.
    """
    if {"memory", "plain", "either"}.isdisjoint(request.fixturenames):
        yield new_store()
    elif backend.startswith("postgresql"):
        with request.getfixturevalue("reused_schema").lent() as url:
            yield url
    else:
        (path := new_store()).parent.mkdir(mode=0o700)
        yield shutil.copy(request.getfixturevalue("migrated_file"), path)


def goes_through_pgbouncer(request):
    share = request.config.getoption("pgbouncer")
    if share != "some":
        return share == "all"
    is_expected = os.environ.get("TEST_PGBOUNCER_URL") or os.environ.get("CI")
    return bool(is_expected) and zlib.crc32(request.node.nodeid.encode()) % 4 == 0


@pytest.fixture(autouse=True)
def isolated(request, backend, db, tmp_path, monkeypatch):
    """No test sees the user's home, store, settings or repository. The models are shared."""
    for name in [name for name in os.environ if name.startswith(PRIVATE)]:
        monkeypatch.delenv(name)
    (tmp_path / "config.toml").touch()
    monkeypatch.setenv("THOUGHTLINE_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.setenv("THOUGHTLINE_MODEL_CACHE", MODEL_CACHE)
    monkeypatch.setenv("HF_HOME", HF_HOME)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    # `db` itself stays direct, for what a test does behind the product's back.
    is_pooled = backend.startswith("postgresql") and goes_through_pgbouncer(request)
    monkeypatch.setenv("THOUGHTLINE_DB", pooled(db) if is_pooled else str(db))
    monkeypatch.setenv("THOUGHTLINE_PROJECT", "shop")
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        if backend.endswith("typesense"):
            for name, value in stack.enter_context(typesense_variables(db)).items():
                monkeypatch.setenv(name, value)
            # Otherwise the few thoughts of a test would be taken from the store.
            monkeypatch.setattr("thoughtline.index.typesense.search.SEND_FROM", 1)
        yield


@pytest.fixture(scope="session", autouse=True)
def shared_encoders():
    """A model of the shared cache is loaded once. One that a test has put elsewhere, each time."""
    load, kept = encoder.Encoder, cache(encoder.Encoder)

    def shared(folder, threads):
        return (kept if folder.is_relative_to(MODEL_CACHE) else load)(folder, threads)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoder, "Encoder", shared)
        yield


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def memory():
    with Memory.open() as opened:
        yield opened


@pytest.fixture
def plain():
    """The same store without a model, for tests in which meaning plays no part."""
    with Memory.open(embedding_model="none") as opened:
        yield opened


@pytest.fixture(params=["memory", "plain"], ids=["hybrid", "text"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def endpoint():
    with EmbeddingServer() as server:
        yield server


@pytest.fixture(scope="module")
def lifestyle_operations():
    """From the plugin's source, which is then unloaded: other tests install it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "plugins/lifestyle/src")
        from thoughtline_lifestyle import plugin
    yield plugin._operations
    for name in [name for name in sys.modules if name.startswith("thoughtline_lifestyle")]:
        del sys.modules[name]


@pytest.fixture
def lifestyle_tool(lifestyle_operations, plain):
    """Call a tool of the lifestyle plugin in process, with JSON's types in and out."""

    def run(tool, /, **arguments):
        return msgspec.to_builtins(lifestyle_operations[tool].call(plain, arguments))

    return run
