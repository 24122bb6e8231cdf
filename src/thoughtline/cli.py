"""The entry point of the `thoughtline` script. Installed scripts import it from here."""

import gc
import os
import sys

__all__ = ["main"]


def main() -> None:
    """Run the command."""
    gc.disable()  # Imports make many objects and no garbage.
    if sys.argv[1:2] == ["hook"] and _hook(sys.argv[2:]):
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(0)  # The store is closed, and the agent is waiting.
    from thoughtline.interfaces import cli

    gc.freeze()
    gc.enable()
    cli.main()


def _hook(arguments: list[str]) -> bool:
    """Answer a hook with as few imports as can be. False for `--help` or a wrong argument."""
    from thoughtline.interfaces.agents.relay import relay

    if relay(arguments):
        return True
    from thoughtline.interfaces.agents.hook_process import run_hook
    from thoughtline.interfaces.options import settings_in

    if (given := settings_in(arguments)) is not None:
        run_hook(given)
    return given is not None
