"""Finds the recordings that change as a given one does, without comparing every pair.

Pieces of the hashes are indexed. Near hits vote for a recording and a time offset, and only the few
alignments with most votes are checked.
"""

import collections
from collections.abc import Sequence

import numpy as np

from ssst_jax.data.copies.hashes import Hashes
from ssst_jax.data.copies.overlap import is_copy

_PIECES, _PIECE_BITS = 3, 21
_FLIPPED_BITS = 3  # Each look-up also tries its least certain bits both ways.
_BUCKET = 8  # Entries read per look-up. This and `_CHECKED` bound the work for one sample.
_CHECKED = 16
_NEAR = 22  # Hashes that differ in fewer bits vote.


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
        # A bucket is in order of time, so that no one recording's repeats fill what is read of it.
        self._entries = np.lexsort((self._samples.repeat(_PIECES), keys)) // _PIECES
        sizes = np.bincount(keys, minlength=_PIECES << self._bits)
        self._starts = np.append(0, sizes).cumsum(dtype=np.int32)

    def copied_by(self, described: np.ndarray, but: int = -1) -> list[int]:
        """The positions of the recordings, other than `but`, that share footage with this one."""
        changes, query = np.ascontiguousarray(described["change"]), Hashes.of(described)
        offsets = collections.defaultdict(list)
        for number, offset in self._alignments(changes, query, but):
            offsets[number].append(offset)
        return [n for n in offsets if is_copy(changes, query, self._recordings[n], offsets[n])]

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
        numbers = self._numbers[entries[near]]
        offsets = samples[near] - self._samples[entries[near]]
        alignments = (numbers << 32) + offsets
        _, firsts, voted = np.unique(alignments, return_index=True, return_inverse=True)
        votes = np.bincount(voted, (_NEAR - distances[near].astype(float)) ** 2)
        best = firsts[np.argsort(-votes, kind="stable")[:_CHECKED]]
        return np.stack([numbers[best], offsets[best]], axis=1).tolist()
