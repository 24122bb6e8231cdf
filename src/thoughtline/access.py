"""API tokens, which grant part of the owner's rights, and tickets (a token's browser sessions)."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

from sqlalchemy import bindparam, delete, insert, select, update

from thoughtline.errors import Conflict, Forbidden, InvalidInput, NotFound, Unauthorized, shown
from thoughtline.records import Rights, Token
from thoughtline.session import Session
from thoughtline.store.grants import Grant
from thoughtline.store.prepared import Prepared
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import tickets, tokens
from thoughtline.text.times import DAY, now, to_datetime
from thoughtline.text.values import check_choice, check_flag, check_name, check_project

PREFIX = "thln_"
TICKET_PREFIX = "thlt_"
TICKET_DAYS = 7
MAX_NAME = 100

_VALID = tokens.c.revoked_at.is_(None)
_BY_DIGEST = Prepared(select(tokens).where(tokens.c.digest == bindparam("digest"), _VALID))
_BY_TICKET = Prepared(
    select(tokens)
    .join(tickets)
    .where(tickets.c.digest == bindparam("digest"), tickets.c.expires_at > bindparam("now"), _VALID)
)


def create(
    session: Session,
    name: str,
    rights: str,
    projects: Sequence[str] | None,
    all_projects: bool,
    write_global: bool,
) -> Token:
    session.grant.require("admin")
    secret = PREFIX + secrets.token_hex(24)
    row: dict[str, Any] = {
        "name": check_name(name, "name", MAX_NAME),
        "digest": _digest(secret),
        "rights": check_choice(rights, "rights", get_args(Rights)),
        "projects": _projects(session, projects, check_flag(all_projects, "all_projects")),
        "write_global": check_flag(write_global, "write_global"),
        "created_at": now(),
    }
    if write_global and row["rights"] == "read":
        raise InvalidInput("A read token cannot write to the global scope. Give it write rights.")
    if not session.grant.covers(row["projects"], write_global):
        raise Forbidden(
            "A token cannot make one for more projects than its own, or give write_global without"
            " having it. Ask for less."
        )
    session = _journal_for(session, row["projects"])
    with session.write("create_token") as writer:
        if writer.connection.scalar(select(tokens.c.key).filter_by(name=row["name"]).where(_VALID)):
            raise Conflict(f"There is a token {shown(name)} already. Revoke it, or rename this.")
        made = writer.connection.execute(insert(tokens).values(row).returning(tokens)).one()
        writer.record(tokens, session.project, made.key, None, {"name": made.name})
    return replace(_token(made), secret=secret)


def revoke(session: Session, name: str) -> Token:
    session.grant.require("admin")
    named = tokens.c.name == check_name(name, "name", MAX_NAME)
    missing = NotFound(f"There is no valid token {shown(name)}. `tokens` lists them.")
    with session.database.read() as connection:
        found = connection.execute(select(tokens).where(named, _VALID)).first()
    if found is None or not session.grant.covers(found.projects, found.write_global):
        raise missing
    session = _journal_for(session, found.projects)
    statement = update(tokens).filter_by(key=found.key).where(_VALID).values(revoked_at=now())
    with session.write("revoke_token") as writer:
        if (row := writer.connection.execute(statement.returning(tokens)).first()) is None:
            raise missing
        writer.record(tokens, session.project, row.key, {"name": row.name}, None)
    return _token(row)


def listed(session: Session) -> list[Token]:
    session.grant.require("admin")
    with session.database.read() as connection:
        rows = connection.execute(select(tokens).order_by(tokens.c.key))
        return [_token(row) for row in rows if session.grant.covers(row.projects, row.write_global)]


def _journal_for(session: Session, projects: Sequence[str] | None) -> Session:
    """The session that records a change to a token, so that no other user's history names it."""
    is_apps = session.lacks_project or not session.grant.has("owner")
    if projects and (is_apps or session.project not in projects):
        return session.using(projects[0], None)
    return session


def sign_in(session: Session, secret: str) -> Session:
    """Return a session with the rights of a token or ticket.

    It stays in the current project if the token allows that, and else uses the token's first.
    In strict mode, it has no project unless the token is for just one.
    """
    is_ticket = str(secret).startswith(TICKET_PREFIX)
    row = _find(session, _BY_TICKET if is_ticket else _BY_DIGEST, secret)
    token = _token(row)
    return act_as(session, token.name, Grant(token.rights, token.projects, token.write_global))


def act_as(session: Session, actor: str, grant: Grant) -> Session:
    """Return a session for a caller whose identity has been verified, with only `grant`."""
    session.grant.require("owner")
    projects = grant.projects or [session.project]
    project = session.project if session.project in projects else projects[0]
    lacks_project = session.settings.strict_projects and len(grant.projects or ()) != 1
    return replace(session, project=project, actor=actor, grant=grant, lacks_project=lacks_project)


def open_ticket(session: Session, secret: str) -> str:
    """Exchange a token for a ticket. Tickets cannot be exchanged, so a stolen one still expires."""
    row = _find(session, _BY_DIGEST, secret)
    ticket = TICKET_PREFIX + secrets.token_hex(24)
    new = {"digest": _digest(ticket), "token_key": row.key, "expires_at": now() + TICKET_DAYS * DAY}
    with session.database.write() as connection:
        connection.execute(delete(tickets).where(tickets.c.expires_at <= now()))
        connection.execute(insert(tickets).values(new))
    return ticket


def close_ticket(session: Session, ticket: str) -> None:
    session.grant.require("owner")
    with session.database.write() as connection:
        connection.execute(delete(tickets).filter_by(digest=_digest(str(ticket))))


def _find(session: Session, statement: Prepared, secret: str) -> Any:
    session.grant.require("owner")
    with session.database.read() as connection:
        rows = statement.rows(connection, digest=_digest(str(secret)), now=now())
    if not rows:
        raise Unauthorized(
            "The token is unknown or revoked. `thoughtline tokens create` makes one."
        )
    return rows[0]


def _projects(session: Session, projects: Sequence[str] | None, every: bool) -> list[str] | None:
    if every and projects is not None:
        raise InvalidInput("Give a token either some projects or all projects, not both.")
    if projects is None:
        return None if every else [session.in_project().project]
    names = [projects] if isinstance(projects, str) else projects
    if not isinstance(names, list | tuple) or not names:
        raise InvalidInput(f"projects cannot be {shown(projects)}. Give a list of names.")
    if "*" in names:
        raise InvalidInput("projects takes no wildcard. Ask for all projects (--all-projects).")
    return list(dict.fromkeys(check_project(name) for name in names))


def _digest(secret: str) -> str:
    """Hash a secret for storage. Its 192 random bits need neither a salt nor a slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _token(row: AnyRow) -> Token:
    return Token(
        name=row.name,
        rights=row.rights,
        projects=None if row.projects is None else tuple(row.projects),
        write_global=row.write_global,
        created_at=to_datetime(row.created_at),
        revoked_at=to_datetime(row.revoked_at) if row.revoked_at else None,
    )
