"""Adds Thoughtline to an agent client's settings, and removes it again."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from thoughtline.errors import Forbidden, InvalidInput
from thoughtline.interfaces.agents import clients, config_files
from thoughtline.interfaces.agents.clients import Client, find_client
from thoughtline.interfaces.agents.config_files import Hooks, Part, Permissions, Plan, Server
from thoughtline.interfaces.agents.gemini_policy import plan_policy
from thoughtline.interfaces.agents.team_tokens import (
    check_token,
    check_url,
    is_loopback,
    saved_token,
)
from thoughtline.models.agent_clients import AGENTS
from thoughtline.operations.remote import OPERATIONS
from thoughtline.projects import DEFAULT_PROJECT, project_of, top_of
from thoughtline.settings import APP, load_settings, saved_setting

__all__ = ["Edit", "Setup", "connect", "disconnect"]

CONNECT_SECONDS = 10


class Edit(msgspec.Struct, frozen=True):
    """A change to one settings file. `diff` shows only Thoughtline's entries, without secrets."""

    path: str
    diff: str


class Setup(msgspec.Struct, frozen=True):
    """The result of `connect` or `disconnect`. `edits` is empty if no file had to change."""

    client: str
    edits: tuple[Edit, ...]
    dry_run: bool
    notes: tuple[str, ...]


def connect(
    client: str,
    settings: Mapping[str, Any] | None = None,
    *,
    url: str | None = None,
    token: str | None = None,
    hooks: bool = True,
    allow: bool = True,
    llm: bool | None = None,
    here: bool = False,
    dry_run: bool = False,
) -> Setup:
    """Configure a client to start Thoughtline's MCP server, replacing any earlier options.

    Args:
        client: `claude-code`, `claude-desktop`, `cursor`, `vscode`, `codex`, `gemini-cli` or
            `opencode`.
        settings: Settings to put on the server's command line, such as `db` and `project`.
        url: A team server, which the tools and hooks then use in place of a local store.
        token: That server's token. It is tried, and saved in a file that only the user can read.
            Default: the one saved earlier.
        hooks: Whether the client also gets hooks, if it has any. False removes earlier ones.
        allow: Whether Claude Code or Gemini CLI may call the tools that only read or add without
            asking. False takes that back.
        llm: True makes this client the LLM, under the user's own sign-in, by setting `llm_agent`
            in Thoughtline's settings file. False takes that back, and None leaves it as it is.
            Only for Claude Code and Codex.
        here: Write the current repository's settings file, not the user's, and use this
            repository's project unless `settings` names one. The hooks are the user's, and stay
            as they are. Only for Cursor and VS Code.
        dry_run: Return the edits without writing them.

    Raises:
        InvalidInput: The client is unknown or does not support `here` or `llm`, a setting is
            invalid or holds a credential, or `llm` is true while an endpoint is the LLM.
        Conflict: A settings file cannot be parsed or written, changed during the call, or has
            a different server under Thoughtline's name.
        Unauthorized: The team server refuses the token, or there is none.
        StoreError: The team server does not answer.
    """
    found, given = find_client(client), dict(settings or {})
    file = _file(found, here)
    if here and given.get("project") is None:
        given["project"] = project_of(Path())
    if (url := load_settings(given).server_url if url is None else url) is not None:
        given["server_url"] = url = check_url(url)
        if llm or given.get("db"):
            raise InvalidInput("A team server has its own store and LLM. Leave out --db and --llm.")
    flags = clients.flags(given)
    variables, notes = ({}, []) if found.passes_variables else clients.variables(given)
    server = Server(found.section, _entry(found, given, flags, notes), variables, found.defaults)
    if found.workspace_file:  # An editor's hooks lack the shell's variables, as its servers do.
        flags = [*clients.flags(clients.as_settings(variables)), *flags]
    hook = [*clients.program(), "hook", *flags] if hooks else []
    if hook and found.name == "codex":
        notes.append("Codex runs new or changed hooks only once you trust them: type /hooks in it.")
    rules = _rules(load_settings(given).toolsets) if allow else []
    choice = None if llm is None else _llm_on(found, given, notes) if llm else _llm_off(found)
    if url and not dry_run:
        token = saved_token(url) if token is None else check_token(token)
        notes += _try_server(found, given, token, here)
    login = config_files.plan_login(file, url, token)
    return _apply(found, [login, *_plans(found, file, server, hook, rules), choice], dry_run, notes)


def disconnect(client: str, *, here: bool = False, dry_run: bool = False) -> Setup:
    """Remove the MCP server, hooks and permissions from a client's settings. The store stays.

    If Thoughtline's settings file makes this client the LLM, that setting is removed too. So is
    a team server's token, once no client uses it.

    Args:
        client: `claude-code`, `claude-desktop`, `cursor`, `vscode`, `codex`, `gemini-cli` or
            `opencode`.
        here: Edit the current repository's settings file, not the user's.
        dry_run: Return the edits without writing them.

    Raises:
        InvalidInput: The client is unknown, or does not support `here`.
        Conflict: A settings file cannot be parsed or written, or changed during the call.
    """
    found = find_client(client)
    file = _file(found, here)
    plans = _plans(found, file, Server(found.section, defaults=found.defaults), [], [])
    login = config_files.plan_login(file, None, None)
    return _apply(found, [*plans, _llm_off(found), login], dry_run, [])


