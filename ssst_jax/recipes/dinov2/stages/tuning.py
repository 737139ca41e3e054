"""Stage 1: branches of the pre-trained encoder learn the phases, and the order of frames."""

import dataclasses

import jax
import jax.numpy as jnp
import optax

from ssst_jax.encoders.protocol import PretrainedEncoder
from ssst_jax.encoders.tuned import probed
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.runtime.types import Params
from ssst_jax.training.stage import Batch, Metrics, Stage, State, falling

_PROBE_RATE = 2e-3
_WARM_UP_STEPS = 10  # The probe learns first, so that its early errors do not reach the blocks.
_DECAY_STEPS = 30
_KEPT_TOKENS = 0.75


@dataclasses.dataclass(frozen=True)
class TuningStage(Stage):
    """A batch holds the trunk's tokens [B, F, N, C], for each of the F branches.

    Its targets [B, F, 3] are each frame's phase, video and sample. `encoder` is inherited whole.
    """

    base: PretrainedEncoder
    encoder_learning_rate: float
    encoder_ranking: float
    precision: str

    @property
    def trained(self) -> tuple[str, ...]:
        return ("branches",)

    def init_params(self, key: jax.Array) -> Params:
        return {}

    def init(self, key: jax.Array, inherited: Params) -> State:
        state = super().init(key, inherited["encoder"])
        return state._replace(params=inherited)

    def step(self, state: State, batch: Batch) -> tuple[State, Metrics]:
        """The subtree that learns lies inside `encoder`."""
        state, metrics = super().step(state._replace(params=state.params["encoder"]), batch)
        return state._replace(params={"encoder": state.params}), metrics

    def optimizer(self) -> optax.GradientTransformation:
        def groups(params: Params) -> Params:
            return jax.tree.map_with_path(lambda path, _: path[2].key == "blocks", params)

        def rate(step: jax.Array) -> jax.Array:
            falls = falling(self.encoder_learning_rate, _DECAY_STEPS)
            return falls(step) * jnp.minimum(1, step / _WARM_UP_STEPS)

        blocks, probes = optax.adam(rate), optax.adam(falling(_PROBE_RATE, _DECAY_STEPS))
        return optax.partition({True: blocks, False: probes}, groups)

    def loss(self, params: Params, batch: Batch, key: jax.Array) -> tuple[jax.Array, Metrics]:
        count = batch.inputs.shape[2] - 1
        kept = 1 + jax.random.permutation(key, count)[: round(_KEPT_TOKENS * count)]
        tokens = batch.inputs[:, :, jnp.pad(kept, (1, 0))].astype(jnp.float32)
        found = [
            self._branch_loss(branch, tokens[:, fold], *batch.targets[:, fold].T)
            for fold, (_, branch) in enumerate(sorted(params["branches"].items()))
        ]
        loss, accuracy = jnp.array(found).mean(axis=0)
        return loss, {"accuracy": accuracy}

    def _branch_loss(
        self,
        branch: Params,
        tokens: jax.Array,
        phases: jax.Array,
        videos: jax.Array,
        samples: jax.Array,
    ) -> tuple[jax.Array, jax.Array]:
        """The loss and the accuracy. Every two frames of one video are ranked by time."""
        logits, vectors = probed(self.base, branch, tokens, self.precision)
        targets = optax.smooth_labels(jax.nn.one_hot(phases, logits.shape[1]), 0.1)
        labelled = phases != UNLABELLED
        loss = _mean(optax.softmax_cross_entropy(logits, targets), labelled)
        ranks = vectors @ branch["rank"]
        ordered = (videos[:, None] == videos) & (samples[:, None] < samples)
        loss += self.encoder_ranking * _mean(jax.nn.softplus(ranks[:, None] - ranks), ordered)
        return loss, 100 * _mean(logits.argmax(axis=1) == phases, labelled)


def _mean(values: jax.Array, where: jax.Array) -> jax.Array:
    return (values * where).sum() / jnp.maximum(1, where.sum())
