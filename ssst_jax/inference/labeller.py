"""Joins a recipe's network and the workflow prior into each phase's probability."""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import numpy as np

from ssst_jax.inference import chunks
from ssst_jax.inference.readers import Heard, Reader, reader_of, recall
from ssst_jax.models import Params, prior
from ssst_jax.models.causal import MEMORY_SIZE
from ssst_jax.stored import Record

_DOUBT = 0.05  # Added to an opinion, so that a GRU cannot veto an order that it never saw.


class _Outputs(NamedTuple):
    heard: Heard
    filtered: Any  # [T, K], as `prior.follow` gives them.
    entered: Any


@functools.partial(jax.jit, static_argnums=0)
def _begin(reader: Reader, params: Params) -> Any:
    return reader.begin(params), prior.begin(prior.Prior(**params["prior"]))


@functools.partial(jax.jit, static_argnums=0)
def _advance(reader: Reader, params: Params, state: Any, features: Any) -> tuple[Any, _Outputs]:
    with jax.default_matmul_precision("float32"):
        own, heard = reader.advance(params, state[0], features)
    belief, followed = prior.follow(prior.Prior(**params["prior"]), state[1], heard.evidence)
    return (own, belief), _Outputs(heard, *followed)


_hindsight = jax.jit(functools.partial(recall, "hindsight"))


class Labeller:
    """All of a trained model that comes after its encoder."""

    def __init__(self, record: Record, params: Params) -> None:
        self._reader, self._filtering = reader_of(record), record.settings["prior"]
        self._params = jax.device_put({name: params[name] for name in params if name != "encoder"})
        self._advance = functools.partial(_advance, self._reader, self._params)
        self._say = self._reader.SAY if "memory" in params else 0.0
        self._phase_count = len(record.task.phases)

    def label(self, features: Iterable[np.ndarray], offline: bool) -> np.ndarray:
        """A recording's features, each [D] -> probabilities [T, K]."""
        remaining = iter(features)
        if (first := next(remaining, None)) is None:
            return np.zeros((0, self._phase_count), np.float32)
        rows = itertools.chain([first], remaining)
        outputs = chunks.scan(self._advance, _begin(self._reader, self._params), rows)
        return self._offline(outputs) if offline else self._online(outputs)

    def follower(self) -> Callable[[np.ndarray], np.ndarray]:
        """A call that takes each of a recording's features [D], and gives probabilities [K]."""
        state = _begin(self._reader, self._params)

        def label(features: np.ndarray) -> np.ndarray:
            nonlocal state
            state, outputs = self._advance(state, features[None])
            return self._online(jax.tree.map(np.array, outputs))[0]

        return label

    def _online(self, outputs: _Outputs) -> np.ndarray:
        if not self._filtering:
            return outputs.heard.opinion
        return self._joined(outputs.filtered, outputs.heard.opinion)

    def _offline(self, outputs: _Outputs) -> np.ndarray:
        workflow = prior.Prior(**self._params["prior"])
        smoothed = prior.smooth(workflow, outputs.filtered, outputs.entered)
        if not self._say:
            return smoothed
        recall_back = functools.partial(_hindsight, self._params)
        start = np.zeros(MEMORY_SIZE, np.float32)
        hindsight = chunks.scan(recall_back, start, outputs.heard.evidence[::-1])[::-1]
        return self._joined(smoothed, outputs.heard.opinion, hindsight)

    def _joined(self, probabilities: np.ndarray, *opinions: np.ndarray) -> np.ndarray:
        for opinion in opinions:
            probabilities = probabilities * (opinion + _DOUBT) ** self._say
        return probabilities / probabilities.sum(axis=1, keepdims=True)
