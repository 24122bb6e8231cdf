"""`Memory` for asyncio and Trio: the same calls, each run on a worker thread."""

import os
from collections.abc import Callable, Coroutine, Generator
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from anyio import CancelScope, to_thread

from thoughtline.memory import Memory

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _awaitable(
    method: Callable[Concatenate[Memory, _P], _R],
) -> Callable[Concatenate["AsyncMemory", _P], Coroutine[Any, Any, _R]]:
    @wraps(method)
    async def call(self: "AsyncMemory", /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        return await to_thread.run_sync(partial(method, self._memory, *args, **kwargs))

    return call


class AsyncMemory:
    """A call that is cancelled still runs to its end, so a change is never left half made."""

    def __init__(self, connect: Callable[[], Memory]) -> None:
        self._connect = connect
        self._opened: Memory | None = None

    @classmethod
    def open(
        cls,
        url: str | os.PathLike[str] | None = None,
        *,
        project: str | None = None,
        **settings: Any,
    ) -> Self:
        """Use it with `await` or with `async with`."""
        return cls(partial(Memory.open, url, project=project, **settings))

    def using(self, *, project: str | None = None, actor: str | None = None) -> Self:
        """A cheap view of the same open store."""
        view = self._memory.using(project=project, actor=actor)
        return type(self)(lambda: view)

    @property
    def project(self) -> str:
        return self._memory.project

    @property
    def _memory(self) -> Memory:
        if self._opened is None:
            self._opened = self._connect()
        return self._opened

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await to_thread.run_sync(lambda: self._memory)
        return self

    async def __aexit__(self, *_: object) -> None:
        with CancelScope(shield=True):
            await self.close()

    close = _awaitable(Memory.close)
    capture = _awaitable(Memory.capture)
    capture_many = _awaitable(Memory.capture_many)
    recall = _awaitable(Memory.recall)
    context = _awaitable(Memory.context)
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
    history = _awaitable(Memory.history)
    undo = _awaitable(Memory.undo)
    import_file = _awaitable(Memory.import_file)
    stats = _awaitable(Memory.stats)
    backfill = _awaitable(Memory.backfill)
    maintain = _awaitable(Memory.maintain)
    warm_up = _awaitable(Memory.warm_up)
    doctor = _awaitable(Memory.doctor)
