"""Builds and serves the ASGI application. Its only state between requests is the rate limit."""

import socket
from collections.abc import Awaitable, Callable
from functools import partial

import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from thoughtline.errors import InvalidInput, shown
from thoughtline.interfaces.mcp.server import build_server
from thoughtline.interfaces.web import openapi, probes, rest
from thoughtline.interfaces.web.guards import Guard
from thoughtline.interfaces.web.mem0.routes import mem0_routes
from thoughtline.interfaces.web.rest import fail, respond
from thoughtline.interfaces.web.site.auth import TokenAuth
from thoughtline.interfaces.web.site.router import site_routes
from thoughtline.memory import Memory
from thoughtline.operations.operation import Operation, log
from thoughtline.plugin.installed import all_operations, complaints
from thoughtline.telemetry import continuing
from thoughtline.text.values import check_count, check_name

GRACE_SECONDS = 20
KEEP_ALIVE_SECONDS = 75
"""Longer than load balancers' idle timeouts, so that they never reuse a closing connection."""

_Handler = Callable[[Request], Awaitable[ASGIApp]]


class _Endpoint:
    """Dispatches a request by its HTTP method, and turns any error into a JSON response."""

    def __init__(self, guard: Guard | None, **handlers: _Handler) -> None:
        self._guard, self._handlers = guard, handlers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        with continuing(request.headers):
            try:
                response = await self._answer(request)
            except ClientDisconnect:
                return
            except Exception as error:
                response = fail(error)
            await response(scope, receive, send)

    async def _answer(self, request: Request) -> ASGIApp:
        if self._guard:
            self._guard.check_source(request)
        if not self._handlers:
            raise HTTPException(404, "There is no such route. /openapi.json lists them.")
        handler = self._handlers.get("GET" if request.method == "HEAD" else request.method)
        if handler is None:
            allowed = ", ".join(self._handlers)
            raise HTTPException(405, f"This route takes {allowed}.", {"Allow": allowed})
        return await handler(request)


def build_app(memory: Memory, host: str) -> Starlette:
    for complaint in complaints():
        log.warning("%s", complaint)
    guard, description = Guard(memory, host), openapi.document()
    sessions = StreamableHTTPSessionManager(
        build_server(
            lambda context: context.request.state.memory,  # type: ignore[union-attr]
            memory.settings.toolsets,
            remote=True,
        ),
        stateless=True,
        json_response=True,
        max_request_body_size=memory.settings.max_body_bytes,
    )

    async def mcp(request: Request) -> ASGIApp:
        request.state.memory = await guard.authenticate(request)
        rest.check_only_project(request)
        return sessions.handle_request

    async def perform(operation: Operation, request: Request) -> ASGIApp:
        return await rest.perform(operation, request, await guard.authenticate(request))

    async def describe(_: Request) -> ASGIApp:
        return respond(description)

    guarded: dict[str, dict[str, _Handler]] = {
        # The SDK rejects GET and DELETE, but a client without a token should get a 401 first.
        **{path: dict.fromkeys(["POST", "GET", "DELETE"], mcp) for path in ("/mcp", "/mcp/")},
        "/openapi.json": {"GET": describe},
    }
    if guard.oauth:
        guarded |= {path: {"GET": answer} for path, answer in guard.oauth.routes().items()}
    guarded |= mem0_routes(guard)
    for each in all_operations().values():
        guarded.setdefault(each.path, {})[each.method] = partial(perform, each)
    routes = [
        # No host check here: a load balancer may use any name for this machine.
        Route("/healthz", _Endpoint(None, GET=probes.alive)),
        Route("/readyz", _Endpoint(None, GET=partial(probes.ready, memory))),
        *(Route(path, _Endpoint(guard, **handlers)) for path, handlers in guarded.items()),
        *site_routes(guard, TokenAuth(memory)),
    ]
    cors = Middleware(
        CORSMiddleware,
        allow_origins=guard.origins,
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=["Retry-After", "WWW-Authenticate"],
    )
    app = Starlette(routes=routes, middleware=[cors], lifespan=lambda _: sessions.run())
    app.router.redirect_slashes, app.router.default = False, _Endpoint(guard)
    return app


def serve(
    memory: Memory, app: ASGIApp, host: str, port: int, announce: Callable[[str], None]
) -> None:
    """Serve `app`. On SIGINT or SIGTERM, finish the running requests and re-raise the signal."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    with _listen(check_name(host, "host"), check_count(port, "port", 0, 65_535)) as listener:
        memory.warm_up()
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise InvalidInput(
            f"Cannot listen on {shown(host)}, port {port}: {error}. Change --host or --port."
        ) from None
    # Connections inherit this. Without it, a response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
