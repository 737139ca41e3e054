"""Scores a trained model, and writes `metrics.json` and the report."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from etils import epath

from ssst_jax.data import groups, splits
from ssst_jax.data.config import DataConfig
from ssst_jax.data.operation import Operation, Task
from ssst_jax.labels.phases import UNLABELLED, Phases, matches
from ssst_jax.labels.spelling import untrained_notice
from ssst_jax.prediction.results import Results, guess_commonest, phase_counts, predict_all
from ssst_jax.recipes.registry import recipe_named
from ssst_jax.reports.evaluation import score_tables, summary
from ssst_jax.reports.evaluation.comparison import BASELINE
from ssst_jax.reports.evaluation.report import Report, model_facts, stage_logs
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.files import json_text, resolved
from ssst_jax.runtime.processes import on_lead
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.record import Record
from ssst_jax.store.results_folder import METRICS, REPORT, ResultsFolder
from ssst_jax.store.stage_folder import StageFolder
from ssst_jax.store.workdir import Workdir, find_checkpoint
from ssst_jax.temporal import keyframe_limit
from ssst_jax.workflows import kept_predictions
from ssst_jax.workflows.data_sets import open_data, reopen
from ssst_jax.workflows.outcome import Outcome


def evaluate(
    model: epath.Path,
    out: epath.Path | None = None,
    other: DataConfig | None = None,
    test_videos: Sequence[str] = (),
    show_frames: bool = False,
    group_by: str | None = None,
) -> Outcome:
    """Scores a model on its own test videos, or on `other` data."""
    checkpoint = find_checkpoint(model)
    workdir, task = Workdir.of(checkpoint), checkpoint.record.task
    if show_frames and not task.has_frames:
        raise UserError(f"{model} was trained on features, so it has no frames to show.")
    flag = "--source" if task.has_frames else "--features"
    if other:
        return _evaluate_other(checkpoint, other, test_videos, out, show_frames, group_by)
    if test_videos:
        raise UserError(f"--test_videos chooses among other data. Give {flag} with it.")
    if checkpoint.exported or not (run := workdir.read_run()).test:
        raise UserError(f"{model}: it has no test videos of its own. Give some with {flag}.")
    data = reopen(run.data_folder, task)
    operations = data.operations
    if group_by or not run.kept_groups_apart:
        operations = groups.assign(operations, group_by)
    else:  # Training may have been told that the groups in the paths are wrong.
        operations = [dataclasses.replace(operation, group=None) for operation in operations]
    split, record = run.split(operations), checkpoint.record
    trained_on = {operation.name: operation.digest for operation in split.train}
    if not record.train.items() <= trained_on.items() or data.task.phases != record.task.phases:
        raise UserError(
            f"{workdir}: its classifier was trained on other videos or phases than its last run "
            f"used. Train the classifier again, or give {flag}."
        )
    splits.check_apart(split)
    return report(checkpoint, split, run.notices, _results_folder(checkpoint, out), show_frames)


def _results_folder(
    checkpoint: Checkpoint, out: epath.Path | None, *other_data: str
) -> ResultsFolder:
    """The workdir's own results are its newest checkpoint's, on its own test videos."""
    if out:
        return ResultsFolder(out)
    newest = StageFolder(checkpoint.stage_folder).latest()
    older = [f"step_{checkpoint.step}"] if newest and newest.step != checkpoint.step else []
    return Workdir.of(checkpoint).results("_".join([*other_data, *older]))


def _evaluate_other(
    checkpoint: Checkpoint,
    config: DataConfig,
    test_videos: Sequence[str],
    out: epath.Path | None,
    show_frames: bool,
    group_by: str | None,
) -> Outcome:
    record = checkpoint.record
    if checkpoint.exported and not out:
        raise UserError("An exported model has no workdir for the results. Give --out.")
    record.task.check_given(bool(config.features), config.features or config.source or "--data_dir")
    fps, keyframes = record.task.fps, record.task.preprocessing.keyframes
    data = open_data(dataclasses.replace(config, fps=fps, keyframes=keyframes), as_default=False)
    record.task.check_takes(data.task, str(data.folder))
    operations = groups.assign(data.operations, group_by)
    labelled = [operation for operation in operations if operation.labelled]
    given = [operation for operation in labelled if operation.split == "test"]
    chosen, seen = (
        splits.named(operations, test_videos) or given or labelled,
        record.trained_on(operations),
    )
    unseen = [operation for operation in chosen if operation not in seen]
    if not labelled and any(operation.points for operation in operations):
        raise UserError(f"{config.source or data.folder}: {splits.POINTS_NEVER_TEST}")
    if not unseen:
        raise UserError(
            f"{config.source or data.folder}: it has no labelled video that the model did not "
            "train on. Add labels, or choose other --test_videos."
        )
    keyframe_limit.check_data(unseen, data.task.fps, optional=False)
    notices = []
    if names := some(operation.name for operation in chosen if operation in seen):
        grouped = ", or on their groups" if any(operation.group for operation in seen) else ""
        notices.append(f"Left out, because the model trained on them{grouped}: {names}.")
    if names := some(op.name for op in operations if op.points and not op.labelled):
        notices.append(f"Left out, because points are never scored against: {names}.")
    test = tuple(_relabelled(operation, data.task, record.task) for operation in unseen)
    build = data.folder.parent.name if data.task.has_frames else "features"
    name = f"{resolved(config.source or data.folder).stem}_{build}"
    results = _results_folder(checkpoint, out, name)
    return report(checkpoint, splits.Split((), test), notices, results, show_frames)


def _relabelled(operation: Operation, own: Task, model: Task) -> Operation:
    """The operation with the model's ids in place of its data set's, matched by name."""
    ids = [row.index(True) if any(row) else UNLABELLED for row in matches(own.phases, model.phases)]
    used = set(operation.labels.tolist()) - {UNLABELLED}
    if unknown := [own.phases[k] for k in sorted(used) if ids[k] == UNLABELLED]:
        raise UserError(
            f"{operation.name}: the model has no phase {some(unknown)}. Use its names "
            f"({', '.join(model.phases)}) in the labels, or name their ids with --phases."
        )
    return dataclasses.replace(operation, labels=np.array([*ids, UNLABELLED])[operation.labels])


def report(
    checkpoint: Checkpoint,
    split: splits.Split,
    notices: Sequence[str],
    out: ResultsFolder,
    show_frames: bool = False,
) -> Outcome:
    """Scores a classifier on a split's test videos, and writes the results into `out`."""
    out.check_writable(METRICS)
    record = checkpoint.record
    notices = [*notices, *untrained_notice(_untrained_phases(record, split))]
    if checkpoint.step < record.steps:
        notices = [*notices, f"This is the classifier at step {checkpoint.step} of {record.steps}."]
    if show_frames:
        notices = [*notices, "This report shows patients' frames. Take care whom you send it to."]
    results = predict_all(checkpoint, split.test)
    references = {"offline": results.offline} if results.offline else {}
    if split.train:
        references[BASELINE] = guess_commonest(record.task, split.train, split.test)
    if split.validation:
        references["validation"] = predict_all(checkpoint, split.validation)
    notices += summary.unfamiliar_notice(results)
    if baseline := references.get(BASELINE):
        notices += summary.baseline_notice({"this model": results.accuracy}, baseline.accuracy)
    return _write(checkpoint, split, results, references, notices, out, show_frames)


