import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import eventually

from thoughtline.models.batcher import Batcher


def test_those_who_wait_share_a_batch_and_each_gets_its_own_vector():
    batches, go_on = [], threading.Event()

    def embed(texts):
        batches.append(sorted(texts))
        go_on.wait()
        return np.array([[len(text)] for text in texts])

    batcher = Batcher(1)
    with ThreadPoolExecutor(4) as pool:
        first = pool.submit(batcher.embed, "a", embed)
        assert eventually(lambda: batches)
        others = pool.map(batcher.embed, ["bb", "ccc", "dddd"], [embed] * 3)
        assert eventually(lambda: len(batcher._waiting) == 3)
        go_on.set()
    assert [vector[0] for vector in (first.result(), *others)] == [1, 2, 3, 4]
    assert batches == [["a"], ["bb", "ccc", "dddd"]]


def test_a_failure_reaches_its_caller_and_frees_the_model():
    def embed(texts):
        return np.array([[int(text)] for text in texts])

    batcher = Batcher(1)
    with pytest.raises(ValueError, match="seven"):
        batcher.embed("seven", embed)
    assert batcher.embed("7", embed) == [7]
