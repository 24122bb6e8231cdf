"""Finds and opens the files to import: one file, or those in a folder or zip archive."""

import io
import os
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Any

from thoughtline.errors import InvalidInput, NotFound, shown
from thoughtline.text.times import to_datetime, to_local
from thoughtline.transfer.git_dates import History
from thoughtline.transfer.reader import Report

MAX_FILES = 200_000
MAX_UNPACKED = 20_000_000_000
MAX_EXPANSION = 200
"""The highest compression ratio accepted. Real exports have 5 to 10."""
ALWAYS_UNPACKED = 100_000_000
"""Up to this many unpacked bytes, any compression ratio is accepted."""

NOT_UTF8 = "It is not UTF-8 text. Save it as UTF-8."

_IGNORED_FOLDERS = {"node_modules", "__pycache__", "site-packages", "__MACOSX"}
_AGENT_FOLDERS = {".claude", ".cursor", ".github"}
_TOO_MANY_MEMBERS = f"It has over {MAX_FILES:,} files. Unpack it, and import its parts."
_ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    """Relative to the folder or archive that the caller gave."""
    path: Path
    """Absolute. For an archive's member, the archive's path followed by the member's name."""
    size: int
    written: datetime
    opener: Callable[[], IO[bytes]]
    history: History | None = None
    """Knows when the file was committed to git. None for an archive's member."""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as file:
                yield file
        except OSError as error:
            raise InvalidInput(f"Cannot read it: {error.strerror or error}.") from None
        except UnicodeDecodeError:
            raise InvalidInput(NOT_UTF8) from None
        except _ZIP_ERRORS as error:
            raise InvalidInput(f"The zip is damaged ({error}). Download it again.") from None


def read_text(file: IO[bytes], limit: int) -> str:
    if len(data := file.read(limit + 1)) > limit:
        raise InvalidInput(f"It has more than {limit:,} bytes, which is the limit. Split it.")
    # Text pasted from the web has no-break spaces, which stop Markdown from recognising bullets.
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read().replace("\xa0", " ")


def locate(given: object, name: str = "path") -> Path:
    if not isinstance(given, str | os.PathLike) or not os.fspath(given) or "\0" in str(given):
        raise InvalidInput(f"{name} cannot be {shown(given)}. Give the path of a file.")
    return Path(os.path.realpath(os.path.expanduser(given)))  # noqa: PTH111 (it never raises)


def is_bundle(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


def find_sources(
    given: Any, wanted: Callable[[str], bool], report: Report, stack: ExitStack
) -> list[Source]:
    """List the files to import. `wanted` filters folders and zips; `stack` closes the zips."""
    path = locate(given)
    if not os.path.exists(path):  # noqa: PTH110 (it never raises)
        raise NotFound(f"There is no file or folder {shown(os.fspath(given))}. Check the path.")
    finder = _Finder(wanted, report, stack)
    if path.is_dir():
        finder.folder(path)
    else:
        # Report a symlink under its own name, not its target's.
        name = printable(Path(given).name)
        try:
            history = History(path.parent, path.name)
            finder.zip(path, "") if is_bundle(path) else finder.file(path, name, history)
        except InvalidInput as error:
            raise InvalidInput(f"Cannot import {name}. {error}") from None
    if others := finder.others:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in others.most_common(8))
        report.warn(printable(path.name), f"Passed over: {kinds}{', …' * (len(others) > 8)}.")
    return finder.found


