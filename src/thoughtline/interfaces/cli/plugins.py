"""Lists the plugins, and makes verbs of their operations."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import click
import msgspec
from msgspec import inspect as types

from thoughtline.errors import InvalidInput, shown
from thoughtline.interfaces.cli.app import app, build_command, expose
from thoughtline.interfaces.cli.parameters import Syntax
from thoughtline.interfaces.cli.terminal import print_table, say
from thoughtline.memory import Memory
from thoughtline.operations.declaration import Parameter

if TYPE_CHECKING:
    from thoughtline.operations.operation import Operation
    from thoughtline.plugin.installed import PluginStatus

_MAX_FILE_BYTES = 16_000_000
_NESTED = (types.CollectionType, types.DictType, types.StructType, types.DataclassType)


def _show_statuses(statuses: list["PluginStatus"]) -> None:
    if not statuses:
        return say("No plugin is installed.")
    rows = (
        [s.name, s.version or "", s.status, f"{s.records:,}", s.problem or ", ".join(s.toolsets)]
        for s in statuses
    )
    return print_table(["Plugin", "Version", "Status", "Records", "Toolsets or problem"], rows)


def plugins(memory: Memory) -> list["PluginStatus"]:
    """List the plugins. `thoughtline PLUGIN --help` lists the verbs of one."""
    from thoughtline.plugin.installed import statuses

    return statuses(memory)


def _add_verbs(name: str) -> None:
    from thoughtline.plugin.installed import installed

    if (plugin := installed().get(name)) is None:
        return
    if plugin.complaint:
        raise InvalidInput(plugin.complaint)
    app.add_command(group := click.Group(name, help=plugin.description))
    for operation in plugin.operations.values():
        group.add_command(_command(operation))


expose("plugins", plugins, _show_statuses)
app.on_unknown = _add_verbs


def _command(operation: "Operation") -> click.Command:
    def run(memory: Memory, /, **given: Any) -> Any:
        return operation.call(memory, given), partial(_show, document=document)

    results = getattr(types.type_info(operation.result), "fields", ())
    document = next((field.name for field in results if _is_document(field)), None)
    arguments: Any = types.type_info(operation.arguments)
    declared = [_parameter(field) for field in arguments.fields]
    parameters = [parameter for parameter, _ in declared]
    syntax = {parameter.name: syntax for parameter, syntax in declared}
    name = operation.name.replace("_", "-")
    return build_command(name, operation.description, parameters, syntax, run)


def _alternatives(kind: types.Type) -> list[types.Type]:
    if isinstance(kind, types.Metadata):
        return _alternatives(kind.type)
    if isinstance(kind, types.UnionType):
        return [each for inner in kind.types for each in _alternatives(inner)]
    return [] if isinstance(kind, types.NoneType) else [kind]


def _parameter(field: types.Field) -> tuple[Parameter, Syntax]:
    """Make an argument of a `query` field or a required single value, and else an option."""
    name, kinds, schema = field.name, _alternatives(field.type), _schema(field.type)
    help = f"{schema.get('description', '')} {_json_hint(kinds)}".strip()
    syntax, flag = partial(Syntax, parse=partial(_value, name, kinds=kinds)), name.replace("_", "-")
    match kinds:
        case _ if field.required and _is_document(field):
            help = "The file to read, or - for standard input."
            return Parameter(name, str, help=help, positional=True), Syntax(parse=_file_text)
        case [types.CollectionType()]:
            return Parameter(name, list[str], None, help), syntax()
        case [types.BoolType()]:
            return Parameter(name, bool, None, help), syntax(f"--{flag}/--no-{flag}")
        case _ if field.required:
            return Parameter(name, str, help=help, positional=True), syntax()
        case _ if name == "query":
            return Parameter(name, str, None, help, positional=True), syntax()
    choices = "|".join(map(str, getattr(kinds[0], "values", schema.get("enum", ()))))
    return Parameter(name, str, None, help), syntax(metavar=choices or None)


def _schema(kind: types.Type) -> dict[str, Any]:
    """The description and choices that `Meta` gives a type, even inside `X | None`."""
    inner = kind.types if isinstance(kind, types.UnionType) else [kind]
    return next((k.extra_json_schema or {} for k in inner if isinstance(k, types.Metadata)), {})


def _is_document(field: types.Field) -> bool:
    return "contentMediaType" in _schema(field.type)


def _file_text(path: str) -> str:
    try:
        with click.open_file(path, "rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
        if len(data) > _MAX_FILE_BYTES:
            raise InvalidInput(f"{shown(path)} has over {_MAX_FILE_BYTES:,} bytes. Split it.")
        return str(data.decode("utf-8-sig"))
    except OSError as error:
        raise InvalidInput(f"{shown(path)} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise InvalidInput(f"{shown(path)} is not UTF-8 text. Save it as UTF-8.") from None


def _json_hint(kinds: list[types.Type]) -> str:
    match kinds:
        case [types.CollectionType(item_type=item)]:
            return _json_hint(_alternatives(item))
        case [types.StructType(fields=fields)]:
            return f"A JSON object with {', '.join(field.name for field in fields)}."
        case [types.DictType()]:
            return "A JSON object."
    return ""


def _value(name: str, given: Any, kinds: list[types.Type]) -> Any:
    """Decode an argument as JSON if its type is an object or a list."""
    if isinstance(given, list):
        inner = _alternatives(kinds[0].item_type)  # type: ignore[attr-defined]
        items = [_value(name, each, inner) for each in given]
        return [each for item in items for each in (item if isinstance(item, list) else [item])]
    may_nest = any(isinstance(kind, _NESTED) for kind in kinds)
    may_be_text = any(isinstance(kind, types.StrType) for kind in kinds)
    if given is None or not may_nest or (may_be_text and not given.lstrip().startswith(("{", "["))):
        return given
    try:
        return msgspec.json.decode(given)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidInput(
            f'{name} is not valid JSON ({error}). Write it like {{"a": 1}}.'
        ) from None


def _show(result: Any, document: str | None) -> None:
    """Print the result as YAML, or only its field `document`: unaltered, unless to a terminal."""
    if document and sys.stdout.isatty():
        return say("\n".join(getattr(result, document).splitlines()))
    if document:
        return click.echo(getattr(result, document).encode(), nl=False)
    import yaml

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: filled(v) for name, v in value.items() if v is not None}
        return [*map(filled, value)] if isinstance(value, list | tuple) else value

    plain = filled(msgspec.to_builtins(result))
    return say(yaml.safe_dump(plain, allow_unicode=True, sort_keys=False).rstrip())
