"""Adds and removes Thoughtline's entries in a client's settings files, leaving the rest intact."""

import codecs
import copy
import difflib
import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec
import tomlkit
from tomlkit.exceptions import TOMLKitError

from thoughtline.errors import Conflict
from thoughtline.interfaces.agents import json_editor, toml_editor
from thoughtline.interfaces.agents.clients import HookFormat, is_our_command, redacted, shell_line
from thoughtline.interfaces.agents.team_tokens import Login, read_logins, tokens_path
from thoughtline.settings import APP, config_path

Data = dict[str, Any]


@dataclass(frozen=True)
class Server:
    """Thoughtline's entry among a client's MCP servers. If `entry` is None, it is removed."""

    section: str
    entry: Data | None = None
    variables: dict[str, str] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)

    def apply(self, data: Data) -> None:
        servers = _child(data, self.section, dict)
        old = servers.get(APP)
        if self.entry is None:
            if self._is_ours(old):
                del servers[APP]
            return
        if old and not self._is_ours(old):
            raise ValueError(f"its server {APP} is not the command `{APP} mcp`")
        new = (old or {}) | self.entry
        new |= {key: value for key, value in self.defaults.items() if key not in new}
        if self.variables:
            own = _child(new, "env", dict)
            new["env"] = own | {k: v for k, v in self.variables.items() if k not in own}
        data[self.section] = servers | {APP: new}

    def view(self, data: Data) -> Data:
        """The entry for a diff. Values that the user added are hidden: they may be secret."""
        entry = _child(data, self.section, dict).get(APP)
        if not self._is_ours(entry):
            return {}
        seen: Data = dict.fromkeys(entry, "…")
        seen |= {key: entry[key] for key in ("type", "command", *self.defaults) if key in entry}
        words = "args" if "args" in entry else "command"
        seen[words] = [redacted(str(word)) for word in entry[words]]
        if isinstance(env := entry.get("env"), dict):
            seen["env"] = {k: v if self.variables.get(k) == v else "…" for k, v in env.items()}
        return {self.section: {APP: seen}}

    @staticmethod
    def _is_ours(entry: Any) -> bool:
        return isinstance(entry, dict) and is_our_command(_words(entry), "mcp")


@dataclass(frozen=True)
class Hooks:
    """Thoughtline's hooks in a client. If `command` is empty, they are removed."""

    format: HookFormat
    command: Sequence[str] = ()

    def apply(self, data: Data) -> None:
        events = _child(data, "hooks", dict)
        had_events = bool(events)
        for event, timeout in self.format.timeouts.items():
            listed = _child(events, event, list)
            found = self._ours(listed)
            if self.command and found:
                _, first = found.pop(0)
                first.update(self._launch())
                first.setdefault("timeout", timeout)  # A timeout that the user chose stays.
            elif self.command:
                hook = {"type": "command", **self._launch(), "timeout": timeout}
                events[event] = [*listed, {"hooks": [hook]} if self.format.grouped else hook]
            for siblings, extra in reversed(found):
                siblings[:] = [other for other in siblings if other is not extra]
                if self.format.grouped and not siblings:
                    listed[:] = [group for group in listed if _members(group) is not siblings]
                if not listed:
                    del events[event]
        if self.command:
            data |= {key: value for key, value in self.format.header.items() if key not in data}
        if events:
            data["hooks"] = events
        elif had_events:
            del data["hooks"]

    def view(self, data: Data) -> Data:
        events, seen = _child(data, "hooks", dict), {}
        for event in self.format.timeouts:
            if hooks := [_redacted(hook) for _, hook in self._ours(_child(events, event, list))]:
                seen[event] = [{"hooks": hooks}] if self.format.grouped else hooks
        return {"hooks": seen} if seen else {}

    def _launch(self) -> Data:
        if self.format.takes_args:
            return {"command": self.command[0], "args": list(self.command[1:])}
        return {"command": shell_line(self.command)}

    def _ours(self, listed: list[Any]) -> list[tuple[list[Any], Data]]:
        """Each of our hooks among an event's, with the list that holds it."""
        return [
            (siblings, hook)
            for siblings in (map(_members, listed) if self.format.grouped else [listed])
            for hook in siblings
            if isinstance(hook, dict) and _is_our_hook(hook)
        ]


