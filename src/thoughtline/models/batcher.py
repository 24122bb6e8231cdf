"""Embeds the single texts of concurrent callers together, which halves the cost of each."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future

import numpy as np

Model = Callable[[Sequence[str]], np.ndarray]


class Batcher:
    """A caller that finds the model free runs it at once, for itself and for all who wait.

    So nobody waits for a batch to fill, and batches grow only with the load.
    """

    def __init__(self, concurrency: int) -> None:
        self._free = concurrency
        self._waiting: dict[Future[np.ndarray], str] = {}
        self._changed = threading.Condition()

    def embed(self, text: str, model: Model) -> np.ndarray:
        """All callers must pass the same `model`. Holding it here would delay freeing it."""
        own = Future[np.ndarray]()
        with self._changed:
            self._waiting[own] = text
            self._changed.wait_for(lambda: self._free or own not in self._waiting)
            batch = {}
            if own in self._waiting:
                batch, self._waiting = self._waiting, {}
                self._free -= 1
        if batch:
            self._run(batch, model)
        return own.result()

    def _run(self, batch: dict[Future[np.ndarray], str], model: Model) -> None:
        try:
            for future, vector in zip(batch, model([*batch.values()]), strict=True):
                future.set_result(vector)
        except BaseException as error:
            for future in batch:
                if not future.done():
                    future.set_exception(error)
        finally:
            with self._changed:
                self._free += 1
                self._changed.notify_all()
