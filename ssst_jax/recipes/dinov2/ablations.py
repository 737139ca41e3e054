"""The whole recipe, and the recipe without each of its parts."""

import dataclasses

from ssst_jax.recipes.protocol import Ablation

_ENCODER = {"encoder": "encoder"}
_BOTH = _ENCODER | {"sorter": "sorter"}
_FROZEN = {"encoder": "encoder_frozen", "sorter": "sorter_frozen"}

FROZEN = {
    "dinov2": Ablation("The whole recipe.", _BOTH, default=True),
    "no_sorter": Ablation("With no ranker.", _ENCODER, default=True),
    "no_memory": Ablation(
        "With LDA and the HMM alone.", _BOTH, {"trainable": "head"}, default=True
    ),
    "no_prior": Ablation("With the networks alone online.", _BOTH, {"prior": False}, default=True),
    "no_tcn": Ablation("With no TCNs.", _BOTH, {"tcn": False}),
    "no_motion": Ablation("With no TCN on motion.", _BOTH, {"motion": False}),
    "no_drift": Ablation("With no per-segment offset: a plain HMM.", _BOTH, {"drift": 0.0}),
    "no_own_look": Ablation("With no running-mean subtraction.", _BOTH, {"own_look": 0.0}),
    "no_splicing": Ablation("With each operation kept whole.", _BOTH, {"splicing": 0.0}),
    "no_self_training": Ablation("With no model-made labels.", _BOTH, {"self_training": 0}),
    "last_layer": Ablation(
        "With the encoder's last layer alone.",
        _ENCODER | {"sorter": "sorter_last_layer"},
        {"encoder_layers": 1},
    ),
    "labelled_only": Ablation("With no unlabelled video.", _BOTH, unlabelled=False),
}

# Given features have no motion and no layers.
ON_FEATURES = {
    name: each for name, each in FROZEN.items() if name not in ("no_motion", "last_layer")
}

# Where the encoder is tuned, some rows need stages of their own.
TUNED = FROZEN | {
    "no_memory": dataclasses.replace(FROZEN["no_memory"], pretraining=_FROZEN),
    "no_tuning": Ablation(
        "With a frozen encoder.", _FROZEN, {"trainable": "temporal"}, default=True
    ),
}
