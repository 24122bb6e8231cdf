"""Every error that a caller can cause. Each message names the cause and the way out.

ThoughtlineError
├── InvalidInput      a value or a setting is wrong, or past a limit
├── NotFound          no such thought or change here
├── Conflict          the request is sound, but the store's state stands in its way
│   └── UndoBlocked
├── Forbidden         the token does not allow it
│   └── Unauthorized  the token is unknown or revoked
├── StoreError        the store cannot be opened, read or written
│   └── IndexUnavailable  Typesense did not answer
└── ModelError        a model cannot be loaded or did not answer
"""


class ThoughtlineError(Exception):
    """The base of all of Thoughtline's errors."""


class InvalidInput(ThoughtlineError):
    """A value or a setting is wrong, or past a limit."""


class NotFound(ThoughtlineError):
    """No such thought or change is visible from this project."""


class Conflict(ThoughtlineError):
    """The request is sound, but the store's state stands in its way."""


class UndoBlocked(Conflict):
    """A later change that still stands touched the same data. `blocked_by` is its id."""

    def __init__(self, message: str, blocked_by: str = "") -> None:
        super().__init__(message)
        self.blocked_by = blocked_by


class Forbidden(ThoughtlineError):
    """The token does not allow it."""


class Unauthorized(Forbidden):
    """The token is unknown or revoked."""


class StoreError(ThoughtlineError):
    """The store cannot be opened, read or written."""


class IndexUnavailable(StoreError):
    """Typesense did not answer, or cannot be searched yet."""


class ModelError(ThoughtlineError):
    """A model cannot be loaded or did not answer."""


def missing_extra(feature: str, extra: str) -> InvalidInput:
    return InvalidInput(
        f"{feature} needs the {extra} extra. Install Thoughtline again, as '.[{extra}]'."
    )


def shown(value: object) -> str:
    """A caller's value as it may appear in a one-line message."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:76]}…{text[-1]}"
