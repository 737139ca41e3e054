"""A frame's colour, brightness and contrast in 21 numbers, which say nothing of where things are.

Stored models depend on these definitions, as they do on a network's.
"""

import numpy as np

from ssst_jax.video.preprocess import decode_frame

_SIZE = 32
_RANKS = (np.array([0.1, 0.3, 0.5, 0.7, 0.9]) * (_SIZE - 1) ** 2).astype(int)
_SCALES = np.array([[5], [5], [0.5], [0.25]], np.float32)
_DARK = 10  # Added to each channel, so that noise in the shadows has no colour.
_NOISY_BYTES = 26_000  # Prepared frames of surgery take 10 to 20 kB, and noise about 45.
_DETAILED_BYTES = 9_000  # No blank frame takes more, so most need no decoding.
_BLACK, _WHITE, _BLANK_SHARE = 32, 224, 0.95


def appearance(jpeg: bytes) -> np.ndarray:
    """Five quantiles each of two chromaticities, log brightness and log contrast, and noise."""
    red, green, blue = decode_frame(jpeg, _SIZE).transpose(2, 0, 1) + np.float32(_DARK)
    light = np.log(total := red + green + blue)
    colours = np.stack([(red - green) / total, (green - blue) / total, light])[:, 1:, 1:]
    contrast = abs(light[1:, 1:] - light[:-1, 1:]) + abs(light[1:, 1:] - light[1:, :-1])
    maps = np.vstack([colours, np.log(contrast + 0.01)[None]]).reshape(len(_SCALES), -1)
    noise = 4 * np.log(max(1, len(jpeg) / _NOISY_BYTES), dtype=np.float32)
    return np.append(_SCALES * np.sort(maps)[:, _RANKS], noise)


def is_blank(jpeg: bytes) -> bool:
    """Whether nearly all of a frame is black or white, as recorders and anonymisers leave it."""
    if len(jpeg) > _DETAILED_BYTES:
        return False
    rgb = decode_frame(jpeg, _SIZE)
    return bool(max((rgb < _BLACK).mean(), (rgb > _WHITE).mean()) > _BLANK_SHARE)
