"""The verbs that show what the hooks have done, and that read a project's earlier sessions."""

from datetime import datetime
from typing import TYPE_CHECKING

from thoughtline.interfaces.cli.app import expose
from thoughtline.interfaces.cli.terminal import print_table, say, warn
from thoughtline.records import SHORT_ID, Progress

if TYPE_CHECKING:
    from thoughtline.interfaces.agents.status import CatchUp, Status, Thoughts

MAX_LINE = 100


def status(settings: dict[str, str], *, url: str | None = None) -> "Status":
    """Show this folder's clients and hooks, and what was last given and learned.

    Args:
        url: The team server. Default: the one that the connected clients use, if any.
    """
    from thoughtline.interfaces.agents import status

    return status.status({"server_url": url} | settings)


def catch_up(
    settings: dict[str, str],
    *,
    url: str | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> "CatchUp":
    """Read this project's earlier sessions with coding agents, and its memory files.

    Args:
        url: The team server. Default: the one that the connected clients use, if any.
        dry_run: Only list the files.
    """
    from thoughtline.interfaces.agents import status

    return status.catch_up({"server_url": url} | settings, dry_run, progress)


def _show_status(status: "Status") -> None:
    say(f"Project: {status.project}")
    if status.server:
        say(f"Team server: {status.server}")
    say(f"Connected: {', '.join(status.connected) or 'no client. Run `thoughtline connect`.'}")
    if status.opt_out_file:
        say(f"The hooks leave this folder alone, because of {status.opt_out_file}.")
    say("" if status.runs else "No hook has run for this project yet.")
    rows = [[run.client, run.event, _time(run.at), _duration(run.seconds)] for run in status.runs]
    if rows:
        print_table(["client", "hook", "last run", "took"], rows)
    _show_thoughts("Last given to the agent", status.given)
    _show_thoughts("Last learned", status.learned)
    for transcript in status.waiting:
        say(f"Waiting to be observed: {transcript}")
    for transcript in status.unread:
        say(f"Could not be read, and will be tried again: {transcript}")
    for problem in status.problems:
        warn(problem)


def _show_thoughts(title: str, last: "Thoughts | None") -> None:
    say(f"\n{title}: {_time(last.at) if last else 'nothing yet'}")
    for thought in last.thoughts if last else ():
        line = " ".join(thought.content.split())
        say(f"  {thought.id[:SHORT_ID]}  {line[:MAX_LINE]}{'…' * (len(line) > MAX_LINE)}")
    if last and last.gone:
        say(f"  {last.gone} no longer in this project")


def _time(at: datetime) -> str:
    return f"{at.astimezone():%Y-%m-%d %H:%M:%S}"


def _duration(seconds: float | None) -> str:
    return "did not finish" if seconds is None else f"{seconds:.2f} s"


def _show_catch_up(result: "CatchUp") -> None:
    for file in [*result.memory_files, *result.sessions] if result.dry_run else ():
        say(file)
    for problem in result.problems:
        warn(problem)
    found = f"Sessions: {len(result.sessions)}. Memory files: {len(result.memory_files)}."
    added = "Nothing was read." if result.dry_run else f"New turns and notes: {result.added}."
    say(f"{found} {added}" + (f" Team server: {result.server}" if result.server else ""))


expose("status", status, _show_status, opens=False)
expose(
    "catch-up", catch_up, _show_catch_up, failed=lambda result: bool(result.problems), opens=False
)
