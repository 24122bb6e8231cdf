"""Embeddings from an OpenAI-compatible endpoint."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from thoughtline.errors import ModelError
from thoughtline.settings import Settings

if TYPE_CHECKING:
    from openai import OpenAI


class Endpoint:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def _client(self) -> "OpenAI":
        from openai import OpenAI

        # Without a key of its own the client would send OPENAI_API_KEY to whichever server this is.
        return OpenAI(
            base_url=self._settings.embedding_url,
            api_key=self._settings.embedding_api_key or "none",
            timeout=self._settings.embedding_timeout,
            max_retries=1,
        )

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        try:
            answer = self._client.embeddings.create(
                model=self._settings.embedding_model, input=list(texts), encoding_format="float"
            )
            rows = sorted(answer.data, key=lambda row: row.index or 0)
            return np.array([row.embedding for row in rows], dtype=np.float32)
        except Exception as error:  # The client does not check the shape of an answer.
            # An error's body may quote the text or the key, so only its kind is passed on.
            status = getattr(error, "status_code", None)
            cause = f"HTTP {status}" if status else type(error).__name__
            raise ModelError(
                f"The embedding endpoint failed ({cause})."
                " Check embedding_url, embedding_model and embedding_api_key."
            ) from error
