"""Experiments: several models on the same splits, over seeds and label counts."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence

from ssst_jax.data import groups, splits
from ssst_jax.data.operation import DataSet
from ssst_jax.labels.spelling import untrained_notice
from ssst_jax.prediction.results import Results, guess_commonest, predict_all
from ssst_jax.recipes.config import TrainConfig
from ssst_jax.recipes.protocol import Ablation, Recipe
from ssst_jax.recipes.registry import recipe_named
from ssst_jax.recipes.trainer import Trainer
from ssst_jax.reports.evaluation import summary
from ssst_jax.reports.evaluation.comparison import BASELINE, Comparison
from ssst_jax.reports.evaluation.report import Report, model_facts, stage_logs
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.files import json_text, resolved
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.progress import note
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.results_folder import COMPARISON, REPORT
from ssst_jax.store.run import Run
from ssst_jax.store.workdir import CLASSIFIER, Workdir
from ssst_jax.temporal import keyframe_limit
from ssst_jax.workflows import kept_predictions, own_methods
from ssst_jax.workflows.outcome import Outcome


@dataclasses.dataclass(frozen=True)
class CompareConfig:
    """What `ssst compare` runs: every model, for each seed, fold and count of labelled videos."""

    models: tuple[str, ...] = ()
    seeds: tuple[int, ...] = (0,)
    folds: int | None = None
    labelled: tuple[int, ...] = ()
    # A user's own. Beside them, no model is trained by default.
    methods: Mapping[str, own_methods.Method] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if min(self.labelled, default=1) < 1:
            raise UserError("--labelled: give counts of 1 or more.")


def compare(
    workdir: Workdir,
    data: DataSet,
    config: TrainConfig,
    plan: CompareConfig,
    test_videos: Sequence[str] = (),
    group_by: str | None = None,
) -> Outcome:
    """Trains and scores every model in `plan`. Running it again resumes, or adds to, the work."""
    recipe = recipe_named(config.recipe)
    operations = groups.assign(data.operations, group_by)
    keyframe_limit.check_data(operations, data.task.fps)
    begun = workdir.stage(recipe.stages[0]).latest()
    config = Trainer(recipe, data.task, operations).settled(config, begun)
    models = recipe.chosen(config, plan.models) if plan.models or not plan.methods else {}
    described = own_methods.described(plan.methods, [*recipe.ablations(config), BASELINE])
    described |= {name: model.description for name, model in models.items()}
    if plan.folds:
        folds = splits.folds(operations, plan.folds, test_videos)
    else:
        folds = [splits.holdout(operations, test_videos)]
    counts: list[int | None] = [*sorted(set(plan.labelled), reverse=True)] or [None]
    jobs = [
        (number, seed, count, split.keeping_labels(count, seed) if count else split)
        for seed in plan.seeds
        for (number, split), count in itertools.product(enumerate(folds, start=1), counts)
    ]
    for *_, split in jobs:
        Trainer(recipe, data.task, split.train).check_labelled()
    if not folds[0].test:
        raise UserError(f"No video has labels to score against. {splits.POINTS_NEVER_TEST}")
    untrained = {phase: None for *_, split in jobs for phase in split.untrained_phases(data.task)}

    pooled: dict[tuple[int | None, str, int], Results] = {}
    first: dict[str, list[Checkpoint]] = {}
    looking_ahead = []
    with workdir.claimed(config.recipe, comparison=True):
        workdir.results().check_writable(COMPARISON)
        for number, seed, count, split in jobs:
            trainer, fold = Trainer(recipe, data.task, split.train), workdir.fold(number, seed)
            results = {}
            for name in described:
                note(
                    f"Fold {number} of {len(folds)}, seed {seed}: {name}, {count or 'all'} labelled"
                )
                if method := plan.methods.get(name):
                    results[name], ahead = own_methods.run(name, method, data.task, split, seed)
                    looking_ahead += [name] * ahead
                    continue
                model = models[name]
                homes = workdir, fold, fold.model(count, name)
                chain = train_model(trainer, model, dataclasses.replace(config, seed=seed), *homes)
                first.setdefault(name, chain)
                results[name] = predict_all(chain[-1], split.test)
            fold.save_run(Run.of(data.folder, split))
            results[BASELINE] = guess_commonest(data.task, split.train, split.test)
            for name, found in results.items():
                key = count, name, seed
                pooled[key] = pooled[key] | found if key in pooled else found
        comparison = Comparison(pooled, recipe.control if recipe.control in models else BASELINE)
        notices = untrained_notice(tuple(untrained), " in at least one split")
        notices += own_methods.look_ahead_notice(looking_ahead)
        return _report(workdir, recipe, comparison, described, plan.seeds, folds, first, notices)


def train_model(
    trainer: Trainer,
    model: Ablation,
    config: TrainConfig,
    whole: Workdir,
    fold: Workdir,
    own: Workdir,
) -> list[Checkpoint]:
    """Runs a model's stages, each in the widest folder whose models can all share it."""
    config = dataclasses.replace(config, **model.settings)
    if not model.unlabelled:
        labelled = [operation for operation in trainer.operations if operation.annotated]
        trainer = dataclasses.replace(trainer, operations=labelled)
    chain: list[Checkpoint] = []
    home = whole
    for stage, folder in {**model.pretraining, CLASSIFIER: CLASSIFIER}.items():
        spec = trainer.spec(stage, config)
        if stage == CLASSIFIER or (spec.reads_data and not model.unlabelled):
            home = own
        elif spec.supervised:
            home = Workdir(own.path.parent)  # That of the models with as many labelled videos.
        elif spec.reads_data and home == whole:
            home = fold
        chain.append(trainer.run(stage, config, home.stage(folder), chain[-1] if chain else None))
    return chain


