"""An open store as one actor sees it from one project. Every feature works on a session."""

import getpass
import os
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from thoughtline.errors import InvalidInput
from thoughtline.index.embedded import EmbeddedIndex
from thoughtline.index.pool import Index
from thoughtline.models.cache import LocalModel
from thoughtline.models.embedder import Embedder
from thoughtline.projects import project_of
from thoughtline.settings import Settings
from thoughtline.store.database import Database
from thoughtline.store.journal import OpenChange, Writer, writing
from thoughtline.store.sqlite import SQLite
from thoughtline.text.secrets import mask
from thoughtline.text.values import check_name, check_text

NO_MODEL = "none"
MAX_REASON = 2000


@dataclass(frozen=True, slots=True)
class Session:
    settings: Settings
    database: Database
    embedder: Embedder | None
    reranker: LocalModel | None
    index: Index
    project: str
    actor: str

    def using(self, project: str | None, actor: str | None) -> "Session":
        return replace(
            self,
            project=self.project if project is None else check_name(project, "project"),
            actor=self.actor if actor is None else check_name(actor, "actor"),
        )

    def mask(self, text: str, found: set[str] | None = None, *, by_name: bool = True) -> str:
        if not self.settings.mask_secrets:
            return text
        return mask(text, set() if found is None else found, by_name)

    def change(self, action: str, reason: str | None = None) -> OpenChange:
        if reason is not None:
            reason = self.mask(check_text(reason, "reason", MAX_REASON))
        return OpenChange(self.project, self.actor, action, reason)

    def write(self, action: str, reason: str | None = None) -> AbstractContextManager[Writer]:
        """A change that fits in one transaction."""
        return writing(self.database, self.change(action, reason))


def open_session(settings: Settings) -> Session:
    project = project_of(Path()) if settings.project is None else settings.project
    project = check_name(project, "project")
    actor = check_name(_login() if settings.actor is None else settings.actor, "actor")
    embedder = None if settings.embedding_model.lower() == NO_MODEL else Embedder(settings)
    reranker = LocalModel(settings.reranker, settings) if settings.reranker else None
    database = SQLite(_path(settings.db))
    index = EmbeddedIndex(database, embedder.name if embedder else None)
    return Session(settings, database, embedder, reranker, index, project, actor)


def _path(db: str) -> Path:
    path = check_name(db, "db", 4096).removeprefix("sqlite:///")
    if "://" in path:
        scheme = path.partition("://")[0]
        raise InvalidInput(f"This release cannot open {scheme}:// URLs. Give the path of a file.")
    if path == ":memory:":
        raise InvalidInput(
            "A store cannot be :memory:. Give a path, perhaps in a temporary folder."
        )
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (it never raises)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user that has no name
        return "unknown"
