"""The trained classifier, over a recording's features."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.recipes.dinov2 import motion
from ssst_jax.recipes.dinov2.featurizer import Featurizer
from ssst_jax.recipes.dinov2.networks import BACKWARD_GRU, FORWARD_GRU, Gru
from ssst_jax.recipes.dinov2.tcns import BACKWARD, FORWARD, Inputs, Tcns
from ssst_jax.recipes.protocol import Predictor
from ssst_jax.runtime.float32 import full_float32
from ssst_jax.runtime.types import Outputs, Params
from ssst_jax.store.record import Record
from ssst_jax.temporal import chunks, hmm
from ssst_jax.temporal.calibration import Calibration
from ssst_jax.temporal.decoder import Decoder, Fusion, TemporalModel
from ssst_jax.temporal.mixture import Mixture
from ssst_jax.temporal.prior import Prior

# What a new model records. Prediction reads only the record's copy.
CONSTANTS = {
    "hmm": dataclasses.asdict(hmm.Constants()),
    "fusion": dataclasses.asdict(Fusion(weight=0.6, floor=0.05)),
    # Times `own_look`. A branch errs for a whole operation more than the frozen features do.
    "logit_subtraction": 2.0,
}


def build(record: Record, params: Params) -> Predictor:
    featurizer = featurizer_of(record, int(params.get("branches", 0)))
    if "tcn" not in params:
        return decoder_of(record, params, _LdaAndGrus(featurizer))
    tcns = Tcns.of(params, FORWARD)
    model = _WithTcns(featurizer, Inputs(tcns.stride, featurizer.subtracted), tcns)
    return _Mixed(decoder_of(record, params | {"calibration": None}, model), params)


def featurizer_of(record: Record, branches: int) -> Featurizer:
    share = record.settings["own_look"]
    if not branches:
        return Featurizer(share)
    of_logits = min(1, record.constants["logit_subtraction"] * share)
    return Featurizer(share, branches, len(record.task.phases), of_logits)


def decoder_of(record: Record, params: Params, model: TemporalModel) -> Decoder:
    # With no GRU, the network's probabilities come from the emissions, and would count twice.
    fusion = Fusion(**record.constants["fusion"]) if FORWARD_GRU in params else Fusion(weight=0.0)
    constants = hmm.Constants(**record.constants["hmm"])
    return Decoder(model, params, constants, fusion, filter_online=record.settings["prior"])


@dataclasses.dataclass(frozen=True)
class Grus(TemporalModel):
    """Its features are emissions. Its state is any forward GRU's."""

    def initial_state(self, params: Params) -> Any:
        return _gru_start(params) if FORWARD_GRU in params else None

    def advance(self, params: Params, state: Any, features: jax.Array) -> tuple[Any, Outputs]:
        if FORWARD_GRU in params:
            state, probabilities = _run_gru(FORWARD_GRU, params, state, features)
        else:  # LDA, frame by frame.
            distances = ((features[:, None] - params["prior"]["centres"]) ** 2).sum(axis=-1)
            probabilities = _softmax(params, -distances / 2)
        return state, {"emissions": features, "probabilities": probabilities}

    def backward(self, params: Params, emissions: np.ndarray) -> list[np.ndarray]:
        if BACKWARD_GRU not in params:
            return []
        advance = functools.partial(_run_backward_gru, params)
        return [chunks.scan(advance, _gru_start(params), emissions[::-1])[::-1]]


@dataclasses.dataclass(frozen=True)
class _LdaAndGrus(Grus):
    featurizer: Featurizer

    def initial_state(self, params: Params) -> Any:
        return self.featurizer.initial_state(params), super().initial_state(params)

    def advance(self, params: Params, state: Any, features: jax.Array) -> tuple[Any, Outputs]:
        return self._advance(params, state, features)[:2]

    def _advance(self, params: Params, state: Any, features: jax.Array) -> tuple[Any, Outputs, Any]:
        """Also gives the featurizer's rows."""
        running, rows = self.featurizer.advance(params, state[0], features)
        emissions = rows @ params["head"]["kernel"] + params["head"]["bias"]
        hidden, outputs = super().advance(params, state[1], emissions)
        return (running, hidden), outputs, rows


