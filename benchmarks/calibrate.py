"""Measures a model's profile: the cosines of LoCoMo's questions and the unrelated TIL notes.

The model is that of the usual settings, so THOUGHTLINE_EMBEDDING_MODEL chooses another.
"""

import numpy as np

from benchmarks.datasets import locomo, til
from benchmarks.systems import parser
from thoughtline.models.embedder import Embedder
from thoughtline.models.profiles import CALIBRATION_SIZE
from thoughtline.settings import load_settings


def main() -> None:
    data = parser(__doc__).parse_args().data
    embedder = Embedder(load_settings({}))
    notes = [item["content"] for item in til(data)[0].items]
    chosen = np.random.default_rng(0).choice(len(notes), CALIBRATION_SIZE, replace=False)
    passages = embedder.embed_passages([notes[place] for place in chosen])
    questions = [q.text for corpus in locomo(data) for q in corpus.questions if not q.held_out]
    cosines = np.array([embedder.embed_query(question) for question in questions]) @ passages.T
    print(f"{embedder.name}: unrelated {cosines.mean():.3f}, spread {cosines.std():.3f},", end=" ")
    print(f"related (min_similarity) {np.quantile(cosines.max(axis=1), 0.99):.3f}")


if __name__ == "__main__":
    main()
