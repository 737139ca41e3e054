"""Opens a page on which to label videos, while a model learns and proposes the rest.

It needs no labels and no model to begin. Labels are saved beside their videos, or in the workdir
if the source cannot be written. Example:

    ssst label --source=videos/ --workdir=runs/labelling
"""

from absl import flags

from ssst_jax.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_path(values, "workdir", "A folder for the phases' names, and the final models.")
    text = "On this machine's loopback address. By default, one that is free."
    flags.DEFINE_integer("port", None, text, 0, 65535, values)
    flags.DEFINE_bool("browser", True, "Opens the page. --nobrowser only prints it.", values)
    options.define_encoder(values)
    options.define_data(values)
    options.define_group_by(values)


def run(values: flags.FlagValues) -> None:
    options.required(values, "source")
    workdir = options.required(values, "workdir")
    if values.labels:
        raise flags.Error("--labels is for other commands. This one finds its own in the workdir")
    from ssst_jax.workflows.label import LabelConfig, label

    own = "workdir", "port", "browser", "phases"
    shared = (values[name] for name in values if name not in own and values[name].present)
    settings = values.encoder, values.image_size, values.group_by, values.port, values.browser
    train_flags = tuple(flag.serialize() for flag in shared)
    label(LabelConfig(options.data_config(values), workdir, *settings, train_flags))
