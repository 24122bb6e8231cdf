"""The routes that a load balancer polls: /healthz and /readyz. Neither needs a token."""

from dataclasses import asdict

from anyio import to_thread
from starlette.requests import Request
from starlette.responses import Response

from thoughtline.doctor import readiness
from thoughtline.errors import StoreError
from thoughtline.interfaces.web.rest import failure_of, respond
from thoughtline.memory import Memory, store_of


async def alive(_: Request) -> Response:
    return respond({"status": "ok"})


async def ready(memory: Memory, request: Request) -> Response:
    """A degraded server answers 200: it is of use, and the others probably have the same fault."""
    try:
        problems = await to_thread.run_sync(readiness.problems, store_of(memory))
    except StoreError as error:
        failure, status, headers = failure_of(error)
        said = {"status": "unready", "problems": {"store": failure.message}}
        return respond(said | asdict(failure), status, headers)
    if not problems:
        return await alive(request)
    is_unready = any(each.status == "error" for each in problems)
    body = {
        "status": "unready" if is_unready else "degraded",
        "problems": {each.name: each.detail for each in problems},
    }
    return respond(body, 503 if is_unready else 200)
