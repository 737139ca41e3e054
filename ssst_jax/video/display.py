"""Turns a decoded frame into the picture that its metadata describes."""

import dataclasses
import struct
from collections.abc import Callable
from typing import NamedTuple

import av
import numpy as np

from ssst_jax.video.colours import to_rgb
from ssst_jax.video.preprocess import Preprocessing
from ssst_jax.video.stereo import Packing, halves_agree

# FFmpeg's AVStereo3DType. The other kinds give a whole picture in each frame.
_HALVES = {1: Packing.SIDE_BY_SIDE, 2: Packing.TOP_BOTTOM, 5: Packing.SIDE_BY_SIDE}
_ALTERNATE_ROWS, _ALTERNATE_COLUMNS = 6, 7
_NARROWEST_EYE, _WIDEST_EYE = 1.0, 2.4  # Width over height. Others were squeezed to fit a frame.


@dataclasses.dataclass(slots=True)
class Pixels:
    """A frame that is converted only when called, to upright uint8 [H, W, 3]."""

    read: Callable[[], np.ndarray]
    aspect: Callable[[], float] = lambda: 1.0  # A pixel's width over its height, once read.

    def __call__(self) -> np.ndarray:
        return self.read()


class Layout(NamedTuple):
    """How the picture lies in a frame."""

    stereo: int = 0
    transposed: bool = False  # This comes before the flips.
    flipped_x: bool = False
    flipped_y: bool = False

    def updated(self, frame: av.VideoFrame) -> "Layout":
        """The next frame's layout. A codec may state it once, or only with its keyframes."""
        layout, side_data = self, frame.side_data
        if not side_data and not layout.stereo:
            return layout
        if stereo := side_data.get("STEREO3D"):
            layout = layout._replace(stereo=struct.unpack_from("i", bytes(stereo))[0])
        elif layout.stereo and frame.key_frame:
            layout = layout._replace(stereo=0)
        if matrix := side_data.get("DISPLAYMATRIX"):
            # It takes (x, y) to (a x + c y, b x + d y). Angles go to the nearest quarter turn.
            a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
            transposed = abs(b) + abs(c) > abs(a) + abs(d)
            x, y = (c, b) if transposed else (a, d)
            layout = Layout(layout.stereo, transposed, x < 0, y < 0)
        return layout


class Display:
    """Shows one video's frames. `name` stands for it in messages."""

    def __init__(self, stream: av.VideoStream, name: str) -> None:
        self._name, self._aspect = name, float(stream.sample_aspect_ratio or 1)
        # FFmpeg keeps a stereo tag when it crops to one eye, so the first clear frame may void it.
        self._tag_holds: bool | None = None

    def pixels(self, frame: av.VideoFrame, layout: Layout) -> Pixels:
        """The frame's picture, or one eye's."""
        return Pixels(lambda: self._read(frame, layout), lambda: self._pixel_aspect(frame, layout))

    def _read(self, frame: av.VideoFrame, layout: Layout) -> np.ndarray:
        rgb = to_rgb(frame, self._name)
        if self._tag_holds is None and (packing := _HALVES.get(layout.stereo)):
            self._tag_holds = halves_agree(rgb, packing, Preprocessing())
        rgb = rgb[self._eye(frame, layout)]
        rgb = rgb.swapaxes(0, 1) if layout.transposed else rgb
        down, across = -1 if layout.flipped_y else 1, -1 if layout.flipped_x else 1
        return np.ascontiguousarray(rgb[::down, ::across])

    def _pixel_aspect(self, frame: av.VideoFrame, layout: Layout) -> float:
        aspect, (rows, columns) = self._aspect, self._eye(frame, layout)
        if rows != columns:  # It is one eye.
            shape = aspect * len(range(frame.width)[columns]) / len(range(frame.height)[rows])
            aspect *= 2 if shape < _NARROWEST_EYE else 0.5 if shape > _WIDEST_EYE else 1
        return 1 / aspect if layout.transposed else aspect

    def _eye(self, frame: av.VideoFrame, layout: Layout) -> tuple[slice, slice]:
        """The rows and columns of the eye that is stored first."""
        whole, alternate = slice(None), slice(None, None, 2)
        packing = None if self._tag_holds is False else _HALVES.get(layout.stereo)
        if packing is Packing.SIDE_BY_SIDE:
            return whole, slice(frame.width // 2)
        if packing is Packing.TOP_BOTTOM:
            return slice(frame.height // 2), whole
        if layout.stereo == _ALTERNATE_ROWS:
            return alternate, whole
        return whole, alternate if layout.stereo == _ALTERNATE_COLUMNS else whole
