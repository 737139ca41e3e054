"""Plans the TCNs: their time scale, their inputs, and each fold's windows."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ssst_jax.data import samplers
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.mapped import Lazy, MappedArray
from ssst_jax.data.operation import Operation
from ssst_jax.recipes.dinov2 import folds, motion
from ssst_jax.recipes.dinov2.stages.tcn import TcnStage
from ssst_jax.recipes.dinov2.tcns import MOTION, Inputs
from ssst_jax.recipes.planning import Descent
from ssst_jax.runtime.types import Outputs, Params
from ssst_jax.store.record import Record
from ssst_jax.temporal import chunks

_STEPS_PER_SEGMENT, _LONGEST_STRIDE = 12, 256
_WINDOW = 64  # Steps, which is as far as the forward TCN reaches.
_MEAN_VIDEOS = 8  # From which the motion's mean is taken.


def plan(
    record: Record,
    labelled: Sequence[Operation],
    rows: Sequence[np.ndarray],
    names: Sequence[str],
    typical: float,
) -> tuple[Params, Descent, Sequence[Outputs]]:
    """From each video's rows, and a typical segment's samples. Also gives each one's inputs."""
    stride = int(np.clip(round(float(typical) / _STEPS_PER_SEGMENT), 1, _LONGEST_STRIDE))
    fitted: Params = {"stride": np.asarray(stride, np.int32)}
    if MOTION in names:
        zeros, raw = {"motion_mean": np.zeros(motion.SIZE, np.float32)}, Inputs(1, 0.0)
        some = range(0, len(rows), len(rows) // _MEAN_VIDEOS + 1)
        means = [_inputs(raw, zeros, labelled[i], rows[i])[MOTION].mean(axis=0) for i in some]
        fitted["motion_mean"] = np.mean(means, axis=0)
    reader = functools.partial(_inputs, Inputs(stride, record.settings["own_look"]), fitted)
    table = MappedArray(
        np.hstack([each[name] for name in names]) for each in map(reader, labelled, rows)
    )
    sizes = tuple((name, motion.SIZE if name == MOTION else rows[0].shape[1]) for name in names)
    edges = np.cumsum([size for _, size in sizes[:-1]], dtype=int)
    inputs = Lazy(lambda each: dict(zip(names, np.hsplit(each, edges), strict=True)), table.blocks)
    sets = folds.training_sets(labelled)
    windows = [samplers.warped_sampler(Corpus(own), _WINDOW, stride) for own in sets]
    stage = TcnStage(len(record.task.phases), len(sets), sizes)
    return fitted, Descent(stage, table, samplers.side_by_side(windows)), inputs


def _inputs(reader: Inputs, params: Params, operation: Operation, rows: np.ndarray) -> Outputs:
    thumbnails = np.zeros((len(rows), 0))
    if "motion_mean" in params:
        thumbnails = np.array(list(map(motion.thumbnail, operation.jpegs())))
    advance = functools.partial(_advance, reader, params)
    start = reader.initial_state(params, rows.shape[1])
    return chunks.scan_arrays(advance, start, (rows, thumbnails))


@functools.partial(jax.jit, static_argnums=0)
def _advance(reader: Inputs, params: Params, state: Any, chunk: Any) -> Any:
    return reader.advance(params, state, *chunk)
