"""Runs the command in a process of its own, forked from one that has done the slow imports."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "__main__",
        "psycopg",
        "thoughtline.interfaces.cli",
        "thoughtline.recall.context",
        "thoughtline.thoughts.revision",
        "thoughtline.models.encoder",
    ]
)


def run(*arguments, stdin=""):
    arguments = [*map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("in", "out", "err")]
        files[0].write_text(stdin, "utf-8")
        process = _FORKS.Process(target=_main, args=(arguments, dict(os.environ), files))
        process.start()
        process.join(300)
        process.kill()
        printed = [file.read_text("utf-8") for file in files[1:]]
    return subprocess.CompletedProcess(arguments, process.exitcode, *printed)


def _main(arguments, variables, files):
    from thoughtline.cli import main

    os.environ.clear()
    os.environ.update(variables)
    sys.path[:0] = filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))
    time.tzset()
    for number, (name, file) in enumerate(zip(("stdin", "stdout", "stderr"), files, strict=True)):
        stream = file.open("w" if number else "r", encoding="utf-8")
        os.dup2(stream.fileno(), number)
        setattr(sys, name, stream)
    sys.argv[1:] = arguments
    main()
