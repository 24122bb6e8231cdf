"""Maps the claims of a verified access token to an actor, rights and projects, by the settings."""

from collections.abc import Mapping
from typing import Any, get_args

from thoughtline.errors import Forbidden, InvalidInput, shown
from thoughtline.records import Rights
from thoughtline.settings import Settings
from thoughtline.store.grants import Grant
from thoughtline.text.values import check_choice, check_name, check_project

ACTOR_PREFIX = "oauth:"
"""Keeps the provider's users apart from our own tokens, in the journal and the rate limit."""
ALL_PROJECTS = "*"
WRITE_GLOBAL = "write-global"
DEFAULT_RIGHTS = {"thoughtline:read": "read", "thoughtline:write": "write"}
"""Admin rights are left out, because many providers let any user request any scope."""

Claims = Mapping[str, Any]


class ClaimMapping:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rights = _table(settings.oauth_rights or DEFAULT_RIGHTS, "oauth_rights")
        self._projects = _table(settings.oauth_projects, "oauth_projects")
        for rights in self._rights.values():
            for each in rights:
                check_choice(each, "A value of oauth_rights", [*get_args(Rights), WRITE_GLOBAL])
        for projects in self._projects.values():
            for each in projects:
                check_project(each)

    def actor(self, claims: Claims) -> str:
        claim = self._settings.oauth_name_claim
        try:
            return ACTOR_PREFIX + check_name(_lookup(claims, claim), f"Its claim {shown(claim)}")
        except InvalidInput as error:
            raise Forbidden(f"The token names no caller. {error} See oauth_name_claim.") from None

    def grant(self, claims: Claims) -> Grant:
        """The highest of the token's rights, in all of its projects."""
        claim = self._settings.oauth_rights_claim
        values = _values(claims, claim)
        given = {right.lower() for value in values for right in self._rights.get(value, ())}
        levels = [level for level in get_args(Rights) if level in given]
        if not levels:
            raise Forbidden(
                f"The token gives no rights here: its claim {shown(claim)} has no value that"
                " oauth_rights maps to read, write or admin."
            )
        return Grant(levels[-1], self._projects_of(claims), WRITE_GLOBAL in given)

    def _projects_of(self, claims: Claims) -> tuple[str, ...] | None:
        claim = self._settings.oauth_projects_claim
        names = _values(claims, claim)
        if self._projects:
            names = [name for value in names for name in self._projects.get(value, ())]
            if ALL_PROJECTS in names:  # Only the settings can give this, never a claim itself.
                return None
        projects = tuple(dict.fromkeys(filter(_is_project, names)))
        if not projects:
            raise Forbidden(
                f"The token is for no project here: its claim {shown(claim)} gives none."
                " See oauth_projects_claim and oauth_projects."
            )
        return projects


def _is_project(name: str) -> bool:
    try:
        return name != ALL_PROJECTS and check_project(name) == name
    except InvalidInput:
        return False


def _lookup(claims: Claims, name: str) -> Any:
    """The claim of this name, or else the nested one at a path such as `realm_access.roles`."""
    if name in claims:
        return claims[name]
    outer, _, rest = name.partition(".")
    inner = claims.get(outer)
    return _lookup(inner, rest) if rest and isinstance(inner, dict) else None


def _values(claims: Claims, name: str) -> list[str]:
    """A claim as a list. Only scopes are split at spaces: "Ana Lopez" is not "Ana" and "Lopez"."""
    value = _lookup(claims, name)
    if isinstance(value, str):
        return value.split() if name in ("scope", "scp") else [value]
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def _table(setting: Mapping[str, Any], name: str) -> dict[str, list[str]]:
    """A setting that gives one text or a list of them for each key, with lists throughout."""
    table = {key: [value] if isinstance(value, str) else value for key, value in setting.items()}
    for key, value in table.items():
        if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
            raise InvalidInput(
                f"{name} cannot map {shown(key)} to {shown(value)}. Give a name or a list of names."
            )
    return {key: [each.strip() for each in value] for key, value in table.items()}
