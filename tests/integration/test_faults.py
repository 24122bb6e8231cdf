"""The machine fails around the store: a clear error or a declared fallback, and then recovery."""

import errno
import hashlib
import json
import os
import select
import shutil
import socket
import socketserver
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count

import numpy as np
import psycopg
import pytest
from safetensors.numpy import save_file
from servers import Relay
from support import fill, found, sql

from thoughtline import Memory, StoreError, ThoughtlineError
from thoughtline.jobs import queue
from thoughtline.store import postgres
from thoughtline.text import times

sqlite_only = pytest.mark.on("sqlite")


def amiss(memory, status="error"):
    return [(check.name, check.detail) for check in memory.doctor() if check.status == status]


@contextmanager
def files_limited_to(size):
    """Python ignores SIGXFSZ, so a write past the limit fails as on a full disk."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@sqlite_only
def test_a_full_disk_refuses_whole_writes_and_keeps_the_rest(plain, tmp_path):
    stored = fill(plain)
    (tmp_path / "note.txt").write_text("A long note. " * 9000)
    with files_limited_to(400_000):
        with pytest.raises(StoreError, match="free space"):
            for number in count():
                stored.append(plain.capture(f"note {number}"))
        with pytest.raises(StoreError, match="free space"):
            plain.import_file("note.txt")
        assert found(plain, "deploy") == ["We deploy on Fly.io"]
    for write, name in [(plain.export_file, "out.jsonl"), (plain.backup, "out.db")]:
        with files_limited_to(2000), pytest.raises(ThoughtlineError, match=r"space|too large"):
            write(name)
    assert [*tmp_path.glob("out*"), *tmp_path.glob(".thoughtline*")] == []
    assert (plain.browse(limit=None)[::-1], amiss(plain)) == (stored, [])
    assert plain.import_file("note.txt").added


@sqlite_only
def test_a_full_disk_leaves_an_erase_or_a_migration_to_be_finished(plain, tmp_path):
    with files_limited_to(20_000), pytest.raises(StoreError, match="free space"):
        Memory.open(tmp_path / "new.db")
    Memory.open(tmp_path / "new.db").close()
    thought = plain.capture("zanzibar")
    with files_limited_to(250_000), pytest.raises(StoreError, match="`maintain` finishes"):
        plain.erase(thought.id)
    assert (plain.stats().total, plain.maintain().scrubbed, amiss(plain)) == (0, True, [])


@pytest.mark.on("postgresql")
def test_a_full_server_is_named(plain, db):
    full = "BEGIN RAISE 'could not extend file' USING ERRCODE = 'disk_full'; END"
    sql(db, f"CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $${full}$$")
    sql(db, "CREATE TRIGGER no_room BEFORE INSERT ON edits EXECUTE FUNCTION no_room()")
    with pytest.raises(StoreError, match="disk is full"):
        plain.capture("refused")
    sql(db, "DROP FUNCTION no_room CASCADE")
    assert [plain.capture("stored")] == plain.browse()


def test_a_locked_store_is_read_and_refuses_writes_until_it_is_free(
    plain, db, backend, monkeypatch
):
    monkeypatch.setattr("thoughtline.store.sqlite.BUSY_SECONDS", 0.05)
    monkeypatch.setattr(postgres, "_WRITE", f"{postgres._WRITE}; SET LOCAL lock_timeout = 50")
    plain.capture("before")
    other = sqlite3.connect(db) if backend == "sqlite" else psycopg.connect(db)
    other.execute("BEGIN EXCLUSIVE" if backend == "sqlite" else "LOCK thoughts IN SHARE MODE")
    with Memory.open(embedding_model="none") as memory:
        with closing(other), ThreadPoolExecutor(4) as pool:
            for refused in [pool.submit(memory.capture, f"during {n}") for n in range(4)]:
                assert "kept it locked" in str(refused.exception())
            assert found(memory, "before") == ["before"]
        memory.capture("after")
    assert plain.stats().total == 2


class Cutting(socketserver.BaseRequestHandler):
    """Hangs up at the server's answer number `answers`. The server has done its part by then."""

    def handle(self):
        relay = self.server
        with socket.create_connection(relay.target) as target, suppress(OSError):
            other, last = {self.request: target, target: self.request}, None
            while relay.answers > 0:
                source = select.select(other, [], [])[0][0]
                data = source.recv(65536)
                relay.answers -= source is target and last is not target
                if not data or relay.answers <= 0:
                    return
                other[last := source].sendall(data)


@pytest.mark.on("postgresql")
def test_postgresql_may_go_away_at_any_point_of_a_call(plain, db, caplog):
    with Relay(db) as relay:
        relay.RequestHandlerClass, relay.answers = Cutting, 10**9
        memory = Memory.open(relay.url, embedding_model="none")
        calls = [
            lambda n: memory.capture(f"note {n}", topics=["cut"]),
            lambda n: memory.undo(plain.history(plain.capture(f"undone {n}").id)[0].id),
            lambda n: memory.recall("note"),
        ]
        doubts = 0
        for call in calls:
            for answers in count(1):
                memory.ping()
                before, relay.answers = len(plain.history()), answers
                try:
                    call(answers)
                    break
                except StoreError as error:
                    assert "the server is up" in str(error)
                    written = len(plain.history()) - before - (call is calls[1])
                    assert written == ("may have been stored" in str(error))
                    doubts += written
                finally:
                    relay.answers = 10**9
        assert (doubts, amiss(memory), caplog.records) == (2, [], [])
        memory.close()


@pytest.fixture
def set_clock(monkeypatch):
    real = time.time_ns
    monkeypatch.setattr(times, "_latest", 0)
    return lambda seconds: monkeypatch.setattr(time, "time_ns", lambda: real() + seconds * 10**9)


