"""Scores the remaining time on held-out videos, with all training videos and with a few.

python benchmarks/remaining.py runs/five runs/suturing phase_sequences/cholec80.json

A workdir of `ssst compare --recipe=dinov2 --folds=N` gives its folds and its online predictions.
A JSON file gives true sequences, each left out in turn, as
`{"phases": [...], "fps": 1, "videos": {name: [[phase id, samples], ...]}}`.
"""

import dataclasses
import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from etils import epath

from ssst_jax.data.builds.prepared import PreparedData
from ssst_jax.data.operation import Operation
from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.scores.remaining import RemainingErrors
from ssst_jax.store.workdir import Workdir
from ssst_jax.temporal import histories
from ssst_jax.temporal.remaining import RemainingTime

DRAWS = 4  # Of the few training videos, in each fold.


class Fold(NamedTuple):
    train: Sequence[Operation]
    test: list[tuple[np.ndarray, np.ndarray]]  # Probabilities [T, K], and which were seen [T].
    fps: float


def of_workdir(workdir: Path) -> Iterator[Fold]:
    kept = workdir / "predictions/dinov2/labelled_all/seed0"
    for folder in sorted(workdir.glob("fold*/seed0")):
        run = Workdir(epath.Path(folder)).read_run()
        data = PreparedData(run.data_folder)
        split = run.split(data.operations)
        yield Fold(split.train, [_prediction(kept, op.name) for op in split.test], data.task.fps)


def _prediction(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    table = np.loadtxt(folder / f"{name}_probabilities.csv", delimiter=",", skiprows=1)
    seen = np.ones(len(table), bool)
    if (path := folder / f"{name}_unfamiliar.csv").exists():
        for start, end in np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2):
            seen &= (table[:, 0] < start) | (end <= table[:, 0])
    return table[:, 1:], seen


def of_sequences(path: Path) -> Iterator[Fold]:
    data = json.loads(path.read_text())
    videos = [
        Operation(n, np.repeat(*np.transpose(v)), "", tuple) for n, v in data["videos"].items()
    ]
    for video in videos:
        known = np.eye(len(data["phases"]))[video.labels], np.ones(len(video.labels), bool)
        yield Fold([other for other in videos if other is not video], [known], data["fps"])


def _as_points(operation: Operation) -> Operation:
    points = tuple(((a + b) // 2, k) for a, b, k in runs(operation.labels) if k != UNLABELLED)
    return dataclasses.replace(operation.without_labels(), points=points)


def _first_half(operation: Operation) -> Operation:
    late = np.arange(count := len(operation.labels)) > count / 2
    return dataclasses.replace(operation, labels=np.where(late, UNLABELLED, operation.labels))


# Each takes a fold's training videos in a random order. The baseline learns from the same ones.
TRAINING: dict[str, tuple[int, Callable[[list[Operation]], list[Operation]]]] = {
    "all": (1, lambda videos: videos),
    "all, a point per segment": (1, lambda videos: [*map(_as_points, videos)]),
    "all, first halves labelled": (1, lambda videos: [*map(_first_half, videos)]),
    "one": (DRAWS, lambda videos: videos[:1]),
    "three": (DRAWS, lambda videos: videos[:3]),
    "three, and the rest unlabelled": (
        DRAWS,
        lambda videos: videos[:3] + [each.without_labels() for each in videos[3:]],
    ),
}


def main(paths: Sequence[Path]) -> None:
    print("| Data | Training videos | Error, s | Baseline, s | Coverage, % | Width, s | µs |")
    for path in paths:
        folds = list(of_workdir(path) if path.is_dir() else of_sequences(path))
        for name, (draws, choose) in TRAINING.items():
            rng, errors, started, samples = np.random.default_rng(0), [], time.process_time(), 0
            for train, test, fps in folds * draws:
                chosen = choose([train[index] for index in rng.permutation(len(train))])
                model = RemainingTime(histories.fit(chosen), fps)
                errors += [RemainingErrors.of(model(*v), fps, model.median_length) for v in test]
                samples += sum(len(seen) for _, seen in test)
            cells = *np.mean(errors, axis=0), 1e6 * (time.process_time() - started) / samples
            print(f"| {path.stem} | {name} | {' | '.join(f'{cell:.0f}' for cell in cells)} |")


if __name__ == "__main__":
    main([*map(Path, sys.argv[1:])])
