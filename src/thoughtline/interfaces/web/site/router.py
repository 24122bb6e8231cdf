"""Routes the site's requests: runs the security checks, calls the page, and renders the result."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from anyio import to_thread
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Mount, Route, compile_path
from starlette.staticfiles import StaticFiles

from thoughtline.errors import Forbidden, InvalidInput, StoreError, Unauthorized
from thoughtline.interfaces.web.guards import Guard
from thoughtline.interfaces.web.rest import failure_of, read_body
from thoughtline.interfaces.web.site import (
    auth,
    pages,  # noqa: F401 (registers the pages)
)
from thoughtline.interfaces.web.site.auth import Authenticator
from thoughtline.interfaces.web.site.renderer import render
from thoughtline.interfaces.web.site.request_context import (
    NEEDS,
    PAGES,
    ROOT,
    Handler,
    Page,
    Redirect,
    RequestContext,
    local_url,
)
from thoughtline.memory import Memory, store_of
from thoughtline.records import Rights

HOST = "127.0.0.1"
MAX_FIELDS = 100
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self';"
        " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_Form = dict[str, str]
_Answer = Callable[[Request, _Form], Response]


def build_site(memory: Memory, authenticator: Authenticator) -> Starlette:
    """The site without REST or MCP, for use on the local machine."""
    return Starlette(routes=site_routes(Guard(memory, HOST), authenticator))


def site_routes(guard: Guard, authenticator: Authenticator) -> list[BaseRoute]:
    site = _Site(guard, authenticator)
    files = StaticFiles(directory=Path(__file__).with_name("static"))
    return [
        site.route("/", lambda *_: Redirect(ROOT), "GET"),
        site.route(f"{ROOT}/", lambda *_: Redirect(ROOT), "GET"),
        Mount(f"{ROOT}/static", files),
        site.route(f"{ROOT}/sign-in", site.sign_in, "GET", "POST"),
        site.route(f"{ROOT}/sign-out", site.sign_out, "POST"),
        *(site.route(ROOT + path, partial(site.handle, own), *own) for path, own in PAGES.items()),
        site.route(ROOT + "/{_:path}", partial(site.handle, {"GET": _no_page}), "GET"),
    ]


class _Site:
    def __init__(self, guard: Guard, authenticator: Authenticator) -> None:
        self._guard, self._auth = guard, authenticator

    def route(self, path: str, answer: _Answer, *methods: str) -> Route:
        return Route(path, partial(self._respond, answer), methods=[*methods])

    def sign_in(self, request: Request, form: _Form) -> Response:
        query = request.query_params
        # Tokens are never accepted in a URL. The local key is, as it ends with the process.
        secret = form.get("token", query.get("key") if self._auth.is_local else None)
        values = {"is_local": self._auth.is_local}
        if secret is None:
            return _show(None, Page("sign_in", values))
        try:
            ticket = self._auth.sign_in(secret.strip())
        except Unauthorized as error:
            self._guard.count_anonymous(request)
            return _show(None, Page("sign_in", values, error))
        self._auth.sign_out(auth.ticket_of(request))
        asked = local_url(query.get("next", "")) or ROOT
        is_open = _may_open(self._auth.authenticate(ticket), asked)
        response = Redirect(asked if is_open else f"{ROOT}?refused=yes")
        auth.set_ticket(request, response, ticket)
        return response

    def sign_out(self, request: Request, _: _Form) -> Response:
        """It takes no CSRF token, so that it also works from a tab of an earlier sign-in."""
        self._auth.sign_out(auth.ticket_of(request))
        response = Redirect(f"{ROOT}/sign-in")
        auth.set_ticket(request, response, "")
        return response

    def handle(self, handlers: dict[str, Handler], request: Request, form: _Form) -> Response:
        if "token" not in form:
            return self._handle(handlers, request, form, auth.ticket_of(request))
        try:  # The form comes from the page `unsaved`, with the token to sign in again.
            ticket = self._auth.sign_in(form["token"].strip())
        except Unauthorized as error:
            self._guard.count_anonymous(request)
            return self._unsaved(None, request, form, error)
        self._auth.sign_out(auth.ticket_of(request))
        response = self._handle(handlers, request, form | {"csrf": auth.csrf_token(ticket)}, ticket)
        auth.set_ticket(request, response, ticket)
        return response

    def _handle(
        self, handlers: dict[str, Handler], request: Request, form: _Form, ticket: str
    ) -> Response:
        is_post, has_text = request.method == "POST", bool(form.get("content", "").strip())
        try:
            memory = self._auth.authenticate(ticket)
        except Unauthorized:
            self._guard.count_anonymous(request)
            if has_text:
                ended = Unauthorized("Your sign-in has ended, so this is not saved yet.")
                return self._unsaved(None, request, form, ended)
            asked = form.get("back", "") if is_post else f"{request.url.path}?{request.url.query}"
            return Redirect(f"{ROOT}/sign-in?{urlencode({'next': asked})}")
        if memory.settings.strict_projects:  # Each page shows its project, and each link names it.
            memory = memory.using(project=memory.project)
        query = {name: value for name, value in request.query_params.items() if value.strip()}
        path, csrf = request.scope["path"].removeprefix(ROOT), auth.csrf_token(ticket)
        ctx = RequestContext(memory, path, query, form, csrf)
        try:
            project = query.get("project") or ctx.inspect.home_project()
            ctx = replace(ctx, memory=self._guard.admit(memory, [project]))
            ctx.inspect.require(_needed_for(path))
            if is_post:
                auth.check_csrf(ticket, form)
            answer = handlers["POST" if is_post else "GET"](ctx, *request.path_params.values())
            return answer if isinstance(answer, Redirect) else _show(ctx, answer)
        except Exception as error:
            if isinstance(error, HTTPException) and error.status_code == 429:
                raise  # The page's frame would cost the queries that the limit is to spare.
            if has_text:
                return self._unsaved(ctx, request, form, error)
            return _show(ctx, Page("problem", problem=error))

    def _unsaved(
        self, ctx: RequestContext | None, request: Request, form: _Form, problem: Exception
    ) -> Response:
        """Give typed text back, with a way to send it again unless that would fail again."""
        resend = local_url(f"{quote(request.scope['path'])}?{request.url.query}")
        if isinstance(problem, auth.StaleForm):
            problem = Forbidden("This form is from an earlier sign-in, so it is not saved yet.")
        elif not isinstance(problem, Unauthorized | StoreError):
            resend = None
        values = {"form": form, "resend": resend, "is_local": self._auth.is_local}
        return _show(ctx, Page("unsaved", values, problem))

    async def _respond(self, answer: _Answer, request: Request) -> Response:
        try:
            self._guard.check_source(request)
            form = await self._form(request) if request.method == "POST" else {}
            response = await to_thread.run_sync(answer, request, form)
        except ClientDisconnect:
            response = Response(status_code=400)
        except Exception as error:
            response = _show(None, Page("problem", problem=error))
        response.headers.update(HEADERS)
        return response

    async def _form(self, request: Request) -> _Form:
        auth.check_origin(request)
        body = await read_body(request, self._auth.memory.settings.max_body_bytes)
        try:
            fields = parse_qsl(body.decode(), True, errors="strict", max_num_fields=MAX_FIELDS)
        except ValueError:
            raise InvalidInput("That is not one of this site's forms. Nothing was done.") from None
        return {name: value.replace("\r\n", "\n") for name, value in fields}


def _needed_for(path: str) -> Rights:
    matching = (needs for pattern, needs in NEEDS.items() if compile_path(pattern)[0].match(path))
    return next(matching, "read")


def _may_open(memory: Memory, url: str) -> bool:
    parts, grant = urlsplit(url), store_of(memory).grant
    project = dict(parse_qsl(parts.query)).get("project", memory.project)
    return grant.sees(project) and grant.has(_needed_for(parts.path.removeprefix(ROOT)))


def _show(ctx: RequestContext | None, page: Page) -> Response:
    failure, status, headers = failure_of(page.problem) if page.problem else (None, 200, None)
    return HTMLResponse(render(page.template, ctx, failure, page.values), status, headers)


def _no_page(*_: object) -> Page:
    raise HTTPException(404, "There is no such page.")
