"""mem0 without an LLM: verbatim memories, searched by e5-small-v2 and by spaCy's lemmas."""

import os
import uuid
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.datasets import Item
from benchmarks.peers.common import NO_TELEMETRY, model_folder, next_positions, text

EMBEDDER = "intfloat/e5-small-v2"
DIMENSIONS = 384
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
MODEL_FILES = ("model.safetensors", "tokenizer.json", "tokenizer_config.json")
POOLING_FILES = ("modules.json", "sentence_bert_config.json", "1_Pooling/config.json")


class System:
    """Embedded Qdrant, or pgvector at `postgres_url`. `rerank` is how many hits to rerank.

    Without `bm25`, the embedded store ranks as it does where fastembed is not installed.
    `dated` is off because dates in the text cost mem0 recall on LoCoMo's first conversation.
    """

    def __init__(
        self,
        folder: Path,
        threads: int = 1,
        postgres_url: str | None = None,
        rerank: int = 0,
        bm25: bool = True,
        dated: bool = False,
    ) -> None:
        os.environ.update(NO_TELEMETRY, MEM0_DIR=str(folder), HF_HUB_DISABLE_PROGRESS_BARS="1")
        warnings.filterwarnings("ignore", "Payload indexes have no effect")
        # mem0 would try to download a missing pipeline, then carry on without lemmas.
        import en_core_web_sm  # noqa: F401
        import torch
        from mem0 import Memory

        torch.set_num_threads(threads)
        self._folder, self._postgres_url = folder, postgres_url
        self._rerank, self._dated = rerank, dated
        model = str(model_folder(EMBEDDER, *MODEL_FILES, *POOLING_FILES))
        config = {
            "embedder": _part(
                "huggingface",
                model=model,
                embedding_dims=DIMENSIONS,
                model_kwargs={"device": "cpu"},
            ),
            "vector_store": _pgvector(folder, postgres_url) if postgres_url else _qdrant(folder),
            "history_db_path": str(folder / "history.db"),
            # mem0 builds a client even though `infer=False` never calls it.
            "llm": _part("openai", api_key="unused"),
        }
        if rerank:
            model = str(model_folder(RERANKER, *MODEL_FILES))
            config["reranker"] = _part("sentence_transformer", model=model, device="cpu")
        self._memory = Memory.from_config(config)
        self._embedder = self._memory.embedding_model = _Prefixed(self._memory.embedding_model)
        if not postgres_url:
            self._memory.vector_store._bm25_encoder = _bm25(folder) if bm25 else False

    def load(self, project: str, items: list[Item]) -> None:
        """mem0 has no bulk add, so this is its ordinary add with the vectors made in batches."""
        for start in range(0, len(items), 512):
            batch = items[start : start + 512]
            texts = [text(item, self._dated) for item in batch]
            self._embedder.ready = dict(zip(texts, self._embedder.embed_batch(texts), strict=True))
            for item in batch:
                self.add(project, item)
        self._embedder.ready = {}
        if self._postgres_url and items:
            # Otherwise the query plans would depend on when autovacuum last ran.
            with self._memory.vector_store.connection_pool.connection() as connection:
                connection.execute(f"ANALYZE {self._memory.collection_name}")

    def add(self, project: str, item: Item) -> None:
        metadata = {"position": next_positions(self._folder, project, 1)[0]}
        self._memory.add(text(item, self._dated), user_id=project, metadata=metadata, infer=False)

    def search(self, project: str, query: str, limit: int) -> list[int]:
        found = self._memory.search(
            query,
            filters={"user_id": project},
            top_k=max(limit, self._rerank),
            rerank=bool(self._rerank),
        )
        return [hit["metadata"]["position"] for hit in found["results"][:limit]]

    def wake_up(self, project: str) -> None:
        """mem0 has no text for the start of a conversation."""

    def table(self) -> str:
        """The name of its table on pgvector."""
        return str(self._memory.collection_name)

    def version(self) -> str:
        return version("mem0ai")

    def close(self) -> None:
        store = self._memory.vector_store
        (store.connection_pool if self._postgres_url else store.client).close()
        self._memory.close()


class _Prefixed:
    """Gives mem0's embedder the prefixes that e5 was trained with; it has no setting for them."""

    def __init__(self, embedder: Any) -> None:
        self._embedder = embedder
        self.ready: dict[str, list[float]] = {}

    def embed(self, text: str, memory_action: str = "add") -> list[float]:
        return self.ready.get(text) or self.embed_batch([text], memory_action)[0]

    def embed_batch(self, texts: list[str], memory_action: str = "add") -> list[list[float]]:
        prefix = "query: " if memory_action == "search" else "passage: "
        vectors: list[list[float]] = self._embedder.embed_batch([prefix + t for t in texts])
        return vectors


def _part(provider: str, **config: Any) -> dict[str, Any]:
    return {"provider": provider, "config": config}


def _qdrant(folder: Path) -> dict[str, Any]:
    return _part("qdrant", path=str(folder / "qdrant"), embedding_model_dims=DIMENSIONS)


def _pgvector(folder: Path, url: str) -> dict[str, Any]:
    from psycopg.conninfo import make_conninfo

    # The folder names its table, so a new folder is an empty store on any database.
    table = folder / "table"
    if not table.exists():
        table.write_text(f"mem0_{uuid.uuid4().hex[:12]}")
    # mem0 asks for 60 candidates. A plain HNSW scan stops at 40, before the project's filter.
    connection = make_conninfo(url, options="-c hnsw.iterative_scan=strict_order")
    return _part(
        "pgvector",
        connection_string=connection,
        collection_name=table.read_text(),
        embedding_model_dims=DIMENSIONS,
    )


def _bm25(folder: Path) -> Any:
    """mem0's own encoder, without the download whose failure silently turns BM25 off.

    That download holds only stop words, and mem0 has dropped spaCy's from the text by then.
    """
    from fastembed import SparseTextEmbedding
    from spacy.lang.en import STOP_WORDS

    return SparseTextEmbedding(
        "Qdrant/bm25", cache_dir=str(folder), specific_model_path=str(folder), stopwords=STOP_WORDS
    )
