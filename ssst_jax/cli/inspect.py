"""Shows a model's stages, settings, scores and parameters, or how two models differ.

Each path is a workdir, a stage's folder, one checkpoint or an export. It needs no data.
"""

import json
import os

from absl import flags

from ssst_jax.cli import options

INPUTS = "PATH [OTHER_PATH]"


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("json", False, "Prints JSON in place of tables.", values)


def run(values: flags.FlagValues, *inputs: str) -> None:
    if len(inputs) not in (1, 2):
        raise flags.Error("give one path, or two to compare")
    paths = [options.any_path(name) for name in inputs]
    os.environ["JAX_PLATFORMS"] = "cpu"  # Leaves the accelerators to any run that is using them.
    from ssst_jax.reports.inspection import facts, text

    found = facts.of_one(*paths) if len(paths) == 1 else facts.of_two(*paths)
    show = text.of_one if len(paths) == 1 else text.of_two
    print(json.dumps(found, indent=1, allow_nan=False) if values.json else show(found))
