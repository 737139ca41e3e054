"""Each recipe's causal network, from frame features to evidence about the phase."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from ssst_jax.data.samplers import Window
from ssst_jax.models import Params, causal
from ssst_jax.models.causal import MEMORY_SIZE, Memory
from ssst_jax.models.temporal import EVIDENCE_SCALE, Classifier
from ssst_jax.stored import Record


class Heard(NamedTuple):
    evidence: Any  # [T, E], for the prior.
    opinion: Any  # [T, K]: the network's own probabilities.


@dataclasses.dataclass(frozen=True)
class PaperReader:
    """Its state is the features that a window can reach, and how many of them are real."""

    SAY: ClassVar[float] = 0.0  # Its opinion is the prior's evidence, and must not count twice.

    network: Classifier
    window: Window

    def begin(self, params: Params) -> Any:
        return jnp.zeros((self.window.reach, len(params["normalizer"]["mean"]))), jnp.zeros((), int)

    def advance(self, params: Params, state: Any, features: jax.Array) -> tuple[Any, Heard]:
        (past, seen), reach, count = state, self.window.reach, len(features)
        features = jnp.concatenate([past, features])
        last: Any = reach + jnp.arange(count)
        windows = features[self.window.indices(last, reach - seen)]
        logits = jnp.asarray(self.network.apply({"params": params}, windows))
        evidence = (logits - logits.mean(axis=-1, keepdims=True)) / EVIDENCE_SCALE
        state = features[count:], jnp.minimum(seen + count, reach)
        return state, Heard(evidence, jax.nn.softmax(logits))


@dataclasses.dataclass(frozen=True)
class Dinov2Reader:
    """Its state is the operation's own look so far, and the forward GRU's."""

    SAY: ClassVar[float] = 0.6  # The power of a GRU's opinion, beside the prior's.

    own_look: float

    def begin(self, params: Params) -> Any:
        return causal.first_look(params), jnp.zeros(MEMORY_SIZE)

    def advance(self, params: Params, state: Any, features: jax.Array) -> tuple[Any, Heard]:
        look, rows = causal.describe(params, self.own_look, state[0], features)
        evidence = rows @ params["head"]["kernel"] + params["head"]["bias"]
        memory, opinion = recall("memory", params, state[1], evidence)
        return (look, memory), Heard(evidence, opinion)


def recall(name: str, params: Params, state: jax.Array, evidence: jax.Array) -> tuple[Any, Any]:
    """A GRU's next state and probabilities [T, K]. With no GRU, each frame speaks for itself."""
    centres, seen = params["prior"]["centres"], params["prior"]["start"] > 0
    if name in params:
        network = Memory(len(centres))
        state, logits = network.apply({"params": params[name]}, state, evidence, params["pace"])
    else:
        logits = -((evidence[:, None] - centres) ** 2).sum(axis=-1) / 2
    return state, jax.nn.softmax(jnp.asarray(logits), where=seen)


Reader = PaperReader | Dinov2Reader


def reader_of(record: Record) -> Reader:
    if record.settings["recipe"] == "dinov2":
        return Dinov2Reader(record.settings["own_look"])
    return PaperReader(
        Classifier(len(record.task.phases), record.settings["lstm_size"]), record.window
    )
