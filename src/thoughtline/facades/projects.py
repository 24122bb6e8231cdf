"""The methods of `Memory.projects`."""

import os
from pathlib import Path

from thoughtline.facades import Facade
from thoughtline.records import (
    EarlierProject,
    Project,
    ProjectErasure,
    ProjectExport,
    ProjectMove,
    Retention,
)


class Projects(Facade):
    """The projects of the store."""

    def rename(self, old: str, new: str, *, reason: str | None = None) -> ProjectMove:
        """Give a project a new name. Folders and settings that have the old name follow it.

        Args:
            old: The project's name.
            new: A name that no project has.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: No project has the old name.
            Conflict: The new name is in use.
            Forbidden: The token lacks admin rights, or is not for both names.
        """
        from thoughtline.project_admin import merge

        return merge.move(self._session, old, new, reason, merging=False)

    def merge(self, source: str, target: str, *, reason: str | None = None) -> ProjectMove:
        """Move all of one project into another. Folders and settings that name it follow.

        Where both define the same topic or capability, the target's definition is kept.

        Args:
            source: The project to empty.
            target: The project that receives everything.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: No project has the source's name.
            Conflict: A name is a former one, or both projects have the same plugin record.
            Forbidden: The token lacks admin rights, or is not for both projects.
        """
        from thoughtline.project_admin import merge

        return merge.move(self._session, source, target, reason, merging=True)

    def export(self, name: str) -> ProjectExport:
        """Get all that a project holds, hidden thoughts included, in the lossless export format.

        Args:
            name: The project's name.

        Raises:
            NotFound: No project has that name.
            Forbidden: The token lacks admin rights, or is not for that project.
        """
        from thoughtline.project_admin import export

        return export.export(self._session, name)

    def erase(self, name: str) -> ProjectErasure:
        """Erase a project for good, with its history, its name and the tokens for it alone.

        This cannot be undone, and the journal keeps no record of it. Global thoughts stay.

        Args:
            name: The project's name.

        Raises:
            NotFound: The store has no trace of that project.
            Conflict: The name is a former one of another project.
            Forbidden: The token lacks admin rights, or is not for that project.
        """
        from thoughtline.project_admin import erasure

        return erasure.erase(self._session, name)

    def keep_turns(self, name: str, days: float | None, *, reason: str | None = None) -> Retention:
        """Set the age at which a project's turns are erased. What was drawn from them stays.

        The hourly job `expire` erases them, and that cannot be undone.

        Args:
            name: The project's name. It need not have thoughts yet.
            days: How many days after it was said a turn is erased. None keeps turns for good.
            reason: Why the change is made. The journal keeps it.

        Raises:
            Forbidden: The token lacks admin rights, or is not for that project.
        """
        from thoughtline.project_admin import retention

        return retention.keep_turns(self._session, name, days, reason)

    def earlier(self, folder: str | os.PathLike[str] = ".") -> EarlierProject | None:
        """If this project is a folder's and is new, find the one that probably has its memory.

        Args:
            folder: The folder that the project's name came from.
        """
        from thoughtline.project_admin import listing

        return listing.earlier_project(self._session, Path(folder))

    def list(self, *, limit: int | None = None, after: str | None = None) -> list[Project]:
        """List the projects by name, with their sizes and former names.

        Args:
            limit: Return at most this many.
            after: Start after this name, the last one of the previous page.
        """
        from thoughtline.project_admin import listing

        return listing.list_projects(self._session, limit, after)
