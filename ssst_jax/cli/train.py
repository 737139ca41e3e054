"""Trains a recipe's three stages, then scores the model.

With --source it prepares the data first. The same command again resumes where it stopped.
"""

from absl import flags

from ssst_jax.cli import options
from ssst_jax.config import STAGE_NAMES


def define(values: flags.FlagValues) -> None:
    options.define_training(values)
    text = "Runs one stage alone. The first is the paper's gan, or dinov2's encoder."
    flags.DEFINE_enum("stage", None, STAGE_NAMES, text, values)
    text = "Trains a final model on every video, with no test split and no scores."
    flags.DEFINE_bool("all_videos", False, text, values)
    text = "A trained model to adapt to this data and its phases."
    options.define_path(values, "init_from", text, bucket=True)


def run(values: flags.FlagValues) -> None:
    workdir, config = options.required(values, "workdir"), options.train_config(values)
    cluster, source = options.cluster_config(values), options.data_config(values)
    if values.all_videos and values.test_videos:
        raise flags.Error("--all_videos leaves no test videos. Give one flag or the other")
    if values.init_from:
        from ssst_jax.workflows.adapt import adapted

        given = [name for name in values if values[name].present]
        config, source = adapted(values.init_from, config, source, given)
    options.check_recipe(values, config.recipe)
    from ssst_jax.training import hosts
    from ssst_jax.workflows.prepare import prepare
    from ssst_jax.workflows.train import train

    data, test_videos = prepare(source), None if values.all_videos else values.test_videos
    with hosts.joined(cluster):
        outcome = train(workdir, data, config, test_videos, values.stage, (), values.init_from)
    if hosts.is_lead():
        print(outcome or f"Checkpoints are in {workdir}. See `ssst inspect`.")
