"""An open store as one actor sees it from one project. Every feature works on a session."""

import getpass
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection

from thoughtline.derived import Derived, Task
from thoughtline.errors import InvalidInput, StoreError
from thoughtline.index.factory import open_index
from thoughtline.index.metadata_cache import MetadataCache
from thoughtline.index.protocol import Index
from thoughtline.models.chat import Chat, EndpointChat
from thoughtline.models.cross_encoders import Inference
from thoughtline.models.embedder import Embedder
from thoughtline.models.local import LocalModel
from thoughtline.projects import project_of, top_of
from thoughtline.rdf.files import locate
from thoughtline.settings import Settings
from thoughtline.store.cache import Cache
from thoughtline.store.database import Database
from thoughtline.store.erase import Forget
from thoughtline.store.factory import open_database
from thoughtline.store.former_names import names_of, present_name
from thoughtline.store.grants import OWNER, Grant, rights_for
from thoughtline.store.journal import OpenChange, Writer, writing
from thoughtline.text.secrets import mask, mask_json
from thoughtline.text.values import check_json, check_name, check_project, check_text

NO_MODEL = "none"
MAX_REASON = 2000


class IntentsFile(NamedTuple):
    path: Path
    project: str
    """The project that the store was opened with. Only its intents are written to the file."""


@dataclass(frozen=True, slots=True)
class Session:
    settings: Settings
    database: Database
    embedder: Embedder | None
    reranker: LocalModel | None
    inference: Inference | None
    chat: Chat | None
    index: Index
    cache: Cache
    registry: Callable[[], Sequence[Derived]]
    project: str
    actor: str
    intents_file: IntentsFile | None = None
    grant: Grant = OWNER
    lacks_project: bool = False
    """True in strict mode until a project is named. `project` is then only a fallback."""

    def in_project(self) -> "Session":
        """This session, for work on one project. Strict mode refuses it if none has been named."""
        if self.lacks_project:
            raise InvalidInput(
                "This call names no project, and strict_projects is on. Name one: with"
                " using(project=NAME) in Python, ?project=NAME in the URL, or --project NAME."
            )
        return self

    @property
    def model(self) -> str | None:
        return self.embedder.name if self.embedder else None

    @contextmanager
    def metadata(self, project: str | None = None) -> Iterator[tuple[Connection, MetadataCache]]:
        """A read transaction, and a project's cached metadata as that transaction sees it."""
        scope = self.project if project is None else project
        make = partial(MetadataCache, self.database, scope)
        with (
            self.cache.growing(("metadata", scope), None, make) as cached,
            cached.current() as read,
        ):
            yield read, cached

    @property
    def tasks(self) -> dict[str, Task]:
        """The tasks that go through the store's queue."""
        every = (each.task for each in self.registry() if each.task)
        return {task.name: task for task in every if not task.is_per_machine}

    @property
    def machine_tasks(self) -> dict[str, Task]:
        """The tasks that each worker runs for its own machine."""
        every = (each.task for each in self.registry() if each.task)
        return {task.name: task for task in every if task.is_per_machine}

    @property
    def forgetters(self) -> list[Forget]:
        """The functions that remove an erased thought from derived data."""
        return [each.forget for each in self.registry() if each.forget]

    def leave_downloads_to_background(self) -> list[LocalModel]:
        """Stop searches from waiting for downloads, and return the models that may need one."""
        candidates = [self.embedder.model if self.embedder else None, self.reranker]
        models = [model for model in candidates if isinstance(model, LocalModel)]
        for model in models:
            model.leave_download_to_background()
        return models

    def using(self, project: str | None, actor: str | None) -> "Session":
        lacks_project = self.lacks_project and project is None
        project = self.project if project is None else check_project(project)
        self.grant.require_project(project := _present(self.database, project))
        if actor is not None:
            self.grant.require("owner")
        actor = self.actor if actor is None else check_name(actor, "actor")
        return replace(self, project=project, actor=actor, lacks_project=lacks_project)

    def names(self) -> list[str]:
        """The project's present name, and then its former ones."""
        with self.database.read() as connection:
            return names_of(connection, self.project)

    def mask(self, text: str, found: set[str] | None = None, *, by_name: bool = True) -> str:
        if not self.settings.mask_secrets:
            return text
        return mask(text, set() if found is None else found, by_name)

    def checked_json(
        self, value: object, name: str, limit: int, found: set[str] | None = None
    ) -> dict[str, Any]:
        """Validate a JSON object for storage, and mask its secrets."""
        checked = check_json(value, name, limit)
        if not self.settings.mask_secrets:
            return checked
        return dict(mask_json(checked, set() if found is None else found))

    def change(self, action: str, reason: str | None = None) -> OpenChange:
        self.grant.require(rights_for(action))
        if reason is not None:
            reason = self.mask(check_text(reason, "reason", MAX_REASON))
        return OpenChange(self.project, self.actor, self.grant, action, reason)

    def write(self, action: str, reason: str | None = None) -> AbstractContextManager[Writer]:
        """Begin a journalled change that fits in one transaction."""
        return writing(self.database, self.change(action, reason))


def open_session(
    settings: Settings, registry: Callable[[], Sequence[Derived]], create: bool = True
) -> Session:
    project = project_of(settings.folder) if settings.project is None else settings.project
    project = check_project(project)
    actor = check_name(_login() if settings.actor is None else settings.actor, "actor")
    embedder = None if settings.embedding_model.lower() == NO_MODEL else Embedder(settings)
    reranker = LocalModel(settings.reranker, settings) if settings.reranker else None
    inference = None if settings.inference_model.lower() == NO_MODEL else Inference(settings)
    chat = _open_chat(settings)
    model = embedder.name if embedder else None
    file = None
    if settings.intents_file:
        file = IntentsFile(top_of(settings.folder) / locate(settings.intents_file)[0], project)
    cache = Cache(settings.cache_mb)
    database = open_database(settings.db, settings.pool_size, settings.trusted_roles, create)
    try:
        project = _present(database, project)
        file = file and file._replace(project=project)
        index = open_index(database, cache, model, settings)
    except BaseException:
        database.close()
        raise
    models = embedder, reranker, inference, chat
    session = Session(settings, database, *models, index, cache, registry, project, actor, file)
    return replace(session, lacks_project=settings.strict_projects and settings.project is None)


def _present(database: Database, project: str) -> str:
    # A damaged store must still open for `doctor`. Any other use of it reports the error.
    with suppress(StoreError), database.read() as connection:
        return present_name(connection, project)
    return project


def _open_chat(settings: Settings) -> Chat | None:
    if settings.llm_agent != NO_MODEL:
        from thoughtline.models.agent import AgentChat

        return AgentChat(settings)
    return EndpointChat(settings) if settings.llm_url or settings.llm_model else None


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user that has no name
        return "unknown"
