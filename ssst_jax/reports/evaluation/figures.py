"""The report's figures, as SVG."""

import contextlib
import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from ssst_jax.labels.phases import Phases
from ssst_jax.reports.colours import phase_colours
from ssst_jax.scores.reliability import Reliability

_LINES = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999")
_STYLE: dict = {
    "axes.prop_cycle": cycler(color=_LINES),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # The browser draws the text, in any script.
    "svg.hashsalt": "ssst",
    "text.parse_math": False,  # A name with two dollar signs is still a name.
}
_WIDTH = 10

type Curve = tuple[Sequence[float], Sequence[float]]


class _Figure(Figure):
    def _repr_svg_(self) -> str:
        """A notebook shows it by this, with no need for pyplot."""
        return svg(self)


@contextlib.contextmanager
def drawing(height: float) -> Iterator[Figure]:
    with mpl.rc_context(_STYLE):
        yield _Figure(figsize=(_WIDTH, height), layout="constrained")


def svg(figure: Figure) -> str:
    text = io.StringIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(text, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text.getvalue())  # Not XML.


def distribution(phases: Phases, minutes: Mapping[str, np.ndarray]) -> str:
    """Labelled minutes [K] per phase, in a panel for each set of videos (the paper's Fig. 6)."""
    with drawing(0.9 + 0.26 * len(phases)) as figure:
        panels = figure.subplots(1, len(minutes), sharey=True, squeeze=False)[0]
        for axes, (title, values) in zip(panels, minutes.items(), strict=True):
            bars = axes.barh(range(len(phases)), values, color=phase_colours(phases))
            axes.bar_label(bars, fmt="%.1f", padding=3)
            axes.set(title=title, xlabel="minutes", xmargin=0.1)
        panels[0].set_yticks(range(len(phases)), phases)
        panels[0].invert_yaxis()
        return svg(figure)


def curves(panels: Mapping[str, Mapping[str, Curve]], xlabel: str = "step") -> str:
    """A panel per title, with a line per name (the paper's Fig. 7)."""
    columns = min(2, len(panels))
    rows = -(-len(panels) // columns)
    with drawing(2.5 * rows) as figure:
        for index, (title, lines) in enumerate(panels.items(), start=1):
            axes = figure.add_subplot(rows, columns, index)
            for name, (x, y) in lines.items():
                axes.plot(x, y, label=name, linewidth=1.2, marker="o" if len(x) < 8 else None)
            axes.set(title=title, xlabel=xlabel)
            axes.locator_params(axis="x", integer=True)
            if len(lines) > 1:
                axes.legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
        return svg(figure)


def reliability(panels: Mapping[str, Reliability]) -> str:
    """Accuracy against stated probability. A dot's area is its share of the samples."""
    with drawing(3.2) as figure:
        row = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, (name, bins) in zip(row, panels.items(), strict=True):
            axes.plot([0, 100], [0, 100], color="#999999", linewidth=1, linestyle="--")
            areas = 4 + 400 * bins.samples / bins.samples.sum()
            axes.scatter(bins.confidence, bins.accuracy, areas, alpha=0.8, clip_on=False)
            axes.set(
                xlim=(0, 100), ylim=(0, 100), xlabel="stated probability, %", ylabel="right, %"
            )
            axes.set_title(f"{name}: calibration error {bins.error:.1f} points", pad=12)
        return svg(figure)


def confusion(phases: Phases, counts: np.ndarray) -> str:
    """Where each true phase's samples went, in percent of its row."""
    shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    ticks = range(len(phases))
    with drawing(min(12, 1.8 + 0.38 * len(phases))) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="none")
        for (row, column), share in np.ndenumerate(shares):
            if share >= 0.5:
                colour = "white" if share > 55 else "black"
                axes.text(column, row, f"{share:.0f}", ha="center", va="center", color=colour)
        axes.set_xticks(ticks, phases, rotation=35, ha="right", rotation_mode="anchor")
        axes.set_yticks(ticks, phases)
        axes.set(xlabel="predicted", ylabel="true")
        return svg(figure)
