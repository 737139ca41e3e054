"""The recipe's settings."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

from ssst_jax.encoders import hub
from ssst_jax.recipes.config import TrainConfig, setting
from ssst_jax.runtime.errors import UserError

GIVEN_FEATURES = "given features"  # In place of an encoder's name.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Dinov2Config(TrainConfig):
    recipe: ClassVar[str] = "dinov2"

    encoder: str = setting(hub.DEFAULT, "A Hugging Face name, or a folder.", architecture=True)
    image_size: int | None = setting(
        None,
        "The side of what the encoder sees, in pixels. Smaller is faster. By default, its own.",
        *hub.IMAGE_SIZES,
        architecture=True,
    )
    encoder_layers: int = setting(
        4, "Layers whose class tokens are features.", 1, 4, architecture=True
    )
    trainable: str | None = setting(
        None,
        "What learns from labels: LDA and the HMM, the GRUs and TCNs too, or the encoder too. "
        "By default all, unless the run, or the model to adapt, has a frozen encoder.",
        choices=("head", "temporal", "all"),
    )
    tuned_blocks: int = setting(2, "The encoder's last blocks, which each branch copies.", 1, 64)
    encoder_steps: int | None = setting(None, "Of tuning. By default, one pass.", 1)
    encoder_learning_rate: float = setting(3e-4, "Of tuning.")
    encoder_ranking: float = setting(0.5, "The ranking task's weight, given unlabelled videos.")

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
    classifier_steps: int | None = setting(None, "By default, by the labels.", 1)
    classifier_learning_rate: float = setting(2e-2, "Of the GRUs.")
    tcn: bool = setting(True, "Mixes in temporal convolutional networks, as far as they help.")
    motion: bool = setting(True, "Gives the motion between samples a TCN of its own.")
    prior: bool = setting(True, "Filters online predictions by the workflow prior, an HMM.")
    drift: float = setting(0.15, "The variance of the HMM's per-segment offset.", most=10)

    @classmethod
    def for_features(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        fixed: dict[str, Any] = {"encoder": GIVEN_FEATURES, "image_size": None, "motion": False}
        fixed["encoder_layers"] = 1
        needing = [name for name in fixed if given.get(name, fixed[name]) != fixed[name]]
        if needing := needing or ["trainable=all"] * (given.get("trainable") == "all"):
            raise UserError(f"--{needing[0]} needs video, and --features has none. Leave it out.")
        return {**given, **fixed, "trainable": given.get("trainable") or "temporal"}
