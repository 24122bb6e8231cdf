"""Finds the notes under a path, and reads them."""

import os
from datetime import UTC, datetime
from pathlib import Path

from thoughtline.errors import InvalidInput, NotFound, shown
from thoughtline.records import Problem
from thoughtline.text.values import check_text
from thoughtline.transfer.markdown import read_markdown
from thoughtline.transfer.reader import Document

MAX_FILE_BYTES = 10_000_000
SUFFIXES = (".md", ".markdown", ".mdx", ".mdc", ".md.txt")

_NOT_NOTES = {"node_modules", "__pycache__", "site-packages"}
_AGENT_FOLDERS = {".claude", ".cursor", ".github"}


def find_notes(given: object) -> tuple[Path, list[Path], list[Problem]]:
    """The folder that names are relative to, the notes, and what else was met."""
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise InvalidInput(f"path cannot be {shown(given)}. Give a Markdown file or a folder.")
    path = Path(os.path.expanduser(given))  # noqa: PTH111 (it never raises)
    if not os.path.exists(path):  # noqa: PTH110 (nor does this)
        raise NotFound(f"There is no file or folder {shown(str(path))}. Check the path.")
    if not path.is_dir():
        if not _is_note(path):
            raise InvalidInput(
                f"{path} is not Markdown. Give a file that ends in {', '.join(SUFFIXES)}."
            )
        return path.parent, [path], []

    notes: list[Path] = []
    others: list[Problem] = []

    def unreadable(error: OSError) -> None:
        others.append(Problem(_printable(error.filename), f"Cannot read it: {error.strerror}."))

    for folder, folders, names in os.walk(path, onerror=unreadable):
        folders[:] = sorted(
            name
            for name in folders
            if name in _AGENT_FOLDERS or not (name[0] == "." or name in _NOT_NOTES)
        )
        files = (Path(folder, name) for name in sorted(names) if name[0] != ".")
        notes += filter(_is_note, files)
    if not notes:
        raise InvalidInput(
            f"{path} holds no Markdown. Give a folder with {', '.join(SUFFIXES)} files."
        )
    return path, notes, others


def name_of(note: Path, root: Path) -> str:
    return _printable(note.relative_to(root).as_posix())


def read_note(path: Path) -> tuple[Document, datetime]:
    """The note, and when it was last written."""
    try:
        if not path.is_file():
            raise InvalidInput("It is not a regular file. Check where the link points.")
        status = path.stat()
        if status.st_size > MAX_FILE_BYTES:
            raise InvalidInput(
                f"It has {status.st_size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. Split it."
            )
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"Cannot read it: {error.strerror}.") from None
    except UnicodeError:
        raise InvalidInput("It is not UTF-8 text. Save it as UTF-8.") from None
    check_text(text + ".", "It", MAX_FILE_BYTES + 1)
    title = _printable(path.name[: -max(len(s) for s in SUFFIXES if path.name.lower().endswith(s))])
    return read_markdown(text, title), datetime.fromtimestamp(status.st_mtime, UTC)


def _is_note(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def _printable(name: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in name)
