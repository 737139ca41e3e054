"""What every recipe's config has. Each field of a config is also a flag of the same name."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

from ssst_jax.runtime.errors import UserError

PRECISIONS = ("auto", "float32", "bfloat16")


def setting(
    default: Any,
    text: str,
    least: float = 0,
    most: float = 1e9,
    choices: tuple[str, ...] = (),
    architecture: bool = False,
) -> Any:
    """A config's field. Those of the `architecture` shape parameters, so adapting keeps them."""
    limits = {"range": (least, most), "choices": choices}
    return dataclasses.field(
        default=default, metadata={"help": text, "architecture": architecture, **limits}
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """A recipe adds its own fields, among them a `<stage>_steps` for each of its stages."""

    recipe: ClassVar[str]

    seed: int = setting(0, "Seeds parameters, batches and augmentation.", most=2**31 - 1)
    batch_size: int = setting(32, "Examples per step, over all devices.", 1, 65536)
    checkpoint_every: int | None = setting(None, "In steps. By default, once a minute.", 1)
    precision: str = setting(
        "auto", "Of the encoder's matrix products. auto takes the faster.", choices=PRECISIONS
    )

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, choices = getattr(self, field.name), field.metadata["choices"]
            least, most = field.metadata["range"]
            kind: Any = field.type
            if not isinstance(value, kind | int if issubclass(float, kind) else kind):
                wanted = kind.__name__ if isinstance(kind, type) else kind
                raise UserError(f"{field.name}={value!r}: give a value of the type {wanted}.")
            if choices and value not in (*choices, field.default):
                raise UserError(f"--{field.name}={value}: choose one of {', '.join(choices)}.")
            if isinstance(value, int | float) and not least <= value <= most:
                raise UserError(f"--{field.name}={value}: give a value from {least} to {most:.0f}.")

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def architecture(cls) -> list[str]:
        """The settings that later stages, and adapted models, must keep."""
        fields = dataclasses.fields(cls)
        return ["recipe", *(field.name for field in fields if field.metadata["architecture"])]

    @classmethod
    def for_features(cls, given: Mapping[str, Any]) -> dict[str, Any] | None:
        """The settings with which it learns from features alone, or None if it needs frames."""
        return None

    def given_steps(self, stage: str) -> int | None:
        """None leaves the count to the amount of data."""
        return getattr(self, f"{stage}_steps")

    def values(self) -> dict[str, Any]:
        return {"recipe": self.recipe, **dataclasses.asdict(self)}
