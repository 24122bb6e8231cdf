"""Opens the database that a path or a URL names."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from thoughtline.errors import InvalidInput, StoreError, missing_extra
from thoughtline.store.database import Database
from thoughtline.store.sqlite import SQLite
from thoughtline.text.values import check_name

_POSTGRES = ("postgresql", "postgres", "postgresql+psycopg")
_MEANT_FOR_POSTGRES = re.compile(r"\s*(postgres(ql)?(\+\w+)?:|(host|dbname|user)\s*=)", re.I)


def open_database(
    db: str, pool_size: int, trusted_roles: Collection[str] = (), create: bool = True
) -> Database:
    scheme, is_url, _ = db.strip().partition("://")
    if is_url and scheme.lower() in _POSTGRES:
        try:
            from thoughtline.store.postgres import PostgreSQL
        except ImportError as error:
            raise missing_extra("PostgreSQL", "postgres") from error
        return PostgreSQL(db.strip(), pool_size, trusted_roles, create)
    if is_url and not db.strip().startswith("sqlite:///"):
        raise InvalidInput(f"Cannot open {scheme}:// URLs. Give a path or a postgresql:// URL.")
    if _MEANT_FOR_POSTGRES.match(db):  # It may hold a password, so it is not quoted.
        raise InvalidInput("db is not a URL. Write it like postgresql://user@host:5432/database.")
    path = check_name(db, "db", 4096).removeprefix("sqlite:///")
    if path == ":memory:":
        raise InvalidInput(
            "A store cannot be :memory:. Give a path, perhaps in a temporary folder."
        )
    file = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (it never raises)
    if not create and not os.path.exists(file):  # noqa: PTH110 (nor does this)
        raise StoreError(
            f"There is no store at {file}. Check the path. `capture` starts a new one."
        )
    return SQLite(file)
