"""The paper's sorter and classifier, over features that were normalised once and cached."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from baselines.loop import Stage

_CONTEXT_WEIGHT = 0.3


class Lstm(nn.Module):
    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        size = settings["lstm_size"]
        self.layer = nn.LSTM(settings["input_size"], size, batch_first=True)
        for param in self.parameters():
            nn.init.normal_(param, std=0.01 if param.ndim > 1 else 0)
        # Its second bias serves as the forget gate's fixed offset.
        self.layer.bias_hh_l0.requires_grad_(False)[size : 2 * size] = 1
        # `torch.compile` refuses `nn.LSTM`, and would leave it outside the CUDA graph.
        self.weights = tuple(self.layer.parameters())

    def forward(self, sequences: Tensor) -> Tensor:
        """[B, T, C] -> the last output, [B, H]."""
        if not torch.compiler.is_compiling():
            return self.layer(sequences)[1][0][0]
        kernel, recurrent, bias, offset = self.weights
        hidden = cell = sequences.new_zeros(len(sequences), recurrent.shape[1])
        for gates in functional.linear(sequences, kernel, bias + offset).unbind(1):
            write, keep, update, read = (gates + hidden @ recurrent.T).chunk(4, dim=1)
            cell = keep.sigmoid() * cell + write.sigmoid() * update.tanh()
            hidden = read.sigmoid() * cell.tanh()
        return hidden


class Sorter(Stage):
    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        self.lstm, self.order = Lstm(settings), nn.Linear(settings["lstm_size"], 1)
        nn.init.normal_(self.order.weight, std=0.01)
        self.rate = settings["sorter_learning_rate"]

    def optimizer(self) -> torch.optim.Optimizer:
        # It has no fused form. optax adds its 1e-8 under the root.
        return torch.optim.RMSprop(self.parameters(), self.rate, 0.9, eps=1e-4, foreach=True)

    def forward(self, pairs: Tensor, in_order: Tensor) -> Tensor:
        logits = self.order(self.lstm(pairs))[:, 0]
        return functional.binary_cross_entropy_with_logits(logits, in_order)


class Classifier(Stage):
    clipping, decay_steps = 10.0, 50

    def __init__(
        self, settings: dict[str, Any], phase_count: int, fold_count: int, lstm: Lstm | None = None
    ) -> None:
        super().__init__()
        self.lstm = (lstm or Lstm(settings)).requires_grad_(False)
        size = 4 * settings["input_size"] + settings["lstm_size"]
        self.shape, self.settings = (1 + fold_count, phase_count), settings
        self.head = nn.Linear(size, (1 + fold_count) * phase_count)  # The head, then the folds'.
        for param in self.head.parameters():
            nn.init.zeros_(param)

    def optimizer(self) -> torch.optim.Optimizer:
        rate, decay = self.settings["classifier_learning_rate"], self.settings["weight_decay"]
        return torch.optim.SGD(self.head.parameters(), rate, 0.9, weight_decay=decay, fused=True)

    def logits(self, windows: Tensor) -> Tensor:
        """[B, T, C] -> [B, 1 + folds, K]."""
        length = windows.shape[1]
        with torch.no_grad():
            spans = windows.tensor_split((length // 2, 3 * length // 4), dim=1)
            context = torch.cat([*(span.mean(dim=1) for span in spans), self.lstm(windows)], 1)
            joined = torch.cat([_CONTEXT_WEIGHT * context, windows[:, -1]], 1)
        return self.head(joined).unflatten(1, self.shape)

    def forward(self, windows: Tensor, targets: Tensor) -> Tensor:
        phases, folds = targets.long().split(1, dim=1)
        logits = self.logits(windows).transpose(1, 2)
        losses = functional.cross_entropy(
            logits, phases.expand(-1, self.shape[0]), reduction="none"
        )
        others = folds != torch.arange(self.shape[0] - 1, device=folds.device)
        fold_losses = (losses[:, 1:] * others).sum(dim=0) / others.sum(dim=0).clip(1)
        return losses[:, 0].mean() + fold_losses.sum()
