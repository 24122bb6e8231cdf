"""Verifies access tokens, and tells MCP clients where to get one (RFC 9728)."""

import re
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

import jwt
from mcp.server.auth.routes import build_resource_metadata_url
from mcp.shared.auth import ProtectedResourceMetadata
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from thoughtline.access import act_as
from thoughtline.errors import Forbidden, InvalidInput, Unauthorized, shown
from thoughtline.interfaces.web.oauth.claims import ClaimMapping
from thoughtline.interfaces.web.oauth.provider import Provider, is_secure
from thoughtline.interfaces.web.rest import respond
from thoughtline.memory import Memory, store_of

CLOCK_SKEW_SECONDS = 30
ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
ALGORITHMS += ["EdDSA"]
"""Only public-key algorithms. With a symmetric one, whoever can read the key could sign."""

_RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
_SCOPE = re.compile(r"[!#-\[\]-~]+")  # RFC 6749, section 3.3


def resource_server(memory: Memory) -> "ResourceServer | None":
    """The resource server that the settings describe, or None if they do not turn OAuth on."""
    settings = memory.settings
    return ResourceServer(memory) if settings.oauth_issuer or settings.oauth_resource else None


class ResourceServer:
    def __init__(self, memory: Memory) -> None:
        settings = memory.settings
        self._memory, self._mapping = memory, ClaimMapping(settings)
        self._provider = Provider(_check_url(settings.oauth_issuer, "oauth_issuer"))
        self.resource = _check_url(settings.oauth_resource, "oauth_resource")
        self._audience = settings.oauth_audience or self.resource
        self._scopes = settings.oauth_scopes
        if wrong := [scope for scope in self._scopes if not _SCOPE.fullmatch(scope)]:
            raise InvalidInput(f"oauth_scopes cannot hold {shown(wrong[0])}. That is not a scope.")
        described = {
            "resource": self.resource,
            "resource_name": "Thoughtline",
            "authorization_servers": [self._provider.issuer],
            "scopes_supported": self._scopes or None,
        }
        self._metadata = ProtectedResourceMetadata.model_validate(described)
        self._metadata_url = str(build_resource_metadata_url(self._metadata.resource))

    def routes(self) -> dict[str, Callable[[Request], Awaitable[Response]]]:
        """The discovery routes, by path. They need no token."""

        async def describe_resource(_: Request) -> Response:
            return respond(self._metadata.model_dump(mode="json", exclude_none=True))

        async def describe_provider(_: Request) -> Response:
            return respond(await self._provider.metadata())

        paths = _RESOURCE_METADATA, f"{_RESOURCE_METADATA}/mcp", urlsplit(self._metadata_url).path
        # Clients of MCP's revision 2025-03-26 look for the provider's metadata on this server.
        older = {"/.well-known/oauth-authorization-server": describe_provider}
        return {**dict.fromkeys(paths, describe_resource), **older}

    def challenge(self, error: str | None) -> dict[str, str]:
        """The header with which a 401 or 403 sends a client to the provider."""
        fields = {
            "error": error,
            "resource_metadata": self._metadata_url,
            "scope": " ".join(self._scopes),
        }
        listed = ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)
        return {"WWW-Authenticate": f"Bearer {listed}"}

    async def sign_in(self, token: str) -> Memory:
        """Return a `Memory` with the rights that an access token's claims map to."""
        claims = await self._verify(token)
        try:
            actor, grant = self._mapping.actor(claims), self._mapping.grant(claims)
        except Forbidden as error:
            raise HTTPException(403, str(error), self.challenge("insufficient_scope")) from None
        return Memory(act_as(store_of(self._memory), actor, grant))

    async def _verify(self, token: str) -> dict[str, Any]:
        try:
            header = jwt.get_unverified_header(token)
        except (jwt.PyJWTError, RecursionError):
            raise Unauthorized(
                "The token is neither one of this server's nor a JWT. Have the identity provider"
                f" issue JWT access tokens for {self._audience}."
            ) from None
        if (algorithm := header.get("alg")) not in ALGORITHMS:
            raise Unauthorized(f"The token must be signed with one of {', '.join(ALGORITHMS)}.")
        key = await self._provider.key(header.get("kid"))
        if key is None or key.get("alg", algorithm) != algorithm:
            raise Unauthorized(f"The token is not signed with a key of {self._provider.issuer}.")
        try:
            claims = jwt.decode(
                token,
                jwt.PyJWK(key, algorithm),
                ALGORITHMS,
                {"require": ["exp"]},
                audience=self._audience,
                issuer=self._provider.issuer,
                leeway=CLOCK_SKEW_SECONDS,
            )
        except jwt.ExpiredSignatureError:
            raise Unauthorized("The token has expired. Get a new one.") from None
        except jwt.InvalidAudienceError:
            raise Unauthorized(f"The token's audience is not {self._audience}.") from None
        except jwt.InvalidIssuerError:
            raise Unauthorized(f"The token's issuer is not {self._provider.issuer}.") from None
        except jwt.PyJWTError as error:
            raise Unauthorized(f"The token is invalid: {error}.") from None
        if "cnf" in claims:  # It is valid only with a proof of possession, which is not checked.
            raise Unauthorized("The token is bound to a key (DPoP or mTLS). Send a bearer token.")
        return claims


def _check_url(url: str | None, name: str) -> str:
    if not url:
        raise InvalidInput(f"OAuth needs both oauth_issuer and oauth_resource. Set {name} too.")
    if not is_secure(url) or re.search(r'[\s"?#{}]', url):
        raise InvalidInput(
            f"{name} cannot be {shown(url)}. Give an https URL with no query, or http on loopback."
        )
    return url
