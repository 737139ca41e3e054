"""The `dinov2` recipe's ranker and GRUs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from baselines.loop import Stage

_RANKER_SIZE, _GRU_SIZE = 64, 32


class Ranker(Stage):
    def __init__(self, settings: dict[str, Any], components: int) -> None:
        super().__init__()
        hidden, score = nn.Linear(components, _RANKER_SIZE), nn.Linear(_RANKER_SIZE, 1, bias=False)
        nn.init.normal_(hidden.weight, std=0.05)
        nn.init.normal_(score.weight, std=0.1)
        self.score = nn.Sequential(hidden, nn.GELU("tanh"), score)
        self.rate = settings["sorter_learning_rate"]

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), self.rate, weight_decay=1.0, fused=True)

    def forward(self, lists: Tensor, _: None) -> Tensor:
        scores = self.score(lists + 1.5 * torch.randn(lists.shape, device=lists.device))[..., 0]
        return (scores.logcumsumexp(dim=1) - scores).mean()


class Gru(nn.Module):
    def __init__(self, emission_size: int, phase_count: int) -> None:
        super().__init__()
        self.embed = nn.Linear(emission_size, _GRU_SIZE)
        self.gru, self.head = (
            nn.GRU(_GRU_SIZE, _GRU_SIZE),
            nn.Linear(_GRU_SIZE, phase_count),
        )
        for param in (*self.head.parameters(), self.gru.bias_ih_l0, self.gru.bias_hh_l0):
            nn.init.zeros_(param)
        # Its second bias serves as the update gate's fixed offset.
        self.gru.bias_hh_l0.requires_grad_(False)[_GRU_SIZE : 2 * _GRU_SIZE] = 2

    def forward(self, emissions: Tensor) -> Tensor:
        """[T, B, E] -> logits [T, B, K]."""
        return self.head(self.gru(self.embed(emissions).tanh())[0])

    def stepped(self, emissions: Tensor, step_size: float) -> Tensor:
        """[T, E] -> logits [T, K], where each sample is `step_size` of a training step."""
        states = [emissions.new_zeros(1, _GRU_SIZE)]
        weights = tuple(self.gru.parameters())
        for row in self.embed(emissions).tanh().split(1):
            states.append(states[-1].lerp(torch.gru_cell(row, states[-1], *weights), step_size))
        return self.head(torch.cat(states[1:]))


class Grus(Stage):
    """One GRU in each direction."""

    clipping, decay_steps = 1.0, 30

    def __init__(self, settings: dict[str, Any], emission_size: int, phase_count: int) -> None:
        super().__init__()
        self.forwards, self.backwards = (Gru(emission_size, phase_count) for _ in range(2))
        self.rate, self.phase_count = settings["classifier_learning_rate"], phase_count

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), self.rate, weight_decay=0.05, fused=True)

    def forward(self, emissions: Tensor, phases: Tensor) -> Tensor:
        (count, _, size), phases, device = emissions.shape, phases.long(), emissions.device
        shifts = 0.4 * torch.randn((count, self.phase_count + 1, size), device=device)
        own = shifts.take_along_dim(phases[..., None], dim=1) + shifts[:, -1:]
        noise = 0.8 * torch.randn(emissions.shape, device=device)
        emissions = (emissions + own + noise).transpose(0, 1)
        forward, backward = self.forwards(emissions), self.backwards(emissions.flip(0)).flip(0)
        truth = functional.one_hot(phases.T, self.phase_count)
        weights = truth / (1 + truth.sum(dim=(0, 1))).sqrt()
        likelihoods = (forward.log_softmax(dim=-1) + backward.log_softmax(dim=-1)) / 2
        return -(weights * likelihoods).sum() / weights.sum()
