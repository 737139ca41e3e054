"""Recognises frames that hold two eyes' views, side by side or one above the other.

The halves of such a frame show the same fine detail, a little apart. They are compared by
cross-correlation, whose significance allows for how little independent detail a frame may have.
"""

import enum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from ssst_jax.video.preprocess import Preprocessing

# Overruling a tag takes a frame with detail in this share of it, and halves this little alike.
_DETAILED_SHARE, _UNRELATED = 0.25, 0.2


class Packing(enum.Enum):
    """How a frame holds its views. The values are the axis along which two lie."""

    SINGLE = None
    TOP_BOTTOM = 0
    SIDE_BY_SIDE = 1


class _Match(NamedTuple):
    """How alike two halves are, at the disparity that suits them best."""

    correlation: float
    details: float  # About how many pixels have any detail. It is 0 for a flat picture.
    score: float = 0.0  # The correlation's significance, in standard deviations.
    repetition: float = 0.0  # How well a half matches itself elsewhere, as a pattern does.


class EyeChooser:
    """Gives the first eye of a recording's stereo samples, and other samples whole.

    It goes by the samples so far. The first clear one decides, and several in a row can change
    that, as when a recorder switches to 3D. Black, flat and repeating frames change nothing.
    """

    def __init__(self, settings: "Preprocessing") -> None:
        self._settings = settings
        self._shape: tuple[int, ...] = ()
        self._packing: Packing | None = None
        self._dissent = 0  # The clear samples in a row that disagree with `_packing`.
        self._details = 0.0  # Those of the latest sample that was clearly stereo.
        self._wait = 0  # The samples to pass before the next test.

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """Takes the next uint8 [H, W, 3] sample."""
        if rgb.shape != self._shape:
            self._shape, self._packing, self._dissent, self._wait = rgb.shape, None, 0, 0
        if self._wait:
            self._wait -= 1
        else:
            self._update(self._verdict(rgb))
        if self._packing is Packing.SIDE_BY_SIDE:
            return rgb[:, : rgb.shape[1] // 2]
        return rgb[: len(rgb) // 2] if self._packing is Packing.TOP_BOTTOM else rgb

    def _update(self, verdict: Packing | None) -> None:
        self._dissent = 0 if verdict in (None, self._packing) else self._dissent + 1
        if self._packing is None or self._dissent >= self._settings.stereo_switch_samples:
            self._packing, self._dissent = verdict, 0
        if self._packing and not self._dissent:
            self._wait = self._settings.stereo_test_every - 1

    def _verdict(self, rgb: np.ndarray) -> Packing | None:
        """What one sample shows, or None if it is not clear."""
        settings, matches = self._settings, {}
        thumbnail = _thumbnail(rgb, 2 * settings.stereo_side)
        for packing, least_score in (
            (Packing.SIDE_BY_SIDE, settings.stereo_score),
            (Packing.TOP_BOTTOM, settings.stereo_top_bottom_score),
        ):
            match = matches[packing] = _match(thumbnail, packing.value, settings)
            if (
                match.score >= least_score
                and match.repetition < settings.stereo_repetition
                and _tint(rgb, packing.value, settings.stereo_side) <= settings.stereo_tint
            ):
                self._details = match.details
                return packing
        unlike = [
            packing
            for packing, match in matches.items()
            if match.details and match.correlation < settings.stereo_correlation
        ]
        if self._packing in matches:
            # Ending stereo takes a detailed frame, since smoke or darkness can hide a likeness.
            clear = matches[self._packing].details >= settings.stereo_clear_share * self._details
            return Packing.SINGLE if clear and self._packing in unlike else None
        return Packing.SINGLE if unlike else None


def halves_agree(rgb: np.ndarray, packing: Packing, settings: "Preprocessing") -> bool | None:
    """Whether a frame that is said to be stereo looks it, or None if that is not clear."""
    assert packing.value is not None
    match = _match(_thumbnail(rgb, 2 * settings.stereo_side), packing.value, settings)
    if match.score >= settings.stereo_score:
        return True
    detailed = match.details >= _DETAILED_SHARE * settings.stereo_side**2
    return False if detailed and match.correlation < _UNRELATED else None


def _thumbnail(rgb: np.ndarray, side: int) -> np.ndarray:
    """Grey levels as float32 [side, side]."""
    # Leaving out columns too would take other points of the scene from each eye.
    grey = Image.fromarray(rgb[:: max(1, len(rgb) // (2 * side))]).convert("L")
    small = grey.resize((side, side), Image.Resampling.BILINEAR, reducing_gap=2.0)
    return np.asarray(small, np.float32)


def _match(thumbnail: np.ndarray, axis: int, settings: "Preprocessing") -> _Match:
    """Compares the halves of a [2 N, 2 N] thumbnail that lie along `axis`."""
    side, reach = settings.stereo_side, settings.stereo_disparity
    detail = _fine_detail(_halves(thumbnail, axis), settings.stereo_contrast)
    energies = np.square(detail).sum(axis=(1, 2), keepdims=True)
    if energies.min() < settings.stereo_least_energy:
        return _Match(0.0, 0.0)
    detail /= np.sqrt(energies)
    first, second = np.fft.rfft2(detail, (2 * side, 2 * side))
    # Correlations are indexed by [shift down, shift across]. The eyes may be a row out of line.
    cross = np.fft.irfft2(first * second.conj())
    correlation = cross[[-1, 0, 1]][:, np.arange(-reach, reach + 1)].max()
    details = 2 / np.square(np.square(detail)).sum()
    if correlation < settings.stereo_correlation:
        return _Match(correlation, details)
    own = np.fft.irfft2([abs(first) ** 2, abs(second) ** 2])  # Each half's with itself.
    # Fisher's z. Bartlett's formula gives the independent details, some of which match by chance.
    freedom = max(0.0, details / (own[0] * own[1]).sum() - settings.stereo_chance_details)
    score = np.arctanh(min(correlation, settings.stereo_top_correlation)) * np.sqrt(freedom)
    shifts = np.arange(reach * 3 // 4, side - reach)
    repeats = (own[0][0, shifts] if axis else own[0][shifts, 0]) / (1 - shifts / side)
    return _Match(correlation, details, score, repeats.max())


def _tint(rgb: np.ndarray, axis: int, side: int) -> float:
    """The largest difference between the halves in one colour's share of their light."""
    rows, columns = (max(1, length // side) for length in rgb.shape[:2])
    halves = np.array_split(rgb[::rows, ::columns], 2, axis)
    first, second = (half.sum(axis=(0, 1)) / max(1, half.sum()) for half in halves)
    return float(abs(first - second).max())


def _halves(thumbnail: np.ndarray, axis: int) -> np.ndarray:
    """[2 N, 2 N] -> [2, N, N]."""
    side = len(thumbnail) // 2
    if axis:
        return (thumbnail[::2] + thumbnail[1::2]).reshape(side, 2, side).swapaxes(0, 1) / 2
    return (thumbnail[:, ::2] + thumbnail[:, 1::2]).reshape(2, side, side) / 2


def _fine_detail(halves: np.ndarray, contrast: float) -> np.ndarray:
    """[2, N, N] grey levels -> what lighting, borders and the eyes' colours leave unchanged."""
    side = halves.shape[2]
    # Each value less its four neighbours in the row.
    padded = np.concatenate([halves[..., :1]] * 2 + [halves] + [halves[..., -1:]] * 2, axis=2)
    detail = halves - sum(padded[..., start : start + side] for start in (0, 1, 3, 4)) / 4
    # Less each column's median, which holds the borders and bars that run the whole height.
    detail -= np.sort(detail, axis=1)[:, side // 2, None]
    detail = np.tanh(detail / contrast)  # Strong edges must not outweigh the rest.
    return detail - detail.mean(axis=1, keepdims=True)
