"""The verbs that connect an agent's client to Thoughtline, and the hook that the client runs."""

import os
import re
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from thoughtline.errors import ThoughtlineError
from thoughtline.interfaces.cli.app import expose
from thoughtline.interfaces.cli.parameters import Syntax
from thoughtline.interfaces.cli.terminal import agrees, safe, say, warn

if TYPE_CHECKING:
    from thoughtline.clients import Setup

_COLOURS = {"+": "green", "-": "red"}


def _show(done: str, idle: str, setup: "Setup") -> None:
    for edit in setup.edits:
        click.secho(safe(edit.path), bold=True)
        for line in safe(edit.diff).split("\n"):
            click.secho(line, fg=_COLOURS.get(line[:1]))
        say("")
    for note in setup.notes:
        say(note)
    if not setup.edits:
        say(f"Nothing to change: {setup.client} {idle}.")
    elif setup.dry_run:
        say("Nothing was changed. Run it without --dry-run to apply this.")
    else:
        say(f"{setup.client} is {done}. Restart it to load the change.")


def connect(
    settings: dict[str, str],
    client: str,
    *,
    url: str | None = None,
    hooks: bool = True,
    allow: bool = True,
    download: bool = True,
    llm: bool | None = None,
    here: bool = False,
    dry_run: bool = False,
) -> "Setup":
    """Set up a client to use the MCP server.

    Args:
        client: claude-code, claude-desktop, cursor, vscode, codex, gemini-cli or opencode.
        url: Use this team server in place of a local store. Its token is asked for, or read from
            standard input or THOUGHTLINE_TOKEN.
        hooks: Whether the client gets the hooks too.
        allow: Whether Claude Code or Gemini CLI may call tools that only read or add unasked.
        download: Whether to download the local models now. A client may lack your proxy settings.
        llm: Whether this client is the LLM, under your sign-in (Claude Code and Codex). Without
            either flag, a terminal asks.
        here: Only for this repository (Cursor and VS Code).
        dry_run: Only show the change.
    """
    from thoughtline import clients
    from thoughtline.interfaces.agents.clients import llm_offer
    from thoughtline.settings import load_settings

    apply = partial(clients.connect, client, settings, hooks=hooks, allow=allow, here=here)
    if (url := load_settings(settings).server_url if url is None else url) is not None:
        planned = apply(url=url, llm=llm, dry_run=True)  # Any error comes before a question.
        if dry_run:
            return planned
        _announce_permissions(planned)
        return apply(url=url, token=_read_token(), llm=llm)
    if not dry_run:
        _announce_permissions(apply(llm=llm, dry_run=True))  # Any error comes before a question.
        if download:
            _download_models(settings)
    if llm is not None or not (offer := llm_offer(client, settings)):
        return apply(llm=llm, dry_run=dry_run)
    if not dry_run and sys.stdin.isatty() and sys.stderr.isatty():
        return apply(llm=agrees(f"{offer} Turn that on?") or None)
    setup = apply(dry_run=dry_run)
    return replace(setup, notes=(*setup.notes, f"{offer} To turn that on, add --llm."))


def _read_token() -> str | None:
    """It is no option, because every process can see a command line. None keeps the saved one."""
    if token := os.environ.get("THOUGHTLINE_TOKEN"):
        return token
    if not sys.stdin.isatty():
        return sys.stdin.buffer.readline(1000).decode(errors="replace").strip() or None
    question = "The server's token (Enter keeps a saved one)"
    return click.prompt(question, "", hide_input=True, show_default=False, err=True) or None


def _announce_permissions(planned: "Setup") -> None:
    diffs = "\n".join(edit.diff for edit in planned.edits)
    # A rule in Claude Code's settings, or a line in the list of Gemini CLI's policy.
    if tools := re.findall(
        r'^\+(?: *"mcp__thoughtline__|  "(?=\w+",$))(\w+)"', diffs, re.MULTILINE
    ):
        warn(
            f"{planned.client} will be allowed to call these tools without asking. They only read"
            f" or add: {', '.join(tools)}. To be asked each time, connect with --no-allow."
        )


def _download_models(given: dict[str, str]) -> None:
    from thoughtline.models.embedder import Embedder
    from thoughtline.models.local import LocalModel
    from thoughtline.settings import load_settings

    settings = load_settings(given)
    names = [name for name in (settings.inference_model, settings.reranker) if name]
    if settings.embedding_model != "none" and not settings.embedding_url:
        names.insert(0, Embedder(settings).name)
    for name in names:
        if name != "none" and not (model := LocalModel(name, settings)).is_cached:
            warn(f"Downloading the model {name}. This happens once.")
            try:
                model.load()
            except ThoughtlineError as error:
                warn(f"{error} Thoughtline works without it. To try again, run connect again.")


def disconnect(
    _: dict[str, str], client: str, *, here: bool = False, dry_run: bool = False
) -> "Setup":
    """Remove the server and the hooks from a client. The store stays.

    Args:
        client: claude-code, claude-desktop, cursor, vscode, codex, gemini-cli or opencode.
        here: Only for this repository (Cursor and VS Code).
        dry_run: Only show the change.
    """
    from thoughtline import clients

    return clients.disconnect(client, here=here, dry_run=dry_run)


def hook(given: dict[str, Any]) -> None:
    """Answer a client's hook event on standard input. It always exits with 0."""
    from thoughtline.interfaces.agents.hook_process import run_hook

    run_hook(given)


_show_connected = partial(_show, "connected", "is connected already")
_show_disconnected = partial(_show, "disconnected", "has no entry that connect wrote")
expose("connect", connect, _show_connected, syntax={"llm": Syntax("--llm/--no-llm")}, opens=False)
expose("disconnect", disconnect, _show_disconnected, opens=False)
expose("hook", hook, opens=False)
