"""Scores of whole segments, which punish a timeline that flickers. In percent."""

import numpy as np

from ssst_jax.labels.intervals import runs

OVERLAPS = {"f1@10": 0.1, "f1@25": 0.25, "f1@50": 0.5}  # The least intersection over union.


def edit_score(truth: np.ndarray, predicted: np.ndarray) -> float:
    """How alike the lists of segments of two videos' phase ids [T] are."""
    shorter, longer = sorted(
        (ids[np.append(True, np.diff(ids) != 0)] for ids in (truth, predicted)), key=len
    )
    distances = steps = np.arange(len(longer) + 1)  # One row of Levenshtein's table.
    for phase in shorter:
        best = np.minimum(distances[1:] + 1, distances[:-1] + (longer != phase))
        distances = np.minimum.accumulate(np.append(distances[0] + 1, best) - steps) + steps
    return float(100 * (1 - distances[-1] / len(longer)))


def segmental_f1(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """F1 at each overlap (Lea et al. 2017).

    Each predicted segment claims the true one of its phase that it overlaps best. A true segment
    is found once at most, and every other predicted segment is a false positive.
    """
    claims: dict[tuple[int, int], tuple[float, tuple[int, int]]] = {}
    for true, said in overlapping(truth, predicted):
        _, inner_start, inner_end, _ = edges = sorted((*true, *said))
        overlap = (inner_end - inner_start) / (edges[-1] - edges[0])
        if said not in claims or overlap > claims[said][0]:
            claims[said] = overlap, true
    segments = len(runs(truth)) + len(runs(predicted))
    return {
        name: 200 * len({true for overlap, true in claims.values() if overlap >= least}) / segments
        for name, least in OVERLAPS.items()
    }


def overlapping(
    truth: np.ndarray, predicted: np.ndarray
) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """Each overlapping true and predicted segment of one phase, as (start, end), in order."""
    changes = np.append(True, (np.diff(truth) != 0) | (np.diff(predicted) != 0))
    firsts = np.flatnonzero(changes & (truth == predicted))
    return list(zip(_segments_at(truth, firsts), _segments_at(predicted, firsts), strict=True))


def _segments_at(ids: np.ndarray, samples: np.ndarray) -> list[tuple[int, int]]:
    segments = runs(ids)
    indices = np.searchsorted([end for _, end, _ in segments], samples, side="right")
    return [segments[index][:2] for index in indices]
