"""How each case differs from the rest of its cohort."""

import itertools
from collections.abc import Sequence

import numpy as np

from ssst_jax.labels.phases import Phases
from ssst_jax.reports.cohort.case import Case

_USUAL = 0.75  # What this share of the other cases do is usual.
_FEWEST_OTHERS = 2
_RARE, _FEW = 0.1, 3  # What more than this share of the cases do, and more than a few, is ordinary.
_MUCH_UNFAMILIAR = 0.1


def findings(cases: Sequence[Case], phases: Phases) -> list[list[str]]:
    """A few words for each thing that is unusual in each case."""
    found: list[list[str]] = [[] for _ in cases]
    for words, case in zip(found, cases, strict=True):
        if (case.unfamiliar or 0) > _MUCH_UNFAMILIAR:
            words.append(
                f"{case.unfamiliar:.0%} unfamiliar" + ("" if case.intervals else ", so no phases")
            )
    # All are [V, K]. NaN stands for a phase that was not looked for, or that has no start.
    seconds = np.array([[case.durations.get(p, np.nan) for p in phases] for case in cases])
    starts = np.array([[case.longest.get(p, (0, np.nan))[1] for p in phases] for case in cases])
    visits = np.array([[case.order.count(p) for p in phases] for case in cases])
    tests = {
        "missing": [_missing(column) for column in seconds.T],
        "repeated": [_repeated(column) for column in visits.T],
        "very long": [_very_long(column) for column in seconds.T],
    }
    for finding, columns in tests.items():
        for words, marked in zip(found, np.transpose(columns), strict=True):
            if marked.any():
                words.append(f"{', '.join(itertools.compress(phases, marked))} {finding}")
    for index, pair in _out_of_order(starts).items():
        found[index].append("out of order: {} before {}".format(*(phases[k] for k in pair)))
    return found


def _missing(seconds: np.ndarray) -> np.ndarray:
    """Where half of the others have the phase. With few to go by, every phase is expected."""
    absent, present = seconds == 0, (seconds > 0).sum()
    others = absent.sum() + present - 1
    expected = 2 * present >= others or others < _FEWEST_OTHERS
    return absent & expected & _is_rare(absent.sum(), others + 1)


def _repeated(visits: np.ndarray) -> np.ndarray:
    """Twice as often as the median case, and more often than is usual, since gestures recur."""
    present = visits > 0
    usual = visits[present] if present.sum() > _FEWEST_OTHERS else [1]
    median, high = np.quantile(usual, [0.5, _USUAL], method="lower")
    as_often = len(visits) - np.searchsorted(np.sort(visits), visits)
    return (visits >= 2 * median) & (visits > high) & _is_rare(as_often, len(visits))


def _very_long(seconds: np.ndarray) -> np.ndarray:
    """Past Tukey's outer fence, and twice the median."""
    if (present := seconds > 0).sum() <= _FEWEST_OTHERS:
        return np.zeros_like(present)
    low, median, high = np.percentile(seconds[present], [25, 50, 75], method="lower")
    return seconds > max(2 * median, high + 3 * (high - low))


def _out_of_order(starts: np.ndarray) -> dict[int, tuple[int, int]]:
    """For each case that has any, two phases whose longest segments usually come the other way."""
    before = np.array([(starts[:, [k]] < starts).sum(axis=0) for k in range(starts.shape[1])])
    others = before + before.T - 1  # [K, K], of a case that has both.
    odd = (_USUAL * others <= before.T) & (others >= _FEWEST_OTHERS) & _is_rare(before, others + 1)
    pairs = {index: np.argwhere(odd & (row[:, None] < row)) for index, row in enumerate(starts)}
    return {i: (int(each[0, 0]), int(each[0, 1])) for i, each in pairs.items() if len(each)}


def _is_rare(count: np.ndarray, cases: np.ndarray | int) -> np.ndarray:
    return count <= np.maximum(_FEW, _RARE * cases)
