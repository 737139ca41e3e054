"""Scores anyone's predictions against labels."""

import json

from absl import flags

from ssst_jax.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_path(values, "truth", "A folder or zip file of label files.")
    options.define_path(values, "pred", "A folder or zip file of predictions, named alike.")
    options.define_labels(values)
    flags.DEFINE_bool("json", False, "Prints JSON in place of tables.", values)


def run(values: flags.FlagValues) -> None:
    truth, pred = options.required(values, "truth"), options.required(values, "pred")
    from ssst_jax.reports.evaluation import score_tables
    from ssst_jax.workflows.score import score_files

    scores = score_files(truth, pred, options.phases(values), values.label_fps)
    if values.json:
        print(json.dumps(scores.to_json(), indent=1))
        return
    for table in (
        score_tables.overall,
        lambda each: score_tables.segments({"strict": each}),
        score_tables.per_phase,
        score_tables.timing,
        score_tables.per_video,
        score_tables.confusion,
    ):
        print(table(scores), end="\n\n")
    if scores.why_not_relaxed:
        print(scores.why_not_relaxed)
