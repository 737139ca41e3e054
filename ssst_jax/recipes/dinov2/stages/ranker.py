"""Stage 2: a network learns time by ranking several frames of one video."""

import dataclasses

import jax
import jax.numpy as jnp
import optax

from ssst_jax.recipes.dinov2.networks import Ranker
from ssst_jax.runtime.types import Params
from ssst_jax.training.stage import Batch, Metrics, Stage

_NOISE = 1.5  # On whitened features. With less, it memorises each video.


def plackett_luce(scores: jax.Array) -> jax.Array:
    """The negative log-likelihood that frames [..., N], earliest first, are drawn latest first."""
    return (jax.lax.cumlogsumexp(scores, axis=scores.ndim - 1) - scores).sum(axis=-1)


@dataclasses.dataclass(frozen=True)
class RankerStage(Stage):
    """A batch holds lists of whitened features [B, N, C], each in time order."""

    components: int
    sorter_learning_rate: float

    @property
    def trained(self) -> tuple[str, ...]:
        return ("ranker",)

    def init_params(self, key: jax.Array) -> Params:
        return {"ranker": Ranker().init(key, jnp.zeros(self.components))["params"]}

    def optimizer(self) -> optax.GradientTransformation:
        return optax.adamw(self.sorter_learning_rate, weight_decay=1.0)

    def loss(self, params: Params, batch: Batch, key: jax.Array) -> tuple[jax.Array, Metrics]:
        noisy = batch.inputs + _NOISE * jax.random.normal(key, batch.inputs.shape)
        scores = jnp.asarray(Ranker().apply({"params": params["ranker"]}, noisy))
        earlier, later = jnp.triu_indices(scores.shape[1], k=1)
        accuracy = 100 * jnp.mean(scores[:, earlier] < scores[:, later])
        return plackett_luce(scores).mean() / scores.shape[1], {"accuracy": accuracy}
