"""Four projects' Markdown documents, for measuring recall from imported documents.

The documents are not in this repository: `fetch` takes them from pinned packages. The
model-labelled questions about them are in `labels/document_questions.jsonl`.
"""

import gzip
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class DocumentSet:
    """Where one project's documents come from."""

    source: Literal["sdist", "wheel", "deb"]
    """A PyPI source archive, a PyPI wheel, or a package of Debian 12."""
    package: str
    version: str
    licence: str
    folder: str
    """The documents' folder inside the unpacked package."""
    include: tuple[str, ...] = ("*",)
    """Patterns for the paths to keep, relative to `folder`. `*` also matches `/`."""
    exclude: tuple[str, ...] = ()
    """Patterns for the paths to leave out, such as changelogs and generated references."""


SETS = {
    # Operations guides and runbooks.
    "etcd": DocumentSet(
        source="deb",
        package="etcd-server",
        version="3.4.23-4+b4",
        licence="Apache-2.0",
        folder="usr/share/doc/etcd-server",
        exclude=("v2/*", "benchmarks/*", "dev-guide/api_*"),
    ),
    # How-to guides, explanations of the design, and contributors' guides.
    "jupyterhub": DocumentSet(
        source="sdist",
        package="jupyterhub",
        version="5.2.1",
        licence="BSD-3-Clause",
        folder="jupyterhub-5.2.1/docs/source",
        exclude=("reference/changelog.md", "reference/api/*"),
    ),
    # Architecture decision records with dates and statuses, and the guides beside them.
    "messagefoundry": DocumentSet(
        source="sdist",
        package="messagefoundry",
        version="0.1.0",
        licence="AGPL-3.0-or-later",
        folder="messagefoundry-0.1.0/docs",
        include=(
            "adr/*",
            "CLUSTERING.md",
            "DEPLOY*",
            "DUAL_LICENSING_PLAN.md",
            "EARLY-ADOPTER-GUIDE.md",
            "HL7-VALIDATION.md",
            "INSTALL-GUIDE.md",
            "SERVICE.md",
            "TEE-RELAY.md",
            "WORKTREES.md",
            "message-ordering-design.md",
        ),
    ),
    # Installation, administration and development guides, and notes on the data model.
    "nautobot": DocumentSet(
        source="wheel",
        package="nautobot",
        version="1.2.11",
        licence="Apache-2.0",
        folder="nautobot/docs",
        exclude=("release-notes/*", "plugins/development.md"),
    ),
}


def fetch(name: str, cache: Path) -> Path:
    """Return `cache / name`, the folder of a set's Markdown files, downloading it if absent.

    Raises `ValueError` for an unknown name, `subprocess.CalledProcessError` if the package
    manager fails, and `FileNotFoundError` if the package holds none of the documents.
    """
    if name not in SETS:
        raise ValueError(f"No document set is named {name!r}. Choose from: {', '.join(SETS)}.")
    target = cache / name
    if target.is_dir():
        return target
    cache.mkdir(parents=True, exist_ok=True)
    # Build beside the target and rename, so that an interrupted fetch leaves no partial set.
    with tempfile.TemporaryDirectory(dir=cache, prefix=".") as temporary:
        work = Path(temporary).resolve()
        unpacked = _download(SETS[name], work)
        _copy_markdown(SETS[name], unpacked, work / "markdown")
        (work / "markdown").rename(target)
    return target


def _download(documents: DocumentSet, work: Path) -> Path:
    """Download the package into the empty folder `work`, and return where it was unpacked."""
    package, version = documents.package, documents.version
    unpacked = work / "package"
    if documents.source == "deb":
        subprocess.run(["apt-get", "download", f"{package}={version}"], cwd=work, check=True)
        (archive,) = work.iterdir()
        subprocess.run(["dpkg-deb", "-x", archive, unpacked], check=True)
        return unpacked
    wheel = documents.source == "wheel"
    pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--ignore-requires-python"]
    form = "--only-binary" if wheel else "--no-binary"
    subprocess.run([*pip, "--quiet", form, package, f"{package}=={version}"], cwd=work, check=True)
    (archive,) = work.iterdir()
    if wheel:
        shutil.unpack_archive(archive, unpacked, "zip")
    else:
        shutil.unpack_archive(archive, unpacked, filter="data")
    return unpacked


def _copy_markdown(documents: DocumentSet, unpacked: Path, target: Path) -> None:
    """Copy the set's Markdown files to `target`, decompressing those that Debian gzipped."""
    folder = unpacked / documents.folder
    for path in folder.rglob("*.md*"):
        relative = path.relative_to(folder).as_posix().removesuffix(".gz")
        included = any(fnmatchcase(relative, pattern) for pattern in documents.include)
        excluded = any(fnmatchcase(relative, pattern) for pattern in documents.exclude)
        if included and not excluded and relative.endswith(".md") and not path.is_symlink():
            data = path.read_bytes()
            copy = target / relative
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(gzip.decompress(data) if path.suffix == ".gz" else data)
    if not target.is_dir():
        raise FileNotFoundError(f"{documents.package} has no Markdown in {documents.folder}.")
