"""What the adapters share."""

from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from benchmarks.datasets import Item

NO_TELEMETRY = {
    "ANONYMIZED_TELEMETRY": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MEM0_TELEMETRY": "False",
    "ORT_DISABLE_TELEMETRY": "1",
}
"""Read when the libraries are imported, so the adapters import them only after setting these."""


def text(item: Item, dated: bool) -> str:
    """The item as one string. Neither peer ranks by metadata, so author and date go in the text."""
    line = f"{item['author']}: {item['content']}" if "author" in item else item["content"]
    if dated and "at" in item:
        at = datetime.fromisoformat(item["at"])
        return f"[{at.day} {at:%B %Y}] {line}"
    return line


def next_positions(folder: Path, project: str, count: int) -> range:
    """Number a project's items in order of arrival, across loads, adds and reopenings."""
    # One byte an item and no sync: this runs inside the peer's timed add.
    with (folder / f"{quote(project, safe='')}.count").open("ab") as tally:
        first = tally.tell()
        tally.write(bytes(count))
    return range(first, first + count)


def model_folder(repository: str, *files: str) -> Path:
    """A folder with these files of a Hugging Face model. Cached files cost no request."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for file in (*files, "config.json"):
        path = try_to_load_from_cache(repository, file)
        if not isinstance(path, str):
            path = hf_hub_download(repository, file)
    return Path(path).parent
