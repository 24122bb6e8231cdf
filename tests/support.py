"""Helpers that several test files share."""

import json
import os
import re
import sqlite3
import subprocess
import sys
import threading
import time
import zlib
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2 as httpx
import psycopg
from forked import run

from thoughtline.derived import Task
from thoughtline.facades.site import Inspection
from thoughtline.memory import session_of
from thoughtline.session import Session

COMMAND = [sys.executable, "-m", "thoughtline"]

ROOT = Path(__file__).parent.parent
NO_MODEL = ("--set", "embedding_model=none")
AWS_KEY = "AKIA" + "Q7RJ4ZT2M9XW6LPD"

TEAM_NOTES = [
    "We deploy on Fly.io",
    "The user prefers tabs over spaces.",
    "Backups run every night at 02:00 UTC.",
    "Ana is allergic to peanuts.",
    "Never commit directly to main.",
    "Rollbacks are done with the release script.",
    "We use pnpm for all JavaScript packages.",
    "The billing service is owned by the payments team.",
    "Staging is rebuilt from a production snapshot on Sundays.",
    "Logs are kept for ninety days.",
]


def fill(memory, texts=TEAM_NOTES, **fields):
    return memory.capture_many({"content": text, **fields} for text in texts)


def found(memory, query, **options):
    return [hit.thought.content for hit in memory.recall(query, **options).hits]


def run_json(*arguments, **options):
    done = run(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def python(code, **options):
    prelude = "from thoughtline import Memory\n"
    return subprocess.Popen([sys.executable, "-c", prelude + code], **options)


def sql(db, statement):
    if not isinstance(db, Path):
        with psycopg.connect(db, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []
    with closing(sqlite3.connect(db)) as connection, connection:
        return connection.execute(statement).fetchall()


def dangling(db):
    """The references that lead nowhere. PostgreSQL would have refused them."""
    return sql(db, "PRAGMA foreign_key_check") if isinstance(db, Path) else []


def store_bytes(db):
    """SQLite's files, or every row of PostgreSQL's tables and of their statistics."""
    if isinstance(db, Path):
        return _files(db)
    own = "WHERE schemaname = current_schema()"
    tables = [name for (name,) in sql(db, f"SELECT tablename FROM pg_tables {own}")]
    rows = [sql(db, f"SELECT t::text FROM {name} t") for name in tables]
    return str([*rows, sql(db, f"SELECT s::text FROM pg_stats s {own}")]).encode()


def _files(path):
    """Read by another process: closing a file here would drop this process's locks on it."""
    script = "import sys; [sys.stdout.buffer.write(open(f, 'rb').read()) for f in sys.argv[1:]]"
    files = filter(Path.is_file, path.parent.rglob("*"))
    return subprocess.check_output([sys.executable, "-c", script, *files])


class LoopbackServer(ThreadingHTTPServer):
    """An OpenAI-compatible endpoint that holds its answers until `answering` is set."""

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    @property
    def variables(self):
        return {f"THOUGHTLINE_{name.upper()}": value for name, value in self.settings.items()}

    def handle_error(self, *_):
        """A caller that was killed does not read its answer."""

    def reply(self, handler, status, body):
        handler.send_response(status)
        handler.send_header("Content-Type", "application/json")
        handler.send_header("Content-Length", str(len(body)))
        handler.send_header("Retry-After-Ms", "1")
        handler.end_headers()
        handler.wfile.write(body)


class EmbeddingServer(LoopbackServer):
    """A vector counts a text's hashed words."""

    def __init__(self):
        super().__init__(_Handler)
        self.status, self.poison, self.size, self.body = 200, None, 64, None
        self.requests, self.keys = [], []
        self.settings = {"embedding_url": self.url, "embedding_model": "toy"}

    def vector(self, text):
        vector = [0.01] * self.size
        for word in text.lower().split():
            vector[zlib.crc32(word.encode()) % self.size] += 1
        return vector


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        server.requests.append(texts)
        server.keys.append(self.headers["Authorization"])
        server.answering.wait()
        poisoned = server.poison and any(server.poison in text for text in texts)
        rows = [{"index": n, "embedding": server.vector(text)} for n, text in enumerate(texts)]
        body = server.body or json.dumps({"data": rows}).encode()
        server.reply(self, 400 if poisoned else server.status, body)

    def log_message(self, *_):
        pass


def eventually(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It did not come to pass."
        time.sleep(0.05)
    return value


@contextmanager
def running(*arguments, **variables):
    """A verb that runs until it is stopped, once it has printed its first line.

    What comes before that line about plugins is part of the greeting.
    """
    command = [*COMMAND, *map(str, arguments)]
    options = {"env": os.environ | variables, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **options) as process:
        try:
            process.greeting = line = process.stderr.readline()
            while "plugin" in line:
                process.greeting += (line := process.stderr.readline())
            yield process
        finally:
            process.kill()


def bearer(token):
    return {"Authorization": f"Bearer {token.secret}"}


@contextmanager
def serving(token, *arguments, **variables):
    variables = {"THOUGHTLINE_EMBEDDING_MODEL": "none"} | variables
    with running("serve", "--port", 0, *arguments, **variables) as process:
        url = re.search(r"http://[\d.:]+", process.greeting)[0]
        with httpx.Client(base_url=url, headers=bearer(token), timeout=60) as client:
            client.process, client.url = process, url
            yield client


def inspected(memory):
    return Inspection(session_of(memory))


def replace_task(monkeypatch, work, name="tidy"):
    """Has a job call `work` in place of its own task."""
    tasks, task = Session.tasks.fget, Task(name, lambda *_: work(), 3600, "7 * * * *")
    monkeypatch.setattr(Session, "tasks", property(lambda session: tasks(session) | {name: task}))
