"""Turns a decoded frame into the picture that its metadata describes."""

import dataclasses
import struct
from collections.abc import Callable
from typing import NamedTuple

import av
import numpy as np

from ssst_jax.video.colours import to_rgb

# FFmpeg's AVStereo3DType. The other kinds give a whole picture in each frame.
_SIDE_BY_SIDE, _TOP_BOTTOM, _ALTERNATE_ROWS, _ALTERNATE_COLUMNS = (1, 5), 2, 6, 7
_NARROWEST_EYE, _WIDEST_EYE = 1.0, 2.4  # Width over height. Others were squeezed to fit a frame.


@dataclasses.dataclass(slots=True)
class Pixels:
    """A frame that is converted only when called, to upright uint8 [H, W, 3]."""

    read: Callable[[], np.ndarray]
    aspect: float = 1.0  # A pixel's width over its height, on display.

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

    def pixels(self, frame: av.VideoFrame, stream: av.VideoStream, name: str) -> Pixels:
        """The frame's picture, or one eye's. `name` stands for the video in messages."""
        rows, columns = self._eye(frame)
        aspect = float(stream.sample_aspect_ratio or 1)
        if self.stereo:
            shape = aspect * len(range(frame.width)[columns]) / len(range(frame.height)[rows])
            aspect *= 2 if shape < _NARROWEST_EYE else 0.5 if shape > _WIDEST_EYE else 1

        def read() -> np.ndarray:
            rgb = to_rgb(frame, name)[rows, columns]
            rgb = rgb.swapaxes(0, 1) if self.transposed else rgb
            down, across = -1 if self.flipped_y else 1, -1 if self.flipped_x else 1
            return np.ascontiguousarray(rgb[::down, ::across])

        return Pixels(read, 1 / aspect if self.transposed else aspect)

    def _eye(self, frame: av.VideoFrame) -> tuple[slice, slice]:
        """The rows and columns of the eye that is stored first."""
        whole, alternate = slice(None), slice(None, None, 2)
        if self.stereo in _SIDE_BY_SIDE:
            return whole, slice(frame.width // 2)
        if self.stereo == _TOP_BOTTOM:
            return slice(frame.height // 2), whole
        if self.stereo == _ALTERNATE_ROWS:
            return alternate, whole
        return whole, alternate if self.stereo == _ALTERNATE_COLUMNS else whole
