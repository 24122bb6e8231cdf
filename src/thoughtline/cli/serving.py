"""The verbs that run until they are stopped."""

import logging
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

from thoughtline.cli.app import verb
from thoughtline.cli.parameters import Option
from thoughtline.cli.terminal import warn
from thoughtline.errors import InvalidInput
from thoughtline.observing import exporting

if TYPE_CHECKING:
    from thoughtline.memory import Memory


@verb(print)
def mcp(memory: "Memory") -> None:
    """Serve MCP on standard input and output."""
    from thoughtline.mcp.server import serve_stdio

    with exporting():
        serve_stdio(memory)


@verb(print)
def serve(
    memory: "Memory",
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(help="0 takes a free one.")] = 8765,
) -> None:
    """Serve REST and MCP over HTTP."""
    from thoughtline.web import serving

    def announce(url: str) -> None:
        warn(f"Serving on {url}, with MCP at /mcp and REST described at /openapi.json.")
        if all(token.revoked_at for token in memory.tokens.list()):
            warn("Every call needs a token. Make one with `thoughtline tokens create NAME`.")

    with _until_stopped(memory):
        serving.serve(memory, host, port, announce)


@verb(print)
def worker(memory: "Memory") -> None:
    """Run schedules and jobs."""
    if not memory.settings.run_jobs:
        raise InvalidInput("run_jobs is off, so a worker would do nothing. Switch it on.")
    with _until_stopped(memory):
        memory.warm_up()
        warn("Waiting for jobs. `thoughtline jobs` shows them.")
        while True:
            time.sleep(0.5)  # A signal that reaches another thread does not end a sleep.


@contextmanager
def _until_stopped(memory: "Memory") -> Iterator[None]:
    """SIGTERM and Ctrl-C are the normal way to end. A job in hand is put back."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with exporting(), memory, suppress(KeyboardInterrupt):
        yield
