"""Scores a comparison's `dinov2` models on their test videos, cut and put in other orders.

python benchmarks/orders.py runs/dinov2
"""

import collections
import sys
from collections.abc import Iterator

import numpy as np
from etils import epath

from ssst_jax.data.prepared import PreparedData
from ssst_jax.inference.encoder import FrameEncoder
from ssst_jax.inference.feature_cache import features_of
from ssst_jax.inference.labeller import Labeller
from ssst_jax.labels.intervals import runs
from ssst_jax.scores.metrics import Labelling, score
from ssst_jax.training import checkpoints
from ssst_jax.workflows.run import Run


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
        run = Run.load(folder)
        data = PreparedData(run.data_folder)
        checkpoint = checkpoints.find(folder / "labelled_all/dinov2", "classifier")
        labeller, test = Labeller(checkpoint.record, checkpoint.params()), run.split(data).test
        for operation, rows in zip(test, features_of(FrameEncoder(checkpoint), test), strict=True):
            for index, (kind, kept) in enumerate(edits(operation.labels)):
                for offline in (False, True):
                    said = labeller.label(rows[kept], offline).argmax(axis=1)
                    labelling = Labelling(operation.labels[kept], said, data.task.fps)
                    videos[kind, offline][f"{folder} {operation.name} {index}"] = labelling
    for (kind, offline), labellings in videos.items():
        strict = score(labellings, data.task.phases, order_known=False).strict
        accuracy, jaccard = (strict.summary(metric)[0] for metric in ("accuracy", "jaccard"))
        print(f"{kind}, {'offline' if offline else 'online'}: {accuracy:.1f} / {jaccard:.1f}")


if __name__ == "__main__":
    main(epath.Path(sys.argv[1]))