def _try_server(client: Client, given: Mapping[str, Any], token: str, here: bool) -> list[str]:
    """Raise unless the team server accepts the token, and return what the user should know."""
    from thoughtline.interfaces.agents.team_server import TeamServer  # It is slow to load.

    settings = load_settings(given)
    follows_folder = client.starts_in_project or client.workspace_file or given.get("workspace")
    if not (follows_folder or given.get("project")):
        settings = msgspec.structs.replace(settings, project=DEFAULT_PROJECT)
    with closing(TeamServer(settings, CONNECT_SECONDS, token)) as server:
        access = server.access(in_project=False)
        notes = [
            f"{server.url} knows this token as {access['name']}, with {access['rights']} rights."
        ]
        try:
            notes.append(f"From this folder, the project there is {server.access()['project']}.")
        except Forbidden as error:
            notes.append(f"From this folder, the memory will not work. {error}")
    if server.url.startswith("http:") and not is_loopback(server.url):
        notes.append(
            "Over http, the token and your conversations travel unencrypted. Prefer https."
        )
    if here:
        notes.append("The hooks are set for all repositories, so --here leaves them as they are.")
    return notes


def _entry(
    client: Client, given: Mapping[str, Any], flags: list[str], notes: list[str]
) -> dict[str, Any]:
    words = [*clients.program(), "mcp", *flags]
    if not (client.starts_in_project or given.get("project") or given.get("workspace")):
        if client.workspace_file:  # The editor fills this in for each window.
            words += ["--set", "workspace=${workspaceFolder}"]
        else:
            notes.append(
                f"{client.title} starts the server outside your repositories, where the project is"
                f" {DEFAULT_PROJECT!r}. For another, add --project NAME."
            )
    if client.type == "local":
        return {"type": client.type, "command": words}
    kind = {"type": client.type} if client.type else {}
    return kind | {"command": words[0], "args": words[1:]}


def _rules(toolsets: Sequence[str] | None = None) -> list[str]:
    """Claude Code's names for the tools that only read or add. None stands for every toolset."""
    return [
        f"mcp__{APP}__{name}"
        for name, tool in OPERATIONS.items()
        if tool.tool_arguments is not None and tool.effect != "alters"
        if toolsets is None or tool.toolset in (None, *map(str.lower, toolsets))
    ]


def _llm_on(client: Client, given: Mapping[str, Any], notes: list[str]) -> Plan | None:
    if client.name not in AGENTS:
        raise InvalidInput(f"--llm is for Claude Code and Codex. Leave it out for {client.title}.")
    settings = load_settings(given)
    if settings.llm_url:
        raise InvalidInput("An endpoint is the LLM already. Remove llm_url, or leave --llm out.")
    override = given.get("llm_agent") or os.environ.get("THOUGHTLINE_LLM_AGENT")
    if override not in (None, "", client.name):
        raise InvalidInput(
            f"A flag or a variable sets llm_agent to {override}, which would override"
            " the settings file. Remove it, or leave --llm out."
        )
    notes.append(
        f"With {client.title} as the LLM, Thoughtline makes up to"
        f" {settings.llm_agent_daily_calls:,} calls a day under your sign-in."
        " `thoughtline doctor` tries it, and `thoughtline stats` shows what was spent."
    )
    return config_files.plan_setting("llm_agent", client.name)


def _llm_off(client: Client) -> Plan | None:
    is_llm = saved_setting("llm_agent") == client.name
    return config_files.plan_setting("llm_agent", None) if is_llm else None


def _file(client: Client, here: bool) -> Path:
    if not here:
        return client.file
    if client.workspace_file is None:
        raise InvalidInput(f"--here is for Cursor and VS Code. Leave it out for {client.title}.")
    return top_of(Path()) / client.workspace_file


def _plans(
    client: Client, file: Path, server: Server, hook: list[str], rules: list[str]
) -> list[Plan | None]:
    parts: dict[Path, list[Part]] = {file: [server]}
    if client.hooks and file == client.file:
        parts.setdefault(client.hooks.file, []).append(Hooks(client.hooks, hook))
    if client.permissions_file:
        parts.setdefault(client.permissions_file, []).append(Permissions(_rules(), rules))
    plugin = config_files.plan_plugin(client.plugin_file, hook) if client.plugin_file else None
    tools = [rule.removeprefix(f"mcp__{APP}__") for rule in rules]
    policy = plan_policy(client.policy_file, tools) if client.policy_file else None
    return [*(config_files.plan(path, each) for path, each in parts.items()), plugin, policy]


def _apply(client: Client, planned: list[Plan | None], dry_run: bool, notes: list[str]) -> Setup:
    plans = [plan for plan in planned if plan]
    if not dry_run:
        config_files.write(plans)
    edits = tuple(Edit(str(plan.path), plan.diff) for plan in plans)
    if client.note and edits:
        notes = [*notes, client.note]
    return Setup(client.title, edits, dry_run, tuple(notes))