@sqlite_only
def test_a_small_step_back_of_the_clock_keeps_the_order(plain, set_clock):
    old = plain.capture("The timeout is 30 seconds")
    set_clock(-40)
    new = plain.capture("The timeout is 60 seconds")
    assert found(plain, "timeout") == [new.content, old.content]


@pytest.mark.parametrize("days", [-400, 400])
def test_after_a_jump_of_the_clock_all_is_found_and_can_be_undone(plain, set_clock, days):
    first = plain.capture("first note")
    set_clock(days * 86_400)
    assert ("clock" in dict(amiss(plain, "warning"))) == (days < 0)
    second = plain.capture("second note", supersedes=first.id)
    assert found(plain, "note") == [second.content]
    set_clock(0)
    assert ("clock" in dict(amiss(plain, "warning"))) == (days > 0)
    # A successor that now lies in the future leads, but has not taken over yet.
    assert found(plain, "note") == [second.content, *[first.content] * (days > 0)]
    plain.undo(plain.history()[0].id)
    assert (found(plain, "note"), amiss(plain)) == ([first.content], [])


@pytest.mark.parametrize("hours", [-1, 1])
def test_no_job_waits_for_a_clock_that_has_jumped(plain, set_clock, hours):
    database = plain._session.database
    for name in ("tidy", "survey"):
        plain.jobs.run(name, confirm=True)
    lease = queue.claim(database, ["survey"], "a worker that then died", 60)
    set_clock(hours * 3600)
    assert plain.jobs.drain() == 2
    assert not queue.renew(database, lease)


@pytest.fixture
def checkpoint(tmp_path):
    """A BERT of one small layer, with random weights."""
    (folder := tmp_path / "checkpoint").mkdir()
    size, words = 32, ["[UNK]", "deploy", "backups", "logs"]
    layer = "encoder.layer.0"
    linear = [f"attention.self.{part}" for part in ("query", "key", "value")]
    linear += ["attention.output.dense", "intermediate.dense", "output.dense"]
    norms = ["embeddings", f"{layer}.attention.output", f"{layer}.output"]
    rows = {"word": len(words), "position": 512, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (n, size) for name, n in rows.items()}
    shapes |= {f"{layer}.{name}.weight": (size, size) for name in linear}
    shapes |= {f"{layer}.{name}.bias": size for name in linear}
    shapes |= {f"{name}.LayerNorm.{part}": size for name in norms for part in ("weight", "bias")}
    chance = np.random.default_rng(0)
    weights = {name: chance.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    config = {"model_type": "bert", "hidden_act": "gelu", "vocab_size": len(words)}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2, "layer_norm_eps": 1e-12}
    vocabulary = {"type": "WordLevel", "vocab": dict(zip(words, count())), "unk_token": "[UNK]"}
    tokenizer = {"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": vocabulary}
    for name, content in [("config.json", config), ("tokenizer.json", tokenizer)]:
        (folder / name).write_text(json.dumps(content))
    return folder


def halve(file):
    os.truncate(file, file.stat().st_size // 2)


def scribble(file):
    """The file stays readable, and only its numbers change."""
    with file.open("r+b") as opened:
        opened.seek(file.stat().st_size // 2)
        opened.write(bytes(200))


def mode_with(model):
    with Memory.open(embedding_model=str(model), model_cache="cache") as memory:
        memory.capture("We deploy on Fly.io")
        return memory.recall("deploy").retrieval_mode


@sqlite_only
def test_a_damaged_model_is_converted_anew(checkpoint, tmp_path):
    assert mode_with(checkpoint) == "hybrid"
    (weights,) = tmp_path.glob("cache/*/model.bin")
    sound = weights.read_bytes()
    for damage in (halve, scribble, os.remove):
        damage(weights)
        assert (mode_with(checkpoint), weights.read_bytes()) == ("hybrid", sound)

    scribble(weights)
    os.utime(weights, (0, 0))  # As a failing disk does it, unseen.
    with Memory.open(embedding_model=str(checkpoint), model_cache="cache") as memory:
        assert "doctor --repair" in dict(amiss(memory))["model"]
        memory.doctor(repair=True)
    assert weights.read_bytes() == sound


@sqlite_only
def test_a_conversion_that_fails_leaves_words_and_no_remains(checkpoint, tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with Memory.open(embedding_model=str(checkpoint), model_cache="cache") as memory:
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "copyfile", no_room)
            fill(memory)
            assert "its disk has room" in memory.backfill().stopped
            assert memory.recall("deploy").retrieval_mode == "text"
        (lock,) = (tmp_path / "cache").iterdir()
        lock.with_suffix(".partial").mkdir()  # What a killed conversion leaves.
        assert memory.backfill().embedded == 10


@sqlite_only
@pytest.mark.parametrize(
    ("name", "damage"),
    [("model.safetensors", halve), ("model.safetensors", scribble), ("tokenizer.json", halve)],
)
def test_a_damaged_download_is_fetched_again(checkpoint, tmp_path, monkeypatch, name, damage):
    def download(_, file, force_download=False, **__):
        content = (checkpoint / file).read_bytes()
        digest = hashlib.sha1 if file.endswith("json") else hashlib.sha256
        blob = tmp_path / digest(content).hexdigest()
        if force_download or not blob.exists():
            fetched.append(file)
            blob.write_bytes(content)
        return blob

    fetched = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("thoughtline.models.convert._check_hub", lambda *_: None)
    damage(download("tiny/bert", name))
    assert (mode_with("tiny/bert"), fetched.count(name)) == ("hybrid", 2)
