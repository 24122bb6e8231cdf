"""Calls a team server (`thoughtline serve`) over HTTP, and turns its refusals into errors."""

import json
from typing import Any, TypeVar

import httpx2 as httpx
import msgspec

from thoughtline import errors
from thoughtline.errors import InvalidInput, StoreError, ThoughtlineError
from thoughtline.interfaces.agents.backend import TimedOut
from thoughtline.interfaces.agents.team_tokens import check_url, is_loopback, saved_token
from thoughtline.projects import project_of
from thoughtline.settings import Settings
from thoughtline.text.secrets import mask_json

WORK_SECONDS = 600
"""The time limit for a call during which the server may wait for its LLM."""

_T = TypeVar("_T")


class TooLarge(InvalidInput):
    """The server, or a proxy in front of it, refuses a body of this size."""


class _Failure(msgspec.Struct):
    error: str = ""
    message: str = ""


class TeamServer:
    """One project on the server that `settings` names.

    Args:
        settings: `server_url` must be set.
        seconds: How long to wait for a connection, and for an answer unless the call is `slow`.
        token: Default: the saved one. It is read for each call, so a new one needs no restart.
    """

    def __init__(self, settings: Settings, seconds: float, token: str | None = None) -> None:
        self.url = check_url(settings.server_url or "")
        self.project = settings.project or project_of(settings.folder)
        self._masks, self._seconds, self._token = settings.mask_secrets, seconds, token
        self._client = httpx.Client(
            base_url=self.url,
            headers={"Accept": "application/json, text/event-stream"},  # MCP asks for both.
            trust_env=not (self.url.startswith("http:") and is_loopback(self.url)),  # No proxy.
        )

    def mask(self, value: Any, found: set[str] | None = None) -> Any:
        """Mask the secrets in a JSON value that is about to leave this machine."""
        return mask_json(value, set() if found is None else found) if self._masks else value

    def access(self, *, in_project: bool = True) -> dict[str, str]:
        """The token's `name` and `rights`, and the `project`'s present name."""
        return self.call("/v1/access", None, dict[str, str], in_project=in_project)

    def call(
        self, path: str, body: Any, result: type[_T], *, slow: bool = False, in_project: bool = True
    ) -> _T:
        """POST `body`, or GET if it is None.

        Raises:
            StoreError: The server is away, or what answers is no Thoughtline server.
            Forbidden: The token is missing or refused, or does not allow the call.
        """
        token = self._token or saved_token(self.url)
        try:
            response = self._client.request(
                "GET" if body is None else "POST",
                path,
                params={"project": self.project} if in_project else None,
                content=None if body is None else json.dumps(msgspec.to_builtins(body)),
                headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
                timeout=httpx.Timeout(
                    WORK_SECONDS if slow else self._seconds, connect=self._seconds
                ),
            )
        except httpx.RequestError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            kind = TimedOut if isinstance(error, httpx.TimeoutException) else StoreError
            raise kind(f"The team server {self.url} does not answer: {cause}.") from None
        if not response.is_success:
            raise self._error(response)
        try:
            return msgspec.json.decode(response.content, type=result)
        except msgspec.DecodeError:
            raise self._stranger(response) from None

    def close(self) -> None:
        self._client.close()

    def _error(self, response: httpx.Response) -> ThoughtlineError:
        try:
            failure = msgspec.json.decode(response.content, type=_Failure)
        except msgspec.DecodeError:  # A proxy's own page.
            failure = _Failure()
        status, server = response.status_code, f"The team server {self.url}"
        said = " ".join(failure.message[:500].split()) or f"Its status is {status}."
        if status == 401:
            return errors.Unauthorized(
                f"{server} refuses the token: it is unknown or revoked. Get a new one, and run"
                f" `thoughtline connect CLIENT --url {self.url}`."
            )
        if status == 403:
            return errors.Forbidden(f"{server} refuses. {said}")
        if status == 413:
            return TooLarge(f"It is too large for the team server {self.url}. {said}")
        if status in (408, 421, 429) or status > 500:
            return StoreError(f"{server} cannot be used now. {said}")
        if status == 404 and failure.error and "/v1/thoughts/" in response.url.path:
            return errors.NotFound(said)
        if status in (400, 409, 500):
            return ThoughtlineError(f"{server} has not accepted it. {said}")
        return self._stranger(response)

    def _stranger(self, response: httpx.Response) -> StoreError:
        return StoreError(
            f"{self.url} does not answer as a Thoughtline server of this release does (status"
            f" {response.status_code}). Check the URL, or upgrade the server."
        )
