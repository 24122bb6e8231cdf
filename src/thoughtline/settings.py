"""Settings come from arguments, then `THOUGHTLINE_*` variables, then one TOML file."""

import difflib
import os
import sys
import tomllib
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
import platformdirs

from thoughtline.errors import InvalidInput, shown

APP = "thoughtline"
AGENT_CHILD = "THOUGHTLINE_AGENT_CHILD"
"""A variable that is set for an agent that runs as the LLM, and so for whatever that starts."""


def _default_store() -> str:
    usual = platformdirs.user_data_path(APP) / "memory.db"
    if sys.platform != "win32":
        return str(usual)
    # Windows redirects what a packaged app's children create under AppData to a private copy.
    outside = Path.home() / f".{APP}" / "memory.db"
    local = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local")
    private = local.glob(f"Packages/Claude_*/LocalCache/Local/{APP}/{APP}/memory.db")
    return str(next(filter(Path.exists, chain([outside, usual], private)), outside))


class Settings(msgspec.Struct, frozen=True):
    """All of Thoughtline's settings. docs/reference/settings.md describes each one."""

    db: str = msgspec.field(default_factory=_default_store)
    project: str | None = None
    strict_projects: bool = False
    workspace: str | None = None
    actor: str | None = None
    mask_secrets: bool = True
    embedding_model: Annotated[str, msgspec.Meta(min_length=1)] = "intfloat/e5-small-v2"
    embedding_url: str | None = None
    embedding_api_key: str | None = None
    embedding_timeout: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 20.0
    min_similarity: Annotated[float, msgspec.Meta(ge=-1, le=1)] | None = None
    reranker: str | None = None
    duplicate_similarity: Annotated[float, msgspec.Meta(gt=0, lt=1)] | None = None
    inference_model: Annotated[str, msgspec.Meta(min_length=1)] = (
        "cross-encoder/nli-MiniLM2-L6-H768"
    )
    llm_model: str | None = None
    llm_url: str | None = None
    llm_api_key: str | None = None
    llm_agent: Literal["claude-code", "codex", "none"] = "none"
    llm_agent_path: str | None = None
    llm_agent_daily_calls: Annotated[int, msgspec.Meta(ge=0)] = 100
    llm_timeout: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 60.0
    llm_max_calls: Annotated[int, msgspec.Meta(ge=0)] = 50
    llm_max_tokens: Annotated[int, msgspec.Meta(ge=1)] | None = None
    llm_parameters: dict[str, Any] = {}
    llm_omit_parameters: tuple[str, ...] = ()
    llm_filing: bool = True
    llm_reflection: bool = True
    model_cache: str = msgspec.field(
        default_factory=lambda: str(platformdirs.user_cache_path(APP) / "models")
    )
    threads: Annotated[int, msgspec.Meta(ge=1, le=64)] = min(4, os.cpu_count() or 1)
    half_life_days: Annotated[float, msgspec.Meta(gt=0)] = 90.0
    shortcut_count: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 3
    shortcut_share: Annotated[float, msgspec.Meta(gt=0.5, le=1)] = 0.9
    intent_half_life_days: Annotated[float, msgspec.Meta(ge=0.01, le=100_000)] = 90.0
    similar_intents: bool = True
    intent_similarity: Annotated[float, msgspec.Meta(gt=0, le=1)] | None = None
    intent_margin: Annotated[float, msgspec.Meta(gt=0, le=1)] | None = None
    intents_file: str | None = None
    hook_brief_budget: Annotated[int, msgspec.Meta(ge=0, le=100_000)] = 800
    hook_prompt_budget: Annotated[int, msgspec.Meta(ge=0, le=100_000)] = 400
    hook_timeout: Annotated[float, msgspec.Meta(gt=0, le=600)] = 5.0
    cache_mb: Annotated[int, msgspec.Meta(ge=1)] = 1024
    pool_size: Annotated[int, msgspec.Meta(ge=2, le=1000)] = 10
    trusted_roles: tuple[str, ...] = ()
    typesense_nodes: tuple[str, ...] = ()
    typesense_api_key: str | None = None
    typesense_timeout: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 3.0
    run_jobs: bool = True
    schedules_off: tuple[str, ...] = ()
    lease_seconds: Annotated[float, msgspec.Meta(ge=1, le=86_400)] = 60.0
    toolsets: tuple[str, ...] = ()
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    max_body_bytes: Annotated[int, msgspec.Meta(ge=1024)] = 8_000_000
    rate_limit: Annotated[int, msgspec.Meta(ge=1)] = 3000
    server_url: str | None = None
    oauth_issuer: str | None = None
    oauth_resource: str | None = None
    oauth_audience: str | None = None
    oauth_scopes: tuple[str, ...] = ("thoughtline:read", "thoughtline:write")
    oauth_name_claim: str = "sub"
    oauth_rights_claim: str = "scope"
    oauth_rights: dict[str, Any] = {}
    oauth_projects_claim: str = "projects"
    oauth_projects: dict[str, Any] = {}

    def __repr__(self) -> str:
        return "Settings(…)"  # Some values are credentials.

    def __hash__(self) -> int:
        return hash((self.db, self.project))  # The default would fail on `llm_parameters`.

    @property
    def folder(self) -> Path:
        """The folder that gives the project its name, unless `project` is set."""
        return Path(os.path.expanduser(self.workspace or ""))  # noqa: PTH111 (never raises)


