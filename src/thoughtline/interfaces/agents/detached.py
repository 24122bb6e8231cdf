"""Starts the background processes to which hooks leave their slow work."""

import subprocess
import sys

import msgspec

from thoughtline.settings import Settings


def start_detached(module: str, settings: Settings) -> None:
    """Run a module that outlives the hook. Settings may hold a password, so they go by a pipe."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        # With DETACHED_PROCESS, the Python that a venv's launcher starts would open a console.
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0)
        | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    assert process.stdin
    with process.stdin as pipe:
        pipe.write(msgspec.json.encode(settings))


def given_settings() -> Settings:
    """In a detached process, the settings that it was started with."""
    return msgspec.json.decode(sys.stdin.buffer.read(), type=Settings)
