"""Decodes videos and labels once, into a TFDS data set."""

from absl import flags

from ssst_jax.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_data(values)


def run(values: flags.FlagValues) -> None:
    options.required(values, "source")
    from ssst_jax.workflows.prepare import prepare

    print(prepare(options.data_config(values)).summary())
