"""Hosts the server's application in this process, and signs in to its site."""

import re
import socket
import threading
from contextlib import ExitStack, contextmanager

import httpx2 as httpx
import uvicorn
from support import eventually

from thoughtline.interfaces.web.app import build_app


class Site:
    def __init__(self, url, stack):
        self.url, self._stack = url, stack

    def client(self, token=None):
        """Its paths are below /ui. `submit` posts a form as the site's own pages do."""
        client = self._stack.enter_context(httpx.Client(base_url=self.url, follow_redirects=True))
        if token:
            page = client.post("/sign-in", data={"token": token.secret}).text
            client.csrf = re.search(r'name="csrf" value="(\w+)"', page)[1]
            client.submit = lambda path, **form: client.post(
                path, data={"csrf": client.csrf} | form
            )
        return client


@contextmanager
def hosting(memory, listener=None):
    """It runs no jobs. It listens on a free port, unless it is given a socket."""
    config = uvicorn.Config(build_app(memory, "127.0.0.1"), log_config=None, lifespan="off")
    server = uvicorn.Server(config)
    with listener or socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
        eventually(lambda: server.started)
        try:
            with ExitStack() as stack:
                yield Site(f"http://127.0.0.1:{listener.getsockname()[1]}/ui", stack)
        finally:
            server.should_exit = server.force_exit = True
            thread.join()
