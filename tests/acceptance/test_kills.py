"""The quick form of `python -m benchmarks.kills`: one store, and each kind of operation."""

import json
import subprocess
import sys

from support import ROOT


def test_killed_writers_lose_nothing_and_leave_nothing_half_done(request, backend):
    server = ["--postgres", request.getfixturevalue("postgres")] if backend != "sqlite" else []
    options = ["--kills", "15", "--seed", "1", "--model-share", "0", "--json", *server]
    command = [sys.executable, "-m", "benchmarks.kills", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert report["violations"] == []
    assert report["counts"]["all"]["inside"] == 15 and report["counts"]["all"]["acknowledged"]
