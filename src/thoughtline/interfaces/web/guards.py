"""Checks each HTTP request's host, origin and token, and applies the rate limit."""

from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit

from anyio import to_thread
from starlette.exceptions import HTTPException
from starlette.requests import Request

from thoughtline.access import PREFIX, TICKET_PREFIX
from thoughtline.errors import Forbidden, InvalidInput, Unauthorized, shown
from thoughtline.interfaces.web.oauth.server import resource_server
from thoughtline.interfaces.web.rate_limit import RateLimit
from thoughtline.memory import Memory, store_of

LOOPBACK = {"localhost", "127.0.0.1", "::1"}
NO_PROJECT = ""
"""Where a call is counted if its project is refused, so that it costs no project its allowance."""


class Guard:
    def __init__(self, memory: Memory, bound: str) -> None:
        self._memory = memory
        settings = memory.settings
        self._hosts = LOOPBACK | {bound.lower(), *_hosts(settings.allowed_hosts)}
        self.oauth = resource_server(memory)
        if self.oauth:
            self._hosts.update(_hosts([self.oauth.resource]))
        self.origins = [*_origins(settings.allowed_origins)]
        self._limit = RateLimit(store_of(memory).database, settings.rate_limit)

    def check_source(self, request: Request) -> None:
        """Reject an unknown Host (DNS rebinding) or Origin (a request from another site)."""
        host = request.headers.get("host", "").lower()
        own_address, _ = request.scope["server"]
        if _hostname(f"//{host}") not in {*self._hosts, own_address}:
            message = f"This server does not answer as {shown(host)}. Add it to allowed_hosts."
            raise HTTPException(421, message)
        origin = request.headers.get("origin")
        known = [None, f"http://{host}", f"https://{host}", *self.origins]
        if origin not in known and _hostname(str(origin)) not in LOOPBACK:
            message = f"Pages of {shown(origin)} may not call this server. See allowed_origins."
            raise HTTPException(403, message)

    async def authenticate(self, request: Request) -> Memory:
        """Return a `Memory` with the rights of the request's token, in the requested project."""
        view = await self.sign_in(request)
        return await to_thread.run_sync(self.admit, view, request.query_params.getlist("project"))

    def admit(self, view: Memory, projects: Sequence[str] = ()) -> Memory:
        """Switch to the requested project, and count the call there. It uses the database."""
        try:
            if len(projects) > 1:
                raise InvalidInput("project is given more than once. A call works on one project.")
            view = view.using(project=projects[0]) if projects else view
        except (InvalidInput, Forbidden):
            self.count_outside_projects(view)
            raise
        project = NO_PROJECT if store_of(view).lacks_project else view.project
        self._limit.count_call(view.actor, project)
        return view

    async def sign_in(self, request: Request, scheme: str = "bearer") -> Memory:
        """Return a `Memory` with the rights of the request's token: ours, or the provider's."""
        given, _, secret = request.headers.get("authorization", "").partition(" ")
        is_sent, secret = given.lower() in ("bearer", scheme), secret.strip()
        try:
            if not is_sent:
                raise Unauthorized(
                    "Send a token, as `Authorization: Bearer TOKEN`."
                    " `thoughtline tokens create NAME` makes one."
                )
            if self.oauth and not secret.startswith((PREFIX, TICKET_PREFIX)):
                return await self.oauth.sign_in(secret)
            return await to_thread.run_sync(self._memory.sign_in, secret)
        except Unauthorized as error:
            self.count_anonymous(request)
            if self.oauth:
                challenge = self.oauth.challenge("invalid_token" if is_sent else None)
                raise HTTPException(401, str(error), challenge) from None
            raise

    def count_outside_projects(self, view: Memory) -> None:
        """Count a call that reached no project. It uses the database."""
        self._limit.count_call(view.actor, NO_PROJECT)

    def count_anonymous(self, request: Request) -> None:
        self._limit.count_failure(request.client.host if request.client else "")


def _hostname(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


def _hosts(given: Iterable[str]) -> Iterable[str]:
    for host in given:
        name = _hostname(host if "//" in host else f"//{host}")
        if not name or "*" in name:
            raise InvalidInput(f"allowed_hosts cannot hold {shown(host)}. List each name in full.")
        yield name


def _origins(given: Iterable[str]) -> Iterable[str]:
    for origin in given:
        if not _hostname(origin) or "*" in origin or origin.rstrip("/").count("/") != 2:
            raise InvalidInput(
                f"allowed_origins cannot hold {shown(origin)}. Write it like https://example.com."
            )
        yield origin.lower().rstrip("/")
