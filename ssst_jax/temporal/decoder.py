"""Joins a recipe's temporal model and the hidden Markov model into a predictor."""

import abc
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

from ssst_jax.runtime.float32 import full_float32
from ssst_jax.runtime.types import Outputs, Params
from ssst_jax.temporal import chunks, hmm
from ssst_jax.temporal.calibration import Calibration
from ssst_jax.temporal.prior import Prior


class TemporalModel(abc.ABC):
    """A causal network over frame features. Subclasses are frozen dataclasses, as `jit` needs."""

    @abc.abstractmethod
    def initial_state(self, params: Params) -> Any:
        """The state before a recording's first sample."""

    @abc.abstractmethod
    def advance(self, params: Params, state: Any, features: jax.Array) -> tuple[Any, Outputs]:
        """Reads the next features [T, D].

        The outputs are `emissions` [T, E] for the HMM, the network's own `probabilities` [T, K],
        and any others, which pass through to the timeline.
        """

    def backward(self, params: Params, emissions: np.ndarray) -> list[np.ndarray]:
        """Further probabilities [T, K] to fuse offline, which may depend on later samples."""
        return []


@dataclasses.dataclass(frozen=True)
class Fusion:
    """The HMM's probabilities are multiplied by (a network's + `floor`) ** `weight`."""

    weight: float = 0.0
    floor: float = 0.0  # Keeps a network from ruling out an order that it never saw.

    def __call__(self, probabilities: np.ndarray, *networks: np.ndarray) -> np.ndarray:
        for network in networks:
            probabilities = probabilities * (network + self.floor) ** self.weight
        return probabilities / probabilities.sum(axis=1, keepdims=True)


class Decoder:
    """All of a trained model that comes after its encoder."""

    def __init__(
        self,
        model: TemporalModel,
        params: Params,
        constants: hmm.Constants,
        fusion: Fusion,
        filter_online: bool,
    ) -> None:
        """Without `filter_online`, online predictions are the network's own.

        Any `calibration` subtree of `params` has one `Calibration` for `online` and for `offline`.
        """
        self._model, self._fusion, self._filter_online = model, fusion, filter_online
        self._params = jax.device_put({name: params[name] for name in params if name != "encoder"})
        self._calibration = params.get("calibration")
        self._possible = np.asarray(params["prior"]["start"]) > 0
        self._advance = functools.partial(_advance, model, constants, self._params)

    def inputs(self, features: np.ndarray, jpeg: bytes) -> np.ndarray:
        return features

    def modes(self, features: Iterable[np.ndarray], offline: bool) -> list[Outputs]:
        """A recording's features, each [D] -> online outputs [T, ...], and any offline ones."""
        remaining = iter(features)
        if (first := next(remaining, None)) is None:
            empty = np.zeros((0, len(self._possible)), np.float32)
            return [{"probabilities": empty}] * (1 + offline)
        state = _initial_state(self._model, self._params)
        outputs, filtered = chunks.scan(self._advance, state, itertools.chain([first], remaining))
        modes = (self._online, self._offline)[: 1 + offline]
        return [mode(dict(outputs), filtered) for mode in modes]

    def stream(self) -> Callable[[np.ndarray], Outputs]:
        """A call that takes each of a recording's features [D], and gives that sample's outputs."""
        state = _initial_state(self._model, self._params)

        def push(features: np.ndarray) -> Outputs:
            nonlocal state
            state, found = self._advance(state, features[None])
            outputs = self._online(*jax.tree.map(np.array, found))
            return jax.tree.map(lambda rows: rows[0], outputs)

        return push

    def _online(self, outputs: Outputs, filtered: hmm.Filtered) -> Outputs:
        del outputs["emissions"]
        fused = outputs["probabilities"]
        if self._filter_online:
            fused = self._fusion(filtered.probabilities, fused)
        return outputs | {"probabilities": self._calibrated("online", fused)}

    def _offline(self, outputs: Outputs, filtered: hmm.Filtered) -> Outputs:
        smoothed = hmm.smooth(Prior(**self._params["prior"]), filtered)
        backward = self._model.backward(self._params, outputs.pop("emissions"))
        fused = self._fusion(smoothed, outputs["probabilities"], *backward)
        return outputs | {"probabilities": self._calibrated("offline", fused)}

    def _calibrated(self, mode: str, probabilities: np.ndarray) -> np.ndarray:
        if not self._calibration:
            return probabilities
        return Calibration(**self._calibration[mode])(probabilities, self._possible)


@functools.partial(jax.jit, static_argnums=0)
def _initial_state(model: TemporalModel, params: Params) -> Any:
    return model.initial_state(params), hmm.initial_state(Prior(**params["prior"]))


@functools.partial(jax.jit, static_argnums=(0, 1))
@full_float32()
def _advance(
    model: TemporalModel, constants: hmm.Constants, params: Params, state: Any, features: jax.Array
) -> tuple[Any, tuple[Outputs, hmm.Filtered]]:
    model_state, outputs = model.advance(params, state[0], features)
    prior = Prior(**params["prior"])
    hmm_state, filtered = hmm.filter(constants, prior, state[1], outputs["emissions"])
    return (model_state, hmm_state), (outputs, filtered)
