"""Cross-validates a recipe on sparse training labels, against whole test labels.

It takes the flags of `ssst compare`, and a source with whole labels. For example:

    python benchmarks/sparse_labels.py --recipe=dinov2 --source=cholec80_five --fps=0.25 \
        --folds=5 --points=cholec80_five_points --workdir=runs/sparse
"""

import dataclasses
import functools
import operator
import sys
from collections.abc import Sequence

import numpy as np
from absl import flags

from ssst_jax.cli import compare, options, training_flags
from ssst_jax.data import groups, splits
from ssst_jax.data.operation import Operation
from ssst_jax.labels.intervals import Points, runs
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.prediction.results import predict_all
from ssst_jax.recipes import registry
from ssst_jax.recipes.trainer import Trainer
from ssst_jax.store.workdir import Workdir
from ssst_jax.temporal import gaps
from ssst_jax.workflows.compare import train_model
from ssst_jax.workflows.prepare import prepare

KINDS = {
    "whole": "Whole labels",
    "points": "Points",
    "moved": "Points, with one moved into a wrong phase",
    "midway": "Points, with boundaries put midway",
    "excerpts": "An excerpt of each segment",
}


def excerpts(operation: Operation, samples: int, rng: np.random.Generator) -> Operation:
    """Keeps the labels of that many consecutive samples, anywhere in each segment."""
    labels = np.full_like(operation.labels, UNLABELLED)
    for start, end, phase in runs(operation.labels):
        first = rng.integers(start, max(start, end - samples) + 1)
        labels[first : min(end, first + samples)] = phase
    return dataclasses.replace(operation, labels=labels)


def random_points(operation: Operation, rng: np.random.Generator) -> Points:
    return [(rng.integers(a, b), phase) for a, b, phase in runs(operation.labels) if phase >= 0]


def with_one_moved(points: Points, truth: np.ndarray, rng: np.random.Generator) -> Points:
    kept = {point[0]: point[1] for point in points}
    phase = kept.pop(rng.choice(list(kept)))
    wrong = np.flatnonzero((truth != phase) & (truth != UNLABELLED))
    return sorted((kept | {rng.choice(np.setdiff1d(wrong, list(kept))): phase}).items())


def relabelled(
    train: Sequence[Operation],
    kind: str,
    given: dict[str, Points],
    samples: int,
    rng: np.random.Generator,
) -> Sequence[Operation]:
    """The training videos with labels of that kind. Points that are not `given` are random."""
    if kind == "whole":
        return train
    if kind == "excerpts":
        return [excerpts(operation, samples, rng) for operation in train]
    points = {op: given.get(op.name) or random_points(op, rng) for op in train}
    if kind == "moved":
        chosen = train[rng.choice(np.flatnonzero([op.labelled for op in train]))]
        points[chosen] = with_one_moved(points[chosen], chosen.labels, rng)
    sparse = [dataclasses.replace(op.without_labels(), points=points[op]) for op in train]
    return [*map(gaps.midway, sparse)] if kind == "midway" else sparse


def main(values: flags.FlagValues) -> None:
    config = registry.configure(training_flags.given_settings(values))
    recipe, source = registry.recipe_named(config.recipe), options.data_config(values)
    data, given = prepare(source, as_default=False), {}
    config = Trainer(recipe, data.task, data.operations).settled(config, None)
    name, model = next(iter(recipe.chosen(config, values.models).items()))
    if values.points:
        pointed = dataclasses.replace(source, labels=values.points, phases=data.task.phases)
        given = {op.name: op.points for op in prepare(pointed, as_default=False).operations}
    folds = splits.folds(groups.assign(data.operations, values.group_by), values.folds or 5)
    workdir, samples = Workdir(values.workdir), max(1, round(values.excerpt * data.task.fps))
    print("| Training labels | Online | Offline |\n|---|--:|--:|")
    for kind in values.kinds:
        results = []
        for number, split in enumerate(folds, start=1):
            rng, fold = (
                np.random.default_rng([config.seed, number]),
                workdir.fold(number, config.seed),
            )
            trainer = Trainer(recipe, data.task, relabelled(split.train, kind, given, samples, rng))
            homes = workdir, fold, Workdir(fold.path / kind).model(None, name)
            results.append(predict_all(train_model(trainer, model, config, *homes)[-1], split.test))
        cells = (
            " / ".join(f"{each.scores.strict.summary(x)[0]:.1f}" for x in ("accuracy", "jaccard"))
            for each in functools.reduce(operator.or_, results).modes.values()
        )
        print(f"| {KINDS[kind]} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    compare.define(values := flags.FlagValues())
    options.define_path(values, "points", "A folder of real points. By default, random ones.")
    flags.DEFINE_list("kinds", list(KINDS), "The rows to measure.", values)
    flags.DEFINE_float("excerpt", 20, "Its length in seconds.", flag_values=values)
    values(sys.argv)
    flags.FLAGS.mark_as_parsed()
    main(values)