@dataclasses.dataclass(frozen=True)
class _WithTcns(_LdaAndGrus):
    """Its features follow any thumbnail. The forward TCNs' outputs are for `_Mixed`."""

    inputs: Inputs
    tcns: Tcns

    def initial_state(self, params: Params) -> Any:
        inputs = self.inputs.initial_state(params, len(params["head"]["kernel"]))
        return super().initial_state(params), inputs, self.tcns.initial_state(params["tcn"])

    def advance(self, params: Params, state: Any, features: jax.Array) -> tuple[Any, Outputs]:
        width = motion.THUMBNAIL_VALUES if "motion_mean" in params else 0
        thumbnails, features = jnp.split(features, [width], axis=1)
        own, outputs, rows = self._advance(params, state[0], features)
        last, inputs = self.inputs.advance(params, state[1], rows, thumbnails)
        past, found = self.tcns.advance(params["tcn"], state[2], inputs)
        return (own, last, past), outputs | {"tcn": found}


class _Mixed(Predictor):
    """Mixes the HMM's probabilities with the TCNs', and calibrates the result."""

    def __init__(self, decoder: Decoder, params: Params) -> None:
        self._decoder, self._params, self._prior = decoder, params, Prior(**params["prior"])

    def inputs(self, features: np.ndarray, jpeg: bytes) -> np.ndarray:
        if "motion_mean" not in self._params:
            return features
        return np.concatenate([motion.thumbnail(jpeg), features])

    def modes(self, features: Iterable[np.ndarray], offline: bool) -> list[Outputs]:
        modes = self._decoder.modes(features, offline)
        return [self._mixed(outputs, bool(index)) for index, outputs in enumerate(modes)]

    def _mixed(self, outputs: Outputs, offline: bool) -> Outputs:
        if "tcn" not in outputs:  # There was no sample.
            return outputs
        (found, hidden), mode = outputs.pop("tcn"), "offline" if offline else "online"
        if offline:
            found, _ = Tcns.of(self._params, BACKWARD)(self._params["tcn"], hidden)
        experts = np.hstack([outputs["probabilities"][:, None], found])
        mixed = Mixture(**self._params["mixture"][mode])(self._prior, experts, offline)
        return outputs | {"probabilities": self._calibrated(mode, mixed)}

    def stream(self) -> Callable[[np.ndarray], Outputs]:
        advance = self._decoder.stream()
        mix = Mixture(**self._params["mixture"]["online"]).stream(self._prior)

        def push(features: np.ndarray) -> Outputs:
            outputs = advance(features)
            mixed = mix(np.vstack([outputs["probabilities"], outputs.pop("tcn")[0]]))
            return outputs | {"probabilities": self._calibrated("online", mixed[None])[0]}

        return push

    def _calibrated(self, mode: str, probabilities: np.ndarray) -> np.ndarray:
        calibration = Calibration(**self._params["calibration"][mode])
        return calibration(probabilities, self._prior.start > 0).astype(np.float32)


def _gru_start(params: Params) -> np.ndarray:
    return np.zeros(len(params[FORWARD_GRU]["recurrent"]), np.float32)


@full_float32()
def _run_gru(name: str, params: Params, state: jax.Array, emissions: jax.Array) -> tuple[Any, Any]:
    """[H], [T, E] -> the next state, and probabilities [T, K]."""
    network = Gru(len(params["prior"]["start"]), len(state))
    state, logits = network.apply({"params": params[name]}, state, emissions, params["pace"])
    return state, _softmax(params, jnp.asarray(logits))


_run_backward_gru = jax.jit(functools.partial(_run_gru, BACKWARD_GRU))


def _softmax(params: Params, logits: jax.Array) -> jax.Array:
    """Over the phases that had training labels."""
    return jax.nn.softmax(logits, where=params["prior"]["start"] > 0)
