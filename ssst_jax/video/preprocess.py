"""The one path from a video frame to a model's input, for preparation and prediction alike."""

import dataclasses
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from ssst_jax.video.stereo import EyeChooser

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
    # It took stereo for one picture, which gave nonsense. Its models get one eye too.
    "stereo_side": 32,
    "stereo_disparity": 8,
    "stereo_contrast": 4.0,
    "stereo_least_energy": 1.0,
    "stereo_correlation": 0.3,
    "stereo_top_correlation": 0.95,
    "stereo_tint": 0.15,
    "stereo_score": 5.0,
    "stereo_top_bottom_score": 6.0,
    "stereo_chance_details": 10.0,
    "stereo_clear_share": 0.5,
    "stereo_repetition": 0.5,
    "stereo_switch_samples": 3,
    "stereo_test_every": 8,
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
    stereo_side: int = 32  # Each half of a frame is shrunk to this many pixels each way.
    stereo_disparity: int = 8  # The eyes' views may be this many of those pixels apart.
    stereo_contrast: float = 4.0  # Grey levels. Stronger detail counts for little more.
    stereo_least_energy: float = 1.0  # A half with less detail than one such pixel is flat.
    stereo_correlation: float = 0.3  # Halves below this are different pictures.
    stereo_top_correlation: float = 0.95  # Halves above this count as no more alike.
    stereo_tint: float = 0.15  # The eyes' shares of red, green or blue differ by no more.
    stereo_score: float = 5.0  # The least significance of a match, in standard deviations.
    stereo_top_bottom_score: float = 6.0  # The same, for a packing that is rarer.
    stereo_chance_details: float = 10.0  # So many independent details can match by chance.
    stereo_clear_share: float = 0.5  # Of the last match's detail. Less cannot end stereo.
    stereo_repetition: float = 0.5  # A half that matches itself this well is a pattern.
    stereo_switch_samples: int = 3  # So many in a row overturn an earlier decision.
    stereo_test_every: int = 8  # Samples, once there is a decision.

    @staticmethod
    def from_json(fields: Mapping[str, Any]) -> "Preprocessing":
        """The stored settings. Those that version 1 did not store get the values that it used."""
        kind = _OfKeyframes if "sampling" in fields else Preprocessing
        return kind(**{**_VERSION_1, **fields})

    @property
    def keyframes(self) -> bool:
        """Whether a sample is the latest keyframe, rather than the frame on display."""
        return isinstance(self, _OfKeyframes)

    def with_keyframes(self, keyframes: bool | None) -> "Preprocessing":
        """The same settings under either sampling. None changes nothing."""
        if keyframes is None:
            return self
        shared = {f.name: getattr(self, f.name) for f in dataclasses.fields(Preprocessing)}
        return (_OfKeyframes if keyframes else Preprocessing)(**shared)


@dataclasses.dataclass(frozen=True)
class _OfKeyframes(Preprocessing):
    """Only this kind stores its sampling, since the stored fields name builds and cached frames."""

    sampling: str = "keyframes"


class FramePreparer:
    """Crops and encodes the samples of one recording, given in order.

    The border is found from the samples so far, never from later ones. Black frames
    do not move it, and an unusual opening is soon forgotten. Of stereo, one eye is kept.
    """

    def __init__(self, settings: Preprocessing) -> None:
        self._settings, self._one_eye = settings, EyeChooser(settings)
        self._shape: tuple[int, ...] = ()
        self._rows = self._columns = np.zeros(0)  # How often each line has been lit.

    def __call__(self, rgb: np.ndarray) -> bytes:
        """uint8 [H, W, 3] -> a square JPEG of the endoscope's picture."""
        settings, rgb = self._settings, self._one_eye(rgb)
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
        if np.count_nonzero(lit) / lit.size > settings.lit_frame_share:
            memory, share = settings.border_memory, settings.lit_line_share
            rows, columns = (lit.sum(axis, np.int32) / lit.shape[axis] > share for axis in (1, 0))
            self._rows, self._columns = memory * self._rows + rows, memory * self._columns + columns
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
