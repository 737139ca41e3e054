"""Describes how a recording's picture changes around each sample.

A fixed scene, a logo and a title card do not change, so they leave no trace. Stored fingerprints
depend on everything here: with any change, raise `VERSION`.
"""

import io
import math
from collections.abc import Iterable

import numpy as np
import xxhash
from PIL import Image

VERSION = 2
FREQUENCIES = 64
SAMPLE = np.dtype([("change", np.int8, FREQUENCIES), ("colour", np.uint8, 3)])
_SIZE = 32  # JPEG gives an eighth of a prepared frame's size without a full decode.
_THUMBNAIL = np.dtype([("grey", np.uint8, (_SIZE, _SIZE)), ("colour", np.uint8, 3)])
# Three samples after, less three before. It is smooth, since a copy may be sampled at other times.
_KERNEL = np.array([-1, -2, -1, 1, 2, 1], np.float32) / 4
_FLAT = 2  # Grey levels within which a line of pixels is a border.
_CONTRAST_FLOOR = 8  # Grey levels. Keeps a blank frame's noise from being amplified.
_STILL, _LARGE = 0.01, 0.1  # Changes, in standard deviations of the picture.
_CHUNK = 1024
_HASHED_VALUES = 64


def describe(jpegs: Iterable[bytes]) -> np.ndarray:
    """Each change's lowest spatial frequencies, or zeros, and the mean YCbCr: SAMPLE [T]."""
    thumbnails = np.fromiter(map(_thumbnail, jpegs), _THUMBNAIL)
    pictures, described = thumbnails["grey"], np.zeros(len(thumbnails), SAMPLE)
    if not len(pictures):
        return described
    described["colour"] = thumbnails["colour"]
    spread_out = pictures[:: 1 + len(pictures) // 128]
    inside = pictures[:, _inside_border(spread_out), _inside_border(spread_out.mT)]
    padded = np.pad(inside, ((2, 3), (0, 0), (0, 0)), mode="edge")
    for first in range(0, len(pictures), _CHUNK):
        chunk = padded[first : first + _CHUNK + len(_KERNEL) - 1]
        described["change"][first : first + _CHUNK] = _changes(chunk)
    return described


def describe_features(features: np.ndarray) -> np.ndarray:
    """The same for samples that have no picture, [T, D].

    Nothing says how near two samples are. So a change is a hash of the values before and after it,
    in float16, which tells a copy that is trimmed, or saved in another precision.
    """
    with np.errstate(over="ignore"):
        rows = features[:, :: math.ceil(features.shape[1] / _HASHED_VALUES)].astype(np.float16)
    described = np.zeros(len(rows), SAMPLE)
    moving = np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1))
    hashes = b"".join(xxhash.xxh3_64_digest(rows[at : at + 2].tobytes()) for at in moving)
    bits = np.unpackbits(np.frombuffer(hashes, np.uint8)).reshape(-1, FREQUENCIES)
    described["change"][moving] = np.where(bits, 1, -1)
    return described


def _thumbnail(jpeg: bytes) -> tuple[np.ndarray, object]:
    picture = Image.open(io.BytesIO(jpeg))
    picture.draft("YCbCr", (_SIZE, _SIZE))
    small = picture.convert("YCbCr").resize((_SIZE, _SIZE), Image.Resampling.BOX)
    return np.asarray(small.getchannel("Y")), small.reduce(_SIZE).getpixel((0, 0))


def _inside_border(pictures: np.ndarray) -> slice:
    """The rows of [T, H, W] between bars of one colour. Preparation crops only black ones."""
    low, high = np.quantile(pictures, [0.1, 0.9], axis=2)
    detailed = np.flatnonzero(np.quantile(high - low, 0.75, axis=0) > 2 * _FLAT)
    if len(detailed) < _SIZE / 3:
        return slice(None)
    return slice(detailed[0], detailed[-1] + 1)


def _changes(pictures: np.ndarray) -> np.ndarray:
    """uint8 [T + 5, H, W] -> int8 [T, FREQUENCIES]."""
    light = pictures.astype(np.float32)
    light -= light.mean((1, 2), keepdims=True)
    light /= light.std((1, 2), keepdims=True) + _CONTRAST_FLOOR
    count = len(light) - len(_KERNEL) + 1
    change = np.sum([weight * light[i : i + count] for i, weight in enumerate(_KERNEL)], axis=0)
    moving = change.std((1, 2)) > _STILL
    change /= np.abs(change) + _LARGE  # So that one bright instrument does not outweigh the rest.
    spectrum = _cosines(change.shape[1]) @ change @ _cosines(change.shape[2]).T
    frequencies = np.hypot(*np.indices(spectrum.shape[1:])).ravel()
    lowest = np.argsort(frequencies, kind="stable")[1 : 1 + FREQUENCIES]
    values = spectrum.reshape(count, -1)[:, lowest] * frequencies[lowest]  # Spectra fall as 1/f.
    values *= 127 / (np.abs(values).max(axis=1, keepdims=True) + 1e-3)
    return (values.round() * moving[:, None]).astype(np.int8)


def _cosines(length: int) -> np.ndarray:
    """The first rows of the discrete cosine transform: [10, length]."""
    return np.cos(np.pi * np.outer(np.arange(10), np.arange(length) + 0.5) / length, dtype="f4")
