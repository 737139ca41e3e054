"""Finds the recordings that change as a given one does, without comparing every pair.

A *hash* is the 64 signs of one sample's change, or 0 where the picture is still. Pieces of the
hashes are indexed. Near hits vote for a recording and a time offset, and the few alignments with
most votes are then checked over their whole overlap.
"""

import collections
import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from ssst_jax.data.copies.changes import FREQUENCIES

_PIECES, _PIECE_BITS = 3, 21
_FLIPPED_BITS = 3  # Each look-up also tries its least certain bits both ways.
_BUCKET = 8  # Entries read per look-up. This and `_CHECKED` bound the work for one sample.
_CHECKED = 16
_NEAR = 22  # Hashes that differ in fewer bits vote.

# Evidence is similarity above chance, summed over distinct changes. docs/splits.md has its margin.
_CHANCE_DEVIATIONS, _HIGHEST_CHANCE = 2.5, 0.7
_EVIDENCE = 4
# A copy shares half of the shorter recording, or more distinct changes than an animated title has.
_SHARE, _MANY_CHANGES = 0.5, 50
# Recordings with too few changes for that are copies if they are alike from end to end.
_FEW_CHANGES, _ALIKE, _WHOLE = 4, 0.9, 0.9


@dataclasses.dataclass(frozen=True, eq=False)
class Hashes:
    """The hashes of a recording's samples 0, `stride`, 2 `stride` and so on."""

    values: np.ndarray  # uint64 [N].
    stride: int = 1

    @classmethod
    def of(cls, changes: np.ndarray, stride: int = 1) -> "Hashes":
        bits = np.packbits(changes[::stride] > 0, axis=1, bitorder="little")
        return cls(np.frombuffer(bits.tobytes(), "<u8"), stride)

    @property
    def moving_samples(self) -> int:
        return int(np.count_nonzero(self.values)) * self.stride

    @functools.cached_property
    def novelty(self) -> np.ndarray:
        """How far each hash is a distinct change, not the last one continued: [N], 0 to 1."""
        flips = np.bitwise_count(self.values ^ np.append(np.uint64(0), self.values[:-1]))
        return np.minimum(1, flips / (FREQUENCIES / 2)) * (self.values > 0)

    @functools.cached_property
    def chance(self) -> float:
        """The similarity that unrelated moments may reach: high where movements repeat."""
        moving = self.values[self.values > 0]
        spread_out = moving[:: 1 + len(moving) // 128]
        first, second = np.triu_indices(len(spread_out), 5)
        if not len(first):
            return _HIGHEST_CHANCE
        similarity = 1 - np.bitwise_count(spread_out[first] ^ spread_out[second]) / (
            FREQUENCIES / 2
        )
        deviation = (np.mean(np.square(similarity**2)) / 3) ** 0.25  # The tails count most.
        return min(_HIGHEST_CHANCE, _CHANCE_DEVIATIONS * deviation)


class Index:
    """The hashes of some recordings. A search takes no longer as their number grows."""

    def __init__(self, recordings: Sequence[Hashes]) -> None:
        self._recordings = recordings
        entries = [np.zeros((2, 0), int)]
        for number, hashes in enumerate(recordings):
            samples = np.flatnonzero(hashes.values) * hashes.stride
            entries.append(np.stack([np.full_like(samples, number), samples]))
        self._numbers, self._samples = np.concatenate(entries, axis=1)
        values = np.concatenate([np.zeros(0, np.uint64), *(h.values for h in recordings)])
        self._values = values[values > 0]
        # Shorter keys forgive more, and a small index can afford them.
        self._bits = min(_PIECE_BITS, max(8, len(self._values).bit_length() + 1))
        keys = self._keys(self._values).ravel()
        self._entries = np.argsort(keys, kind="stable") // _PIECES
        sizes = np.bincount(keys, minlength=_PIECES << self._bits)
        self._starts = np.append(0, sizes).cumsum(dtype=np.int32)

    def copied_by(self, changes: np.ndarray, but: int = -1) -> list[int]:
        """The positions of the recordings that share footage with `changes` [T, FREQUENCIES]."""
        query, offsets = Hashes.of(changes), collections.defaultdict(list)
        for number, offset in self._alignments(changes, query, but):
            offsets[number].append(offset)
        return [n for n in offsets if _is_copy(changes, query, self._recordings[n], offsets[n])]

    def _keys(self, values: np.ndarray) -> np.ndarray:
        """[N] -> [N, pieces]. Each piece has its own range of keys."""
        pieces = np.arange(_PIECES)
        shifted = values.view(np.int64)[:, None] >> (pieces * _PIECE_BITS)
        return shifted & ((1 << self._bits) - 1) | (pieces << self._bits)

    def _alignments(self, changes: np.ndarray, query: Hashes, but: int) -> list[list[int]]:
        """The (recording, query's sample less the recording's) with most votes."""
        moving = np.flatnonzero(query.values)
        sizes = np.abs(changes[moving, : _PIECES * _PIECE_BITS]).reshape(-1, _PIECES, _PIECE_BITS)
        uncertain = np.argsort(sizes[..., : self._bits], kind="stable")[..., :_FLIPPED_BITS]
        keys = self._keys(query.values[moving])[None]
        for bit in np.moveaxis(uncertain, -1, 0):
            keys = np.concatenate([keys, keys ^ (1 << bit)])  # [probes, M, pieces]
        starts = self._starts[keys.ravel()]
        counts = np.minimum(self._starts[keys.ravel() + 1] - starts, _BUCKET)
        places = np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        entries = self._entries[places]
        samples = np.repeat(np.broadcast_to(moving[:, None], keys.shape), counts)
        distances = np.bitwise_count(self._values[entries] ^ query.values[samples])
        near = np.flatnonzero(distances < _NEAR)
        near = near[self._numbers[entries[near]] != but]
        numbers, offsets = (
            self._numbers[entries[near]],
            samples[near] - self._samples[entries[near]],
        )
        _, firsts, voted = np.unique((numbers << 32) + offsets, True, True)
        votes = np.bincount(voted, (_NEAR - distances[near].astype(float)) ** 2)
        best = firsts[np.argsort(-votes, kind="stable")[:_CHECKED]]
        return np.stack([numbers[best], offsets[best]], axis=1).tolist()


def _is_copy(changes: np.ndarray, query: Hashes, known: Hashes, offsets: list[int]) -> bool:
    """Whether the footage that is shared at any of `offsets` amounts to a copy."""
    chance = max(query.chance, known.chance)
    shorter, longer = sorted([query.moving_samples, known.moving_samples])
    shared = np.zeros(len(changes), bool)
    for offset in offsets:
        samples = np.arange(len(known.values)) * known.stride + offset
        overlap = (samples >= 0) & (samples < len(changes)) & (known.values > 0)
        samples, novelty = samples[overlap], known.novelty[overlap]
        whole = len(samples) * known.stride >= _WHOLE * longer and novelty.sum() >= _FEW_CHANGES
        for similarity in _similarities(changes, samples, known.values[overlap]):
            if whole and np.average(similarity, weights=novelty) >= _ALIKE:
                return True
            for first, last in _runs(novelty * (similarity - chance)):
                shared[samples[first] : samples[last] + known.stride] = True
    enough = np.count_nonzero(query.values[shared]) >= _SHARE * shorter
    return bool(enough or query.novelty[shared].sum() >= _MANY_CHANGES)


def _similarities(changes: np.ndarray, samples: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How well hashes [N] fit the changes just before, at and just after `samples`: [3, N].

    Each sign counts by the size of its change, so 1 is a perfect fit, and 0 is none.
    """
    bits = np.unpackbits(values.view(np.uint8).reshape(-1, 8), axis=1, bitorder="little")
    around = changes.take(samples + np.array([[-1], [0], [1]]), axis=0, mode="clip")
    halfway = around + changes[samples].astype(np.float32)
    fit = np.einsum("snf,nf->sn", halfway, 2 * bits.astype(np.float32) - 1)
    return fit / np.maximum(1, np.einsum("snf->sn", np.abs(halfway)))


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
