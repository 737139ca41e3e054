"""Describes checkpoints as plain values, ready for JSON."""

import dataclasses
from typing import Any

import jax
import numpy as np
from etils import epath

from ssst_jax.recipes.registry import stage_names
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.progress import note
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.record import Record
from ssst_jax.store.workdir import Workdir, checkpoint_at, scores_of

type Facts = dict[str, Any]


def of_one(path: epath.Path) -> Facts:
    """The stages, scores and parameters of the furthest checkpoint at a path."""
    checkpoint = _furthest(path)
    record, arrays = checkpoint.record, _arrays(checkpoint)
    stages = [_stage(earlier, earlier.steps) for earlier in record.lineage[:-1]]
    return {
        "path": str(checkpoint.path),
        "kind": "export" if checkpoint.exported else "checkpoint",
        "format_version": checkpoint.format_version,
        **dataclasses.asdict(record.task),
        "stages": [*stages, _stage(record, checkpoint.step)],
        "encoder": record.encoder,
        "constants": record.constants,
        "scores": scores_of(checkpoint),
        "versions": record.versions,
        "parameter_count": sum(array.size for array in arrays.values()),
        "parameters": {name: _summary(array) for name, array in arrays.items()},
    }


def of_two(first: epath.Path, second: epath.Path) -> Facts:
    """How each parameter differs between two paths."""
    pair = _furthest(first), _furthest(second)
    ours, theirs = map(_arrays, pair)
    return {
        "paths": [str(checkpoint.path) for checkpoint in pair],
        "parameters": {n: _difference(ours.get(n), theirs.get(n)) for n in sorted(ours | theirs)},
    }


def _furthest(path: epath.Path) -> Checkpoint:
    if Workdir(path).is_comparison:
        raise UserError(f"{path} holds a comparison. Give one model's folder, under fold1/seed0/.")
    if found := checkpoint_at(path, *reversed(stage_names())):
        return found
    raise UserError(f"{path}: it holds no checkpoint. Give a workdir, a checkpoint or an export.")


def _stage(record: Record, step: int) -> Facts:
    start = record.parent and f"{record.parent.stage}/checkpoints/{record.parent.steps}"
    return {
        "stage": record.stage,
        "step": step,
        "steps": record.steps,
        "started_from": start or record.settings.get("init_from") or record.settings.get("encoder"),
        "config": record.given_settings,
        "training_videos": list(record.train),
    }


def _arrays(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    """Whatever can be read, since a broken model is worth looking into."""
    params = checkpoint.params(checked=False)
    if not checkpoint.holds({"params": params}):
        note(f"{checkpoint.path}: its arrays have changed since it was saved.")
    try:
        if (holder := checkpoint.encoder_holder()) != checkpoint:
            params["encoder"] = holder.params()["encoder"]
    except UserError as error:
        note(str(error))
    leaves = jax.tree.leaves_with_path(params)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}


def _norm(array: np.ndarray) -> float:
    """Of the finite values."""
    return float(np.linalg.norm(array[np.isfinite(array)].astype(np.float64)))


def _summary(array: np.ndarray) -> Facts:
    broken = int(array.size - np.isfinite(array).sum())
    shape, dtype = list(array.shape), str(array.dtype)
    return {"shape": shape, "dtype": dtype, "norm": _norm(array), "non_finite": broken}


def _difference(first: np.ndarray | None, second: np.ndarray | None) -> Facts:
    if first is None or second is None:
        return {"status": "only in the second" if first is None else "only in the first"}
    if first.shape != second.shape:
        return {"status": "reshaped", "shapes": [list(first.shape), list(second.shape)]}
    if np.array_equal(first, second, equal_nan=True):
        return {"status": "same"}
    with np.errstate(invalid="ignore"):
        change = np.asarray(second.astype(np.float64) - first)
    largest, scale = abs(change[np.isfinite(change)]).max(initial=0), _norm(first)
    relative = _norm(change) / scale if scale else None
    return {"status": "changed", "largest": largest, "norm": _norm(change), "relative": relative}
