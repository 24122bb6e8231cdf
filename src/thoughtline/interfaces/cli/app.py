"""Builds the verbs (subcommands), each of which opens the store, calls a function and prints."""

import gc
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import click

from thoughtline.errors import shown
from thoughtline.interfaces.cli.parameters import SYNTAX, Syntax, to_click
from thoughtline.interfaces.cli.terminal import confirm, print_json, progress_bars, warn
from thoughtline.interfaces.options import SHARED_OPTIONS, stated_settings
from thoughtline.memory import Memory, store_of
from thoughtline.operations.declaration import Declaration, Parameter

_EMBED_AT_ONCE = "recall", "context", "capture", "ask"
"""These verbs load the model while they open the store."""
_YES = Parameter("yes", bool, False, "Do not ask.")


class _Verbs(click.Group):
    """A group whose verbs may have two words, like `jobs run`."""

    on_unknown: Callable[[str], None]
    """Called with a verb that is not registered, so that a plugin can add it."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        first, *rest = args
        longer = [name for name in self.commands if name.startswith(f"{first} ")]
        if not longer and first not in self.commands:
            self.on_unknown(first)
        if (both := " ".join(args[:2])) in longer:
            return super().resolve_command(ctx, [both, *rest[1:]])
        if longer and (first not in self.commands or (rest and not rest[0].startswith("-"))):
            choices = ", ".join([first] * (first in self.commands) + longer)
            raise click.UsageError(f"There is no verb {shown(both)}. Choose from: {choices}.")
        return super().resolve_command(ctx, args)


@click.group(
    cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="thoughtline")
def app() -> None:
    """Long-term memory for AI agents that can explain and undo everything it does."""


def expose(
    name: str,
    function: Callable[..., Any],
    show: Callable[..., None] = print,
    *,
    note: str = "",
    omit: Collection[str] = (),
    defaults: Mapping[str, Any] | None = None,
    syntax: Mapping[str, Syntax] | None = None,
    ask: Callable[..., str] | None = None,
    then: Callable[[Memory, Any], Any] | None = None,
    failed: Callable[[Any], bool] | None = None,
    opens: bool = True,
    creates: bool = True,
    warns_if_empty: bool = False,
) -> None:
    """Add a verb, with the arguments, options and help that a function declares.

    Args:
        name: The verb, of one or two words.
        function: A library method, or a function that takes a `Memory` first.
        show: Prints the result. Its keyword-only parameters become options too.
        note: Added to the function's summary.
        omit: The parameters that the verb does not offer.
        defaults: Defaults that differ from the library's.
        syntax: The parameters that are written in an unusual way.
        ask: Gives a question from the `Memory` and the arguments. The verb runs only after a yes
            or with `--yes`, and then passes `confirm=True` if the function takes that.
        then: Takes the `Memory` and the result, and returns what is to be shown.
        failed: Says from the result whether to exit with 1.
        opens: If false, the function takes the given settings in place of an open `Memory`.
        creates: If false, a store that `--db` names must exist.
        warns_if_empty: Whether to name the projects that have thoughts, if this one has none.
    """
    declared = Declaration(function, omit, defaults)
    fixed = {"confirm": True} if ask and declared.parameters.pop("confirm", None) else {}
    for_show = Declaration(show).parameters if getattr(show, "__kwdefaults__", None) else {}
    parameters = [*declared.parameters.values(), *for_show.values(), *[_YES] * bool(ask)]

    def run(memory: Any, /, **given: Any) -> tuple[Any, Callable[[Any], None]]:
        display = partial(show, **{option: given.pop(option) for option in for_show})
        if ask and not given.pop("yes"):
            confirm(ask(memory, **given))
        if declared.reports_progress:
            with progress_bars() as progress:
                result = declared.call(memory, given | fixed | {"progress": progress})
        else:
            result = declared.call(memory, given | fixed)
        return then(memory, result) if then else result, display

    help = f"{declared.summary} {note}".strip()
    syntax = SYNTAX | {**(syntax or {})}
    app.add_command(
        build_command(name, help, parameters, syntax, run, failed, opens, creates, warns_if_empty)
    )


def build_command(
    name: str,
    help: str,
    parameters: Sequence[Parameter],
    syntax: Mapping[str, Syntax],
    run: Callable[..., tuple[Any, Callable[[Any], None]]],
    failed: Callable[[Any], bool] | None = None,
    opens: bool = True,
    creates: bool = True,
    warns_if_empty: bool = False,
) -> click.Command:
    """Build a Click command. `run(memory, **arguments)` returns a result and its print function."""

    def callback(
        db: str | None, project: str | None, as_json: bool, settings: Sequence[str], **given: Any
    ) -> None:
        stated = stated_settings(db, project, settings)
        if opens and name in _EMBED_AT_ONCE:
            from thoughtline.models.embedder import preload_embedder
            from thoughtline.settings import load_settings

            gc.disable()  # Until `open_memory` is done.
            preload_embedder(load_settings(stated))
        create = creates or "db" not in stated
        with open_memory(stated, create) if opens else nullcontext(stated) as memory:
            if warns_if_empty and isinstance(memory, Memory):
                _warn_if_empty(memory)
            parsed = {n: syntax[n].parse(given[n]) for n in given if n in syntax}
            result, show = run(memory, **given | parsed)
        if result is None:
            return
        (print_json if as_json else show)(result)
        if failed and failed(result):
            raise click.exceptions.Exit(1)

    own = [to_click(each, syntax.get(each.name) or Syntax()) for each in parameters]
    # Click has no help for arguments. \b keeps it from joining their lines into one paragraph.
    lines = [f"{p.name}".upper() + f": {t}" for p, t in own if t and isinstance(p, click.Argument)]
    help += "\n".join(["\n\n\b", *lines]) if lines else ""
    params = [*(each for each, _ in own), *SHARED_OPTIONS]
    return click.Command(name, callback=callback, params=params, help=help)


def open_memory(settings: dict[str, Any], create: bool = True) -> Memory:
    # Opening imports SQLAlchemy and NumPy, which makes many objects and no garbage. Collecting
    # among them would only slow the start.
    gc.disable()
    try:
        return Memory.open(create=create, **settings)
    finally:
        gc.freeze()
        gc.enable()


def _warn_if_empty(memory: Memory) -> None:
    from thoughtline.recall.stats import empty_project_notice

    session = store_of(memory)
    if not session.lacks_project and (notice := empty_project_notice(session)):
        warn(f"{notice} Choose one with --project.")
