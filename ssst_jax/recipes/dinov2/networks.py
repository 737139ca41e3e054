"""The recipe's networks over frame features: the ranker, the GRU and the TCN."""

import flax.linen as nn
import jax
import jax.numpy as jnp

# The names of the two GRUs' subtrees in a checkpoint. Only offline predictions use the second.
FORWARD_GRU, BACKWARD_GRU = "memory", "hindsight"
_SMALL = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


class Ranker(nn.Module):
    """Scores how late in its operation a frame is."""

    size: int = 64

    @nn.compact
    def __call__(self, whitened: jax.Array) -> jax.Array:
        """[..., C] -> [...]."""
        hidden = nn.Dense(self.size, kernel_init=nn.initializers.normal(0.05), name="hidden")
        score = nn.Dense(1, False, kernel_init=nn.initializers.normal(0.1), name="score")
        return score(nn.gelu(hidden(whitened)))[..., 0]


class Gru(nn.Module):
    """A GRU whose state runs through a whole operation, and a linear layer on that state."""

    phase_count: int
    size: int = 32

    @nn.compact
    def __call__(
        self, state: jax.Array, emissions: jax.Array, step_size: float | jax.Array = 1.0
    ) -> tuple[jax.Array, jax.Array]:
        """[..., H], [T, ..., E] -> the last state, and logits [T, ..., K].

        Training shortens operations to one length. `step_size` scales each update of the state, so
        that the GRU keeps its time scale at the real length.
        """
        embedded = nn.tanh(nn.Dense(self.size, name="embed")(emissions))
        projected = nn.Dense(3 * self.size, name="input")(embedded)
        recurrent = self.param("recurrent", nn.initializers.normal(0.1), (self.size, 3 * self.size))

        def step(state: jax.Array, gates: jax.Array) -> tuple[jax.Array, jax.Array]:
            update, reset, new = jnp.split(gates, 3, axis=-1)
            state_update, state_reset, state_new = jnp.split(state @ recurrent, 3, axis=-1)
            candidate = jnp.tanh(new + nn.sigmoid(reset + state_reset) * state_new)
            # The offset of -2 makes the untrained update gate keep most of the state.
            state += step_size * nn.sigmoid(update + state_update - 2) * (candidate - state)
            return state, state

        state, states = jax.lax.scan(step, state, projected)
        head = nn.Dense(self.phase_count, kernel_init=nn.initializers.zeros, name="head")
        return state, head(states)


class Tcn(nn.Module):
    """A causal temporal convolutional network: residual layers whose dilations double."""

    phase_count: int
    layers: int
    size: int = 48
    dropout: float = 0.0  # Of whole channels.

    def initial_state(self, stride: int = 1) -> list[jax.Array]:
        """The past inputs that each layer can reach. Dilations are in units of `stride` samples."""
        return [jnp.zeros((2 * stride * 2**layer, self.size)) for layer in range(self.layers)]

    @nn.compact
    def __call__(
        self, state: list[jax.Array], inputs: jax.Array
    ) -> tuple[list[jax.Array], jax.Array, jax.Array]:
        """[..., T, C] -> the next state, the last layer's outputs [..., T, H], and the logits."""
        drop = nn.Dropout(self.dropout, broadcast_dims=(-2,), deterministic=False)
        x, count, following = nn.Dense(self.size, name="input")(inputs), inputs.shape[-2], []
        for layer, past in enumerate(state):
            reach = past.shape[-2]
            known = jnp.concatenate([jnp.broadcast_to(past, (*x.shape[:-2], *past.shape)), x], -2)
            taps = [known[..., lag : lag + count, :] for lag in (0, reach // 2, reach)]
            hidden = nn.relu(nn.Dense(self.size, name=f"dilated{layer}")(jnp.concatenate(taps, -1)))
            x += nn.Dense(self.size, kernel_init=_SMALL, name=f"mixing{layer}")(drop(hidden))
            following.append(known[..., count:, :])
        return following, x, nn.Dense(self.phase_count, kernel_init=_SMALL, name="head")(drop(x))