def _untrained_phases(record: Record, split: splits.Split) -> Phases:
    """Those that are scored, but that the split's training labels or the model's own lacked."""
    absent = record.absent_phases + list(split.untrained_phases(record.task) if split.train else ())
    counts = phase_counts(split.test + split.validation, record.task)
    return tuple(
        p for p, count in zip(record.task.phases, counts, strict=True) if count and p in absent
    )


@on_lead
def _write(
    checkpoint: Checkpoint,
    split: splits.Split,
    results: Results,
    references: dict[str, Results],
    notices: Sequence[str],
    out: ResultsFolder,
    show_frames: bool,
) -> Outcome:
    record = checkpoint.record
    metrics, overall = results.to_json(), score_tables.overall(results.scores)
    titles = {
        "offline": "offline",
        BASELINE: "always the commonest phase",
        "validation": "validation videos",
    }
    for key, reference in references.items():
        metrics[key] = reference.to_json()
        overall.rows.append(
            [f"strict, {titles[key]}", *score_tables.overall(reference.scores).rows[0][1:]]
        )
    modes = results.modes
    segments = score_tables.segments(
        {mode: each.scores for mode, each in modes.items()},
        {mode: each.reliability.error for mode, each in modes.items()},
    )
    labelled = [operation.name for operation in split.train if operation.annotated]
    facts = {
        "Test videos": ", ".join(operation.name for operation in split.test),
        "Training videos": ", ".join(record.train),
        **({"With labels": ", ".join(labelled)} if labelled else {}),
        "Seed": str(record.settings["seed"]),
        **model_facts(record),
    }
    metrics |= {"notices": notices, "about": facts, "checksum": checkpoint.checksums["params"]}
    metrics["predictions"] = kept_predictions.keep(out.path, {"": results})
    accuracy = {mode: each.accuracy for mode, each in modes.items()}
    baseline = references[BASELINE].accuracy if BASELINE in references else None
    headline = summary.headline("the model", accuracy, baseline, len(split.test))
    name = resolved(checkpoint.path if checkpoint.exported else Workdir.of(checkpoint).path).name
    stages = (Workdir.of(checkpoint).stage(each.stage).latest() for each in record.lineage[:-1])
    logs = {} if checkpoint.exported else stage_logs([*filter(None, stages), checkpoint])
    page = Report(
        title=f"{name} ({record.recipe}), tested on {some((op.name for op in split.test), 3)}",
        summary=f"{headline} {summary.weakest_phase(results)}",
        notices=notices,
        facts=facts,
        tables=[overall, segments, *score_tables.remaining({name: results.remaining.values()})],
        models=modes,
        videos={"Training videos": split.train, "Test videos": split.test},
        logs={"model": logs},
        curves=recipe_named(record.recipe).curves,
        show_frames=show_frames,
    )
    out.replace({METRICS: json_text(metrics)} | page.render(), metrics["predictions"])
    return Outcome(
        page.summary, notices, page.tables, out.path / REPORT, results.scores.why_not_relaxed
    )
