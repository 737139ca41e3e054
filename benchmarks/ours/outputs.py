"""Every stage's loss and gradient, and DINOv2's features, from fixed inputs."""

from collections.abc import Iterator
from typing import Any

import generated
import jax
import numpy as np
from options import PRECISIONS

from ours import cases
from ssst_jax.recipes.dinov2.config import Dinov2Config
from ssst_jax.recipes.dinov2.stages.gru import GruStage
from ssst_jax.recipes.dinov2.stages.ranker import RankerStage
from ssst_jax.recipes.dinov2.stages.tcn import TcnStage
from ssst_jax.recipes.dinov2.stages.tuning import TuningStage
from ssst_jax.recipes.dinov2.tcns import APPEARANCE
from ssst_jax.runtime.types import Params
from ssst_jax.training.stage import Batch, Stage

_BATCH = 4
_COMPONENTS, _SEQUENCE, _TOKENS = 384, 384, 65


def save(file: str, width: int) -> None:
    """Writes arrays named "network precision kind". It sets nothing that the product does not."""
    arrays: dict[str, Any] = {}
    encoder = cases.dinov2_params()
    for precision in PRECISIONS:
        for name, stage, batch in _stages(precision, width):
            params = _params(stage) | (_branches(encoder) if isinstance(stage, TuningStage) else {})
            gradients, metrics = jax.jit(stage.gradients)(params, batch, jax.random.PRNGKey(0))
            leaves = [np.ravel(leaf) for leaf in jax.tree.leaves(gradients)]
            arrays[f"{name} {precision} loss"] = metrics["loss"]
            arrays[f"{name} {precision} gradient"] = np.concatenate(leaves)
        encode = jax.jit(cases.DINOV2.features, static_argnums=2)
        images = generated.frames(_BATCH, cases.DINOV2.image_size) / np.float32(255)
        arrays[f"DINOv2 {precision} features"] = encode(encoder, images, precision)
    np.savez(file, **arrays)


def _stages(precision: str, width: int) -> Iterator[tuple[str, Stage, Batch]]:
    """Those that have a form at this precision."""
    rng, phases = np.random.default_rng(0), generated.PHASE_COUNT
    for name in ("gan", "sorter", "classifier") if precision == "float32" else ("gan",):
        stage, table, sampler = cases.paper_stage(name, precision, width, frames=64)
        indices, targets = sampler(rng, _BATCH)
        yield name, stage, Batch(table[indices], targets)
    settings = Dinov2Config(precision=precision).values() | {"phase_count": phases}
    settings |= {"components": _COMPONENTS, "emission_size": phases - 1}
    labels = rng.integers(phases, size=(_BATCH, _SEQUENCE))
    tokens = rng.standard_normal((_BATCH, 1, _TOKENS, _COMPONENTS), np.float32)
    targets = np.column_stack([labels[:, 0], np.zeros(_BATCH, int), np.arange(_BATCH)])[:, None]
    yield "tuning", TuningStage.of(settings | {"base": cases.DINOV2}), Batch(tokens, targets)
    if precision == "float32":
        lists = rng.standard_normal((_BATCH, settings["ranked_frames"], _COMPONENTS), np.float32)
        yield "ranker", RankerStage.of(settings), Batch(lists)
        emissions = rng.standard_normal((*labels.shape, phases - 1), np.float32)
        yield "GRU", GruStage.of(settings), Batch(emissions, labels)
        tcn = TcnStage(phases, folds=1, inputs=((APPEARANCE, _COMPONENTS),))
        yield "TCN", tcn, Batch(tokens, labels[:, None, :_TOKENS])


def _branches(encoder: Params) -> Params:
    rng, shape = np.random.default_rng(0), (_COMPONENTS, generated.PHASE_COUNT)
    kernel = 0.01 * rng.standard_normal(shape, np.float32)
    names = cases.DINOV2.blocks(encoder)[-Dinov2Config.tuned_blocks :]
    probes = {"probe": {"kernel": kernel, "bias": kernel[0]}, "rank": kernel[:, 0]}
    return {"branches": {"fold0": {"blocks": {name: encoder[name] for name in names}, **probes}}}


def _params(stage: Stage) -> Params:
    """A little off their start, where a head of zeros would hide all that lies before it."""
    rng, start = np.random.default_rng(0), jax.jit(stage.init_params)(jax.random.PRNGKey(0))
    return jax.tree.map(
        lambda leaf: np.asarray(leaf) + 0.01 * rng.standard_normal(leaf.shape, np.float32), start
    )
