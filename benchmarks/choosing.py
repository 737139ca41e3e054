"""Simulates `ssst label`'s advice against chance, at equal numbers of edits.

    python benchmarks/choosing.py --source cholec80_five --fps 0.25 --seeds 4

Each video, or group, is held out in turn. A simulated person labels one of the others whole, and
goes on in each of the ways below. A row is the quick model's strict offline accuracy on the
held-out videos, once that share of the edits of labelling everything has been made.
"""

import argparse
import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ssst_jax.data import groups
from ssst_jax.data.config import DataConfig
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.operation import Operation
from ssst_jax.encoders.feature_store import FeatureStore
from ssst_jax.labelling.encoder import pretrained
from ssst_jax.labelling.moments import suspects
from ssst_jax.labelling.quick_model import Featurizer, QuickModel
from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.workflows.prepare import prepare

SHARES = (1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1)
GROWTH = 1 / 3  # The model is refitted when the labelled videos have grown by this share.
TOLERATED = 0.2  # Of the mean segment. Whoever watches a proposal leaves shorter mistakes.


class Way(NamedTuple):
    order: str = "random"  # Or `least sure`, or `most typical`.
    checks: str = ""  # Of a proposal: `all`, or `chosen` or `random` moments. Else it is not used.


WAYS = {
    "From scratch, in random order": Way(),
    "From scratch, least sure first": Way("least sure"),
    "From scratch, most typical of the rest first": Way("most typical"),
    "Proposals, watched through": Way(checks="all"),
    "Proposals, checked at chosen moments only": Way(checks="chosen"),
    "Proposals, checked at random moments only": Way(checks="random"),
}


def edits_to_label(truth: np.ndarray) -> int:
    """A key press for each segment."""
    return sum(phase != UNLABELLED for _, _, phase in runs(truth))


def accuracy(ids: np.ndarray, truth: np.ndarray) -> float:
    return 100 * (ids == truth)[truth != UNLABELLED].mean()


def corrected(
    model: QuickModel, rows: np.ndarray, truth: np.ndarray, checks: str, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """The labels and the edits: one to accept the proposal, and one for each moment or mistake.

    A mistake that is seen is mended from end to end, as one drag or change of phase would.
    """
    labels = model.propose(rows).argmax(axis=1)
    pairs = runs(labels * 1000 + truth)
    mistakes = [(a, b) for a, b, _ in pairs if truth[a] not in (UNLABELLED, labels[a])]
    seen = [suspect.middle for suspect in suspects(labels, model.by_frame(rows))]
    if checks == "random":
        seen = rng.integers(len(labels), size=len(seen)).tolist()
    if checks == "all":
        seen = [a for a, b in mistakes if b - a > TOLERATED * len(truth) / edits_to_label(truth)]
    for start, end in mistakes:
        if any(start <= sample < end for sample in seen):
            labels[start:end] = truth[start]
    return np.where(truth == UNLABELLED, UNLABELLED, labels), 1 + len(seen)


@dataclasses.dataclass
class Fold:
    pool: list[Operation]
    test: list[Operation]
    features: dict[str, np.ndarray]
    phase_count: int
    # The accuracy of each proposal that the first way passes by, unchecked and after its checks.
    proposals: list[list[float]] = dataclasses.field(default_factory=list)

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
            self._confidence: dict[Operation, float] = {}
            yield edits / total, np.mean([self._accuracy(model, op) for op in self.test])
            if not rest:
                return
            for _ in range(min(math.ceil(GROWTH * len(done)), len(rest))):
                op = self._next(way.order, model, done, rest)
                labels, cost = op.labels, edits_to_label(op.labels)
                if way.checks:
                    labels, cost = corrected(model, self._rows_of(op), op.labels, way.checks, rng)
                elif way == Way():
                    self.proposals.append(self._after_checks(model, op, seed))
                rest.remove(op)
                done.append(dataclasses.replace(op, labels=labels))
                edits += cost

    def _next(
        self, order: str, model: QuickModel, done: list[Operation], rest: list[Operation]
    ) -> Operation:
        """The most typical video brings the rest nearest to a labelled one, by their mean rows."""
        if order == "least sure":
            for op in (op for op in rest if op not in self._confidence):
                self._confidence[op] = model.propose(self._rows_of(op)).max(axis=1).mean()
            return min(rest, key=self._confidence.__getitem__)
        if order == "most typical":
            ours, theirs = ([self._rows_of(op).mean(axis=0) for op in ops] for ops in (done, rest))
            distances = np.minimum(cdist(theirs, theirs), cdist(theirs, ours).min(axis=1))
            return rest[distances.sum(axis=1).argmin()]
        return rest[0]

    def _after_checks(self, model: QuickModel, operation: Operation, seed: int) -> list[float]:
        rows, truth = self._rows_of(operation), operation.labels
        rng = np.random.default_rng([seed, len(self.proposals)])
        checked = [corrected(model, rows, truth, checks, rng)[0] for checks in ("random", "chosen")]
        return [accuracy(ids, truth) for ids in (model.propose(rows).argmax(axis=1), *checked)]

    def _rows_of(self, operation: Operation) -> np.ndarray:
        return self._rows[operation.name]

    def _accuracy(self, model: QuickModel, operation: Operation) -> float:
        return accuracy(model.propose(self._rows_of(operation)).argmax(axis=1), operation.labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, required=True, help="Videos with whole labels.")
    parser.add_argument("--fps", type=float)
    parser.add_argument("--data_dir")
    parser.add_argument("--group_by")
    parser.add_argument("--seeds", type=int, default=1, help="Random orders for each fold.")
    options = parser.parse_args()
    data = prepare(DataConfig(options.source, data_dir=options.data_dir, fps=options.fps))
    operations = groups.assign([op for op in data.operations if op.labelled], options.group_by)
    store = FeatureStore(pretrained("facebook/dinov2-small"), Corpus(operations))
    features = {op.name: rows for op, rows in zip(operations, store, strict=True)}
    found: dict[str, list[np.ndarray]] = {name: [] for name in WAYS}
    proposals = []
    for number, test in enumerate(groups.members(operations)):
        pool = [operation for operation in operations if operation not in test]
        fold = Fold(pool, test, features, len(data.task.phases))
        for seed in range(number * options.seeds, (number + 1) * options.seeds):
            for name, way in WAYS.items():
                shares, accuracies = zip(*fold.curve(way, seed), strict=True)
                found[name].append(np.interp(SHARES, shares, accuracies))
        proposals += fold.proposals
    print(
        "Proposals: {:.1f}, checked at random {:.1f}, as chosen {:.1f}".format(
            *np.mean(proposals, axis=0)
        )
    )
    print("| Way |", " | ".join(f"{share:.1%}" for share in SHARES), "| Mean gain |")
    chance = np.mean(next(iter(found.values())), axis=1)
    for name, curves in found.items():
        gains = (np.mean(curves, axis=1) - chance).reshape(-1, options.seeds).mean(axis=1)
        error = gains.std(ddof=1) / len(gains) ** 0.5
        cells = " | ".join(f"{mean:.1f}" for mean in np.mean(curves, axis=0))
        print(f"| {name} | {cells} | {gains.mean():+.1f} ± {error:.1f} |")


if __name__ == "__main__":
    main()
