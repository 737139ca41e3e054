"""The recipe's parts, behind the protocol."""

from typing import TYPE_CHECKING

from ssst_jax.recipes.dinov2.ablations import FROZEN, ON_FEATURES, TUNED
from ssst_jax.recipes.dinov2.config import GIVEN_FEATURES, Dinov2Config
from ssst_jax.recipes.protocol import Ablation, Curves, Predictor, Recipe
from ssst_jax.runtime.types import Params

if TYPE_CHECKING:
    from ssst_jax.recipes.planning import Planner
    from ssst_jax.store.record import Record


class Dinov2Recipe(Recipe):
    config = Dinov2Config
    stages = ("encoder", "sorter", "classifier")
    adapted_stages = ("encoder", "classifier")
    control = "dinov2"
    curves = (
        Curves("Sorter: training loss", "sorter", ("loss",)),
        Curves("Sorter: training accuracy, %", "sorter", ("accuracy",)),
        Curves("Encoder: tuning loss", "encoder", ("loss",)),
    )

    def ablations(self, config: Dinov2Config) -> dict[str, Ablation]:
        if config.encoder == GIVEN_FEATURES:
            return ON_FEATURES
        return TUNED if config.trainable in ("all", None) else FROZEN

    def planner(self) -> type["Planner"]:
        from ssst_jax.recipes.dinov2.planner import Dinov2Planner

        return Dinov2Planner

    def predictor(self, record: "Record", params: Params) -> Predictor:
        from ssst_jax.recipes.dinov2.predictor import build

        return build(record, params)
