"""Makes a tool of a function: its schema, its checks and its description all come from there."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import msgspec

from thoughtline.errors import InvalidInput
from thoughtline.memory import Memory

Effect = Literal["reads", "adds", "alters"]
_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    effect: Effect
    arguments: type[msgspec.Struct]
    function: Callable[..., Any]

    def input_schema(self) -> dict[str, Any]:
        """Without what a model gains nothing from. The list of tools is part of every prompt."""
        _, schemas = msgspec.json.schema_components([self.arguments])
        whole = schemas[self.name]
        properties = {name: _lean(schema) for name, schema in whole["properties"].items()}
        required = {"required": whole["required"]} if whole["required"] else {}
        return {"type": "object", "properties": properties, **required}

    def call(self, memory: Memory, given: Mapping[str, Any]) -> Any:
        """A null counts as not given, as models often send one."""
        stated = {name: value for name, value in given.items() if value is not None}
        try:
            arguments = msgspec.convert(stated, self.arguments, strict=False)
        except msgspec.ValidationError as error:
            names = ", ".join(self.arguments.__struct_fields__) or "no arguments"
            raise InvalidInput(f"{str(error)[:300]}. {self.name} takes: {names}.") from None
        return self.function(memory, **msgspec.structs.asdict(arguments))


TOOLS: dict[str, Tool] = {}


def tool(effect: Effect) -> Callable[[_Function], _Function]:
    """The function takes a `Memory` first."""

    def register(function: _Function) -> _Function:
        _, *parameters = inspect.signature(function).parameters.values()
        fields = [
            (p.name, p.annotation) if p.default is p.empty else (p.name, p.annotation, p.default)
            for p in parameters
        ]
        name = function.__name__
        arguments = msgspec.defstruct(name, fields, forbid_unknown_fields=True)
        TOOLS[name] = Tool(
            name, " ".join(str(function.__doc__).split()), effect, arguments, function
        )
        return function

    return register


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    lean = {key: value for key, value in schema.items() if key != "default" or value}
    for option in lean.pop("anyOf", ()):
        if option != {"type": "null"}:
            lean = option | lean
    return {"type": "string"} | lean if "enum" in lean else lean
