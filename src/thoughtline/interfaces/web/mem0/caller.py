"""Gives one request its views of the users' projects, within its token's rights."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from thoughtline.errors import NotFound, shown
from thoughtline.interfaces.web.mem0.records import is_memory
from thoughtline.memory import Memory, store_of
from thoughtline.recall.locate import project_of
from thoughtline.records import Thought

_WHOLE_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Caller:
    """`admit` switches a view to a project, and counts the request against its rate limit."""

    def __init__(self, memory: Memory, admit: Callable[[Memory, Sequence[str]], Memory]) -> None:
        self.memory, self._admit = memory, admit
        self._views: dict[str, Memory] = {}
        self.was_counted = False

    def view(self, project: str) -> Memory:
        if project not in self._views:
            self.was_counted = True
            self._views[project] = self._admit(self.memory, [project])
        return self._views[project]

    def find(self, id: str, *, even_deleted: bool = False) -> tuple[Memory, Thought]:
        """A memory and its project's view. mem0's calls by id do not name the user."""
        if _WHOLE_ID.fullmatch(id) and (project := project_of(store_of(self.memory), id)):
            thought = (view := self.view(project)).get(id)
            if is_memory(replace(thought, archived=False) if even_deleted else thought):
                return view, thought
        raise NotFound(f"There is no memory {shown(id)}.")