@dataclass(frozen=True)
class Permissions:
    """Claude Code's rules that allow a tool. Of the `known` rules, only the `wanted` ones stay."""

    known: Sequence[str]
    wanted: Sequence[str] = ()

    def apply(self, data: Data) -> None:
        permissions = _child(data, "permissions", dict)
        old = _child(permissions, "allow", list)
        new = [rule for rule in old if rule in self.wanted or rule not in self.known]
        new += [rule for rule in self.wanted if rule not in old]
        if new and new != old:
            data["permissions"] = permissions | {"allow": new}
        elif old and not new:
            del permissions["allow"]
            if not permissions:
                del data["permissions"]

    def view(self, data: Data) -> Data:
        rules = _child(_child(data, "permissions", dict), "allow", list)
        ours = [rule for rule in rules if rule in self.known]
        return {"permissions": {"allow": ours}} if ours else {}


Part = Server | Hooks | Permissions


def _members(group: Any) -> list[Any]:
    return _child(group, "hooks", list) if isinstance(group, dict) else []


def _words(entry: Data) -> list[Any]:
    """An entry's program and arguments. OpenCode has them in one list, the others in two keys."""
    command, args = entry.get("command"), entry.get("args")
    if isinstance(args, list):
        return [command, *args]
    return command if isinstance(command, list) and "args" not in entry else []


def _redacted(hook: Data) -> Data:
    args = {"args": [redacted(str(word)) for word in hook["args"]]} if "args" in hook else {}
    return hook | {"command": redacted(str(hook["command"]))} | args


def _is_our_hook(hook: Data) -> bool:
    """True if it only runs our hook. A pipeline or command list is the user's own."""
    if "args" in hook:
        return is_our_command(_words(hook), "hook")
    command = str(hook.get("command")).removeprefix("& ")  # PowerShell's call operator.
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return False
    operators = [word for word in words if not word.strip(lexer.punctuation_chars)]
    return is_our_command(words, "hook") and not operators and "\n" not in command


def _child(parent: Data, key: str, kind: type) -> Any:
    value = parent.get(key)
    if value is not None and not isinstance(value, kind):
        raise ValueError(f"{key} is not {'a list' if kind is list else 'a mapping'}")
    return kind() if value is None else value


@dataclass(frozen=True)
class Plan:
    path: Path
    before: bytes = field(repr=False)
    after: bytes | None = field(repr=False)  # None deletes the file.
    diff: str
    is_private: bool = False
    """If true, only the user may read the file afterwards, whatever its mode was."""


