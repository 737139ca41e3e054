"""Checks a recording's features and times, as people save them. `where` is for messages."""

from fractions import Fraction

import numpy as np

from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.limits import MAX_HOURS

MAX_SIZE = 8192  # Whitening takes the cube of it in time.
_LARGEST = 1e15  # Squares must fit in float32.
_SLOWEST, _FASTEST = 0.001, 120
_JITTER = 0.25  # Of a sample: how far a time may lie from its place on an even grid.
_DRIFT = 0.002  # Every 30th frame of NTSC video is still 1 fps.


def checked_features(where: str, given: np.ndarray) -> np.ndarray:
    """-> float32 [T, D]. Further axes of length 1, as batches and pooling leave, are dropped."""
    if not np.can_cast(given.dtype, np.longdouble):
        raise UserError(f"{where}: its features are {given.dtype}. Give numbers, such as float32.")
    if given.squeeze().ndim == 2:
        given = given.squeeze()
    if not given.ndim or not given.size or sum(size > 1 for size in given.shape[1:]) > 1:
        raise UserError(
            f"{where}: its features have the shape {list(given.shape)}. "
            "Give one recording's as [samples, values]."
        )
    given = given.reshape(len(given), -1)
    if given.shape[1] > MAX_SIZE:
        raise UserError(
            f"{where}: its features {list(given.shape)} are past the limit of {MAX_SIZE} values "
            "per sample. Pool them or, if a sample is a column, transpose them."
        )
    with np.errstate(over="ignore"):
        features = np.ascontiguousarray(given, np.float32)
    if (broken := np.flatnonzero(~(abs(features) < _LARGEST).all(axis=1))).size:
        raise UserError(
            f"{where}: its features are NaN, infinite or over {_LARGEST:g} in {broken.size} of "
            f"{len(features)} samples, first at index {broken[0]}. Compute those again, or repeat "
            "the sample before them."
        )
    return features


def per_sample(where: str, name: str, given: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """-> [T], for features of that shape."""
    if given.size == shape[0] and given.squeeze().ndim < 2:
        return given.ravel()
    remedy = "Give one for each row of the features"
    if given.size == shape[1]:
        remedy += ". If a sample is a column there, transpose them"
    elif name == "labels" and given.shape[:1] == shape[:1]:
        remedy += ", such as labels.argmax(axis=1) of one-hot labels"
    raise UserError(
        f"{where}: its {name} have the shape {list(given.shape)}, and its features "
        f"{list(shape)}. {remedy}."
    )


def rate_of(where: str, seconds: np.ndarray) -> float | None:
    """Samples per second of evenly spaced times [T]. One sample has no rate."""
    if seconds.dtype.kind not in "fiu" or not np.isfinite(seconds).all():
        raise UserError(f"{where}: its seconds are not all numbers. Give each sample's time.")
    if len(seconds) < 2:
        return None
    times = seconds.astype(float)
    grid, step = np.linspace(times[0], times[-1], len(times), retstep=True)
    rounding = float(np.spacing(abs(seconds).max())) if seconds.dtype.kind == "f" else 0
    if step <= 0 or abs(times - grid).max() > _JITTER * step + rounding:
        steps = np.diff(times)
        at = abs(steps - np.median(steps)).argmax()
        raise UserError(
            f"{where}: its seconds do not rise in even steps. They go from {times[at]:g} to "
            f"{times[at + 1]:g} at index {at + 1}, and the usual step is {np.median(steps):g}. "
            "Resample to one rate, with the label -1 wherever there was a gap."
        )
    return float(1 / step)


def check_length(where: str, samples: int, fps: float) -> None:
    if not _SLOWEST <= fps <= _FASTEST or samples / fps > MAX_HOURS * 3600:
        raise UserError(
            f"{where}: {samples} samples at {fps:g} per second are past the limits of "
            f"{_SLOWEST} to {_FASTEST} per second and {MAX_HOURS} hours. Give times in seconds."
        )


def same_rate(own: float | None, fps: float, samples: int) -> bool:
    """Whether so many samples at their `own` rate pass for samples at `fps`."""
    return own is None or abs(fps / own - 1) <= _DRIFT + min(2 * _JITTER / samples, 0.05)


def round_rate(fps: float) -> float:
    """Without the error of the times that it was measured from: 1 for 0.99999."""
    return float(Fraction(fps).limit_denominator(1001)) or fps
