"""A prompt's hook has the running MCP server answer, and does the work itself if none will."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import COMMAND, ROOT, eventually, fill

from thoughtline import Memory

pytestmark = pytest.mark.on("sqlite")

EVENTS = json.loads((ROOT / "tests/hook_events.json").read_text())


@pytest.fixture(autouse=True)
def sockets(monkeypatch):
    """A socket's path may have about a hundred bytes, which is less than pytest's folders."""
    monkeypatch.setenv("THOUGHTLINE_HOOK_TIMEOUT", "120")
    monkeypatch.setenv("THOUGHTLINE_EMBEDDING_MODEL", "none")
    with tempfile.TemporaryDirectory() as state:
        monkeypatch.setenv("XDG_STATE_HOME", state)
        yield Path(state, "thoughtline/sockets")


@contextmanager
def session(sockets):
    with subprocess.Popen([*COMMAND, "mcp"], stdin=subprocess.PIPE) as server:
        eventually(lambda: [*sockets.glob("*")])
        yield server


def prompt(text, *flags, session="monday", **variables):
    """The context that a hook gives, and whether its own process has opened the store."""
    event = EVENTS["UserPromptSubmit"] | {"cwd": ".", "session_id": session, "prompt": text}
    # A busy test machine must not be taken for a suspended server.
    code = (
        "from thoughtline.interfaces.agents import relay; from thoughtline.cli import main\n"
        f"relay.ACCEPT_SECONDS = {variables.pop('patience', 60)}; main()"
    )
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", code, "hook", *flags],
        input=json.dumps(event),
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=True,
    )
    given = json.loads(done.stdout or "{}").get("hookSpecificOutput", {})
    return given.get("additionalContext", ""), "sqlalchemy" in done.stderr


def test_the_server_answers_as_the_hook_would(plain, sockets, tmp_path):
    fill(plain)
    plain.using(project="blog").capture("The blog's backups go to tape.")
    alone, is_own_work = prompt("when do backups run?", session="alone")
    assert ("02:00" in alone, is_own_work) == (True, True)
    with session(sockets):
        assert prompt("when do backups run?") == (alone, False)
        assert prompt("and when do the backups run?") == ("", False)
        context, is_own_work = prompt("where do backups go?", "--project", "blog")
        assert ("tape" in context, is_own_work) == (True, False)
        (tmp_path / "CLAUDE.md").write_text("Logs are kept for ninety days.")
        assert prompt("how long are logs kept?") == ("", False)
        assert prompt("who owns billing?", THOUGHTLINE_HOOK_PROMPT_BUDGET="0") == ("", False)
        assert sockets.stat().st_mode & 0o077 == 0
    assert [*sockets.iterdir()] == []


def test_the_hook_does_the_work_if_the_server_is_not_for_it_or_is_away(plain, sockets, new_store):
    fill(plain)
    with Memory.open(other := new_store()) as memory:
        memory.capture("Backups run at noon.")

    def own_answer(session, *flags, **options):
        context, is_own_work = prompt("when do backups run?", *flags, session=session, **options)
        return context if is_own_work else ""

    with session(sockets) as server:
        assert "noon" in own_answer("another store", "--db", str(other))
        sockets.chmod(0o750)
        assert "02:00" in own_answer("open to others")
        sockets.chmod(0o700)
        server.send_signal(signal.SIGSTOP)
        try:
            assert "02:00" in own_answer("suspended", patience=0.2)
        finally:
            server.kill()
    assert "02:00" in own_answer("killed")
    assert [*sockets.iterdir()] == []
