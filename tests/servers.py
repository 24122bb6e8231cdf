"""A test's own corner of the servers that `scripts/servers` starts."""

import os
import select
import socket
import socketserver
import sqlite3
import threading
import uuid
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import psycopg
import pytest
import typesense
from support import sql

from thoughtline import Memory
from thoughtline.store.schema import VERSIONS


def required(variable, script="scripts/servers start"):
    if value := os.environ.get(variable):
        return value
    outcome = pytest.fail if os.environ.get("CI") else pytest.skip
    return outcome(f"{variable} is not set. Run: eval $({script})")


def pooled(url):
    """The same store, through PgBouncer in transaction mode."""
    return urlsplit(url)._replace(netloc=urlsplit(required("TEST_PGBOUNCER_URL")).netloc).geturl()


@contextmanager
def postgres_database(*, extension):
    """It sorts text by a language's rules, as most real ones do."""
    server, name = required("TEST_POSTGRES_URL"), f"test_{uuid.uuid4().hex}"
    url = urlsplit(server)._replace(path=name).geturl()
    sql(server, f"CREATE DATABASE {name} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
    if extension:
        sql(url, "CREATE EXTENSION vector")
    yield url
    sql(server, f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def postgres_schema(url):
    name = f"test_{uuid.uuid4().hex}"
    sql(url, f"CREATE SCHEMA {name}")
    yield f"{url}?options=-csearch_path%3D{name}"
    sql(url, f"DROP SCHEMA {name} CASCADE")


class ReusedSchema:
    """Deleting a store's rows takes a tenth as long as dropping it and migrating another."""

    _OBJECTS = (
        "SELECT relname, relkind FROM pg_class WHERE relnamespace = current_schema()::regnamespace"
    )

    def __init__(self, url):
        self._database, self._url = url, None

    @contextmanager
    def lent(self):
        if self._url is None:
            name = f"test_{uuid.uuid4().hex}"
            sql(self._database, f"CREATE SCHEMA {name}")
            self._url = f"{self._database}?options=-csearch_path%3D{name}"
            Memory.open(self._url, embedding_model="none").close()
            self._objects = {*sql(self._url, self._OBJECTS)}
        url, self._url = self._url, None
        yield url
        with psycopg.connect(url, autocommit=True) as connection:
            present = {*connection.execute(self._OBJECTS)}
            version = connection.execute("SELECT version_num FROM thoughtline_version").fetchone()
            if present >= self._objects and version == VERSIONS[-1:]:
                vectors = [name for name, kind in present - self._objects if kind == "r"]
                added = [f"DROP TABLE {n}; DROP FUNCTION IF EXISTS {n} CASCADE" for n in vectors]
                tables = [name for name, kind in self._objects if kind == "r"]
                emptied = [f"DELETE FROM {n}" for n in tables if n != "thoughtline_version"]
                # As a replica, it checks no references and fires no triggers.
                connection.execute(
                    ";".join(["SET session_replication_role = replica", *added, *emptied])
                )
                self._url = url


def typesense_client():
    nodes = [required("TEST_TYPESENSE_URL")]
    return typesense.Client({"nodes": nodes, "api_key": required("TEST_TYPESENSE_KEY")})


@contextmanager
def typesense_variables(db):
    """Afterwards the store's collections are dropped."""
    client = typesense_client()
    yield {
        "THOUGHTLINE_TYPESENSE_NODES": required("TEST_TYPESENSE_URL"),
        "THOUGHTLINE_TYPESENSE_API_KEY": required("TEST_TYPESENSE_KEY"),
    }
    with suppress(psycopg.Error, sqlite3.Error, typesense.exceptions.ObjectNotFound):
        for alias, key in sql(db, "SELECT alias, key FROM followers"):
            client.collections[f"{alias}_{key}"].delete()
            client.aliases[alias].delete()


class Relay(socketserver.ThreadingTCPServer):
    """Stands before a test server, so that one test can lose it while others go on."""

    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Relaying)
        parts = urlsplit(url)
        self.target = parts.hostname, parts.port
        self.url = url.replace(f":{parts.port}", f":{self.server_address[1]}")
        self.is_up, self.sockets = True, set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @contextmanager
    def down(self):
        self.is_up = False
        for each in [*self.sockets]:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        yield
        self.is_up = True


class _Relaying(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(self.server.target) as target, suppress(OSError):
            self.server.sockets.add(self.request)
            other = {self.request: target, target: self.request}
            while self.server.is_up:
                source = select.select(other, [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                other[source].sendall(data)


@contextmanager
def postgres_role(url):
    """The same store as a role that may use its schema, and nothing else."""
    name = f"test_{uuid.uuid4().hex}"
    ((schema,),) = sql(url, "SELECT current_schema()")
    sql(url, f"CREATE ROLE {name} LOGIN; GRANT ALL ON SCHEMA {schema} TO {name}")
    sql(url, f"GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO {name}")
    sql(url, f"GRANT ALL ON ALL SEQUENCES IN SCHEMA {schema} TO {name}")
    yield url.replace(f"//{urlsplit(url).username}", f"//{name}", 1)
    sql(url, f"DROP OWNED BY {name} CASCADE; DROP ROLE {name}")
