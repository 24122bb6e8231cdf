"""The int8 runtime that every local model shares."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from tokenizers import Encoding, Tokenizer, Truncation

MAX_TOKENS = 512
# Tokens per forward pass. Larger batches are no faster on a CPU, and they hold more memory.
BATCH_TOKENS = 512


class Encoder:
    """A converted model. Safe across threads."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
        # One core for each call, `threads` calls at once: a sentence is too small to split, and
        # threads that spin while they wait slow down every other process that shares the store.
        self._model = ctranslate2.Encoder(
            str(folder), compute_type="int8", inter_threads=threads, intra_threads=1
        )
        head = folder / "head.npy"
        self._head = np.load(head) if head.exists() else None
        labels = folder / "labels.json"
        self.labels: list[str] = json.loads(labels.read_bytes()) if labels.exists() else []
        """The names of a classifier's outputs."""

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """The mean of each text's token states."""
        means = {}
        for places, encodings, output in self._forward(texts):
            states = np.asarray(output.last_hidden_state)
            for place, encoding, state in zip(places, encodings, states, strict=True):
                means[place] = state[: len(encoding)].mean(axis=0)
        return np.stack([means[place] for place in range(len(texts))])

    def classify(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """The classifier's logits for each pair of texts."""
        if self._head is None:
            raise ValueError("it is not a cross-encoder")
        logits = np.empty((len(pairs), len(self._head)), dtype=np.float32)
        for places, _, output in self._forward(pairs):
            pooled = np.asarray(output.pooler_output)
            logits[places] = pooled @ self._head[:, :-1].T + self._head[:, -1]
        return logits

    def _forward(
        self, inputs: Sequence[str | tuple[str, str]]
    ) -> Iterator[tuple[list[int], list[Encoding], Any]]:
        limit = Truncation(MAX_TOKENS)
        encodings = [self._tokenizer.encode(i, padding=None, truncation=limit) for i in inputs]
        # Texts of like length share a batch, so that little time goes into padding.
        order = sorted(range(len(inputs)), key=lambda place: -len(encodings[place]))
        start = 0
        while start < len(order):
            places = order[start : start + max(1, BATCH_TOKENS // len(encodings[order[start]]))]
            batch = [encodings[place] for place in places]
            ids, types = [e.ids for e in batch], [e.type_ids for e in batch]
            yield places, batch, self._model.forward_batch(ids, token_type_ids=types)
            start += len(places)
