"""Forward-backward over segmentations, in which a segment is scored as a whole.

Time is cut into M cells, and a segment is up to W consecutive cells of one phase.
"""

import numpy as np

_NEVER = -1e30


def sums(per_cell: np.ndarray, width: int) -> np.ndarray:
    """[M, ...] -> [M, W, ...]: at [i, w], the sum over the cells i to i + w, or to the last."""
    totals = np.cumsum(per_cell, axis=0, dtype=float)
    lasts = np.add.outer(np.arange(len(totals)), np.arange(width)).clip(max=len(totals) - 1)
    return totals[lasts] - (totals - per_cell)[:, None]


def posteriors(scores: np.ndarray, start: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """Each cell's probabilities, [M, K].

    Args:
        scores: [M, W, K], laid out as `sums` are: each segment's log-likelihood in each phase.
        start: [K], the chance that a phase comes first.
        transitions: [K, K], the chance that the column's phase follows the row's. None is 0.
    """
    cells, width, phases = scores.shape
    # Log-likelihoods at each edge, of what lies before it and after it.
    entered, ended, ahead, beyond = np.full((4, cells + 1, phases), _NEVER)
    entered[0], beyond[cells] = np.log(start), 0
    for edge in range(1, cells + 1):
        firsts = np.arange(max(0, edge - width), edge)
        ended[edge] = _log_sum(entered[firsts] + scores[firsts, edge - 1 - firsts])
        entered[edge] = _log_product(ended[edge], transitions)
    for edge in reversed(range(cells)):
        following = beyond[edge + 1 : edge + 1 + width]
        ahead[edge] = _log_sum(scores[edge, : len(following)] + following)
        beyond[edge] = _log_product(ahead[edge], transitions.T)
    total = _log_sum(ended[cells])
    changes = np.exp(entered + ahead - total) - np.exp(ended + beyond - total)
    return np.cumsum(changes[:-1], axis=0).clip(0)


def _log_sum(logs: np.ndarray) -> np.ndarray:
    """Over the first axis. SciPy's `logsumexp` takes ten times as long on arrays this small."""
    most = logs.max(axis=0)
    return np.log(np.exp(logs - most).sum(axis=0)) + most


def _log_product(logs: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    most = logs.max()
    return np.log(np.exp(logs - most) @ matrix) + most
