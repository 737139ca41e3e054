"""The vision transformers that `--encoder` loads. They differ only in how they are described."""

import dataclasses
import math
import re
from typing import Any, Self, cast

import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.encoders import hub, vit
from ssst_jax.encoders.protocol import PretrainedEncoder
from ssst_jax.encoders.vit_weights import VitWeights
from ssst_jax.runtime.progress import note
from ssst_jax.runtime.types import Params

type Channels = tuple[float, ...]
type Config = dict[str, Any]
type Weights = dict[str, np.ndarray]

# Tuned blocks read a quarter of the patches. Stored models depend on this, as on the network.
_POOLED_SIDE = 8
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_HEADS = {"tiny": 3, "small": 6, "base": 12, "large": 16, "huge": 16}
_SIZES = {192: "tiny", 384: "small", 768: "base", 1024: "large", 1280: "huge"}  # By width.
# Others differ in ways that their weights need not show, such as the activation.
_TIMM_ARCHITECTURE = rf"(?:vit|deit3?)_({'|'.join(_HEADS)})_patch\d+_(\d+|(reg4_)?dinov2)(\..*)?"


@dataclasses.dataclass(frozen=True)
class TransformerEncoder(PretrainedEncoder):
    """Its features are the class token after several blocks, from the middle to the last."""

    image_size: int = 224
    frame_size: int = 224
    pixel_mean: tuple[float, ...] = _IMAGENET[0]
    pixel_deviation: tuple[float, ...] = _IMAGENET[1]
    norm_epsilon: float = 1e-6
    read_sixths: tuple[int, ...] = (3, 4, 5, 6)  # The blocks to read, in sixths of the depth.

    @property
    def layers(self) -> int:
        return len(self.read_sixths)

    def blocks(self, params: Params) -> list[str]:
        return sorted(name for name in params if name.startswith("block"))

    def trunk(
        self, params: Params, images: jax.Array, precision: str, blocks: int
    ) -> tuple[jax.Array, jax.Array]:
        depth = len(self.blocks(params))
        read = tuple(math.ceil(sixths * depth / 6) - 1 for sixths in self.read_sixths)
        network = vit.VisionTransformer.of(params, read, self.norm_epsilon, precision)
        images = (images - jnp.array(self.pixel_mean)) / jnp.array(self.pixel_deviation)
        features, inputs = cast(Any, network.apply({"params": params}, images))
        return features, vit.pooled(inputs[-blocks], 1 + network.registers, _POOLED_SIDE)

    def top(self, blocks: Params, tokens: jax.Array, precision: str) -> jax.Array:
        return vit.last_blocks(blocks, tokens, self.norm_epsilon, precision)


@dataclasses.dataclass(frozen=True)
class Dinov2Encoder(TransformerEncoder):
    """DINOv2 (Oquab et al. 2024) in Hugging Face's format, with or without registers."""

    @classmethod
    def recognises(cls, config: Config) -> bool:
        return config.get("model_type") in ("dinov2", "dinov2_with_registers")

    @classmethod
    def load(cls, config: Config, weights: Weights, image_size: int | None) -> tuple[Self, Params]:
        _require(config, hidden_act="gelu", use_swiglu_ffn=False)
        # The config's own image_size is the largest that it was trained at, not the usual one.
        crop = config["preprocessor"].get("crop_size") or cls.image_size
        size = image_size or (crop["height"] if isinstance(crop, dict) else crop)
        pixels, antialias = _pixels(config, *_IMAGENET), config["model_type"] != "dinov2"
        params = VitWeights(weights).params(config["num_attention_heads"], size, antialias)
        return cls(size, size, *pixels, float(config.get("layer_norm_eps", 1e-6))), params


@dataclasses.dataclass(frozen=True)
class VitEncoder(TransformerEncoder):
    """ViT (Dosovitskiy et al. 2021) in Hugging Face's format."""

    @classmethod
    def recognises(cls, config: Config) -> bool:
        return config.get("model_type") == "vit"

    @classmethod
    def load(cls, config: Config, weights: Weights, image_size: int | None) -> tuple[Self, Params]:
        _require(config, hidden_act="gelu")
        found = VitWeights(weights)
        size, pixels = image_size or found.image_size, _pixels(config, (0.5,) * 3, (0.5,) * 3)
        params = found.params(config["num_attention_heads"], size, antialias=False)
        return cls(size, size, *pixels, float(config.get("layer_norm_eps", 1e-12))), params


@dataclasses.dataclass(frozen=True)
class TimmEncoder(TransformerEncoder):
    """Weights under timm's names, which DINO, iBOT, MAE and Meta's DINOv2 code use too."""

    @classmethod
    def recognises(cls, config: Config) -> bool:
        return config.get("model_type") in (None, "timm_wrapper")

    @classmethod
    def load(cls, config: Config, weights: Weights, image_size: int | None) -> tuple[Self, Params]:
        config = config | (config.get("pretrained_cfg") or {}) | (config.get("model_args") or {})
        _require(config, act_layer="gelu", norm_layer="layernorm")
        named = re.fullmatch(_TIMM_ARCHITECTURE, config.get("architecture", ""))
        if "architecture" in config and not named:
            raise ValueError(f"its architecture is {config['architecture']}")
        if any(name.endswith("embeddings.cls_token") for name in weights):
            raise ValueError(f"the {hub.CONFIG} that came with these weights is missing")
        found = VitWeights(weights)
        usual = _HEADS.get(named[1] if named else _SIZES.get(found.width, ""))
        if not (heads := config.get("num_heads", usual)):
            raise ValueError(f'its width is unusual, so {hub.CONFIG} must give "num_heads"')
        size = image_size or found.image_size
        params = found.params(heads, size, antialias=True)
        if "mean" not in config and "image_mean" not in config["preprocessor"]:
            note(f'No {hub.CONFIG} gives the encoder\'s "mean" and "std", so it gets ImageNet\'s.')
        pixels = _pixels(config, config.get("mean", _IMAGENET[0]), config.get("std", _IMAGENET[1]))
        return cls(size, size, *pixels), params


def _require(config: Config, **values: Any) -> None:
    for key, value in values.items():
        if config.get(key) not in (None, value):
            raise ValueError(f"its {key} is {config[key]}")


def _pixels(config: Config, mean: Any, deviation: Any) -> tuple[Channels, Channels]:
    """Each channel's mean and deviation, for pixels in [0, 1]: the preprocessor's, or these."""
    given = config["preprocessor"]
    pair = given.get("image_mean", mean), given.get("image_std", deviation)
    if not given.get("do_normalize", True):
        pair = 0, 1
    if any(np.size(each) not in (1, 3) for each in pair):
        raise ValueError("its mean and std need three numbers each")
    values = np.array([np.broadcast_to(each, 3) for each in pair], float)
    if not ((values >= 0) & (values <= 1)).all() or not values[1].all():
        raise ValueError("its mean and std are not those of pixels from 0 to 1")
    return tuple(values[0].tolist()), tuple(values[1].tolist())
