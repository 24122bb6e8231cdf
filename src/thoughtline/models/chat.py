"""An LLM behind an OpenAI-compatible endpoint. It is given JSON, and must answer in JSON."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from thoughtline.errors import InvalidInput, ModelError
from thoughtline.models.remote import cause_of, connect
from thoughtline.settings import Settings

if TYPE_CHECKING:
    from openai import OpenAI

MAX_ANSWER_TOKENS = 2000

_Answer = TypeVar("_Answer", bound=msgspec.Struct)


class BadAnswer(ModelError):
    """The endpoint works, but what the model said cannot be used."""


class Overloaded(ModelError):
    """The endpoint asked for fewer calls."""


class Chat:
    def __init__(self, settings: Settings) -> None:
        if not (settings.llm_url and settings.llm_model):
            raise InvalidInput("An LLM needs both llm_url and llm_model. Set both, or neither.")
        self._settings, self._model = settings, settings.llm_model

    @cached_property
    def _client(self) -> "OpenAI":
        settings = self._settings
        return connect(settings.llm_url, settings.llm_api_key, settings.llm_timeout, retries=0)

    def ask(self, instructions: str, data: Any, shape: type[_Answer]) -> _Answer:
        """One call, which is never repeated. Users' text belongs in `data`, masked."""
        (schema,) = msgspec.json.schema_components([shape])[1].values()
        try:
            answer = self._client.chat.completions.create(
                model=self._model,
                messages=[
                    {"role": "system", "content": instructions},
                    {"role": "user", "content": msgspec.json.encode(data).decode()},
                ],
                temperature=0,
                max_tokens=MAX_ANSWER_TOKENS,
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "answer", "strict": True, "schema": schema},
                },
            )
            text = answer.choices[0].message.content
        except Exception as error:  # The client does not check the shape of an answer.
            if getattr(error, "status_code", None) == 429:
                raise Overloaded("The LLM is over its limit (HTTP 429). Try later.") from error
            raise ModelError(
                f"The LLM failed ({cause_of(error)}). Check llm_url, llm_model and llm_api_key."
            ) from error
        try:
            return msgspec.json.decode(text or "", type=shape)
        except (msgspec.MsgspecError, TypeError, UnicodeError):
            raise BadAnswer("The LLM's answer does not fit the schema.") from None
