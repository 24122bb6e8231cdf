"""The options that every verb has. They are apart from `cli/`, so a hook need not import that."""

from collections.abc import Sequence

import click

from thoughtline.errors import InvalidInput, shown

SHARED_OPTIONS: list[click.Parameter] = [
    click.Option(["--db"], metavar="PATH|URL", help="The store."),
    click.Option(["--project"], help="Default: this git repository."),
    click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON."),
    click.Option(["--set", "settings"], multiple=True, metavar="NAME=VALUE", help="Any setting."),
]


def stated_settings(
    db: str | None, project: str | None, assignments: Sequence[str]
) -> dict[str, str]:
    """The settings that the shared options give."""
    settings = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InvalidInput(f"--set cannot be {shown(assignment)}. Write it like threads=2.")
        settings[name.strip().replace("-", "_")] = value
    flags = {"db": db, "project": project}
    return settings | {name: value for name, value in flags.items() if value is not None}


def settings_in(arguments: Sequence[str]) -> dict[str, str] | None:
    """The settings that a verb's arguments state. None unless all are valid shared options."""
    command = click.Command(None, params=SHARED_OPTIONS, add_help_option=False)
    try:
        given = command.make_context(None, [*arguments]).params
        return stated_settings(given["db"], given["project"], given["settings"])
    except (click.ClickException, InvalidInput):
        return None
