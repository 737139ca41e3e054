"""Every stage's loss and gradient, and DINOv2's features, from fixed inputs."""

import functools
from collections.abc import Iterator
from typing import Any

import generated
import jax
import numpy as np
from options import PRECISIONS

from ours import cases
from ssst_jax.config import TrainConfig
from ssst_jax.models import Params
from ssst_jax.models.dinov2 import IMAGE_SIZE, Dinov2
from ssst_jax.stages.base import Batch, Stage
from ssst_jax.stages.memory import MemoryStage
from ssst_jax.stages.ranker import RankerStage
from ssst_jax.stages.tuning import TuningStage

_BATCH = 4
_COMPONENTS, _SEQUENCE, _STORED_SIZE = 384, 384, 256


def save(file: str, width: int) -> None:
    """Writes arrays named "network precision kind". Here float32 is not rounded to TF32."""
    arrays: dict[str, Any] = {}
    encoder = cases.dinov2_params()
    for precision in PRECISIONS:
        with jax.default_matmul_precision("highest" if precision == "float32" else None):
            for name, stage, batch in _stages(precision, width, encoder):
                inherited = {"encoder": encoder} if isinstance(stage, TuningStage) else {}
                loss, gradient = _loss_and_gradient(stage, _params(stage) | inherited, batch)
                leaves = [np.ravel(leaf) for leaf in jax.tree.leaves(gradient)]
                arrays[f"{name} {precision} loss"] = loss
                arrays[f"{name} {precision} gradient"] = np.concatenate(leaves)
            encode = jax.jit(Dinov2.of(encoder, precision).apply)
            images = generated.frames(_BATCH, IMAGE_SIZE) / np.float32(255)
            arrays[f"DINOv2 {precision} features"] = encode({"params": encoder}, images)
    np.savez(file, **arrays)


def _stages(precision: str, width: int, encoder: Params) -> Iterator[tuple[str, Stage, Batch]]:
    """Those that have a form at this precision."""
    rng, phases = np.random.default_rng(0), generated.PHASE_COUNT
    for name in ("gan", "sorter", "classifier") if precision == "float32" else ("gan",):
        stage, table, sampler = cases.paper_stage(name, precision, width, frames=64)
        indices, targets = sampler(rng, _BATCH)
        yield name, stage, Batch(table[indices], targets)
    settings = TrainConfig(recipe="dinov2").values() | {"phase_count": phases}
    settings |= {"components": _COMPONENTS, "evidence_size": phases - 1}
    settings["network"] = Dinov2.of(encoder, precision, settings["tuned_blocks"])
    labels = rng.integers(phases, size=(_BATCH, _SEQUENCE))
    frames = generated.frames(_BATCH, _STORED_SIZE)
    yield "tuning", TuningStage.of(settings), Batch(frames, labels[:, 0])
    if precision == "float32":
        lists = rng.standard_normal((_BATCH, settings["ranked_frames"], _COMPONENTS), np.float32)
        yield "ranker", RankerStage.of(settings), Batch(lists)
        evidence = rng.standard_normal((*labels.shape, phases - 1), np.float32)
        yield "memory", MemoryStage.of(settings), Batch(evidence, labels)


def _params(stage: Stage) -> Params:
    """A little off their start, where a head of zeros would hide all that lies before it."""
    rng, start = np.random.default_rng(0), jax.jit(stage.init_params)(jax.random.PRNGKey(0))
    return jax.tree.map(
        lambda leaf: np.asarray(leaf) + 0.01 * rng.standard_normal(leaf.shape, np.float32), start
    )


@functools.partial(jax.jit, static_argnums=0)
def _loss_and_gradient(stage: Stage, params: Params, batch: Batch) -> tuple[jax.Array, Params]:
    return jax.value_and_grad(lambda p: stage.loss(p, batch, jax.random.PRNGKey(0))[0])(params)
