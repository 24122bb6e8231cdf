"""Finds what the clients keep about a folder: instructions, memory files and earlier sessions."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from thoughtline.projects import top_of
from thoughtline.text.sentences import sentences

OPT_OUT_FILE = ".nomemory"
MAX_INSTRUCTIONS = 200_000
"""In characters, for each file."""
OPENING_ROWS = 20
"""A transcript names its folder within this many rows."""

_INSTRUCTIONS = {
    "claude-code": ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"),
    "codex": ("AGENTS.md",),
    "cursor": ("AGENTS.md",),
    "vscode": ("AGENTS.md", ".github/copilot-instructions.md"),
    "gemini": ("GEMINI.md",),
    "opencode": ("AGENTS.md",),
}
_IMPORT = re.compile(r"(?<!\S)@(\S+\.md)\b")


def opt_out_file(folder: Path) -> Path | None:
    """The file that keeps this folder out of the memory, if it or a parent has one."""
    files = (each / OPT_OUT_FILE for each in (folder, *folder.parents))
    return next(filter(os.path.exists, files), None)


def loaded_sentences(client: str, folder: Path, environ: Mapping[str, str]) -> set[str]:
    """The sentences of the instruction files that this client gives the model by itself."""
    folders = [folder, *folder.parents]
    if client == "claude-code":
        files = [each / name for each in folders for name in _INSTRUCTIONS[client]]
        files.append(_claude_home(environ) / "CLAUDE.md")
        files += [file.parent / name for file in files for name in _IMPORT.findall(_text(file))]
    else:  # These look no higher than the repository's root.
        top = next((each for each in folders if (each / ".git").exists()), folder)
        folders = folders[: folders.index(top) + 1]
        files = [each / name for each in folders for name in _INSTRUCTIONS[client]]
    if client == "codex":
        files.append(_codex_home(environ) / "AGENTS.md")
        overrides = [file.with_name("AGENTS.override.md") for file in files]
        files = [new if new.exists() else old for old, new in zip(files, overrides, strict=True)]
    return sentences("\n".join(map(_text, files)))


def memory_files(folder: Path) -> list[Path]:
    """The repository's instruction files, and the notes that Claude Code keeps about it."""
    top = top_of(folder)
    names = dict.fromkeys(name for each in _INSTRUCTIONS.values() for name in each)
    files = [top / name for name in names if not name.endswith(".local.md")]
    files += sorted((_claude_home() / "projects" / _slug(top) / "memory").glob("*.md"))
    return [*dict.fromkeys(file.resolve() for file in files if _text(file).strip())]


def earlier_sessions(folder: Path, limit: int | None = None) -> list[Path]:
    """The transcripts that Claude Code, Codex and Gemini CLI have of this repository, oldest first.

    With a `limit`, only that many of the newest transcripts are looked into.
    """
    top = top_of(folder).resolve()

    @cache
    def belongs(cwd: Path) -> bool:
        is_inside = cwd.is_relative_to(top) and top_of(cwd).resolve() == top
        return is_inside and not opt_out_file(cwd)

    files = [
        *(_claude_home() / "projects").glob(f"{_slug(top)}*/*.jsonl"),
        *(_codex_home() / "sessions").rglob("rollout-*.jsonl"),
        *(_gemini_home() / "tmp").glob("*/chats/session-*.jsonl"),
    ]
    newest = sorted(filter(Path.is_file, files), key=os.path.getmtime, reverse=True)[:limit]
    return [file for file in newest[::-1] if any(map(belongs, islice(_folders_in(file), 1)))]


def _folders_in(transcript: Path) -> Iterator[Path]:
    if root := _text(transcript.parent.with_name(".project_root")).strip():  # Gemini CLI's.
        yield Path(root).resolve()
    with suppress(OSError), transcript.open("rb") as lines:
        for line in islice(lines, OPENING_ROWS):
            with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
                row = json.loads(line)
                yield Path(row.get("payload", row)["cwd"]).resolve()


def _text(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            with file.open(encoding="utf-8-sig", errors="replace") as opened:
                return opened.read(MAX_INSTRUCTIONS)
    return ""


def _slug(folder: Path) -> str:
    """Claude Code's name for a folder. Two folders can share one."""
    return re.sub(r"[^A-Za-z0-9]", "-", str(folder))[:200]


def _claude_home(environ: Mapping[str, str] = os.environ) -> Path:
    return Path(environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def _gemini_home() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"


def _codex_home(environ: Mapping[str, str] = os.environ) -> Path:
    return Path(environ.get("CODEX_HOME") or Path.home() / ".codex")
