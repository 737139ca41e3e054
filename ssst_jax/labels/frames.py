"""Frame numbers, as people and tools write them."""

import re

import numpy as np

from ssst_jax.labels.annotations import SPAN

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff")

_IMAGE_WORD = re.compile(r"(?<![a-z])(frame|image|img)$", re.IGNORECASE)


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def split_image_name(name: str) -> tuple[str, str]:
    """The video and the frame number of `case7/frame_0012.png`. Either may be empty."""
    stem, dot, suffix = name.strip()[-300:].rpartition(".")
    stem = stem if (dot + suffix).lower() in IMAGE_SUFFIXES else stem + dot + suffix
    before = stem.rstrip("0123456789")
    return _IMAGE_WORD.sub("", before.rstrip("_- ")).rstrip("_-/\\. "), stem[len(before) :]


def to_spans(
    frames: np.ndarray, codes: np.ndarray, names: list[str], rows: np.ndarray, step: int
) -> np.recarray:
    """Joins [N] rising frames into runs of one name, `names[code]`. Each frame lasts one step."""
    gaps = np.diff(frames)
    ends = np.where(is_step(gaps, step) | (gaps < step), frames[1:], frames[:-1] + step)
    ends = np.append(ends, frames[-1] + step)
    firsts = np.append(0, np.flatnonzero((codes[1:] != codes[:-1]) | (ends[:-1] < frames[1:])) + 1)
    lasts = np.append(firsts[1:], len(frames)) - 1
    named = np.array(names, object)[codes[firsts]]
    return np.rec.fromarrays([frames[firsts], ends[lasts], named, rows[firsts]], dtype=SPAN)


def usual_step(frames: np.ndarray) -> int:
    gaps = np.diff(frames)
    return int(np.sort(gaps)[(len(gaps) - 1) // 2]) if len(gaps) else 1


def is_step(gaps: np.ndarray, step: int) -> np.ndarray:
    """Sampling a 29.97 fps video each second gives gaps that differ by one frame."""
    return np.abs(gaps - step) <= (step > 2)


def ends_are_inclusive(spans: np.recarray) -> bool:
    """Whether intervals start one after the end before them, as 1 to 250 and 251 to 500 do."""
    gaps = spans.start[1:] - spans.end[:-1]
    return bool((gaps == 1).any() and not (gaps == 0).any())


def moved(spans: np.recarray, starts: float, ends: float) -> np.recarray:
    """The spans, with these added to their starts and ends."""
    fields = [spans.start + starts, spans.end + ends, spans.name, spans.row]
    return np.rec.fromarrays(fields, dtype=SPAN)