def plan(path: Path, parts: Sequence[Part]) -> Plan | None:
    """Work out the file's new content without writing it. None if no change is needed."""
    try:
        return _plan(path, parts)
    except (OSError, ValueError, RecursionError, TOMLKitError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        wanted: Data = {}
        for part in parts:
            part.apply(wanted)
        by_hand = "remove any entry of Thoughtline's by hand."
        if wanted:
            by_hand = _syntax(path).advice(wanted)
        raise Conflict(
            f"Nothing was changed. {path} cannot be edited: {cause}. Mend that, or {by_hand}"
        ) from None


def plan_setting(name: str, value: str | None) -> Plan | None:
    """Plan to change one of Thoughtline's own settings in its file. None as `value` removes it."""
    path = config_path()
    try:
        before = _read(path)
        document = tomlkit.parse(before.decode("utf-8-sig"))
        if (old := document.get(name)) == value:
            return None
        if path.exists() and not os.access(path, os.W_OK):
            raise ValueError("it is read-only")
    except (OSError, ValueError, TOMLKitError) as error:
        raise Conflict(
            f"Nothing was changed. {path} cannot be edited: {error}. Set {name} by hand."
        ) from None
    if value is None:
        del document[name]
    else:
        document[name] = value
    diff = [f'{sign}{name} = "{each}"' for sign, each in (("-", old), ("+", value)) if each]
    return Plan(path, before, tomlkit.dumps(document).encode(), "\n".join(diff))


def plan_login(client_file: Path, url: str | None, token: str | None) -> Plan | None:
    """Plan to record which team server a client uses, if any. A token that none uses is deleted.

    If `token` is None, the saved one stays.
    """
    path, old, user = tokens_path(), read_logins(), str(client_file)
    new = {each: Login(it.token, sorted({*it.used_by} - {user})) for each, it in old.items()}
    if url:
        login = new.get(url, Login(""))
        new[url] = Login(token or login.token, sorted([*login.used_by, user]))
    new = {each: login for each, login in new.items() if login.used_by}
    is_exposed = bool(url and old) and os.name == "posix" and path.stat().st_mode & 0o077
    if new == old and not is_exposed:
        return None
    diff = [
        f"-{each}: {'no longer used by this client' if each in new else 'its token'}"
        for each, login in old.items()
        if each != url and user in login.used_by
    ]
    diff += [f"+{url}: its token, which only you can read"] * bool(url)
    after = msgspec.json.format(msgspec.json.encode(new)) if new else None
    return Plan(path, _read(path), after, "\n".join(diff), is_private=True)


def plan_plugin(path: Path, command: Sequence[str]) -> Plan | None:
    """Plan to write OpenCode's plugin, which runs `command`. If that is empty, to delete it."""
    template = Path(__file__).with_name("opencode_plugin.js").read_bytes()
    after = template.replace(b'["thoughtline", "hook"]', json.dumps(list(command)).encode())
    try:
        before = _read(path)
    except OSError as error:
        raise Conflict(f"Nothing was changed. {path} cannot be read: {error.strerror}.") from None
    is_ours = before.startswith(template.splitlines()[0])
    if not command:
        return Plan(path, before, None, "-(the whole plugin)") if is_ours else None
    if before and not is_ours:
        raise Conflict(f"Nothing was changed. {path} is your own. Move it, or add --no-hooks.")
    diff = f"+(a plugin that runs {shlex.join(command)})"
    return None if after == before else Plan(path, before, after, diff)


def write(plans: Sequence[Plan]) -> None:
    """Write all new contents to temporary files first, and then replace each file atomically."""
    with ExitStack() as cleanup:
        try:
            temporaries = [_write_temporary(plan, cleanup) for plan in plans]
            for plan in plans:
                if _read(plan.path) != plan.before:  # Claude Code writes its file as it runs.
                    raise Conflict(f"{plan.path} changed meanwhile. Run the command again.")
            for plan, temporary in zip(plans, temporaries, strict=True):
                temporary.replace(plan.path.resolve())
                if plan.after is None:
                    plan.path.unlink()
        except OSError as error:
            raise Conflict(
                f"Cannot write the client's settings: {error}. Mend that and run the command again."
            ) from None


def _plan(path: Path, parts: Sequence[Part]) -> Plan | None:
    syntax = _syntax(path)
    before = _read(path)
    text = before.decode("utf-8-sig")
    newline = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
    text = text.replace(newline, "\n")
    old = syntax.load(text)
    if not isinstance(old, dict):
        raise ValueError("it does not hold an object")
    new = copy.deepcopy(old)
    for part in parts:
        part.apply(new)
    if new == old:
        return None
    if path.exists() and not os.access(path, os.W_OK):
        raise ValueError("it is read-only")
    text = syntax.rewrite(text, old, new)
    if _without_empty_tables(syntax.load(text)) != _without_empty_tables(new):
        raise ValueError("the edit would alter other settings")
    bom = codecs.BOM_UTF8 if before.startswith(codecs.BOM_UTF8) else b""
    # Diff only our entries: a changed line of the file could also hold another server's secret.
    views = [{k: v for part in parts for k, v in part.view(d).items()} for d in (old, new)]
    was, now = (syntax.dump(seen) if seen else "" for seen in views)
    diff = difflib.unified_diff(was.splitlines(), now.splitlines(), n=1000, lineterm="")
    after = bom + text.replace("\n", newline).encode()
    return Plan(path, before, after, "\n".join(list(diff)[3:]))


def _syntax(path: Path) -> ModuleType:
    return toml_editor if path.suffix == ".toml" else json_editor


def _without_empty_tables(data: Data) -> Data:
    """Drop empty tables before comparing: in TOML, an implicit table goes with its last member."""
    return {key: value for key, value in data.items() if value != {}}


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _write_temporary(plan: Plan, cleanup: ExitStack) -> Path:
    target = plan.path.resolve()  # Write through a symlink, so that it stays a symlink.
    target.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(prefix=f".{target.name}.", dir=target.parent)
    temporary = Path(name)
    cleanup.callback(temporary.unlink, missing_ok=True)
    with os.fdopen(handle, "wb") as file:
        file.write(plan.after or b"")
        file.flush()
        os.fsync(handle)
    if target.exists() and not plan.is_private:
        with suppress(PermissionError, AttributeError):  # Windows has no chown.
            os.chown(temporary, target.stat().st_uid, target.stat().st_gid)
        shutil.copymode(target, temporary)
    return temporary
