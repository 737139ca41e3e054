"""Experiments: several models on the same splits, over seeds and label counts."""

import dataclasses
import itertools
from collections.abc import Sequence

from etils import epath

from ssst_jax.catalogue import CompareConfig, Model
from ssst_jax.config import TrainConfig
from ssst_jax.data import splits
from ssst_jax.data.prepared import PreparedData
from ssst_jax.prediction.results import Results, guess_commonest, predict_all
from ssst_jax.recipes.trainer import Trainer
from ssst_jax.reports.evaluation.comparison import BASELINE, Comparison
from ssst_jax.reports.evaluation.report import Logs, Report, model_facts, stage_logs
from ssst_jax.runtime.files import write_json
from ssst_jax.runtime.progress import note
from ssst_jax.training import hosts, provenance
from ssst_jax.training.checkpoints import Checkpoint
from ssst_jax.workflows.outcome import Outcome
from ssst_jax.workflows.run import Run


def compare(
    workdir: epath.Path,
    data: PreparedData,
    config: TrainConfig,
    plan: CompareConfig,
    test_videos: Sequence[str] = (),
) -> Outcome:
    """Trains and scores every model in `plan`. Running it again resumes, or adds to, the work."""
    models = plan.chosen(config)
    if plan.folds:
        folds = splits.folds(data.operations, plan.folds, test_videos)
    else:
        folds = [splits.holdout(data.operations, test_videos)]
    counts: list[int | None] = [*sorted(set(plan.labelled), reverse=True)] or [None]
    jobs = [
        (number, seed, count, split.keeping_labels(count, seed) if count else split)
        for seed in plan.seeds
        for (number, split), count in itertools.product(enumerate(folds, start=1), counts)
    ]
    for *_, split in jobs:
        Trainer(data.task, split.train).check_labelled()

    pooled: dict[tuple[int | None, str, int], Results] = {}
    first: dict[str, list[Checkpoint]] = {}
    with provenance.claimed(workdir, rivals=("gan", "run.json"), kind="a training run"):
        provenance.check_recipe(workdir, config.recipe, ("encoder", "fold1/*/*", "fold1/*/*/*/*"))
        for number, seed, count, split in jobs:
            trainer = Trainer(data.task, split.train)
            folder, results = workdir / f"fold{number}" / f"seed{seed}", {}
            for name, model in models.items():
                note(
                    f"Fold {number} of {len(folds)}, seed {seed}: {name}, {count or 'all'} labelled"
                )
                own = folder / f"labelled_{count or 'all'}" / name
                chain = _train(trainer, model, dataclasses.replace(config, seed=seed), own)
                first.setdefault(name, chain)
                results[name] = predict_all(chain[-1], split.test)
            Run.of(data, split, ()).save(folder)
            results[BASELINE] = guess_commonest(data.task, split.train, split.test)
            for name, fold in results.items():
                key = count, name, seed
                pooled[key] = pooled[key] | fold if key in pooled else fold
        return _report(workdir, Comparison(pooled), models, plan.seeds, folds, first)


def _train(
    trainer: Trainer, model: Model, config: TrainConfig, own: epath.Path
) -> list[Checkpoint]:
    """Runs a model's stages. Its `own` folder is `<workdir>/<fold>/<seed>/<labelled>/<model>`.

    Stages that see no labels are shared within the seed's folder, and a frozen encoder by all.
    """
    config = dataclasses.replace(config, **model.settings)
    tuned = config.recipe == "dinov2" and config.trainable == "all"
    if not model.unlabelled:
        trainer = Trainer(trainer.task, [op for op in trainer.operations if op.labelled])
    chain: list[Checkpoint] = []
    for stage, name in model.pretraining:
        home = own if tuned or not model.unlabelled else own.parents[1]
        home = own.parents[3] if stage == "encoder" and not tuned else home
        chain.append(trainer.run(stage, config, home / name, chain[-1] if chain else None))
    parent = chain[-1] if chain else None
    return [*chain, trainer.run("classifier", config, own / "classifier", parent, model.temporal)]


@hosts.on_lead
def _report(
    workdir: epath.Path,
    comparison: Comparison,
    models: dict[str, Model],
    seeds: tuple[int, ...],
    folds: list[splits.Split],
    first: dict[str, list[Checkpoint]],
) -> Outcome:
    facts = {name: model.description for name, model in models.items()}
    for number, split in enumerate(folds, start=1):
        names = [", ".join(op.name for op in part) for part in (split.test, split.train)]
        facts[f"Fold {number}"] = f"tests on {names[0]}; trains on {names[1]}"
    facts["Seeds"] = ", ".join(map(str, seeds))
    facts["Figures"] = "show the first seed, with the most labels. Curves show the first fold."
    facts |= model_facts(next(iter(first.values()))[-1].record)
    write_json(workdir / "comparison.json", comparison.to_json() | {"about": facts})
    logs: dict[str, Logs] = {name: stage_logs(chain) for name, chain in first.items()}
    tested = [operation for split in folds for operation in split.test]
    report = Report(
        title="Surgical phase recognition: comparison",
        notices=(),
        facts=facts,
        tables=comparison.tables(),
        models={name: comparison.first(name) for name in models},
        videos={
            "Training videos": folds[0].train if len(folds) == 1 else (),
            "Test videos": tested,
        },
        logs=logs,
        label_curves=comparison.label_curves(),
    )
    return Outcome((), report.tables, report.write(workdir))
