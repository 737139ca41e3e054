"""Trains several models on the same splits: the paper's experiment, or dinov2's ablations.

The same command again resumes. With more seeds, models or label counts, it trains only those.
Example:

    ssst compare --recipe=dinov2 --source=videos/ --workdir=runs/table --folds=5 --seeds=0,1,2
"""

from absl import flags

from ssst_jax.cli import cluster_flags, options, training_flags
from ssst_jax.cli.help import section
from ssst_jax.recipes import registry


def define(values: flags.FlagValues) -> None:
    with section(values, "The comparison") as group:
        training_flags.define_run(group)
        flags.DEFINE_integer(
            "folds", None, "Cross-validates by video, or by group.", 2, flag_values=group
        )
        flags.DEFINE_list(
            "seeds", [], "Trains each model once per seed. By default, --seed.", group
        )
        text = "How many training videos keep their labels, such as 1,2,4. By default, all."
        flags.DEFINE_list("labelled", [], text, group)
        choices = (
            f"For {name}: {', '.join(recipe.ablations(recipe.config()))}."
            for name, recipe in registry.RECIPES.items()
        )
        flags.DEFINE_list("models", [], f"By default, the main ones. {' '.join(choices)}", group)
    training_flags.define_shared(values)


def run(values: flags.FlagValues) -> None:
    workdir, source = options.required(values, "workdir"), options.data_config(values)
    config = registry.configure(training_flags.given_settings(values), bool(source.features))
    from ssst_jax.workflows.compare import CompareConfig
    from ssst_jax.workflows.compare_on_source import compare_on_source

    plan = CompareConfig(
        models=tuple(values.models),
        seeds=options.integers(values, "seeds") or (config.seed,),
        folds=values.folds,
        labelled=options.integers(values, "labelled"),
    )
    test_videos, group_by = values.test_videos, values.group_by
    with cluster_flags.joined(values) as prints:
        outcome = compare_on_source(workdir, source, config, plan, test_videos, group_by)
    if prints:
        print(outcome)
