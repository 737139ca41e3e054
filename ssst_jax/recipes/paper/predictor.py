"""The trained classifier, over a sliding window of features."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from ssst_jax.data.samplers import Window
from ssst_jax.recipes.paper import normalizer
from ssst_jax.recipes.paper.networks.temporal import Classifier
from ssst_jax.runtime.types import Outputs, Params
from ssst_jax.store.record import Record
from ssst_jax.temporal import hmm
from ssst_jax.temporal.decoder import Decoder, Fusion, TemporalModel
from ssst_jax.temporal.running_mean import RunningMean

# What a new sorter and classifier record. Prediction reads only the record's copy.
FEATURE_CONSTANTS = {
    "components": 128,
    "recency": 2,  # Of the running mean, which must soon forget the first phase. None for no mean.
}
CONSTANTS = FEATURE_CONSTANTS | {
    "hmm": dataclasses.asdict(hmm.Constants(effective_samples=10)),
    "fusion_weight": 2.0,
    "weights": {"frame_weight": 1.0, "span_weight": 0.3, "lstm_weight": 0.3},
    "lag_power": Window.power,
    "cross_fitted": True,
    "scratch_rate": 1e-3,  # Adam's. From a random start, the encoder hardly learns by SGD.
    # Until a model is calibrated, emissions are the logits over this, and phase k's centre is this
    # times the kth unit vector.
    "emission_scale": 2.0,
}


def window_of(record: Record, params: Params) -> Window:
    """The frames that the classifier reads."""
    seconds = record.settings["context_seconds"]
    samples = float(params["prior"]["typical"]) if seconds is None else seconds * record.task.fps
    return Window(record.settings["context"], samples, record.constants["lag_power"])


def network_of(record: Record, fold_count: int = 0) -> Classifier:
    sizes = len(record.task.phases), record.settings["lstm_size"]
    return Classifier(*sizes, **record.constants["weights"], fold_count=fold_count)


def build(record: Record, params: Params) -> Decoder:
    model = _SlidingClassifier(
        network_of(record),
        window_of(record, params),
        record.constants["recency"] or 0,
        record.constants["emission_scale"],
    )
    return _decoder(record, model, params)


def over_logits(record: Record, params: Params) -> Decoder:
    """What follows the softmax. It takes logits [K] in place of features."""
    return _decoder(record, _Logits(record.constants["emission_scale"]), params)


def _decoder(record: Record, model: TemporalModel, params: Params) -> Decoder:
    constants = hmm.Constants(**record.constants["hmm"])
    # The softmax is tempered as the HMM's emissions are, or single frames would make it flicker.
    tempering = min(1, constants.effective_samples / float(params["prior"]["typical"]))
    fusion = Fusion(record.constants["fusion_weight"] * tempering)
    return Decoder(model, params, constants, fusion, record.settings["prior"] is not False)


@dataclasses.dataclass(frozen=True)
class _Logits(TemporalModel):
    emission_scale: float

    def initial_state(self, params: Params) -> Any:
        return ()

    def advance(self, params: Params, state: Any, features: jax.Array) -> tuple[Any, Outputs]:
        return state, _outputs(params, features, self.emission_scale)


@dataclasses.dataclass(frozen=True)
class _SlidingClassifier(TemporalModel):
    """Its state is the running mean, and the rows that a window can reach."""

    network: Classifier
    window: Window
    recency: float
    emission_scale: float

    def initial_state(self, params: Params) -> Any:
        size = normalizer.size(params["normalizer"])
        return RunningMean.initial(size), jnp.zeros((self.window.reach, size))

    def advance(self, params: Params, state: Any, features: jax.Array) -> tuple[Any, Outputs]:
        (running, past), reach, count = state, self.window.reach, len(features)
        earliest = (reach - running.samples).clip(0).astype(int)  # Before it lies padding.
        rows = normalizer.normalise(params["normalizer"], features)
        running, means = running.advance(rows, self.recency)
        rows = jnp.concatenate([past, rows - params.get("subtracted", 0) * means])
        last: Any = reach + jnp.arange(count)
        windows = rows[self.window.indices(last, earliest)]
        logits = jnp.asarray(self.network.apply({"params": params}, windows))[:, 0]
        return (running, rows[count:]), _outputs(params, logits, self.emission_scale)


def _outputs(params: Params, logits: jax.Array, emission_scale: float) -> Outputs:
    if "emission" in params:
        emissions = logits @ params["emission"]
    else:
        emissions = (logits - logits.mean(axis=-1, keepdims=True)) / emission_scale
    return {"emissions": emissions, "probabilities": jax.nn.softmax(logits)}
