"""From a prepared data set to a scored model."""

import dataclasses
from collections.abc import Sequence

from etils import epath

from ssst_jax.data import groups, splits
from ssst_jax.data.operation import DataSet
from ssst_jax.recipes.config import TrainConfig
from ssst_jax.recipes.registry import own_stage, recipe_named
from ssst_jax.recipes.trainer import Trainer
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.progress import note
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.results_folder import METRICS
from ssst_jax.store.run import Run
from ssst_jax.store.workdir import CLASSIFIER, Workdir
from ssst_jax.temporal import keyframe_limit
from ssst_jax.workflows.adapt import origin_of
from ssst_jax.workflows.evaluate import report
from ssst_jax.workflows.outcome import Outcome


def train(
    workdir: Workdir,
    data: DataSet,
    config: TrainConfig,
    test_videos: Sequence[str] | None = (),
    stage: str | None = None,
    notices: Sequence[str] = (),
    init_from: epath.Path | None = None,
    group_by: str | None = None,
) -> Outcome | None:
    """Runs one stage or all. Once there is a classifier, scores it and writes the report.

    With `test_videos` of None, every video trains, and nothing is scored.
    """
    recipe, operations = recipe_named(config.recipe), groups.assign(data.operations, group_by)
    split = (
        splits.everything(operations)
        if test_videos is None
        else splits.holdout(operations, test_videos)
    )
    origin = origin_of(init_from, workdir, operations, split, data) if init_from else None
    keyframe_limit.check_data(operations, data.task.fps, split.train, optional=not origin)
    stages = recipe.adapted_stages if origin else recipe.stages
    names = (own_stage(recipe, stage),) if stage else stages
    if names[0] not in stages:
        raise UserError(f"--init_from keeps the model's {stage} stage as it is. Leave --stage out.")
    trainer = Trainer(recipe, data.task, split.train, origin)
    if CLASSIFIER in names:
        trainer.check_labelled()
        split.untrained_phases(data.task)  # Refuses a misspelling before any training.
    note(f"Data: {data.folder}")
    note(f"Training on {some(op.name for op in split.train)}.")
    for kind, annotated in (("With", True), ("Without", False)):
        if listed := [op.name for op in split.train if op.annotated == annotated]:
            note(f"  {kind} labels ({len(listed)}): {some(listed)}.")
    note(f"Held out for testing: {some(op.name for op in split.test) or 'nothing'}.")
    note(f"Phases: {', '.join(data.task.phases) or 'none'}.")
    with workdir.claimed(config.recipe):
        if CLASSIFIER in names and split.test:
            workdir.results().check_writable(METRICS)
        checkpoint = _earlier_stage(workdir, stages[: stages.index(names[0]) + 1], config)
        for name in names:
            checkpoint = trainer.run(name, config, workdir.stage(name), parent=checkpoint)
            # A stage that reads no data accepts any split, so it must not change the recorded one.
            if checkpoint.record.train:
                workdir.save_run(Run.of(data.folder, split, notices))
        if checkpoint is None or CLASSIFIER not in names:
            return None
        if not split.test:
            return workdir.results().replace({})  # An earlier model's would pass for this one's.
        return report(checkpoint, split, notices, workdir.results())


def _earlier_stage(
    workdir: Workdir, stages: Sequence[str], config: TrainConfig
) -> Checkpoint | None:
    """The checkpoint that the last of `stages` starts from."""
    if len(stages) < 2:
        return None
    earlier, stage = stages[-2:]
    folder = workdir.stage(earlier)
    if not (found := folder.latest()):
        raise UserError(
            f"{folder.path}: the {stage} stage starts from the {earlier} stage's checkpoint, "
            f"and there is none. Run --stage={earlier} first, or leave --stage out."
        )
    if found.record.parent:
        source = _earlier_stage(workdir, stages[:-1], config)
        if source and source.step != found.record.parent.steps:
            raise UserError(
                f"{found.path} started from an older {source.record.stage} checkpoint than "
                f"{source.path}. Run --stage={earlier} again, or leave --stage out."
            )
    steps = found.record.steps and (config.given_steps(earlier) or found.record.steps)
    return dataclasses.replace(found, record=dataclasses.replace(found.record, steps=steps))
