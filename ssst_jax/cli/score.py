"""Scores anyone's predictions against labels.

With --pred more than once, it compares those methods with the first, by paired intervals.
"""

import json

from absl import flags

from ssst_jax.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_path(values, "truth", "A label file, or a folder or zip file of them.")
    options.define_paths(values, "pred", "One method's predictions, named like the labels.")
    options.define_labels(values)
    text = "How fast the predictions' frame numbers count. By default, at --label_fps."
    options.define_rate(values, "pred_fps", text)
    options.define_group_by(values)
    flags.DEFINE_bool("json", False, "Prints JSON in place of tables.", values)
    options.define_path(values, "out", "A folder for each table, as CSV and as LaTeX.")


def run(values: flags.FlagValues) -> None:
    truth, pred = options.required(values, "truth"), options.required(values, "pred")
    from ssst_jax.workflows.score import score_methods, write_tables

    reading = values.label_fps, values.group_by, values.tier, values.pred_fps
    methods = score_methods(truth, pred, options.phases(values), *reading)
    if values.out:
        write_tables(methods, values.out)
    print(json.dumps(methods.to_json(), indent=1) if values.json else methods)
