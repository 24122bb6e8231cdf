"""The record with which results report what went wrong."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that went wrong at `place`, such as a file and line, a thought or a topic."""

    place: str
    reason: str
