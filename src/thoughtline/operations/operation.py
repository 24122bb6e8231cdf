"""An operation as MCP and REST offer it: its route, checked arguments, result and errors."""

import inspect
import logging
import traceback
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from types import NoneType
from typing import Annotated, Any, Literal, get_origin

import msgspec
from msgspec import Meta

from thoughtline.errors import InvalidInput, ModelError, StoreError, ThoughtlineError
from thoughtline.memory import Memory
from thoughtline.operations.declaration import (
    REQUIRED,
    Declaration,
    Parameter,
    alternatives,
    plain_type,
)

MAX_PAGE = 100

Effect = Literal["reads", "adds", "alters"]
"""What an operation does to stored data. An MCP client may ask the user before one that alters."""

_BOUNDED = {"limit": Annotated[int, Meta(ge=1, le=MAX_PAGE)], "offset": Annotated[int, Meta(ge=0)]}


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    description: str
    effect: Effect
    method: str
    path: str
    arguments: type[msgspec.Struct]
    result: Any
    function: Callable[..., Any]
    tool_arguments: tuple[str, ...] | None
    """The arguments that the MCP tool lists. None if the operation is not a tool."""
    toolset: str | None
    """The toolset that switches the tool on. None if the tool is always listed."""
    help: Mapping[str, str] = field(default_factory=dict)
    """What each argument means."""
    explained: Collection[str] = ()
    """The arguments whose help is worth its tokens in the MCP tool list."""

    @property
    def objects(self) -> set[str]:
        """The arguments that are JSON objects. A query string holds them as JSON text."""
        kinds = self.arguments.__annotations__
        return {n for n in kinds if any(get_origin(k) is dict for k in alternatives(kinds[n]))}

    def call(self, memory: Memory, given: Mapping[str, Any]) -> Any:
        """Check the arguments and run. A null counts as not given, as models often send one."""
        stated = {name: value for name, value in given.items() if value is not None}
        try:
            arguments = msgspec.convert(stated, self.arguments, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            names = ", ".join(self.arguments.__struct_fields__) or "no arguments"
            raise InvalidInput(f"{str(error)[:300]}. {self.name} takes: {names}.") from None
        return self.function(memory, **msgspec.structs.asdict(arguments))


def expose(
    name: str,
    method: Callable[..., Any],
    effect: Effect,
    route: str,
    *,
    tool: bool | str = True,
    description: str | None = None,
    explain: Collection[str] = (),
    unlisted: Collection[str] = (),
    omit: Collection[str] = (),
    defaults: Mapping[str, Any] | None = None,
    types: Mapping[str, Any] | None = None,
    aliases: Mapping[str, str] | None = None,
    into: type | None = None,
    then: Callable[[Memory, Any], Any] | None = None,
) -> Operation:
    """Make an operation of a library method.

    Args:
        name: The MCP tool's name, and the operation's id in OpenAPI.
        method: The method that declares the operation.
        effect: What it does to stored data.
        route: The HTTP method and path, such as `GET /v1/thoughts/{id}`.
        tool: Whether it is an MCP tool too, or the name of the toolset that switches the tool on.
        description: Replaces the method's summary, where an agent needs other or fewer words.
        explain: The arguments that the tool describes, with the first sentence of their help.
        unlisted: The arguments that the tool accepts but does not list, to save tokens.
        omit: The parameters that remote callers cannot give.
        defaults: Defaults that differ from the library's.
        types: Types that differ from the library's, for example by an upper bound.
        aliases: Remote names that differ from the library's, by the library's name.
        into: The record that wraps a list. One with a `next_offset` makes the operation paged.
        then: A method that takes the result, and returns a richer one.
    """
    declared = Declaration(method, omit)
    parameters, aliases = dict(declared.parameters), aliases or {}
    paged = hasattr(into, "next_offset")
    if paged and "offset" not in parameters:
        parameters["limit"] = Parameter("limit", int, 50, "Return at most this many.")
        parameters["offset"] = Parameter("offset", int, 0, "Skip this many first.")
    offered = [
        _remote(each, defaults or {}, _BOUNDED | {**(types or {})})._replace(name=aliases.get(n, n))
        for n, each in sorted(parameters.items(), key=lambda item: item[0] in unlisted)
    ]
    library_names = {alias: own for own, alias in aliases.items()}

    def function(memory: Memory, /, **given: Any) -> Any:
        given = {library_names.get(n, n): value for n, value in given.items()}
        if into and paged:
            return into(*_page(declared, memory, **given))
        result = declared.call(memory, given)
        return into(result) if into else then(memory, result) if then else result

    for_admins = "admin rights" in declared.raises.get("Forbidden", "")
    http_method, path = route.split()
    return Operation(
        name=name,
        description=description or declared.summary + " Needs admin rights." * for_admins,
        effect=effect,
        method=http_method,
        path=path,
        arguments=_struct(name, offered),
        result=into or (then or method).__annotations__["return"],
        function=function,
        tool_arguments=tuple(p.name for p in offered if p.name not in unlisted) if tool else None,
        toolset=tool if isinstance(tool, str) else None,
        help={each.name: each.help for each in offered},
        explained=explain,
    )


def from_function(
    function: Callable[..., Any], effect: Effect, route: str, toolset: str
) -> Operation:
    """Make an operation of a plugin's function. MCP does not list its keyword-only parameters."""
    signature = inspect.signature(function, eval_str=True)
    _, *own = signature.parameters.values()
    name, (http_method, path) = function.__name__, route.split()
    return Operation(
        name=name,
        description=" ".join(str(function.__doc__).split()),
        effect=effect,
        method=http_method,
        path=path,
        arguments=_struct(name, [Parameter(p.name, p.annotation, p.default) for p in own]),
        result=signature.return_annotation,
        function=function,
        tool_arguments=tuple(p.name for p in own if p.kind is not p.KEYWORD_ONLY),
        toolset=toolset,
    )


def _remote(
    parameter: Parameter, defaults: Mapping[str, Any], types: Mapping[str, Any]
) -> Parameter:
    """The parameter with its remote type and default. Only a default of None allows null."""
    default = defaults.get(parameter.name, parameter.default)
    kind = types.get(parameter.name) or plain_type(parameter.type)
    kind = reduce(or_, (each for each in alternatives(kind) if each is not NoneType))
    return parameter._replace(type=kind | None if default is None else kind, default=default)


def _page(
    declared: Declaration, memory: Memory, /, limit: int, offset: int, **given: Any
) -> tuple[Any, ...]:
    """One page of a method's list, the next page's offset, and its cursor if the method has any."""
    if "cursor" in declared.parameters:
        page = declared.call(memory, given | {"limit": limit, "offset": offset})
        is_counted = page.next_cursor and given["cursor"] is None
        return [*page], offset + limit if is_counted else None, page.next_cursor
    if "offset" in declared.parameters:
        found = declared.call(memory, given | {"limit": limit + 1, "offset": offset})
    else:
        found = declared.call(memory, given)[offset:]
    return found[:limit], offset + limit if len(found) > limit else None


def _struct(name: str, parameters: list[Parameter]) -> type[msgspec.Struct]:
    fields = [
        (p.name, p.type) if p.default is REQUIRED else (p.name, p.type, p.default)
        for p in parameters
    ]
    return msgspec.defstruct(name, fields, kw_only=True, forbid_unknown_fields=True)


log = logging.getLogger("thoughtline")


def public_error(error: Exception) -> ThoughtlineError:
    """The error to show. A server fault is only logged, as its text may name files and hosts."""
    if isinstance(error, StoreError | ModelError):
        log.warning("%s", error)
        part = "store" if isinstance(error, StoreError) else "model"
        return type(error)(f"The {part} is unavailable. Try again; the server's log has the cause.")
    if isinstance(error, ThoughtlineError):
        return error
    # Without the message, which may quote a thought.
    trace = "".join(traceback.format_tb(error.__traceback__))
    log.error("Unexpected %s at:\n%s", type(error).__name__, trace)
    return ThoughtlineError("The server failed unexpectedly. Its log shows where.")
