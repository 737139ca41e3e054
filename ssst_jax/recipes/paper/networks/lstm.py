"""An LSTM that projects all steps at once, and scans only the recurrence."""

import flax.linen as nn
import jax
import jax.numpy as jnp

TEMPORAL_INIT = nn.initializers.normal(0.01)
_UNROLL = 16  # The default window. With no loop around it, a CPU takes a third less time.


class Lstm(nn.Module):
    """Gates are in the order input, forget, cell, output. The forget gate is offset by 1."""

    size: int

    @nn.compact
    def __call__(self, sequences: jax.Array) -> jax.Array:
        """[B, T, D] -> the output after the last step, [B, size]."""
        projected = nn.Dense(4 * self.size, kernel_init=TEMPORAL_INIT, name="input")(sequences)
        recurrent = self.param("recurrent", TEMPORAL_INIT, (self.size, 4 * self.size))

        def step(
            state: tuple[jax.Array, jax.Array], gates: jax.Array
        ) -> tuple[tuple[jax.Array, jax.Array], None]:
            hidden, cell = state
            write, keep, update, read = jnp.split(gates + hidden @ recurrent, 4, axis=-1)
            cell = nn.sigmoid(keep + 1) * cell + nn.sigmoid(write) * jnp.tanh(update)
            return (nn.sigmoid(read) * jnp.tanh(cell), cell), None

        zeros = jnp.zeros((len(sequences), self.size))
        (hidden, _), _ = jax.lax.scan(
            step, (zeros, zeros), projected.swapaxes(0, 1), unroll=_UNROLL
        )
        return hidden
