"""The models that `ssst compare` can set side by side."""

import dataclasses
from typing import Any

from ssst_jax.config import TrainConfig
from ssst_jax.runtime.errors import UserError


@dataclasses.dataclass(frozen=True)
class Model:
    """One row of a comparison."""

    description: str
    pretraining: tuple[tuple[str, str], ...] = ()  # Each earlier stage, and its folder's name.
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    temporal: bool = True
    unlabelled: bool = True  # Whether it trains on unlabelled videos too.
    usual: bool = False  # Whether it runs when --models is not given.


_PAPER = (("gan", "gan"), ("sorter", "sorter"))
_DINOV2 = (("encoder", "encoder"), ("sorter", "sorter"))

MODELS = {
    "paper": {
        "spatio_temporal": Model(
            "The paper's model: the GAN's encoder, the sorter's LSTM and a softmax.",
            _PAPER,
            usual=True,
        ),
        "spatial": Model(
            "The GAN's encoder and a softmax, on one frame.", _PAPER[:1], temporal=False, usual=True
        ),
        "cnn_lstm": Model(
            "The full network, supervised from scratch.", settings={"trainable": "all"}, usual=True
        ),
        "random": Model(
            "The control: the full network, with its encoder and LSTM left at their random start.",
            settings={"trainable": "head"},
            usual=True,
        ),
        "no_sorter": Model("The paper's model, with its LSTM left random.", _PAPER[:1]),
        "no_gan": Model(
            "The paper's model, with its encoder left random.", (("sorter", "sorter_no_gan"),)
        ),
        "no_l1": Model(
            "The paper's model, from a GAN with no L1 loss.",
            (("gan", "gan_no_l1"), ("sorter", "sorter_no_l1")),
            {"l1_weight": 0.0},
        ),
        "with_prior": Model("The paper's model, and the workflow prior.", _PAPER, {"prior": True}),
    },
    "dinov2": {
        "dinov2": Model("The whole recipe.", _DINOV2, usual=True),
        "no_sorter": Model("With no ranker.", _DINOV2[:1], usual=True),
        "no_memory": Model("With no GRUs.", _DINOV2, {"trainable": "head"}, usual=True),
        "no_prior": Model(
            "With the forward GRU alone online.", _DINOV2, {"prior": False}, usual=True
        ),
        "no_drift": Model("With a plain hidden Markov model.", _DINOV2, {"drift": 0.0}),
        "no_own_look": Model("With no running mean taken off.", _DINOV2, {"own_look": 0.0}),
        "no_splicing": Model("With each operation kept whole.", _DINOV2, {"splicing": 0.0}),
        "no_self_training": Model("With no model-made labels.", _DINOV2, {"self_training": 0}),
        "last_layer": Model(
            "With the encoder's last layer alone.",
            (_DINOV2[0], ("sorter", "sorter_last_layer")),
            {"encoder_layers": 1},
        ),
        "labelled_only": Model("With no unlabelled video.", _DINOV2, unlabelled=False),
    },
}


@dataclasses.dataclass(frozen=True)
class CompareConfig:
    """What `ssst compare` runs: every model, for each seed, fold and count of labelled videos."""

    models: tuple[str, ...] = ()
    seeds: tuple[int, ...] = (0,)
    folds: int | None = None
    labelled: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if min(self.labelled, default=1) < 1:
            raise UserError("--labelled: give counts of 1 or more.")

    def chosen(self, config: TrainConfig) -> dict[str, Model]:
        recipe, known = config.recipe, dict(MODELS[config.recipe])
        if config.trainable == "all":  # One flag sets both, so it would lose the tuning as well.
            known.pop("no_memory", None)
        if not set(self.models) <= known.keys():
            raise UserError(
                f"--models={','.join(self.models)}: with --recipe={recipe} and these flags, "
                f"choose from {', '.join(known)}."
            )
        return {
            name: known[name] for name in self.models or known if self.models or known[name].usual
        }
