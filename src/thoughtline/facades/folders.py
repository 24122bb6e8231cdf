"""The methods of `Memory.folders`."""

import builtins
import os

from thoughtline.facades import Facade
from thoughtline.records import Folder, Progress, Scope, Sync


class Folders(Facade):
    """The folders of notes that this machine keeps in sync with the project.

    Every method raises `Forbidden` if the caller signed in with a token.
    """

    def add(
        self,
        path: str | os.PathLike[str],
        *,
        scope: Scope | None = None,
        dry_run: bool = False,
        embed: bool = True,
        progress: Progress | None = None,
    ) -> Sync:
        """Register a folder of notes and sync it. From then on, jobs and hooks keep it current.

        Adding the same folder from another checkout makes that the checkout that is followed.

        Args:
            path: A folder with Markdown or text files.
            scope: Sync into this project (the default), or for every project.
            dry_run: Only show what would change, and register nothing.
            embed: Wait for the embeddings. Otherwise a background job computes them.
            progress: Called with the step's name, the count done and the total.

        Raises:
            NotFound: The folder does not exist.
            Conflict: It contains a registered folder, or lies within one.
        """
        from thoughtline.transfer.folders import operations
        from thoughtline.transfer.folders.sync import Mode

        mode = Mode(dry_run=dry_run, embed=embed, reads_all=True)
        return operations.add(self._session, path, scope, mode, progress)

    def sync(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        dry_run: bool = False,
        embed: bool = True,
        progress: Progress | None = None,
    ) -> builtins.list[Sync]:
        """Make the store match the registered folders now, with one change for each.

        Unlike an automatic sync, this also applies again what was undone.

        Args:
            path: One registered folder. Default: all of this project's.
            dry_run: Only show what would change.
            embed: Wait for the embeddings. Otherwise a background job computes them.
            progress: Called with the step's name, the count done and the total.

        Raises:
            NotFound: The folder is not registered.
        """
        from thoughtline.transfer.folders import operations
        from thoughtline.transfer.folders.sync import Mode

        return operations.sync(self._session, path, Mode(dry_run=dry_run, embed=embed), progress)

    def remove(
        self,
        path: str | os.PathLike[str],
        *,
        retire: bool = False,
        progress: Progress | None = None,
    ) -> Sync:
        """Stop syncing a folder. Its files are not touched.

        Args:
            path: A registered folder. It need not exist any more.
            retire: Also let its thoughts expire, as one change. Otherwise they stay.
            progress: Called with the step's name, the count done and the total.

        Raises:
            NotFound: The folder is not registered.
        """
        from thoughtline.transfer.folders import operations

        return operations.remove(self._session, path, retire, progress)

    def list(self) -> builtins.list[Folder]:
        """List the folders that this machine keeps in sync with the project."""
        from thoughtline.transfer.folders import operations

        return operations.listed(self._session)
