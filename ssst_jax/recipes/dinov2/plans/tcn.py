"""Plans the TCNs: their time scale, their inputs, and each fold's windows."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from ssst_jax.data import samplers
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.mapped import MappedArray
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
    record: Record, rows: Mapping[Operation, np.ndarray], names: Sequence[str], typical: float
) -> tuple[Params, Descent, Mapping[Operation, Outputs]]:
    """From the labelled videos' rows, and a typical segment's samples. Also gives their inputs."""
    stride = int(np.clip(round(float(typical) / _STEPS_PER_SEGMENT), 1, _LONGEST_STRIDE))
    fitted: Params = {"stride": np.asarray(stride, np.int32)}
    if MOTION in names:
        zeros, raw = {"motion_mean": np.zeros(motion.SIZE, np.float32)}, Inputs(1, 0.0)
        some = list(rows)[:: len(rows) // _MEAN_VIDEOS + 1]
        means = [_inputs(raw, zeros, op, rows[op])[MOTION].mean(axis=0) for op in some]
        fitted["motion_mean"] = np.mean(means, axis=0)
    reader = Inputs(stride, record.settings["own_look"])
    inputs = {op: _inputs(reader, fitted, op, each) for op, each in rows.items()}
    table = MappedArray(np.hstack([each[name] for name in names]) for each in inputs.values())
    sizes = tuple((name, next(iter(inputs.values()))[name].shape[1]) for name in names)
    sets = folds.training_sets(list(rows))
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
