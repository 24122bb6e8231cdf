"""Which folders this machine keeps in sync with a store, and what their files were last time.

This lies in the user's state folder and not in the store. A path means something on one machine
only, and nobody who can write to a shared store may make another machine read its disk.

Hooks import this module, so it must not import the store.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import platformdirs

from thoughtline.errors import InvalidInput
from thoughtline.files import replacing
from thoughtline.records import Scope
from thoughtline.settings import APP

_PASSWORD = re.compile(r":[^:/@]*(?=@)|(?<=password=)[^&]*")


class Registration(msgspec.Struct):
    id: str
    path: str
    project: str
    scope: Scope
    prefix: str
    """How its notes' documents begin. It is the same in every checkout of a repository."""
    files: int = 0
    change_id: str | None = None
    """The last change that a sync made."""
    problem: str | None = None
    """Why the last sync did nothing."""


class Snapshot(msgspec.Struct):
    """What the last sync saw. Without it, every file is read again."""

    files: dict[str, tuple[str, str]] = {}
    """For each note's relative path, a stamp of its size and times, and a digest of its bytes."""
    copies: set[str] = set()
    """The notes that have no thoughts because another file is the same."""
    failed: set[str] = set()
    last_change: str | None = None
    """The store's latest change at that time. A store without it was replaced or restored."""
    may_differ: bool = False
    """True if an undo, an import or another machine has changed these notes' thoughts."""


class FolderState:
    """The registrations of one store, for all of its projects."""

    def __init__(self, db: str) -> None:
        db = db.strip().removeprefix("sqlite:///")
        store = _PASSWORD.sub("", db) if "://" in db else os.path.realpath(os.path.expanduser(db))  # noqa: PTH111
        name = hashlib.sha256(os.fsencode(store)).hexdigest()[:16]
        self.folder = platformdirs.user_state_path(APP) / "synced" / name

    def has_folders(self) -> bool:
        try:
            return any(self.folder.glob("*.folder"))
        except OSError:
            return False

    def registrations(self) -> list[Registration]:
        found = []
        for file in self.folder.glob("*.folder") if self.has_folders() else ():
            try:
                found.append(msgspec.json.decode(file.read_bytes(), type=Registration))
            except FileNotFoundError:  # It has just been removed.
                continue
            except (OSError, ValueError) as error:
                raise InvalidInput(
                    f"Cannot read {file} ({error}). Delete it, and add its folder again."
                ) from None
        return sorted(found, key=lambda each: each.path)

    def snapshot(self, folder: Registration) -> Snapshot | None:
        try:
            data = (self.folder / f"{folder.id}.files").read_bytes()
            return msgspec.json.decode(data, type=Snapshot)
        except (OSError, ValueError):
            return None

    def save(self, folder: Registration, snapshot: Snapshot | None = None) -> None:
        for suffix, value in ("files", snapshot), ("folder", folder):
            if value:
                with replacing(self.folder / f"{folder.id}.{suffix}") as file:
                    file.write_bytes(msgspec.json.encode(value))

    def remove(self, folder: Registration) -> None:
        for suffix in ("folder", "files"):
            (self.folder / f"{folder.id}.{suffix}").unlink(missing_ok=True)

    def copy_to(self, db: str) -> None:
        """Register the same folders with a copy of the store."""
        if self.has_folders():
            only_state = shutil.ignore_patterns("lock", ".*")
            shutil.copytree(
                self.folder, FolderState(db).folder, ignore=only_state, dirs_exist_ok=True
            )

    @contextmanager
    def locked(self, *, wait: bool = True) -> Iterator[bool]:
        """Keep this machine's other syncs out. Yields False if one is running and `wait` is off."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / "lock")
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            lock.acquire(blocking=wait)
        except Timeout:
            yield False
            return
        except OSError as error:
            raise InvalidInput(f"Cannot write to {self.folder}: {error.strerror}.") from None
        try:
            yield True
        finally:
            lock.release()
