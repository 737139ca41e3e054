"""The one path from a video frame to a model's input, for preparation and prediction alike."""

import dataclasses
import io
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from PIL import Image

# What version 1 did, whose data sets and models store only the first four. Never edit a value.
_VERSION_1: Mapping[str, Any] = {
    "size": 256,
    "jpeg_quality": 90,
    "black_level": 20,
    "border_memory": 0.98,
    "border_lines": 120,
    "lit_frame_share": 0.1,
    "lit_line_share": 0.15,
    "lit_time_share": 0.2,
    "least_picture_share": 1 / 3,
    "resampling": "bilinear",
    "reducing_gap": 2.0,
}


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """How frames are stored. A data set and each model trained on it carry a copy."""

    size: int = 256  # Leaves room for 224 px crops.
    jpeg_quality: int = 90
    black_level: int = 20  # A pixel with no channel above this is black.
    border_memory: float = 0.98  # Per sample: the border follows about the last 50.
    border_lines: int = 120  # The border is sought on at least this many lines each way.
    lit_frame_share: float = 0.1  # A frame with no more of it lit leaves the border alone.
    lit_line_share: float = 0.15  # A line is lit above this share, which a caption stays below.
    lit_time_share: float = 0.2  # A line is picture if lit this often, against the most lit one.
    least_picture_share: float = 1 / 3  # With fewer such lines, border and shadow look alike.
    resampling: str = "bilinear"  # Pillow's filter.
    reducing_gap: float = 2.0  # Pillow first shrinks by whole factors, to this multiple of `size`.

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """The stored settings. Those that version 1 did not store get the values that it used."""
        return cls(**{**_VERSION_1, **fields})


class FramePreparer:
    """Crops and encodes the samples of one recording, given in order.

    The border is found from the samples so far, never from later ones. Black frames
    do not move it, and an unusual opening is soon forgotten.
    """

    def __init__(self, settings: Preprocessing) -> None:
        self._settings = settings
        self._shape: tuple[int, ...] = ()
        self._rows = self._columns = np.zeros(0)  # How often each line has been lit.

    def __call__(self, rgb: np.ndarray) -> bytes:
        """uint8 [H, W, 3] -> a square JPEG of the endoscope's picture."""
        settings = self._settings
        picture = Image.fromarray(rgb).resize(
            (settings.size, settings.size),
            Image.Resampling[settings.resampling.upper()],
            box=self.picture_box(rgb),
            reducing_gap=settings.reducing_gap,
        )
        jpeg = io.BytesIO()
        picture.save(jpeg, "JPEG", quality=settings.jpeg_quality)
        return jpeg.getvalue()

    def picture_box(self, rgb: np.ndarray) -> tuple[int, int, int, int]:
        """Takes in the next sample, and returns (left, top, right, bottom) inside the border."""
        settings = self._settings
        stride = max(1, min(rgb.shape[:2]) // settings.border_lines)
        red, green, blue = rgb[::stride, ::stride].transpose(2, 0, 1)
        lit = np.maximum(np.maximum(red, green), blue) > settings.black_level
        if rgb.shape != self._shape:
            self._shape = rgb.shape
            self._rows, self._columns = np.zeros(lit.shape[0]), np.zeros(lit.shape[1])
        if lit.mean() > settings.lit_frame_share:
            memory, share = settings.border_memory, settings.lit_line_share
            self._rows = memory * self._rows + (lit.mean(axis=1) > share)
            self._columns = memory * self._columns + (lit.mean(axis=0) > share)
        top, bottom = self._lit_range(self._rows, stride, rgb.shape[0])
        left, right = self._lit_range(self._columns, stride, rgb.shape[1])
        return left, top, right, bottom

    def _lit_range(self, counts: np.ndarray, stride: int, length: int) -> tuple[int, int]:
        lit = np.flatnonzero(counts > self._settings.lit_time_share * counts.max())
        if len(lit) / len(counts) < self._settings.least_picture_share:
            return 0, length
        return int(lit[0]) * stride, min(length, int(lit[-1] + 1) * stride)


def decode_frame(jpeg: bytes, size: int) -> np.ndarray:
    """A stored frame as uint8 [size, size, 3]."""
    picture = Image.open(io.BytesIO(jpeg))
    picture.draft("RGB", (size, size))
    return np.asarray(picture.resize((size, size), Image.Resampling.BILINEAR))
