"""A cross-encoder, which reads a query and a passage together."""

from collections.abc import Sequence

import numpy as np

from thoughtline.errors import ModelError
from thoughtline.models.cache import LocalModel


def rerank(model: LocalModel, query: str, passages: Sequence[str]) -> np.ndarray:
    """The log-odds that each passage answers the query."""
    try:
        return model.encoder().classify([(query, passage) for passage in passages])[:, -1]
    except ValueError as error:
        raise ModelError(f"Cannot rerank with {model.source}: {error}.") from error
