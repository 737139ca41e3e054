"""Simulates `ssst label`'s advice against chance, at equal numbers of edits.

    ssst features --source cholec80_five --fps 0.25 --out features/
    python benchmarks/choosing.py features/ --seeds 4

Each video, or group, is held out in turn. A simulated person labels one of the others whole, and
goes on in each of the ways below. A row is the quick model's strict offline accuracy on the
held-out videos, once that share of the edits of labelling everything has been made.
"""

import argparse
import dataclasses
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ssst_jax.data.operation import Operation
from ssst_jax.labelling.choosing import doubt
from ssst_jax.labelling.quick_model import Featurizer, QuickModel
from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.prediction.timeline import Timeline
from ssst_jax.reports.recording.review import doubts

SHARES = (1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1)
GROWTH = 1 / 3  # The model is refitted when the labelled videos have grown by this share.


class Way(NamedTuple):
    least_sure_video: bool
    moments: str  # `chosen` or `random` ones of the proposal are checked. Else it is not used.


WAYS = {
    "Whole labels, random order": Way(False, ""),
    "Whole labels, least sure first": Way(True, ""),
    "Proposals, random order and moments": Way(False, "random"),
    "Proposals, random order, chosen moments": Way(False, "chosen"),
    "Proposals, least sure first, chosen moments": Way(True, "chosen"),
}


def edits_to_label(truth: np.ndarray) -> int:
    """A key press for each segment."""
    return sum(phase != UNLABELLED for _, _, phase in runs(truth))


def checked(
    probabilities: np.ndarray, truth: np.ndarray, moments: str, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """The labels, and the edits: one to accept the proposal, and one for each moment.

    There is a moment for every three proposed segments. Where the proposal is wrong at one, that
    mistake is mended from end to end, as one drag or one change of phase would.
    """
    labels, sure = probabilities.argmax(axis=1), probabilities.max(axis=1)
    count = math.ceil(len(runs(labels)) / 3)
    samples = rng.integers(len(labels), size=count).tolist()
    if moments == "chosen":
        spans = [slice(int(d.start), int(d.end)) for d in doubts(Timeline((), 1.0, probabilities))]
        spans.sort(key=lambda span: (1 - sure[span]).sum(), reverse=True)
        samples = [span.start + sure[span].argmin() for span in spans[:count]]
    for start, end, _ in runs(labels * 1000 + truth):
        if truth[start] != UNLABELLED and any(start <= sample < end for sample in samples):
            labels[start:end] = truth[start]
    return np.where(truth == UNLABELLED, UNLABELLED, labels), 1 + len(samples)


@dataclasses.dataclass
class Fold:
    pool: list[Operation]
    test: list[Operation]
    features: dict[str, np.ndarray]
    phase_count: int

    def __post_init__(self) -> None:
        self._featurizer = Featurizer([self.features[op.name] for op in self.pool])
        self._rows = {name: self._featurizer(each) for name, each in self.features.items()}

    def curve(self, way: Way, seed: int) -> Iterator[tuple[float, float]]:
        """Yields the share of all edits, and the accuracy, after each refit."""
        rng, total = np.random.default_rng(seed), sum(edits_to_label(op.labels) for op in self.pool)
        first, *rest = (self.pool[index] for index in rng.permutation(len(self.pool)))
        done, edits = [first], edits_to_label(first.labels)
        while True:
            operations, noise = done + [op.without_labels() for op in rest], self._featurizer.noise
            model = QuickModel.fit(operations, self._rows_of, noise, self.phase_count)
            assert model
            yield edits / total, np.mean([self._accuracy(model, op) for op in self.test])
            if not rest:
                return
            count = math.ceil(GROWTH * len(done))
            seen = rest if way.least_sure_video else rest[:count]
            proposals = {op: model.propose(self._rows_of(op)) for op in seen}
            for op in sorted(seen, key=lambda op: doubt(proposals[op]), reverse=True)[:count]:
                labels, cost = op.labels, edits_to_label(op.labels)
                if way.moments:
                    labels, cost = checked(proposals[op], op.labels, way.moments, rng)
                rest.remove(op)
                done.append(dataclasses.replace(op, labels=labels))
                edits += cost

    def _rows_of(self, operation: Operation) -> np.ndarray:
        return self._rows[operation.name]

    def _accuracy(self, model: QuickModel, operation: Operation) -> float:
        right = model.propose(self._rows_of(operation)).argmax(axis=1) == operation.labels
        return 100 * right[operation.labels != UNLABELLED].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", type=Path, help="A folder that `ssst features` wrote.")
    parser.add_argument("--group_by", default="(.*)", help="Finds each name's group.")
    parser.add_argument("--seeds", type=int, default=1, help="Random orders for each fold.")
    options = parser.parse_args()
    files = {path.stem: dict(np.load(path)) for path in sorted(options.features.glob("*.npz"))}
    features = {name: file["features"] for name, file in files.items()}
    operations = [
        Operation(name, file["labels"], "", list, group=re.findall(options.group_by, name)[0])
        for name, file in files.items()
    ]
    count, found = len(next(iter(files.values()))["phases"]), {name: [] for name in WAYS}
    for number, group in enumerate(dict.fromkeys(op.group for op in operations)):
        test = [op for op in operations if op.group == group]
        fold = Fold([op for op in operations if op not in test], test, features, count)
        for seed in range(number * options.seeds, (number + 1) * options.seeds):
            for name, way in WAYS.items():
                shares, accuracies = zip(*fold.curve(way, seed), strict=True)
                found[name].append(np.interp(SHARES, shares, accuracies))
    print("| Way |", " | ".join(f"{share:.1%}" for share in SHARES), "| Mean gain |")
    chance = np.mean(next(iter(found.values())), axis=1)
    for name, curves in found.items():
        gains = np.mean(curves, axis=1) - chance
        error = gains.std(ddof=1) / len(gains) ** 0.5
        cells = " | ".join(f"{accuracy:.1f}" for accuracy in np.mean(curves, axis=0))
        print(f"| {name} | {cells} | {gains.mean():+.1f} ± {error:.1f} |")


if __name__ == "__main__":
    main()
