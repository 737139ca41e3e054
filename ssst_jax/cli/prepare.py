"""Decodes videos and labels once, into a TFDS data set."""

from absl import flags

from ssst_jax.cli import cluster_flags, options


def define(values: flags.FlagValues) -> None:
    options.define_data(values)
    cluster_flags.define(values)


def run(values: flags.FlagValues) -> None:
    options.required(values, "source")
    from ssst_jax.workflows.prepare import prepare

    with cluster_flags.joined(values) as prints:
        data = prepare(options.data_config(values))
    if prints:
        print(data.summary())