def config_path() -> Path:
    chosen = os.environ.get("THOUGHTLINE_CONFIG")
    return (
        Path(chosen).expanduser() if chosen else platformdirs.user_config_path(APP) / "config.toml"
    )


def saved_setting(name: str) -> Any:
    """A setting's value in the settings file. None if it is absent, or the file is unreadable."""
    try:
        return _read(config_path()).get(name)
    except InvalidInput:
        return None


def load_settings(
    arguments: Mapping[str, Any], environ: Mapping[str, str] = os.environ
) -> Settings:
    """Merge arguments, environment and TOML file. An argument that is None is ignored."""
    types = Settings.__annotations__
    path = config_path()
    given = [(name, value, f"{name} in {path}") for name, value in _read(path).items()]
    for name in types:
        variable = f"THOUGHTLINE_{name.upper()}"
        given.append((name, environ.get(variable) or None, variable))
    given += [(name, value, name) for name, value in arguments.items()]

    values = {}
    for name, value, origin in given:
        if name not in types:
            nearest = difflib.get_close_matches(name, types, n=1)
            advice = (
                f"Did you mean {nearest[0]}?" if nearest else f"Choose from {', '.join(types)}."
            )
            raise InvalidInput(f"There is no setting {origin}. {advice}")
        if value is not None:
            values[name] = _typed(value, types[name], origin)
    return Settings(**values)


def _typed(value: Any, expected: Any, origin: str) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if expected is bool and isinstance(value, str):
        value = {"on": True, "yes": True, "off": False, "no": False}.get(value.lower(), value)
    if expected == tuple[str, ...] and isinstance(value, str):
        value = value.replace(",", " ").split()
    try:
        if expected == dict[str, Any] and isinstance(value, str):
            value = msgspec.json.decode(value)
        return msgspec.convert(value, expected, strict=False)
    except msgspec.DecodeError as error:
        is_choice = get_origin(expected) is Literal
        advice = f"Choose from {', '.join(get_args(expected))}" if is_choice else error
        raise InvalidInput(f"The setting {origin} cannot be {shown(value)}. {advice}.") from None


def _read(path: Path) -> dict[str, Any]:
    if not os.path.exists(path) and not os.environ.get("THOUGHTLINE_CONFIG"):  # noqa: PTH110
        return {}
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InvalidInput(f"Cannot read the settings in {path}: {error}.") from None
