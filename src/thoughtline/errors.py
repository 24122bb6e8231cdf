"""The exceptions that Thoughtline raises. Each message states the cause and what to do next."""

from collections.abc import Sequence


class ThoughtlineError(Exception):
    """The base class of all Thoughtline errors."""


class InvalidInput(ThoughtlineError):
    """An argument, a file or a setting is invalid, or exceeds a limit."""


class NotFound(ThoughtlineError):
    """The thought, change, file or other object does not exist, or is not visible here."""


class Conflict(ThoughtlineError):
    """The request is valid, but the store's current state does not allow it."""


class UndoBlocked(Conflict):
    """A later change, not itself undone, modified the same data. `blocked_by` is its ID."""

    def __init__(self, message: str, blocked_by: str = "") -> None:
        super().__init__(message)
        self.blocked_by = blocked_by


class EditConflict(Conflict):
    """A revision's `expected` values are out of date. `fields` names those that differ."""

    def __init__(self, message: str, fields: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.fields = tuple(fields)


class Forbidden(ThoughtlineError):
    """The access token lacks the rights for this operation or project."""


class Unauthorized(Forbidden):
    """The access token is unknown or revoked."""


class StoreError(ThoughtlineError):
    """The store cannot be opened, read or written."""


class IndexUnavailable(StoreError):
    """Typesense did not respond, or its index is not ready for searches."""


class ModelError(ThoughtlineError):
    """An embedding model, reranker or LLM could not be loaded, or failed to answer."""


def missing_extra(feature: str, extra: str) -> InvalidInput:
    """The error for a feature whose optional dependencies are not installed."""
    return InvalidInput(
        f"{feature} needs the {extra} extra. Install Thoughtline again, as '.[{extra}]'."
    )


def shown(value: object) -> str:
    """The `repr` of a caller's value, shortened to fit in an error message."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:76]}…{text[-1]}"
