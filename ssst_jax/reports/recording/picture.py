"""The timeline as SVG, written by hand since Matplotlib takes most of a second to start."""

import html
import math
import unicodedata

import numpy as np

from ssst_jax.labels.phases import one_line
from ssst_jax.reports.colours import UNFAMILIAR, phase_colours
from ssst_jax.reports.recording.prediction import Prediction, clock

_WIDTH, _HEIGHT, _RIBBON, _GAP, _REMAINING = 1000, 130, 36, 6, 90  # Of the chart.
_LEFT, _TOP, _RIGHT, _ROW = 96, 44, 28, 22  # Of the picture around it.
_TICK_SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600)


def picture(prediction: Prediction) -> str:
    """The chart with a title, axes and a legend."""
    names, bottom = prediction.timeline.names, _TOP + _HEIGHT
    estimates, axis = prediction.timeline.estimates, bottom
    parts = [
        _text(_LEFT, 28, prediction.name, 'font-size="16" font-weight="600"'),
        _text(_LEFT - 10, _TOP + 22, "phase", 'text-anchor="end"'),
        _text(_LEFT - 10, bottom - 40, "probability", 'text-anchor="end"'),
        f'<g transform="translate({_LEFT} {_TOP})">{chart(prediction)}</g>',
    ]
    if estimates is not None:
        axis += 3 * _GAP + _REMAINING
        parts += _remaining(prediction, estimates, axis)
    for seconds in ticks(prediction.seconds):
        x = _LEFT + _WIDTH * seconds / prediction.seconds
        parts.append(f'<path d="M{x:.1f} {axis}v5" stroke="#4d5866"/>')
        parts.append(_text(x, axis + 19, clock(seconds), 'text-anchor="middle"'))
    legend = list(zip(names, phase_colours(names), strict=True))
    if stretches := prediction.unfamiliar_intervals():
        edges = _LEFT + _WIDTH * np.array(stretches) / prediction.seconds
        veil = "".join(
            f"M{a:.2f} {_TOP + _RIBBON / 2}V{bottom}H{b:.2f}V{_TOP + _RIBBON / 2}z"
            for a, b in edges
        )
        parts.append(f'<path d="{veil}" fill="{UNFAMILIAR}"/>')
        legend.append(("unfamiliar picture", UNFAMILIAR))
    x, y = 0, axis + 46
    for name, colour in legend:
        # The viewer chooses the font, so a name's width is a generous guess.
        width = 34 + sum(14 if unicodedata.east_asian_width(c) in "WF" else 8 for c in name)
        if x and x + width > _WIDTH:
            x, y = 0, y + _ROW
        parts.append(f'<path d="M{_LEFT + x} {y + 1}h12v-12h-12z" fill="{colour}"/>')
        parts.append(_text(_LEFT + x + 18, y, name))
        x += width
    width, height = _LEFT + _WIDTH + _RIGHT, y + 18
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" '
        f'width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        'font-family="system-ui, sans-serif" font-size="13" fill="#1c2430">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def chart(prediction: Prediction) -> str:
    """A ribbon of the likeliest phase above the stacked probabilities. It holds no text."""
    timeline, scale = prediction.timeline, _WIDTH / prediction.seconds
    ribbon = dict.fromkeys(timeline.names, "")
    for start, end, name in prediction.intervals():
        ribbon[name] += f"M{scale * start:.2f} 0V{_RIBBON}H{scale * end:.2f}V0z"
    # At most one column per unit of width, each the mean of its samples.
    count = len(timeline.probabilities)
    firsts = np.arange(0, count, math.ceil(count / _WIDTH))
    means = np.add.reduceat(timeline.probabilities, firsts) / np.diff([*firsts, count])[:, None]
    tops = _HEIGHT - (_HEIGHT - _RIBBON - _GAP) * means.cumsum(axis=1)
    rights = [*(scale * firsts[1:] / timeline.fps).tolist(), _WIDTH]
    paths = []
    for name, colour, top in zip(ribbon, phase_colours(timeline.names), tops.T, strict=True):
        steps = "".join(f"V{y:.1f}H{x:.1f}" for x, y in zip(rights, top.tolist(), strict=True))
        paths.append(f'<path fill="{colour}" d="{ribbon[name]}M0 {_HEIGHT}{steps}V{_HEIGHT}z"/>')
    return (
        f'<svg width="{_WIDTH}" height="{_HEIGHT}" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        f'preserveAspectRatio="none">{"".join(reversed(paths))}</svg>'
    )


def _remaining(prediction: Prediction, estimates: np.ndarray, bottom: int) -> list[str]:
    """A panel with the estimates [T, 3] as a line in a band, and what did remain as dashes."""
    shown = np.linspace(0, len(estimates) - 1, min(len(estimates), _WIDTH // 2)).astype(int)
    most = max(prediction.seconds, 1.3 * estimates[:, 0].max())
    xs = _LEFT + _WIDTH * shown / prediction.timeline.fps / prediction.seconds
    line, low, high = (
        [f"{x:.0f} {y:.1f}" for x, y in zip(xs, ys, strict=True)]
        for ys in bottom - _REMAINING * (estimates[shown].T / most).clip(max=1)
    )
    start, top = bottom - _REMAINING * prediction.seconds / most, bottom - _REMAINING
    key = "line: estimate; band: its 80% interval; dashes: what did remain"
    return [
        f'<path d="M{" ".join(low + high[::-1])}z" fill="#0072B2" opacity=".18"/>',
        f'<path d="M{" ".join(line)}" fill="none" stroke="#0072B2" stroke-width="2"/>',
        f'<path d="M{_LEFT} {start:.1f}L{_LEFT + _WIDTH} {bottom}" stroke="#1c2430" '
        'stroke-dasharray="5 4"/>',
        f'<path d="M{_LEFT} {top}V{bottom}h{_WIDTH}" fill="none" stroke="#4d5866"/>',
        _text(_LEFT - 10, top + 9, clock(most), 'text-anchor="end" fill="#4d5866"'),
        _text(_LEFT - 10, bottom - 40, "remaining", 'text-anchor="end"'),
        _text(_LEFT - 10, bottom, clock(0), 'text-anchor="end" fill="#4d5866"'),
        _text(_LEFT + _WIDTH, top + 9, key, 'text-anchor="end" fill="#4d5866"'),
    ]


def ticks(seconds: float) -> range:
    """Round times for an axis of that length."""
    return range(0, int(seconds) + 1, next(s for s in _TICK_SECONDS if 10 * s >= seconds))


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" {attributes}>{html.escape(one_line(words))}</text>'
