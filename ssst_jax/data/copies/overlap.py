"""Checks, sample by sample, whether two recordings share enough footage to be copies."""

from collections.abc import Iterator

import numpy as np

from ssst_jax.data.copies.hashes import Hashes

# Evidence is similarity above chance, summed over distinct changes. docs/splits.md has its margin.
_EVIDENCE = 4
# A copy shares half of the shorter recording, or more distinct changes than an animated title has.
_SHARE, _MANY_CHANGES = 0.5, 50
# Recordings with too few changes for that are copies if they are alike from end to end.
_FEW_CHANGES, _ALIKE, _WHOLE = 4, 0.9, 0.9
_MATCHED = 0.3  # The similarity above which two samples' colours are compared.
# Footage that moves alike is no copy if over this share of its mean colours is this far off.
_OFF_COLOUR_SHARE, _OFF_COLOUR_LEVELS = 0.02, 35


def is_copy(changes: np.ndarray, query: Hashes, known: Hashes, offsets: list[int]) -> bool:
    """Whether the footage that is shared at any of `offsets` amounts to a copy.

    `changes` [T, FREQUENCIES] are the query's. An offset is its sample less the known one's.
    """
    shorter = min(query.moving_samples, known.moving_samples)
    spans = [_shared_spans(changes, query, known, offset) for offset in offsets]
    if None in spans:
        # Generated videos may share one animation. Only their colours then tell the offset.
        spans.append(_shared_spans(changes, query, known, _colour_offset(query, known)))
        return any(b - a >= _WHOLE * shorter for found in spans for a, b in found or ())
    shared = np.zeros(len(changes), bool)
    for start, end in (span for found in spans for span in found or ()):
        shared[start:end] = True
    enough = np.count_nonzero(query.values[shared]) >= max(1, _SHARE * shorter)
    return bool(enough or query.novelty[shared].sum() >= _MANY_CHANGES)


def _shared_spans(
    changes: np.ndarray, query: Hashes, known: Hashes, offset: int
) -> list[tuple[int, int]] | None:
    """The query's [start, end) that move as the known one does. None if their colours differ."""
    samples = np.arange(len(known.values)) * known.stride + offset
    overlap = (samples >= 0) & (samples < len(changes)) & (known.values > 0)
    samples, novelty, colours = samples[overlap], known.novelty[overlap], known.colours[overlap]
    longer = max(query.moving_samples, known.moving_samples)
    whole = len(samples) * known.stride >= _WHOLE * longer and novelty.sum() >= _FEW_CHANGES
    similarities = _similarities(changes, samples, known.values[overlap])
    runs: list[tuple[int, int]] = []
    for similarity in similarities:
        runs += _runs(novelty * (similarity - max(query.chance, known.chance)))
        if whole and np.average(similarity, weights=novelty) >= _ALIKE:
            runs.append((0, len(samples) - 1))
    matched = similarities.max(axis=0) > _MATCHED
    if runs and _colours_differ(query.colours, samples[matched], colours[matched]):
        return None
    return [(int(samples[first]), int(samples[last]) + known.stride) for first, last in runs]


def _colour_offset(query: Hashes, known: Hashes) -> int:
    """The offset at which the changes of mean colour correlate best."""
    own, other = (
        np.diff(hashes.colours.repeat(hashes.stride, axis=0).astype(float), axis=0).T
        for hashes in (query, known)
    )
    fits = np.sum([np.correlate(a, b, "full") for a, b in zip(own, other, strict=True)], axis=0)
    return int(fits.argmax()) - other.shape[1] + 1


def _similarities(changes: np.ndarray, samples: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How well hashes [N] fit the changes just before, at and just after `samples`: [3, N].

    Each sign counts by the size of its change, so 1 is a perfect fit, and 0 is none.
    """
    bits = np.unpackbits(values.view(np.uint8).reshape(-1, 8), axis=1, bitorder="little")
    halfway = _around(changes, samples) + changes[samples].astype(np.float32)
    fit = np.einsum("snf,nf->sn", halfway, 2 * bits.astype(np.float32) - 1)
    return fit / np.maximum(1, np.einsum("snf->sn", np.abs(halfway)))


def _colours_differ(colours: np.ndarray, samples: np.ndarray, known: np.ndarray) -> bool:
    """Whether no one recolouring turns `known` [N, 3] into `colours` at `samples`, or back."""
    own = _around(colours, samples).astype(float)
    other = np.broadcast_to(known, own.shape).astype(float)
    shares = []
    for source, target in ((own, other), (other, own)):
        affine = np.pad(source, ((0, 0), (0, 0), (0, 1)), constant_values=1)
        errors = affine @ np.linalg.lstsq(affine[1], target[1])[0] - target
        shares.append(np.mean(np.linalg.norm(errors, axis=2).min(axis=0) > _OFF_COLOUR_LEVELS))
    return min(shares) > _OFF_COLOUR_SHARE


def _around(values: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """[T, C] -> [3, N, C]: the values just before, at and just after `samples` [N]."""
    return values.take(samples + np.array([[-1], [0], [1]]), axis=0, mode="clip")


def _runs(evidence: np.ndarray) -> Iterator[tuple[int, int]]:
    """The first and last index of each run whose evidence adds up to enough."""
    totals = np.append(0, evidence.cumsum())
    pending = [(0, len(totals))]
    while pending:
        low, high = pending.pop()
        gains = totals[low:high] - np.minimum.accumulate(totals[low:high])
        if gains.max() >= _EVIDENCE:
            end = low + int(gains.argmax())
            start = low + int(totals[low:end].argmin())
            yield start, end - 1
            pending += [(low, start + 1), (end, high)]
