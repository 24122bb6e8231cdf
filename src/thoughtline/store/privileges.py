"""Finds and revokes the privileges that other PostgreSQL roles have on the store's tables."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from sqlalchemy import Connection, text

from thoughtline.store.schema import VERSION_TABLE
from thoughtline.store.tables import metadata

# The schema may also hold other programs' tables, which are left alone.
_OURS = re.compile(
    rf"({'|'.join(metadata.tables)})(_key_seq)?"
    rf"|{VERSION_TABLE}|passage_terms|vectors_[0-9a-f]{{12}}"
)
_HERE = "relnamespace = to_regnamespace(quote_ident(current_schema()))"
_RELATIONS = text(f"SELECT relname FROM pg_class WHERE {_HERE}")
_GRANTS = text(f"""SELECT DISTINCT coalesce(quote_ident(rolname), 'PUBLIC'), relname, privilege_type
    FROM pg_class c
    CROSS JOIN LATERAL (
        SELECT relacl UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = c.oid
    ) lists (acl)
    CROSS JOIN LATERAL aclexplode(acl)
    LEFT JOIN pg_roles r ON r.oid = grantee
    WHERE {_HERE} AND grantee <> relowner
        AND (grantee = 0 OR NOT pg_has_role(grantee, 'USAGE') OR pg_has_role(relowner, 'USAGE'))
        AND coalesce(rolname, 'PUBLIC') <> ALL(:trusted || ARRAY[current_user::text])
    ORDER BY 1, 2, 3""")
_WIDE_ROLES = text("""SELECT r.rolname, wide.rolname FROM pg_roles r, pg_roles wide
    WHERE wide.rolname IN ('pg_read_all_data', 'pg_write_all_data')
        AND pg_has_role(r.oid, wide.oid, 'MEMBER') AND r.rolcanlogin AND NOT r.rolsuper
        AND r.rolname <> ALL(:trusted || ARRAY[current_user::text])
    ORDER BY 1, 2""")

Grants = dict[str, dict[str, list[str]]]
"""The privileges by role and then by table. A role's name is quoted for SQL."""


def untrusted_grants(connection: Connection, trusted: Collection[str]) -> Grants:
    """What is granted to roles other than the owner, the connected role and the `trusted` ones.

    If the connected role works through a group role's privileges, that group is trusted too.
    """
    found: Grants = defaultdict(lambda: defaultdict(list))
    for role, table, privilege in connection.execute(_GRANTS, {"trusted": [*trusted]}):
        if _OURS.fullmatch(table):
            found[role][table].append(privilege)
    return found


def wide_roles(connection: Connection, trusted: Collection[str]) -> list[tuple[str, str]]:
    """Untrusted roles that need no grant, each with the predefined role that it is a member of."""
    return [(role, wide) for role, wide in connection.execute(_WIDE_ROLES, {"trusted": [*trusted]})]


def describe(role: str, tables: Mapping[str, list[str]]) -> str:
    """Say what a role may do, with the tables that matter most as examples."""
    examples = [name for name in ("thoughts", "tokens") if name in tables] or [min(tables)]
    listed = "; ".join(f"{name}: {', '.join(tables[name])}" for name in examples)
    who = "Every role (PUBLIC)" if role == "PUBLIC" else f"The role {role}"
    return f"{who} has privileges on {len(tables)} of the store's tables and sequences ({listed})."


def revoke(connection: Connection, role: str, tables: Collection[str]) -> None:
    """Revoke everything on `tables` from `role`. Only their owner can."""
    if tables:
        statement = f"REVOKE ALL ON {', '.join(tables)} FROM {role} CASCADE"
        connection.connection.cursor().execute(statement)


@contextmanager
def without_default_grants(connection: Connection, trusted: Collection[str]) -> Iterator[None]:
    """Revoke what ALTER DEFAULT PRIVILEGES grants on the tables that the block creates.

    A role that already had privileges on `thoughts` keeps the new ones: it may be a server's role,
    which an upgrade must not lock out. `doctor` reports it.
    """
    before = {*connection.scalars(_RELATIONS)}
    yield
    for role, tables in untrusted_grants(connection, trusted).items():
        if "thoughts" not in before & tables.keys():
            revoke(connection, role, tables.keys() - before)
