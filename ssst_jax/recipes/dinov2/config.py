"""The recipe's settings."""

import dataclasses
from typing import ClassVar

from ssst_jax.recipes.config import TrainConfig, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Dinov2Config(TrainConfig):
    recipe: ClassVar[str] = "dinov2"

    encoder: str = setting(
        "facebook/dinov2-small", "A Hugging Face name, or a folder.", architecture=True
    )
    encoder_layers: int = setting(
        4, "Layers whose class tokens are features.", 1, 4, architecture=True
    )
    trainable: str = setting(
        "temporal",
        "What learns from labels: LDA and the HMM, the GRUs too, or the encoder too.",
        choices=("head", "temporal", "all"),
    )
    tuned_blocks: int = setting(4, "The last blocks, which --trainable=all tunes.", 1, 64)
    encoder_steps: int | None = setting(None, "Of tuning. By default, 3 passes.", 1)
    encoder_learning_rate: float = setting(2e-5, "Of tuning.")

    ranked_frames: int = setting(8, "Frames that the sorter ranks at once.", 2, 256)
    sorter_steps: int | None = setting(None, "By default, one list per frame.", 1)
    sorter_learning_rate: float = setting(2e-3, "AdamW's.")

    own_look: float = setting(
        0.35,
        "Running-mean subtraction: the share of a video's mean so far to take off its features.",
        most=1,
        architecture=True,
    )
    self_training: int = setting(3, "Rounds of labelling the unlabelled videos.", most=20)
    splicing: float = setting(0.7, "The chance of taking a segment from any video.", most=1)
    classifier_steps: int | None = setting(None, "Of the GRUs. By default, by the labels.", 1)
    classifier_learning_rate: float = setting(2e-2, "AdamW's.")
    prior: bool = setting(True, "Filters online predictions by the workflow prior, an HMM.")
    drift: float = setting(0.15, "The variance of the HMM's per-segment offset.", most=10)
