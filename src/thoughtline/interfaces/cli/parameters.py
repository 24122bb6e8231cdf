"""Turns declared parameters into Click's arguments and options.

A positional parameter becomes an argument, and a keyword-only one an option. Choices and times are
passed on as text, because the library's own checks give the better error messages.
"""

import json
import sys
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, Literal, get_args, get_origin

import click

from thoughtline.errors import InvalidInput
from thoughtline.operations.declaration import REQUIRED, Parameter, alternatives, plain_type

_MAX_INPUT_BYTES = 4_100_000  # More than the longest allowed text takes, in any script.


class Syntax:
    """How a parameter is written on the command line, where that differs from the convention.

    Args:
        *flags: The option's flags. They also make an option of a positional parameter.
        parse: Turns what Click has read into the value that the library takes.
        note: Added to the parameter's help.
        **settings: Passed on to `click.Option`.
    """

    def __init__(
        self,
        *flags: str,
        parse: Callable[[Any], Any] = lambda value: value,
        note: str = "",
        **settings: Any,
    ) -> None:
        self.flags, self.parse, self.note, self.settings = flags, parse, note, settings


def to_click(parameter: Parameter, syntax: Syntax) -> tuple[click.Parameter, str]:
    """Convert a parameter to a Click argument or option, and return that with its help text."""
    name, default = parameter.name, parameter.default
    kind = alternatives(plain_type(parameter.type))[0]
    read_as = kind if kind in (int, float) else str
    help = [parameter.help, syntax.note]
    if get_origin(kind) is Literal:
        help.insert(1, f"One of: {', '.join(get_args(kind))}.")
    repeats = syntax.settings.get("multiple", get_origin(kind) is list)
    if parameter.positional and kind is not bool and not syntax.flags:
        settings = {"nargs": -1} if repeats else {} if default is REQUIRED else {"default": default}
        argument = click.Argument([name], type=read_as, required=default is REQUIRED, **settings)
        return argument, " ".join(filter(None, help))

    flag = name.replace("_", "-")
    flags = syntax.flags or [f"--{flag}/--no-{flag}" if default is True else f"--{flag}"]
    settings = {"required": True} if default is REQUIRED else {"default": default}
    if repeats:
        help.append("Repeatable.")
        settings = {"multiple": True, "callback": lambda _, __, values: list(values) or None}
    elif kind is bool:
        settings["is_flag"] = True
    else:
        settings |= {"type": read_as, "show_default": True}
        if datetime in alternatives(parameter.type):
            settings["metavar"] = "TIME"
    text = " ".join(filter(None, help))
    return click.Option([*flags, name], help=text, **settings | syntax.settings), text


def text_or_input(text: str | None, name: str) -> str:
    """`text`, or standard input if `text` is `-` or absent."""
    if text not in (None, "-"):
        return text
    if text is None and sys.stdin.isatty():
        raise InvalidInput(f"{name} is missing. Give it as an argument or on standard input.")
    data = sys.stdin.buffer.read(_MAX_INPUT_BYTES + 1)
    if len(data) > _MAX_INPUT_BYTES:
        raise InvalidInput(f"{name} is too long: over {_MAX_INPUT_BYTES:,} bytes. Split it.")
    return data.decode("utf-8-sig", "surrogateescape").rstrip("\r\n")


def _split(values: list[str] | None) -> list[str] | None:
    return values and [each for listed in values for each in listed.split(",")]


def _json(name: str, example: str, text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(
            f"{name} is not valid JSON ({error}). Write it like {example}."
        ) from None


SYNTAX = {
    "limit": Syntax("--limit", "-n"),
    "yes": Syntax("--yes", "-y"),
    "topics": Syntax("--topic", "--topics", metavar="A,B", parse=_split),
    "projects": Syntax(metavar="A,B", parse=_split),
    "candidates": Syntax("--candidate", metavar="ID"),
    "alt_labels": Syntax("--alt-label", metavar="NAME"),
    "drop_labels": Syntax("--drop-label", metavar="NAME"),
    "metadata": Syntax(metavar="JSON", parse=partial(_json, "metadata", '{"a": 1}')),
    "expected": Syntax(metavar="JSON", parse=partial(_json, "expected", '{"content": "Old"}')),
}
"""How the parameters with these names are written in every built-in verb."""
