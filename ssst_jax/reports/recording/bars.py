"""Draws one sample's probabilities, as a bar per phase."""

import functools

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from ssst_jax.labels.phases import one_line
from ssst_jax.prediction.timeline import Timeline
from ssst_jax.reports.colours import phase_colours
from ssst_jax.reports.recording.prediction import clock
from ssst_jax.runtime.progress import note

_PANEL, _TRACK, _SOFT, _BRIGHT = "#1b212b", "#313a48", "#9aa7b8", "#ffffff"
_WARNING = "#ffc247"
_MOST_BARS = 16  # A model with more phases shows its likeliest.


class Bars:
    """A panel of the given height, with the time and the likeliest phase above the bars."""

    def __init__(self, timeline: Timeline, height: int) -> None:
        self._timeline, self._size = timeline, (height // 3 * 2, height)
        self._names = [one_line(name) for name in timeline.names]
        self._colours = phase_colours(timeline.names)
        self._margin, self._top = height // 24, height // 6
        self._row = (height - self._top - self._margin) / np.clip(len(self._names), 8, _MOST_BARS)
        font = _font_for("".join(self._names))
        self._large = ImageFont.truetype(font, height // 24)
        self._small = ImageFont.truetype(font, int(min(height / 32, self._row / 1.9)))

    def draw(self, sample: int) -> np.ndarray:
        """uint8 [H, W, 3]."""
        shares = self._timeline.probabilities[sample]
        likeliest = np.argsort(-shares, kind="stable")[:_MOST_BARS]
        pen = ImageDraw.Draw(panel := Image.new("RGB", self._size, _PANEL))
        left, right = self._margin, panel.width - self._margin
        pen.text((left, left), clock(sample / self._timeline.fps), _SOFT, self._small, "lt")
        if self._timeline.unfamiliar[sample]:
            pen.text((right, left), "unfamiliar picture", _WARNING, self._small, "rt")
        elif self._timeline.estimates is not None:
            words = "{} left ({} to {})".format(*map(clock, self._timeline.estimates[sample]))
            pen.text((right, left), words, _SOFT, self._small, "rt")
        title = _shortened(self._names[likeliest[0]], self._large, right - left)
        pen.text((left, 0.75 * self._top), title, _BRIGHT, self._large, "ls")
        room = right - left - self._small.getlength(" 100%")
        for row, phase in enumerate(sorted(likeliest)):
            line, top, bottom = self._top + self._row * (row + np.array([0.5, 0.65, 0.9]))
            ink = _BRIGHT if phase == likeliest[0] else _SOFT
            name = _shortened(self._names[phase], self._small, room)
            pen.text((left, line), name, ink, self._small, "ls")
            pen.text((right, line), f"{shares[phase]:.0%}", ink, self._small, "rs")
            pen.rectangle((left, top, right, bottom), _TRACK)
            end = left + shares[phase] * (right - left)
            pen.rectangle((left, top, end, bottom), self._colours[phase])
        return np.asarray(panel)


def _shortened(text: str, font: ImageFont.FreeTypeFont, width: float) -> str:
    while len(text) > 1 and font.getlength(text) > width:
        text = text[:-2] + "…"
    return text


@functools.cache
def _font_for(text: str) -> str:
    """The path of Matplotlib's own font, or of an installed one if the text needs that."""
    usual = font_manager.findfont("DejaVu Sans")
    # "Last Resort" draws a box for every letter.
    others = (f.fname for f in font_manager.fontManager.ttflist if "Last Resort" not in f.name)
    for path in (usual, *sorted(others)):
        if all(map(font_manager.get_font(path).get_char_index, map(ord, text))):
            return path
    note("No installed font has every letter of the phases' names, so the video shows some boxes.")
    return usual
