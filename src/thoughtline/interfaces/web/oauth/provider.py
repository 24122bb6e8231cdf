"""Fetches and caches what the identity provider publishes: its metadata and its signing keys."""

import math
import time
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2 as httpx
from mcp.client.auth.utils import build_oauth_authorization_server_metadata_discovery_urls
from starlette.exceptions import HTTPException

from thoughtline.errors import shown
from thoughtline.operations.operation import log

MAX_AGE_SECONDS = 300
"""After this long the keys are fetched again, so that a withdrawn key stops working."""
RETRY_SECONDS = 10
"""The least time between two fetches. Tokens with unknown keys cannot flood the provider."""
TIMEOUT_SECONDS = 5


def is_secure(url: str) -> bool:
    """True for an https URL, and for an http URL on loopback."""
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port  # Reading the port validates it.
    except ValueError:
        return False
    if parts.scheme == "http":
        return host in ("localhost", "127.0.0.1", "::1")
    return parts.scheme == "https" and bool(host)


class Provider:
    """Nothing is fetched until it is needed, so a server starts while its provider is down."""

    def __init__(self, issuer: str) -> None:
        self.issuer = issuer
        self._metadata: dict[str, Any] = {}
        self._keys: list[dict[str, Any]] = []
        self._fetched_at = self._tried_at = -math.inf
        self._lock = anyio.Lock()

    async def metadata(self) -> dict[str, Any]:
        await self._refresh(is_lacking=not self._metadata)
        return self._metadata

    async def key(self, key_id: str | None) -> dict[str, Any] | None:
        """The signing key with this id, as a JWK. A token may omit the id if there is one key."""
        await self._refresh(is_lacking=self._find(key_id) is None)
        return self._find(key_id)

    def _find(self, key_id: str | None) -> dict[str, Any] | None:
        if key_id is None and len(self._keys) == 1:
            return self._keys[0]
        return next((key for key in self._keys if key.get("kid") == key_id), None)

    async def _refresh(self, is_lacking: bool) -> None:
        """Fetch if it is due. While the provider is down, the last keys stay in use."""
        is_old = time.monotonic() - self._fetched_at > MAX_AGE_SECONDS
        if is_lacking or (is_old and not self._lock.locked()):
            async with self._lock:
                if time.monotonic() - self._tried_at >= RETRY_SECONDS:
                    await self._try_to_fetch()
        if not self._metadata:
            message = "The identity provider is unavailable. The server's log has the cause."
            raise HTTPException(503, message, {"Retry-After": str(RETRY_SECONDS)})

    async def _try_to_fetch(self) -> None:
        try:
            with anyio.fail_after(TIMEOUT_SECONDS):
                async with httpx.AsyncClient() as client:
                    metadata = await self._discover(client)
                    self._metadata, self._keys = metadata, await _signing_keys(client, metadata)
            self._fetched_at = time.monotonic()
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
            cause = str(error) or type(error).__name__
            log.warning("Cannot read the keys of the oauth_issuer %s: %s", self.issuer, cause)
        self._tried_at = time.monotonic()

    async def _discover(self, client: httpx.AsyncClient) -> dict[str, Any]:
        """Find the metadata where an MCP client looks for it: by RFC 8414, then OpenID Connect."""
        urls = build_oauth_authorization_server_metadata_discovery_urls(self.issuer, self.issuer)
        for url in urls:
            metadata = _json_object(await client.get(url))
            if "jwks_uri" not in metadata:
                continue
            if metadata.get("issuer") != self.issuer:
                raise ValueError(f"It calls itself {shown(metadata.get('issuer'))}. Set just that.")
            return metadata
        raise ValueError(f"There is no metadata with a jwks_uri at {' or '.join(urls)}.")


async def _signing_keys(client: httpx.AsyncClient, metadata: dict[str, Any]) -> list[Any]:
    if not is_secure(url := str(metadata["jwks_uri"])):
        raise ValueError(f"Its jwks_uri, {shown(url)}, is not an https URL.")
    keys = _json_object(await client.get(url)).get("keys")
    if not isinstance(keys, list):
        raise ValueError(f"There is no key set at {url}.")
    return [key for key in keys if isinstance(key, dict) and key.get("use", "sig") == "sig"]


def _json_object(response: httpx.Response) -> dict[str, Any]:
    """The response's JSON object. It is empty for an error, or for a page that is not JSON."""
    try:
        body = response.json() if response.is_success else None
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}
