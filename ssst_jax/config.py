"""Frozen settings. Each field of `TrainConfig` is also a flag of the same name."""

import dataclasses
import functools
import itertools
import re
from typing import Any

from ssst_jax.runtime.errors import UserError

IMAGE_SIZE = 64  # What the paper's encoder sees,
FRAME_SIZE = 72  # cropped from a frame of this size.
READ_LAYERS = 4  # Of DINOv2, whose class tokens make a frame's features.
STAGES = {"paper": ("gan", "sorter", "classifier"), "dinov2": ("encoder", "sorter", "classifier")}
STAGE_NAMES = tuple(
    dict.fromkeys(itertools.chain(*zip(*STAGES.values(), strict=True)))
)  # In order.
PRECISIONS = ("auto", "float32", "bfloat16")
# The settings that `--init_from` takes from the model, since they shape its parameters.
ARCHITECTURE = (
    *("recipe", "width", "lstm_size", "context", "context_seconds"),
    *("encoder", "encoder_layers", "own_look"),
)

_RECIPE_DEFAULTS: dict[str, dict[str, Any]] = {
    "paper": {
        "sorter_learning_rate": 1e-3,
        "classifier_learning_rate": 4e-3,
        "trainable": "head",
        "prior": False,
        "drift": 0.0,
    },
    "dinov2": {
        "sorter_learning_rate": 2e-3,
        "classifier_learning_rate": 2e-2,
        "trainable": "temporal",
        "prior": True,
        "drift": 0.15,
    },
}


@dataclasses.dataclass(frozen=True)
class ClusterConfig:
    """This process's place among several. With none given, JAX asks Slurm or the TPU pod."""

    coordinator: str | None = None
    process_count: int | None = None
    process_id: int | None = None

    def __post_init__(self) -> None:
        if dataclasses.astuple(self) == (None, None, None):
            return
        if self.process_id not in range(self.process_count or 0) or not re.fullmatch(
            r".+:\d{1,5}", self.coordinator or ""
        ):
            raise UserError(
                "Give --coordinator=HOST:PORT, --process_count=N and --process_id=0..N-1."
            )


def _setting(
    default: Any,
    text: str,
    least: float = 0,
    most: float = 1e9,
    choices: tuple[str, ...] = (),
    recipe: str | None = None,
) -> Any:
    metadata = {"help": text, "range": (least, most), "choices": choices, "recipe": recipe}
    return dataclasses.field(default=default, metadata=metadata)


_paper = functools.partial(_setting, recipe="paper")
_dinov2 = functools.partial(_setting, recipe="dinov2")


@dataclasses.dataclass(frozen=True)
class TrainConfig:
    """How to train. None follows the recipe, or for a step count the amount of data."""

    recipe: str = _setting(
        "paper", "The paper's method, or the more accurate dinov2.", choices=tuple(STAGES)
    )
    seed: int = _setting(0, "Seeds parameters, batches and augmentation.", most=2**31 - 1)
    batch_size: int = _setting(32, "Examples per step, over all devices.", 1, 65536)
    checkpoint_every: int | None = _setting(None, "In steps. By default, once a minute.", 1)
    precision: str = _setting(
        "auto", "Of the GAN's and DINOv2's products. auto takes the faster.", choices=PRECISIONS
    )

    sorter_steps: int | None = _setting(None, "By default, by the amount of video.", 1)
    sorter_learning_rate: float | None = _setting(None, "By default, the recipe's.")
    classifier_steps: int | None = _setting(None, "By default, by the amount of labels.", 1)
    classifier_learning_rate: float | None = _setting(None, "By default, the recipe's.")
    trainable: str | None = _setting(
        None,
        "What learns from labels: the head (paper's default), the recurrent network too (dinov2's "
        "default), or the encoder too.",
        choices=("head", "temporal", "all"),
    )
    prior: bool | None = _setting(
        None, "Filters online predictions by the workflow prior. By default, for dinov2 alone."
    )
    drift: float | None = _setting(
        None, "The prior's variance of a stretch's own look. By default, the recipe's.", most=10
    )

    width: int = _paper(64, "Channels of the encoder's first layer.", 1, 512)
    lstm_size: int = _paper(128, "The LSTM's hidden units.", 1, 4096)
    context: int = _paper(16, "Frames that the classifier reads.", 1, 1024)
    context_seconds: float = _paper(300.0, "How far back the oldest lies.", most=3600)
    gan_steps: int | None = _paper(None, "By default, 16 passes over the frames.", 1)
    gan_learning_rate: float = _paper(2e-4, "Adam's.")
    l1_weight: float = _paper(100.0, "Of the GAN's L1 loss, beside its cross-entropy.")
    gan_jitter: float = _paper(1.0, "Of the GAN's colour jitter and cutout.", most=2)
    weight_decay: float = _paper(0.06, "Of the classifier's head.")

    encoder: str = _dinov2("facebook/dinov2-small", "A Hugging Face name, or a folder.")
    encoder_layers: int = _dinov2(
        READ_LAYERS, "Layers whose class tokens are features.", 1, READ_LAYERS
    )
    tuned_blocks: int = _dinov2(4, "Last blocks that --trainable=all tunes.", 1, 64)
    encoder_steps: int | None = _dinov2(None, "Of tuning. By default, 3 passes.", 1)
    encoder_learning_rate: float = _dinov2(2e-5, "Of tuning.")
    ranked_frames: int = _dinov2(8, "Frames that the sorter ranks at once.", 2, 256)
    own_look: float = _dinov2(0.35, "Share of the running mean to take off.", most=1)
    splicing: float = _dinov2(0.7, "Chance of taking a stretch from elsewhere.", most=1)
    self_training: int = _dinov2(3, "Rounds of labelling unlabelled videos.", most=20)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, choices = getattr(self, field.name), field.metadata["choices"]
            least, most = field.metadata["range"]
            if choices and value not in (*choices, None):
                raise UserError(f"--{field.name}={value}: choose one of {', '.join(choices)}.")
            if isinstance(value, int | float) and not least <= value <= most:
                raise UserError(f"--{field.name}={value}: give a value from {least} to {most:.0f}.")

    def given_steps(self, stage: str) -> int | None:
        return getattr(self, f"{stage}_steps")

    def values(self) -> dict[str, Any]:
        """Every setting by name, with the recipe's defaults filled in."""
        values, defaults = dataclasses.asdict(self), _RECIPE_DEFAULTS[self.recipe]
        return values | {name: value for name, value in defaults.items() if values[name] is None}
