"""The supported agent clients: where each keeps its settings, and how it starts Thoughtline."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from thoughtline.errors import InvalidInput, shown
from thoughtline.models.agent_clients import AGENTS
from thoughtline.settings import APP, Settings, config_path, load_settings
from thoughtline.text.secrets import mask

HOOK_SECONDS = 10


@dataclass(frozen=True)
class HookFormat:
    """Where and how a client lists its hooks."""

    file: Path
    timeouts: Mapping[str, int]  # By event, in the client's own unit.
    takes_args: bool = False  # A hook can be a program and its arguments, which needs no shell.
    grouped: bool = True  # An event lists groups of hooks, rather than the hooks themselves.
    header: Mapping[str, Any] = field(default_factory=dict)  # Keys that the file must have.


@dataclass(frozen=True)
class Client:
    name: str
    title: str
    file: Path
    section: str = "mcpServers"
    type: str | None = "stdio"
    defaults: Mapping[str, Any] = field(default_factory=dict)  # For the entry. The user's own win.
    hooks: HookFormat | None = None
    plugin_file: Path | None = None
    permissions_file: Path | None = None
    policy_file: Path | None = None
    workspace_file: str | None = None
    starts_in_project: bool = False
    passes_variables: bool = False
    note: str | None = None


def client_names() -> list[str]:
    return [client.name for client in _clients()]


def find_client(name: str) -> Client:
    clients = _clients()
    for client in clients:
        if re.sub(r"[\s_-]", "", name.lower()) == client.name.replace("-", ""):
            return client
    names = ", ".join(client.name for client in clients)
    raise InvalidInput(f"There is no client {shown(name)}. Choose from {names}.")


def llm_offer(name: str, given: Mapping[str, Any]) -> str | None:
    """The offer to make this client the LLM. None if it cannot be one, or if there is an LLM."""
    client, settings = find_client(name), load_settings(given)
    if client.name not in AGENTS or settings.llm_url or settings.llm_agent != "none":
        return None
    return (
        f"{client.title} can also be Thoughtline's LLM, to read conversations and keep the memory"
        " true. That sends it your conversations and thoughts, and spends your allowance: up to"
        f" {settings.llm_agent_daily_calls:,} calls a day."
    )


def _clients() -> list[Client]:
    home = Path.home()
    claude = _folder("CLAUDE_CONFIG_DIR", home / ".claude") / "settings.json"
    codex = _folder("CODEX_HOME", home / ".codex")
    gemini = _folder("GEMINI_CLI_HOME", home) / ".gemini/settings.json"
    opencode = _folder("XDG_CONFIG_HOME", home / ".config") / "opencode"
    context_events = dict.fromkeys(["SessionStart", "UserPromptSubmit"], HOOK_SECONDS)
    all_events = context_events | dict.fromkeys(["PreCompact", "SessionEnd"], HOOK_SECONDS)
    # Not PreCompress, which Gemini CLI sends before every request, whether it compresses or not.
    gemini_events = ["SessionStart", "BeforeAgent", "SessionEnd"]
    return [
        Client(
            "claude-code",
            "Claude Code",
            _folder("CLAUDE_CONFIG_DIR", home) / ".claude.json",
            defaults={"alwaysLoad": True},  # Otherwise the model sees only the tools' names.
            hooks=HookFormat(claude, all_events, takes_args=True),
            permissions_file=claude,
            starts_in_project=True,
            passes_variables=True,
        ),
        Client(
            "claude-desktop",
            "Claude Desktop",
            _claude_desktop(),
            type=None,
            note="Quit Claude Desktop first: while it runs, it can overwrite this file."
            " If it was running, quit it and run this command again.",
        ),
        Client(
            "cursor",
            "Cursor",
            home / ".cursor/mcp.json",
            hooks=HookFormat(
                home / ".cursor/hooks.json",
                {"sessionStart": HOOK_SECONDS},
                grouped=False,
                header={"version": 1},
            ),
            workspace_file=".cursor/mcp.json",
        ),
        Client(
            "vscode",
            "VS Code",
            _app_data() / "Code/User/mcp.json",
            section="servers",
            hooks=HookFormat(home / f".copilot/hooks/{APP}.json", context_events, grouped=False),
            workspace_file=".vscode/mcp.json",
        ),
        Client(
            "codex",
            "Codex",
            codex / "config.toml",
            section="mcp_servers",
            type=None,
            # Codex starts a turn without an optional server that takes over a second to answer.
            defaults={"required": True, "startup_timeout_sec": 30},
            hooks=HookFormat(codex / "hooks.json", all_events | {"SessionEnd": 3}),  # Its maximum.
            starts_in_project=True,
        ),
        Client(
            "gemini-cli",
            "Gemini CLI",
            gemini,
            type=None,
            hooks=HookFormat(gemini, dict.fromkeys(gemini_events, 1000 * HOOK_SECONDS)),
            policy_file=gemini.with_name("policies") / f"{APP}.toml",
            starts_in_project=True,
        ),
        Client(
            "opencode",
            "OpenCode",
            min(opencode.glob("opencode.jsonc"), default=opencode / "opencode.json"),
            section="mcp",
            type="local",
            plugin_file=opencode / f"plugins/{APP}.js",
            starts_in_project=True,
            passes_variables=True,
        ),
    ]


def _claude_desktop() -> Path:
    folder = _app_data() / "Claude"
    if sys.platform == "win32":
        # Windows gives a packaged app a private copy of AppData, which hides the shared one.
        packages = _folder("LOCALAPPDATA", Path.home() / "AppData/Local") / "Packages"
        folder = min(packages.glob("Claude_*/LocalCache/Roaming/Claude"), default=folder)
    return folder / "claude_desktop_config.json"


def _app_data() -> Path:
    if sys.platform == "win32":
        return _folder("APPDATA", Path.home() / "AppData/Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support"
    return _folder("XDG_CONFIG_HOME", Path.home() / ".config")


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).absolute()


_AS_MODULE = ["-P", "-m", APP]  # Without -P, a module in the client's folder could shadow ours.
_PATHS = ("db", "model_cache", "config", "workspace")
_MODELS = ("embedding_model", "inference_model", "reranker")
_PASSWORD = re.compile(r"://[^/@]*:[^@]+@|password\s*=", re.IGNORECASE)
# These variables relocate the default store, the settings file and the model cache.
_FOLDER_VARIABLES = ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME")


def program() -> list[str]:
    """This installation's command. Prefers a link on the PATH, which is stable across upgrades."""
    script = shutil.which(APP, path=sysconfig.get_path("scripts"))
    if script is None:
        return [sys.executable, *_AS_MODULE]
    link = shutil.which(APP)
    return [str(Path(link if link and Path(link).samefile(script) else script).absolute())]


