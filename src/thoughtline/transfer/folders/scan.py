"""Lists the notes of a registered folder, and tells which have changed without reading the rest."""

import hashlib
import os
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from thoughtline.errors import InvalidInput
from thoughtline.text.times import to_datetime
from thoughtline.transfer.formats import detection
from thoughtline.transfer.git_dates import History
from thoughtline.transfer.reader import Report
from thoughtline.transfer.sources import MAX_FILES, Source, is_hidden, opener_of, printable

FORMATS = "markdown", "text"

_SECOND = 1_000_000_000
_FINE_TICK, _COARSE_TICK = _SECOND // 50, 2 * _SECOND
"""File times advance in ticks. A file written within the current tick can change unnoticed."""


class Scan:
    """The notes that a folder has now. Raises `InvalidInput` if it cannot be listed."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._began = folder, time.time_ns()
        self._history = History(folder)
        self._found: dict[str, tuple[str, os.stat_result]] = {}
        self._others: Counter[str] = Counter()
        self.problems: dict[str, str] = {}
        """Why a note or a subfolder is left out, by its relative path."""
        self._walk()

    @property
    def names(self) -> Iterable[str]:
        return self._found.keys()

    def fingerprints(self, earlier: Mapping[str, tuple[str, str]]) -> dict[str, tuple[str, str]]:
        """Each note's stamp and digest. Only a note with a new stamp is read for its digest."""
        found = {}
        for name, (path, status) in self._found.items():
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            if (known := earlier.get(name)) and known[0] == stamp:
                found[name] = known
                continue
            tick = _FINE_TICK if status.st_mtime_ns % _SECOND else _COARSE_TICK
            digest = _digest(path)
            is_settled = digest and abs(self._began - status.st_mtime_ns) > tick
            found[name] = stamp if is_settled else "", digest
        return found

    def sources(self, names: Iterable[str]) -> list[Source]:
        found = []
        for name in sorted(names):
            text, status = self._found[name]
            path, written = Path(text), to_datetime(status.st_mtime_ns // 1000)
            found.append(
                Source(name, path, status.st_size, written, opener_of(path), self._history)
            )
        return found

    def tell(self, report: Report, *, of_others: bool) -> None:
        """Report what could not be listed, and with `of_others` the files that are not notes."""
        for name, problem in self.problems.items():
            report.skip(name, problem)
        if of_others and (others := self._others):
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in others.most_common(8))
            more = ", …" * (len(others) > 8)
            report.warn(printable(self._folder.name), f"Not notes, so not synced: {kinds}{more}.")

    def _walk(self) -> None:
        waiting = [(str(self._folder), "")]
        while waiting:
            path, prefix = waiting.pop()
            try:
                entries = [*os.scandir(path)]
            except OSError as error:
                if not prefix:
                    raise InvalidInput(f"It cannot be read: {error.strerror}.") from None
                self.problems[prefix] = f"Cannot read it: {error.strerror}."
                continue
            for entry in entries:
                if is_hidden(entry.name):
                    continue
                name = prefix + printable(entry.name)
                if entry.is_dir(follow_symlinks=False):
                    waiting.append((entry.path, f"{name}/"))
                elif any(detection.may_be(name, format) for format in FORMATS):
                    self._add(name, entry)
                else:
                    self._others[Path(name).suffix.lower()[:12] or "other"] += 1
            if len(self._found) > MAX_FILES:
                raise InvalidInput(f"It has over {MAX_FILES:,} notes. Register its parts.")

    def _add(self, name: str, entry: os.DirEntry[str]) -> None:
        try:
            # A pull can bring a link to any file of the user's, and a sync runs unattended.
            if entry.is_symlink() and self._folder not in Path(os.path.realpath(entry)).parents:
                self.problems[name] = "It links to a file outside the folder. Import it yourself."
            elif not entry.is_file():
                self.problems[name] = "It is not a regular file. Check where the link points."
            elif name in self._found:
                self.problems[name] = "Two names differ only in invisible characters. Rename one."
            else:
                self._found[name] = entry.path, entry.stat()
        except OSError as error:
            self.problems[name] = f"Cannot read it: {error.strerror}."


def _digest(path: str) -> str:
    """A digest of a note's bytes, or "" if it cannot be read. Its import then says why."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (a `Path` for each file is slow)
            return hashlib.sha256(file.read(detection.MAX_NOTE_BYTES + 1)).hexdigest()[:16]
    except OSError:
        return ""
