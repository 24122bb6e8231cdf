"""The policy file that lets Gemini CLI call tools without asking.

Without a terminal, Gemini CLI does not show the model a tool for which it would have to ask.
"""

import difflib
from collections.abc import Sequence
from pathlib import Path

from thoughtline.errors import Conflict
from thoughtline.interfaces.agents.config_files import Plan
from thoughtline.settings import APP

_HEADER = f"# Written by `{APP} connect gemini-cli`, which overwrites any change.\n"
_PRIORITY = 0
"""The lowest, so that any rule of the user's own wins."""


def plan_policy(path: Path, tools: Sequence[str]) -> Plan | None:
    """Plan to write the file that allows `tools`. If there are none, to delete it."""
    try:
        before = path.read_bytes()
    except FileNotFoundError:
        before = b""
    except OSError as error:
        raise Conflict(f"Nothing was changed. {path} cannot be read: {error.strerror}.") from None
    old, new = before.decode(errors="replace"), _policy(tools) if tools else ""
    if old and not old.startswith(_HEADER.strip()):
        if tools:
            raise Conflict(f"Nothing was changed. {path} is your own. Move it, or add --no-allow.")
        return None
    if old == new:
        return None
    diff = difflib.unified_diff(old.splitlines(), new.splitlines(), n=1000, lineterm="")
    return Plan(path, before, new.encode() or None, "\n".join([*diff][3:]))


def _policy(tools: Sequence[str]) -> str:
    names = "".join(f'  "{tool}",\n' for tool in tools)
    return (
        f'{_HEADER}[[rule]]\nmcpName = "{APP}"\ndecision = "allow"\npriority = {_PRIORITY}\n'
        f"toolName = [\n{names}]\n"
    )
