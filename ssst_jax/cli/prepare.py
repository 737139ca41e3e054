"""Decodes videos and labels once, into a TFDS data set."""

from absl import flags

from ssst_jax.cli import cluster_flags, options


def define(values: flags.FlagValues) -> None:
    options.define_data(values)
    options.define_keyframes(values)
    cluster_flags.define(values)


def run(values: flags.FlagValues) -> None:
    options.required(values, "source")
    from ssst_jax.temporal import keyframe_limit
    from ssst_jax.workflows.prepare import prepare

    with cluster_flags.joined(values) as prints:
        data = prepare(options.data_config(values))
    keyframe_limit.check_data(data.operations, data.task.fps)
    if prints:
        print(data.summary())
