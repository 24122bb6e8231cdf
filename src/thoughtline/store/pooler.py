"""Connects to PostgreSQL directly or through a pooler, such as PgBouncer in transaction mode.

Such a pooler gives each transaction any of its server connections, so nothing may be kept in a
session: no prepared statement, and no setting from the URL's `options`.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import psycopg
from psycopg import sql

from thoughtline.errors import InvalidInput

_WORD = r"(?:\\.|[^\s\\])"
_SETTING = re.compile(rf"(?:-c\s*|--)([\w.-]+)=({_WORD}*)")
_SCHEMA_NAME = re.compile(r'"((?:[^"]|"")*)"|([^,\s]+)')


class DriverConnection(psycopg.Connection[Any]):
    local_settings = ""
    """Statements that each transaction must run first. Empty on a direct connection."""


def connect(parameters: Mapping[str, Any]) -> DriverConnection:
    """Open a connection in autocommit mode, and adapt it if a pooler answers."""
    options = parameters.get("options", os.environ.get("PGOPTIONS", ""))
    try:
        connection = DriverConnection.connect(**parameters, autocommit=True)
    except psycopg.OperationalError as error:
        if not options or "unsupported startup parameter" not in str(error):
            raise
        if _SETTING.sub("", options).strip():
            raise InvalidInput(
                "The connection pooler refuses the URL's options, and they hold more than"
                " settings. Write each as -cNAME%3DVALUE, or remove them."
            ) from None
        connection = DriverConnection.connect(**{**parameters, "options": ""}, autocommit=True)
    try:
        # A pooler makes up the process id that it announces.
        actual = connection.execute("SELECT pg_backend_pid()").fetchone()
        if actual != (connection.info.backend_pid,):
            connection.prepare_threshold = None
            # Also if the pooler accepted the options, since it may be set to ignore them.
            connection.local_settings = "".join(
                f"{statement.as_string(connection)}; " for statement in _set_local(options)
            )
    except BaseException:
        connection.close()
        raise
    return connection


def _set_local(options: str) -> Iterator[sql.Composed]:
    """Translate startup options to SET LOCAL. `set_config` would fix the snapshot too early."""
    for name, escaped in _SETTING.findall(options):
        name, values = name.replace("-", "_").lower(), [re.sub(r"\\(.)", r"\1", escaped)]
        if name == "search_path":
            found = _SCHEMA_NAME.findall(values[0])
            values = [quoted.replace('""', '"') or bare.lower() for quoted, bare in found] or [""]
        yield sql.SQL("SET LOCAL {} = {}").format(
            sql.Identifier(*name.split(".")), sql.SQL(", ").join(map(sql.Literal, values))
        )
