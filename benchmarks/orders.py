"""Scores a comparison's `dinov2` models on their test videos, cut and put in other orders.

python benchmarks/orders.py runs/dinov2
"""

import collections
import sys
from collections.abc import Iterator

import numpy as np
from etils import epath

from ssst_jax.data.builds.prepared import PreparedData
from ssst_jax.data.corpus import Corpus
from ssst_jax.encoders.feature_store import FeatureStore
from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.labels.intervals import runs
from ssst_jax.recipes.dinov2 import predictor
from ssst_jax.scores.labelling import Labelling
from ssst_jax.scores.metrics import score
from ssst_jax.store.workdir import Workdir, find_checkpoint


def edits(labels: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yields each kind of edit, with the samples that it keeps in their new order."""
    whole, parts = np.arange(len(labels)), [np.arange(a, b) for a, b, _ in runs(labels)]
    yield "As recorded", whole
    for i in range(len(parts) - 1):
        swapped = [*parts[:i], parts[i + 1], parts[i], *parts[i + 2 :]]
        yield "Two neighbouring phases swapped", np.concatenate(swapped)
    for i in range(len(parts)):
        yield "One phase left out", np.concatenate(parts[:i] + parts[i + 1 :])
    yield "Phases in reverse order", np.concatenate(parts[::-1])
    yield "Starting halfway", whole[len(whole) // 2 :]
    yield "Stopping halfway", whole[: len(whole) // 2]


def main(workdir: epath.Path) -> None:
    videos: dict[tuple[str, bool], dict[str, Labelling]] = collections.defaultdict(dict)
    for folder in sorted(workdir.glob("fold*/seed*")):
        run = Workdir(folder).read_run()
        data = PreparedData(run.data_folder)
        checkpoint = find_checkpoint(Workdir(folder).model(None, "dinov2").path)
        decoder = predictor.build(checkpoint.record, checkpoint.params())
        test = run.split(data.operations).test
        features = FeatureStore(FrozenEncoder.of(checkpoint), Corpus(test))
        for operation, own in zip(test, features, strict=True):
            rows = np.array(list(map(decoder.inputs, own, operation.jpegs())))
            for index, (kind, kept) in enumerate(edits(operation.labels)):
                for offline in (False, True):
                    said = decoder.modes(rows[kept], offline)[-1]["probabilities"].argmax(axis=1)
                    labelling = Labelling(operation.labels[kept], said, data.task.fps)
                    videos[kind, offline][f"{folder} {operation.name} {index}"] = labelling
    for (kind, offline), labellings in videos.items():
        strict = score(labellings, data.task.phases, order_known=False).strict
        accuracy, jaccard = (strict.summary(metric)[0] for metric in ("accuracy", "jaccard"))
        print(f"{kind}, {'offline' if offline else 'online'}: {accuracy:.1f} / {jaccard:.1f}")


if __name__ == "__main__":
    main(epath.Path(sys.argv[1]))
