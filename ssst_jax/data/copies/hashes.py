"""A *hash* is the 64 signs of one sample's change, or 0 where the picture is still."""

import dataclasses
import functools

import numpy as np

from ssst_jax.data.copies.changes import FREQUENCIES

_CHANCE_DEVIATIONS, _HIGHEST_CHANCE = 2.5, 0.7


@dataclasses.dataclass(frozen=True, eq=False)
class Hashes:
    """The hashes and mean colours of a recording's samples 0, `stride`, 2 `stride` and so on."""

    values: np.ndarray  # uint64 [N].
    colours: np.ndarray  # uint8 [N, 3].
    stride: int = 1

    @classmethod
    def of(cls, described: np.ndarray, stride: int = 1) -> "Hashes":
        """Takes what `changes.describe` gives."""
        bits = np.packbits(described["change"][::stride] > 0, axis=1, bitorder="little")
        return cls(np.frombuffer(bits.tobytes(), "<u8"), described["colour"][::stride], stride)

    @property
    def moving_samples(self) -> int:
        return int(np.count_nonzero(self.values)) * self.stride

    @functools.cached_property
    def novelty(self) -> np.ndarray:
        """How far each hash is a distinct change, not the last one continued: [N], 0 to 1."""
        flips = np.bitwise_count(self.values ^ np.append(np.uint64(0), self.values[:-1]))
        return np.minimum(1, flips / (FREQUENCIES / 2)) * (self.values > 0)

    @functools.cached_property
    def chance(self) -> float:
        """The similarity that unrelated moments may reach: high where movements repeat."""
        moving = self.values[self.values > 0]
        spread_out = moving[:: 1 + len(moving) // 128]
        first, second = np.triu_indices(len(spread_out), 5)
        if not len(first):
            return _HIGHEST_CHANCE
        flips = np.bitwise_count(spread_out[first] ^ spread_out[second])
        similarity = 1 - flips / (FREQUENCIES / 2)
        deviation = (np.mean(np.square(similarity**2)) / 3) ** 0.25  # The tails count most.
        return min(_HIGHEST_CHANCE, _CHANCE_DEVIATIONS * deviation)
