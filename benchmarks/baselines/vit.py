"""DINOv2's features through `transformers`."""

import numpy as np
import torch
from generated import DINOV2_SMALL
from transformers import Dinov2Config, Dinov2Model

from ssst_jax.encoders.hub import REVISIONS

IMAGE_SIZE = 224


class Network(torch.nn.Module):
    def __init__(self, model: Dinov2Model) -> None:
        super().__init__()
        self.model = model
        self.mean = 255 * torch.tensor((0.485, 0.456, 0.406), device=model.device)
        self.deviation = 255 * torch.tensor((0.229, 0.224, 0.225), device=model.device)
        # Tracing would otherwise resize the positions at every call, to the size that they have.
        model.embeddings.interpolate_pos_encoding = lambda *_: model.embeddings.position_embeddings

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """uint8 [B, 224, 224, 3] -> four blocks' class tokens [B, 4 size]."""
        pixels = ((pixels - self.mean) / self.deviation).to(self.model.dtype).permute(0, 3, 1, 2)
        states = [self.model.embeddings(pixels)]
        for block in self.model.encoder.layer:
            states.append(block(states[-1]))
        read = [states[-(-sixths * (len(states) - 1) // 6)][:, 0] for sixths in (3, 4, 5, 6)]
        return self.model.layernorm(torch.stack(read, dim=1)).flatten(1).float()


class Encoder:
    def __init__(self, name: str | None, precision: str, device: torch.device) -> None:
        """With no `name`, it is DINOv2-small with random weights."""
        if name:
            model = Dinov2Model.from_pretrained(
                name,
                revision=REVISIONS.get(name, "main"),
                attn_implementation="sdpa",
                local_files_only=True,
            )
            _fix_size(model)
        else:
            model = Dinov2Model(_small())
        self._device, self.feature_size = device, 4 * model.config.hidden_size
        model = model.to(device, getattr(torch, precision), memory_format=torch.channels_last)
        self.network = Network(model).eval()

    @torch.inference_mode()
    def __call__(self, frames: np.ndarray) -> torch.Tensor:
        """The features are left on the device."""
        pixels = torch.from_numpy(frames)
        if self._device.type == "cuda":
            pixels = pixels.pin_memory().to(self._device, non_blocking=True)
        return self.network(pixels)


def _small() -> Dinov2Config:
    return Dinov2Config(
        hidden_size=DINOV2_SMALL["size"],
        num_hidden_layers=DINOV2_SMALL["depth"],
        num_attention_heads=DINOV2_SMALL["heads"],
        mlp_ratio=DINOV2_SMALL["mlp_size"] // DINOV2_SMALL["size"],
        patch_size=DINOV2_SMALL["patch_size"],
        image_size=IMAGE_SIZE,
        attn_implementation="sdpa",
    )


@torch.no_grad()
def _fix_size(model: Dinov2Model) -> None:
    """Resizes the position embeddings once, and not at every call."""
    count = 1 + (IMAGE_SIZE // model.config.patch_size) ** 2
    tokens = torch.zeros(1, count, model.config.hidden_size)
    resized = model.embeddings.interpolate_pos_encoding(tokens, IMAGE_SIZE, IMAGE_SIZE)
    model.embeddings.position_embeddings = torch.nn.Parameter(resized)
