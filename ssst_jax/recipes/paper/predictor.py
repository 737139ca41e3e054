"""The trained classifier, over a sliding window of features."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from ssst_jax.data.samplers import Window
from ssst_jax.recipes.paper.networks.temporal import Classifier
from ssst_jax.runtime.types import Outputs, Params
from ssst_jax.store.record import Record
from ssst_jax.temporal import hmm
from ssst_jax.temporal.decoder import Decoder, Fusion, TemporalModel

# What a new model records. Prediction reads only the record's copy.
CONSTANTS = {
    "hmm": dataclasses.asdict(hmm.Constants()),
    # Emissions are the logits over this, and phase k's centre is this times the kth unit vector.
    "emission_scale": 2.0,
    "lag_power": Window.power,
}


def window_of(record: Record) -> Window:
    """The frames that the classifier reads."""
    samples = record.settings["context_seconds"] * record.task.fps
    return Window(record.settings["context"], samples, record.constants["lag_power"])


def build(record: Record, params: Params) -> Decoder:
    network = Classifier(len(record.task.phases), record.settings["lstm_size"])
    model = _SlidingClassifier(network, window_of(record), record.constants["emission_scale"])
    # The network's probabilities are the HMM's emissions already, so fusion would count them twice.
    fusion, constants = Fusion(weight=0.0), hmm.Constants(**record.constants["hmm"])
    return Decoder(model, params, constants, fusion, filter_online=record.settings["prior"])


@dataclasses.dataclass(frozen=True)
class _SlidingClassifier(TemporalModel):
    """Its state is the features that a window can reach, and how many of them are not padding."""

    network: Classifier
    window: Window
    emission_scale: float

    def initial_state(self, params: Params) -> Any:
        return jnp.zeros((self.window.reach, len(params["normalizer"]["mean"]))), jnp.zeros((), int)

    def advance(self, params: Params, state: Any, features: jax.Array) -> tuple[Any, Outputs]:
        (past, seen), reach, count = state, self.window.reach, len(features)
        features = jnp.concatenate([past, features])
        last: Any = reach + jnp.arange(count)
        windows = features[self.window.indices(last, reach - seen)]
        logits = jnp.asarray(self.network.apply({"params": params}, windows))
        emissions = (logits - logits.mean(axis=-1, keepdims=True)) / self.emission_scale
        state = features[count:], jnp.minimum(seen + count, reach)
        return state, {"emissions": emissions, "probabilities": jax.nn.softmax(logits)}
