"""Serves a team server's tools on standard input and output.

The client starts this like the local server. So the token stays out of the client's files, the
project is the folder's, and the client starts even while the team server is away.
"""

from contextlib import closing
from typing import Any

import msgspec
from anyio import to_thread
from mcp import types

from thoughtline.errors import ThoughtlineError
from thoughtline.interfaces.agents.team_server import TeamServer
from thoughtline.interfaces.mcp.server import TOOLS, describe, new_server, run_on_stdio, tool_result
from thoughtline.settings import Settings
from thoughtline.text.secrets import mask

LISTING_SECONDS = 2
"""A client waits for the list of tools before its first turn."""
_TOPIC_ARGUMENTS = {"topic", "topics", "label", "into", "parent", "broader", "name"}


class _Error(msgspec.Struct):
    message: str


class _Reply(msgspec.Struct):
    result: dict[str, Any] = {}
    error: _Error | None = None


def serve_proxy(settings: Settings) -> None:
    """Serve one client, until the input closes."""
    server = TeamServer(settings, settings.hook_timeout)

    def listing() -> types.ListToolsResult:
        try:
            with closing(TeamServer(settings, LISTING_SECONDS)) as hasty:
                return types.ListToolsResult.model_validate(_request(hasty, "tools/list", {}))
        except (ThoughtlineError, ValueError):  # Each call then tells the agent what is wrong.
            own = (tool for tool in TOOLS.values() if tool.toolset in (None, *settings.toolsets))
            return types.ListToolsResult(tools=[*map(describe, own)])

    async def list_tools(*_: Any) -> types.ListToolsResult:
        return await to_thread.run_sync(listing)

    async def call_tool(_: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        return await to_thread.run_sync(
            _forward, server, settings, call.name, call.arguments or {}, abandon_on_cancel=True
        )

    with closing(server):
        run_on_stdio(new_server(list_tools, call_tool))


def _forward(
    server: TeamServer, settings: Settings, name: str, arguments: dict[str, Any]
) -> types.CallToolResult:
    found: set[str] = set()
    if settings.mask_secrets:
        arguments = {
            key: _mask_topics(value, found)
            if key in _TOPIC_ARGUMENTS
            else server.mask(value, found)
            for key, value in arguments.items()
        }
    try:
        server.access()  # A server that hangs then costs seconds, and not minutes.
    except ThoughtlineError as error:
        return tool_result(f"{error} Nothing was read or stored. Tell the user, and go on.")
    try:
        reply = _request(server, "tools/call", {"name": name, "arguments": arguments}, slow=True)
    except ThoughtlineError as error:
        return tool_result(str(error))
    result = types.CallToolResult.model_validate(reply)
    if found and "masked" in (data := result.structured_content or {}):
        return tool_result(data | {"masked": sorted({*data["masked"], *found})})
    return result


def _mask_topics(value: Any, found: set[str]) -> Any:
    """In a path like `auth:token:oauth2-refresh`, what follows `token:` is no secret."""
    if isinstance(value, list):
        return [_mask_topics(each, found) for each in value]
    return mask(value, found, by_name=False) if isinstance(value, str) else value


def _request(
    server: TeamServer, method: str, params: dict[str, Any], slow: bool = False
) -> dict[str, Any]:
    """The team server keeps no MCP sessions, so a request needs no handshake."""
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    reply = server.call("/mcp", body, _Reply, slow=slow)
    if reply.error:
        raise ThoughtlineError(f"The team server {server.url} says: {reply.error.message}")
    return reply.result
