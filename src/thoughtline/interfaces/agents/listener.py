"""Answers prompt hooks inside `thoughtline mcp`, for as long as that runs. See `relay.py`."""

import marshal
import os
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from thoughtline.interfaces.agents import relay
from thoughtline.interfaces.agents.backend import Backend
from thoughtline.interfaces.agents.events import PROMPT, read_event
from thoughtline.interfaces.agents.hooks import answer, encoded, unavailable
from thoughtline.interfaces.options import settings_in
from thoughtline.settings import AGENT_CHILD, Settings, load_settings

_OWN_SETTINGS = (
    *("project", "workspace", "actor", "toolsets", "run_jobs", "threads"),
    *("hook_brief_budget", "hook_prompt_budget", "hook_timeout"),
)
"""A hook may differ from the server in these. Any other difference could change the answer."""
_SHARED_VARIABLES = "HOME", "XDG_CONFIG_HOME", "THOUGHTLINE_CONFIG", AGENT_CHILD


@contextmanager
def answering_hooks(settings: Settings, backend: Callable[[Settings], Backend]) -> Iterator[None]:
    """Listen on a socket of this user's. Where there can be none, hooks do their own work."""
    folder = Path(relay.socket_folder())
    # A hook gives an embedding endpoint less time than the server does, and then uses keywords.
    is_wanted = not (settings.embedding_url or os.environ.get(AGENT_CHILD))
    with ExitStack() as stack:
        with suppress(OSError):
            if is_wanted and hasattr(socket, "AF_UNIX"):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            if is_wanted and relay.is_private(str(folder)):
                path = folder / f"{relay.folder_prefix()}{os.urandom(3).hex()}"
                server = stack.enter_context(socket.socket(socket.AF_UNIX))
                server.bind(str(path))
                stack.callback(path.unlink, missing_ok=True)
                server.listen()
                listener = _Listener(settings, backend)
                threading.Thread(target=listener.serve, args=[server], daemon=True).start()
        yield


class _Listener:
    def __init__(self, settings: Settings, backend: Callable[[Settings], Backend]) -> None:
        self._settings, self._backend = settings, backend

    def serve(self, server: socket.socket) -> None:
        with suppress(OSError):  # The socket was closed.
            while True:
                threading.Thread(target=self._talk, args=[server.accept()[0]], daemon=True).start()

    def _talk(self, hook: socket.socket) -> None:
        """Hanging up before ACCEPT leaves the event to the hook, which reports what is wrong."""
        hook.settimeout(relay.FIRST_TIMEOUT)
        with suppress(Exception), hook, hook.makefile("rb") as incoming:
            package, arguments, environ, folder, started, payload = marshal.load(incoming)
            event = read_event(payload, environ, Path(folder))
            given = settings_in(arguments)
            if package != relay.PACKAGE or event.name != PROMPT or given is None:
                return
            settings = load_settings(given, environ)
            if not self._is_same_memory(settings, environ, folder):
                return
            hook.sendall(relay.ACCEPT + str(settings.hook_timeout).encode())
            if incoming.read(1) != relay.GO:
                return
            try:
                output = encoded(answer(event, settings, started, self._backend)), b""
            except Exception as error:
                output = b"", f"{unavailable(error)}\n".encode(errors="replace")
            hook.sendall(marshal.dumps(output))

    def _is_same_memory(self, settings: Settings, environ: Mapping[str, str], folder: str) -> bool:
        own = {name: getattr(self._settings, name) for name in _OWN_SETTINGS}
        is_relative = "://" not in settings.db and not Path(settings.db).expanduser().is_absolute()
        return (
            msgspec.structs.replace(settings, **own) == self._settings
            and all(environ.get(name) == os.environ.get(name) for name in _SHARED_VARIABLES)
            and not (is_relative and Path(folder) != Path.cwd())
        )
