"""Scores a trained model on its test videos, or on other data."""

from absl import flags

from ssst_jax.cli import options
from ssst_jax.data.config import DataConfig


def define(values: flags.FlagValues) -> None:
    options.define_model(values)
    text = "Where results go. By default the workdir, or its evaluations/ for other data."
    options.define_path(values, "out", text, bucket=True)
    flags.DEFINE_bool("show_frames", False, "Puts patients' frames in the report.", values)
    options.define_data(values, fps=False)
    options.define_features(values)
    options.define_test_videos(values, "the other data's test split, or else all of it")
    options.define_group_by(values)


def run(values: flags.FlagValues) -> None:
    model, data = options.required(values, "model"), options.data_config(values)
    from ssst_jax.workflows.evaluate import evaluate

    other = None if data == DataConfig() else data
    print(
        evaluate(model, values.out, other, values.test_videos, values.show_frames, values.group_by)
    )
