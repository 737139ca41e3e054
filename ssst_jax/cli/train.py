"""Trains a recipe's three stages, then scores the model.

With --source it prepares the data first. The same command again resumes where it stopped.
Example:

    ssst train --recipe=dinov2 --source=videos/ --workdir=runs/mine --test_videos=case7,case8
"""

from absl import flags

from ssst_jax.cli import cluster_flags, options, training_flags
from ssst_jax.cli.help import section
from ssst_jax.recipes import registry


def define(values: flags.FlagValues) -> None:
    with section(values, "The run") as group:
        training_flags.define_run(group)
        text = "Runs one of the recipe's stages alone."
        flags.DEFINE_enum("stage", None, registry.stage_names(), text, group)
        text = "Trains a final model on every video, with no test split and no scores."
        flags.DEFINE_bool("all_videos", False, text, group)
        text = "A trained model to adapt to this data and its phases."
        options.define_path(group, "init_from", text, bucket=True)
    training_flags.define_shared(values)


def run(values: flags.FlagValues) -> None:
    workdir, source = options.required(values, "workdir"), options.data_config(values)
    given = training_flags.given_settings(values)
    if values.all_videos and values.test_videos:
        raise flags.Error("--all_videos leaves no test videos. Give one flag or the other")
    from ssst_jax.runtime.processes import is_lead
    from ssst_jax.workflows.train_on_source import train_on_source

    outcome = train_on_source(
        workdir,
        source,
        given,
        None if values.all_videos else values.test_videos,
        values.stage,
        values.init_from,
        values.group_by,
        cluster_flags.config(values),
    )
    if is_lead():
        print(outcome or f"Checkpoints are in {workdir}. See `ssst inspect`.")
