import os

import pytest
from hypothesis import settings
from support import EmbeddingServer

from thoughtline import Memory
from thoughtline.settings import Settings

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

MODEL_CACHE = os.environ.get("THOUGHTLINE_MODEL_CACHE") or Settings().model_cache


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's store, settings or repository. The models are shared."""
    for name in [name for name in os.environ if name.startswith("THOUGHTLINE_")]:
        monkeypatch.delenv(name)
    (tmp_path / "config.toml").touch()
    monkeypatch.setenv("THOUGHTLINE_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.setenv("THOUGHTLINE_MODEL_CACHE", MODEL_CACHE)
    monkeypatch.setenv("THOUGHTLINE_DB", str(tmp_path / "store/memory.db"))
    monkeypatch.setenv("THOUGHTLINE_PROJECT", "shop")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def path(tmp_path):
    """The file that `Memory.open()` and the command use in this test."""
    return tmp_path / "store/memory.db"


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
