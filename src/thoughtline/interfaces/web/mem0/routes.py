"""mem0's routes. They all end in a slash, so none of them is also one of our own."""

import ast
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, get_type_hints

import msgspec
from anyio import to_thread
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp

from thoughtline.errors import InvalidInput, shown
from thoughtline.interfaces.web import rest
from thoughtline.interfaces.web.guards import Guard
from thoughtline.interfaces.web.mem0 import operations
from thoughtline.interfaces.web.mem0.additions import add
from thoughtline.interfaces.web.mem0.arguments import Arguments, Json, read_arguments, unsupported
from thoughtline.interfaces.web.mem0.caller import Caller

_Operation = Callable[[Caller, Any], Any]
_Handler = Callable[[Request], Awaitable[ASGIApp]]

_SERVED: dict[str, dict[str, _Operation]] = {
    "/v1/ping/": {"GET": operations.ping},
    "/v3/memories/add/": {"POST": add},
    "/v3/memories/search/": {"POST": operations.search},
    "/v3/memories/": {"POST": operations.get_all},
    "/v1/memories/": {"DELETE": operations.delete_all},
    "/v1/memories/{memory_id}/": {
        "GET": operations.get,
        "PUT": operations.update,
        "DELETE": operations.delete,
    },
    "/v1/memories/{memory_id}/history/": {"GET": operations.history},
    "/v1/batch/": {"PUT": operations.update_many, "DELETE": operations.delete_many},
    "/v2/entities/{type}/{name:path}/": {"DELETE": operations.delete_user},
}
_OLDER = "older routes. Upgrade mem0ai, to 2.0 in Python or 3.0 in JavaScript"
_REFUSED = {
    "/v1/memories/": _OLDER,
    "/v1/memories/{memory_id}/": _OLDER,
    "/v2/memories/{rest:path}": _OLDER,
    "/v1/entities/{rest:path}": "users() and reset(). GET /v1/projects lists the users",
    "/v2/entities/{type}/{name:path}/": "profiles",
    "/v2/profiles/{rest:path}": "profiles",
    "/v1/event/{rest:path}": "events. The memories are stored when add returns",
    "/v1/events/": "events. The memories are stored when add returns",
    "/v1/exports/{rest:path}": "exports",
    "/v1/summary/": "summaries",
    "/v1/feedback/": "feedback",
    "/api/v1/webhooks/{rest:path}": "webhooks",
    "/api/v1/orgs/{rest:path}": "organizations, projects and their settings",
}
_METHODS = "GET", "POST", "PUT", "PATCH", "DELETE"


def mem0_routes(guard: Guard) -> dict[str, dict[str, _Handler]]:
    """The handlers by path and method."""
    routes: dict[str, dict[str, _Handler]] = {}
    for path, methods in _SERVED.items():
        for method, operation in methods.items():
            kind = get_type_hints(operation).get("given", Arguments)
            routes.setdefault(path, {})[method] = partial(_serve, guard, operation, kind)
    for path, feature in _REFUSED.items():
        routes[path] = dict.fromkeys(_METHODS, partial(_refuse, feature)) | routes.get(path, {})
    return routes


async def _serve(
    guard: Guard, operation: _Operation, kind: type[Arguments], request: Request
) -> Response:
    try:
        caller = Caller(await guard.sign_in(request, "token"), guard.admit)
        body = await rest.read_body(request, caller.memory.settings.max_body_bytes)

        def perform() -> Response:
            try:
                result = operation(caller, read_arguments(_given(request, body), kind))
            finally:
                if not caller.was_counted:
                    guard.count_outside_projects(caller.memory)
            if operation is operations.get_all:
                for name in ("next", "previous"):
                    page = result[name]
                    result[name] = page and str(request.url.include_query_params(page=page))
            return rest.respond(result)

        return await to_thread.run_sync(perform)
    except ClientDisconnect:
        raise
    except Exception as error:
        return _fail(error)


async def _refuse(feature: str, _: Request) -> Response:
    return _fail(unsupported(feature))


def _fail(error: Exception) -> Response:
    failure, status, headers = rest.failure_of(error)
    return rest.respond({"error": failure.error, "detail": failure.message}, status, headers)


def _given(request: Request, body: bytearray) -> Json:
    """The arguments in the body, the query string and the path."""
    given = rest.decode_object(body)
    query = [
        (name, _literal(name, text) if name in ("filters", "metadata") else text)
        for name, text in request.query_params.multi_items()
    ]
    for name, value in [*query, *request.path_params.items()]:
        if given.setdefault(name, value) != value:
            raise InvalidInput(f"{shown(name)} is given twice, with different values. Give one.")
    return given


def _literal(name: str, text: str) -> Any:
    """An object in a query string. mem0's Python client writes it as Python does, not as JSON."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        pass
    try:
        return msgspec.json.decode(msgspec.json.encode(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise InvalidInput(f"{name} cannot be {shown(text)}. Give a JSON object.") from None
