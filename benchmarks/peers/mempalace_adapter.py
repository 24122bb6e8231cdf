"""MemPalace through its MCP tools, called in process: one wing a project, one drawer an item."""

import logging
import os
import shutil
import sys
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.datasets import Item
from benchmarks.peers.common import NO_TELEMETRY, model_folder, next_positions, text
from benchmarks.worker import thread_environment

EMBEDDER = "Xenova/all-MiniLM-L6-v2"
MODEL_FILES = (
    "config.json",
    "onnx/model.onnx",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
)
# MemPalace keeps locks and Chroma its model under the home folder; the user's is left alone.
HOME = Path(sys.prefix) / "home"


class System:
    """`backend` is one of MemPalace's embedded stores: `chroma`, its default, or `sqlite_exact`.

    A `max_distance` of 0 spares a second embedding of the query, and leaves the hits that only
    BM25 found without a vector score.
    """

    def __init__(
        self,
        folder: Path,
        threads: int = 1,
        backend: str = "chroma",
        max_distance: float | None = None,
        dated: bool = True,
    ) -> None:
        os.environ.update(NO_TELEMETRY)
        _install_model()
        self._folder, self._max_distance, self._dated = folder, max_distance, dated
        self._environment = {
            **NO_TELEMETRY,
            **thread_environment(threads),
            "HOME": str(HOME),
            "USERPROFILE": str(HOME),
            "MEMPALACE_BACKEND": backend,
            "MEMPALACE_CONFIG_DIR": str(folder / "config"),
            "MEMPALACE_EMBEDDING_DEVICE": "cpu",
            "MEMPALACE_EMBEDDING_MODEL": "minilm",
            "MEMPALACE_EMBEDDING_THREADS": str(threads),
            # Its BM25 drops stop words only when a language is named.
            "MEMPALACE_LANG": "en",
            "MEMPALACE_PALACE_PATH": str(folder / "palace"),
        }
        os.environ.update(self._environment)
        from mempalace import mcp_server

        logging.disable(logging.INFO)
        self._tools = mcp_server
        # The server takes this lease before its first write, and the tools count on it.
        granted, reason = mcp_server._acquire_mcp_writer_lock()
        if not granted:
            raise RuntimeError(reason)

    def load(self, project: str, items: list[Item]) -> None:
        """Write in batches the rows that `add` would write one by one."""
        from mempalace.config import MempalaceConfig, sanitize_content
        from mempalace.ids import ID_RECIPE, make_drawer_id_from_content

        size = MempalaceConfig().chunk_size
        rows: dict[str, tuple[str, dict[str, Any]]] = {}
        positions = next_positions(self._folder, project, len(items))
        for position, item in zip(positions, items, strict=True):
            now = datetime.now().isoformat()  # noqa: DTZ005 - MemPalace stores local times.
            content, room = sanitize_content(text(item, self._dated)), _room(item)
            drawer = make_drawer_id_from_content(project, room, content)
            for chunk, start in enumerate(range(0, len(content), size)):
                key, parent = drawer, {}
                if len(content) > size:
                    key, parent = f"{drawer}_chunk_{chunk:06d}", {"parent_drawer_id": drawer}
                metadata = {
                    "wing": project,
                    "room": room,
                    "source_file": str(position),
                    "added_by": "mcp",
                    "filed_at": now,
                    "last_modified": now,
                    "id_recipe": ID_RECIPE,
                    "chunk_index": chunk,
                }
                rows.setdefault(key, (content[start : start + size], metadata | parent))
        collection = self._tools._get_collection(create=True)
        keys = list(rows)
        for start in range(0, len(keys), 1000):
            batch = keys[start : start + 1000]
            # As in `add`, a repeated item keeps its first position.
            stored = set(collection.get(ids=batch, include=[])["ids"])
            if batch := [key for key in batch if key not in stored]:
                documents = [rows[key][0] for key in batch]
                collection.upsert(
                    ids=batch,
                    documents=documents,
                    metadatas=[rows[key][1] for key in batch],
                    embeddings=_embed_unpadded(documents),
                )

    def add(self, project: str, item: Item) -> None:
        source = str(next_positions(self._folder, project, 1)[0])
        content = text(item, self._dated)
        _checked(self._tools.tool_add_drawer(project, _room(item), content, source_file=source))

    def search(self, project: str, query: str, limit: int) -> list[int]:
        found = self._tools.tool_search(
            query, limit, wing=project, max_distance=self._max_distance, candidate_strategy="union"
        )
        # Several chunks of one long item may be found.
        return list(dict.fromkeys(int(hit["source_file"]) for hit in _checked(found)["results"]))

    def wake_up(self, project: str) -> str:
        """Its text for the start of a conversation, less the identity file that a user writes."""
        from mempalace.layers import Layer1

        story = str(Layer1(wing=project).generate())
        if not story.startswith("## L1 — ESSENTIAL STORY"):
            raise RuntimeError(f"MemPalace answered {story}")
        return story

    def version(self) -> str:
        return version("mempalace")

    def cold_command(self, project: str, query: str) -> list[str]:
        """Its command-line search for ten results, which has no option for the union."""
        program = str(Path(sys.executable).with_name("mempalace"))
        return [program, "search", "--wing", project, "--results", "10", "--", query]

    def cold_environment(self) -> dict[str, str]:
        """The variables that point `cold_command` at this store and its model."""
        return self._environment


def _room(item: Item) -> str:
    return item.get("thread", "general")


def _checked(answer: dict[str, Any]) -> dict[str, Any]:
    """The tools return their failures, which would otherwise be scored as fast, empty answers."""
    if "error" in answer or answer.get("vector_disabled"):
        raise RuntimeError(f"MemPalace answered {answer}")
    return answer


def _embed_unpadded(documents: list[str]) -> list[list[float]]:
    """Chroma pads every text to 256 tokens. Padding is masked, so the vectors are the same."""
    from mempalace.embedding import get_embedding_function

    embed = get_embedding_function()
    padding = embed.tokenizer.padding
    embed.tokenizer.no_padding()
    try:
        return [embed([document])[0].tolist() for document in documents]
    finally:
        embed.tokenizer.enable_padding(**padding)


def _install_model() -> None:
    """Put the hub's ONNX export of Chroma's model where Chroma looks before it downloads."""
    target = HOME / ".cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx"
    if not target.exists():
        source = model_folder(EMBEDDER, *MODEL_FILES)
        partial = target.with_name("partial")
        partial.mkdir(parents=True, exist_ok=True)
        for file in MODEL_FILES:
            shutil.copy(source / file, partial)
        partial.rename(target)
