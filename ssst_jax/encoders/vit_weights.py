"""A PyTorch vision transformer's weights as the parameters of `VisionTransformer`."""

import math
import re

import numpy as np
from PIL import Image

from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.types import Params

_PATCHES = "patch_embed.proj"
# Others' names become timm's, in this order.
_RENAMINGS = {
    r"embeddings\.patch_embeddings\.projection": _PATCHES,
    r"embeddings\.position_embeddings": "pos_embed",
    r"embeddings\.cls_token": "cls_token",
    r"(embeddings\.)?register_tokens": "reg_token",
    r"encoder\.layer\.": "blocks.",
    r"blocks\.\d+\.(\d+)\.": r"blocks.\1.",  # DINOv2's training code saves blocks in chunks.
    r"attention\.attention\.": "attn.",
    r"attention\.output\.dense": "attn.proj",
    r"intermediate\.dense": "mlp.fc1",
    r"output\.dense": "mlp.fc2",
    r"layernorm_before": "norm1",
    r"layernorm_after": "norm2",
    r"layernorm\.": "norm.",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
    r"gamma_(\d)": r"ls\1.gamma",
}
# Weights under these names would change the tokens. The rest are heads, decoders and mask tokens.
_BACKBONE = ("blocks.", "patch_embed.", "norm_pre", "dist_token", "storage_tok", "rope", "rel_pos")
_PROJECTIONS = "query", "key", "value"


