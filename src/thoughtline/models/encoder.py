"""Runs local models as int8 with CTranslate2."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from tokenizers import Encoding, Tokenizer, Truncation

from thoughtline.models.batcher import Batcher

MAX_TOKENS = 512
# Tokens per forward pass. Larger batches are no faster on a CPU, and they hold more memory.
BATCH_TOKENS = 512
_BUFFER_BYTES = 8 << 20


class Encoder:
    """A loaded model, as written by `convert`. Thread-safe."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
        # Run up to `threads` calls at once, each on one core: a sentence is too small to
        # parallelise, and spin-waiting threads would slow down other processes on the machine.
        self._model = ctranslate2.Encoder(
            str(folder), compute_type="int8", inter_threads=threads, intra_threads=1
        )
        # glibc keeps freed memory up to twice the largest block that it has freed. Without this
        # one, it gives back each layer's buffers, and page faults add a fifth to a full batch.
        bytes(_BUFFER_BYTES)
        self._batcher = Batcher(threads)
        head = folder / "head.npy"
        self._head = np.load(head) if head.exists() else None
        labels = folder / "labels.json"
        self.labels: list[str] = json.loads(labels.read_bytes()) if labels.exists() else []
        """The names of a classifier's outputs."""

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Mean-pool the token states of each text."""
        if len(texts) == 1:
            return self._batcher.embed(texts[0], self._mean_states)[None]
        return self._mean_states(texts)

    def _mean_states(self, texts: Sequence[str]) -> np.ndarray:
        means = {}
        for indices, encodings, output in self._forward(texts):
            states = np.asarray(output.last_hidden_state)
            for index, encoding, state in zip(indices, encodings, states, strict=True):
                means[index] = state[: len(encoding)].mean(axis=0)
        return np.stack([means[index] for index in range(len(texts))])

    def classify(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """The classifier's logits for each pair of texts."""
        if self._head is None:
            raise ValueError("it is not a cross-encoder")
        logits = np.empty((len(pairs), len(self._head)), dtype=np.float32)
        for indices, _, output in self._forward(pairs):
            pooled = np.asarray(output.pooler_output)
            logits[indices] = pooled @ self._head[:, :-1].T + self._head[:, -1]
        return logits

    def _forward(
        self, inputs: Sequence[str | tuple[str, str]]
    ) -> Iterator[tuple[list[int], list[Encoding], Any]]:
        limit = Truncation(MAX_TOKENS)
        encodings = [self._tokenizer.encode(i, padding=None, truncation=limit) for i in inputs]
        # Batch texts of similar length together, to minimise padding.
        order = sorted(range(len(inputs)), key=lambda index: -len(encodings[index]))
        start = 0
        while start < len(order):
            indices = order[start : start + max(1, BATCH_TOKENS // len(encodings[order[start]]))]
            batch = [encodings[index] for index in indices]
            ids, types = [e.ids for e in batch], [e.type_ids for e in batch]
            yield indices, batch, self._model.forward_batch(ids, token_type_ids=types)
            start += len(indices)
