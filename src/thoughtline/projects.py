"""Derives a project's name from the git repository that contains a folder.

Each folder's project is also noted in the user's state folder. That note names the project of a
worktree that has been removed, and shows when a repository's project has changed.
"""

import hashlib
import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import msgspec
import platformdirs

from thoughtline.errors import InvalidInput
from thoughtline.files import replacing
from thoughtline.records.agents import FolderProjects
from thoughtline.settings import APP

DEFAULT_PROJECT = "default"
RECENT_SECONDS = 7 * 24 * 3600
"""How long a change of project counts as news, once the new project has thoughts."""
MAX_EARLIER = 5

_URL = re.compile(
    r"(?:[a-z+]+://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?/|(?:[^/@]+@)?(?P<scp>[^/:]{2,}):(?!//))"
    r"(?P<path>.+)"
)


class _Note(msgspec.Struct):
    project: str
    earlier: list[str] = []
    """The projects that it had before, latest first."""
    changed_at: float = 0


def project_of(folder: Path) -> str:
    """The remote's `host/owner/name`, or else the repository's name plus a hash of its path.

    Worktrees and clones therefore share a project, while unrelated repositories with the same name
    do not. Outside a repository, the project is `DEFAULT_PROJECT`. A folder that no longer exists
    keeps the project that it had.
    """
    repository = _repository(folder)
    if repository is None:
        return DEFAULT_PROJECT if _exists(folder) else _project_of_removed(folder)
    project = _project_of_repository(repository)
    for each in {_root(repository), folder.resolve()}:
        _write_note(each, project)
    return project


def folder_projects(folder: Path) -> FolderProjects:
    """The folder's project, and those that its repository has had or may have had."""
    project = project_of(folder)
    if (repository := _repository(folder)) is None:
        return FolderProjects(project)
    note = _read_note(_root(repository)) or _Note("")
    recent = note.earlier[:1] if time.time() - note.changed_at < RECENT_SECONDS else []
    of_remotes = filter(None, map(_project_of_url, _remotes(repository).values()))
    ever = (*note.earlier, _project_of_path(repository), *of_remotes)
    return FolderProjects(project, tuple(recent), ever)


def short_name(project: str) -> str:
    """A project's name without its host and owner, or without the hash of its path."""
    return re.sub(r"^.*/|-[0-9a-f]{8}$", "", project).lower()


def _project_of_removed(folder: Path) -> str:
    for each in (folder, *folder.parents):
        if _exists(each):
            return project_of(each)
        if note := _read_note(each):
            return note.project
    return DEFAULT_PROJECT


def _exists(folder: Path) -> bool:
    try:
        return folder.exists()
    except OSError:  # It may not be entered.
        return True


def _note_path(folder: Path) -> Path:
    name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:32]
    return platformdirs.user_state_path(APP) / "folders" / name


def _read_note(folder: Path) -> _Note | None:
    try:
        return msgspec.json.decode(_note_path(folder).read_bytes(), type=_Note)
    except (OSError, ValueError, RuntimeError):
        return None


def _write_note(folder: Path, project: str) -> None:
    old, new = _read_note(folder), _Note(project)
    if old and old.project == project:
        return
    if old:
        earlier = [name for name in (old.project, *old.earlier) if name != project]
        new = _Note(project, earlier[:MAX_EARLIER], time.time())
    # The project does not depend on the note, so a home that cannot be written to is no error.
    with suppress(OSError, ValueError, RuntimeError, InvalidInput):
        (path := _note_path(folder)).parent.mkdir(0o700, parents=True, exist_ok=True)
        with replacing(path) as partial:
            partial.write_bytes(msgspec.json.encode(new))


def _project_of_url(remote: str) -> str | None:
    if match := _URL.fullmatch(remote):
        path = match["path"].strip("/").removesuffix(".git")
        return f"{match['host'] or match['scp']}/{path}".lower()
    return None


def _project_of_repository(repository: Path) -> str:
    visited = set()
    while repository not in visited and (remote := _remote(repository)):
        visited.add(repository)
        if project := _project_of_url(remote):
            return project
        # A clone of a local folder belongs to that folder's project.
        origin = (_root(repository) / remote.removeprefix("file://")).resolve()
        repository = _repository(origin) or origin
    return _project_of_path(repository)


def _project_of_path(repository: Path) -> str:
    root = _root(repository)
    digest = hashlib.sha256(os.fsencode(root)).hexdigest()[:8]
    return f"{root.name.removesuffix('.git')}-{digest}"


def top_of(folder: Path) -> Path:
    """The root of the git working tree that contains `folder`, or `folder` if there is none."""
    return Path(_git(folder, "rev-parse", "--show-toplevel") or folder).absolute()


def _root(repository: Path) -> Path:
    return repository.parent if repository.name == ".git" else repository


def _repository(folder: Path) -> Path | None:
    found = _git(folder, "rev-parse", "--git-common-dir")
    return (folder / found).resolve() if found else None


def _remotes(repository: Path) -> dict[str, str]:
    lines = _git(repository, "config", "--local", "--get-regexp", r"^remote\..*\.url$")
    return {name: url for line in lines.splitlines() for name, _, url in [line.partition(" ")]}


def _remote(repository: Path) -> str | None:
    urls = _remotes(repository)
    return urls.get("remote.origin.url") or next(iter(urls.values()), None)


def _git(folder: Path, *arguments: str) -> str:
    """The command's output, or "" if it fails."""
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, capture_output=True, stdin=subprocess.DEVNULL
        )
    except OSError:  # no git, or no such folder
        return ""
    return os.fsdecode(done.stdout).strip() if done.returncode == 0 else ""
