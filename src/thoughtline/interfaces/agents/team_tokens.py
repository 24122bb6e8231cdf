"""The file that holds each team server's token, and says which clients use that server.

It lies directly in the home folder. Clients strip the variables that move the other folders, and
people publish their settings folder with their dotfiles.
"""

import re
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from thoughtline.errors import InvalidInput, StoreError, Unauthorized
from thoughtline.settings import APP


class Login(msgspec.Struct):
    token: str
    used_by: list[str] = []
    """The settings files of the clients that are connected to the server."""


def tokens_path() -> Path:
    return Path.home() / f".{APP}" / "tokens.json"


def read_logins() -> dict[str, Login]:
    """The logins, by their server's URL."""
    try:
        return msgspec.json.decode(tokens_path().read_bytes(), type=dict[str, Login])
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise StoreError(
            f"Cannot read the tokens in {tokens_path()}: {error}. Delete it, and connect again."
        ) from None


def saved_token(url: str) -> str:
    if login := read_logins().get(url):
        return check_token(login.token)
    raise Unauthorized(
        f"There is no token for the team server {url}. Run `thoughtline connect CLIENT --url"
        f" {url}`, and give it one at the prompt, on standard input or in THOUGHTLINE_TOKEN."
    )


def server_of(client_file: Path) -> str | None:
    """The URL of the team server that `connect` wrote into a client's settings file."""
    logins = read_logins().items()
    return next((url for url, login in logins if str(client_file) in login.used_by), None)


def check_token(token: str) -> str:
    if not re.fullmatch(r"[!-~]{1,200}", token := token.strip()):
        raise Unauthorized("That is no token. Give the one word that `tokens create` printed.")
    return token


def check_url(url: str) -> str:
    """The server's URL in the form under which its token is saved. An error does not repeat it."""
    try:
        parts = urlsplit(url := url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not re.fullmatch(r"[\w.:/~%\[\]-]+", url, re.ASCII):
        raise InvalidInput(
            "The team server's URL must be like https://memory.example.com, with no user, token"
            " or query in it."
        )
    path = parts.path.rstrip("/").removesuffix("/mcp").removesuffix("/ui")
    return f"{parts.scheme}://{parts.netloc.lower()}{path}"


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
