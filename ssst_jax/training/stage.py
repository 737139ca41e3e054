"""The stage protocol: a state, and one pure gradient step."""

import abc
import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax

from ssst_jax.runtime.float32 import full_float32
from ssst_jax.runtime.types import Params

type Metrics = dict[str, jax.Array]


class Batch(NamedTuple):
    inputs: Any  # [B, ...]
    targets: Any = None  # [B, ...]


class State(NamedTuple):
    step: jax.Array
    key: jax.Array  # Never changes: each step folds its own number in.
    params: Params
    optimizer: optax.OptState

    def to_parts(self) -> dict[str, Any]:
        """As a checkpoint holds it: NumPy arrays, with the parameters apart from the rest."""
        training = jax.device_get(self)._asdict()
        return {"params": training.pop("params"), "training": training}

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> "State":
        return cls(params=parts["params"], **parts["training"])


class Stage(abc.ABC):
    """Subclasses are frozen dataclasses of hyperparameters, so `jit` can take them as static."""

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """The stage whose fields have the values that `settings` gives under their names."""
        return cls(
            **{name: settings[name] for name in inspect.get_annotations(cls) if name in settings}
        )

    @property
    @abc.abstractmethod
    def trained(self) -> tuple[str, ...]:
        """The subtrees that learn. The rest pass through each step untouched."""

    @abc.abstractmethod
    def init_params(self, key: jax.Array) -> Params:
        """Random parameters."""

    @abc.abstractmethod
    def optimizer(self) -> optax.GradientTransformation:
        """How those subtrees learn."""

    @abc.abstractmethod
    def loss(self, params: Params, batch: Batch, key: jax.Array) -> tuple[jax.Array, Metrics]:
        """What to minimise, and what else to log."""

    def init(self, key: jax.Array, inherited: Params) -> State:
        """The state at step 0, with `inherited` subtrees in place of random ones."""
        params_key, steps_key = jax.random.split(key)
        params = self.init_params(params_key) | inherited
        optimizer = self.optimizer().init({name: params[name] for name in self.trained})
        return State(jnp.zeros((), int), steps_key, params, optimizer)

    @full_float32()
    def gradients(self, params: Params, batch: Batch, key: jax.Array) -> tuple[Params, Metrics]:
        """Of the subtrees that learn. The metrics include the loss."""
        (loss, metrics), gradients = jax.value_and_grad(
            lambda learning: self.loss(params | learning, batch, key), has_aux=True
        )({name: params[name] for name in self.trained})
        return gradients, {"loss": loss, **metrics}

    def step(self, state: State, batch: Batch) -> tuple[State, Metrics]:
        key = jax.random.fold_in(state.key, state.step)
        gradients, metrics = self.gradients(state.params, batch, key)
        learning = {name: state.params[name] for name in self.trained}
        updates, optimizer = self.optimizer().update(gradients, state.optimizer, learning)
        params = state.params | optax.apply_updates(learning, updates)
        return State(state.step + 1, state.key, params, optimizer), metrics


@dataclasses.dataclass(frozen=True)
class Together(Stage):
    """Named stages that train different subtrees. A batch holds each one's, under its name."""

    stages: tuple[tuple[str, Stage], ...]

    @property
    def trained(self) -> tuple[str, ...]:
        return tuple(subtree for _, stage in self.stages for subtree in stage.trained)

    def init_params(self, key: jax.Array) -> Params:
        return {k: v for _, stage in self.stages for k, v in stage.init_params(key).items()}

    def optimizer(self) -> optax.GradientTransformation:
        owners = {subtree: name for name, stage in self.stages for subtree in stage.trained}
        return optax.partition({name: stage.optimizer() for name, stage in self.stages}, owners)

    def loss(self, params: Params, batch: Batch, key: jax.Array) -> tuple[jax.Array, Metrics]:
        total = jnp.zeros(())
        metrics: Metrics = {}
        for name, stage in self.stages:
            loss, own = stage.loss(params, Batch(batch.inputs[name], batch.targets[name]), key)
            total, metrics = total + loss, metrics | own
        return total, metrics


def falling(rate: float, scale: int) -> optax.Schedule:
    """A learning rate that falls with the step alone, so that a finished run can be extended."""
    return lambda step: rate / jnp.sqrt(1 + step / scale)


def accuracy(logits: jax.Array, phases: jax.Array) -> jax.Array:
    """[..., K], [...] -> percent."""
    return 100 * jnp.mean(logits.argmax(axis=-1) == phases)
