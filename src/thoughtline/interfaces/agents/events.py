"""Reads a hook event in any client's shape, and writes the answer in that client's shape."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from thoughtline.errors import InvalidInput
from thoughtline.text.gemini_prompts import typed_part

START, PROMPT, COMPACT, END = "SessionStart", "UserPromptSubmit", "PreCompact", "SessionEnd"

_CURSOR = {
    "sessionStart": START,
    "beforeSubmitPrompt": PROMPT,
    "preCompact": COMPACT,
    "sessionEnd": END,
}
_GEMINI = {"BeforeAgent": PROMPT, "PreCompress": COMPACT}
_FROM_A_PROGRAM = re.compile(
    r"<(task-notification|teammate-message|agent-message|system-reminder|local-command-[a-z]+"
    r"|subagent_notification|turn_aborted|hook_prompt)(?:\s[^<>]*)?>.*?(?:</\1>|\Z)",
    re.DOTALL,
)


class _Payload(msgspec.Struct):
    hook_event_name: str | None = None
    session_id: str | None = None
    cwd: str | None = None
    transcript_path: str | None = None
    prompt: str | None = None
    source: str | None = None
    agent_id: str | None = None
    conversation_id: str | None = None  # Cursor
    workspace_roots: list[str] | None = None  # Cursor
    timestamp: str | float | None = None  # Gemini CLI and VS Code
    vscode_event: str | None = msgspec.field(default=None, name="hookEventName")
    vscode_session: str | None = msgspec.field(default=None, name="sessionId")


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    """Claude Code's name for the event."""
    client_name: str
    """The name under which it arrived."""
    client: str
    session: str | None
    folder: Path
    transcript: Path | None
    prompt: str
    """What a person typed. Empty if a program or another agent wrote the prompt."""
    source: str | None
    """Why a session starts, such as `resume` or `compact`."""
    environ: Mapping[str, str]
    """The variables that the client gave the hook."""

    def reply(self, context: str, message: str) -> dict[str, Any] | None:
        """The hook's output, with `context` for the model and `message` for the user."""
        output: dict[str, Any] = {"systemMessage": message} if message else {}
        if context and self.client == "cursor":
            output["additional_context"] = context
        elif context:
            given = {"hookEventName": self.client_name, "additionalContext": context}
            output["hookSpecificOutput"] = given
        return output or None


def read_event(payload: bytes, environ: Mapping[str, str], cwd: Path = Path()) -> Event:
    """`environ` and `cwd` are those of the hook's process."""
    try:
        given = msgspec.convert(json.loads(payload), _Payload)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"Its input is no hook event: {error}.") from None
    if not (name := given.hook_event_name or given.vscode_event):
        raise InvalidInput("Its input is no hook event: it has no `hook_event_name`.")
    client, prompt, source = _client(name, given, environ), given.prompt or "", given.source
    if client == "gemini":
        prompt = typed_part(prompt)
        # When it resumes a session, it drops the message that held the brief.
        source = "compact" if source == "resume" else source
    return Event(
        name=(_CURSOR | _GEMINI).get(name, name),
        client_name=name,
        client=client,
        session=given.session_id or given.conversation_id or given.vscode_session,
        folder=(cwd / _folder(client, given, environ)).absolute(),
        transcript=cwd / Path(path).expanduser() if (path := given.transcript_path) else None,
        prompt="" if given.agent_id else _typed(prompt),
        source=source,
        environ=environ,
    )


def is_from_codex(transcript: Path) -> bool:
    return transcript.name.startswith("rollout-")


def _client(name: str, given: _Payload, environ: Mapping[str, str]) -> str:
    if name in _CURSOR or given.workspace_roots is not None:
        return "cursor"
    if name in _GEMINI or (given.timestamp and environ.get("GEMINI_PROJECT_DIR")):
        return "gemini"
    if is_from_codex(Path(given.transcript_path or "")):
        return "codex"
    if (given.session_id or "").startswith("ses_"):
        return "opencode"
    return "vscode" if given.vscode_event or given.timestamp else "claude-code"


def _folder(client: str, given: _Payload, environ: Mapping[str, str]) -> str:
    """The session's first folder, which the MCP server uses too. `cwd` follows the agent.

    Only the client's own variable counts: one client may be run from the shell of another.
    """
    if given.workspace_roots:  # On Windows, Cursor writes /c:/src.
        return re.sub(r"\A/(?=[A-Za-z]:)", "", given.workspace_roots[0])
    variable = {"claude-code": "CLAUDE_PROJECT_DIR", "gemini": "GEMINI_PROJECT_DIR"}.get(client)
    return (variable and environ.get(variable)) or given.cwd or ""


def _typed(prompt: str) -> str:
    """A prompt that opens with a program's block is that program's, unless it is a reminder."""
    opening = _FROM_A_PROGRAM.match(prompt := prompt.strip())
    if opening and opening[1] != "system-reminder":
        return ""
    return _FROM_A_PROGRAM.sub("", prompt).strip() if opening else prompt
