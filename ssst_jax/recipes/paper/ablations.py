"""The paper's three models, a control, and what else `ssst compare` can set beside them."""

from ssst_jax.recipes.protocol import Ablation

_GAN = {"gan": "gan"}
_BOTH = _GAN | {"sorter": "sorter"}

ABLATIONS = {
    "spatio_temporal": Ablation(
        "The paper's model: the GAN's encoder, the sorter's LSTM and a softmax.",
        _BOTH,
        default=True,
    ),
    "spatial": Ablation(
        "The GAN's encoder and a softmax, on one frame.",
        _GAN,
        {"lstm_size": None, "context": 1},
        default=True,
    ),
    "cnn_lstm": Ablation(
        "The full network, supervised from scratch.", settings={"trainable": "all"}, default=True
    ),
    "random": Ablation(
        "The control: the full network, with its encoder and LSTM left at their random start.",
        settings={"trainable": "head"},
        default=True,
    ),
    "no_sorter": Ablation("The paper's model, with its LSTM left random.", _GAN),
    "no_gan": Ablation(
        "The paper's model, with its encoder left random.", {"sorter": "sorter_no_gan"}
    ),
    "no_l1": Ablation(
        "The paper's model, from a GAN with no L1 loss.",
        {"gan": "gan_no_l1", "sorter": "sorter_no_l1"},
        {"l1_weight": 0.0},
    ),
    "no_prior": Ablation("The paper's model, by its softmax alone.", _BOTH, {"prior": False}),
    "with_prior": Ablation(
        "The paper's model, with the prior despite --noprior.", _BOTH, {"prior": True}
    ),
}
