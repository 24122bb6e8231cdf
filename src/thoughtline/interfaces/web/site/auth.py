"""Browser authentication: signing in with a token or a local key, the cookie, and CSRF checks."""

import hmac
import secrets
from collections.abc import Mapping
from typing import Protocol
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from thoughtline.access import TICKET_DAYS, close_ticket, open_ticket
from thoughtline.errors import Forbidden, Unauthorized
from thoughtline.interfaces.web.site.request_context import ROOT
from thoughtline.memory import Memory, store_of


def ticket_of(request: Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def set_ticket(request: Request, response: Response, ticket: str) -> None:
    """Store the ticket in the browser's cookie. An empty ticket deletes the cookie."""
    # Behind a proxy that ends TLS, only the browser knows the scheme.
    origin = request.headers.get("origin", "")
    is_secure = request.url.scheme == "https" or origin.startswith("https:")
    seconds = TICKET_DAYS * 86_400 if ticket else 0
    response.set_cookie(
        _cookie_name(request),
        ticket,
        seconds,
        path=ROOT,
        secure=is_secure,
        httponly=True,
        samesite="lax",
    )


def csrf_token(ticket: str) -> str:
    return hmac.new(ticket.encode(errors="replace"), b"form", "sha256").hexdigest()


def check_origin(request: Request) -> None:
    """Reject a form that comes from another origin, including another port on this host."""
    if site := request.headers.get("sec-fetch-site"):
        is_own = site == "same-origin"
    else:
        origin = request.headers.get("origin")
        is_own = not origin or urlsplit(origin).netloc == request.headers.get("host")
    if not is_own:
        raise Forbidden("This form was sent from another site. Nothing was done.")


class StaleForm(Forbidden):
    """The form was opened under another sign-in than the present one."""


def check_csrf(ticket: str, form: Mapping[str, str]) -> None:
    if not hmac.compare_digest(form.get("csrf", "").encode(), csrf_token(ticket).encode()):
        raise StaleForm("This form is from an earlier sign-in. Go back, reload it, and try again.")


def _cookie_name(request: Request) -> str:
    """The session cookie's name. It includes the port, as browsers share cookies between ports."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"thoughtline_{port}" if port.isascii() and port.isdigit() else "thoughtline"


class Authenticator(Protocol):
    """Exchanges a secret for a ticket (a session id), so that the cookie never holds the secret."""

    memory: Memory
    is_local: bool

    def sign_in(self, secret: str) -> str: ...

    def authenticate(self, ticket: str) -> Memory: ...

    def sign_out(self, ticket: str) -> None: ...


class TokenAuth:
    is_local = False

    def __init__(self, memory: Memory) -> None:
        self.memory = memory

    def sign_in(self, secret: str) -> str:
        return open_ticket(store_of(self.memory), secret)

    def authenticate(self, ticket: str) -> Memory:
        return self.memory.sign_in(ticket)

    def sign_out(self, ticket: str) -> None:
        close_ticket(store_of(self.memory), ticket)


class KeyAuth:
    """Signs in the local owner with a random key, since other local users can reach the port too.

    Keys and tickets are kept in memory, and end with the process.
    """

    is_local = True

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._keys: dict[str, bool] = {}
        self._tickets: set[str] = set()

    def link(self, url: str, *, once: bool = False) -> str:
        """A sign-in URL. Use `once` for a URL that will be visible in the list of processes."""
        self._keys[key := secrets.token_urlsafe(24)] = once
        return f"{url}{ROOT}/sign-in?key={key}"

    def sign_in(self, secret: str) -> str:
        if secret not in self._keys:
            raise Unauthorized("That link has been used, or is from an earlier run.")
        if self._keys[secret]:
            del self._keys[secret]
        self._tickets.add(ticket := secrets.token_urlsafe(24))
        return ticket

    def authenticate(self, ticket: str) -> Memory:
        if ticket not in self._tickets:
            raise Unauthorized("This browser is not signed in.")
        return self.memory

    def sign_out(self, ticket: str) -> None:
        self._tickets.discard(ticket)
