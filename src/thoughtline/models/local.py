"""Downloads a local model, caches its converted files with checksums, and loads it lazily."""

import errno
import hashlib
import json
import os
import re
import shutil
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from thoughtline.errors import ModelError
from thoughtline.settings import Settings

if TYPE_CHECKING:
    from thoughtline.models.encoder import Encoder

_UNWRITABLE = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS
_CHECKSUMS = "checksums.json"
_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")

_preloading: dict[tuple[Path, int], "Future[Encoder]"] = {}
"""The models that `preload` has begun to load, by folder and threads, until they are taken."""


def checksum(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _write_checksums(folder: Path) -> None:
    """Sync the files and record checksums. The runtime would load damaged weights silently."""
    for file in folder.iterdir():
        with file.open("r+b") as opened:
            os.fsync(opened)
    (folder / _CHECKSUMS).write_text(json.dumps({f.name: checksum(f) for f in folder.iterdir()}))


def _is_intact(folder: Path, *, thorough: bool) -> bool:
    """Verify the checksums. Unless `thorough`, skip files unmodified since they were recorded."""
    if not (sums := folder / _CHECKSUMS).exists():
        return True
    try:
        since = 0 if thorough else sums.stat().st_mtime_ns
        return all(
            (folder / name).stat().st_mtime_ns < since or checksum(folder / name) == expected
            for name, expected in json.loads(sums.read_bytes()).items()
        )
    except (OSError, ValueError):
        return False


class LocalModel:
    """A lazily loaded model. `source` is a Hugging Face name, or a folder with a checkpoint."""

    def __init__(self, source: str, settings: Settings) -> None:
        self.source = source = os.path.expanduser(source)  # noqa: PTH111 (it never raises)
        self._threads = settings.threads
        digest = hashlib.sha256(os.fsencode(source)).hexdigest()[:8]
        label = re.sub(r"[^\w.-]+", "-", source)[-60:].strip("-.")
        self._folder = Path(settings.model_cache).expanduser() / f"{label}-{digest}-int8"
        self._encoder: Encoder | None = None
        self._lock = threading.Lock()
        self._in_background = False
        self.failure: str | None = None
        """Why the last attempt to load the model failed."""

    @property
    def is_cached(self) -> bool:
        return os.path.isdir(self._folder)  # noqa: PTH112 (it never raises)

    @property
    def is_loaded(self) -> bool:
        return self._encoder is not None

    @property
    def is_pending(self) -> bool:
        """True if the model is unusable until the background thread has fetched it."""
        return self._encoder is None and self._in_background and not self.is_cached

    def encoder(self) -> "Encoder":
        if self.is_pending:
            step = "converting" if self._is_path else "downloading"
            waiting = f"The model {self.source} has not finished {step}."
            raise ModelError(self._missing_folder() or self.failure or waiting)
        return self._encoder or self.load()

    def leave_download_to_background(self) -> None:
        """Make `encoder` fail rather than wait for a download. A thread must then call `load`."""
        self._in_background = True

    def load(self) -> "Encoder":
        with self._lock:
            if self._encoder is None:
                try:
                    self._encoder, self.failure = self._load(), None
                except Exception as error:  # Hub, tokenizer and runtime share no base error.
                    self.failure = self._missing_folder() or self._explain(error)
                    raise ModelError(self.failure) from error
            return self._encoder

    def preload(self) -> None:
        """Load a cached model in a thread, for the next instance that needs it.

        The runtime does this without the GIL, so a new process can go on with its imports.
        """
        from thoughtline.models.encoder import Encoder

        def load() -> None:
            try:
                (encoder := Encoder(self._folder, self._threads)).embed([""])  # The first is slow.
                loading.set_result(encoder)
            except Exception as error:
                loading.set_exception(error)

        if self.is_cached and _is_intact(self._folder, thorough=False):
            loading = _preloading[self._folder, self._threads] = Future()
            threading.Thread(target=load, daemon=True).start()

    def is_damaged(self) -> bool:
        """Verify every cached file against its checksum."""
        return self.is_cached and not _is_intact(self._folder, thorough=True)

    def discard(self) -> None:
        """Delete the cached copy, so that the next use converts the model again."""
        with self._lock:
            self._encoder = None
            shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def _is_path(self) -> bool:
        return not _HUB_NAME.fullmatch(self.source) or os.path.isdir(self.source)  # noqa: PTH112

    def _missing_folder(self) -> str | None:
        if not self._is_path or os.path.isdir(self.source):  # noqa: PTH112
            return None
        return (
            f"Cannot load the model {self.source}: there is no such folder. Give the folder that"
            " holds its config.json, or a Hugging Face name."
        )

    def _explain(self, error: Exception) -> str:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        advice = "Check the folder's files." if self._is_path else "Check its name and the network."
        if isinstance(error, OSError) and error.errno in _UNWRITABLE:
            advice = f"Check that {self._folder.parent} is writable, and that its disk has room."
        return f"Cannot load the model {self.source}: {cause}. {advice}"

    def _load(self) -> "Encoder":
        from thoughtline.models.encoder import Encoder

        if self.is_cached:
            with suppress(Exception):
                if loading := _preloading.pop((self._folder, self._threads), None):
                    return loading.result()
                if _is_intact(self._folder, thorough=False):
                    return Encoder(self._folder, self._threads)
            shutil.rmtree(self._folder, ignore_errors=True)  # Damaged: convert it again.
        self._convert()
        return Encoder(self._folder, self._threads)

    def _convert(self) -> None:
        from filelock import FileLock

        from thoughtline.models.convert import convert

        self._folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self._folder}.lock"):
            if not self.is_cached:
                partial = Path(f"{self._folder}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                try:
                    convert(self.source, partial)
                    _write_checksums(partial)
                    partial.rename(self._folder)
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
