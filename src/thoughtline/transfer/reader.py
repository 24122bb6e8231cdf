"""What format readers produce: items to store, and a report of everything else."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from thoughtline.records import Problem

MAX_PROBLEMS = 1000


@dataclass(slots=True)
class Item:
    """A piece of an imported file that is to be stored as one thought."""

    place: str
    """Its location in the file: `:12` for a line, or `#3` for a record."""
    text: str
    """Its own text, without the headings or lead-in that the thought's content may include."""
    frame: str
    """Context, such as headings, that distinguishes it from the same text elsewhere."""
    fields: dict[str, Any]
    """Keyword arguments for `capture`."""
    is_headed: bool = False
    """True if the first line of the content is a heading path."""
    title: str | None = None
    """The title of the note or entity that it belongs to."""
    relations: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a relation's name and its target's title."""
    slot: str | None = None
    """A stable ID from the source. An edited item supersedes the thought with the same slot."""
    is_turn: bool = False
    """True if it comes from a transcript."""
    committed: datetime | None = None
    """Its file's date in git, which replaces the file's own time as the default for `at`."""


class Problems:
    """Keeps the first `MAX_PROBLEMS` problems, and only counts the rest."""

    def __init__(self) -> None:
        self._kept: list[Problem] = []
        self.count = 0

    def add(self, place: str, reason: str) -> None:
        self.count += 1
        if self.count <= MAX_PROBLEMS:
            self._kept.append(Problem(place, reason))

    def listed(self) -> list[Problem]:
        more = self.count - len(self._kept)
        return self._kept + [Problem("…", f"And {more:,} more.")] * (more > 0)


class Report:
    """Collects errors, warnings and counts of ignored content. Places are relative to `file`."""

    def __init__(self) -> None:
        self.file = ""
        self.skipped, self.warnings = Problems(), Problems()
        self.left_out: Counter[str] = Counter()
        self.taken_back: dict[str, set[str]] = {}
        """For each thread, the frames of the turns that the user took back, as by a rewind."""

    def skip(self, place: str, reason: object) -> None:
        self.skipped.add(self.file + place, str(reason))

    def warn(self, place: str, reason: object) -> None:
        self.warnings.add(self.file + place, str(reason))

    def leave_out(self, what: str) -> None:
        self.left_out[what] += 1
