"""One video's timelines, for the report and for `Timeline.plot`."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.prediction.timeline import Timeline
from ssst_jax.reports.colours import ERROR, UNFAMILIAR, phase_colours
from ssst_jax.reports.evaluation.figures import drawing
from ssst_jax.reports.recording.picture import ticks
from ssst_jax.reports.recording.prediction import clock
from ssst_jax.reports.ribbons import errors, marks

_RIBBON, _MARKS = 0.3, 0.17  # Rows' heights, in inches.


def timeline_figure(
    timelines: Mapping[str, Timeline], truth: np.ndarray | None, strip: np.ndarray | None = None
) -> Figure:
    """True phases [T] above each model's, the first model's probabilities, and any film strip."""
    first_name, first = next(iter(timelines.items()))
    colours, count = phase_colours(first.names), len(first.probabilities)
    rows = [] if truth is None else [("truth", truth, colours, _RIBBON)]
    for name, timeline in timelines.items():
        rows.append((name, timeline.ids, colours, _RIBBON))
        if truth is not None:
            rows.append(("errors", errors(truth, timeline.ids), [ERROR], _MARKS))
    if first.unfamiliar.any():
        rows.append(("unfamiliar", marks(first.unfamiliar), [UNFAMILIAR], _MARKS))
    heights = np.array([height for *_, height in rows])
    inches, seconds = [*([] if strip is None else [0.8]), heights.sum(), 1], count / first.fps
    with drawing(0.4 + sum(inches) + 0.2 * -(-len(colours) // 4)) as figure:
        *film, top, bottom = figure.subplots(len(inches), sharex=True, height_ratios=inches)
        for axes in film:
            axes.imshow(strip, extent=(0, seconds, 0, 1), aspect="auto")
            axes.set_axis_off()
        for (_, ids, palette, height), end in zip(rows, heights.cumsum(), strict=True):
            _ribbon(top, ids, palette, first.fps, (end - height + 0.02, height - 0.04))
        top.set_yticks(heights.cumsum() - heights / 2, [name for name, *_ in rows])
        top.set_ylim(heights.sum(), 0)
        top.tick_params(length=0)
        top.spines[:].set_visible(False)
        edges = np.arange(count + 1) / first.fps
        shares = np.vstack([first.probabilities, first.probabilities[-1:]]).T
        bottom.stackplot(edges, shares, colors=colours, step="post", linewidth=0, rasterized=True)
        label = "probability" if len(timelines) == 1 else f"probability,\n{first_name}"
        bottom.set_xticks(ticks(seconds), list(map(clock, ticks(seconds))))
        bottom.set(xlim=(0, seconds), ylim=(0, 1), ylabel=label)
        swatches = [Patch(color=colour) for colour in colours]
        figure.legend(swatches, first.names, loc="outside lower center", ncols=4, fontsize=8)
        return figure


def _ribbon(
    axes: Axes, ids: np.ndarray, colours: Sequence[str], fps: float, place: tuple[float, float]
) -> None:
    spans = [span for span in runs(ids) if span[2] != UNLABELLED]
    axes.broken_barh(
        [(start / fps, (end - start) / fps) for start, end, _ in spans],
        place,
        facecolors=[colours[index] for *_, index in spans],
        rasterized=len(spans) > 100,
    )
