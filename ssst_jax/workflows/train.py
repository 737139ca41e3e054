"""From a prepared data set to a scored model."""

import dataclasses
from collections.abc import Sequence

from etils import epath

from ssst_jax.config import STAGES, TrainConfig
from ssst_jax.data import splits
from ssst_jax.data.prepared import PreparedData
from ssst_jax.recipes.trainer import Trainer
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.files import children
from ssst_jax.runtime.progress import note
from ssst_jax.training import checkpoints, hosts, provenance
from ssst_jax.training.checkpoints import Checkpoint
from ssst_jax.workflows.adapt import origin_of
from ssst_jax.workflows.evaluate import report
from ssst_jax.workflows.outcome import Outcome
from ssst_jax.workflows.run import Run


def train(
    workdir: epath.Path,
    data: PreparedData,
    config: TrainConfig,
    test_videos: Sequence[str] | None = (),
    stage: str | None = None,
    notices: Sequence[str] = (),
    init_from: epath.Path | None = None,
) -> Outcome | None:
    """Runs one stage or all. Once there is a classifier, scores it and writes the report.

    With `test_videos` of None, every video trains, and nothing is scored.
    """
    operations = data.operations
    split = (
        splits.everything(operations)
        if test_videos is None
        else splits.holdout(operations, test_videos)
    )
    origin = origin_of(init_from, workdir, split, data.task.fps) if init_from else None
    # Adapting keeps the model's own unsupervised stages.
    stages = [name for name in STAGES[config.recipe] if not origin or name not in ("gan", "sorter")]
    names = [_named_stage(stage, config.recipe, stages)] if stage else stages
    trainer = Trainer(data.task, split.train, origin)
    if "classifier" in names:
        trainer.check_labelled()
    note(f"Data: {data.folder}")
    note(f"Training on {some(op.name for op in split.train)}.")
    note(f"Held out for testing: {some(op.name for op in split.test) or 'nothing'}.")
    note(f"Phases: {', '.join(data.task.phases) or 'none'}.")
    with provenance.claimed(workdir, rivals=("fold1",), kind="a comparison"):
        provenance.check_recipe(workdir, config.recipe, stage_folders=("gan", "encoder"))
        checkpoint = _earlier_stage(workdir, stages[: stages.index(names[0]) + 1], config)
        for name in names:
            checkpoint = trainer.run(name, config, workdir / name, parent=checkpoint)
            if checkpoint.record.train:  # A frozen encoder accepts any data, so it proves nothing.
                Run.of(data, split, notices).save(workdir)
        if checkpoint is None or "classifier" not in names:
            return None
        if not split.test:
            return _remove_scores(workdir)
        return report(checkpoint, split, notices, workdir)


@hosts.on_lead
def _remove_scores(workdir: epath.Path) -> None:
    """An earlier model's, which would pass for this one's."""
    figures = (path for path in children(workdir / "figures") if path.suffix == ".svg")
    for path in (workdir / "metrics.json", workdir / "report.html", *figures):
        path.unlink(missing_ok=True)


def _named_stage(stage: str, recipe: str, stages: list[str]) -> str:
    """`gan` and `encoder` both name whichever stage gives the recipe its encoder."""
    name = STAGES[recipe][0] if stage in ("gan", "encoder") else stage
    if name not in stages:
        raise UserError(f"--init_from keeps the model's {name} stage as it is. Leave --stage out.")
    return name


def _earlier_stage(
    workdir: epath.Path, stages: list[str], config: TrainConfig
) -> Checkpoint | None:
    """The checkpoint that the last of `stages` starts from."""
    if len(stages) < 2:
        return None
    earlier, stage = stages[-2:]
    found = checkpoints.latest(workdir / earlier)
    if not found:
        raise UserError(
            f"{workdir / earlier}: the {stage} stage starts from the {earlier} stage's checkpoint, "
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
