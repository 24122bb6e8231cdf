"""Cursors for paging. A cursor names a place in a list's order, so writes do not shift it."""

import base64
import struct
from contextlib import suppress

from thoughtline.errors import InvalidInput, shown

THOUGHTS, CHANGES = "thoughts", "changes"
_LAYOUTS = {THOUGHTS: struct.Struct(">cqqq"), CHANGES: struct.Struct(">cq")}


def encode(listed: str, *numbers: int) -> str:
    """The cursor for a place in a list of `THOUGHTS` or `CHANGES`. It is safe in a URL."""
    packed = _LAYOUTS[listed].pack(listed[0].encode(), *numbers)
    return base64.urlsafe_b64encode(packed).decode().rstrip("=")


def decode(listed: str, cursor: object, offset: int) -> list[int]:
    """The numbers that `encode` was given."""
    if offset:
        raise InvalidInput("Give a cursor or an offset, not both.")
    if isinstance(cursor, str):
        with suppress(ValueError, struct.error):
            _, *numbers = _LAYOUTS[listed].unpack(base64.urlsafe_b64decode(f"{cursor}=="))
            if encode(listed, *numbers) == cursor:
                return numbers
    raise InvalidInput(
        f"{shown(cursor)} is no cursor for a list of {listed}. Give a page's next_cursor as it is."
    )
