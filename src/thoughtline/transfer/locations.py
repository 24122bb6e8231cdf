"""Names a note's file in the `document` column, and finds the file that such a name stands for.

A file in a git repository is named `file:git:REPOSITORY//PATH`, which is the same in every checkout
and worktree. Any other file is named by its absolute path.
"""

import os
from functools import cached_property
from pathlib import Path

from sqlalchemy import Connection, or_, select

from thoughtline.projects import DEFAULT_PROJECT, folder_projects, project_of, short_name
from thoughtline.store.origins import FILE
from thoughtline.store.tables import thoughts
from thoughtline.store.visibility import View
from thoughtline.transfer.sources import printable

_GIT = FILE + "git:"


class Root:
    """The file, folder or zip that is being imported."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.present: set[str] = set()
        """The documents of the files that were found in it."""
        self._repositories: dict[Path, str] = {}

    def document(self, path: Path) -> str:
        """The document of a file in this root."""
        if not self._repository or not self._top:
            return by_path(path)
        return printable(f"{_GIT}{self._repository}//{path.relative_to(self._top).as_posix()}")

    @cached_property
    def prefix(self) -> str:
        """How the documents of the files in this folder or zip begin."""
        return self.document(self.path / "x")[:-1]

    def contains(self, document: str) -> bool:
        return self.canonical(document).startswith(self.prefix)

    def canonical(self, document: str) -> str:
        """Today's name for a file that was stored by its path, or under an earlier repository."""
        if not self._top or not self._repository or not document.startswith(FILE):
            return document
        if document.startswith(_GIT):
            repository, _, inside = document.removeprefix(_GIT).partition("//")
            is_ours = repository == self._repository or self._was_named(repository)
            return self.document(self._top / inside) if is_ours else document
        path = Path(document.removeprefix(FILE))
        if (top := _top_of(path)) and self._repository_at(top) == self._repository:
            return self.document(self._top / path.relative_to(top))
        return document

    def is_gone(self, document: str) -> bool:
        """True only if the file is known not to exist. One that cannot be reached is not gone."""
        if (document := self.canonical(document)) in self.present:
            return False
        if not document.startswith(_GIT):
            return document.startswith(FILE) and is_missing(document.removeprefix(FILE))
        repository, _, inside = document.removeprefix(_GIT).partition("//")
        return bool(self._top and repository == self._repository and is_missing(self._top / inside))

    def is_near(self, document: str) -> bool:
        """False for a file whose whole folder is absent: it may be on another disk or machine."""
        if self.contains(document) or document.startswith(_GIT):
            return True
        return document.startswith(FILE) and not is_missing(Path(document[len(FILE) :]).parent)

    def vanished(self, connection: Connection, project: str) -> list[str]:
        """The documents in this folder that have live thoughts, and no file."""
        if not self.path.is_dir():
            return []
        stored = documents_under(connection, project, self.prefix, by_path(self.path / "x")[:-1])
        return [each for each in stored if each not in self.present and self.is_gone(each)]

    @cached_property
    def _top(self) -> Path | None:
        return _top_of(self.path)

    @cached_property
    def _repository(self) -> str:
        return self._repository_at(self._top) if self._top else ""

    def _repository_at(self, top: Path) -> str:
        """The repository's name, or "" if git cannot read it."""
        if top not in self._repositories:
            name = project_of(top)
            self._repositories[top] = "" if name == DEFAULT_PROJECT else name
        return self._repositories[top]

    def _was_named(self, repository: str) -> bool:
        """True if this repository had that name before it got a remote, or before it was moved."""
        both_by_path = "/" not in repository + self._repository
        return repository in self._earlier_names or (
            both_by_path and short_name(repository) == short_name(self._repository)
        )

    @cached_property
    def _earlier_names(self) -> list[str]:
        return [*folder_projects(self._top).ever] if self._top else []


def by_path(path: Path) -> str:
    """A file's document outside a repository. Earlier releases used it for every file."""
    return FILE + printable(str(path))


def documents_under(connection: Connection, project: str, *prefixes: str) -> list[str]:
    """The documents with live thoughts whose names start with one of the prefixes."""
    column = thoughts.c.document
    starts = or_(*(column.startswith(prefix, autoescape=True) for prefix in {*prefixes}))
    query = select(column).distinct().where(starts, thoughts.c.project == project)
    found = connection.scalars(query.where(View(project).live()))
    return sorted(each for each in found if each.startswith(prefixes))  # LIKE may ignore case.


def is_missing(path: str | Path) -> bool:
    try:
        os.lstat(path)
    except FileNotFoundError:
        return True
    except (OSError, ValueError):  # It is a member of a zip, or may not be read.
        pass
    return False


def _top_of(path: Path) -> Path | None:
    """The top of the git working tree that contains `path`."""
    return next((each for each in (path, *path.parents) if os.path.lexists(each / ".git")), None)
