"""The trained head and GRUs, over a recording's features."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.recipes.dinov2.featurizer import featurize, initial_mean
from ssst_jax.recipes.dinov2.networks import BACKWARD_GRU, FORWARD_GRU, Gru
from ssst_jax.runtime.types import Outputs, Params
from ssst_jax.store.record import Record
from ssst_jax.temporal import chunks, hmm
from ssst_jax.temporal.decoder import Decoder, Fusion, TemporalModel

# What a new model records. Prediction reads only the record's copy.
CONSTANTS = {
    "hmm": dataclasses.asdict(hmm.Constants()),
    "fusion": dataclasses.asdict(Fusion(weight=0.6, floor=0.05)),
}


def build(record: Record, params: Params) -> Decoder:
    model = _LdaAndGrus(subtracted=record.settings["own_look"])
    # With no GRU, the network's probabilities come from the emissions, and would count twice.
    fusion = Fusion(**record.constants["fusion"]) if FORWARD_GRU in params else Fusion(weight=0.0)
    constants = hmm.Constants(**record.constants["hmm"])
    return Decoder(model, params, constants, fusion, filter_online=record.settings["prior"])


@dataclasses.dataclass(frozen=True)
class _LdaAndGrus(TemporalModel):
    """Its state is the running mean, and any forward GRU's."""

    subtracted: float  # The share of the running mean.

    def initial_state(self, params: Params) -> Any:
        return initial_mean(params), _gru_start(params) if FORWARD_GRU in params else None

    def advance(self, params: Params, state: Any, features: jax.Array) -> tuple[Any, Outputs]:
        running, rows = featurize(params, self.subtracted, state[0], features)
        emissions = rows @ params["head"]["kernel"] + params["head"]["bias"]
        if FORWARD_GRU in params:
            hidden, probabilities = _run_gru(FORWARD_GRU, params, state[1], emissions)
        else:  # LDA, frame by frame.
            distances = ((emissions[:, None] - params["prior"]["centres"]) ** 2).sum(axis=-1)
            hidden, probabilities = None, _softmax(params, -distances / 2)
        return (running, hidden), {"emissions": emissions, "probabilities": probabilities}

    def backward(self, params: Params, emissions: np.ndarray) -> list[np.ndarray]:
        if BACKWARD_GRU not in params:
            return []
        advance = functools.partial(_run_backward_gru, params)
        return [chunks.scan(advance, _gru_start(params), emissions[::-1])[::-1]]


def _gru_start(params: Params) -> np.ndarray:
    return np.zeros(len(params[FORWARD_GRU]["recurrent"]), np.float32)


def _run_gru(name: str, params: Params, state: jax.Array, emissions: jax.Array) -> tuple[Any, Any]:
    """[H], [T, E] -> the next state, and probabilities [T, K]."""
    network = Gru(len(params["prior"]["start"]), len(state))
    state, logits = network.apply({"params": params[name]}, state, emissions, params["pace"])
    return state, _softmax(params, jnp.asarray(logits))


_run_backward_gru = jax.jit(functools.partial(_run_gru, BACKWARD_GRU))


def _softmax(params: Params, logits: jax.Array) -> jax.Array:
    """Over the phases that had training labels."""
    return jax.nn.softmax(logits, where=params["prior"]["start"] > 0)
