"""What the holder of a session may see and change."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from thoughtline.errors import Forbidden, shown
from thoughtline.records import Rights
from thoughtline.store.tables import GLOBAL

Level = Rights | Literal["owner"]
_LEVELS = ("read", "write", "admin", "owner")

ADMIN_ACTIONS = {
    *("define_topic", "promote_topic", "rename_topic", "move_topic", "merge_topics"),
    *("new_version", "import_skos", "reset_intents"),
    *("rename_project", "merge_project", "keep_turns"),
}
"""The journal's actions that only an admin may take or undo."""


def rights_for(action: str) -> Rights:
    """The rights that it takes to make a change with this action, and so to undo it."""
    return "admin" if action in ADMIN_ACTIONS else "write"


@dataclass(frozen=True, slots=True)
class Grant:
    level: Level
    projects: tuple[str, ...] | None
    """None means all projects."""
    write_global: bool

    def sees(self, project: str) -> bool:
        return self.projects is None or project == GLOBAL or project in self.projects

    def covers(self, projects: Sequence[str] | None, write_global: bool) -> bool:
        """True if this grant reaches as far as a token for those projects (None means all)."""
        if self.projects is not None and (projects is None or {*projects} - {*self.projects}):
            return False
        return self.write_global or not write_global

    def has(self, level: Level) -> bool:
        return _LEVELS.index(self.level) >= _LEVELS.index(level)

    def require(self, level: Level) -> None:
        if level == "owner" and not self.has(level):
            raise Forbidden("No token may do that. Run it where the store itself can be opened.")
        if not self.has(level):
            raise Forbidden(f"That needs {level} rights, and this token has {self.level} rights.")

    def require_project(self, project: str) -> None:
        if not self.sees(project):
            names = ", ".join(map(shown, (self.projects or ())[:10]))
            raise Forbidden(f"This token is not for project {shown(project)}. It is for {names}.")

    def require_changing(self, project: str) -> None:
        if project == GLOBAL and not self.write_global:
            raise Forbidden("This token may not write to the global scope. Ask for one that may.")
        if not self.sees(project):
            raise Forbidden(
                "That would also change a project that this token is not for. Use one that is."
            )


OWNER = Grant("owner", None, write_global=True)
"""The grant of a caller who opens the store directly, without a token."""
