"""Turns a request into an operation's arguments, and its result or error into a response."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from anyio import to_thread
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from thoughtline import errors
from thoughtline.errors import InvalidInput, shown
from thoughtline.memory import Memory
from thoughtline.operations.operation import Operation, public_error

_STATUS = {
    errors.InvalidInput: 400,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.StoreError: 503,
    errors.ModelError: 503,
    errors.ThoughtlineError: 500,
}
_HEADERS = {401: {"WWW-Authenticate": 'Bearer realm="thoughtline"'}, 503: {"Retry-After": "1"}}
_REFUSALS = {
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    405: "WrongMethod",
    413: "TooLarge",
    421: "WrongHost",
    429: "TooManyRequests",
    503: "Unavailable",
}


@dataclass(frozen=True, slots=True)
class Failure:
    error: str
    """The error's class, such as `NotFound`."""
    message: str


def respond(
    result: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    always = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    body = msgspec.json.encode(result)
    return Response(body, status, {**always, **(headers or {})}, "application/json")


def fail(error: Exception) -> Response:
    return respond(*failure_of(error))


def failure_of(error: Exception) -> tuple[Failure, int, Mapping[str, str] | None]:
    """The body, status and headers with which to answer an error."""
    if isinstance(error, HTTPException):
        return Failure(_REFUSALS[error.status_code], error.detail), error.status_code, error.headers
    said = public_error(error)
    status = next(status for kind, status in _STATUS.items() if isinstance(said, kind))
    return Failure(type(said).__name__, str(said)), status, _HEADERS.get(status)


def has_body(operation: Operation) -> bool:
    """True if the arguments come in a JSON body, and false if in the query string."""
    return operation.method in ("POST", "PATCH")


def check_only_project(request: Request) -> None:
    """Refuse other query parameters, or a misspelled `?project=` would use the default project."""
    if stray := next((name for name in request.query_params if name != "project"), None):
        raise InvalidInput(
            f"The URL takes project, but not {shown(stray)}. Arguments go in the JSON body."
        )


async def perform(operation: Operation, request: Request, memory: Memory) -> Response:
    pairs = [pair for pair in request.query_params.multi_items() if pair[0] != "project"]
    if has_body(operation):
        check_only_project(request)
        pairs = [*decode_object(await read_body(request, memory.settings.max_body_bytes)).items()]
    given: dict[str, Any] = {}
    for name, value in [*pairs, *request.path_params.items()]:
        if name == "project":
            raise InvalidInput("project is in the body. Put it in the URL, as ?project=NAME.")
        if given.setdefault(name, value) != value:
            raise InvalidInput(f"{shown(name)} is given twice, with different values. Give one.")
    if not has_body(operation):
        given |= {name: _object(name, given[name]) for name in given.keys() & operation.objects}
    return await to_thread.run_sync(lambda: respond(operation.call(memory, given)))


async def read_body(request: Request, limit: int) -> bytearray:
    too_large = HTTPException(413, f"The body is over {limit:,} bytes. Send it in parts.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return body


def _object(name: str, text: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InvalidInput(f'{name} must be a JSON object, like {{"a": 1}}. {error}.') from None


def decode_object(body: bytearray) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body or b"{}", type=dict[str, Any])
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise InvalidInput(f"The body must be a JSON object, in UTF-8. {error}.") from None
    except RecursionError:
        raise InvalidInput("The body is nested too deeply. Flatten it.") from None
