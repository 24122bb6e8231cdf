"""Loads the installed plugins. They load on first use, so the core starts without them."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import NamedTuple

from sqlalchemy import func, select

from thoughtline.errors import InvalidInput
from thoughtline.memory import Memory, store_of
from thoughtline.operations.operation import Operation
from thoughtline.operations.remote import OPERATIONS
from thoughtline.plugin.declaration import Plugin
from thoughtline.store.tables import plugin_records

GROUP = "thoughtline.plugins"


class Installed(NamedTuple):
    name: str
    version: str | None
    description: str
    operations: dict[str, Operation]
    problem: str | None = None

    @property
    def complaint(self) -> str | None:
        return self.problem and f"The plugin {self.name} is broken, and left out. {self.problem}"


@dataclass(frozen=True, slots=True)
class PluginStatus:
    name: str
    status: str
    """`working`, `broken`, or `absent` if the plugin is uninstalled but has left records."""
    version: str | None
    toolsets: list[str]
    records: int
    """How many records it has in this project."""
    problem: str | None


@cache
def installed() -> dict[str, Installed]:
    found: dict[str, Installed] = {}
    taken = dict(OPERATIONS)
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        version = entry.dist.version if entry.dist else None
        try:
            plugin = _load(entry, taken)
        except (Exception, SystemExit) as error:
            problem = f"{type(error).__name__}: {error}"
            found.setdefault(entry.name, Installed(entry.name, version, "", {}, problem))
        else:
            found[entry.name] = Installed(
                entry.name, version, plugin.description, plugin._operations
            )
            taken |= plugin._operations
    return found


def all_operations() -> dict[str, Operation]:
    """The built-in operations, and those of each plugin that loaded."""
    return OPERATIONS | {n: o for each in installed().values() for n, o in each.operations.items()}


def complaints() -> list[str]:
    """A warning for each plugin that failed to load."""
    return [each.complaint for each in installed().values() if each.complaint]


def statuses(memory: Memory) -> list[PluginStatus]:
    """The status of each plugin that is installed, or that has left records in this project."""
    query = select(plugin_records.c.collection, func.count()).filter_by(project=memory.project)
    counts = dict.fromkeys(installed(), 0)
    with store_of(memory).database.read() as connection:
        for collection, count in connection.execute(query.group_by(plugin_records.c.collection)):
            name = collection.partition(".")[0]
            counts[name] = counts.get(name, 0) + count
    return [_status(name, count) for name, count in sorted(counts.items())]


def _status(name: str, records: int) -> PluginStatus:
    if (plugin := installed().get(name)) is None:
        return PluginStatus(name, "absent", None, [], records, None)
    toolsets = sorted({str(each.toolset) for each in plugin.operations.values()})
    status = "broken" if plugin.problem else "working"
    return PluginStatus(name, status, plugin.version, toolsets, records, plugin.problem)


def _load(entry: EntryPoint, taken: dict[str, Operation]) -> Plugin:
    with redirect_stdout(sys.stderr):  # Standard output may be MCP's channel.
        plugin = entry.load()
    if not isinstance(plugin, Plugin) or plugin.name != entry.name:
        raise InvalidInput(f"{entry.value} must be a Plugin with the name {entry.name}.")
    toolsets = {each.toolset for each in taken.values()}
    for each in plugin._operations.values():
        if each.name in taken or each.toolset in toolsets:
            what = f"operation {each.name}" if each.name in taken else f"toolset {each.toolset}"
            raise InvalidInput(f"The core or another plugin has the {what} already.")
    return plugin
