"""Tells the gaps between sparse labels from time that someone meant to leave unlabelled."""

import dataclasses

import numpy as np

from ssst_jax.data.operation import Operation
from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED


def to_infer(operation: Operation) -> np.ndarray:
    """The samples whose phases are to be inferred: bool [T].

    They are the points, the gaps beside points, and all gaps between excerpts. Before the first
    label and after the last, they reach no further than the longest gap, as labelling may simply
    have stopped.
    """
    inferred, ids = np.zeros(len(operation.labels), bool), operation.annotations
    if not operation.annotated:
        return inferred
    known, points = np.flatnonzero(ids != UNLABELLED), np.flatnonzero(ids != operation.labels)
    if _are_excerpts(ids[known[0] : known[-1] + 1]):
        inferred = operation.labels == UNLABELLED
    for start, end, phase in runs(operation.labels):
        if phase == UNLABELLED and np.ptp(np.searchsorted(points, [start, end])):
            inferred[start:end] = True
    reach = np.diff(known).max(initial=1) - 1
    inferred[: max(0, known[0] - reach)] = inferred[known[-1] + 1 + reach :] = False
    return inferred


def known_samples(operation: Operation) -> int:
    """How many samples have labels at most, once sparse ones are completed."""
    return int(((operation.labels != UNLABELLED) | to_infer(operation)).sum())


def midway(operation: Operation) -> Operation:
    """The operation with its boundaries midway between sparse labels, which takes no features."""
    if not (inferred := np.flatnonzero(to_infer(operation))).size:
        return operation
    ids = operation.annotations
    known = np.flatnonzero(ids != UNLABELLED)
    ids[inferred] = ids[known[np.searchsorted((known[1:] + known[:-1]) / 2, inferred)]]
    return dataclasses.replace(operation, labels=ids, points=())


def _are_excerpts(ids: np.ndarray) -> bool:
    """Whether gaps are the rule, rather than a break in labels that give the boundaries."""
    gaps = np.array([phase == UNLABELLED for _, _, phase in runs(ids)])
    boundaries = (~gaps[1:] & ~gaps[:-1]).sum()
    return bool(np.mean(ids == UNLABELLED) > 0.5 and gaps.sum() > boundaries / 2)
