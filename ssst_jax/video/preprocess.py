"""The one path from a video frame to a model's input, for preparation and prediction alike."""

import dataclasses
import io

import numpy as np
from PIL import Image


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """How frames are stored. A data set and each model trained on it carry a copy."""

    size: int = 256  # Leaves room for 224 px crops.
    jpeg_quality: int = 90
    black_level: int = 20  # A pixel with no channel above this is black.
    border_memory: float = 0.98  # Per sample: the border follows about the last 50.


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
        size = (self._settings.size, self._settings.size)
        picture = Image.fromarray(rgb).resize(
            size, Image.Resampling.BILINEAR, box=self.picture_box(rgb), reducing_gap=2.0
        )
        jpeg = io.BytesIO()
        picture.save(jpeg, "JPEG", quality=self._settings.jpeg_quality)
        return jpeg.getvalue()

    def picture_box(self, rgb: np.ndarray) -> tuple[int, int, int, int]:
        """Takes in the next sample, and returns (left, top, right, bottom) inside the border."""
        stride = max(1, min(rgb.shape[:2]) // 120)
        red, green, blue = rgb[::stride, ::stride].transpose(2, 0, 1)
        lit = np.maximum(np.maximum(red, green), blue) > self._settings.black_level
        if rgb.shape != self._shape:
            self._shape = rgb.shape
            self._rows, self._columns = np.zeros(lit.shape[0]), np.zeros(lit.shape[1])
        if lit.mean() > 0.1:
            # A caption or logo in the border lights too little of a line to count.
            memory = self._settings.border_memory
            self._rows = memory * self._rows + (lit.mean(axis=1) > 0.15)
            self._columns = memory * self._columns + (lit.mean(axis=0) > 0.15)
        top, bottom = _lit_range(self._rows, stride, rgb.shape[0])
        left, right = _lit_range(self._columns, stride, rgb.shape[1])
        return left, top, right, bottom


def _lit_range(counts: np.ndarray, stride: int, length: int) -> tuple[int, int]:
    lit = np.flatnonzero(counts > 0.2 * counts.max())
    if len(lit) < len(counts) / 3:  # Too little light so far to tell a border from shadow.
        return 0, length
    return int(lit[0]) * stride, min(length, int(lit[-1] + 1) * stride)


def decode_frame(jpeg: bytes, size: int) -> np.ndarray:
    """A stored frame as uint8 [size, size, 3]."""
    picture = Image.open(io.BytesIO(jpeg))
    picture.draft("RGB", (size, size))
    return np.asarray(picture.resize((size, size), Image.Resampling.BILINEAR))
