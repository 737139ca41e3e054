"""An encoder whose parameters are fixed."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Self

from ssst_jax.encoders import registry
from ssst_jax.encoders.precision import resolve
from ssst_jax.encoders.protocol import CachedEncoder, Encoder
from ssst_jax.encoders.runner import Runner
from ssst_jax.encoders.tuned import TunedEncoder, without_branches
from ssst_jax.runtime.types import Params
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.video.preprocess import decode_frame


@dataclasses.dataclass
class FrozenEncoder:
    """Reads its parameters only when they are needed, which with cached features is never."""

    encoder: Encoder
    read_params: Callable[[], Params]
    precision: str = "float32"
    checksum: int | None = None  # Of the parameters, if the features may be cached.
    _runner: Runner[bytes] | None = None

    @classmethod
    def of(cls, checkpoint: Checkpoint, precision: str | None = None) -> Self:
        """A checkpoint's encoder, by default at the precision that training was given."""
        encoder, holder = registry.from_json(checkpoint.record.encoder), checkpoint.encoder_holder()

        def read_params() -> Params:
            return holder.params()["encoder"]

        if not isinstance(encoder, CachedEncoder):
            return cls(encoder, read_params)
        precision = resolve(precision or checkpoint.record.precision)
        return cls(encoder, read_params, precision, holder.checksums["params"])

    @classmethod
    def pretrained(
        cls, name: str, precision: str, image_size: int | None = None
    ) -> "FrozenEncoder":
        """As `--encoder` names it. It shares cached features with the models that hold it."""
        encoder, params = registry.load_pretrained(name, image_size)
        return cls(encoder, lambda: params, resolve(precision), _checksum(params))

    def untuned(self) -> "FrozenEncoder":
        """Without any branches, whose outputs have learned from labels."""
        encoder = (
            self.encoder.trunk.base if isinstance(self.encoder, TunedEncoder) else self.encoder
        )
        params = without_branches(self.read_params())
        checksum = None if self.checksum is None else _checksum(params)
        return FrozenEncoder(encoder, lambda: params, self.precision, checksum)

    def own_checksum(self) -> int:
        """Of the encoder's parameters alone, whatever else their checkpoint holds."""
        return _checksum(self.read_params())

    @functools.cached_property
    def trunk(self) -> "FrozenEncoder | None":
        """The part of a tuned encoder that no tuning changes."""
        if not isinstance(tuned := self.encoder, TunedEncoder):
            return None

        def read_params() -> Params:
            return without_branches(self.read_params())

        return FrozenEncoder(tuned.trunk, read_params, self.precision, tuned.trunk_checksum)

    def load(self, params: Params | None = None) -> Runner[bytes]:
        """Reads the parameters, unless they are given. Every process must make the first call."""
        if not self._runner:
            params = params or self.read_params()
            self._runner = Runner(self.encoder, params, self.precision, decode_frame)
        return self._runner


def _checksum(params: Params) -> int:
    from ssst_jax.store import arrays  # Orbax is slow to import.

    return arrays.checksums({"encoder": params})["encoder"]
