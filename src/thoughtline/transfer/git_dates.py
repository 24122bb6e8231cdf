"""Dates files by their git history, since a checkout gives every file the time of the checkout."""

import os
import subprocess
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from thoughtline.text.times import now, to_datetime

TIMEOUT_SECONDS = 20

# Only exact renames are followed: finding others would make a partial clone fetch old files.
_LOG = "log", "--no-show-signature", "--format=%x01%at", "--name-status", "-M100%", "--relative"


class GitDates(NamedTuple):
    added: datetime
    changed: datetime | None
    """The last commit that changed the file's text. None if it has uncommitted changes."""


class History:
    """The history of a folder, or of one file in it. Git is asked on first use, for all files."""

    def __init__(self, folder: Path, only: str = ".") -> None:
        self._folder, self._only = folder, only

    def dates(self, path: Path) -> GitDates | None:
        """None if the file was never committed, or if git or the repository cannot be used."""
        return self._dates.get(path.relative_to(self._folder).as_posix())

    @cached_property
    def _dates(self) -> dict[str, GitDates]:
        dates: dict[str, GitDates] = {}
        words, when = self._git(*_LOG, "--reverse"), to_datetime(now())
        for word in map(str.strip, words):
            if word.startswith("\x01"):
                when = to_datetime(min(int(word[1:] or 0) * 1_000_000, now()))
            elif word:
                name = next(words)
                earlier = dates.pop(name, None)
                if word.startswith("R"):
                    dates[next(words)] = earlier or GitDates(when, when)
                elif word != "D":
                    dates[name] = GitDates(earlier.added if earlier else when, when)
        if dates:
            for name in dates.keys() & self._git("diff", "HEAD", "--name-only", "--relative"):
                dates[name] = dates[name]._replace(changed=None)
        return dates

    def _git(self, *arguments: str) -> Iterator[str]:
        """Run git in the folder, and split its output at NUL. Any failure gives no output."""
        options = "--literal-pathspecs", "--no-optional-locks", "-c", "core.fsmonitor=false"
        # In a git hook, GIT_DIR and its like name the hook's repository rather than the folder's.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
        try:
            output = subprocess.run(
                ["git", "-C", self._folder, *options, *arguments, "-z", "--", self._only],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=environment,
                timeout=TIMEOUT_SECONDS,
                check=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            ).stdout
        except (OSError, subprocess.SubprocessError):
            output = b""
        return map(os.fsdecode, output.split(b"\0"))
