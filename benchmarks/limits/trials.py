"""Gives one input to a new store, in a child process whose memory and CPU time are capped."""

import io
import multiprocessing
import os
import resource
import signal
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from thoughtline import Memory, ThoughtlineError

MEMORY_CAP = 500_000_000
"""Bytes of address space, on top of what the process has mapped once its input is made."""

Call = Callable[[Memory], Any]
"""Makes its files in the current folder before it is returned, so that they are not timed."""

PREFIXES = "@prefix s: <http://www.w3.org/2004/02/skos/core#> . @prefix : <http://example.org/> .\n"
RDF = (
    '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"'
    ' xmlns:s="http://www.w3.org/2004/02/skos/core#">'
    '<s:Concept r:about="http://example.org/a">{}</s:Concept></r:RDF>'
)


class Outcome(NamedTuple):
    seconds: float
    refusal: str = ""
    """The error's message, or why the first item of an import was skipped."""
    failure: str = ""
    """Any other end: a cap, a crash, or an error that is not ours."""


def capture(content: str = "A note", **fields: Any) -> Call:
    return lambda memory: memory.capture(content, **fields)


def importing(name: str, data: str | bytes) -> Call:
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    if name.endswith((".ttl", ".nt", ".rdf")):
        return lambda memory: memory.taxonomy.import_skos(name)
    return lambda memory: memory.import_file(name, embed=False)


def observing(*texts: str, **options: Any) -> Call:
    """A conversation in which the user says these."""
    messages = [each for text in texts for each in (("user", text), ("assistant", "Noted."))]
    return lambda memory: memory.observe(messages, **{"thread": "talk"} | options)


def syncing(notes: dict[str, str]) -> Call:
    os.environ["XDG_STATE_HOME"] = str(Path("state").resolve())  # for the list of synced folders
    Path("notes").mkdir(exist_ok=True)
    for name, text in notes.items():
        Path("notes", name).write_text(text)
    return lambda memory: memory.folders.add("notes", embed=False)


def after(preparation: Call, call: Call) -> Call:
    """Runs `preparation` on the store now, so that only `call` is timed."""
    with Memory.open("memory.db", project="limits", embedding_model="none") as memory:
        preparation(memory)
    return call


def zipped(files: dict[str, str]) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def numbered(pattern: str, count: int) -> str:
    """`pattern` that many times, with a running number for each §."""
    return "".join(pattern.replace("§", str(number)) for number in range(count))


def warm_up(folder: Path) -> Path:
    """Load what the calls need, which would else hide their growth. Gives an empty store."""
    Memory.open(empty := folder / "empty.db", embedding_model="none").close()
    with chdir(folder), Memory.open("used.db", project="limits", embedding_model="none") as memory:
        for call in (
            capture("A note 3 days ago", topics="a"),
            importing("a.md", "---\na: b\n---\n- A note"),
            importing("a.ttl", f"{PREFIXES}:a a s:Concept ."),
            observing("We decided to use Stripe."),
            syncing({"b.md": "- Another note"}),
        ):
            call(memory)
        memory.recall("a note of last week")
        memory.read_document("b.md")
        memory.brief()
        memory.erase(memory.browse()[0].id)
        memory.projects.erase(memory.projects.rename("limits", "renamed").target)
    return empty


def capped(make: Callable[[], Call], seconds: int, empty: Path) -> Outcome:
    """`empty` is a store to copy."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder, ours:
        Path(folder, "memory.db").write_bytes(empty.read_bytes())
        child = context.Process(target=partial(_child, make, seconds, folder, theirs))
        child.start()
        theirs.close()
        try:
            return ours.recv()
        except EOFError:
            child.join()
            return Outcome(seconds, failure=signal.strsignal(abs(child.exitcode or 1)) or "")
        finally:
            child.join()


def _child(make: Callable[[], Call], seconds: int, folder: str, parent: Connection) -> None:
    os.chdir(folder)
    memory = Memory.open("memory.db", project="limits", embedding_model="none")
    call = make()
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    start = time.process_time()
    for what, cap in [
        (resource.RLIMIT_AS, mapped + MEMORY_CAP),
        (resource.RLIMIT_CPU, int(start) + 1 + seconds),
        (resource.RLIMIT_CORE, 0),
    ]:
        resource.setrlimit(what, (cap, resource.getrlimit(what)[1]))
    refusal = failure = ""
    try:
        refusal = next((each.reason for each in getattr(call(memory), "skipped", ())), "")
    except ThoughtlineError as error:
        refusal = str(error)
    except Exception as error:
        failure = repr(error)[:100]
    parent.send(Outcome(time.process_time() - start, refusal, failure))
