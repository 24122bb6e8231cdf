"""Registers, lists, syncs and unregisters folders. Only the store's owner may do any of it."""

import logging
import os
import uuid
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import get_args

from sqlalchemy import select

from thoughtline.derived import Derived, Task
from thoughtline.errors import Conflict, InvalidInput, NotFound, ThoughtlineError, shown
from thoughtline.records import Folder, Progress, Scope, Sync
from thoughtline.session import Session
from thoughtline.store.history import chains
from thoughtline.store.tables import changes
from thoughtline.text.values import check_choice, check_flag
from thoughtline.transfer.folders.state import FolderState, Registration, Snapshot
from thoughtline.transfer.folders.sync import FolderSync, Mode
from thoughtline.transfer.locations import Root
from thoughtline.transfer.sources import locate

log = logging.getLogger("thoughtline")

Given = str | os.PathLike[str]


def add(
    session: Session, given: Given, scope: Scope | None, mode: Mode, progress: Progress | None
) -> Sync:
    session.grant.require("owner")
    if not (path := locate(given)).is_dir():
        if os.path.lexists(path):
            raise InvalidInput(f"{shown(str(path))} is not a folder. Use `import` for a file.")
        raise NotFound(f"There is no folder {shown(os.fspath(given))}. Check the path.")
    if not str(path).isprintable():
        raise InvalidInput(f"{shown(str(path))} has a character that cannot be shown. Rename it.")
    if scope is not None:
        check_choice(scope, "scope", get_args(Scope))
    state = FolderState(session.settings.db)
    with _locked(state, mode):
        folder = _registration(session, path, scope)
        if not mode.dry_run:  # If this is killed, the next sync finishes it.
            state.remove(folder)
            state.save(folder)
        sync = FolderSync(session, folder, mode, progress)
        result = sync.run()
        for other in [] if mode.dry_run else _own(session):
            if other.prefix in sync.replaced:
                state.remove(other)
    sync.follow_up()
    return result


def sync(
    session: Session, given: Given | None, mode: Mode, progress: Progress | None
) -> list[Sync]:
    session.grant.require("owner")
    with _locked(FolderState(session.settings.db), mode):
        folders = _own(session) if given is None else [_find(session, given)]
        syncs = [FolderSync(session, folder, mode, progress) for folder in folders]
        results = [each.run() for each in syncs]
    for each in syncs:
        each.follow_up()
    return results


def remove(session: Session, given: Given, retire: bool, progress: Progress | None) -> Sync:
    session.grant.require("owner")
    check_flag(retire, "retire")
    state = FolderState(session.settings.db)
    with state.locked():
        folder = _find(session, given)
        sync = FolderSync(session, folder, Mode(), progress)
        result = sync.retire_all() if retire else Sync(folder.path)
        state.remove(folder)
    sync.follow_up()
    return result


def listed(session: Session) -> list[Folder]:
    session.grant.require("owner")
    state, found = FolderState(session.settings.db), []
    for each in _own(session):
        with session.database.read() as connection:
            key = connection.scalar(select(changes.c.key).filter_by(id=each.change_id))
            is_undone = bool(key and len(chains(connection, [key])[key]) % 2 == 0)
        last = each.change_id if key else None, is_undone
        skipped = sorted((state.snapshot(each) or Snapshot()).failed)
        found.append(Folder(each.path, each.scope, each.files, *last, each.problem, skipped))
    return found


def sync_changed(
    session: Session, progress: Progress | None = None, *, wait: bool = False
) -> list[Sync]:
    """Apply what has changed on disk, in the folders of all projects. Vectors are left to a job.

    Unless `wait` is set, this does nothing while another process of this machine is syncing.
    """
    session.grant.require("owner")
    state, results = FolderState(session.settings.db), []
    if not state.has_folders():
        return []
    mode = Mode(is_automatic=True, embed=False)
    with state.locked(wait=wait) as is_ours:
        for folder in state.registrations() if is_ours else ():
            try:
                sync = FolderSync(session.using(folder.project, None), folder, mode, progress)
                result = sync.run()
                sync.follow_up()
            except ThoughtlineError as error:  # The other folders may still work.
                result = Sync(folder.path, problem=str(error))
                folder.problem = result.problem
                state.save(folder)
            results.append(result)
    return results


def _run_task(session: Session, progress: Progress) -> None:
    known = {each.path: each.problem for each in FolderState(session.settings.db).registrations()}
    for result in sync_changed(session, progress):
        if result.problem not in (None, known.get(result.folder)):
            log.warning("%s was not synced. %s", result.folder, result.problem)


FOLDERS = Derived(
    "folders",
    task=Task(
        "sync",
        _run_task,
        60,
        "* * * * *",
        lambda session: FolderState(session.settings.db).has_folders(),
        is_per_machine=True,
    ),
)


def _locked(state: FolderState, mode: Mode) -> AbstractContextManager[object]:
    return nullcontext() if mode.dry_run else state.locked()


def _own(session: Session) -> list[Registration]:
    """This project's folders, and those in the global scope."""
    names, registered = session.names(), FolderState(session.settings.db).registrations()
    return [each for each in registered if each.project in names or each.scope == "global"]


def _registration(session: Session, path: Path, scope: Scope | None) -> Registration:
    """A new registration, or the folder's existing one, perhaps from another checkout."""
    prefix = Root(path).prefix
    for each in _own(session):
        if each.prefix == prefix or each.path == str(path):
            if scope not in (None, each.scope):
                raise Conflict(
                    f"{each.path} is registered with the scope {each.scope}. Remove it first."
                )
            each.path = str(path)
            return each
        is_nested = Path(each.path) in path.parents or path in Path(each.path).parents
        if is_nested or prefix.startswith(each.prefix) or each.prefix.startswith(prefix):
            raise Conflict(f"{path} overlaps {each.path}, which is registered. Remove that first.")
    return Registration(uuid.uuid4().hex, str(path), session.project, scope or "project", prefix)


def _find(session: Session, given: Given) -> Registration:
    path, folders = locate(given), _own(session)
    if found := next((each for each in folders if each.path == str(path)), None):
        return found
    prefix = Root(path).prefix
    if twin := next((each for each in folders if each.prefix == prefix), None):
        raise NotFound(
            f"This folder is synced from another checkout, {twin.path}. Give that path, or switch"
            " to this one with `thoughtline folders add`."
        )
    raise NotFound(
        f"{shown(str(path))} is not registered in {session.project}."
        " `thoughtline folders` lists the folders that are."
    )
