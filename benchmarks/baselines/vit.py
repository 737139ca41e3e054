"""DINOv2's features through `transformers`."""

import numpy as np
import torch
from generated import DINOV2_SMALL
from transformers import Dinov2Config, Dinov2Model

IMAGE_SIZE = 224


class Encoder:
    def __init__(self, name: str | None, precision: str, device: torch.device) -> None:
        """With no `name`, it is DINOv2-small with random weights."""
        if name:
            model = Dinov2Model.from_pretrained(
                name, attn_implementation="sdpa", local_files_only=True
            )
            _fix_size(model)
        else:
            model = Dinov2Model(_small())
        self._dtype, self._device = getattr(torch, precision), device
        self.feature_size = 4 * model.config.hidden_size
        self._model = model.eval().to(device, self._dtype, memory_format=torch.channels_last)
        self._mean = 255 * torch.tensor((0.485, 0.456, 0.406), device=device)
        self._deviation = 255 * torch.tensor((0.229, 0.224, 0.225), device=device)

    @torch.inference_mode()
    def __call__(self, frames: np.ndarray) -> torch.Tensor:
        """uint8 [B, 224, 224, 3] -> four blocks' class tokens [B, 4 size], left on the device."""
        pixels = torch.from_numpy(frames)
        if self._device.type == "cuda":
            pixels = pixels.pin_memory().to(self._device, non_blocking=True)
        pixels = ((pixels - self._mean) / self._deviation).to(self._dtype).permute(0, 3, 1, 2)
        states = self._model(pixels, output_hidden_states=True).hidden_states
        read = [states[-(-sixths * (len(states) - 1) // 6)][:, 0] for sixths in (3, 4, 5, 6)]
        return self._model.layernorm(torch.stack(read, dim=1)).flatten(1).float()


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
