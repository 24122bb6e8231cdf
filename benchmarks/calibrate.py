"""Measures a model's profile. THOUGHTLINE_EMBEDDING_MODEL chooses the model.

The figures for queries come from LoCoMo's questions and the unrelated TIL notes. Those for two
thoughts are the cosines that let through as many of SICK's pairs as `NEAR` and `DUPLICATE` do in
all-MiniLM.
"""

from collections.abc import Sequence

import numpy as np

from benchmarks.datasets import locomo, til
from benchmarks.pairs import Labelled, sick
from benchmarks.systems import parser
from thoughtline.models.embedder import Embedder
from thoughtline.models.profiles import CALIBRATION_SIZE, DUPLICATE, NEAR
from thoughtline.settings import load_settings

MINILM = {"embedding_model": "sentence-transformers/all-MiniLM-L6-v2", "embedding_url": ""}


def pair_cosines(embedder: Embedder, pairs: Sequence[Labelled]) -> np.ndarray:
    old = embedder.embed_passages([pair.old for pair in pairs])
    return (old * embedder.embed_passages([pair.new for pair in pairs])).sum(axis=1)


def main() -> None:
    data = parser(__doc__).parse_args().data
    embedder = Embedder(load_settings({}))
    notes = [item["content"] for item in til(data)[0].items]
    chosen = np.random.default_rng(0).choice(len(notes), CALIBRATION_SIZE, replace=False)
    passages = embedder.embed_passages([notes[place] for place in chosen])
    questions = [q.text for corpus in locomo(data) for q in corpus.questions if not q.held_out]
    cosines = np.array([embedder.embed_query(question) for question in questions]) @ passages.T
    print(f"{embedder.name}: unrelated {cosines.mean():.3f}, spread {cosines.std():.3f},", end=" ")
    print(f"related (min_similarity) {np.quantile(cosines.max(axis=1), 0.99):.3f},", end=" ")

    pairs = [pair for pair in sick(data) if not pair.held_out]
    reference = pair_cosines(Embedder(load_settings(MINILM)), pairs)
    shares = [(reference < bar).mean() for bar in (NEAR, DUPLICATE)]
    near, duplicate = np.quantile(pair_cosines(embedder, pairs), shares)
    print(f"near {near:.3f}, duplicate (duplicate_similarity) {duplicate:.3f}")


if __name__ == "__main__":
    main()
