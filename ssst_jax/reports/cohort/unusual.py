"""How each case differs from the rest of its cohort."""

from collections.abc import Sequence

import numpy as np

from ssst_jax.labels.phases import Phases
from ssst_jax.reports.cohort.case import Case

_USUAL = 0.75  # What this share of the other cases do is usual.
_FEWEST_OTHERS = 2
_MUCH_UNFAMILIAR = 0.1


def findings(cases: Sequence[Case], phases: Phases) -> list[list[str]]:
    """A few words for each thing that is unusual in each case."""
    found: list[list[str]] = [[] for _ in cases]
    for words, case in zip(found, cases, strict=True):
        if (case.unfamiliar or 0) > _MUCH_UNFAMILIAR:
            words.append(
                f"{case.unfamiliar:.0%} unfamiliar" + ("" if case.intervals else ", so no phases")
            )
    # All are [V, K], and NaN where a case could not have the phase, or does not.
    seconds = np.array([[case.durations.get(p, np.nan) for p in phases] for case in cases])
    starts = np.array([[case.longest.get(p, (0, np.nan))[1] for p in phases] for case in cases])
    visits = np.array([[case.order.count(p) for p in phases] for case in cases])
    for k, phase in enumerate(phases):
        present, absent = seconds[:, k] > 0, seconds[:, k] == 0
        # With few cases to go by, every phase that the model knows is expected.
        expected = present.sum() >= 0.5 * (absent.sum() + present.sum() - 1) or len(cases) <= 2
        tests = {
            "missing": absent & expected,
            "repeated": _repeated(visits[:, k], present),
            "very long": _very_long(seconds[:, k], present),
        }
        for finding, marked in tests.items():
            for index in np.flatnonzero(marked).tolist():
                found[index].append(f"{phase} {finding}")
    for index, pair in _out_of_order(starts).items():
        found[index].append("out of order: {} before {}".format(*(phases[k] for k in pair)))
    return found


def _repeated(visits: np.ndarray, present: np.ndarray) -> np.ndarray:
    """A gesture that always recurs must do so twice as often as usual."""
    usual = np.median(visits[present]) if present.sum() > _FEWEST_OTHERS else 1
    return visits >= 2 * usual


def _very_long(seconds: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Past Tukey's fence, and twice the median."""
    if present.sum() <= _FEWEST_OTHERS:
        return np.zeros_like(present)
    low, median, high = np.percentile(seconds[present], [25, 50, 75], method="lower")
    return seconds > max(2 * median, high + 1.5 * (high - low))


def _out_of_order(starts: np.ndarray) -> dict[int, tuple[int, int]]:
    """For each case that has any, two phases whose longest segments usually come the other way."""
    before = np.array([(starts[:, [k]] < starts).sum(axis=0) for k in range(starts.shape[1])])
    others = before + before.T - 1  # [K, K], of a case that has both.
    odd = (_USUAL * others <= before.T) & (others >= _FEWEST_OTHERS)
    pairs = {index: np.argwhere(odd & (row[:, None] < row)) for index, row in enumerate(starts)}
    return {index: tuple(each[0]) for index, each in pairs.items() if len(each)}
