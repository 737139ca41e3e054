"""The training loop. The data stays on the device, and nothing waits for it between logs."""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from generated import Sampler
from torch import nn


def use(device: str) -> torch.device:
    torch.manual_seed(0)
    if device == "cpu":
        return torch.device("cpu")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # Its matrix products are float32 already, like ours.
    return torch.device("cuda")


class Stage(nn.Module, abc.ABC):
    """`forward(inputs, targets)` gives the loss."""

    clipping: float | None = None
    decay_steps: int | None = None

    @abc.abstractmethod
    def optimizer(self) -> torch.optim.Optimizer:
        """Over the parameters that learn."""


class Trainer:
    def __init__(
        self, stage: Stage, table: torch.Tensor, sampler: Sampler, batch_size: int, compiled: bool
    ) -> None:
        self._stage, self._table = stage.to(table.device), table
        self._sampler, self._size, self._rng = sampler, batch_size, np.random.default_rng(0)
        self._optimizer, self._step = stage.optimizer(), 0
        self._learning = [param for param in stage.parameters() if param.requires_grad]
        self._compiled = compiled
        self._loss: Callable[..., torch.Tensor] = (
            torch.compile(stage, mode="reduce-overhead", fullgraph=True) if compiled else stage
        )
        self.steps_per_log = 100 if table.is_cuda else 10

    def take(self, count: int) -> int:
        """Takes `count` steps, and waits for their loss."""
        drawn = [self._sampler(self._rng, self._size) for _ in range(count)]
        indices, targets = (self._sent(part) for part in zip(*drawn, strict=True))
        total = torch.zeros((), device=self._table.device)
        for rows, wanted in zip(indices, targets, strict=True):
            self._optimizer.zero_grad()
            if self._compiled:
                torch.compiler.cudagraph_mark_step_begin()
            inputs = self._table.index_select(0, rows.flatten()).unflatten(0, rows.shape)
            loss = self._loss(inputs, wanted)
            loss.backward(inputs=self._learning)
            total += loss.detach()
            self._update()
        if not total.isfinite():
            raise FloatingPointError(f"The {type(self._stage).__name__}'s loss is not finite.")
        return count

    def _sent(self, batches: tuple[Any, ...]) -> Any:
        if batches[0] is None:
            return batches
        return torch.from_numpy(np.stack(batches)).to(self._table.device)

    def _update(self) -> None:
        if self._stage.clipping:
            nn.utils.clip_grad_norm_(self._learning, self._stage.clipping, foreach=True)
        if decay := self._stage.decay_steps:
            rate = self._optimizer.defaults["lr"] / (1 + self._step / decay) ** 0.5
            self._optimizer.param_groups[0]["lr"] = rate
        self._optimizer.step()
        self._step += 1


def fit(stage: Stage, table: torch.Tensor, sampler: Sampler, batch_size: int, steps: int) -> None:
    trainer = Trainer(stage, table, sampler, batch_size, compiled=False)
    while steps:
        steps -= trainer.take(min(steps, trainer.steps_per_log))
