"""The entry point of the `thoughtline` script. Installed scripts import it from here."""

import gc
import sys

__all__ = ["main"]


def main() -> None:
    """Run the command. A hook first tries a running server, before anything slow is imported."""
    if sys.argv[1:2] == ["hook"]:
        from thoughtline.interfaces.agents.relay import relay

        if relay(sys.argv[2:]):
            sys.exit(0)
    gc.disable()  # Imports make many objects and no garbage.
    from thoughtline.interfaces import cli

    gc.freeze()
    if sys.argv[1:2] != ["hook"]:  # A hook ends within seconds.
        gc.enable()
    cli.main()
