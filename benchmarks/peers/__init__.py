"""The systems compared with Thoughtline. Their dependencies conflict, so each gets a venv."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Peer:
    module: str
    """Has the `System` that `benchmarks.worker` serves."""
    requirements: tuple[str, ...]
    spacy_model: str | None = None
    """`NAME-VERSION` of a pipeline, which spaCy distributes itself."""


PEERS = {
    "mem0": Peer(
        "benchmarks.peers.mem0_adapter",
        (
            "mem0ai[nlp]==2.2.1",
            "fastembed==0.10.0",
            "psycopg[binary,pool]==3.3.11",
            "qdrant-client==1.21.0",
            "sentence-transformers==6.3.0",
            "spacy==3.8.21",
            "torch==2.13.0",
            "transformers==5.27.1",
        ),
        spacy_model="en_core_web_sm-3.8.0",
    ),
    "mempalace": Peer(
        "benchmarks.peers.mempalace_adapter",
        (
            "mempalace==3.11.0",
            "chromadb==1.5.9",
            "onnxruntime==1.32.0",
            # Chroma's embedder calls methods that tokenizers 1.0 removed.
            "tokenizers==0.23.3",
        ),
    ),
}


def environment(name: str, root: Path) -> Path:
    """The Python of the venv `root/name`, which is built unless it already has the peer's pins."""
    peer = PEERS[name]
    folder = root.resolve() / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    # Written last, so that an interrupted install is taken up again.
    receipt = folder / "installed.txt"
    if python.exists() and receipt.exists() and receipt.read_text() == repr(peer):
        return python
    _run(sys.executable, "-m", "venv", folder)
    _run(python, "-m", "pip", "install", "--quiet", *peer.requirements)
    if peer.spacy_model and not any(folder.glob(f"**/{peer.spacy_model}.dist-info")):
        _run(python, "-m", "spacy", "download", peer.spacy_model, "--direct")
    receipt.write_text(repr(peer))
    return python


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)
