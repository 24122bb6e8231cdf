"""Runs the real agent clients against a scripted model. `scripts/agents` installs them.

A client only ever runs in a `Sandbox`: with a scratch home, none of the user's variables, and a
network namespace that has nothing but loopback. The scripted model listens inside that namespace.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

PROGRAMS = {
    "claude-code": "claude",
    "codex": "codex",
    "gemini-cli": "gemini",
    "opencode": "opencode",
}
_ONE_PROMPT = {
    "claude-code": ["--print"],
    "codex": ["exec", "--skip-git-repo-check"],
    "gemini-cli": ["--model", "gemini-2.5-flash"],  # Otherwise it first asks which model to use.
    "opencode": ["run", "--title", "Test"],  # Otherwise it first asks for a title.
}
_HOOK_FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini-cli": ".gemini/settings.json",
    "opencode": ".config/opencode/plugins/thoughtline.js",
}
INPUT_TOKENS, OUTPUT_TOKENS = 120, 30
"""What the scripted model reports for each reply."""


@dataclass
class ToolCall:
    name: str
    arguments: dict
    namespace: str | None = None  # Codex needs it for an MCP tool.


@dataclass
class Refusal:
    status: int
    message: str
    kind: str = "invalid_request_error"


class ScriptedModel(ThreadingHTTPServer):
    """Streams the Anthropic Messages, OpenAI Responses and Gemini protocols, on a given socket.

    `script` turns a request's body into text, a `ToolCall`, a `Refusal`, or a dict: a structured
    answer, which is sent in the way that the client asked for. `requests` holds the bodies.
    """

    def __init__(self, listener):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.script = lambda request: "Done."
        self.requests, self.headers = [], []


def tool_names(request):
    """The tools that a request offers. Codex lists them among the input for some models."""
    holders = [request, *request.get("input", [])]
    tools = [tool for holder in holders for tool in holder.get("tools") or []]
    groups = (tool.get("tools") or tool.get("functionDeclarations") or [tool] for tool in tools)
    members = [member for group in groups for member in group]
    return [tool.get("name") or tool["type"] for tool in members]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        protocol = {
            "/v1/messages": _messages,
            "/v1/responses": _responses,
            "streamGenerateContent": _contents,
        }
        if not (events := protocol.get(self.path.partition("?")[0].rpartition(":")[2])):
            return self.send_error(404)
        request = json.loads(body)
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        reply = self.server.script(request)
        if isinstance(reply, Refusal):
            error = {"type": "error", "error": {"type": reply.kind, "message": reply.message}}
            return self._send(reply.status, "application/json", json.dumps(error))
        stream = "".join(
            f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"
            if kind
            else f"data: {json.dumps(fields)}\n\n"
            for kind, fields in events(request, reply, len(self.server.requests))
        )
        return self._send(200, "text/event-stream", stream)

    def _send(self, status, kind, text):
        with suppress(ConnectionError):  # The client was ended meanwhile.
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


def _messages(request, reply, number):
    if isinstance(reply, dict):
        by_tool = "StructuredOutput" in tool_names(request)
        reply = ToolCall("StructuredOutput", reply) if by_tool else json.dumps(reply)
    if isinstance(reply, ToolCall):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
    stop = "tool_use" if isinstance(reply, ToolCall) else "end_turn"
    yield "message_start", {"message": message | {"model": request["model"], "usage": usage}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": stop}, "usage": usage}
    yield "message_stop", {}


def _responses(request, reply, number):
    if isinstance(reply, ToolCall):
        item = {"type": "function_call", "call_id": f"call_{number}", "name": reply.name}
        item |= {"namespace": reply.namespace, "arguments": json.dumps(reply.arguments)}
    else:
        text = json.dumps(reply) if isinstance(reply, dict) else reply
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": text}]
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    yield "response.created", {"response": {"id": f"resp_{number}"}}
    yield "response.output_item.done", {"output_index": 0, "item": item}
    yield "response.completed", {"response": {"id": f"resp_{number}", "usage": usage}}


def _contents(request, reply, number):
    if isinstance(reply, ToolCall):
        part = {"functionCall": {"name": reply.name, "args": reply.arguments}}
    else:
        part = {"text": reply}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    yield None, {"candidates": [candidate], "usageMetadata": usage}


@dataclass
class Sandbox:
    """A user's machine on which every client is signed in to `model`."""

    home: Path
    project: Path
    model: ScriptedModel
    variables: dict[str, str]
    _enter: list[str]

    def start(self, *command, **variables):
        """Start a command in the project. The clients and `thoughtline` are on the PATH."""
        return subprocess.Popen(
            [*self._enter, *map(str, command)],
            env=self.variables | variables,
            cwd=self.project,
            text=True,
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        )

    def run(self, *command, stdin="", **variables):
        with self.start(*command, **variables) as process:
            try:
                printed = process.communicate(stdin, timeout=180)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, *printed)

    def connect(self, client):
        """Run `thoughtline connect`, and give the hooks ten times their usual time limit.

        On a loaded machine a hook passes that limit, and then rightly answers nothing.
        """
        self.variables["THOUGHTLINE_HOOK_TIMEOUT"] = "90"
        done = self.run("thoughtline", "connect", client)
        assert done.returncode == 0, done.stderr
        file = self.home / _HOOK_FILES[client]
        file.write_text(re.sub(r'(timeout"?: 10(?:000)?)\b', r"\g<1>0", file.read_text()))
        return done

    def converse(self, client, prompt, *options):
        """Run a session of one prompt as a user would, with the hooks and the MCP servers."""
        return self.run(PROGRAMS[client], *_ONE_PROMPT[client], *options, stdin=prompt)

    def trust_codex_hooks(self):
        """Record the trust that a user gives to each hook in Codex's terminal interface."""
        calls = [
            {
                "id": 1,
                "method": "initialize",
                "params": {"clientInfo": {"name": "t", "version": "1"}},
            },
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.project)]}},
        ]
        with self.start("codex", "app-server") as server:
            print(*map(json.dumps, calls), sep="\n", file=server.stdin, flush=True)
            listed = next(each for each in map(json.loads, server.stdout) if each.get("id") == 2)
        with (self.home / ".codex/config.toml").open("a") as config:
            for hook in listed["result"]["data"][0]["hooks"]:
                config.write(f'\n[hooks.state."{hook["key"]}"]\n')
                config.write(f'trusted_hash = "{hook["currentHash"]}"\n')

    def files_with(self, text):
        """Every file in the home, the project and the temporary folder that holds `text`."""
        files = [path for path in self.home.parent.rglob("*") if path.is_file()]
        return [path for path in files if text.encode() in path.read_bytes()]

    def processes(self):
        """The ids of the processes that run with this home."""
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if f"HOME={self.home}".encode() in path.read_bytes().split(b"\0"):
                    found.append(int(path.parent.name))
        return found


