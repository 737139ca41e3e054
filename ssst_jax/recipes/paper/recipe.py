"""The recipe's parts, behind the protocol."""

from typing import TYPE_CHECKING

from ssst_jax.recipes.paper.ablations import ABLATIONS
from ssst_jax.recipes.paper.config import PaperConfig
from ssst_jax.recipes.protocol import Ablation, Curves, Predictor, Recipe
from ssst_jax.runtime.types import Params

if TYPE_CHECKING:
    from ssst_jax.recipes.planning import Planner
    from ssst_jax.store.record import Record


class PaperRecipe(Recipe):
    config = PaperConfig
    stages = ("gan", "sorter", "classifier")
    adapted_stages = ("classifier",)
    control = "random"
    curves = (
        Curves("Sorter: training loss", "sorter", ("loss",)),
        Curves("Sorter: training accuracy, %", "sorter", ("accuracy",)),
        Curves("GAN: cross-entropy", "gan", ("discriminator_loss", "generator_loss")),
        Curves("GAN: L1 loss", "gan", ("l1_loss",)),
    )

    def ablations(self, config: PaperConfig) -> dict[str, Ablation]:
        return ABLATIONS

    def planner(self) -> type["Planner"]:
        from ssst_jax.recipes.paper.planner import PaperPlanner

        return PaperPlanner

    def predictor(self, record: "Record", params: Params) -> Predictor:
        from ssst_jax.recipes.paper.predictor import build

        return build(record, params)
