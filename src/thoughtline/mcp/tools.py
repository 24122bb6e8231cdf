"""Describes operations as tools. The list is part of every prompt, so it is kept short."""

from typing import Any

import msgspec
from mcp import types

from thoughtline.operations import OPERATIONS, Operation

TOOLS = {name: each for name, each in OPERATIONS.items() if each.tool_arguments is not None}


def describe(tool: Operation) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=tool.effect == "reads")
    if tool.effect != "reads":
        hints.destructive_hint = tool.effect == "alters"
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=_input_schema(tool),
        output_schema={"type": "object"},
        annotations=hints,
    )


def _input_schema(tool: Operation) -> dict[str, Any]:
    whole = msgspec.json.schema_components([tool.arguments])[1][tool.name]
    properties = {name: _lean(whole["properties"][name]) for name in tool.tool_arguments or ()}
    required = {"required": whole["required"]} if whole["required"] else {}
    return {"type": "object", "properties": properties, **required}


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """Without what a model gains nothing from."""
    lean = {k: v for k, v in schema.items() if k != "minimum" and (k != "default" or v)}
    for option in lean.pop("anyOf", ()):
        if option != {"type": "null"}:
            lean = option | lean
    return {"type": "string"} | lean if "enum" in lean else lean
