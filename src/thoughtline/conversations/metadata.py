"""The caller's own metadata, on its way from `observe` to the turns and to their statements."""

from typing import Any

from thoughtline.errors import InvalidInput
from thoughtline.store.rows import AnyRow
from thoughtline.store.stages import CONFIRMED_BY, OBSERVED, REPORTED_BY
from thoughtline.text.values import check_json
from thoughtline.transfer.formats.turns import MESSAGE_ID

MAX_METADATA = 8000
RESERVED = "role", MESSAGE_ID, CONFIRMED_BY, REPORTED_BY


def read_metadata(given: object) -> dict[str, Any]:
    """Validate what `observe` was given. Its secrets are masked with each turn's."""
    metadata = check_json({} if given is None else given, "metadata", MAX_METADATA)
    if taken := [key for key in RESERVED if key in metadata]:
        raise InvalidInput(
            f"metadata cannot have the key {taken[0]}, which observe sets itself. Rename it."
        )
    return metadata


def carried_from(turn: AnyRow) -> dict[str, Any]:
    """The metadata that a statement takes over from the turn that said it."""
    if turn.stage != OBSERVED or turn.source:  # It was captured, or read from a transcript.
        return {}
    return {key: value for key, value in turn.metadata.items() if key not in RESERVED}
