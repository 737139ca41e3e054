"""Trains several models on the same splits: the paper's experiment, or dinov2's ablations.

The same command again resumes. With more seeds, models or label counts, it trains only those.
"""

from absl import flags

from ssst_jax.catalogue import MODELS, CompareConfig
from ssst_jax.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_training(values)
    flags.DEFINE_integer("folds", None, "Cross-validates by video.", 2, flag_values=values)
    flags.DEFINE_list("seeds", [], "Trains each model once per seed. By default, --seed.", values)
    text = "How many training videos keep their labels, such as 1,2,4. By default, all."
    flags.DEFINE_list("labelled", [], text, values)
    choices = (f"For {recipe}: {', '.join(models)}." for recipe, models in MODELS.items())
    flags.DEFINE_list("models", [], f"By default, the first four. {' '.join(choices)}", values)


def run(values: flags.FlagValues) -> None:
    workdir, config = options.required(values, "workdir"), options.train_config(values)
    plan = CompareConfig(
        models=tuple(dict.fromkeys(values.models)),
        seeds=options.integers(values, "seeds") or (config.seed,),
        folds=values.folds,
        labelled=options.integers(values, "labelled"),
    )
    plan.chosen(config)  # Refuses a wrong name before any video is decoded.
    options.check_recipe(values, config.recipe)
    cluster = options.cluster_config(values)
    from ssst_jax.training import hosts
    from ssst_jax.workflows.compare import compare
    from ssst_jax.workflows.prepare import prepare

    data = prepare(options.data_config(values))
    with hosts.joined(cluster):
        outcome = compare(workdir, data, config, plan, values.test_videos)
    if hosts.is_lead():
        print(outcome)
