"""The recipe's settings."""

import dataclasses
from typing import ClassVar

from ssst_jax.recipes.config import TrainConfig, setting

IMAGE_SIZE = 64  # What the encoder sees,
FRAME_SIZE = 72  # cropped from a frame of this size.
DRIFT = 0.15


@dataclasses.dataclass(frozen=True, kw_only=True)
class PaperConfig(TrainConfig):
    recipe: ClassVar[str] = "paper"

    width: int = setting(64, "Channels of the encoder's first layer.", 1, 512, architecture=True)
    gan_steps: int | None = setting(None, "By default, 16 passes over the frames.", 1)
    gan_learning_rate: float = setting(2e-4, "Adam's.")
    l1_weight: float = setting(100.0, "Of the GAN's L1 loss, beside its cross-entropy.")
    gan_jitter: float = setting(1.0, "The strength of the GAN's colour jitter and cutout.", most=2)

    # None, in the `spatial` model, leaves the LSTM out.
    lstm_size: int | None = setting(128, "The LSTM's hidden units.", 1, 4096, architecture=True)
    sorter_steps: int | None = setting(None, "By default, 5 pairs per frame.", 1)
    sorter_learning_rate: float = setting(1e-3, "RMSprop's.")

    context: int = setting(16, "Frames that the classifier reads.", 1, 1024, architecture=True)
    context_seconds: float | None = setting(
        None,
        "How far back the oldest of them lies. By default, one typical labelled segment.",
        most=3600,
        architecture=True,
    )
    classifier_steps: int | None = setting(None, "By default, 6 passes over the labels.", 1)
    classifier_learning_rate: float = setting(4e-3, "SGD's.")
    weight_decay: float = setting(0.06, "Of the softmax, given 32 labelled videos. Fewer get more.")
    trainable: str = setting(
        "head",
        "What learns from labels: the softmax, the LSTM too, or the encoder too.",
        choices=("head", "temporal", "all"),
    )
    prior: bool | None = setting(None, "Filters online predictions by an HMM, unless --noprior.")
    drift: float | None = setting(
        None, f"The variance of the HMM's per-segment offset. By default, {DRIFT}.", most=10
    )
