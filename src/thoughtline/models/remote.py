"""The client for OpenAI-compatible endpoints, and embeddings from one."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from thoughtline.errors import ModelError
from thoughtline.settings import Settings

if TYPE_CHECKING:
    from openai import OpenAI


def connect(url: str | None, key: str | None, timeout: float, retries: int) -> "OpenAI":
    from openai import OpenAI

    # Without a key of its own the client would send OPENAI_API_KEY to whichever server this is.
    return OpenAI(base_url=url, api_key=key or "none", timeout=timeout, max_retries=retries)


def cause_of(error: Exception) -> str:
    """An error's body may quote the text or the key, so only its kind is passed on."""
    status = getattr(error, "status_code", None)
    return f"HTTP {status}" if status else type(error).__name__


class Endpoint:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def _client(self) -> "OpenAI":
        settings = self._settings
        key, timeout = settings.embedding_api_key, settings.embedding_timeout
        return connect(settings.embedding_url, key, timeout, retries=1)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        try:
            answer = self._client.embeddings.create(
                model=self._settings.embedding_model, input=list(texts), encoding_format="float"
            )
            rows = sorted(answer.data, key=lambda row: row.index or 0)
            return np.array([row.embedding for row in rows], dtype=np.float32)
        except Exception as error:  # The client does not check the shape of an answer.
            raise ModelError(
                f"The embedding endpoint failed ({cause_of(error)})."
                " Check embedding_url, embedding_model and embedding_api_key."
            ) from error