# Runs in the new namespace. A socket stays in the namespace in which it was made, so the test's
# own process can serve this one. The namespace lasts until the test closes the channel.
_HOLDER = """
import fcntl, socket, struct
assert [name for _, name in socket.if_nameindex()] == ["lo"]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
channel, listener = socket.socket(fileno=0), socket.create_server(("127.0.0.1", 0))
socket.send_fds(channel, [b"."], [listener.fileno()])
channel.recv(1)
"""


@contextmanager
def network_namespace():
    """Gives the words that run a command in a new network namespace, and a listener in there."""
    unshare, nsenter = shutil.which("unshare"), shutil.which("nsenter")
    if not (unshare and nsenter):
        _unavailable("A network namespace needs Linux, with unshare and nsenter.")
    is_root = os.geteuid() == 0
    create = [unshare, "--net", *([] if is_root else ["--map-root-user"])]
    ours, theirs = socket.socketpair()
    with theirs:
        holder = subprocess.Popen([*create, sys.executable, "-c", _HOLDER], stdin=theirs)
    with holder, ours:
        if not (received := socket.recv_fds(ours, 1, 1)[1]):
            _unavailable("A network namespace cannot be made here, so no client is run.")
        user = [] if is_root else ["--user", "--preserve-credentials"]
        with socket.socket(fileno=received[0]) as listener:
            yield [nsenter, f"--target={holder.pid}", "--net", *user], listener


def _unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@contextmanager
def sandbox(folder):
    """A new `Sandbox` whose files are in `folder`. Its store is SQLite, without models."""
    if not (programs := os.environ.get("TEST_AGENTS")):
        _unavailable("TEST_AGENTS is not set. Run: eval $(scripts/agents)")
    home, project, temporary = folder / "home", folder / "shop", folder / "tmp"
    for each in (home / ".claude", home / ".codex", home / ".gemini", project, temporary):
        each.mkdir(parents=True)
    with ExitStack() as stack:
        enter, listener = stack.enter_context(network_namespace())
        model = stack.enter_context(ScriptedModel(listener))
        threading.Thread(target=model.serve_forever, args=[0.05], daemon=True).start()
        stack.callback(model.shutdown)
        (home / ".codex/config.toml").write_text(
            'model_provider = "scripted"\n\n[model_providers.scripted]\nname = "Scripted"\n'
            f'base_url = "{model.url}/v1"\nwire_api = "responses"\n'
        )
        gemini = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        (home / ".gemini/settings.json").write_text(json.dumps(gemini))
        opencode = {
            "model": "anthropic/claude-sonnet-4-5",
            "provider": {"anthropic": {"options": {"baseURL": f"{model.url}/v1"}}},
        }
        node = Path(shutil.which("node") or "/usr/bin/node").parent  # For Codex and Gemini CLI.
        variables = {
            "HOME": str(home),
            "TMPDIR": str(temporary),
            "PATH": f"{programs}:{Path(sys.executable).parent}:{node}:{os.defpath}",
            "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "GOOGLE_GEMINI_BASE_URL": model.url,
            "GEMINI_API_KEY": "scripted",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "OPENCODE_CONFIG_CONTENT": json.dumps(opencode),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "npm_config_offline": "true",  # Or OpenCode tries for a minute to install its SDK.
            "THOUGHTLINE_EMBEDDING_MODEL": "none",
            "THOUGHTLINE_INFERENCE_MODEL": "none",
        }
        yield Sandbox(home, project, model, variables, enter)