def shell_line(words: Sequence[str]) -> str:
    """A command for a client that hands its hooks to a shell, which on Windows is PowerShell."""
    if sys.platform != "win32":
        return shlex.join(words)
    words = [PureWindowsPath(words[0]).as_posix(), *words[1:]]
    if all(re.fullmatch(r"[\w:/=.-]+", word) for word in words):
        return " ".join(words)  # Every shell reads this alike.
    # PowerShell also takes typographic single quotes for quotes.
    return "& " + " ".join("'" + re.sub("(['\u2018-\u201b])", r"\1\1", w) + "'" for w in words)


def is_our_command(words: Sequence[object], verb: str) -> bool:
    """True if `words` directly run this subcommand, with any installation of Thoughtline."""
    first, *rest = map(str, words or [""])
    if PureWindowsPath(first).stem.lower() == APP:  # Handles both kinds of slash.
        return rest[:1] == [verb]
    return rest[:4] == [*_AS_MODULE, verb] or rest[:3] == ["-m", APP, verb]


def flags(settings: Mapping[str, Any]) -> list[str]:
    """Turn settings into command-line options. Raises `InvalidInput` for a credential."""
    given = {name: _text(value) for name, value in settings.items() if value is not None}
    for name, value in given.items():
        if _is_secret(name, value):
            raise InvalidInput(
                f"{name} holds a credential, which a command line would show to every process."
                f" Set it in {config_path()} instead."
            )
        if not value.strip() or not value.isprintable():
            raise InvalidInput(f"{name} cannot be {shown(value)}. Give one line, or leave it out.")
    load_settings(given)  # Validate now: a client would only say that the server did not start.
    words = []
    for name, value in given.items():
        value = _absolute(name, value)
        words += [f"--{name}", value] if name in ("db", "project") else ["--set", f"{name}={value}"]
    return words


def variables(given: Mapping[str, Any]) -> tuple[dict[str, str], list[str]]:
    """The environment variables that the server needs from this shell, and notes on any skipped."""
    copied = {name: os.environ[name] for name in _FOLDER_VARIABLES if os.environ.get(name)}
    notes = []
    for name in ("config", *Settings.__struct_fields__):
        variable = f"THOUGHTLINE_{name.upper()}"
        if not (value := os.environ.get(variable)) or given.get(name) is not None:
            continue
        if name in (
            "project",
            "workspace",
        ):  # For one folder, while the entry is for all.
            notes.append(f"{variable} was not copied. Only --project fixes the project.")
        elif _is_secret(name, value):
            notes.append(
                f"{variable} holds a credential and was not copied. Set {name} in {config_path()}."
            )
        else:
            copied[variable] = _absolute(name, value)
    return copied, notes


def as_settings(copied: Mapping[str, str]) -> dict[str, str]:
    """The settings that these environment variables hold."""
    names = {f"THOUGHTLINE_{name.upper()}": name for name in Settings.__struct_fields__}
    return {names[variable]: value for variable, value in copied.items() if variable in names}


def redacted(text: str) -> str:
    """Mask the credentials in a command line, or in a part of one."""
    return mask(re.sub(r"(?i)((?:api[_-]key|password)=)[^\s&'\"]+", r"\1…", text), set())


def _text(value: Any) -> str:
    return ",".join(value) if isinstance(value, list | tuple) else str(value)


def _is_secret(name: str, value: str) -> bool:
    if name.endswith("api_key") or _PASSWORD.search(value):
        return True
    return "://" in value and mask(value, set()) != value


def _absolute(name: str, value: str) -> str:
    """Make a path setting absolute, because the client starts the server in another folder."""
    path = value.removeprefix("sqlite:///")
    is_path = name in _PATHS or (name in _MODELS and os.path.isdir(path))  # noqa: PTH112
    if not is_path or "://" in path:
        return value
    return str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111 (never raises)
