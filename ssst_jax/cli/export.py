"""Writes a trained model as one folder, which needs neither the data nor the network."""

from absl import flags

from ssst_jax.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_model(values)
    options.define_path(values, "out", "The new folder.", bucket=True)


def run(values: flags.FlagValues) -> None:
    model, out = options.required(values, "model"), options.required(values, "out")
    from ssst_jax.workflows.export import export

    export(model, out)
    print(out)
