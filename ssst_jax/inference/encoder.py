"""Finds the frozen encoder behind a checkpoint."""

from ssst_jax.inference.backbone import Backbone
from ssst_jax.models import Params
from ssst_jax.models.precision import resolve
from ssst_jax.training.checkpoints import Checkpoint
from ssst_jax.video.preprocess import decode_frame


class FrameEncoder:
    """Knows which encoder it is before it reads any parameters, which a cache may make needless."""

    def __init__(self, checkpoint: Checkpoint, precision: str | None = None) -> None:
        self._holder = checkpoint.encoder_holder()
        self.checksum = self._holder.checksums["params"]
        self.pretrained = checkpoint.record.settings["recipe"] == "dinov2"
        self.precision = (
            resolve(precision or checkpoint.record.precision) if self.pretrained else "float32"
        )
        self._loaded: Backbone[bytes] | None = None

    def load(self, params: Params | None = None) -> Backbone[bytes]:
        """Reads the parameters, unless the checkpoint's own `params` hold them."""
        if not self._loaded:
            holding = params if params and "encoder" in params else self._holder.params()
            self._loaded = Backbone(
                holding["encoder"], self.pretrained, self.precision, decode_frame
            )
        return self._loaded
