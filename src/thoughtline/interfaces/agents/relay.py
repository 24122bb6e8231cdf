"""Hands a hook's event to a running `thoughtline mcp`, which has the model and the index loaded.

This runs at every prompt, so it imports next to nothing, not even pathlib. `listener.py` is the
other end:

    hook: the request    server: ACCEPT, or it hangs up    hook: GO    server: the hook's output

The server waits for GO so that an event is never handled both there and in the hook's process.
"""

import _socket
import marshal
import os
import select
import sys
import time
from io import BytesIO, TextIOWrapper
from zlib import crc32

ACCEPT, GO = b"a", b"g"
MAX_PAYLOAD = 20_000_000
FIRST_TIMEOUT = 5.0
"""A hook's time limit in seconds, until the setting `hook_timeout` has been read."""
ACCEPT_SECONDS = 0.5
"""How long all servers together may take to accept. One may be suspended with its agent."""
PACKAGE = os.path.dirname(os.path.realpath(__file__))
"""Tells one installation from another."""


def socket_folder() -> str:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.join(state, "thoughtline", "sockets")


def is_private(folder: str) -> bool:
    """True if no other user can enter the folder. Windows has no such sockets."""
    if not (hasattr(_socket, "AF_UNIX") and os.path.isdir(folder)):
        return False
    status = os.lstat(folder)
    return status.st_uid == os.getuid() and not status.st_mode & 0o077


def folder_prefix() -> str:
    """Starts a socket's name, so that a hook can try the server of its own folder first."""
    return f"{crc32(os.fsencode(os.getcwd())):08x}"


def relay(arguments: list[str]) -> bool:
    """Have a server answer the event on standard input. If False, the event is still there."""
    started, folder = time.time() - time.process_time(), socket_folder()
    if {"-h", "--help"} & {*arguments} or not is_private(folder):
        return False
    try:
        own, here = folder_prefix(), os.getcwd()
        names = sorted(os.listdir(folder), key=lambda name: not name.startswith(own))
    except OSError:
        return False
    if not names:
        return False
    if (payload := _read_input()) is None:
        return True
    request = marshal.dumps((PACKAGE, arguments, dict(os.environ), here, started, payload))
    until = time.monotonic() + ACCEPT_SECONDS
    for name in names:
        left = until - time.monotonic()
        if left > 0 and _ask(os.path.join(folder, name), request, left):
            return True
    sys.stdin = TextIOWrapper(BytesIO(payload))
    return False


def _read_input() -> bytes | None:
    """None if the client does not finish writing in time."""
    payload, until = bytearray(), time.monotonic() + FIRST_TIMEOUT
    while select.select([0], [], [], max(0, until - time.monotonic()))[0]:
        if not (part := os.read(0, min(1 << 20, MAX_PAYLOAD - len(payload)))):
            return bytes(payload)
        payload += part
    return None


def _ask(path: str, request: bytes, seconds: float) -> bool:
    """Print the server's answer. False if the server has not taken the event."""
    server, is_taken = _socket.socket(_socket.AF_UNIX), False
    try:
        server.settimeout(seconds)
        server.connect(path)
        server.sendall(request)
        if not (accepted := server.recv(64)).startswith(ACCEPT):
            return False
        server.sendall(GO)
        is_taken = True
        server.settimeout(float(accepted[1:]))
        output = b"".join(iter(lambda: server.recv(1 << 16), b""))
        for stream, text in zip((sys.stdout, sys.stderr), marshal.loads(output), strict=True):
            stream.buffer.write(text)
            stream.flush()
    except ConnectionRefusedError:
        _remove(path)
    except (OSError, EOFError):
        pass
    finally:
        server.close()
    return is_taken


def _remove(path: str) -> None:
    """Remove the socket of a server that was killed."""
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.unlink(path)
    except OSError:
        pass
