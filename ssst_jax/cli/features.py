"""Writes each recording's features, with its times and labels, as <name>.npz.

`ssst train --features` and `ssst compare --features` take the folder, and need no video.
Example:

    ssst features --source=videos/ --out=features/
"""

from absl import flags

from ssst_jax.cli import cluster_flags, options
from ssst_jax.recipes.config import PRECISIONS


def define(values: flags.FlagValues) -> None:
    options.define_path(values, "out", "The folder that the files go into.")
    options.define_encoder(values)
    text = "A trained model, whose encoder and sampling rate to use in place of --encoder."
    options.define_path(values, "model", text, bucket=True)
    text = "Of the encoder's matrix products. By default the model's, or auto, which is the faster."
    flags.DEFINE_enum("precision", None, PRECISIONS, text, values)
    options.define_data(values)
    options.define_keyframes(values, "as any prepared data or --model was")
    cluster_flags.define(values)


def run(values: flags.FlagValues) -> None:
    out, source = options.required(values, "out"), options.data_config(values)
    if values.model and (values["encoder"].present or values.image_size):
        raise flags.Error("--model has an encoder of its own. Leave out --encoder and --image_size")
    from ssst_jax.workflows.features import write_features

    encoder = values.model or values.encoder
    with cluster_flags.joined(values) as prints:
        for path in write_features(source, out, encoder, values.precision, values.image_size):
            if prints:
                print(path, flush=True)
