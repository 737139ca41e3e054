"""Timelines that are small enough to put a thousand on one page."""

import collections
from collections.abc import Sequence

import numpy as np

from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED

COLUMNS = 600


def ribbons(rows: Sequence[tuple[np.ndarray, Sequence[str], int]]) -> str:
    """An SVG element of any size, from each row's ids [T], the ids' colours, and its height."""
    paths, top = [], 0
    for ids, colours, height in rows:
        columns = min(COLUMNS, len(ids))
        shown = ids[((np.arange(columns) + 0.5) * len(ids) / columns).astype(int)]
        strokes: dict[int, str] = collections.defaultdict(str)
        for start, end, index in runs(shown):
            strokes[index] += f"M{start} {top + height / 2:g}H{end}"
        strokes.pop(UNLABELLED, None)
        paths += [
            f'<path stroke="{colours[k]}" stroke-width="{height}" d="{d}"/>'
            for k, d in strokes.items()
        ]
        top += height + 1
    size = f'viewBox="0 0 {columns} {top - 1}" height="{top - 1}" preserveAspectRatio="none"'
    return f'<svg class="ribbons" {size} shape-rendering="crispEdges">{"".join(paths)}</svg>'


def marks(marked: np.ndarray) -> np.ndarray:
    """bool [T] -> ids for a row that has one colour, and is otherwise blank."""
    return np.where(marked, 0, UNLABELLED)


def errors(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Marks the labelled samples [T] whose prediction is wrong."""
    return marks((truth != UNLABELLED) & (truth != predicted))