def opener_of(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")


def printable(name: str) -> str:
    if name.isprintable():
        return name
    return "".join(character if character.isprintable() else "?" for character in name)


class _Finder:
    def __init__(self, wanted: Callable[[str], bool], report: Report, stack: ExitStack) -> None:
        self._wanted, self._report, self._stack = wanted, report, stack
        self.found: list[Source] = []
        self.others: Counter[str] = Counter()

    def folder(self, root: Path) -> None:
        def unreadable(error: OSError) -> None:
            self._report.skip(printable(error.filename), f"Cannot read it: {error.strerror}.")

        history = History(root)
        for folder, folders, names in os.walk(root, onerror=unreadable):
            folders[:] = sorted(name for name in folders if not is_hidden(name))
            for path in (Path(folder, name) for name in sorted(names) if name[0] != "."):
                name = printable(path.relative_to(root).as_posix())
                try:
                    if is_bundle(path):
                        self.zip(path, f"{name}/")
                    elif self._accepts(name):
                        self.file(path, name, history)
                except InvalidInput as error:
                    self._report.skip(name, error)
            if len(self.found) > MAX_FILES:
                raise InvalidInput(f"{root} has over {MAX_FILES:,} files. Import its parts.")

    def file(self, path: Path, name: str, history: History) -> None:
        try:
            if not path.is_file():
                raise InvalidInput("It is not a regular file. Check where the link points.")
            status = path.stat()
        except OSError as error:
            raise InvalidInput(f"Cannot read it: {error.strerror}.") from None
        written = to_datetime(status.st_mtime_ns // 1000)
        self.found.append(Source(name, path, status.st_size, written, opener_of(path), history))

    def zip(self, path: Path, prefix: str) -> None:
        """Add an archive's members. They are streamed, and limited to their declared sizes."""
        if not os.path.isfile(path):  # noqa: PTH113 (it never raises)
            raise InvalidInput("It is not a regular file. Check where the link points.")
        archive, packed = self._archive(path), path.stat()
        limit = min(max(MAX_EXPANSION * packed.st_size, ALWAYS_UNPACKED), MAX_UNPACKED)
        members = self._members(archive, path, prefix, to_datetime(packed.st_mtime_ns // 1000))
        size = _check_unpacked(members, limit)
        # Notion and Claude.ai put zips in their export's zip. They count towards its limits.
        found = [each for each in members if not _is_zip(each.name)]
        for inner in (each for each in members if _is_zip(each.name)):
            try:
                more = self._inner_members(inner)
            except InvalidInput as error:
                self._report.skip(inner.name, error)
                continue
            size = _check_unpacked(more, limit, size)
            found += more
            if len(found) > MAX_FILES:
                raise InvalidInput(_TOO_MANY_MEMBERS)
        self.found += found

    def _archive(self, file: Path | IO[bytes]) -> zipfile.ZipFile:
        try:
            archive = self._stack.enter_context(zipfile.ZipFile(file))
        except (OSError, ValueError, *_ZIP_ERRORS) as error:
            raise InvalidInput(f"It cannot be read as a zip ({error}). Get it again.") from None
        if len(archive.infolist()) > MAX_FILES:
            raise InvalidInput(_TOO_MANY_MEMBERS)
        return archive

    def _members(
        self, archive: zipfile.ZipFile, path: Path, prefix: str, packed: datetime
    ) -> list[Source]:
        """The archive's wanted files and its zips. `packed` dates those without a time."""
        found = []
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            if member.is_dir() or any(map(is_hidden, PurePosixPath(member.filename).parts)):
                continue
            if _is_zip(name := printable(member.filename)) or self._accepts(name):
                written, opener = packed, partial(_unpack, archive, member)
                with suppress(ValueError):  # Some programs write zeros.
                    written = to_local(datetime(*member.date_time))  # noqa: DTZ001 (local time)
                inside = Path(f"{path}/{name}")
                found.append(Source(prefix + name, inside, member.file_size, written, opener))
        return found

    def _inner_members(self, inner: Source) -> list[Source]:
        """The wanted files of a zip within a zip. It is copied, as reading a zip needs seeking."""
        with inner.open() as packed:
            copy = self._stack.enter_context(TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(packed, copy)
        members = self._members(self._archive(copy), inner.path, f"{inner.name}/", inner.written)
        for each in (each for each in members if _is_zip(each.name)):
            self._report.skip(each.name, "It is a zip inside two others. Unpack it yourself.")
        return [each for each in members if not _is_zip(each.name)]

    def _accepts(self, name: str) -> bool:
        if not (is_wanted := self._wanted(name)):
            self.others[printable(PurePosixPath(name).suffix.lower()[:12]) or "other"] += 1
        return is_wanted


def _is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def _check_unpacked(members: list[Source], limit: int, before: int = 0) -> int:
    """Add the members' sizes to `before`, and refuse a total above `limit`."""
    if (size := before + sum(member.size for member in members)) > limit:
        raise InvalidInput(
            f"It unpacks to {size:,} bytes, and the limit for a zip of its size is {limit:,}."
            " If you trust it, unpack it yourself."
        )
    return size


def is_hidden(name: str) -> bool:
    return name not in _AGENT_FOLDERS and (name.startswith(".") or name in _IGNORED_FOLDERS)


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    # With other compression methods, `zipfile` cannot limit the output's size.
    if member.flag_bits & 1 or member.compress_type not in (0, zipfile.ZIP_DEFLATED):
        raise InvalidInput("It is encrypted, or packed in a rare way. Unpack the zip yourself.")
    return archive.open(member)
