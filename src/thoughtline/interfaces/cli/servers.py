"""The verbs that run until they are stopped."""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from thoughtline.errors import InvalidInput
from thoughtline.interfaces.cli.app import expose, open_memory
from thoughtline.interfaces.cli.terminal import warn
from thoughtline.memory import Memory, store_of
from thoughtline.settings import Settings, load_settings
from thoughtline.telemetry import exporting


def mcp(given: dict[str, str]) -> None:
    """Serve MCP on standard input and output."""
    from thoughtline.interfaces.agents.backend import Backend, prompt_backend
    from thoughtline.interfaces.agents.listener import answering_hooks

    if (settings := load_settings(given)).server_url:
        from thoughtline.interfaces.mcp.proxy import serve_proxy

        with answering_hooks(settings, prompt_backend):
            serve_proxy(settings)
        return
    with open_memory(given) as memory, exporting():
        from thoughtline.interfaces.agents.local_backend import LocalBackend
        from thoughtline.interfaces.mcp.server import serve_stdio

        def backend(hook: Settings) -> Backend:
            return LocalBackend(store_of(memory).using(hook.project, None))

        memory.warm_up()
        with answering_hooks(settings, backend):
            serve_stdio(memory)


def serve(memory: Memory, *, host: str = "127.0.0.1", port: int = 8765) -> None:
    """Serve REST, MCP and the admin site over HTTP.

    Args:
        host: The address to listen on.
        port: The port to listen on. 0 takes a free one.
    """
    from thoughtline.interfaces.web import app
    from thoughtline.interfaces.web.app import build_app

    def announce(url: str) -> None:
        warn(f"Serving on {url}, with the site at /ui, MCP at /mcp and REST at /openapi.json.")
        if all(token.revoked_at for token in memory.tokens.list()):
            warn("Every call needs a token. Make one with `thoughtline tokens create NAME`.")

    with _until_stopped(memory):
        app.serve(memory, build_app(memory, host), host, port, announce)


def ui(memory: Memory, *, port: int = 0, browser: bool = True) -> None:
    """Open the admin site on this store, signed in as its owner.

    Args:
        port: The port to listen on. 0 takes a free one.
        browser: Whether to open a browser.
    """
    with _until_stopped(memory):
        _open_site(memory, port, browser)


def demo(settings: dict[str, str], *, port: int = 0, browser: bool = True) -> None:
    """Open the admin site on a scratch store with sample data.

    Args:
        port: The port to listen on. 0 takes a free one.
        browser: Whether to open a browser.
    """
    from thoughtline.interfaces.demo import sample_store

    warn("Filling a scratch store. It is deleted when you stop this.")
    with sample_store(settings) as memory, _until_stopped(memory):
        _open_site(memory, port, browser)


def _open_site(memory: Memory, port: int, browser: bool) -> None:
    import webbrowser

    from thoughtline.interfaces.web import app
    from thoughtline.interfaces.web.site.auth import KeyAuth
    from thoughtline.interfaces.web.site.router import HOST, build_site

    auth = KeyAuth(memory)

    def announce(url: str) -> None:
        warn(f"The site is at {auth.link(url)} until you press Ctrl-C.")
        if browser:  # Opening may wait until the browser is closed.
            once = auth.link(url, once=True)
            threading.Thread(target=webbrowser.open, args=(once,), daemon=True).start()

    app.serve(memory, build_site(memory, auth), HOST, port, announce)


def worker(memory: Memory) -> None:
    """Run schedules and jobs."""
    if not memory.settings.run_jobs:
        raise InvalidInput("run_jobs is off, so a worker would do nothing. Switch it on.")
    with _until_stopped(memory):
        memory.warm_up()
        warn("Waiting for jobs. `thoughtline jobs` shows them.")
        while True:
            time.sleep(0.5)  # A signal that reaches another thread does not end a sleep.


@contextmanager
def _until_stopped(memory: Memory) -> Iterator[None]:
    """Treat SIGTERM and Ctrl-C as a normal end. A running job goes back into the queue."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with exporting(), memory, suppress(KeyboardInterrupt):
        yield


expose("mcp", mcp, opens=False)
expose("serve", serve)
expose("ui", ui)
expose("demo", demo, opens=False)
expose("worker", worker)
