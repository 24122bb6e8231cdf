"""`Memory` for asyncio and Trio: the same calls, each run on a worker thread.

Each method takes its signature and docstring from the blocking one. They are listed by hand so that
type checkers can see them.
"""

import os
from collections.abc import Callable, Coroutine, Generator
from functools import partial, wraps
from types import EllipsisType
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from anyio import CancelScope, to_thread

from thoughtline.facades.admin import Jobs, Reviews, SearchIndex, Tokens
from thoughtline.facades.folders import Folders
from thoughtline.facades.intents import Intents
from thoughtline.facades.projects import Projects
from thoughtline.facades.taxonomy import Taxonomy
from thoughtline.intents.runs import IntentRun
from thoughtline.memory import Memory
from thoughtline.records import IntentAnswer, RunState
from thoughtline.settings import Settings

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _awaitable(
    method: Callable[Concatenate[Any, _P], _R],
) -> Callable[Concatenate[Any, _P], Coroutine[Any, Any, _R]]:
    @wraps(method)
    async def call(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        return await to_thread.run_sync(partial(method, self._blocking, *args, **kwargs))

    return call


class _AsyncFacade:
    def __init__(self, blocking: object) -> None:
        self._blocking = blocking


class AsyncReviews(_AsyncFacade):
    get = _awaitable(Reviews.get)
    resolve = _awaitable(Reviews.resolve)
    resolve_many = _awaitable(Reviews.resolve_many)
    undo = _awaitable(Reviews.undo)
    list = _awaitable(Reviews.list)


class AsyncTaxonomy(_AsyncFacade):
    resolve = _awaitable(Taxonomy.resolve)
    get = _awaitable(Taxonomy.get)
    nearest = _awaitable(Taxonomy.nearest)
    list = _awaitable(Taxonomy.list)
    tree = _awaitable(Taxonomy.tree)
    candidates = _awaitable(Taxonomy.candidates)
    relationships = _awaitable(Taxonomy.relationships)
    discover = _awaitable(Taxonomy.discover)
    suggest = _awaitable(Taxonomy.suggest)
    refine = _awaitable(Taxonomy.refine)
    summaries = _awaitable(Taxonomy.summaries)
    health = _awaitable(Taxonomy.health)
    snapshots = _awaitable(Taxonomy.snapshots)
    refile = _awaitable(Taxonomy.refile)
    define = _awaitable(Taxonomy.define)
    promote = _awaitable(Taxonomy.promote)
    rename = _awaitable(Taxonomy.rename)
    merge = _awaitable(Taxonomy.merge)
    move = _awaitable(Taxonomy.move)
    new_version = _awaitable(Taxonomy.new_version)
    import_skos = _awaitable(Taxonomy.import_skos)
    export_skos = _awaitable(Taxonomy.export_skos)


class AsyncIntentRun:
    """An `IntentRun` for `async with`. Only `fill` is awaited, since it alone writes."""

    def __init__(self, blocking: IntentRun) -> None:
        self._blocking = blocking
        self.clarify, self.choose = blocking.clarify, blocking.choose
        self.validate, self.fail = blocking.validate, blocking.fail

    @property
    def answer(self) -> IntentAnswer:
        return self._blocking.answer

    @property
    def state(self) -> RunState:
        return self._blocking.state

    @property
    def capability(self) -> str | None:
        return self._blocking.capability

    async def __aenter__(self) -> Self:
        await to_thread.run_sync(self._blocking.__enter__)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._blocking.__exit__()

    fill = _awaitable(IntentRun.fill)


def _async_run(
    method: Callable[Concatenate[Any, _P], IntentRun],
) -> Callable[Concatenate[Any, _P], AsyncIntentRun]:
    @wraps(method, assigned=("__name__", "__doc__"))
    def call(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> AsyncIntentRun:
        return AsyncIntentRun(method(self._blocking, *args, **kwargs))

    return call


class AsyncIntents(_AsyncFacade):
    run = _async_run(Intents.run)
    resolve = _awaitable(Intents.resolve)
    record = _awaitable(Intents.record)
    correct = _awaitable(Intents.correct)
    register = _awaitable(Intents.register)
    unregister = _awaitable(Intents.unregister)
    capabilities = _awaitable(Intents.capabilities)
    thresholds = _awaitable(Intents.thresholds)
    list = _awaitable(Intents.list)
    explain = _awaitable(Intents.explain)
    prune = _awaitable(Intents.prune)
    reset = _awaitable(Intents.reset)
    export_rdf = _awaitable(Intents.export_rdf)
    import_rdf = _awaitable(Intents.import_rdf)


class AsyncFolders(_AsyncFacade):
    add = _awaitable(Folders.add)
    sync = _awaitable(Folders.sync)
    remove = _awaitable(Folders.remove)
    list = _awaitable(Folders.list)


class AsyncProjects(_AsyncFacade):
    rename = _awaitable(Projects.rename)
    merge = _awaitable(Projects.merge)
    export = _awaitable(Projects.export)
    erase = _awaitable(Projects.erase)
    keep_turns = _awaitable(Projects.keep_turns)
    earlier = _awaitable(Projects.earlier)
    list = _awaitable(Projects.list)


class AsyncTokens(_AsyncFacade):
    create = _awaitable(Tokens.create)
    revoke = _awaitable(Tokens.revoke)
    list = _awaitable(Tokens.list)


class AsyncJobs(_AsyncFacade):
    report = _awaitable(Jobs.report)
    runs = _awaitable(Jobs.runs)
    get = _awaitable(Jobs.get)
    run = _awaitable(Jobs.run)
    retry = _awaitable(Jobs.retry)
    drain = _awaitable(Jobs.drain)
    schedule_with = _awaitable(Jobs.schedule_with)


class AsyncSearchIndex(_AsyncFacade):
    reconcile = _awaitable(SearchIndex.reconcile)
    rebuild = _awaitable(SearchIndex.rebuild)


class AsyncMemory:
    """`Memory` with awaitable methods. A cancelled call still finishes, so no change is partial."""

    def __init__(self, connect: Callable[[], Memory]) -> None:
        self._connect = connect
        self._opened: Memory | None = None

    @classmethod
    def open(
        cls,
        url: str | os.PathLike[str] | None = None,
        *,
        project: str | None = None,
        create: bool = True,
        **settings: Any,
    ) -> Self:
        """Like `Memory.open`. Use the result with `await` or with `async with`."""
        return cls(partial(Memory.open, url, project=project, create=create, **settings))

    def using(self, *, project: str | EllipsisType | None = ..., actor: str | None = None) -> Self:
        """Like `Memory.using`: a cheap view of the same open store."""
        view = self._blocking.using(project=project, actor=actor)
        return type(self)(lambda: view)

    async def sign_in(self, secret: str) -> Self:
        """Like `Memory.sign_in`: a view with a token's name and rights."""
        view = await to_thread.run_sync(self._blocking.sign_in, secret)
        return type(self)(lambda: view)

    @property
    def project(self) -> str:
        return self._blocking.project

    @property
    def actor(self) -> str:
        return self._blocking.actor

    @property
    def settings(self) -> Settings:
        return self._blocking.settings

    @property
    def reviews(self) -> AsyncReviews:
        return AsyncReviews(self._blocking.reviews)

    @property
    def taxonomy(self) -> AsyncTaxonomy:
        return AsyncTaxonomy(self._blocking.taxonomy)

    @property
    def intents(self) -> AsyncIntents:
        return AsyncIntents(self._blocking.intents)

    @property
    def folders(self) -> AsyncFolders:
        return AsyncFolders(self._blocking.folders)

    @property
    def projects(self) -> AsyncProjects:
        return AsyncProjects(self._blocking.projects)

    @property
    def tokens(self) -> AsyncTokens:
        return AsyncTokens(self._blocking.tokens)

    @property
    def jobs(self) -> AsyncJobs:
        return AsyncJobs(self._blocking.jobs)

    @property
    def index(self) -> AsyncSearchIndex:
        return AsyncSearchIndex(self._blocking.index)

    @property
    def _blocking(self) -> Memory:
        if self._opened is None:
            self._opened = self._connect()
        return self._opened

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await to_thread.run_sync(lambda: self._blocking)
        return self

    async def __aexit__(self, *_: object) -> None:
        with CancelScope(shield=True):
            await self.close()

    close = _awaitable(Memory.close)
    capture = _awaitable(Memory.capture)
    capture_many = _awaitable(Memory.capture_many)
    recall = _awaitable(Memory.recall)
    context = _awaitable(Memory.context)
    read_document = _awaitable(Memory.read_document)
    ask = _awaitable(Memory.ask)
    brief = _awaitable(Memory.brief)
    summarize = _awaitable(Memory.summarize)
    related = _awaitable(Memory.related)
    get = _awaitable(Memory.get)
    browse = _awaitable(Memory.browse)
    revise = _awaitable(Memory.revise)
    set_outcome = _awaitable(Memory.set_outcome)
    archive = _awaitable(Memory.archive)
    unarchive = _awaitable(Memory.unarchive)
    pin = _awaitable(Memory.pin)
    unpin = _awaitable(Memory.unpin)
    link = _awaitable(Memory.link)
    unlink = _awaitable(Memory.unlink)
    erase = _awaitable(Memory.erase)
    erase_many = _awaitable(Memory.erase_many)
    preview_erase = _awaitable(Memory.preview_erase)
    history = _awaitable(Memory.history)
    get_change = _awaitable(Memory.get_change)
    undo = _awaitable(Memory.undo)
    consolidate = _awaitable(Memory.consolidate)
    may_replace = _awaitable(Memory.may_replace)
    unsettled = _awaitable(Memory.unsettled)
    settle = _awaitable(Memory.settle)
    with_suggestions = _awaitable(Memory.with_suggestions)
    import_file = _awaitable(Memory.import_file)
    export_file = _awaitable(Memory.export_file)
    backup = _awaitable(Memory.backup)
    observe = _awaitable(Memory.observe)
    observation = _awaitable(Memory.observation)
    observe_file = _awaitable(Memory.observe_file)
    reflect = _awaitable(Memory.reflect)
    copy_to = _awaitable(Memory.copy_to)
    facets = _awaitable(Memory.facets)
    stats = _awaitable(Memory.stats)
    backfill = _awaitable(Memory.backfill)
    maintain = _awaitable(Memory.maintain)
    warm_up = _awaitable(Memory.warm_up)
    ping = _awaitable(Memory.ping)
    doctor = _awaitable(Memory.doctor)
