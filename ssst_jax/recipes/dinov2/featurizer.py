"""What the classifier reads of a frame: its features, whitened, less a running mean."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.recipes.dinov2.networks import Ranker
from ssst_jax.runtime.types import Params
from ssst_jax.temporal import chunks
from ssst_jax.temporal.pca import whiten
from ssst_jax.temporal.running_mean import RunningMean


@dataclasses.dataclass(frozen=True)
class Featurizer:
    """A row is a frame's whitened features, any rank, and any branches' mean logits [K]."""

    subtracted: float  # The share of the running mean.
    branches: int = 0
    logits: int = 0  # K, or 0 with no branches.
    logits_subtracted: float = 0.0

    def initial_state(self, params: Params) -> RunningMean:
        size = params["normalizer"]["projection"].shape[1] + ("ranker" in params) + self.logits
        return RunningMean.initial(size)

    def advance(
        self, params: Params, running: RunningMean, features: jax.Array
    ) -> tuple[RunningMean, jax.Array]:
        """Consecutive samples' features [T, D] -> rows [T, C]."""
        parts = [whitened := whiten(params["normalizer"], features)]
        if ranker := params.get("ranker"):
            parts.append(Ranker(len(ranker["hidden"]["bias"])).apply({"params": ranker}, whitened))
        if self.branches:
            logits = self._logits(features).astype(float).mean(axis=1)
            parts.append(logits - logits.mean(axis=1, keepdims=True))
        rows = jnp.column_stack(parts)
        sizes = rows.shape[1] - self.logits, self.logits
        running, means = running.advance(rows)
        return running, rows - np.repeat([self.subtracted, self.logits_subtracted], sizes) * means

    def __call__(self, params: Params, features: np.ndarray, fold: int | None = None) -> np.ndarray:
        """A whole recording's rows. Given its fold, only the branch that held it out counts."""
        if self.branches and fold is not None:
            own = np.tile(self._logits(features)[:, fold], self.branches)
            features = np.hstack([own, features[:, own.shape[1] :]])
        advance = functools.partial(_advance, self, jax.device_put(params))
        return chunks.scan(advance, self.initial_state(params), features)

    def _logits(self, features: jax.Array | np.ndarray) -> jax.Array | np.ndarray:
        """[T, D] -> [T, branches, K]."""
        return features[:, : self.branches * self.logits].reshape(-1, self.branches, self.logits)


_advance = jax.jit(Featurizer.advance, static_argnums=0)
