"""Stage 2: an LSTM learns time by saying whether two frames are in order."""

import dataclasses

import jax
import jax.numpy as jnp
import optax

from ssst_jax.recipes.paper.networks.temporal import Sorter
from ssst_jax.runtime.types import Params
from ssst_jax.training.stage import Batch, Metrics, Stage


@dataclasses.dataclass(frozen=True)
class SorterStage(Stage):
    """A batch holds normalised features [B, 2, C], and 1 for each pair in order."""

    input_size: int
    lstm_size: int
    sorter_learning_rate: float

    @property
    def trained(self) -> tuple[str, ...]:
        return ("lstm", "order")

    def init_params(self, key: jax.Array) -> Params:
        pairs = jnp.zeros((1, 2, self.input_size))
        return dict(Sorter(self.lstm_size).init(key, pairs)["params"])

    def optimizer(self) -> optax.GradientTransformation:
        return optax.rmsprop(self.sorter_learning_rate)

    def loss(self, params: Params, batch: Batch, key: jax.Array) -> tuple[jax.Array, Metrics]:
        logits = jnp.asarray(Sorter(self.lstm_size).apply({"params": params}, batch.inputs))
        loss = optax.sigmoid_binary_cross_entropy(logits, batch.targets).mean()
        return loss, {"accuracy": 100 * jnp.mean((logits > 0) == batch.targets)}