@on_lead
def _report(
    workdir: Workdir,
    recipe: Recipe,
    comparison: Comparison,
    models: dict[str, str],
    seeds: tuple[int, ...],
    folds: list[splits.Split],
    first: dict[str, list[Checkpoint]],
    notices: Sequence[str],
) -> Outcome:
    """`models` holds each one's description."""
    facts = dict(models)
    for number, split in enumerate(folds, start=1):
        names = [", ".join(op.name for op in part) for part in (split.test, split.train)]
        facts[f"Fold {number}"] = f"tests on {names[0]}; trains on {names[1]}"
    facts["Seeds"] = ", ".join(map(str, seeds))
    facts["Figures"] = "show the first seed, with the most labels. Curves show the first fold."
    if first:
        facts |= model_facts(next(iter(first.values()))[-1].record)
    tested = [operation for split in folds for operation in split.test]
    main, name = comparison.first(next(iter(models))), resolved(workdir.path).name
    compared = len(models) > 1
    report = Report(
        title=_title(name, recipe.config.recipe, [*models], len(folds), len(tested)),
        summary=comparison.in_words(),
        notices=[*notices, *summary.unfamiliar_notice(main), *comparison.baseline_notice()],
        facts=facts,
        tables=comparison.tables(),
        models={name: comparison.first(name) for name in models} if compared else main.modes,
        videos={
            "Training videos": folds[0].train if len(folds) == 1 else (),
            "Test videos": tested,
        },
        logs={name: stage_logs(chain) for name, chain in first.items()},
        curves=recipe.curves,
        label_curves=comparison.label_curves(),
        compared=compared,
    )
    by_folder = {
        f"{model}/labelled_{count or 'all'}/seed{seed}": results
        for (count, model, seed), results in comparison.results.items()
        if model != BASELINE
    }
    kept = kept_predictions.keep(workdir.path, by_folder)
    scores = json_text(comparison.to_json() | {"about": facts, "predictions": kept})
    workdir.results().replace({COMPARISON: scores} | report.render(), kept)
    why_not_relaxed = comparison.first(BASELINE).scores.why_not_relaxed
    return Outcome(
        report.summary, report.notices, report.tables, workdir.path / REPORT, why_not_relaxed
    )


def _title(name: str, recipe: str, models: Sequence[str], folds: int, videos: int) -> str:
    if len(models) > 1:
        return f"{name} ({recipe}), comparing {some(models, 4)}"
    model = ", ".join(dict.fromkeys([recipe, *models]))
    tested = f"{videos} video{'s' * (videos > 1)}" + f" in {folds} folds" * (folds > 1)
    return f"{name} ({model}), tested on {tested}"