class VitWeights:
    """Raises `ValueError` for a network that is not whole, or not a plain transformer."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self._weights = _backbone({_renamed(name): array for name, array in weights.items()})
        self._read: set[str] = set()
        self.width, *_, self._patch_size = self._weights[f"{_PATCHES}.weight"].shape
        self._registers = self._weights.get("reg_token", np.zeros((1, 0))).shape[1]
        count = self._take("pos_embed", 1, -1, self.width).shape[1]
        self._take("cls_token", 1, 1, self.width)
        # The class token may have a position of its own, and so may the registers.
        others = [n for n in (1, 0, 1 + self._registers) if math.sqrt(abs(count - n)).is_integer()]
        if not others:
            raise ValueError(f"its {count} positions are not those of a square image")
        self._side = math.isqrt(count - others[0])
        self.image_size = self._side * self._patch_size  # The one that its positions are for.

    def params(self, heads: int, image_size: int, antialias: bool) -> Params:
        """For images of this size. `antialias` is how the family resizes its positions."""
        width, patch = self.width, self._patch_size
        if heads < 1 or width % heads:
            raise ValueError(f"its width of {width} cannot be divided among {heads} heads")
        if image_size % patch:
            below = max(patch, image_size - image_size % patch)
            raise UserError(
                f"The encoder's patches of {patch} px do not divide {image_size} px. "
                f"Give --image_size={below} or {below + patch}."
            )
        kernel = self._take(f"{_PATCHES}.weight", width, 3, patch, patch).transpose(2, 3, 1, 0)
        others, grid = np.split(self._weights["pos_embed"][0], [-(self._side**2)])
        others = np.pad(others, ((0, 1 + self._registers - len(others)), (0, 0)))
        grid = _resized(grid.reshape(self._side, self._side, -1), image_size // patch, antialias)
        numbers = [int(m[1]) for name in self._weights if (m := re.match(r"blocks\.(\d+)", name))]
        depth = 1 + max(numbers, default=0)
        params = {
            "patches": {"kernel": kernel.reshape(-1, width).copy(), "bias": self._bias(_PATCHES)},
            "class_token": self._weights["cls_token"].ravel(),
            "positions": np.concatenate([others[:1], grid.reshape(-1, width)], dtype=np.float32),
            **{f"block{n:02}": self._block(f"blocks.{n}", heads) for n in range(depth)},
            "norm": self._norm("fc_norm" if "fc_norm.weight" in self._weights else "norm"),
        }
        if self._registers:
            params["registers"] = self._take("reg_token", 1, -1, width)[0] + others[1:]
        unread = sorted(self._weights.keys() - self._read)
        if unknown := [name for name in unread if name.startswith(_BACKBONE)]:
            raise ValueError(f"it has parts that a plain transformer lacks: {some(unknown)}")
        return params

    def _block(self, name: str, heads: int) -> Params:
        width, block = self.width, {}
        if f"{name}.attn.qkv.weight" in self._weights:
            whole = self._linear(f"{name}.attn.qkv", width, 3, heads, width // heads)
            for n, part in enumerate(_PROJECTIONS):
                block[part] = {"kernel": whole["kernel"][:, n].copy(), "bias": whole["bias"][n]}
        else:
            for part in _PROJECTIONS:
                block[part] = self._linear(f"{name}.attn.{part}", width, heads, width // heads)
        hidden = len(self._take(f"{name}.mlp.fc1.weight", -1, width))
        ones = np.ones(width, np.float32)  # Without LayerScale.
        return block | {
            "output": self._linear(f"{name}.attn.proj", width, width),
            "fc1": self._linear(f"{name}.mlp.fc1", width, hidden),
            "fc2": self._linear(f"{name}.mlp.fc2", hidden, width),
            **{f"norm{n}": self._norm(f"{name}.norm{n}") for n in (1, 2)},
            **{f"scale{n}": self._take(f"{name}.ls{n}.gamma", width, usual=ones) for n in (1, 2)},
        }

    def _linear(self, name: str, inputs: int, *outputs: int) -> Params:
        kernel = self._take(f"{name}.weight", math.prod(outputs), inputs).T
        bias = self._bias(name).reshape(outputs)
        return {"kernel": kernel.reshape(inputs, *outputs).copy(), "bias": bias}

    def _norm(self, name: str) -> Params:
        return {"scale": self._take(f"{name}.weight", self.width), "bias": self._bias(name)}

    def _bias(self, name: str) -> np.ndarray:
        """Only queries, keys and values may go without."""
        size, optional = len(self._weights[f"{name}.weight"]), name.endswith(("qkv", *_PROJECTIONS))
        zeros = np.zeros(size, np.float32) if optional else None
        return self._take(f"{name}.bias", size, usual=zeros)

    def _take(self, name: str, *shape: int, usual: np.ndarray | None = None) -> np.ndarray:
        """An array of this shape, in which -1 is any length."""
        if (array := self._weights.get(name, usual)) is None:
            raise ValueError(f"not a whole model, or not a plain transformer: it has no {name}")
        lengths = zip(shape, array.shape, strict=False)
        if array.ndim != len(shape) or any(wanted not in (-1, found) for wanted, found in lengths):
            raise ValueError(f"not a plain transformer: its {name} has the shape {array.shape}")
        self._read.add(name)
        return array


def _renamed(name: str) -> str:
    for pattern, replacement in _RENAMINGS.items():
        name = re.sub(rf"\b{pattern}", replacement, name)
    return name


def _backbone(weights: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The transformer, out of any wrappers such as `module.backbone.`. Of two, the teacher."""
    first = f"{_PATCHES}.weight"
    prefixes = [name.removesuffix(first) for name in weights if f".{name}".endswith(f".{first}")]
    prefixes = [prefix for prefix in prefixes if "teacher" in prefix] or prefixes
    if not prefixes:
        raise ValueError(f"not a plain vision transformer: it has no {first}")
    if len(prefixes) > 1:
        raise ValueError(f"it holds several transformers ({some(prefixes)}), so save one alone")
    (prefix,) = prefixes
    return {name[len(prefix) :]: each for name, each in weights.items() if name.startswith(prefix)}


def _resized(grid: np.ndarray, side: int, antialias: bool) -> np.ndarray:
    """[S, S, D] -> [side, side, D], by PyTorch's two bicubic rules. The second is not JAX's."""
    if antialias:  # PyTorch follows Pillow here.
        planes = map(Image.fromarray, grid.transpose(2, 0, 1))
        resized = (plane.resize((side, side), Image.Resampling.BICUBIC) for plane in planes)
        return np.dstack([np.asarray(plane) for plane in resized])
    stored, a = len(grid), -0.75
    centres = (np.arange(side)[:, None] + 0.5) * stored / side - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    x = abs(taps - centres)
    weights = np.where(x <= 1, (a + 2) * x**3 - (a + 3) * x**2 + 1, a * (x - 1) * (x - 2) ** 2)
    matrix = (weights[..., None] * np.eye(stored)[taps.clip(0, stored - 1)]).sum(axis=1)
    return np.einsum("ya,xb,abd->yxd", matrix, matrix, grid, optimize=True)
