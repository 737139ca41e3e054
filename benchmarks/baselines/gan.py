"""The paper's GAN. Images are [B, H, W, 3], so that each convolution runs channels last."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from baselines.loop import Stage
from ssst_jax.recipes.paper.config import IMAGE_SIZE

LATENT_SIZE = 100


def augment(frames: Tensor, mirrored: Tensor | None = None) -> Tensor:
    """uint8 [B, S, S, 3] -> random crops [B, 64, 64, 3] in [0, 1]."""
    count, size, device = len(frames), frames.shape[1], frames.device
    corners = torch.randint(size - IMAGE_SIZE + 1, (2, count, 1), device=device)
    rows, columns = corners + torch.arange(IMAGE_SIZE, device=device)
    if mirrored is None:
        mirrored = torch.randint(2, (count,), device=device) == 1
    columns = torch.where(mirrored[:, None], columns.flip(1), columns)
    each = torch.arange(count, device=device)[:, None, None]
    return frames[each, rows[:, :, None], columns[:, None]] / 255


def jitter(images: Tensor, strength: float) -> Tensor:
    draws = 2 * torch.rand((len(images), 1, 1, 7), device=images.device) - 1
    saturation, brightness, tint, x, y = draws.split((1, 1, 3, 1, 1), dim=-1)
    grey = images.mean(dim=-1, keepdim=True)
    images = grey + (images - grey) * torch.exp(strength * 0.5 * saturation)
    images = images * torch.exp(strength * (0.4 * brightness + 0.15 * tint))
    place = torch.linspace(-1, 1, images.shape[1], device=images.device)[:, None]
    blank = torch.maximum(abs(place[:, None] - y), abs(place - x)) < strength * 0.4
    return images.masked_fill(blank, 0.3)


def _norm(channels: int) -> nn.Module:
    return nn.GroupNorm(1, channels, eps=1e-6)


def _initialised(network: nn.Module) -> None:
    for name, param in network.named_parameters():
        if param.ndim > 1:
            nn.init.normal_(param, std=0.02)
        elif name.endswith("bias"):
            nn.init.zeros_(param)
    network.to(memory_format=torch.channels_last)


class Discriminator(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList([nn.Conv2d(3, width, 4, 2, 1)])
        for size in (width, 2 * width, 4 * width):
            conv = nn.Conv2d(size, 2 * size, 4, 2, 1, bias=False)
            self.layers.append(nn.Sequential(conv, _norm(2 * size)))
        self.realness, self.latent = nn.Linear(128 * width, 1), nn.Linear(128 * width, LATENT_SIZE)
        _initialised(self)

    def maps(self, images: Tensor) -> list[Tensor]:
        maps, x = [], (2 * images - 1).permute(0, 3, 1, 2)
        for layer in self.layers:
            maps.append(x := functional.leaky_relu(layer(x), 0.2, inplace=True))
        return maps

    def features(self, images: Tensor) -> Tensor:
        maps = [x.permute(0, 2, 3, 1).flatten(1, 2) for x in self.maps(images)]
        return torch.cat([pool(x, dim=1) for pool in (torch.mean, torch.amax) for x in maps], dim=1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The logit that each is real, and the top layer, from which `latent` reads a z."""
        top = self.maps(images)[-1].permute(0, 2, 3, 1).flatten(1)
        return self.realness(top).float(), top


class Generator(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project, self.layers = nn.Linear(LATENT_SIZE, 128 * width), nn.Sequential()
        for size in (8 * width, 4 * width, 2 * width, width):
            last = size == width
            conv = nn.ConvTranspose2d(size, 3 if last else size // 2, 4, 2, 1, bias=last)
            self.layers.extend([_norm(size), nn.ReLU(inplace=True), conv])
        _initialised(self)

    def forward(self, z: Tensor) -> Tensor:
        x = self.project(z).view(len(z), 4, 4, -1).permute(0, 3, 1, 2)
        return self.layers(x).permute(0, 2, 3, 1).float().sigmoid()


class Gan(Stage):
    """Both players step at once, as ours do."""

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        self.discriminator = Discriminator(settings["width"])
        self.generator = Generator(settings["width"])
        self.settings = settings

    def optimizer(self) -> torch.optim.Optimizer:
        rate = self.settings["gan_learning_rate"]
        return torch.optim.Adam(self.parameters(), rate, betas=(0.5, 0.999), fused=True)

    def forward(self, frames: Tensor, _: None) -> Tensor:
        strength, halved = self.settings["gan_jitter"], self.settings["precision"] == "bfloat16"
        real, z = augment(frames), torch.randn((len(frames), LATENT_SIZE), device=frames.device)
        with torch.autocast(frames.device.type, torch.bfloat16, enabled=halved):
            logits, top = self.discriminator(jitter(real, strength))
            fake, redrawn = self.generator(torch.cat([z, self.discriminator.latent(top)])).chunk(2)
            loss = functional.softplus(-logits).mean() + self._contest(jitter(fake, strength))
        return loss + self.settings["l1_weight"] * functional.l1_loss(redrawn, real)

    def _contest(self, fake: Tensor) -> Tensor:
        """Both players' losses on generated images. Each reaches its own parameters alone."""
        if torch.compiler.is_compiling():  # It cannot trace a backward pass inside a forward one.
            fixed = {name: param.detach() for name, param in self.discriminator.named_parameters()}
            fooling, _ = torch.func.functional_call(self.discriminator, fixed, (fake,))
            logits, _ = self.discriminator(fake.detach())
            return functional.softplus(logits).mean() + functional.softplus(-fooling).mean()
        logits, _ = self.discriminator(seen := fake.detach().requires_grad_())  # One pass for both.
        fooling = functional.softplus(-logits).mean()
        (gradient,) = torch.autograd.grad(fooling, seen, retain_graph=True)
        carried = (gradient * (fake - fake.detach())).sum()  # Zero, with the generator's gradient.
        return functional.softplus(logits).mean() + fooling.detach() + carried
